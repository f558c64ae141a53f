/* The first step of decide(): host, worker or helper. docs/placement.md gives the order of the
 * evidence. */
#pragma once

#include "plan/threads/thread.h"

/* Gives a thread the role that follows from its own record, without a look at the others. */
void roles_assign(struct thread *thread);
/* Gives every thread its role. True if the threads show the process to be an engine. */
bool roles_decide(struct thread *threads);
