/* Our one thread, which sweeps and answers placectl. A thread of ours would keep a process alive
 * and make unshare fail, so it runs only in an engine or beside several threads, and never outlives
 * the last thread that can stop it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* These two need the lock. */
bool sweeper_needs_adjusting(void);
bool sweeper_is(pid_t tid);

/* The rest are called without it. Whether the thread runs on when another, but not the
 * last, ends. */
bool sweeper_stays(void);
/* Starts or stops the thread, as the process now needs. */
void sweeper_adjust(void);
/* Stops the thread for a call that may fail because of it; with `if_alone`, only if that leaves the
 * caller alone. False, and no sweeper_resume is due, if nothing was stopped. */
bool sweeper_pause(bool if_alone);
void sweeper_resume(void);
void sweeper_forget(void);
