/* Profiles: settings in a file, with a note of where they were measured. docs/formats.md gives the
 * format. These exit with a message on any error. */
#pragma once

/* Sets each of the file's variables that the environment does not have. Warns if it was measured on
 * another machine, or with another program. */
void profile_load(const char *path, const char *program);
/* For a check before a long measurement. */
void profile_check_writable(const char *path);
/* Replaces the file in one step. `assignments` are NAME=VALUE words up to a NULL. */
void profile_save(const char *path, const char *const *assignments, const char *program,
                  const char *result);
