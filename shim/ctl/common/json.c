#include "shim/ctl/common/json.h"

#include "shim/ctl/common/cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEPTH_LIMIT = 8 };

/* A line is broken before each member of the top object, and before each object in an array. */
static struct level {
    char closer;
    bool has_members, has_breaks;
} levels[DEPTH_LIMIT];
static int depth;

static void begin_value(const char *name, bool is_object) {
    if (!depth)
        return;
    struct level *level = &levels[depth - 1];
    bool breaks = depth == 1 || (is_object && !name);
    fputs(level->has_members ? "," : "", stdout);
    if (breaks)
        printf("\n%*s", 2 * depth, "");
    else
        fputs(level->has_members ? " " : "", stdout);
    level->has_members = true;
    level->has_breaks |= breaks;
    if (name)
        printf("\"%s\": ", name);
}

static void begin_level(const char *name, const char *brackets) {
    begin_value(name, *brackets == '{');
    putchar(brackets[0]);
    levels[depth++] = (struct level){.closer = brackets[1]};
}

void json_object(const char *name) {
    begin_level(name, "{}");
}

void json_array(const char *name) {
    begin_level(name, "[]");
}

void json_end(void) {
    const struct level *level = &levels[--depth];
    if (level->has_breaks)
        printf("\n%*s", 2 * depth, "");
    printf(depth ? "%c" : "%c\n", level->closer);
}

void json_string(const char *name, const char *value) {
    size_t size = 6 * strlen(value) + 3;
    struct text quoted = text_in(cli_alloc(size), size);
    text_add_json(&quoted, value);
    begin_value(name, false);
    fputs(quoted.data, stdout);
    free(quoted.data);
}

void json_bool(const char *name, bool value) {
    begin_value(name, false);
    fputs(value ? "true" : "false", stdout);
}

void json_integer(const char *name, int64_t value) {
    begin_value(name, false);
    printf("%lld", (long long)value);
}

/* JSON has no infinity. A whole value keeps its point, so that readers always get a float. */
void json_real(const char *name, double value) {
    char digits[32];
    snprintf(digits, sizeof digits, "%.9g", fmax(-1e300, fmin(value, 1e300)));
    begin_value(name, false);
    printf(strpbrk(digits, ".e") ? "%s" : "%s.0", digits);
}

void json_cpus(const char *name, const struct cpuset *cpus) {
    json_array(name);
    cpuset_each (cpu, cpus)
        json_integer(NULL, cpu);
    json_end();
}
