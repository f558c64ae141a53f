/* Host, worker or helper. docs/roles.md gives the order of the evidence. */
#pragma once

#include "plan/threads/history.h"

/* What kind of threads the library of this file name starts. */
enum origin roles_library(const char *file_name);
/* The same by a thread's name, for threads whose start was not seen. */
enum origin roles_thread_name(const char *name);
/* Whether this file is known to ask for the number of CPUs only to size a thread pool. */
bool roles_sizes_pool(const char *file_name);
/* How the user sets the size of a pool whose threads come from this file. */
const char *roles_count_option(const char *file_name);
/* Whether the file is an OpenMP runtime. */
bool roles_is_openmp(const char *file_name);

/* Gives a thread the role that follows from its own facts, without a look at the others. */
void roles_assign(struct facts *thread);
/* Gives every thread its role. True if the threads show the process to be an engine. */
bool roles_decide(struct facts *threads);

const char *roles_name(enum role role);
const char *roles_explain(const struct facts *thread);
/* What follows that reason, if anything. */
const char *roles_remark(const struct facts *thread);
