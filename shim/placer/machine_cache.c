#include "shim/placer/machine_cache.h"

#include "plan/base/files.h"
#include "plan/base/mem.h"
#include "shim/base/log.h"
#include "shim/placer/allowed_cpus.h"
#include "shim/preload/state.h"

#include <errno.h>

static struct reading {
    unsigned version, bounds_version;
    struct source source;
    char fault[200];
    struct world world;
} * reading;

static unsigned last_version;

static bool read_world(bool ranked) {
    struct machine *machine = &reading->world.machine;
    struct text fault = TEXT(reading->fault);
    if (source_open(&reading->source, settings.sysroot, &fault))
        return false;
    bool read = reading->version ||
                !machine_read(machine, &reading->source, &settings, bounds_allowed(), &fault);
    if (read && ranked)
        rank_read(machine, &reading->source);
    source_close(&reading->source);
    if (!read)
        return false;
    reading->version = ++last_version;
    reading->bounds_version = bounds_version();
    plan_make(&reading->world.plan, machine, &settings);
    return true;
}

const char *world_load(bool ranked) {
    if (!world_version()) {
        mem_free(reading, sizeof *reading);
        if (!(reading = mem_alloc(sizeof *reading)))
            return files_error(ENOMEM);
    } else if (reading->world.machine.ranked || !ranked) {
        return NULL;
    }
    return read_world(ranked) ? NULL : reading->fault;
}

const struct world *world_get(void) {
    return &reading->world;
}

unsigned world_version(void) {
    return reading && reading->bounds_version == bounds_version() ? reading->version : 0;
}

int64_t world_read_quota(void) {
    static struct source source;
    char cause[200];
    struct text fault = TEXT(cause);
    if (source_open(&source, settings.sysroot, &fault))
        return -1;
    int64_t quota = quota_read(&source);
    source_close(&source);
    return quota;
}

void world_set_quota(int64_t quota) {
    if (!world_version() || reading->world.machine.quota == quota)
        return;
    reading->world.machine.quota = quota;
    reading->version = ++last_version;
    plan_make(&reading->world.plan, &reading->world.machine, &settings);
}

void world_forget(void) {
    reading = NULL;
}

void world_check_settings(void) {
    const char *fault = *settings.sysroot ? world_load(true) : NULL;
    if (fault) {
        log_warn("PLACE_SYSROOT: %s; ignored", fault);
        settings.sysroot = "";
    }
    if (!*settings.sysroot)
        settings_fit(&settings, bounds_allowed(), log_complain);
    else if (settings_fit(&settings, &reading->world.machine.allowed, log_complain))
        plan_make(&reading->world.plan, &reading->world.machine, &settings);
}
