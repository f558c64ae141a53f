/* The GPU that a running engine uses: by its driver's answer, or else by its open files. */
#include "plan/machine/gpus.h"

#include <string.h>

enum { DEVICE_PATH_SIZE = 32 };

struct tally {
    const struct machine *machine;
    struct source *source;
    char folder[32], devices[GPU_LIMIT][DEVICE_PATH_SIZE];
    int files, opened[GPU_LIMIT];
};

static void note_descriptor(const char *name, void *context) {
    struct tally *tally = context;
    const char *target = source_link(tally->source, tally->folder, name);
    tally->files += target != NULL;
    for (int i = 0; target && *target == '/' && i < tally->machine->gpu_count; i++)
        tally->opened[i] += *tally->devices[i] && !strcmp(target + 1, tally->devices[i]);
}

/* A runtime opens every GPU once or twice to list them, and the one that it computes on more often.
 * -1 if the files do not tell. */
static int find_by_open_files(struct machine *machine, struct source *source, int assumed) {
    struct tally tally = {.machine = machine, .source = source};
    struct text folder = TEXT(tally.folder);
    text_add(&folder, source->process && source->live ? "proc/%d/fd" : "proc/self/fd",
             source->process);
    bool all_known = true;
    for (int i = 0; i < machine->gpu_count; i++) {
        struct text path = TEXT(tally.devices[i]);
        gpus_add_device_file(&path, source, &machine->gpus[i]);
        all_known &= path.length || i != assumed;
    }
    source_list(source, tally.folder, note_descriptor, &tally);
    int most = 0;
    for (int i = 1; i < machine->gpu_count; i++)
        most = tally.opened[i] > tally.opened[most] ? i : most;
    machine->gpu_unused = tally.files && all_known && !tally.opened[most];
    if (!tally.opened[most])
        return -1;
    if (assumed >= 0 && 2 * tally.opened[assumed] >= tally.opened[most])
        return assumed;
    for (int i = 0; i < machine->gpu_count; i++)
        if (i != most && tally.opened[i] == tally.opened[most])
            return -1;
    return most;
}

void gpus_find_used(struct machine *machine, struct source *source,
                    const struct settings *settings) {
    int count = machine->visible_count;
    int assumed = count ? machine->visible[settings->replica.index % count] : -1, used = -1;
    for (int i = 0; i < machine->gpu_count; i++)
        used = text_same(machine->gpus[i].address, settings->gpu.address) ? i : used;
    if (used < 0 && source->is_engine)
        used = find_by_open_files(machine, source, assumed);
    if (used < 0 || used == assumed)
        return;
    machine->visible[0] = used;
    machine->visible_count = 1;
    machine->gpu_misnamed = false;
}
