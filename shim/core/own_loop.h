/* What our own thread does: waits for the next sweep, a request from placectl, or the order to
 * stop. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The starter calls these before and after it creates the thread, which waits for the second. */
void own_loop_prepare(void);
void own_loop_release(void);
/* Runs until own_loop_stop, or until `keep_going` says no. That is asked with the lock held: after
 * each sweep, and when the placer has failed. */
void own_loop_run(bool (*keep_going)(void));
void own_loop_stop(pid_t tid);
