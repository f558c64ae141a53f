/* Preloads libplace into a container without taking the place of anything that it preloads already.
 *
 * Whoever starts a container cannot add to its image's LD_PRELOAD or /etc/ld.so.preload, but only
 * replace them. So LD_AUDIT names this library instead. musl and static programs ignore that
 * variable. glibc's loader runs our constructor before it loads any of the program's libraries,
 * and we execute the same command again, with the gate and this library added to LD_PRELOAD.
 * LD_AUDIT is hidden from that second start. That ends the recursion, and spares the program a
 * loader in auditing mode, which has less room for thread-local variables.
 *
 * There our constructor runs once more, and puts the environment back as it was. Many launchers
 * preload an allocator only if LD_PRELOAD is unset, and must not find it set by us. So each child
 * comes this way too.
 *
 * If anything here fails, the program goes on without libplace. There is no C library yet. */
#include "plan/base/system_call.h"
#include "shim/gate/gate.h"

#include <elf.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define SELF "/libplace/start.so"
#define GATE "/libplace/" GATE_FILE
/* The variable that tells the second start from any other. */
#define MARK "LIBPLACE_RESTARTED=1"

/* The C library's, which the first start does not have. */
extern char **__environ __attribute__((weak));

/* What follows `prefix` in `text`, or NULL if `text` does not begin with it. */
static const char *after(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

static bool is_same(const char *text, const char *other) {
    const char *rest = after(text, other);
    return rest && !*rest;
}

static bool contains(const char *text, const char *part) {
    for (; *text; text++)
        if (after(text, part))
            return true;
    return false;
}

/* Returns the number of bytes read, or 0 after an error. */
static size_t read_file(const char *path, void *buffer, size_t size) {
    long fd = KERNEL(SYS_openat, AT_FDCWD, path, O_RDONLY), got = fd;
    size_t total = 0;
    if (fd < 0)
        return 0;
    while (total < size && (got = KERNEL(SYS_read, fd, (char *)buffer + total, size - total)) > 0)
        total += (size_t)got;
    KERNEL(SYS_close, fd);
    return got < 0 ? 0 : total;
}

/* It opens the file, since an emulator such as qemu answers for /proc/self/exe only then. */
static bool read_status(const char *path, struct stat *status) {
    long fd = KERNEL(SYS_openat, AT_FDCWD, path, O_PATH);
    if (fd < 0)
        return false;
    long error = KERNEL(SYS_fstat, fd, status);
    KERNEL(SYS_close, fd);
    return !error;
}

static bool is_running_program(const char *path) {
    static struct stat named, running;
    return read_status(path, &named) && read_status("/proc/self/exe", &running) &&
           named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

/* The path that execve was given, which also names the process. This and the arguments come from
 * /proc, because a loader that is run as a command edits the ones on the stack. */
static const char *find_path(void) {
    static Elf64_auxv_t entries[128];
    size_t count = read_file("/proc/self/auxv", entries, sizeof entries) / sizeof *entries;
    for (size_t i = 0; i < count; i++)
        if (entries[i].a_type == AT_EXECFN)
            return (const char *)entries[i].a_un.a_val;
    return NULL;
}

/* Room for what we build, in two parts that each grow upwards. */
struct room {
    const char **pointers;
    char *text;
};

/* The arguments with which `path` was executed, or NULL if that is in doubt. */
static const char **find_arguments(struct room *room, const char *path, size_t limit) {
    const char **arguments = room->pointers, *start = room->text;
    size_t size = read_file("/proc/self/cmdline", room->text, limit);
    if (!size || start[size - 1])
        return NULL;
    room->text += size;
    for (const char *at = start; at < room->text; at++)
        if (at == start || !at[-1])
            *room->pointers++ = at;
    *room->pointers++ = NULL;

    static char magic[3];
    if (!read_file(path, magic, 2) || !is_same(magic, "#!"))
        return is_running_program(path) ? arguments : NULL;
    /* The kernel has put a script's interpreter before its path, and will do so again. */
    while (*++arguments)
        if (is_same(*arguments, path))
            return arguments;
    return NULL;
}

static void add_text(struct room *room, const char *text) {
    while (*text)
        *room->text++ = *text++;
}

/* Adds a variable whose value is the two lists, with a colon between them if both have items. */
static void add_variable(struct room *room, const char *name, const char *first, const char *last) {
    *room->pointers++ = room->text;
    add_text(room, name);
    add_text(room, first);
    add_text(room, *first && *last ? ":" : "");
    add_text(room, last);
    *room->text++ = '\0';
}

/* The variables that the second start gets from us. The originals stay in their places, hidden by a
 * first letter in lower case. */
static const char *const replaced[] = {"LD_AUDIT=", "LD_PRELOAD=", "ASAN_OPTIONS="};
enum { AUDIT, PRELOAD, ASAN, REPLACED_COUNT, TO_LOWER = 'a' - 'A' };

static bool is_replaced(const char *entry, int shift) {
    for (size_t i = 0; i < REPLACED_COUNT; i++)
        if (*entry == *replaced[i] + shift && after(entry + 1, replaced[i] + 1))
            return true;
    return false;
}

static void set_hidden(char **environment, bool hidden) {
    for (; *environment; environment++)
        if (is_replaced(*environment, hidden ? 0 : TO_LOWER))
            **environment = (char)(**environment + (hidden ? TO_LOWER : -TO_LOWER));
}

/* What follows `name` in the last entry that begins with it, as the loader reads it, or `absent`.
 */
static const char *find_value(char **environment, const char *name, const char *absent) {
    const char *value = absent;
    for (; *environment; environment++)
        if (after(*environment, name))
            value = after(*environment, name);
    return value;
}

/* The old variables and four more. remove_ours() needs an even number, so a second mark takes the
 * place of an empty LD_AUDIT, which would put an older loader into auditing mode. */
static const char **make_environment(struct room *room, char **old, const char *other_auditors) {
    const char **environment = room->pointers;
    for (char **entry = old; *entry; entry++)
        *room->pointers++ = *entry;
    *room->pointers++ = MARK;
    add_variable(room, *other_auditors ? replaced[AUDIT] : MARK, other_auditors, "");
    add_variable(room, replaced[PRELOAD], find_value(old, replaced[PRELOAD], ""), GATE ":" SELF);
    add_variable(room, replaced[ASAN], GATE_ASAN_OPTION, find_value(old, replaced[ASAN], ""));
    *room->pointers++ = NULL;
    return environment;
}

/* Go's runtime looks for the auxiliary vector right after the variables, so each pair of slots that
 * comes free reads as an entry to ignore. */
static void remove_ours(char **environment) {
    char **kept = environment, **entry = environment;
    for (; *entry; entry++)
        if (!is_same(*entry, MARK) && !is_replaced(*entry, 0))
            *kept++ = *entry;
    *kept++ = NULL;
    for (; kept < entry; kept++)
        *kept = (char *)AT_IGNORE;
}

/* putenv may have put in a string that cannot be written, but that lies below the stack. */
static bool is_on_stack(const char *entry, char **environment) {
    return (uintptr_t)entry > (uintptr_t)environment;
}

/* An earlier constructor's setenv may have made a second array of the same strings. */
static void restore_environment(char **environment) {
    char **current = &__environ && __environ ? __environ : environment;
    /* The text of our variables stays in /proc/PID/environ, from which scripts copy. Without their
     * names they do no harm there. */
    char *ours[8];
    size_t count = 0;
    for (char **entry = environment; *entry && count < 8; entry++)
        if ((is_same(*entry, MARK) || is_replaced(*entry, 0)) && is_on_stack(*entry, environment))
            ours[count++] = *entry;
    remove_ours(environment);
    remove_ours(current);
    set_hidden(current, false);
    while (count)
        *ours[--count] = '_';
}

static void restart(char **argv, char **old_environment, const char *other_auditors) {
    const char *path = find_path();
    if (!path || path < (const char *)argv)
        return;
    /* The kernel lays out the pointers to the arguments and variables, then their text, then the
     * path. So that span bounds both parts, and a page more holds what we add. */
    size_t part = ((size_t)(path - (const char *)argv) + 4096) & ~(size_t)7;
    long memory =
        KERNEL(SYS_mmap, NULL, 2 * part, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (memory < 0)
        return;
    struct room room = {(const char **)memory, (char *)memory + part};
    const char **arguments = find_arguments(&room, path, part);
    if (arguments) {
        const char **environment = make_environment(&room, old_environment, other_auditors);
        set_hidden(old_environment, true);
        KERNEL(SYS_execve, path, arguments, environment);
        set_hidden(old_environment, false);
    }
    KERNEL(SYS_munmap, memory, 2 * part);
}

/* glibc passes these three to every constructor. */
__attribute__((constructor)) static void start(int argc, char **argv, char **environment) {
    (void)argc;
    const char *others = after(find_value(environment, replaced[AUDIT], ""), SELF);
    if (find_value(environment, MARK, NULL))
        restore_environment(environment);
    /* A program that valgrind runs would leave it by executing itself. */
    else if (others && (!*others || *others == ':') &&
             !contains(find_value(environment, replaced[PRELOAD], ""), "/vgpreload_"))
        restart(argv, environment, others + (*others == ':'));
}

/* The loader asks this only if the restart failed. We stay, as an auditor that watches nothing: the
 * answer 0 would unload us, and glibc 2.17 crashes after that. */
__attribute__((visibility("default"))) unsigned la_version(unsigned version);
unsigned la_version(unsigned version) {
    return version;
}
