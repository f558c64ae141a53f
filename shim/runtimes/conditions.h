/* Live waiting for a pool whose workers wait on std::condition_variable. The pool is told to sleep
 * at once, and we spin for its workers whenever the team's record says that they should. */
#pragma once

#include "shim/runtimes/adapter.h"

/* Intercepts the condition variables of one object of this runtime. It returns false, and changes
 * nothing, if the object waits in another way. Only one runtime can use this. */
bool conditions_attach(enum runtime_id id, struct importer importer);
/* While this is on, the threads that the calling thread starts are workers for which we spin. All
 * other threads, such as those of a pool that has its user's own waiting, wait as they would. */
void conditions_adopt_new_threads(bool on);
