#include "shim/base/log.h"

#include "plan/base/files.h"
#include "shim/base/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Linux 5.3 and 5.6; the same numbers on every architecture. */
enum { CALL_PIDFD_OPEN = 434, CALL_PIDFD_GETFD = 438 };

static const struct settings *settings;
static struct stat first_stderr;
static char first_folder[PATH_LIMIT];
static _Atomic bool file_failed;
static _Thread_local bool own_table;

void log_start(const struct settings *given) {
    settings = given;
    files_stat(STDERR_FILENO, &first_stderr);
    if (text_variable(environ, "PLACE_LOG_FILE") &&
        KERNEL(SYS_getcwd, first_folder, sizeof first_folder) < 0)
        *first_folder = '\0';
}

void log_from_own_table(void) {
    own_table = true;
}

enum { LOG_PATH_SIZE = 1024 };

/* Empty if it is too long. */
static char *file_path(char path[LOG_PATH_SIZE]) {
    struct text text = text_in(path, LOG_PATH_SIZE);
    if (*settings->log_file != '/' && *first_folder)
        text_add(&text, "%s/", first_folder);
    for (const char *at = settings->log_file; *at; at++) {
        if (at[0] == '%' && at[1] == 'p' && ++at)
            text_add(&text, "%d", kernel_pid());
        else
            text_add(&text, "%c", *at);
    }
    if (text.cut)
        *path = '\0';
    return path;
}

/* Our thread borrows the program's stderr for each line; keeping it would hold a pipe open.
 * A seccomp filter may kill on pidfd_getfd, as systemd's @system-service does. */
static int borrow_stderr(void) {
    bool filtered = KERNEL(SYS_prctl, PR_GET_SECCOMP);
    long process = filtered ? -1 : KERNEL(CALL_PIDFD_OPEN, kernel_pid());
    long fd = process < 0 ? -1 : KERNEL(CALL_PIDFD_GETFD, process, STDERR_FILENO);
    if (process >= 0)
        files_close((int)process);
    return fd >= 0 ? (int)fd
                   : files_open(AT_FDCWD, "/proc/self/fd/2",
                                O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
}

/* 0, or -errno if the write failed. */
static long write_quietly(int fd, const struct text *line) {
    struct pollfd ready = {.fd = fd, .events = POLLOUT};
    struct timespec no_wait = {0};
    if (KERNEL(SYS_ppoll, &ready, 1, &no_wait) != 1 || ready.revents != POLLOUT)
        return 0;
    /* The reader may yet go away, or the file reach RLIMIT_FSIZE. */
    uint64_t fatal = 1U << (SIGPIPE - 1) | 1U << (SIGXFSZ - 1), before = 0;
    KERNEL(SYS_rt_sigprocmask, SIG_BLOCK, &fatal, &before, sizeof fatal);
    long result = KERNEL(SYS_write, fd, line->data, line->length);
    if (result == -EPIPE || result == -EFBIG)
        KERNEL(SYS_rt_sigtimedwait, &fatal, NULL, &no_wait, sizeof fatal);
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof fatal);
    return result < 0 && result != -EAGAIN ? result : 0;
}

/* A program that closed its stderr may have a data file at that number by now. */
static void write_to_stderr(const struct text *line) {
    struct stat now;
    int fd = own_table ? borrow_stderr() : STDERR_FILENO;
    if (fd >= 0 && !files_stat(fd, &now) && now.st_dev == first_stderr.st_dev &&
        now.st_ino == first_stderr.st_ino)
        write_quietly(fd, line);
    if (own_table && fd >= 0)
        files_close(fd);
}

static void give_up_file(int error) {
    char buffer[160];
    struct text fault = TEXT(buffer);
    file_failed = true;
    text_add(&fault, "libplace[%d]: PLACE_LOG_FILE: %s; using stderr\n", kernel_pid(),
             files_error(error));
    write_to_stderr(&fault);
}

static bool write_to_file(const struct text *line) {
    if (!*settings->log_file || file_failed)
        return false;
    char path[LOG_PATH_SIZE];
    int fd = files_open(AT_FDCWD, file_path(path),
                        O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        give_up_file(errno);
        return false;
    }
    long error = write_quietly(fd, line);
    files_close(fd);
    if (error)
        give_up_file((int)error);
    return !error;
}

/* Without creating it: every process that inherits the setting would leave an empty file. */
void log_check_file(void) {
    if (!*settings->log_file || file_failed || settings->log == LOG_OFF)
        return;
    struct stat file;
    char buffer[LOG_PATH_SIZE], *path = file_path(buffer), *slash = strrchr(path, '/');
    bool exists = !stat(path, &file);
    if (!exists && slash)
        slash[1] = '\0';
    if (exists && S_ISDIR(file.st_mode))
        give_up_file(EISDIR);
    else if ((exists || slash) && access(path, W_OK))
        give_up_file(errno);
}

bool log_enabled(enum log_level level) {
    return settings && level <= settings->log;
}

void log_line(enum log_level level, const char *format, ...) {
    if (!log_enabled(level))
        return;
    char buffer[1024];
    int saved_errno = errno;
    struct text line = text_in(buffer, sizeof buffer - 1);
    text_add(&line, "libplace[%d]: ", kernel_pid());
    va_list args;
    va_start(args, format);
    text_add_va(&line, format, args);
    va_end(args);
    buffer[line.length++] = '\n';
    if (!write_to_file(&line))
        write_to_stderr(&line);
    errno = saved_errno;
}

void log_complain(const char *line) {
    log_warn("%s; ignored", line);
}
