#include "shim/preload/sites.h"

#include "plan/base/symbols.h"
#include "plan/threads/roles.h"
#include "shim/base/log.h"
#include "shim/preload/start.h"
#include "shim/preload/state.h"

#include <string.h>

enum { SHORTCUT_COUNT = 1024, RECENT_COUNT = 64 };

static struct site sites[SITE_LIMIT], main_site, unknown_site;
static int site_count;

/* From a stack's hash in this run straight to its site. A clash costs one more naming. */
static struct shortcut {
    uint64_t hash;
    struct site *site;
} shortcuts[SHORTCUT_COUNT];

/* Unwinding costs a fifth of a thread's start, so a stack that has been seen is only compared. */
static struct recent {
    struct stack stack;
    struct site *site;
} recents[RECENT_COUNT];

static struct site *name_special(struct site *site, const char *name, bool anonymous) {
    if (!*site->name) {
        struct text text = TEXT(site->name);
        text_add(&text, "%s", name);
        site->facts = (struct site_facts){.anonymous = anonymous};
        site->matches = rules_match(&settings.rules, KEY_SITE, name);
    }
    return site;
}

struct site *sites_of_main(void) {
    return name_special(&main_site, "main", false);
}

struct site *sites_unknown(void) {
    return name_special(&unknown_site, "unknown", true);
}

void sites_forget_addresses(void) {
    if (!site_count)
        return;
    memset(shortcuts, 0, sizeof shortcuts);
    memset(recents, 0, sizeof recents);
}

void sites_forget(void) {
    sites_forget_addresses();
    site_count = 0;
    *main_site.name = *unknown_site.name = '\0';
}

static void locate(struct location *location, struct place place) {
    struct text path = TEXT(location->path);
    text_add(&path, "%s", *place.path ? place.path : start_executable());
    location->offset = place.offset;
}

/* In a form that PLACE_RULES takes as it stands: no comma, and nothing that a glob or a shell
 * reads. */
static void name_site(struct site *site) {
    struct text name = TEXT(site->name);
    const char *file = text_basename(site->code.path);
    for (int i = 0; file[i] && i < 40; i++) {
        char plain[] = {file[i], '\0'};
        text_add(&name, "%s", text_glob("[A-Za-z0-9._+-]", plain) ? plain : "_");
    }
    text_add(&name, "+0x%llx.%06x", (unsigned long long)site->code.offset,
             (unsigned)(site->key >> 40));
}

static uint64_t match_symbol(const struct location *location) {
    static char buffer[1024];
    struct text symbol = TEXT(buffer);
    symbols_find(&symbol, location->path, location->offset);
    return rules_match(&settings.rules, KEY_SYM, buffer);
}

static void match_rules(struct site *site) {
    const struct rules *rules = &settings.rules;
    site->matches = rules_match(rules, KEY_SITE, site->name) |
                    rules_match(rules, KEY_LIB, site->code.path) |
                    rules_match(rules, KEY_LIB, text_basename(site->code.path));
    if (rules_use(rules, KEY_SYM))
        site->matches |= match_symbol(&site->code) | match_symbol(&site->creator);
}

static struct site *find_or_add(const struct stack_identity *identity) {
    for (int i = 0; i < site_count; i++)
        if (sites[i].key == identity->key)
            return &sites[i];
    if (site_count == SITE_LIMIT) {
        log_warn_once("more than %d call sites; threads of further ones are judged one by one",
                      SITE_LIMIT);
        return sites_unknown();
    }
    struct site *site = &sites[site_count++];
    site->key = identity->key;
    locate(&site->code, identity->code);
    locate(&site->creator, identity->creator);
    site->facts = (struct site_facts){.origin = roles_library(text_basename(site->code.path))};
    name_site(site);
    match_rules(site);
    log_debug("new site %s", site->name);
    return site;
}

static struct site *find_by_unwinding(struct stack *stack, const struct call *call) {
    state_unlock();
    uint64_t hash = stack_take(stack, call);
    struct shortcut *shortcut = &shortcuts[hash % SHORTCUT_COUNT];
    state_lock();
    if (shortcut->site && shortcut->hash == hash)
        return shortcut->site;

    state_unlock();
    if (stack_learn(call->start))
        stack_take(stack, call);
    struct stack_identity identity = stack_identify(stack);
    state_lock();
    *shortcut = (struct shortcut){hash, find_or_add(&identity)};
    return shortcut->site;
}

static struct recent *recent_for(const struct call *call) {
    return &recents[stack_hint(call) % RECENT_COUNT];
}

struct site *sites_identify(const struct call *call) {
    struct recent *recent = recent_for(call);
    if (!recent->site || !stack_repeats(&recent->stack, call)) {
        struct stack stack;
        recent->site = find_by_unwinding(&stack, call);
        recent->stack = stack;
    }
    return recent->site;
}
