/* Starts and stops our one thread, which sweeps and answers placectl.
 *
 * A program can notice that thread: it counts against a limit on processes, makes unshare fail, and
 * makes Python warn at a fork. So it runs only in a process that uses a GPU, has a known runtime,
 * or that the user has asked us to place, and there only while it has work. It never outlives the
 * last thread that can stop it. */
#pragma once

#include <stdbool.h>

/* With the lock held: whether own_thread_adjust has anything to do. */
bool own_thread_needs_adjusting(void);

/* The rest are called without it. Starts or stops the thread, as the process now needs. */
void own_thread_adjust(void);
/* Stops the thread for a call that may fail because of it; with `if_alone`, only if that leaves the
 * caller alone. False, and no own_thread_resume is due, if nothing was stopped. */
bool own_thread_pause(bool if_alone);
void own_thread_resume(void);
/* In a forked child. */
void own_thread_forget(void);
