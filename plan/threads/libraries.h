/* What the name of a library's file, or of a thread, says about the threads that it starts. */
#pragma once

#include "plan/threads/thread.h"

enum origin libraries_origin(const char *file_name);
/* For threads whose start was not seen. */
enum origin libraries_origin_by_thread_name(const char *name);
/* A GPU's driver or runtime. */
bool libraries_is_gpu(const char *file_name);
/* A library that passes GPU calls on to the vendors' drivers. */
bool libraries_is_gpu_loader(const char *file_name);
/* Whether the library is known to ask for the number of CPUs only to size a thread pool. */
bool libraries_sizes_pool(const char *file_name);
/* Whether the threads that it starts run a program's own code, as Python's and Java's do. */
bool libraries_is_interpreter(const char *file_name);
