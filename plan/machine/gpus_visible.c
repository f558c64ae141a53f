/* The GPUs that an engine would see, in its order, going by each vendor's rules. */
#include "plan/machine/gpus.h"

#include <string.h>

static int count_cards(const struct machine *machine, enum gpu_vendor vendor, bool integrated_too) {
    int count = 0;
    for (int i = 0; i < machine->gpu_count; i++)
        count +=
            machine->gpus[i].vendor == vendor && (integrated_too || !machine->gpus[i].integrated);
    return count;
}

/* An engine uses one vendor's GPUs. An integrated one counts only if a variable asks for it. */
static enum gpu_vendor choose_vendor(const struct machine *machine,
                                     const struct gpu_variables *given) {
    if ((given->hip || given->rocr) && count_cards(machine, VENDOR_AMD, true))
        return VENDOR_AMD;
    if (given->level_zero && count_cards(machine, VENDOR_INTEL, true))
        return VENDOR_INTEL;
    enum gpu_vendor vendor = 0;
    while (vendor < VENDOR_COUNT && !count_cards(machine, vendor, false))
        vendor++;
    return vendor;
}

static int64_t find_property(const char *properties, const char *name) {
    for (const char *at = properties; at; at = strchr(at, '\n')) {
        at += *at == '\n';
        if (text_starts(at, name) && at[strlen(name)] == ' ') {
            at += strlen(name) + 1;
            return text_take_number(&at);
        }
    }
    return -1;
}

/* ROCm numbers its GPUs as the kernel's compute driver, KFD, lists them. A partitioned GPU has a
 * node for each part, whose number takes the place of the PCI function. */
static void list_in_kfd_order(struct machine *machine, struct source *source) {
    struct cpuset *nodes = &machine->scratch[0];
    source_numbered(source, nodes, KFD_DIR, "");
    cpuset_each (node, nodes) {
        const char *properties = source_read(source, KFD_DIR "/%d/properties", node);
        int64_t location = find_property(properties, "location_id");
        int64_t domain = find_property(properties, "domain");
        char prefix[GPU_ADDRESS_SIZE];
        struct text text = TEXT(prefix);
        text_add(&text, "%04x:%02x:%02x.", domain > 0 ? (unsigned)domain : 0,
                 (unsigned)(location >> 8 & 0xff), (unsigned)(location >> 3 & 0x1f));
        for (int i = 0; i < machine->gpu_count && location > 0; i++)
            if (text_starts(machine->gpus[i].address, prefix) && machine->visible_count < GPU_LIMIT)
                machine->visible[machine->visible_count++] = i;
    }
}

/* Level Zero lists cards before the integrated GPU. */
static void list_in_pci_order(struct machine *machine, enum gpu_vendor vendor) {
    for (int integrated = 0; integrated <= 1; integrated++)
        for (int i = 0; i < machine->gpu_count; i++)
            if (machine->gpus[i].vendor == vendor && machine->gpus[i].integrated == integrated)
                machine->visible[machine->visible_count++] = i;
}

typedef bool gpu_test(struct source *source, const struct gpu *gpu);

/* If no GPU passes the test, all are kept. */
static void keep_if(struct machine *machine, struct source *source, gpu_test *test) {
    int kept = 0;
    for (int i = 0; i < machine->visible_count; i++)
        if (test(source, &machine->gpus[machine->visible[i]]))
            machine->visible[kept++] = machine->visible[i];
    machine->visible_count = kept ? kept : machine->visible_count;
}

/* A container's sysfs shows every GPU; NVIDIA's folder may show only those that it was given. */
static bool is_listed_by_nvidia(struct source *source, const struct gpu *gpu) {
    return source_read(source, NVIDIA_DIR "/%s/information", gpu->address);
}

/* Containers leave out a hidden GPU's device file, and Slurm forbids it by a cgroup. */
static bool may_be_opened(struct source *source, const struct gpu *gpu) {
    char buffer[64];
    struct text path = TEXT(buffer);
    gpus_add_device_file(&path, source, gpu);
    return path.length && source_may_open(source, buffer);
}

