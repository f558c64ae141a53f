/* Files and folders, read without stdio or malloc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

enum { PATH_LIMIT = 512 };

/* As openat with O_CLOEXEC, close and fstat, but by bare system calls. The library's thread has a
 * descriptor table of its own, and ThreadSanitizer would take its numbers for the program's. */
int files_open(int folder, const char *path, int flags);
void files_close(int fd);
int files_stat(int fd, struct stat *status);

/* Reads a whole file and terminates it. Its length, -EFBIG if it does not fit, or -errno. A FIFO
 * that nobody writes is empty. */
ssize_t files_read(int folder, const char *path, char *buffer, size_t size);

typedef void files_visit(const char *name, void *context);
/* Calls `visit` for each name that does not begin with a dot. 0 or -errno. */
int files_list(int folder, const char *path, files_visit *visit, void *context);

/* Whether an error says that descriptors or memory ran out, so that a later try may succeed. */
bool files_is_shortage(int error);
/* What an errno means, in English whatever the locale: strerror may allocate and
 * load catalogues. */
const char *files_error(int error);
