/* What the files of the runtimes share: the limits that they follow, and where they report. No
 * call takes a lock unless it has news for the observer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct team {
    const char *runtime;
    bool live; /* it can be resized while the engine runs */
    int asked, now;
};

/* The rest of the library, as the runtimes see it. Each is called on the engine's thread. */
struct team_observer {
    /* This thread is about to compute for the first time. */
    void (*first_call)(void);
    /* Must call team_set_limits. */
    void (*need_limits)(void);
    void (*changed)(const struct team *team);
};

struct team_limits {
    int live;               /* for a runtime that can follow every change */
    int without_neighbours; /* for one that cannot: neighbours are not counted */
    int machine_cores;      /* 0 if there is no limit, so that the machine was not read */
    bool pinned;            /* the engine has pinned threads of its team */
};

void team_start(const struct team_observer *observer);
/* In a forked child. */
void team_forget(void);
void team_set_limits(struct team_limits limits);
/* Where to count the calling thread's calls; NULL for nowhere. */
void team_count_calls_in(_Atomic uint64_t *counter);

/* For the runtimes. The calling thread is about to compute. */
void team_count_call(void);
/* Sets `now` to what the limits leave of `asked`. */
void team_fit(struct team *team);
bool team_is_pinned(void);
int team_machine_cores(void);
bool team_is_unreported(void);
/* The team has the size `now` from here on. */
void team_report(const struct team *team);
