#include "shim/preload/sizing.h"

#include "shim/preload/lifecycle.h"
#include "shim/preload/own_thread.h"
#include "shim/preload/self.h"

static bool (*is_started)(void);

static bool enter(void) {
    return is_started() && state_enter();
}

static void leave(void) {
    state_leave();
    own_thread_adjust();
}

static void first_call(void) {
    if (is_started())
        thread_first_call();
}

static struct team fit(enum runtime_id id, int asked, struct unsafe_counts unsafe) {
    if (!enter())
        return (struct team){.asked = asked, .now = asked};
    struct team team = placer_fit_team(&placer, id, asked, unsafe, self_record());
    leave();
    return team;
}

static void note_count(enum runtime_id id, int asked, int now, enum team_count count) {
    if (!enter())
        return;
    placer_note_count(&placer, id, asked, now, count);
    leave();
}

static enum team_wait choose_waiting(enum runtime_id id, bool can_follow) {
    if (!enter())
        return TEAM_WAITS_UNCHANGED;
    enum team_wait wait = placer_choose_waiting(&placer, id, can_follow);
    state_leave();
    return wait;
}

void sizing_start(bool (*start)(void)) {
    static const struct team_observer observer = {first_call, fit, note_count, choose_waiting};
    is_started = start;
    team_start(&observer);
}
