/* The GPUs on the PCI bus: which ones the engine sees, and which CPUs are near each. */
#include "plan/base/mem.h"
#include "plan/base/procfs.h"
#include "plan/machine/machine.h"

#include <string.h>

#define NVIDIA_DIR "proc/driver/nvidia/gpus"

struct scan {
    struct machine *machine;
    struct source *source;
    bool listed[GPU_LIMIT], any_listed;
};

static void note_device(const char *address, void *context) {
    struct scan *scan = context;
    struct machine *machine = scan->machine;
    if (machine->gpu_count == GPU_LIMIT || strlen(address) >= sizeof machine->gpus->address)
        return;
    /* Display controllers, and processing accelerators such as the MI300. */
    const char *class = source_read(scan->source, PCI_DIR "/%s/class", address);
    if (!class || !(text_starts(class, "0x03") || text_starts(class, "0x12")))
        return;
    const char *vendor = source_read(scan->source, PCI_DIR "/%s/vendor", address);
    if (!vendor || !(text_same(vendor, "0x10de") || text_same(vendor, "0x1002")))
        return;
    struct gpu *gpu = &machine->gpus[machine->gpu_count++];
    memcpy(gpu->address, address, strlen(address) + 1);
    gpu->amd = text_same(vendor, "0x1002");
    gpu->interrupt_cpu = -1;
}

static int by_address(const void *a, const void *b, const void *unused) {
    (void)unused;
    return strcmp(((const struct gpu *)a)->address, ((const struct gpu *)b)->address);
}

/* local_cpulist comes first: a GB200's GPU may be in a node that has no CPUs. */
static void read_near(struct machine *machine, struct source *source, struct gpu *gpu) {
    source_cpus(source, &gpu->near, PCI_DIR "/%s/local_cpulist", gpu->address);
    cpuset_and(&gpu->near, &machine->online);
    if (!cpuset_empty(&gpu->near) && !cpuset_equal(&gpu->near, &machine->online))
        return;
    cpuset_clear(&gpu->near);
    int64_t node = source_number(source, PCI_DIR "/%s/numa_node", gpu->address);
    cpuset_each (cpu, &machine->online)
        if (node >= 0 && machine->cpus[cpu].node == node)
            cpuset_add(&gpu->near, cpu);
}

static void note_listed(const char *address, void *context) {
    struct scan *scan = context;
    for (int i = 0; i < scan->machine->gpu_count; i++)
        if (text_same(address, scan->machine->gpus[i].address) &&
            source_read(scan->source, NVIDIA_DIR "/%s/information", address))
            scan->listed[i] = scan->any_listed = true;
}

static bool has_uuid(struct source *source, const struct gpu *gpu, const char *prefix) {
    char *information = source_read(source, NVIDIA_DIR "/%s/information", gpu->address);
    const char *uuid = information ? procfs_field(information, "GPU UUID") : NULL;
    return uuid && text_starts(uuid, prefix);
}

static int find_device(struct scan *scan, const int *devices, int count, const char *name) {
    int64_t index = text_number(name);
    if (index >= 0)
        return index < count ? devices[index] : -1;
    for (int i = 0; i < count && text_starts(name, "GPU-"); i++)
        if (has_uuid(scan->source, &scan->machine->gpus[devices[i]], name))
            return devices[i];
    return -1;
}

/* As the runtimes do, stops at the first entry that names no device. */
static void select_devices(struct scan *scan, const char *at) {
    struct machine *machine = scan->machine;
    int devices[GPU_LIMIT], count = machine->visible_count;
    if (!at)
        return;
    memcpy(devices, machine->visible, sizeof devices);
    for (machine->visible_count = 0; machine->visible_count < count; at++) {
        char name[64];
        struct text text = TEXT(name);
        size_t length = strcspn(at, ",");
        text_add(&text, "%.*s", (int)length, at);
        int device = find_device(scan, devices, count, text_trim(name));
        if (device >= 0)
            machine->visible[machine->visible_count++] = device;
        if (device < 0 || !*(at += length))
            return;
    }
}

/* An engine uses one vendor's GPUs. Beside an NVIDIA card an AMD GPU is mostly the integrated one,
 * so it counts only when a ROCm variable asks for it. */
static void find_visible(struct scan *scan, const struct settings *settings) {
    struct machine *machine = scan->machine;
    int amd_count = 0;
    for (int i = 0; i < machine->gpu_count; i++)
        amd_count += machine->gpus[i].amd;
    bool amd = amd_count == machine->gpu_count ||
               (amd_count && (settings->hip_devices || settings->rocr_devices));
    /* A container's sysfs shows every GPU; the driver's folder only those that it was given. */
    if (!amd)
        source_list(scan->source, NVIDIA_DIR, note_listed, scan);
    for (int i = 0; i < machine->gpu_count; i++)
        if (machine->gpus[i].amd == amd && (scan->listed[i] || !scan->any_listed))
            machine->visible[machine->visible_count++] = i;
    if (amd)
        select_devices(scan, settings->rocr_devices);
    select_devices(scan,
                   amd && settings->hip_devices ? settings->hip_devices : settings->cuda_devices);
}

void gpus_read(struct machine *machine, struct source *source, const struct settings *settings) {
    struct scan scan = {.machine = machine, .source = source};
    source_list(source, PCI_DIR, note_device, &scan);
    if (!machine->gpu_count)
        return;
    mem_sort(machine->gpus, (size_t)machine->gpu_count, sizeof *machine->gpus, by_address, NULL);
    for (int i = 0; i < machine->gpu_count; i++)
        read_near(machine, source, &machine->gpus[i]);
    find_visible(&scan, settings);
}
