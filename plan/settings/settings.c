#include "plan/settings/settings.h"

#include <string.h>

typedef bool parser(struct settings *settings, char *value, struct text *fault);

static bool refuse(struct text *fault, const char *cause) {
    text_add(fault, "%s", cause);
    return false;
}

static enum mode mode_of(const char *value) {
    return text_same(value, "off") ? MODE_OFF : text_same(value, "auto") ? MODE_AUTO : MODE_GIVEN;
}

static bool parse_cpus(struct cpus_setting *setting, const char *value, struct text *fault) {
    setting->mode = mode_of(value);
    if (setting->mode != MODE_GIVEN)
        return true;
    const char *wrong = cpuset_parse(&setting->set, &setting->order, value);
    if (!wrong && setting->order.count)
        return true;
    setting->mode = MODE_OFF;
    if (!wrong || *value < '0' || *value > '9')
        wrong = "expected off, auto or a CPU list such as 2,4-7";
    return refuse(fault, wrong);
}

static bool parse_aux(struct settings *settings, char *value, struct text *fault) {
    return parse_cpus(&settings->aux, value, fault);
}

static bool parse_host(struct settings *settings, char *value, struct text *fault) {
    return parse_cpus(&settings->host, value, fault);
}

static bool parse_workers(struct settings *settings, char *value, struct text *fault) {
    return parse_cpus(&settings->workers, value, fault);
}

static bool parse_count(struct settings *settings, char *value, struct text *fault) {
    int64_t count = text_number(value);
    if (mode_of(value) == MODE_GIVEN && (count < 0 || count >= CPU_LIMIT))
        return refuse(fault, "expected off, auto or a number from 0 to 8191");
    settings->count_mode = mode_of(value);
    settings->worker_count = (int)count;
    return true;
}

static bool parse_threads(struct settings *settings, char *value, struct text *fault) {
    int64_t count = text_number(value);
    if (mode_of(value) == MODE_GIVEN && (count < 1 || count > CPU_LIMIT))
        return refuse(fault, "expected off, auto or a number from 1 to 8192");
    settings->threads_mode = mode_of(value);
    settings->threads = (int)count;
    return true;
}

static bool parse_replica(struct settings *settings, char *value, struct text *fault) {
    settings->replica_mode = MODE_OFF;
    enum mode mode = mode_of(value);
    if (mode == MODE_GIVEN) {
        int64_t index = text_number(text_trim(text_split(&value, '/')));
        int64_t count = value ? text_number(text_trim(value)) : -1;
        if (index < 0 || index >= count || count > CPU_LIMIT)
            return refuse(fault, "expected auto, off or I/N with I from 0 to N-1");
        settings->replica = (struct replica){.index = (int)index, .count = (int)count};
    }
    settings->replica_mode = mode;
    return true;
}

static bool parse_sweep(struct settings *settings, char *value, struct text *fault) {
    int64_t period = text_number(value);
    if (period < 0 || period > 60000)
        return refuse(fault, "expected milliseconds from 0 to 60000");
    settings->sweep_ms = (int)period;
    return true;
}

static bool parse_log(struct settings *settings, char *value, struct text *fault) {
    static const char *const levels[] = {"off", "warn", "info", "debug"};
    for (size_t level = 0; level < COUNT_OF(levels); level++) {
        if (text_same(value, levels[level])) {
            settings->log = (enum log_level)level;
            return true;
        }
    }
    return refuse(fault, "expected off, warn, info or debug");
}

static bool parse_rules(struct settings *settings, char *value, struct text *fault) {
    return rules_parse(&settings->rules, value, fault);
}

/* The one table of settings. A row without a parser is a string, kept at its offset. */
static const struct variable {
    const char *name;
    parser *parse;
    size_t offset;
} variables[] = {
    /* The log's settings come first, so that they govern the complaints about the others. */
    {"PLACE_LOG_FILE", NULL, offsetof(struct settings, log_file)},
    {"PLACE_LOG", parse_log, 0},
    {"PLACE_AUX_CPUS", parse_aux, 0},
    {"PLACE_HOST_CPUS", parse_host, 0},
    {"PLACE_WORKER_CPUS", parse_workers, 0},
    {"PLACE_THREADS", parse_threads, 0},
    {"PLACE_WORKER_COUNT", parse_count, 0},
    {"PLACE_RULES", parse_rules, 0},
    {"PLACE_PROCESS", NULL, offsetof(struct settings, process)},
    {"PLACE_REPLICA", parse_replica, 0},
    {"PLACE_SWEEP_MS", parse_sweep, 0},
    {"PLACE_SYSROOT", NULL, offsetof(struct settings, sysroot)},
};

