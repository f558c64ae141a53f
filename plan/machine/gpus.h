/* The steps by which machine_read finds the engine's GPU. docs/placement.md gives the rules. */
#pragma once

#include "plan/machine/machine.h"

#define NVIDIA_DIR "proc/driver/nvidia/gpus"
#define KFD_DIR "sys/class/kfd/kfd/topology/nodes"

/* The GPUs on the PCI bus, in the order of their addresses, and the CPUs near each. */
void gpus_read(struct machine *machine, struct source *source);
/* Which of them the engine would see, and in what order, going by the vendors' variables. */
void gpus_find_visible(struct machine *machine, struct source *source,
                       const struct settings *settings);
/* Corrects that by what a running engine shows. */
void gpus_find_used(struct machine *machine, struct source *source,
                    const struct settings *settings);

/* A field of NVIDIA's description of the GPU, or NULL. Good until the next read. */
const char *gpus_nvidia_field(struct source *source, const struct gpu *gpu, const char *name);
/* Adds the path of the device file that computing on the GPU opens, as "dev/...", or nothing. */
void gpus_add_device_file(struct text *path, struct source *source, const struct gpu *gpu);
