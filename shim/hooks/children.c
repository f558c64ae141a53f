/* Every way to start a program, each of which would pass our mask on. glibc's calls among these go
 * round the hooks, so each needs its own. fork has handlers, in preload/start.c. */
#include "shim/base/real.h"
#include "shim/preload/engine_affinity.h"

#include <errno.h>
#include <stdarg.h>

#define WITH_ORIGINAL_MASK(type, name, ...)                                                        \
    engine_spawn_begin();                                                                          \
    type result = REAL(name)(__VA_ARGS__);                                                         \
    engine_spawn_end();                                                                            \
    return result

EXPORT int execve(const char *path, char *const argv[], char *const envp[]) {
    WITH_ORIGINAL_MASK(int, execve, path, argv, envp);
}

EXPORT int execv(const char *path, char *const argv[]) {
    WITH_ORIGINAL_MASK(int, execv, path, argv);
}

EXPORT int execvp(const char *file, char *const argv[]) {
    WITH_ORIGINAL_MASK(int, execvp, file, argv);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[]) {
    WITH_ORIGINAL_MASK(int, execvpe, file, argv, envp);
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[]) {
    WITH_ORIGINAL_MASK(int, fexecve, fd, argv, envp);
}

EXPORT int execveat(int folder, const char *path, char *const argv[], char *const envp[],
                    int flags) {
    if (!REAL(execveat)) {
        errno = ENOSYS;
        return -1;
    }
    WITH_ORIGINAL_MASK(int, execveat, folder, path, argv, envp, flags);
}

enum list_form { FORM_L, FORM_LP, FORM_LE };

/* The vector is on the stack, as glibc's is: a vfork child must not allocate. */
static int exec_list(enum list_form form, const char *path, const char *first, va_list args) {
    va_list counting;
    size_t count = 0;
    va_copy(counting, args);
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *argv[count + 1];
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(args, char *);
    if (form == FORM_LE)
        return execve(path, argv, va_arg(args, char *const *));
    return form == FORM_LP ? execvp(path, argv) : execv(path, argv);
}

#define EXEC_LIST(name, form)                                                                      \
    EXPORT int name(const char *path, const char *first, ...) {                                    \
        va_list args;                                                                              \
        va_start(args, first);                                                                     \
        int result = exec_list(form, path, first, args);                                           \
        va_end(args);                                                                              \
        return result;                                                                             \
    }
EXEC_LIST(execl, FORM_L)
EXEC_LIST(execlp, FORM_LP)
EXEC_LIST(execle, FORM_LE)

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const argv[],
                       char *const envp[]) {
    WITH_ORIGINAL_MASK(int, posix_spawn, pid, path, actions, attributes, argv, envp);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const argv[],
                        char *const envp[]) {
    WITH_ORIGINAL_MASK(int, posix_spawnp, pid, file, actions, attributes, argv, envp);
}

EXPORT int system(const char *command) {
    WITH_ORIGINAL_MASK(int, system, command);
}

EXPORT FILE *popen(const char *command, const char *mode) {
    WITH_ORIGINAL_MASK(FILE *, popen, command, mode);
}

EXPORT int wordexp(const char *words, wordexp_t *expansion, int flags) {
    WITH_ORIGINAL_MASK(int, wordexp, words, expansion, flags);
}

/* glibc 2.39 added these. They are exported under that version alone and not as the default, so
 * that a program which probes for them on an older glibc does not find them. */
#define PIDFD_SPAWN(name)                                                                          \
    EXPORT __typeof__(posix_spawn) versioned_thunk_##name;                                         \
    __asm__(".symver versioned_thunk_" #name ", " #name "@GLIBC_2.39");                            \
    int versioned_thunk_##name(                                                                    \
        int *pidfd, const char *path, const posix_spawn_file_actions_t *actions,                   \
        const posix_spawnattr_t *attributes, char *const argv[], char *const envp[]) {             \
        if (!REAL(name))                                                                           \
            return ENOSYS;                                                                         \
        WITH_ORIGINAL_MASK(int, name, pidfd, path, actions, attributes, argv, envp);               \
    }
PIDFD_SPAWN(pidfd_spawn)
PIDFD_SPAWN(pidfd_spawnp)
