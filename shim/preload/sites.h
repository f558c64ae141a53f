/* Call sites: the identity of a thread, the same from run to run. Call with the lock held. */
#pragma once

#include "plan/threads/history.h"
#include "shim/preload/stack.h"

enum { SITE_LIMIT = 1024, SITE_PATH_SIZE = 256 };

/* An address as its object was linked. */
struct location {
    char path[SITE_PATH_SIZE];
    uint64_t offset;
};

struct site {
    struct site_facts facts; /* first, so that one pointer serves for both */
    uint64_t key;
    uint64_t matches; /* of PLACE_RULES */
    const char *told; /* the reason last logged for a new thread, and its mask */
    uint64_t told_mask;
    char name[80];
    struct location code, creator; /* what the thread runs, and who asked for it */
};

/* Lets go of the lock while it unwinds and names a stack that it has not met. */
struct site *sites_identify(const struct call *call);
struct site *sites_of_main(void);
/* For threads whose start was not seen. */
struct site *sites_unknown(void);
/* After an unload, an address may come to mean something else. */
void sites_forget_addresses(void);
void sites_forget(void);
