#include "plan/base/procfs.h"
#include "plan/machine/gpus.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/survey.h"

#include <stdlib.h>
#include <string.h>

static const char help[] =
    "Usage: placectl capture [--sysroot DIR|CAPTURE] [--output FILE]\n"
    "Writes the files that a plan reads as one text file, for a bug report or a\n"
    "fixture. It holds no host name, user, serial number, GPU UUID or cgroup name.\n"
    "\n"
    "  --sysroot PATH  capture this machine in place of the running one\n"
    "  --output FILE   write there in place of stdout\n"
    "\n"
    "Examples:\n"
    "  placectl capture > machine.txt\n"
    "  placectl plan --sysroot machine.txt\n";

/* A file whose path is `before`, `number`, `after`; CPUs' files with one value share a line. */
static struct entry {
    char *before, *after, *value;
    int number;
} * entries;
static size_t entry_count;

static void add_entry(const char *path, const char *value) {
    const char *prefix = CPU_DIR "/cpu",
               *after = text_starts(path, prefix) ? path + strlen(prefix) : "";
    int number = (int)text_take_number(&after);
    entries = cli_grow(entries, entry_count, sizeof *entries);
    entries[entry_count++] =
        (struct entry){cli_format("%s", number < 0 ? path : prefix),
                       cli_format("%s", number < 0 ? "" : after), cli_format("%s", value), number};
}

static bool is_gpu_vector(int64_t number) {
    for (const struct entry *entry = entries; number > 0 && entry < entries + entry_count;
         entry++) {
        const char *file = text_basename(entry->before);
        if (text_starts(entry->before, PCI_DIR) &&
            text_number(strcmp(file, "irq") ? file : entry->value) == number)
            return true;
    }
    return false;
}

/* The GPUs' rows alone, without their descriptions: other rows name disks and
 * network interfaces. */
static void add_interrupts(const char *path, const char *value) {
    static char kept[TABLE_LIMIT];
    static struct interrupts table;
    struct text text = TEXT(kept);
    char *copy = cli_format("%s", value);
    procfs_interrupts(&table, copy);
    cpuset_each (cpu, &table.columns)
        text_add(&text, "%sCPU%d", text.length ? " " : "", cpu);
    for (struct interrupt_row row; procfs_next_interrupt(&table, &row);) {
        if (!is_gpu_vector(row.number))
            continue;
        text_add(&text, "\n%lld:", (long long)row.number);
        cpuset_each (cpu, &table.columns)
            text_add(&text, " %lld", (long long)procfs_take_count(&row));
    }
    if (strchr(kept, '\n'))
        add_entry(path, kept);
    free(copy);
}

/* The rest of NVIDIA's description has the GPU's UUID. */
static void add_minor(const char *path, const char *information) {
    char *copy = cli_format("%s", information), *minor = procfs_field(copy, "Device Minor");
    char *kept = minor ? cli_format("Device Minor: %s", minor) : NULL;
    add_entry(path, kept ? kept : "");
    free(kept);
    free(copy);
}

/* Only what is known to be harmless is kept. The mask and the quota are added from
 * their results. */
static void on_read(const char *path, const char *value, void *unused) {
    (void)unused;
    if (!strcmp(path, "proc/interrupts"))
        add_interrupts(path, value);
    else if (text_starts(path, NVIDIA_DIR))
        add_minor(path, value);
    else if (text_starts(path, CAPTURED_DEVICES))
        add_entry(path, "");
    else if (text_starts(path, "sys/devices/") || text_starts(path, "sys/bus/") ||
             text_starts(path, "proc/irq/"))
        if (strcmp(path, CPU_DIR "/online") != 0)
            add_entry(path, value);
}

