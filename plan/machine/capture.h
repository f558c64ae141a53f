/* Reads a capture: a machine's files as one text file. docs/formats.md gives the format. */
#pragma once

#include "plan/base/files.h"
#include "plan/base/text.h"

#define CAPTURE_HEADER "libplace capture"

enum {
    CAPTURE_VERSION = 1,
    CAPTURE_SIZE_LIMIT = 16 << 20,
    CAPTURE_FILE_LIMIT = 1 << 17,
};

struct capture {
    struct capture_file {
        const char *path, *value;
        int line;
    } * files; /* sorted by path */
    size_t count;
    char *paths;
    size_t paths_used;
};

/* Parses `content`, which it changes and keeps pointers into. 0 or -errno, with the cause. */
int capture_parse(struct capture *capture, char *content, struct text *fault);
void capture_free(struct capture *capture);
/* The index of the first file whose path sorts at or after `path`. */
size_t capture_seek(const struct capture *capture, const char *path);
