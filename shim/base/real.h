/* The functions that our hooks stand in front of. */
#pragma once

#include <dlfcn.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysinfo.h>
#include <unistd.h>
#include <wordexp.h>

#define EXPORT __attribute__((visibility("default")))
/* For code that a sanitizer calls while it is still starting. Such code calls nothing that a
 * sanitizer intercepts. */
#define BARE __attribute__((no_sanitize("address", "thread", "undefined")))

/* Not declared before glibc 2.34. */
int execveat(int folder, const char *path, char *const argv[], char *const envp[], int flags);
/* Not declared before glibc 2.39. */
__typeof__(posix_spawn) pidfd_spawn, pidfd_spawnp;
/* In no header of glibc. */
int capset(void *header, const void *data);

// clang-format off
#define REAL_FUNCTIONS(ROW) \
    ROW(pthread_create) ROW(dlclose) ROW(syscall) ROW(unshare) ROW(setns) \
    ROW(sched_getaffinity) ROW(sched_setaffinity) ROW(pthread_getaffinity_np) ROW(pthread_setaffinity_np) \
    ROW(pthread_setattr_default_np) ROW(sysconf) ROW(get_nprocs) ROW(getenv) \
    ROW(setuid) ROW(setgid) ROW(seteuid) ROW(setegid) ROW(setreuid) ROW(setregid) \
    ROW(setresuid) ROW(setresgid) ROW(setgroups) ROW(initgroups) ROW(capset) \
    ROW(execve) ROW(execv) ROW(execvp) ROW(execvpe) ROW(fexecve) ROW(execveat) \
    ROW(posix_spawn) ROW(posix_spawnp) ROW(pidfd_spawn) ROW(pidfd_spawnp) \
    ROW(system) ROW(popen) ROW(wordexp)
// clang-format on

#define REAL_INDEX(name) REAL_##name,
enum real_function { REAL_FUNCTIONS(REAL_INDEX) REAL_COUNT };

#define REAL(name) ((__typeof__(&name))real_find(REAL_##name))

/* Looks the function up if that has not been done. NULL if this C library lacks it. */
void *real_find(enum real_function function);
/* NULL if it has not been looked up. */
void *real_known(enum real_function function);
/* Done at load, since a later look-up would take the loader's lock, erase a pending dlerror, or
 * run in a vfork child. False if libdl or libpthread is missing, as scripts/container/optional.h
 * allows: then hooks can only pass their calls on. */
bool real_find_all(void);

/* The pthread_create with which to start a thread of our own. It is the real one, unless a library
 * such as a sanitizer stands in front of ours and has to know every thread. */
void *real_outermost_pthread_create(void);
/* Looks for `name` in the library that holds the code at `caller`, and in those that it needs. The
 * loader does that after the global scope, for a library that was opened with RTLD_LOCAL. */
void *real_lookup_in_caller(const char *name, void *caller);
/* Calls the dlsym that ours hands on to, from inside this library. */
void *real_lookup_next(void *handle, const char *name);

/* The dlsym that ours hands on to, which may be another library's hook. */
void *real_next_dlsym(void);
/* The C library's dlsym, or its dlvsym if there is a `version`, called from inside this library. */
void *real_lookup(void *handle, const char *name, const char *version);
