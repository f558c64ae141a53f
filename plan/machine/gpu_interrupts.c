/* Which CPU serves each GPU's interrupts. */
#include "plan/machine/machine.h"

#include "plan/base/mem.h"
#include "plan/base/procfs.h"

enum { VECTOR_LIMIT = 64 };

/* A GPU has several MSI-X vectors, on as many CPUs, and nearly all its interrupts come by one. */
struct vectors {
    int count;
    int64_t numbers[VECTOR_LIMIT];
    int64_t busiest, busiest_total;
    int busiest_cpu;
};

struct scan {
    struct source *source;
    const char *folder;
    struct vectors *current, of[GPU_LIMIT];
    struct interrupts table;
};

static void add_vector(struct vectors *vectors, int64_t number) {
    if (number <= 0 || vectors->count == VECTOR_LIMIT)
        return;
    vectors->numbers[vectors->count++] = number;
    if (!vectors->busiest || number < vectors->busiest)
        vectors->busiest = number;
}

static void note_vector(const char *name, void *context) {
    struct scan *scan = context;
    /* Read, so that a capture holds the name. */
    if (source_read(scan->source, "%s/%s", scan->folder, name))
        add_vector(scan->current, text_number(name));
}

static void read_vectors(struct scan *scan, const struct gpu *gpu, struct vectors *vectors) {
    char folder[80];
    struct text text = TEXT(folder);
    text_add(&text, PCI_DIR "/%s/msi_irqs", gpu->address);
    scan->folder = folder;
    scan->current = vectors;
    source_list(scan->source, folder, note_vector, scan);
    scan->folder = NULL;
    if (!vectors->count)
        add_vector(vectors, source_number(scan->source, PCI_DIR "/%s/irq", gpu->address));
    vectors->busiest_cpu = -1;
}

static void weigh_row(struct vectors *vectors, const struct interrupts *table,
                      struct interrupt_row row) {
    int at = 0, top_cpu = -1;
    while (at < vectors->count && vectors->numbers[at] != row.number)
        at++;
    if (at == vectors->count)
        return;
    int64_t total = 0, top = 0;
    cpuset_each (cpu, &table->columns) {
        int64_t count = procfs_take_count(&row);
        total += count;
        if (count > top)
            top = count, top_cpu = cpu;
    }
    if (total > vectors->busiest_total) {
        vectors->busiest = row.number;
        vectors->busiest_total = total;
        vectors->busiest_cpu = top * 2 > total ? top_cpu : -1;
    }
}

/* The IRQ's present affinity takes precedence over the counters, which add up everything since
 * boot. */
static int serving_cpu(struct machine *machine, struct source *source,
                       const struct vectors *vectors) {
    static const char *const files[] = {"effective_affinity_list", "smp_affinity_list"};
    struct cpuset *cpus = &machine->scratch[0], *core = &machine->scratch[1];
    for (size_t i = 0; vectors->count && i < COUNT_OF(files); i++) {
        if (!source_cpus(source, cpus, "proc/irq/%lld/%s", (long long)vectors->busiest, files[i]))
            continue;
        cpuset_clear(core);
        machine_add_core(machine, core, cpuset_next(cpus, 0));
        if (cpuset_within(cpus, core))
            return cpuset_next(cpus, 0);
    }
    return vectors->busiest_cpu;
}

void gpu_interrupts_read(struct machine *machine, struct source *source) {
    struct scan *scan = machine->gpu_count ? mem_alloc(sizeof *scan) : NULL;
    if (!scan)
        return;
    scan->source = source;
    for (int i = 0; i < machine->gpu_count; i++)
        read_vectors(scan, &machine->gpus[i], &scan->of[i]);
    procfs_interrupts(&scan->table, source_table(source, "proc/interrupts"));
    for (struct interrupt_row row; procfs_next_interrupt(&scan->table, &row);)
        for (int i = 0; i < machine->gpu_count; i++)
            weigh_row(&scan->of[i], &scan->table, row);
    for (int i = 0; i < machine->gpu_count; i++)
        machine->gpus[i].interrupt_cpu = serving_cpu(machine, source, &scan->of[i]);
    mem_free(scan, sizeof *scan);
}
