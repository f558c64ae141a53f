#include "shim/ctl/common/profile.h"

#include "shim/ctl/common/cli.h"
#include "shim/ctl/common/replacement.h"
#include "shim/ctl/common/survey.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PROFILE_VERSION = 1, PROFILE_SIZE_LIMIT = 64 << 10 };

#define HEADER "libplace profile "
#define MACHINE "machine: "
#define COMMAND "command: "

static void add_model_name(struct text *text) {
    char line[256];
    FILE *file = fopen("/proc/cpuinfo", "re");
    const char *name = NULL;
    while (file && !name && fgets(line, sizeof line, file))
        name = text_starts(line, "model name") ? strchr(text_trim(line), ':') : NULL;
    if (name)
        text_add(text, "%s, ", cli_safe(text_skip_space(name + 1)));
    if (file)
        fclose(file);
}

static const char *describe_machine(void) {
    static char buffer[400];
    struct text text = TEXT(buffer);
    struct survey *survey = survey_open(cli_settings(), NULL);
    survey_read(survey);
    const struct machine *machine = &survey->machine;
    add_model_name(&text);
    text_add(&text, "%d CPUs in %d cores, %d allowed", cpuset_count(&machine->online),
             machine_core_count(machine), cpuset_count(&machine->allowed));
    if (machine->quota)
        text_add(&text, ", quota %lld%%", (long long)machine->quota / 10);
    return buffer;
}

static struct {
    const char *path;
    int line;
} reading;

static _Noreturn void refuse_line(const char *cause) {
    cli_fail(EXIT_USAGE, "%s, line %d: %s", cli_safe(reading.path), reading.line, cause);
}

static void compare_note(const char *what, const char *then, const char *now) {
    if (strcmp(then, now) != 0)
        cli_warn("warning: %s was measured %s (%s), so it may not suit this one; placectl tune "
                 "measures again",
                 cli_safe(reading.path), what, cli_safe(then));
}

static void read_comment(char *comment, const char *program) {
    if (text_starts(comment, HEADER) && text_number(comment + strlen(HEADER)) > PROFILE_VERSION)
        refuse_line("this profile has a newer format than this placectl reads");
    if (text_starts(comment, MACHINE))
        compare_note("on another machine", comment + strlen(MACHINE), describe_machine());
    if (text_starts(comment, COMMAND)) {
        char *rest = comment + strlen(COMMAND); /* may go on with arguments */
        compare_note("with another command", text_split(&rest, ' '), cli_program(program));
    }
}

/* Returns it as NAME=VALUE, without what a person may type around that. */
static char *read_assignment(char *line) {
    static struct settings scratch;
    for (char *at = line; (at = strchr(at + 1, '#'));)
        if (text_is_space(at[-1]))
            *at-- = '\0';
    line += text_starts(line, "export ") ? strlen("export ") : 0;
    const char *name = text_trim(text_split(&line, '='));
    if (!line || !text_starts(name, "PLACE_"))
        refuse_line("expected PLACE_NAME=VALUE, or a comment that begins with #");
    char *assignment = cli_format("%s=%s", name, text_trim(line));
    memset(&scratch, 0, sizeof scratch);
    settings_read(&scratch, (char *[]){assignment, NULL}, MODE_AUTO, refuse_line);
    return assignment;
}

static char *read_file(const char *path) {
    static char content[PROFILE_SIZE_LIMIT];
    ssize_t length = files_read(AT_FDCWD, path, content, sizeof content);
    if (length < 0)
        cli_fail(EXIT_USAGE, "cannot read %s: %s", cli_safe(path),
                 length == -EFBIG ? "a profile must be under 64 KiB" : strerror((int)-length));
    if (memchr(content, '\0', (size_t)length))
        cli_fail(EXIT_USAGE, "%s is UTF-16 or binary; save it as UTF-8", cli_safe(path));
    for (char *at = content; (at = strchr(at, '\r')); at++)
        *at = at[1] == '\n' ? ' ' : '\n';
    return content + (text_starts(content, "\xef\xbb\xbf") ? 3 : 0);
}

void profile_load(const char *path, const char *program) {
    char **assignments = NULL, *rest = read_file(path);
    size_t count = 0;
    reading.path = path;
    for (char *line; ++reading.line && (line = text_split(&rest, '\n'));) {
        line = text_trim(line);
        if (*line == '#' || *line == ';') {
            read_comment(text_trim(line + 1), program);
        } else if (*line) {
            assignments = cli_grow(assignments, count, sizeof *assignments);
            assignments[count++] = read_assignment(line);
        }
    }
    if (!count)
        cli_fail(EXIT_USAGE, "%s holds no setting", cli_safe(path));
    /* Backwards, so that the last of two lines counts, as it does for systemd and Docker. */
    while (count-- > 0) {
        char *value = assignments[count];
        const char *name = text_split(&value, '='), *present = getenv(name);
        setenv(name, value, !present || !*text_skip_space(present));
        free(assignments[count]);
    }
    free(assignments);
}

void profile_check_writable(const char *path) {
    struct replacement file = replacement_open(path);
    replacement_cancel(&file);
}

void profile_save(const char *path, const char *const *assignments, const char *program,
                  const char *result) {
    const char *machine = describe_machine();
    struct replacement file = replacement_open(path);
    fprintf(file.stream, "# " HEADER "%d\n# " MACHINE "%s\n", PROFILE_VERSION, machine);
    if (program)
        fprintf(file.stream, "# " COMMAND "%s\n", cli_program(program));
    fprintf(file.stream, "# result: %s\n", result);
    for (; *assignments; assignments++)
        fprintf(file.stream, "%s\n", *assignments);
    replacement_finish(&file);
}
