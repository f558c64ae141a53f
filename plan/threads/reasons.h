/* A thread's role and the reason for it, in words for the log and for placectl status. */
#pragma once

#include "plan/threads/thread.h"

const char *reasons_role(const struct thread *thread);
const char *reasons_why(const struct thread *thread);
/* What follows the reason; mostly empty. */
const char *reasons_remark(const struct thread *thread);
