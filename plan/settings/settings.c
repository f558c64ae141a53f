#include "plan/settings/settings.h"

#include "plan/settings/cpu_lists.h"

#include <string.h>

typedef bool parser(struct settings *settings, char *value, struct text *fault);

static bool refuse(struct text *fault, const char *cause) {
    text_add(fault, "%s", cause);
    return false;
}

static enum mode mode_of(const char *value) {
    return text_same(value, "off") ? MODE_OFF : text_same(value, "auto") ? MODE_AUTO : MODE_GIVEN;
}

static void set_default(struct settings *settings, enum mode mode) {
    settings->aux.mode = settings->host.mode = settings->workers.mode = mode;
    settings->threads_mode = mode;
    settings->has_defaults = mode;
    settings->wait = mode ? WAIT_AUTO : WAIT_OFF;
}

static bool parse_default(struct settings *settings, char *value, struct text *fault) {
    set_default(settings, mode_of(value) == MODE_AUTO ? MODE_AUTO : MODE_OFF);
    return mode_of(value) != MODE_GIVEN || refuse(fault, "expected off or auto");
}

static bool parse_cpus(struct cpus_setting *setting, char *value, struct replica replica,
                       struct text *fault) {
    struct text lists = TEXT(setting->per_replica);
    text_add(&lists, "%s", strchr(value, '|') ? value : "");
    setting->mode = mode_of(value);
    if (setting->mode != MODE_GIVEN)
        return true;
    bool like_a_list = text_glob("[0-9!]*", value);
    const char *wrong = cpu_lists_parse(&setting->set, &setting->order, value, replica);
    if (!wrong)
        return true;
    setting->mode = MODE_OFF;
    return refuse(fault, like_a_list ? wrong : "expected off, auto or a CPU list such as 2,4-7");
}

static bool parse_aux(struct settings *settings, char *value, struct text *fault) {
    return parse_cpus(&settings->aux, value, settings->replica, fault);
}

static bool parse_host(struct settings *settings, char *value, struct text *fault) {
    return parse_cpus(&settings->host, value, settings->replica, fault);
}

static bool parse_workers(struct settings *settings, char *value, struct text *fault) {
    return parse_cpus(&settings->workers, value, settings->replica, fault);
}

static bool parse_nodes(struct settings *settings, char *value, struct text *fault) {
    bool listed = !text_same(value, "auto") && !text_same(value, "all");
    if (listed && (cpuset_parse(&settings->nodes, NULL, value) || cpuset_empty(&settings->nodes)))
        return refuse(fault, "expected auto, all or a list of NUMA nodes such as 0,2-3");
    settings->nodes_mode = listed ? NODES_GIVEN : text_same(value, "all") ? NODES_ALL : NODES_AUTO;
    return true;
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
    settings->threads_mode = MODE_OFF;
    settings->steady = text_same(value, "steady");
    enum mode mode = settings->steady ? MODE_AUTO : mode_of(value);
    if (mode == MODE_GIVEN && (count < 1 || count > CPU_LIMIT))
        return refuse(fault, "expected off, auto, steady or a number from 1 to 8192");
    settings->threads_mode = mode;
    settings->threads = (int)count;
    return true;
}

/* From a value with a LIST for each replica. */
static bool choose_again(struct cpus_setting *setting, struct replica replica, struct text *fault) {
    char value[SETTING_LIMIT];
    return setting->mode != MODE_GIVEN || !*setting->per_replica ||
           parse_cpus(setting, memcpy(value, setting->per_replica, sizeof value), replica, fault);
}

