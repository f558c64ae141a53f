#include "plan/machine/gpus.h"

#include "plan/base/mem.h"
#include "plan/base/procfs.h"

#include <string.h>

struct scan {
    struct machine *machine;
    struct source *source;
};

/* AMD numbers the GPUs in its processors from 0x1300 to 0x19ff, and its cards from 0x6600 up.
 * Intel's integrated GPU is always device 2 of bus 0. */
static bool is_integrated(struct source *source, const struct gpu *gpu) {
    const char *device =
        gpu->vendor == VENDOR_AMD ? source_read(source, PCI_DIR "/%s/device", gpu->address) : NULL;
    return device ? text_glob("0x1[3-9]??", device)
                  : gpu->vendor == VENDOR_INTEL && !strcmp(gpu->address, "0000:00:02.0");
}

static void note_device(const char *address, void *context) {
    static const char *const vendor_ids[VENDOR_COUNT] = {"0x10de", "0x1002", "0x8086"};
    struct scan *scan = context;
    struct machine *machine = scan->machine;
    if (machine->gpu_count == GPU_LIMIT || strlen(address) >= sizeof machine->gpus->address)
        return;
    const char *class = source_read(scan->source, PCI_DIR "/%s/class", address);
    bool display = class && text_starts(class, "0x03");
    bool accelerator = class && text_starts(class, "0x12");
    const char *id =
        display || accelerator ? source_read(scan->source, PCI_DIR "/%s/vendor", address) : NULL;
    enum gpu_vendor vendor = 0;
    while (id && vendor < VENDOR_COUNT && !text_same(id, vendor_ids[vendor]))
        vendor++;
    /* AMD's MI300 is a "processing accelerator". Intel's are NPUs. */
    if (!id || vendor == VENDOR_COUNT || (accelerator && vendor == VENDOR_INTEL))
        return;
    struct gpu *gpu = &machine->gpus[machine->gpu_count++];
    memcpy(gpu->address, address, strlen(address) + 1);
    gpu->vendor = vendor;
    gpu->integrated = is_integrated(scan->source, gpu);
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

void gpus_read(struct machine *machine, struct source *source) {
    source_list(source, PCI_DIR, note_device, &(struct scan){machine, source});
    mem_sort(machine->gpus, (size_t)machine->gpu_count, sizeof *machine->gpus, by_address, NULL);
    for (int i = 0; i < machine->gpu_count; i++)
        read_near(machine, source, &machine->gpus[i]);
}

const char *gpus_nvidia_field(struct source *source, const struct gpu *gpu, const char *name) {
    char *information = source_read(source, NVIDIA_DIR "/%s/information", gpu->address);
    return information ? procfs_field(information, name) : NULL;
}

static void note_render_node(const char *name, void *path) {
    if (text_starts(name, "renderD") && !((struct text *)path)->length)
        text_add(path, "dev/dri/%s", name);
}

void gpus_add_device_file(struct text *path, struct source *source, const struct gpu *gpu) {
    const char *minor =
        gpu->vendor == VENDOR_NVIDIA ? gpus_nvidia_field(source, gpu, "Device Minor") : NULL;
    if (minor) {
        text_add(path, "dev/nvidia%s", minor);
        return;
    }
    char buffer[80];
    struct text folder = TEXT(buffer);
    text_add(&folder, PCI_DIR "/%s/drm", gpu->address);
    source_list(source, buffer, note_render_node, path);
    if (path->length) /* read, so that a capture holds the name */
        source_read(source, "%s/%s/dev", buffer, text_basename(path->data));
}
