#include "shim/ctl/process/quota.h"

#include "plan/machine/machine.h"

#include <stdlib.h>
#include <string.h>

static int64_t number_after(const char *text, const char *key) {
    const char *at = strstr(text, key);
    return at ? strtoll(at + strlen(key), NULL, 10) : 0;
}

static void note_file(const char *path, const char *value, void *context) {
    struct process_quota *quota = context;
    if (text_glob("*/cpu.stat", path)) /* of cgroup v1, or v2 */
        quota->throttled +=
            number_after(value, "throttled_time ") + 1000 * number_after(value, "throttled_usec ");
    bool sets_quota = text_glob("*/cpu.max", path) || text_glob("*/cpu.cfs_quota_us", path);
    if (sets_quota && !*quota->file && text_take_number(&value) > 0) {
        struct text file = TEXT(quota->file);
        text_add(&file, "/%s", path);
    }
}

struct process_quota quota_of(pid_t pid) {
    char cause[200];
    struct text fault = TEXT(cause);
    struct process_quota quota = {0};
    struct source source;
    if (source_open(&source, "", &fault))
        return quota;
    source.process = pid;
    source.on_read = note_file;
    source.context = &quota;
    struct quota_counters counters;
    quota.thousandths = quota_read(&source, &counters);
    quota.throttlings = counters.throttlings;
    source_close(&source);
    return quota;
}
