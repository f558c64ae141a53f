/* One line at a time, to stderr or PLACE_LOG_FILE. It needs no lock and leaves errno alone. Writing
 * never blocks and never raises SIGPIPE: a line that cannot be written at once is dropped. */
#pragma once

#include "plan/settings/settings.h"

/* Before the settings are read, since reading them logs. Nothing is logged until then. */
void log_start(const struct settings *settings);
/* Says so now if PLACE_LOG_FILE cannot be written. */
void log_check_file(void);
/* From now on the calling thread has a descriptor table of its own. */
void log_from_own_table(void);

bool log_enabled(enum log_level level);
void log_line(enum log_level level, const char *format, ...) PRINTF_LIKE(2);
#define log_warn(...) log_line(LOG_WARN, __VA_ARGS__)
#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_debug(...) log_line(LOG_DEBUG, __VA_ARGS__)
#define log_warn_once(...)                                                                         \
    do {                                                                                           \
        static _Atomic bool said;                                                                  \
        if (!said)                                                                                 \
            log_warn(__VA_ARGS__);                                                                 \
        said = true;                                                                               \
    } while (0)

/* A settings_complain. */
void log_complain(const char *line);
