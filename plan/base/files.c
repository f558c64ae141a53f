#include "plan/base/files.h"

#include "plan/base/system_call.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Turns the kernel's answer into the C library's: -1, with the cause in errno. */
static int set_errno(long result) {
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : (int)result;
}

int files_open(int folder, const char *path, int flags) {
    return set_errno(KERNEL(SYS_openat, folder, path, flags | O_CLOEXEC, 0666));
}

void files_close(int fd) {
    KERNEL(SYS_close, fd);
}

int files_stat(int fd, struct stat *status) {
    return set_errno(KERNEL(SYS_fstat, fd, status));
}

static ssize_t read_all(int fd, char *buffer, size_t size) {
    for (size_t length = 0; length < size;) {
        ssize_t got = KERNEL(SYS_read, fd, buffer + length, size - length);
        if (got < 0 && got != -EINTR)
            return got;
        if (got == 0) {
            buffer[length] = '\0';
            return (ssize_t)length;
        }
        length += got > 0 ? (size_t)got : 0;
    }
    return -EFBIG;
}

ssize_t files_read(int folder, const char *path, char *buffer, size_t size) {
    int fd = files_open(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return -errno;
    /* O_NONBLOCK was only for the open: a pipe's writer may be slow, so block on the read. A
     * terminal keeps the flag, so that reading it fails instead of hanging. */
    if (lseek(fd, 0, SEEK_CUR) < 0 && !isatty(fd))
        fcntl(fd, F_SETFL, 0);
    ssize_t length = read_all(fd, buffer, size);
    files_close(fd);
    return length;
}

int files_list(int folder, const char *path, files_visit *visit, void *context) {
    int fd = files_open(folder, path, O_RDONLY | O_DIRECTORY);
    if (fd < 0)
        return -errno;
    _Alignas(struct dirent64) char buffer[1024];
    long length;
    while ((length = KERNEL(SYS_getdents64, fd, buffer, sizeof buffer)) > 0) {
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (const struct dirent64 *)(buffer + at);
            if (entry->d_name[0] != '.')
                visit(entry->d_name, context);
            at += entry->d_reclen;
        }
    }
    files_close(fd);
    return (int)length;
}

bool files_is_shortage(int error) {
    return error == -EMFILE || error == -ENFILE || error == -ENOMEM;
}

const char *files_error(int error) {
    switch (error < 0 ? -error : error) {
    case ENOENT:
        return "no such file or directory";
    case EACCES:
        return "permission denied";
    case EPERM:
        return "operation not permitted";
    case ENOMEM:
        return "out of memory";
    case EAGAIN:
        return "out of resources";
    case EMFILE:
    case ENFILE:
        return "too many open files";
    case EISDIR:
        return "it is a directory";
    case ENOTDIR:
        return "part of the path is no directory";
    case EADDRINUSE:
        return "its address is taken";
    case ENOSYS:
        return "the kernel lacks the call";
    case ENOSPC:
    case EDQUOT:
        return "no space left";
    case EFBIG:
        return "the file is too large";
    case ENXIO:
    case EPIPE:
        return "nothing reads from it";
    case EROFS:
        return "read-only file system";
    default:
        return "the system refused";
    }
}
