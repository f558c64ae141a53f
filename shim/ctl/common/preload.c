#include "shim/ctl/common/preload.h"

#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/survey.h"
#include "shim/gate/gate.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* The file that execvp would run, or NULL. */
static char *find_command(const char *command) {
    if (strchr(command, '/'))
        return cli_format("%s", command);
    char *folders = cli_format("%s", getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin"),
         *rest = folders, *path = NULL;
    for (const char *folder; !path && (folder = text_split(&rest, ':'));) {
        path = cli_format("%s/%s", *folder ? folder : ".", command);
        if (access(path, X_OK)) {
            free(path);
            path = NULL;
        }
    }
    free(folders);
    return path;
}

static bool is_static(int fd) {
    Elf64_Ehdr header;
    Elf64_Phdr part;
    if (pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (pread(fd, &part, sizeof part, (off_t)(header.e_phoff + i * sizeof part)) !=
                sizeof part ||
            part.p_type == PT_INTERP)
            return false;
    return true;
}

static const char *find_obstacle(const char *path) {
    struct stat status;
    if (stat(path, &status) || !S_ISREG(status.st_mode))
        return NULL;
    if (status.st_mode & (S_ISUID | S_ISGID))
        return "is setuid or setgid";
    if (geteuid() && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool linked_statically = fd >= 0 && is_static(fd);
    if (fd >= 0)
        close(fd);
    return linked_statically ? "is statically linked" : NULL;
}

/* The machine is read only for a setting that needs it, since that takes longer than all
 * the rest. */
static const struct settings *check_settings(void) {
    struct settings *settings = cli_settings();
    struct cpuset mask;
    if (*settings->sysroot || settings->replica_mode == MODE_GIVEN ||
        settings->nodes_mode == NODES_GIVEN) {
        struct survey *survey = survey_open(settings, NULL);
        survey_read(survey);
        survey_plan(survey);
    } else if (cli_own_cpus(&mask) && settings_fit(settings, &mask, cli_complain)) {
        exit(EXIT_USAGE);
    }
    return settings;
}

/* Matches PLACE_PROCESS as the library does: by the command's name, or its resolved path. */
static bool is_chosen(const char *glob, const char *command, const char *path) {
    char *program = realpath(path, NULL);
    bool chosen =
        text_glob(glob, text_basename(command)) ||
        (program && (text_glob(glob, program) || text_glob(glob, text_basename(program))));
    free(program);
    return chosen;
}

void preload_check(const char *command) {
    const char *chosen = check_settings()->process;
    char *path = find_command(command);
    if (path && *chosen && !is_chosen(chosen, command, path))
        cli_warn("PLACE_PROCESS=%s does not match %s, so only a program of that name which it "
                 "starts is placed",
                 cli_safe(chosen), cli_safe(text_basename(command)));
    const char *obstacle = path ? find_obstacle(path) : NULL;
    if (obstacle)
        cli_warn("warning: %s %s, so libplace cannot be preloaded into it", cli_safe(path),
                 obstacle);
    free(path);
}

char *preload_find_library(void) {
    static const char *const places[] = {"../lib/libplace.so", "libplace.so"};
    char *self = realpath("/proc/self/exe", NULL), *library = NULL;
    if (!self)
        cli_fail(EXIT_FAILURE, "cannot tell where placectl is installed: /proc/self/exe: %m");
    *strrchr(self, '/') = '\0';
    for (size_t i = COUNT_OF(places); !library && i-- > 0;) {
        char *path = cli_format("%s/%s", self, places[i]);
        library = realpath(path, NULL);
        free(path);
    }
    if (!library)
        cli_fail(EXIT_FAILURE, "libplace.so is neither in %s nor in ../lib beside it",
                 cli_safe(self));
    free(self);
    return library;
}

/* The gate beside the library, or the library itself where that was copied alone. */
static char *find_preload(void) {
    char *library = preload_find_library();
    char *gate = cli_format("%.*s" GATE_FILE, (int)(text_basename(library) - library), library);
    bool has_gate = !access(gate, R_OK);
    free(has_gate ? library : gate);
    return has_gate ? gate : library;
}

enum end { FIRST, LAST };

/* Adds an item to a variable that is a list, unless it is there. */
static void add_item(const char *variable, const char *item, enum end end) {
    const char *before = getenv(variable), *found = before ? strstr(before, item) : NULL;
    if (found && (found == before || strchr(": ", found[-1])) && strchr(": ", found[strlen(item)]))
        return;
    char *value = !before || !*before ? cli_format("%s", item)
                  : end == FIRST      ? cli_format("%s:%s", item, before)
                                      : cli_format("%s:%s", before, item);
    setenv(variable, value, 1);
    free(value);
}

/* Our library goes last, since a sanitizer's runtime has to be first. Our option goes first, since
 * a later one wins. */
void preload_add_library(void) {
    char *library = find_preload();
    if (strchr(library, ':'))
        cli_fail(EXIT_FAILURE, "the loader cannot take a path with a colon: %s", cli_safe(library));
    /* LD_PRELOAD is split at spaces too, and LD_LIBRARY_PATH is not. */
    if (strchr(library, ' ')) {
        add_item("LD_PRELOAD", text_basename(library), LAST);
        *strrchr(library, '/') = '\0';
        add_item("LD_LIBRARY_PATH", library, LAST);
    } else {
        add_item("LD_PRELOAD", library, LAST);
    }
    add_item("ASAN_OPTIONS", GATE_ASAN_OPTION, FIRST);
    free(library);
}

static bool is_set(const char *variable) {
    const char *value = getenv(variable);
    return value && *text_skip_space(value);
}

bool preload_has_cpus_variable(void) {
    return is_set("PLACE_AUX_CPUS") || is_set("PLACE_HOST_CPUS") || is_set("PLACE_WORKER_CPUS");
}

void preload_default_to_auto(void) {
    setenv("PLACE_DEFAULT", "auto", !is_set("PLACE_DEFAULT"));
}

void preload_remove_variables(void) {
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (!settings_is_ours(*entry))
            *kept++ = *entry;
    *kept = NULL;
}