static bool parse_replica(struct settings *settings, char *value, struct text *fault) {
    settings->replica_mode = MODE_OFF;
    settings->replica = (struct replica){0, 0};
    enum mode mode = mode_of(value);
    if (mode == MODE_GIVEN) {
        int64_t index = text_number(text_trim(text_split(&value, '/')));
        int64_t count = value ? text_number(text_trim(value)) : -1;
        if (index < 0 || index >= count || count > CPU_LIMIT)
            return refuse(fault, "expected auto, off or I/N with I from 0 to N-1");
        settings->replica = (struct replica){.index = (int)index, .count = (int)count};
    }
    if (mode == MODE_AUTO)
        settings->replica = settings->launcher_replica;
    settings->replica_mode = mode;
    return choose_again(&settings->aux, settings->replica, fault) &&
           choose_again(&settings->host, settings->replica, fault) &&
           choose_again(&settings->workers, settings->replica, fault);
}

static bool parse_sweep(struct settings *settings, char *value, struct text *fault) {
    int64_t period = text_number(value);
    if (period < 0 || period > 60000)
        return refuse(fault, "expected milliseconds from 0 to 60000");
    settings->sweep_ms = (int)period;
    return true;
}

static const char *const log_levels[] = {"off", "warn", "info", "debug", NULL};
static const char *const wait_modes[] = {"off", "auto", "sleep", NULL};

/* The index of `value` among `words`, or -1. */
static int find_word(const char *const *words, const char *value) {
    for (int i = 0; words[i]; i++)
        if (text_same(value, words[i]))
            return i;
    return -1;
}

static bool parse_log(struct settings *settings, char *value, struct text *fault) {
    int level = find_word(log_levels, value);
    if (level < 0)
        return refuse(fault, "expected off, warn, info or debug");
    settings->log = (enum log_level)level;
    return true;
}

static bool parse_wait(struct settings *settings, char *value, struct text *fault) {
    int mode = find_word(wait_modes, value);
    settings->wait = mode < 0 ? WAIT_OFF : (enum wait_mode)mode;
    return mode >= 0 || refuse(fault, "expected off, auto or sleep");
}

static bool parse_rules(struct settings *settings, char *value, struct text *fault) {
    return rules_parse(&settings->rules, value, fault);
}

static void show_mode(struct text *text, enum mode mode, int number) {
    text_add(text, mode == MODE_GIVEN ? "%d" : mode == MODE_AUTO ? "auto" : "off", number);
}

static void show_cpus(struct text *text, const struct cpus_setting *setting) {
    if (setting->mode != MODE_GIVEN)
        show_mode(text, setting->mode, 0);
    else if (*setting->per_replica)
        text_add_safe(text, setting->per_replica, SETTING_LIMIT);
    else
        cpulist_format(text, &setting->order);
}

static void show_aux(struct text *text, const struct settings *settings) {
    show_cpus(text, &settings->aux);
}

static void show_host(struct text *text, const struct settings *settings) {
    show_cpus(text, &settings->host);
}

static void show_workers(struct text *text, const struct settings *settings) {
    show_cpus(text, &settings->workers);
}

static void show_nodes(struct text *text, const struct settings *settings) {
    if (settings->nodes_mode == NODES_GIVEN)
        cpuset_format(text, &settings->nodes);
    else
        text_add(text, settings->nodes_mode == NODES_ALL ? "all" : "auto");
}

static void show_threads(struct text *text, const struct settings *settings) {
    if (settings->steady)
        text_add(text, "steady");
    else
        show_mode(text, settings->threads_mode, settings->threads);
}

static void show_replica(struct text *text, const struct settings *settings) {
    show_mode(text, settings->replica_mode, settings->replica.index);
    if (settings->replica_mode == MODE_GIVEN)
        text_add(text, "/%d", settings->replica.count);
}

static void show_wait(struct text *text, const struct settings *settings) {
    text_add(text, "%s", wait_modes[settings->wait]);
}

static void show_log(struct text *text, const struct settings *settings) {
    text_add(text, "%s", log_levels[settings->log]);
}

/* The one table of settings. A row without a parser is a string, kept at its offset. A row with
 * `show` can be changed while the engine runs. */
