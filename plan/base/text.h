/* Bounded, locale-free text: building it, escaping what came from outside, and reading it. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

/* A string in a fixed buffer: always terminated, and cut short when the buffer is full. */
struct text {
    char *data;
    size_t size, length;
    bool cut;
};

#define TEXT(array) text_in(array, sizeof(array))
struct text text_in(char *buffer, size_t size);
void text_add(struct text *text, const char *format, ...) PRINTF_LIKE(2);
void text_add_va(struct text *text, const char *format, va_list args);

/* Adds at most `limit` bytes of `raw`, with \xNN for each byte that is no printable UTF-8. */
void text_add_safe(struct text *text, const char *raw, size_t limit);
/* Adds `raw` as a quoted JSON string; bytes that are no UTF-8 become U+FFFD. */
void text_add_json(struct text *text, const char *raw);
/* Undoes \xNN in place. */
void text_unescape(char *escaped);

bool text_is_space(char c);
const char *text_skip_space(const char *at);
/* Cuts white space off both ends, in place. */
char *text_trim(char *string);
/* Ends the field at `*rest` at the next `separator` and moves on. NULL after the last field. */
char *text_split(char **rest, char separator);
bool text_starts(const char *string, const char *prefix);
/* Equality that ignores ASCII letter case. */
bool text_same(const char *a, const char *b);
/* The ending of a regular noun after this number. */
const char *text_plural(int64_t count);
const char *text_basename(const char *path);
/* As getenv, on the given environment. */
const char *text_variable(char *const *environment, const char *name);
/* The digit's value, or -1. */
int text_hex_digit(char c);
/* Reads the decimal digits at `*at` and moves past them. -1 if there are none, or over 18. */
int64_t text_take_number(const char **at);
/* The number that is the whole string, or -1. */
int64_t text_number(const char *string);
/* Shell-style match with `*`, `?` and `[...]`. */
bool text_glob(const char *pattern, const char *string);
/* Whether any pattern of a list that ends with NULL matches. */
bool text_any_glob(const char *const *patterns, const char *string);

#define TEXT_HASH_START UINT64_C(0xcbf29ce484222325)
/* FNV-1a, continued from `hash`. Site names depend on its values. */
uint64_t text_hash(uint64_t hash, const void *bytes, size_t size);
