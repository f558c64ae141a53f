/* Where a machine's files come from: the running system, a directory, or a capture. Every file is
 * optional, so a missing, unreadable or oversized one is simply absent. */
#pragma once

#include "plan/base/cpuset.h"
#include "plan/base/files.h"
#include "plan/machine/capture.h"

enum {
    FILE_LIMIT = 64 << 10,
    TABLE_LIMIT = 8 << 20, /* /proc/interrupts, which has a column for each CPU */
};

#define CPU_DIR "sys/devices/system/cpu"
#define NODE_DIR "sys/devices/system/node"
/* A capture's paths begin with sys/ or proc/, so it has dev/ under this. */
#define CAPTURED_DEVICES "proc/self/root/"
#define PCI_DIR "sys/bus/pci/devices"

struct source {
    bool live;
    pid_t process;   /* whose cgroup and open files count; 0 for the caller */
    bool is_engine;  /* the process's open files tell which GPU it uses */
    bool no_listing; /* folders must not be listed, and count as empty */
    bool no_gpus;    /* their files must not be read, since that wakes a GPU which is suspended */
    int shortage;    /* -errno if a file was not read for want of descriptors or memory */
    bool unreadable; /* the file of the latest read is there, and gave no text */
    int root;        /* -1 for a capture */
    char *content;   /* of a capture */
    struct capture capture;
    char *value, path[PATH_LIMIT]; /* of the latest read */
    /* If set, sees every file that was read. */
    void (*on_read)(const char *path, const char *value, void *context);
    void *context;
};

/* An empty `root` is the running system. 0 or -errno, with the cause. */
int source_open(struct source *source, const char *root, struct text *fault);
void source_close(struct source *source);

/* The file's trimmed text, good until the next read, or NULL. */
char *source_read(struct source *source, const char *format, ...) PRINTF_LIKE(2);
/* The same for a file of up to TABLE_LIMIT. */
char *source_table(struct source *source, const char *path);
/* The same for a file in the process's folder in /proc. */
char *source_process_file(struct source *source, const char *name);
/* The file's number, or -1. */
int64_t source_number(struct source *source, const char *format, ...) PRINTF_LIKE(2);
/* The CPUs of a LIST file, or of a mask file. False, with an empty set, if it names none. */
bool source_cpus(struct source *source, struct cpuset *set, const char *format, ...) PRINTF_LIKE(3);
bool source_mask(struct source *source, struct cpuset *set, const char *format, ...) PRINTF_LIKE(3);
/* Where a symbolic link leads, or NULL. Good until the next read. A capture has no links. */
const char *source_link(struct source *source, const char *folder, const char *name);
/* Whether a file may be opened to read and write. A capture lists those that may. */
bool source_may_open(struct source *source, const char *path);
/* Visits the names in a folder, in no set order. The visitor may read files. */
void source_list(struct source *source, const char *folder, files_visit *visit, void *context);
/* The N of each `prefix`N in a folder. False if some N is past CPU_LIMIT. */
bool source_numbered(struct source *source, struct cpuset *numbers, const char *folder,
                     const char *prefix);
