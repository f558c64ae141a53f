#include "plan/settings/rules.h"

static int index_of(const char *word, const char *const *words, int count) {
    while (count-- > 0 && !text_same(word, words[count]))
        continue;
    return count;
}

static const char *parse_rule(struct rule *rule, char *rest) {
    static const char *const roles[] = {"host", "worker", "helper", "heavy", "keep"};
    static const char *const keys[KEY_COUNT] = {"name", "lib", "sym", "site"};
    char *role_word = text_split(&rest, ':'), *key_word = text_split(&rest, '=');
    if (!rest)
        return "is not ROLE:KEY=GLOB";
    int role = index_of(text_trim(role_word), roles, COUNT_OF(roles));
    int key = index_of(text_trim(key_word), keys, KEY_COUNT);
    if (role < 0)
        return "has an unknown role (host, worker, helper, heavy, keep)";
    if (key < 0)
        return "has an unknown key (name, lib, sym, site)";
    *rule = (struct rule){(enum ruling)(RULE_HOST + role), (enum rule_key)key, text_trim(rest)};
    return *rule->glob ? NULL : "has no pattern";
}

bool rules_parse(struct rules *rules, char *value, struct text *fault) {
    int count = rules->count = 0;
    for (char *item; (item = text_split(&value, ','));) {
        if (!*text_skip_space(item))
            continue;
        const char *wrong = count < RULES_LIMIT ? parse_rule(&rules->list[count], item)
                                                : "is past the limit of 64 rules";
        count++;
        if (wrong) {
            text_add(fault, "rule %d %s", count, wrong);
            return false;
        }
    }
    rules->count = count;
    return true;
}

bool rules_use(const struct rules *rules, enum rule_key key) {
    for (int i = 0; i < rules->count; i++)
        if (rules->list[i].key == key)
            return true;
    return false;
}

uint64_t rules_match(const struct rules *rules, enum rule_key key, const char *subject) {
    uint64_t matches = 0;
    for (int i = 0; *subject && i < rules->count; i++)
        if (rules->list[i].key == key && text_glob(rules->list[i].glob, subject))
            matches |= UINT64_C(1) << i;
    return matches;
}

enum ruling rules_first(const struct rules *rules, uint64_t matches) {
    return matches ? rules->list[__builtin_ctzll(matches)].ruling : RULE_NONE;
}
