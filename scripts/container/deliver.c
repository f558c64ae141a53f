/* The init container's program, since the image has no cp: copies a folder's files into another. */
#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* An init container can run again, and must not write into a file that a process has mapped. */
static int copy(int from, int to, const char *name, const struct stat *status) {
    unlinkat(to, name, 0);
    int in = openat(from, name, O_RDONLY);
    int out = in < 0 ? -1 : openat(to, name, O_WRONLY | O_CREAT | O_EXCL, status->st_mode);
    ssize_t sent = out < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(out, in, NULL, (size_t)status->st_size);
    return sent || close(in) || close(out);
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: deliver FROM_FOLDER TO_FOLDER");
    DIR *from = opendir(argv[1]);
    int to = from ? open(argv[2], O_RDONLY | O_DIRECTORY) : -1;
    if (to < 0)
        err(1, "cannot open %s", argv[from ? 2 : 1]);
    umask(0);
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(from));)
        if (fstatat(dirfd(from), entry->d_name, &status, 0) ||
            (S_ISREG(status.st_mode) && copy(dirfd(from), to, entry->d_name, &status)))
            err(1, "cannot copy %s to %s", entry->d_name, argv[2]);
    return 0;
}
