/* Reaches the library inside another process. */
#pragma once

#include <sys/types.h>

/* The answer to a request of protocol.h, which the caller frees. NULL if there is none, and then
 * client_fault says why. After "trial", the requests to that process share its connection, which
 * lasts until placectl ends. No process can make this wait for more than five seconds, nor can
 * each of many that are asked in a row. */
char *client_ask(pid_t pid, const char *request);
const char *client_fault(void);
/* Requests in the next moment wait for this library to listen. Beside a pool that has just started,
 * its thread may not have had a CPU yet. */
void client_await(pid_t pid);
/* For a listing: from now on, none can make client_ask wait for more than half a second. */
void client_hurry(void);
