/* What our thread does: waits for the next sweep, a client or the word to stop. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* The starter calls these before and after it makes the thread, which waits for the second. */
void watch_prepare(void);
void watch_release(void);
/* Runs until watch_stop, or until `keep_going` says no. Both questions are asked with the lock
 * held. */
void watch_run(bool (*keep_going)(bool long_idle), bool (*has_work)(void));
void watch_stop(pid_t tid);
