/* Every way to start a program, each of which would pass our mask on. glibc's calls among these go
 * round the hooks, so each needs its own. fork has handlers, in core/start.c. */
#include "shim/base/real.h"
#include "shim/core/engine_affinity.h"

#include <errno.h>
#include <stdarg.h>

#define WITH_ORIGINAL_MASK(type, name, arguments)                                                  \
    engine_spawn_begin();                                                                          \
    type result = REAL(name) arguments;                                                            \
    engine_spawn_end();                                                                            \
    return result

#define HOOK(type, name, parameters, arguments)                                                    \
    EXPORT type name parameters {                                                                  \
        WITH_ORIGINAL_MASK(type, name, arguments);                                                 \
    }

typedef char *const strings[];
#define SPAWN_PARAMETERS                                                                           \
    (pid_t * child, const char *path, const posix_spawn_file_actions_t *actions,                   \
     const posix_spawnattr_t *attributes, strings argv, strings envp)
#define SPAWN_ARGUMENTS (child, path, actions, attributes, argv, envp)

HOOK(int, execve, (const char *path, strings argv, strings envp), (path, argv, envp))
HOOK(int, execv, (const char *path, strings argv), (path, argv))
HOOK(int, execvp, (const char *file, strings argv), (file, argv))
HOOK(int, execvpe, (const char *file, strings argv, strings envp), (file, argv, envp))
HOOK(int, fexecve, (int fd, strings argv, strings envp), (fd, argv, envp))
HOOK(int, posix_spawn, SPAWN_PARAMETERS, SPAWN_ARGUMENTS)
HOOK(int, posix_spawnp, SPAWN_PARAMETERS, SPAWN_ARGUMENTS)
HOOK(int, system, (const char *command), (command))
HOOK(FILE *, popen, (const char *command, const char *mode), (command, mode))
HOOK(int, wordexp, (const char *words, wordexp_t *expansion, int flags), (words, expansion, flags))

EXPORT int execveat(int folder, const char *path, strings argv, strings envp, int flags) {
    if (!REAL(execveat)) {
        errno = ENOSYS;
        return -1;
    }
    WITH_ORIGINAL_MASK(int, execveat, (folder, path, argv, envp, flags));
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

/* glibc 2.39 added these. They are exported under that version alone and not as the default, so
 * that a program which probes for them on an older glibc does not find them. */
#define PIDFD_SPAWN(name)                                                                          \
    EXPORT __typeof__(posix_spawn) versioned_thunk_##name;                                         \
    __asm__(".symver versioned_thunk_" #name ", " #name "@GLIBC_2.39");                            \
    int versioned_thunk_##name SPAWN_PARAMETERS {                                                  \
        if (!REAL(name))                                                                           \
            return ENOSYS;                                                                         \
        WITH_ORIGINAL_MASK(int, name, SPAWN_ARGUMENTS);                                            \
    }
PIDFD_SPAWN(pidfd_spawn)
PIDFD_SPAWN(pidfd_spawnp)