static bool is_a_card(struct source *source, const struct gpu *gpu) {
    (void)source;
    return !gpu->integrated;
}

static bool has_uuid(struct source *source, const struct gpu *gpu, const char *prefix) {
    if (gpu->vendor == VENDOR_NVIDIA) {
        const char *uuid = gpus_nvidia_field(source, gpu, "GPU UUID");
        return uuid && text_starts(uuid, prefix);
    }
    const char *id = source_read(source, PCI_DIR "/%s/unique_id", gpu->address);
    return id && text_starts(id, prefix + strlen("GPU-"));
}

static bool has_mig_instances(struct machine *machine, struct source *source,
                              const struct gpu *gpu) {
    char buffer[80];
    struct text folder = TEXT(buffer);
    const char *minor = gpus_nvidia_field(source, gpu, "Device Minor");
    text_add(&folder, "proc/driver/nvidia/capabilities/gpu%s/mig", minor ? minor : "");
    source_numbered(source, &machine->scratch[0], buffer, "gi");
    return !cpuset_empty(&machine->scratch[0]);
}

/* An entry is an index, or GPU-uuid. An old MIG name holds the GPU's, as MIG-GPU-uuid/1/0. A new
 * one, MIG-uuid, tells the GPU only if no other is split. Level Zero's 1.0 is a tile of card 1. */
static int find_device(struct machine *machine, struct source *source, const int *devices,
                       int count, char *name) {
    name[strcspn(name, "./")] = '\0';
    int64_t index = text_number(name);
    if (index >= 0)
        return index < count ? devices[index] : -1;
    name += text_starts(name, "MIG-GPU-") ? strlen("MIG-") : 0;
    int found = -1, matches = 0;
    for (int i = 0; i < count; i++) {
        const struct gpu *gpu = &machine->gpus[devices[i]];
        if (devices[i] != found &&
            (text_starts(name, "GPU-")
                 ? has_uuid(source, gpu, name)
                 : text_starts(name, "MIG-") && has_mig_instances(machine, source, gpu))) {
            found = devices[i];
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

/* As the runtimes do, stops at the first entry that names no device. */
static void select_devices(struct machine *machine, struct source *source, const char *at) {
    int devices[GPU_LIMIT], count = machine->visible_count;
    if (!at)
        return;
    memcpy(devices, machine->visible, sizeof devices);
    for (machine->visible_count = 0; machine->visible_count < count; at++) {
        char name[64];
        struct text text = TEXT(name);
        size_t length = strcspn(at, ",");
        text_add(&text, "%.*s", (int)length, at);
        int device = find_device(machine, source, devices, count, text_trim(name));
        if (device >= 0)
            machine->visible[machine->visible_count++] = device;
        if (device < 0 || !*(at += length))
            break;
    }
    machine->gpu_misnamed = !machine->visible_count;
}

void gpus_find_visible(struct machine *machine, struct source *source,
                       const struct settings *settings) {
    const struct gpu_variables *given = &settings->gpu;
    enum gpu_vendor vendor = choose_vendor(machine, given);
    if (vendor == VENDOR_AMD)
        list_in_kfd_order(machine, source);
    if (!machine->visible_count)
        list_in_pci_order(machine, vendor);
    if (vendor == VENDOR_NVIDIA)
        keep_if(machine, source, is_listed_by_nvidia);
    keep_if(machine, source, may_be_opened);

    const char *own = vendor == VENDOR_INTEL               ? given->level_zero
                      : vendor == VENDOR_AMD && given->hip ? given->hip
                                                           : given->cuda;
    if (vendor == VENDOR_AMD)
        select_devices(machine, source, given->rocr);
    if (machine->visible_count)
        select_devices(machine, source, own);
    if (!own && !(vendor == VENDOR_AMD && given->rocr))
        keep_if(machine, source, is_a_card);
}
