/* PLACE_RULES: the user's word on which thread is what. */
#pragma once

#include "plan/base/text.h"

enum { RULES_LIMIT = 64 };

enum ruling { RULE_NONE, RULE_HOST, RULE_WORKER, RULE_HELPER, RULE_HEAVY, RULE_KEEP };
enum rule_key { KEY_NAME, KEY_LIB, KEY_SYM, KEY_SITE, KEY_COUNT };

struct rules {
    int count;
    struct rule {
        enum ruling ruling;
        enum rule_key key;
        const char *glob;
    } list[RULES_LIMIT];
};

/* Parses ROLE:KEY=GLOB,... in place; the rules point into `value`. On a fault there are
 * no rules. */
bool rules_parse(struct rules *rules, char *value, struct text *fault);
bool rules_use(const struct rules *rules, enum rule_key key);
/* A bit for each rule on `key` that `subject` matches. */
uint64_t rules_match(const struct rules *rules, enum rule_key key, const char *subject);
/* The ruling of the first rule among `matches`. */
enum ruling rules_first(const struct rules *rules, uint64_t matches);
