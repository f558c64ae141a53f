/* What the library asks of the kernel. These pass through no hook and leave errno alone. */
#pragma once

#include "plan/base/system_call.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

pid_t kernel_pid(void);
pid_t kernel_tid(void);
/* A thread's CPU time in nanoseconds. Negative unless `tid` is a live thread of this very
 * process, or 0 for the caller. */
int64_t kernel_thread_time(pid_t tid);
/* The CPU time of a whole process, which may be another. */
int64_t kernel_process_time(pid_t pid);
/* The tid of a thread that cannot have ended yet. */
pid_t kernel_tid_of(pthread_t handle);
void kernel_nap(int64_t nanoseconds);
/* Whether the 32-bit word at an address can be read, and is not 0. */
bool kernel_is_nonzero(uintptr_t address);
/* If there is a seccomp filter, finds out in a child whether it kills for setting a mask, or for
 * System V shared memory. The next two functions go by what it found. */
void kernel_probe_filter(void);
bool kernel_may_share_memory(void);
long kernel_set_mask(pid_t tid, size_t size, const void *mask);
