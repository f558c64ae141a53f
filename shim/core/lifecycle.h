/* The events of a thread's life that hooks see: its start, its first work, and its end. Call
 * without the lock.
 *
 * The creator sets a new thread's mask, while the thread waits at a gate. If the thread set it
 * itself, it would first need a turn on a spinning host's CPU, and could overwrite a mask that its
 * creator sets just after pthread_create. */
#pragma once

#include "shim/core/stack.h"
#include "shim/core/state.h"

/* One call of pthread_create. */
struct creation {
    const struct call *call;
    struct preload_record *child;
    unsigned creator_changes;
    int64_t began;
};

/* Before the real pthread_create. False if the call is to pass through. */
bool thread_create_begin(struct creation *creation, const struct call *call);
/* The start routine to use, with creation->child for its argument. It waits at the gate. */
void *thread_trampoline(void *child);
void thread_create_done(const struct creation *creation, pthread_t handle,
                        const pthread_attr_t *attributes);
void thread_create_failed(const struct creation *creation);
/* The program has changed the default attributes. */
void thread_defaults_changed(const pthread_attr_t *attributes);

/* The calling thread's first launch, or its first since it pinned itself. For the first launch of
 * the whole process, `address` is the GPU's on the PCI bus, or empty; otherwise it is NULL. */
void thread_first_launch(const char address[GPU_ADDRESS_SIZE]);
/* The destructor of the thread key. */
void thread_exit(void *record);
