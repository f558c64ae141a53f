#include "shim/core/sites.h"

#include "plan/base/mem.h"
#include "plan/base/symbols.h"
#include "plan/threads/libraries.h"
#include "shim/base/log.h"
#include "shim/core/state.h"

enum { SITE_LIMIT = 1024 };

static struct site *sites[SITE_LIMIT];
static uint64_t keys[SITE_LIMIT];
static int site_count;

void sites_forget(void) {
    site_count = 0;
}

static void locate(struct location *location, struct code_address address) {
    struct text path = TEXT(location->path);
    text_add(&path, "%s", *address.path ? address.path : state_executable());
    location->offset = address.offset;
}

/* In a form that PLACE_RULES takes as it stands: no comma, and nothing special to a glob or a
 * shell. */
static void name_site(struct site *site, uint64_t key) {
    struct text name = TEXT(site->name);
    const char *file = text_basename(site->code.path);
    for (int i = 0; file[i] && i < 40; i++) {
        char letter[] = {file[i], '\0'};
        text_add(&name, "%s", text_glob("[A-Za-z0-9._+-]", letter) ? letter : "_");
    }
    text_add(&name, "+0x%llx.%06x", (unsigned long long)site->code.offset, (unsigned)(key >> 40));
}

static uint64_t match_symbol(const struct location *location) {
    char buffer[1024];
    struct text symbol = TEXT(buffer);
    symbols_find(&symbol, location->path, location->offset);
    return rules_match(&settings.rules, KEY_SYM, buffer);
}

static void name_library(struct site *site, const struct stack_identity *identity) {
    struct text name = TEXT(site->history.library);
    const char *file = text_basename(identity->code.path);
    if (runtime_table[site->history.runtime].is_openmp)
        file = text_basename(site->creator.path);
    if (site->history.origin != ORIGIN_SERVICE && !libraries_is_interpreter(file))
        text_add(&name, "%s", file);
}

/* Without the lock, since it may read symbol tables. */
static void describe(struct site *site, const struct stack_identity *identity) {
    const struct rules *rules = &settings.rules;
    locate(&site->code, identity->code);
    locate(&site->creator, identity->creator);
    name_site(site, identity->key);
    const char *file = text_basename(site->code.path);
    site->history.origin = libraries_origin(file);
    site->history.runtime = runtime_of_file(file);
    name_library(site, identity);
    site->matches = rules_match(rules, KEY_SITE, site->name) |
                    rules_match(rules, KEY_LIB, site->code.path) |
                    rules_match(rules, KEY_LIB, file);
    if (rules_use(rules, KEY_SYM))
        site->matches |= match_symbol(&site->code) | match_symbol(&site->creator);
}

static struct site *find(uint64_t key) {
    for (int i = 0; i < site_count; i++)
        if (keys[i] == key)
            return sites[i];
    return NULL;
}

static struct site *add(uint64_t key, const struct site *described) {
    struct site *site = site_count < SITE_LIMIT ? mem_alloc(sizeof *site) : NULL;
    if (site_count == SITE_LIMIT)
        log_warn_once("more than %d call sites; threads of further ones are judged one by one",
                      SITE_LIMIT);
    if (!site)
        return &placer.table.unknown_site;
    log_debug("new site %s", described->name);
    *site = *described;
    keys[site_count] = key;
    return sites[site_count++] = site;
}

struct site *sites_find(const struct stack_identity *identity) {
    struct site *site = find(identity->key);
    if (site)
        return site;

    state_unlock();
    struct site described = {0};
    describe(&described, identity);
    state_lock();
    site = find(identity->key);
    return site ? site : add(identity->key, &described);
}
