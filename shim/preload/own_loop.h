/* What our thread does: waits for the next sweep, a client or the word to stop. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The starter calls these before and after it makes the thread, which waits for the second. */
void watch_prepare(void);
void watch_release(void);
/* Runs until watch_stop, or until `keep_going` says no. That is asked with the lock held: after
 * each sweep, and once placement has been given up. */
void watch_run(bool (*keep_going)(void));
void watch_stop(pid_t tid);