static void add_results(const struct machine *machine) {
    static char buffer[CPUSET_TEXT_SIZE];
    add_entry(CPU_DIR "/online", cli_cpus(&machine->online));
    struct text text = TEXT(buffer);
    text_add(&text, "Cpus_allowed_list: %s", cli_cpus(&machine->allowed));
    if (!cpuset_equal(&machine->allowed, &machine->online))
        add_entry("proc/self/status", buffer);
    text = TEXT(buffer);
    text_add(&text, "%lld 1000", (long long)machine->quota);
    if (machine->quota)
        add_entry("sys/fs/cgroup/cpu.max", buffer);
}

/* Their order and PCI addresses, whichever vendor the plan took, and not their serial numbers. */
static void add_kfd_nodes(struct survey *survey) {
    static struct cpuset nodes;
    source_numbered(&survey->source, &nodes, KFD_DIR, "");
    cpuset_each (node, &nodes) {
        char buffer[100], *path = cli_format(KFD_DIR "/%d/properties", node);
        char *lines = source_read(&survey->source, "%s", path);
        struct text kept = TEXT(buffer);
        for (const char *line; (line = text_split(&lines, '\n'));)
            if (text_starts(line, "location_id ") || text_starts(line, "domain "))
                text_add(&kept, "%s%s", kept.length ? "\n" : "", line);
        add_entry(path, buffer);
        free(path);
    }
}

static bool is_other_device(const struct machine *machine, const struct entry *entry) {
    for (int i = 0; i < machine->gpu_count; i++)
        if (strstr(entry->before, machine->gpus[i].address))
            return false;
    return text_starts(entry->before, PCI_DIR);
}

static int by_line(const void *left, const void *right) {
    const struct entry *a = left, *b = right;
    int order = strverscmp(a->before, b->before);
    order = order ? order : strcmp(a->after, b->after);
    return order ? order : strverscmp(a->value, b->value);
}

static void write_line(const struct entry *entry, const struct cpuset *numbers) {
    size_t size = 4 * strlen(entry->value) + 1;
    struct text value = text_in(cli_alloc(size), size);
    text_add_safe(&value, entry->value, size);
    printf(cpuset_count(numbers) > 1 ? "%s[%s]%s =" : "%s%s%s =", cli_safe(entry->before),
           cli_cpus(numbers), entry->after);
    printf("%s%s\n", value.length ? " " : "", value.data);
    free(value.data);
}

static void write_capture(const struct machine *machine) {
    struct cpuset numbers;
    qsort(entries, entry_count, sizeof *entries, by_line);
    printf(CAPTURE_HEADER " %d\n", CAPTURE_VERSION);
    for (size_t start = 0, end = 0; start < entry_count; start = end) {
        cpuset_clear(&numbers);
        while (end < entry_count && !by_line(&entries[start], &entries[end]))
            cpuset_add(&numbers, entries[end++].number);
        if (!is_other_device(machine, &entries[start]))
            write_line(&entries[start], &numbers);
    }
    puts("end");
}

static int run(int argc, char **argv) {
    static const struct option options[] = {{"sysroot", required_argument, NULL, 's'},
                                            {"output", required_argument, NULL, 'o'},
                                            CLI_OPTIONS_END};
    const char *sysroot = NULL, *output = NULL;
    for (int option; (option = cli_option(argc, argv, options, false)) != -1;)
        *(option == 's' ? &sysroot : &output) = optarg;
    cli_no_more_arguments(argc, argv);
    struct settings *settings = cli_settings();
    /* The capture has to serve for any choice of GPUs. */
    settings->gpu = (struct gpu_variables){0};
    struct survey *survey = survey_open(settings, sysroot);
    survey->source.on_read = on_read;
    survey_read(survey);
    add_kfd_nodes(survey);
    add_results(&survey->machine);
    if (output && !freopen(output, "w", stdout))
        cli_fail(EXIT_FAILURE, "cannot write %s: %m", cli_safe(output));
    write_capture(&survey->machine);
    return EXIT_SUCCESS;
}

const struct command command_capture = {"capture", "write the files that a plan reads", help, run};
