/* Replaces a file in one step, so that a reader sees the old one or the new one, whole. These exit
 * with a message on any error, and leave the old file as it was. */
#pragma once

#include <stdio.h>

struct replacement {
    FILE *stream;
    const char *path;
    char *target, *temporary;
};

/* Opens a new file beside the one that `path` leads to, with that one's mode. */
struct replacement replacement_open(const char *path);
void replacement_finish(struct replacement *file);
void replacement_cancel(struct replacement *file);
