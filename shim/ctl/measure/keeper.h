/* A process that starts a server and sees to it that nothing of that server is left in the end.
 *
 * A server's workers may leave its process group, and a daemon leaves its parent too. So the keeper
 * adopts every orphan below it, and ends all of its descendants when it gets SIGTERM. The kernel
 * sends it that signal when placectl dies, even by SIGKILL. */
#pragma once

#include <sys/types.h>

/* Returns the keeper, which has started `command` with a shell. It ends once the command has failed
 * or all its processes are gone, with the exit status that a shell would give for the command. */
pid_t keeper_start(const char *command, void (*prepare)(void), int output);
/* Returns when all of the server's processes have ended. */
void keeper_stop(pid_t keeper);
/* The CPU time that the server's processes have used so far, those that have ended included. */
double keeper_cpu_seconds(pid_t keeper);