/* A trimmed copy, since the program may overwrite its environment. NULL if it is too long. */
static char *keep(struct settings *settings, const char *raw) {
    size_t length = raw ? strnlen(raw, SETTING_LIMIT) : SETTING_LIMIT;
    if (length == SETTING_LIMIT)
        return NULL;
    char *value = text_trim(memcpy(settings->store + settings->stored, raw, length + 1));
    settings->stored += length + 1;
    /* `docker run --env-file` hands quotes on as part of the value. */
    length = strlen(value);
    if (length >= 2 && (*value == '"' || *value == '\'') && value[length - 1] == *value) {
        value[length - 1] = '\0';
        value = text_trim(value + 1);
    }
    return value;
}

static bool read_variable(struct settings *settings, const struct variable *variable,
                          const char *raw, settings_complain *complain) {
    char line[320];
    struct text fault = TEXT(line);
    text_add(&fault, "%s=", variable->name);
    text_add_safe(&fault, raw, 32);
    text_add(&fault, ": ");

    char *value = keep(settings, raw);
    if (value && !*value)
        return true;
    if (value && !variable->parse) {
        *(const char **)((char *)settings + variable->offset) = value;
        return true;
    }
    if (value ? variable->parse(settings, value, &fault) : refuse(&fault, "longer than 4095 bytes"))
        return true;
    text_add(&fault, "; ignored");
    complain(line);
    return false;
}

static bool check_name(const char *entry, settings_complain *complain) {
    char name[48], line[256];
    struct text copy = TEXT(name), fault = TEXT(line);
    text_add(&copy, "%.*s", (int)strcspn(entry, "="), entry);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (!strcmp(name, variables[i].name))
            return true;
    text_add_safe(&fault, name, sizeof name);
    text_add(&fault, ": unknown variable (see libplace(7)); ignored");
    complain(line);
    return false;
}

bool settings_present(char *const *environment) {
    while (*environment && !text_starts(*environment, "PLACE_"))
        environment++;
    return *environment;
}

int settings_read(struct settings *settings, char *const *environment, enum mode unset,
                  settings_complain *complain) {
    settings->aux.mode = settings->host.mode = settings->workers.mode = unset;
    settings->replica_mode = MODE_AUTO;
    settings->sweep_ms = SWEEP_MS_DEFAULT;
    settings->log = LOG_WARN;
    settings->process = settings->log_file = settings->sysroot = "";

    int complaints = 0;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *raw = text_variable(environment, variables[i].name);
        complaints += raw && !read_variable(settings, &variables[i], raw, complain);
    }
    for (char *const *entry = environment; *entry; entry++)
        complaints += text_starts(*entry, "PLACE_") && !check_name(*entry, complain);

    settings->cuda_devices = keep(settings, text_variable(environment, "CUDA_VISIBLE_DEVICES"));
    settings->hip_devices = keep(settings, text_variable(environment, "HIP_VISIBLE_DEVICES"));
    settings->rocr_devices = keep(settings, text_variable(environment, "ROCR_VISIBLE_DEVICES"));
    if (settings->replica_mode == MODE_AUTO)
        settings->replica = launcher_replica(environment);
    return complaints;
}

static bool fit(struct cpus_setting *setting, const char *name, const struct cpuset *allowed,
                settings_complain *complain) {
    if (setting->mode != MODE_GIVEN || cpuset_meets(&setting->set, allowed))
        return true;
    char line[160];
    struct text fault = TEXT(line);
    text_add(&fault, "%s: ignored, since it names none of the allowed CPUs ", name);
    cpuset_format(&fault, allowed);
    complain(line);
    setting->mode = MODE_OFF;
    return false;
}

int settings_fit(struct settings *settings, const struct cpuset *allowed,
                 settings_complain *complain) {
    int complaints = !fit(&settings->aux, "PLACE_AUX_CPUS", allowed, complain);
    complaints += !fit(&settings->host, "PLACE_HOST_CPUS", allowed, complain);
    return complaints + !fit(&settings->workers, "PLACE_WORKER_CPUS", allowed, complain);
}

bool settings_place(const struct settings *settings) {
    return settings->aux.mode || settings->host.mode || settings->workers.mode;
}
