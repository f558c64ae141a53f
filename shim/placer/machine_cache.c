#include "shim/placer/machine_cache.h"

#include "plan/base/mem.h"

struct machine_cache *machine_cache_new(const struct cpuset *allowed, unsigned allowed_version) {
    struct machine_cache *cache = mem_alloc(sizeof *cache);
    if (cache) {
        cpuset_copy(&cache->allowed, allowed);
        cache->allowed_version = allowed_version;
    }
    return cache;
}

void machine_cache_free(struct machine_cache *cache) {
    mem_free(cache, sizeof *cache);
}

int machine_cache_fill(struct machine_cache *cache, const struct settings *settings, bool ranked) {
    struct source *source = &cache->source;
    struct text fault = TEXT(cache->fault);
    int error = source_open(source, settings->sysroot, &fault);
    if (error)
        return error;
    source->process = cache->process;
    source->is_engine = true;
    source->no_gpus = !cache->has_gpus;
    /* That setting exists for seccomp filters that kill on getdents64. */
    source->no_listing = !settings->sweep_ms;
    error = machine_read(&cache->machine, source, settings, &cache->allowed, &fault);
    if (!error && ranked)
        rank_read(&cache->machine, source);
    if (source->shortage) {
        error = source->shortage;
        fault = TEXT(cache->fault);
        text_add(&fault, "%s", files_error(error));
    }
    source_close(source);
    if (!error)
        plan_make(&cache->plan, &cache->machine, settings);
    return error;
}

void machine_cache_set_quota(struct machine_cache *cache, const struct settings *settings,
                             int64_t quota) {
    if (cache->machine.quota == quota)
        return;
    cache->machine.quota = quota;
    plan_make(&cache->plan, &cache->machine, settings);
}
