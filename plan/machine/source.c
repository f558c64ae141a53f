#include "plan/machine/source.h"

#include "plan/base/mem.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int refuse(struct text *fault, int error, const char *cause) {
    text_add(fault, "%s", cause);
    return error;
}

static int open_capture(struct source *source, const char *path, struct text *fault) {
    char *content = source->content = mem_alloc(CAPTURE_SIZE_LIMIT);
    ssize_t length = content ? files_read(AT_FDCWD, path, content, CAPTURE_SIZE_LIMIT) : -ENOMEM;
    if (length == -EFBIG)
        return refuse(fault, -EFBIG, "larger than the 16 MiB that a capture may have");
    if (length < 0)
        return refuse(fault, (int)length, files_error((int)length));
    if (text_starts(content, "\xff\xfe") || text_starts(content, "\xfe\xff"))
        return refuse(fault, -EINVAL, "UTF-16 text; save the capture as UTF-8");
    if (memchr(content, '\0', (size_t)length))
        return refuse(fault, -EINVAL,
                      "binary data, not a capture; if it is an archive, unpack it first");
    return capture_parse(&source->capture, content, fault);
}

int source_open(struct source *source, const char *root, struct text *fault) {
    *source = (struct source){.live = !*root, .root = -1, .value = mem_alloc(TABLE_LIMIT)};
    if (!source->value)
        return refuse(fault, -ENOMEM, files_error(ENOMEM));
    /* Not "/", which qemu-user redirects to the folder of its guest's libraries. */
    source->root = files_open(AT_FDCWD, *root ? root : "/sys/..", O_PATH | O_DIRECTORY);
    int result = source->root >= 0  ? 0
                 : errno == ENOTDIR ? open_capture(source, root, fault)
                                    : refuse(fault, -errno, files_error(errno));
    if (result)
        source_close(source);
    return result;
}

void source_close(struct source *source) {
    if (source->root >= 0)
        files_close(source->root);
    capture_free(&source->capture);
    mem_free(source->content, CAPTURE_SIZE_LIMIT);
    mem_free(source->value, TABLE_LIMIT);
    *source = (struct source){.root = -1};
}

static ssize_t read_captured(struct source *source, size_t limit) {
    const struct capture *capture = &source->capture;
    size_t at = capture_seek(capture, source->path);
    if (at == capture->count || strcmp(capture->files[at].path, source->path) != 0)
        return -ENOENT;
    size_t length = strnlen(capture->files[at].value, limit);
    if (length == limit)
        return -EFBIG;
    memcpy(source->value, capture->files[at].value, length + 1);
    return (ssize_t)length;
}

static char *read_path(struct source *source, size_t limit) {
    ssize_t length = source->root < 0
                         ? read_captured(source, limit)
                         : files_read(source->root, source->path, source->value, limit);
    if (files_is_shortage((int)length))
        source->shortage = (int)length;
    source->unreadable = length < 0 && length != -ENOENT && length != -ENOTDIR;
    if (length < 0)
        return NULL;
    char *value = text_trim(source->value);
    if (source->on_read)
        source->on_read(source->path, value, source->context);
    return value;
}

static char *read_formatted(struct source *source, const char *format, va_list args) {
    struct text path = TEXT(source->path);
    text_add_va(&path, format, args);
    return path.cut ? NULL : read_path(source, FILE_LIMIT);
}

#define READ_INTO(value, source, format)                                                           \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        (value) = read_formatted(source, format, args);                                            \
        va_end(args);                                                                              \
    } while (0)

char *source_read(struct source *source, const char *format, ...) {
    char *value;
    READ_INTO(value, source, format);
    return value;
}

char *source_table(struct source *source, const char *path) {
    struct text copy = TEXT(source->path);
    text_add(&copy, "%s", path);
    return read_path(source, TABLE_LIMIT);
}

char *source_process_file(struct source *source, const char *name) {
    return source->process && source->live
               ? source_read(source, "proc/%d/%s", source->process, name)
               : source_read(source, "proc/self/%s", name);
}

int64_t source_number(struct source *source, const char *format, ...) {
    char *value;
    READ_INTO(value, source, format);
    return value ? text_number(value) : -1;
}

static bool settle(struct cpuset *set, bool parsed) {
    if (!parsed)
        cpuset_clear(set);
    return !cpuset_empty(set);
}

bool source_cpus(struct source *source, struct cpuset *set, const char *format, ...) {
    char *value;
    READ_INTO(value, source, format);
    return settle(set, value && !cpuset_parse(set, NULL, value));
}

bool source_mask(struct source *source, struct cpuset *set, const char *format, ...) {
    char *value;
    READ_INTO(value, source, format);
    return settle(set, value && cpuset_parse_mask(set, value));
}

const char *source_link(struct source *source, const char *folder, const char *name) {
    struct text path = TEXT(source->path);
    text_add(&path, "%s/%s", folder, name);
    ssize_t length =
        source->root < 0 ? -1 : readlinkat(source->root, source->path, source->value, FILE_LIMIT);
    source->value[length > 0 ? length : 0] = '\0';
    return length > 0 ? source->value : NULL;
}

bool source_may_open(struct source *source, const char *path) {
    bool may = source->root < 0 ? source_read(source, CAPTURED_DEVICES "%s", path) != NULL
                                : !faccessat(source->root, path, R_OK | W_OK, 0);
    struct text captured = TEXT(source->path);
    text_add(&captured, CAPTURED_DEVICES "%s", path);
    if (may && source->on_read)
        source->on_read(source->path, "", source->context);
    return may;
}

static void list_captured(const struct capture *capture, const char *folder, files_visit *visit,
                          void *context) {
    char prefix[PATH_LIMIT], name[256] = "";
    struct text text = TEXT(prefix);
    text_add(&text, "%s/", folder);
    for (size_t at = capture_seek(capture, prefix);
         at < capture->count && text_starts(capture->files[at].path, prefix); at++) {
        const char *rest = capture->files[at].path + text.length;
        size_t length = strcspn(rest, "/");
        if (length >= sizeof name || (!strncmp(name, rest, length) && !name[length]))
            continue;
        memcpy(name, rest, length);
        name[length] = '\0';
        visit(name, context);
    }
}

void source_list(struct source *source, const char *folder, files_visit *visit, void *context) {
    int error = 0;
    if (source->root < 0)
        list_captured(&source->capture, folder, visit, context);
    else if (!source->no_listing)
        error = files_list(source->root, folder, visit, context);
    if (files_is_shortage(error))
        source->shortage = error;
}

struct numbered {
    struct cpuset *numbers;
    const char *prefix;
    bool fits;
};

static void note_number(const char *name, void *context) {
    struct numbered *found = context;
    int64_t number =
        text_starts(name, found->prefix) ? text_number(name + strlen(found->prefix)) : -1;
    if (number >= CPU_LIMIT)
        found->fits = false;
    else
        cpuset_add(found->numbers, (int)number);
}

bool source_numbered(struct source *source, struct cpuset *numbers, const char *folder,
                     const char *prefix) {
    struct numbered found = {numbers, prefix, true};
    cpuset_clear(numbers);
    if (source->no_listing)
        source_cpus(source, numbers, "%s/online", folder);
    source_list(source, folder, note_number, &found);
    return found.fits;
}
