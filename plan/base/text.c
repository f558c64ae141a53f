#include "plan/base/text.h"

#include <stdio.h>
#include <string.h>

struct text text_in(char *buffer, size_t size) {
    buffer[0] = '\0';
    return (struct text){.data = buffer, .size = size};
}

void text_add_va(struct text *text, const char *format, va_list args) {
    size_t room = text->size - text->length;
    int wanted = vsnprintf(text->data + text->length, room, format, args);
    if (wanted < 0)
        return;
    text->cut |= (size_t)wanted >= room;
    text->length += (size_t)wanted >= room ? room - 1 : (size_t)wanted;
}

void text_add(struct text *text, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_add_va(text, format, args);
    va_end(args);
}

/* The length of the well-formed UTF-8 character at `at`, or 0. */
static int decode(const char *at, uint32_t *point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned lead = (unsigned char)*at;
    *point = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead > 0xf4)
        return 0;
    int length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    *point = lead & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | ((unsigned char)at[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point < smallest[length] || *point > 0x10ffff || surrogate ? 0 : length;
}

/* C0 and C1 controls, line separators, and the marks that reorder a terminal's line. */
static bool is_control(uint32_t point) {
    return point < 0x20 || (point >= 0x7f && point < 0xa0) ||
           (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
}

void text_add_safe(struct text *text, const char *raw, size_t limit) {
    size_t at = 0;
    while (raw[at] && at < limit) {
        uint32_t point;
        int length = decode(raw + at, &point);
        if (length && !is_control(point) && !text_starts(raw + at, "\\x")) {
            text_add(text, "%.*s", length, raw + at);
            at += (size_t)length;
        } else {
            text_add(text, "\\x%02x", (unsigned char)raw[at++]);
        }
    }
    if (raw[at])
        text_add(text, "...");
}

void text_add_json(struct text *text, const char *raw) {
    text_add(text, "\"");
    while (*raw) {
        uint32_t point;
        int length = decode(raw, &point);
        if (!length)
            text_add(text, "\\ufffd");
        else if (is_control(point))
            text_add(text, "\\u%04x", point);
        else
            text_add(text, "%s%.*s", point == '"' || point == '\\' ? "\\" : "", length, raw);
        raw += length ? length : 1;
    }
    text_add(text, "\"");
}

int text_hex_digit(char c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

void text_unescape(char *escaped) {
    char *out = escaped;
    for (const char *at = escaped; *at;) {
        if (text_starts(at, "\\x") && text_hex_digit(at[2]) >= 0 && text_hex_digit(at[3]) >= 0) {
            *out++ = (char)(text_hex_digit(at[2]) * 16 + text_hex_digit(at[3]));
            at += 4;
        } else {
            *out++ = *at++;
        }
    }
    *out = '\0';
}

bool text_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

const char *text_skip_space(const char *at) {
    while (text_is_space(*at))
        at++;
    return at;
}

char *text_trim(char *string) {
    size_t length = strlen(string);
    while (length && text_is_space(string[length - 1]))
        string[--length] = '\0';
    return string + (text_skip_space(string) - string);
}

char *text_split(char **rest, char separator) {
    char *field = *rest;
    if (field && (*rest = strchr(field, separator)))
        *(*rest)++ = '\0';
    return field;
}

bool text_starts(const char *string, const char *prefix) {
    while (*prefix && *string == *prefix)
        string++, prefix++;
    return !*prefix;
}

static int lower(char c) {
    return c >= 'A' && c <= 'Z' ? c | 0x20 : c;
}

bool text_same(const char *a, const char *b) {
    while (*a && lower(*a) == lower(*b))
        a++, b++;
    return !*a && !*b;
}

const char *text_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

const char *text_basename(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *text_variable(char *const *environment, const char *name) {
    for (; *environment; environment++)
        if (text_starts(*environment, name) && (*environment)[strlen(name)] == '=')
            return *environment + strlen(name) + 1;
    return NULL;
}

int64_t text_take_number(const char **at) {
    int64_t value = 0;
    int digits = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        if (++digits <= 18)
            value = value * 10 + (**at - '0');
    return digits && digits <= 18 ? value : -1;
}

int64_t text_number(const char *string) {
    int64_t value = text_take_number(&string);
    return *string ? -1 : value;
}

/* What follows the pattern's first element if `c` matches it, else NULL. */
static const char *match_one(const char *pattern, char c) {
    const char *close = pattern[0] == '[' && pattern[1] ? strchr(pattern + 2, ']') : NULL;
    if (!close)
        return *pattern == '?' || *pattern == c ? pattern + 1 : NULL;
    bool negated = pattern[1] == '!' || pattern[1] == '^', found = false;
    for (const char *at = pattern + 1 + negated; at < close; at++) {
        const char *low = at;
        if (at[1] == '-' && at + 2 < close)
            at += 2;
        found |= c >= *low && c <= *at;
    }
    return found != negated ? close + 1 : NULL;
}

bool text_glob(const char *pattern, const char *string) {
    const char *after_star = NULL, *resume = NULL, *next;
    while (*string) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = string;
        } else if ((next = match_one(pattern, *string))) {
            pattern = next;
            string++;
        } else if (after_star) {
            pattern = after_star;
            string = ++resume;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

bool text_any_glob(const char *const *patterns, const char *string) {
    while (*patterns && !text_glob(*patterns, string))
        patterns++;
    return *patterns;
}

uint64_t text_hash(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}
