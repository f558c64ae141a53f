/* The PLACE_ variables, read from an environment into one structure. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/settings/launcher.h"
#include "plan/settings/rules.h"

enum {
    SETTING_LIMIT = 4096, /* bytes in a value, its terminator included */
    SWEEP_MS_DEFAULT = 100,
    GPU_ADDRESS_SIZE = 24,
};

enum mode { MODE_OFF, MODE_AUTO, MODE_GIVEN };
enum wait_mode { WAIT_OFF, WAIT_AUTO, WAIT_SLEEP };
enum log_level { LOG_OFF, LOG_WARN, LOG_INFO, LOG_DEBUG };

struct cpus_setting {
    enum mode mode;
    char per_replica[SETTING_LIMIT]; /* the value, if it has a LIST for each replica; else empty */
    struct cpuset set;
    struct cpulist order;
};

/* What says which GPU the engine uses. */
struct gpu_variables {
    /* The runtimes' own variables. NULL when unset, since empty means "no GPU". */
    const char *cuda, *hip, *rocr, *level_zero;
    char address[GPU_ADDRESS_SIZE]; /* on the PCI bus, as the driver answered; else empty */
};

struct settings {
    enum mode count_mode, replica_mode, threads_mode;
    int worker_count, threads, sweep_ms;
    bool steady; /* PLACE_THREADS=steady, which is `auto` with the limits found at the start */
    enum wait_mode wait;
    bool has_defaults; /* unset variables count as `auto`, as under placectl run */
    bool
        places_any_program; /* the user asks for placement, even of a program that we do not know */
    enum log_level log;
    struct replica replica, launcher_replica; /* count 0: this process is no replica */
    enum nodes_mode { NODES_AUTO, NODES_ALL, NODES_GIVEN } nodes_mode;
    struct cpuset nodes;
    /* Empty when unset. */
    const char *process, *log_file, *sysroot;
    struct gpu_variables gpu;
    struct rules rules;
    struct cpus_setting aux, host, workers;
    size_t stored;
    char store[22 * SETTING_LIMIT];
};

/* Gets one line, which names the variable and the cause, for each wrong setting. */
typedef void settings_complain(const char *line);

/* Whether NAME=VALUE from an environment is meant for libplace. */
bool settings_is_ours(const char *entry);
bool settings_present(char *const *environment);
/* Fills a zeroed `settings`. A wrong value leaves its setting off, and `unset` stands in for
 * PLACE_DEFAULT. Returns the number of complaints. */
int settings_read(struct settings *settings, char *const *environment, enum mode unset,
                  settings_complain *complain);
/* Reads the GPU variables again, which a program may set after it has started. */
void settings_read_gpu(struct settings *settings, char *const *environment);
/* Turns off each LIST that has no CPU in `allowed`, and returns their number. `complain` may be
 * NULL. */
int settings_fit(struct settings *settings, const struct cpuset *allowed,
                 settings_complain *complain);
/* Whether any of the three _CPUS variables is on. */
bool settings_any_cpus_on(const struct settings *settings);
/* Whether one of those is, or PLACE_THREADS or PLACE_WAIT. */
bool settings_any_on(const struct settings *settings);

/* Follows NAME=VALUE, which it cuts up, for a setting that can change in a running engine. On a
 * fault, `settings` is not to be used. */
bool settings_change(struct settings *settings, char *assignment, struct text *fault);
/* Adds `prefix`, NAME=VALUE and a line break for each setting that can change. */
void settings_describe(struct text *text, const char *prefix, const struct settings *settings);
