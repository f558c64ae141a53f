#include "shim/ctl/common/cli.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const struct command *cli_command;

static void say(const char *format, va_list args) {
    fflush(stdout);
    fputs("placectl: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
}

void cli_warn(const char *format, ...) {
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
}

void cli_fail(int status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
    exit(status);
}

int cli_option(int argc, char **argv, const struct option *options, bool command_follows) {
    opterr = 0;
    int option = getopt_long(argc, argv, command_follows ? "+:h" : ":h", options, NULL);
    if (option == 'h') {
        fputs(cli_command->help, stdout);
        exit(EXIT_SUCCESS);
    }
    if (option == ':')
        cli_fail(EXIT_USAGE, "%s needs a value", cli_safe(argv[optind - 1]));
    if (option == '?') {
        char letter[] = {'-', (char)optopt, '\0'};
        cli_fail(EXIT_USAGE, "wrong option %s; see placectl %s --help",
                 cli_safe(text_starts(argv[optind - 1], "--") ? argv[optind - 1] : letter),
                 cli_command->name);
    }
    return option;
}

void cli_no_more_arguments(int argc, char **argv) {
    if (optind < argc)
        cli_fail(EXIT_USAGE, "unexpected argument '%s'; see placectl %s --help",
                 cli_safe(argv[optind]), cli_command->name);
}

int64_t cli_seconds(const char *option, const char *word) {
    char *end;
    double seconds = strtod(word, &end);
    const char *unit = text_skip_space(end);
    bool minutes = text_same(unit, "m") || text_same(unit, "min");
    seconds *= minutes ? 60 : 1;
    if ((*unit && !minutes && !text_same(unit, "s")) || !(seconds > 0 && seconds <= 86400))
        cli_fail(EXIT_USAGE, "%s %s: expected seconds, above 0 and up to 86400", option,
                 cli_safe(word));
    return (int64_t)(seconds * 1e9);
}

void cli_complain(const char *line) {
    cli_warn("%s", line);
}

struct settings *cli_settings(void) {
    static struct settings settings;
    memset(&settings, 0, sizeof settings);
    if (settings_read(&settings, environ, MODE_AUTO, cli_complain))
        exit(EXIT_USAGE);
    return &settings;
}

bool cli_own_cpus(struct cpuset *cpus) {
    bool known = !sched_getaffinity(0, sizeof cpus->words, (cpu_set_t *)cpus->words);
    return cpuset_import(cpus, known ? (long)sizeof cpus->words : 0);
}

static void *or_exit(void *memory) {
    if (!memory)
        cli_fail(EXIT_FAILURE, "out of memory");
    return memory;
}

void *cli_alloc(size_t size) {
    return or_exit(calloc(1, size ? size : 1));
}

char *cli_format(const char *format, ...) {
    char *string;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&string, format, args);
    va_end(args);
    return or_exit(length < 0 ? NULL : string);
}

void *cli_grow(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : or_exit(realloc(items, (count ? 2 * count : 1) * size));
}

static struct text next_buffer(void) {
    static char buffers[6][CPUSET_TEXT_SIZE];
    static size_t turn;
    return text_in(buffers[turn++ % COUNT_OF(buffers)], sizeof *buffers);
}

const char *cli_safe(const char *raw) {
    struct text text = next_buffer();
    text_add_safe(&text, raw, 1024);
    return text.data;
}

const char *cli_cpus(const struct cpuset *cpus) {
    struct text text = next_buffer();
    cpuset_format(&text, cpus);
    return text.data;
}

const char *cli_program(const char *word) {
    char *path = cli_format("%.*s", (int)strcspn(word, " "), word);
    const char *name = cli_safe(text_basename(path));
    free(path);
    return name;
}

static void add_quoted(struct text *line, const char *word) {
    size_t length = strlen(word), start = line->length;
    text_add_safe(line, word, length);
    bool printable = line->length - start == length;
    if (*word && !text_glob("*[!A-Za-z0-9_=+/.,:@%-]*", word))
        return;
    line->data[line->length = start] = '\0';
    text_add(line, printable ? "'" : "$'");
    for (const char *at = word; *at; at++) {
        if (!printable && (*at < ' ' || *at > '~' || *at == '\'' || *at == '\\'))
            text_add(line, "\\x%02x", (unsigned char)*at);
        else
            text_add(line, *at == '\'' ? "'\\''" : "%c", *at);
    }
    text_add(line, "'");
}

char *cli_quote(char *const *words) {
    size_t size = 1;
    for (char *const *word = words; *word; word++)
        size += 4 * strlen(*word) + 4;
    struct text line = text_in(cli_alloc(size), size);
    for (char *const *word = words; *word; word++) {
        text_add(&line, word == words ? "" : " ");
        add_quoted(&line, *word);
    }
    return line.data;
}

const char *cli_colour(const char *code) {
    const char *no_colour = getenv("NO_COLOR"), *terminal = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || (no_colour && *no_colour) ||
        (terminal && !strcmp(terminal, "dumb")))
        return "";
    struct text text = next_buffer();
    text_add(&text, "\033[%sm", code);
    return text.data;
}

void cli_print_cut(const char *line, int width) {
    int length = (int)strlen(line), shown = length <= width ? length : width > 3 ? width - 3 : 0;
    while (shown && (line[shown] & 0xc0) == 0x80) /* not inside a UTF-8 character */
        shown--;
    printf("%.*s%s\n", shown, line, shown < length ? "..." : "");
}

void cli_wrap(const char *words, int column, int indent) {
    for (bool gap = false; *words;) {
        int length = (int)strcspn(words, " ,");
        length += words[length] == ',';
        if (column + gap + length > SCREEN_WIDTH && column > indent) {
            column = printf("\n%*s", indent, "") - 1;
            gap = false;
        }
        column += printf("%s%.*s", gap ? " " : "", length, words);
        gap = words[length] == ' ';
        words += length + gap;
    }
    putchar('\n');
}
