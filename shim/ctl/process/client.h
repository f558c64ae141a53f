/* Reaches the library inside another process. */
#pragma once

#include <sys/types.h>

/* The answer to a request of protocol.h, which the caller frees. NULL if there is none, and then
 * client_fault says why. */
char *client_ask(pid_t pid, const char *request);
const char *client_fault(void);
