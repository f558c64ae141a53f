#include "plan/machine/capture.h"

#include "plan/base/cpuset.h"
#include "plan/base/mem.h"

#include <errno.h>
#include <string.h>

static const char no_header[] = "not a capture, which begins with '" CAPTURE_HEADER " 1'";
static const char too_many[] = "the capture names more than 131072 files, or 16 MiB of paths";

/* Adds the file `before` `number` `after`; a negative number is left out. */
static const char *add_file(struct capture *capture, struct capture_file file, const char *before,
                            int number, const char *after) {
    if (capture->count == CAPTURE_FILE_LIMIT ||
        capture->paths_used + PATH_LIMIT > CAPTURE_SIZE_LIMIT)
        return too_many;
    struct text path = text_in(capture->paths + capture->paths_used, PATH_LIMIT);
    text_add(&path, "%s", before);
    if (number >= 0)
        text_add(&path, "%d%s", number, after);
    if (path.cut)
        return "the path is longer than 511 bytes";
    file.path = path.data;
    capture->paths_used += path.length + 1;
    capture->files[capture->count++] = file;
    return NULL;
}

static const char *parse_entry(struct capture *capture, char *rest, int line) {
    char *path = text_trim(text_split(&rest, '='));
    path += *path == '/';
    if (!rest || !(text_starts(path, "sys/") || text_starts(path, "proc/")))
        return "expected PATH = VALUE, with a path in sys/ or proc/";
    char *value = text_trim(rest);
    text_unescape(value);
    struct capture_file file = {.value = value, .line = line};

    const char *before = text_split(&path, '['), *list = text_split(&path, ']');
    if (!list)
        return add_file(capture, file, before, -1, "");
    struct cpuset numbers;
    const char *fault = path ? cpuset_parse(&numbers, NULL, list) : "a [ has no ]";
    if (fault)
        return fault;
    cpuset_each (number, &numbers)
        if ((fault = add_file(capture, file, before, number, path)))
            break;
    return fault;
}

static const char *parse_header(const char *line) {
    if (!text_starts(line, CAPTURE_HEADER))
        return no_header;
    if (text_number(text_skip_space(line + strlen(CAPTURE_HEADER))) != CAPTURE_VERSION)
        return "a capture format that this release does not know; upgrade libplace";
    return NULL;
}

static const char *parse_lines(struct capture *capture, char *rest, int *number) {
    bool begun = false, ended = false;
    if (text_starts(rest, "\xef\xbb\xbf"))
        rest += 3;
    char line_end = strchr(rest, '\n') ? '\n' : '\r';
    for (char *line; (line = text_split(&rest, line_end));) {
        ++*number;
        line = text_trim(line);
        if (!*line || *line == '#' || text_starts(line, "```"))
            continue;
        if (ended)
            return "text after the line 'end'";
        ended = begun && text_same(line, "end");
        const char *fault = ended   ? NULL
                            : begun ? parse_entry(capture, line, *number)
                                    : parse_header(line);
        if (fault)
            return fault;
        begun = true;
    }
    return ended ? NULL : begun ? "cut short: the last line is not 'end'" : no_header;
}

static int by_path(const void *left, const void *right, const void *unused) {
    (void)unused;
    const struct capture_file *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : a->line - b->line;
}

static const char *find_conflict(const struct capture *capture, int *line) {
    for (size_t i = 1; i < capture->count; i++) {
        const struct capture_file *file = &capture->files[i];
        if (!strcmp(file[-1].path, file->path) && strcmp(file[-1].value, file->value) != 0) {
            *line = file->line;
            return "an earlier line gives this file another value";
        }
    }
    return NULL;
}

int capture_parse(struct capture *capture, char *content, struct text *fault) {
    *capture = (struct capture){.files = mem_alloc(CAPTURE_FILE_LIMIT * sizeof *capture->files),
                                .paths = mem_alloc(CAPTURE_SIZE_LIMIT)};
    if (!capture->files || !capture->paths) {
        capture_free(capture);
        text_add(fault, "out of memory");
        return -ENOMEM;
    }
    int line = 0;
    const char *wrong = parse_lines(capture, content, &line);
    if (!wrong) {
        mem_sort(capture->files, capture->count, sizeof *capture->files, by_path, NULL);
        wrong = find_conflict(capture, &line);
    }
    if (!wrong)
        return 0;
    capture_free(capture);
    text_add(fault, "line %d: %s", line, wrong);
    return -EINVAL;
}

void capture_free(struct capture *capture) {
    mem_free(capture->files, CAPTURE_FILE_LIMIT * sizeof *capture->files);
    mem_free(capture->paths, CAPTURE_SIZE_LIMIT);
    *capture = (struct capture){0};
}

size_t capture_seek(const struct capture *capture, const char *path) {
    size_t low = 0, high = capture->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(capture->files[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