static const struct variable {
    const char *name;
    parser *parse;
    void (*show)(struct text *text, const struct settings *settings);
    size_t offset;
} variables[] = {
    /* The log's settings come first, so that they govern the complaints about the others. */
    {"PLACE_LOG_FILE", .offset = offsetof(struct settings, log_file)},
    {"PLACE_LOG", parse_log, .show = show_log},
    {"PLACE_DEFAULT", .parse = parse_default},
    /* Before the LISTs, which may have a part for each replica. */
    {"PLACE_REPLICA", parse_replica, .show = show_replica},
    {"PLACE_AUX_CPUS", parse_aux, .show = show_aux},
    {"PLACE_HOST_CPUS", parse_host, .show = show_host},
    {"PLACE_WORKER_CPUS", parse_workers, .show = show_workers},
    {"PLACE_NODES", parse_nodes, .show = show_nodes},
    {"PLACE_THREADS", parse_threads, .show = show_threads},
    {"PLACE_WAIT", parse_wait, .show = show_wait},
    {"PLACE_WORKER_COUNT", .parse = parse_count},
    {"PLACE_RULES", .parse = parse_rules},
    {"PLACE_SWEEP_MS", .parse = parse_sweep},
    {"PLACE_PROCESS", .offset = offsetof(struct settings, process)},
    {"PLACE_SYSROOT", .offset = offsetof(struct settings, sysroot)},
};

static const struct variable *find_variable(const char *name) {
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (!strcmp(name, variables[i].name))
            return &variables[i];
    return NULL;
}

/* `docker run --env-file` hands quotes on as part of the value. */
static char *unquote(char *raw) {
    char *value = text_trim(raw);
    size_t length = strlen(value);
    if (length < 2 || (*value != '"' && *value != '\'') || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return text_trim(value + 1);
}

/* A copy, since the program may overwrite its environment. NULL if it is too long. */
static char *keep(struct settings *settings, const char *raw) {
    size_t length = raw ? strnlen(raw, SETTING_LIMIT) : SETTING_LIMIT;
    if (length == SETTING_LIMIT || settings->stored + length >= sizeof settings->store)
        return NULL;
    char *value = memcpy(settings->store + settings->stored, raw, length + 1);
    settings->stored += length + 1;
    return unquote(value);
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
    complain(line);
    /* A parser turns its setting off for a wrong value, and so must it for one that is too long. */
    if (!value && variable->parse)
        variable->parse(settings, (char[]){"?"}, &fault);
    return false;
}

static bool check_name(const char *entry, settings_complain *complain) {
    char name[48], line[256];
    struct text copy = TEXT(name), fault = TEXT(line);
    text_add(&copy, "%.*s", (int)strcspn(entry, "="), entry);
    if (find_variable(name))
        return true;
    text_add_safe(&fault, name, sizeof name);
    text_add(&fault, ": unknown variable (see libplace(7))");
    complain(line);
    return false;
}

/* Kubernetes describes each Service of a namespace in variables that begin with the Service's name,
 * so one that is named "place" or "place-api" makes names like ours. None of ours has these words.
 */
bool settings_is_ours(const char *entry) {
    if (!text_starts(entry, "PLACE_"))
        return false;
    char buffer[128];
    struct text name = TEXT(buffer);
    text_add(&name, "%.*s_", (int)strcspn(entry, "="), entry);
    return !strstr(buffer, "_SERVICE_HOST_") && !strstr(buffer, "_PORT_");
}

bool settings_present(char *const *environment) {
    while (*environment && !settings_is_ours(*environment))
        environment++;
    return *environment;
}

void settings_read_gpu(struct settings *settings, char *const *environment) {
    struct gpu_variables *gpu = &settings->gpu;
    gpu->cuda = keep(settings, text_variable(environment, "CUDA_VISIBLE_DEVICES"));
    gpu->hip = keep(settings, text_variable(environment, "HIP_VISIBLE_DEVICES"));
    gpu->rocr = keep(settings, text_variable(environment, "ROCR_VISIBLE_DEVICES"));
    gpu->level_zero = keep(settings, text_variable(environment, "ZE_AFFINITY_MASK"));
    if (gpu->level_zero && !*gpu->level_zero)
        gpu->level_zero = NULL; /* to Level Zero, empty means all */
}

static bool is_named(char *const *environment, const char *name) {
    const char *value = text_variable(environment, name);
    return value && *text_skip_space(value);
}

/* The defaults are for every process of a container or a namespace, so they vouch for none. A user
 * vouches for a program by naming it, by naming its spare CPUs, or by a LIST. Without the defaults,
 * any of the three _CPUS variables counts, even as `off`, which `placectl on` can then switch. */
static bool asks_for_any_program(const struct settings *settings, char *const *environment) {
    if (*settings->process || settings->host.mode == MODE_GIVEN ||
        settings->workers.mode == MODE_GIVEN)
        return true;
    if (settings->has_defaults)
        return settings->aux.mode && is_named(environment, "PLACE_AUX_CPUS");
    return is_named(environment, "PLACE_AUX_CPUS") || is_named(environment, "PLACE_HOST_CPUS") ||
           is_named(environment, "PLACE_WORKER_CPUS");
}

int settings_read(struct settings *settings, char *const *environment, enum mode unset,
                  settings_complain *complain) {
    set_default(settings, unset);
    settings->replica_mode = MODE_AUTO;
    settings->replica = settings->launcher_replica = launcher_replica(environment);
    settings->sweep_ms = SWEEP_MS_DEFAULT;
    settings->log = LOG_WARN;
    settings->process = settings->log_file = settings->sysroot = "";

    int complaints = 0;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *raw = text_variable(environment, variables[i].name);
        complaints += raw && !read_variable(settings, &variables[i], raw, complain);
    }
    for (char *const *entry = environment; *entry; entry++)
        complaints += settings_is_ours(*entry) && !check_name(*entry, complain);

    settings->places_any_program = asks_for_any_program(settings, environment);
    settings_read_gpu(settings, environment);
    return complaints;
}

