#include "shim/ctl/common/replacement.h"

#include "shim/ctl/common/cli.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct replacement replacement_open(const char *path) {
    struct stat old;
    bool exists = !stat(path, &old);
    if (exists && !S_ISREG(old.st_mode))
        cli_fail(EXIT_USAGE, "cannot write %s: it is not a regular file", cli_safe(path));
    char *target = exists ? realpath(path, NULL) : cli_format("%s", path);
    char *temporary = cli_format("%s.XXXXXX", target ? target : path);
    int fd = target && *path ? mkostemp(temporary, O_CLOEXEC) : -1;
    mode_t mask = umask(0);
    umask(mask);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (!stream)
        cli_fail(EXIT_FAILURE, "cannot write %s: %m", cli_safe(path));
    fchmod(fd, exists ? old.st_mode & 0777 : 0666 & ~mask);
    return (struct replacement){stream, path, target, temporary};
}

static void release(struct replacement *file) {
    fclose(file->stream);
    free(file->temporary);
    free(file->target);
}

void replacement_cancel(struct replacement *file) {
    unlink(file->temporary);
    release(file);
}

void replacement_finish(struct replacement *file) {
    if (fflush(file->stream) || ferror(file->stream) || fsync(fileno(file->stream)) ||
        rename(file->temporary, file->target)) {
        int error = errno;
        replacement_cancel(file);
        cli_fail(EXIT_FAILURE, "cannot write %s: %s", cli_safe(file->path), strerror(error));
    }
    release(file);
}