static bool fit(struct cpus_setting *setting, const char *name, const struct cpuset *allowed,
                settings_complain *complain) {
    if (setting->mode != MODE_GIVEN || cpuset_meets(&setting->set, allowed))
        return true;
    char line[160];
    struct text fault = TEXT(line);
    text_add(&fault, "%s names none of the allowed CPUs ", name);
    cpuset_format(&fault, allowed);
    if (complain)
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

bool settings_any_cpus_on(const struct settings *settings) {
    return settings->aux.mode || settings->host.mode || settings->workers.mode;
}

bool settings_any_on(const struct settings *settings) {
    return settings_any_cpus_on(settings) || settings->threads_mode || settings->wait;
}

bool settings_change(struct settings *settings, char *assignment, struct text *fault) {
    text_add_safe(fault, assignment, 48);
    text_add(fault, ": ");
    const struct variable *variable = find_variable(text_trim(text_split(&assignment, '=')));
    if (!assignment || !*text_skip_space(assignment))
        return refuse(fault, "expected NAME=VALUE");
    if (!variable)
        return refuse(fault, "unknown variable (see libplace(7))");
    if (strlen(assignment) >= SETTING_LIMIT)
        return refuse(fault, "longer than 4095 bytes");
    if (!variable->show)
        return refuse(fault, "it is read only at the start, so restart the engine with it");
    return variable->parse(settings, unquote(assignment), fault);
}

void settings_describe(struct text *text, const char *prefix, const struct settings *settings) {
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        if (!variables[i].show)
            continue;
        text_add(text, "%s%s=", prefix, variables[i].name);
        variables[i].show(text, settings);
        text_add(text, "\n");
    }
}
