#include "plan/threads/runtime_table.h"

#include "plan/base/text.h"

const struct runtime runtime_table[RUNTIME_COUNT] = {
    [RUNTIME_NONE] = {"an unknown runtime",
                      .count_by_hand = "the program's own option for threads"},
#define RUNTIME(id, adapter, ...) [RUNTIME_##id] = {__VA_ARGS__},
#include "plan/threads/runtime_list.h"
#undef RUNTIME
};

enum runtime_id runtime_of_file(const char *file_name) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (text_any_glob(runtime_table[id].files, file_name))
            return id;
    return RUNTIME_NONE;
}

enum runtime_id runtime_of_program(const char *process_name) {
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
        if (text_any_glob(runtime_table[id].programs, process_name))
            return id;
    return RUNTIME_NONE;
}

bool runtime_needs_worker(enum runtime_id id, const char *file_name) {
    return runtime_table[id].needs_worker && text_glob(runtime_table[id].needs_worker, file_name);
}

const char *runtime_first_set(const char *const *names, char *const *environment) {
    for (; environment && *names; names++) {
        const char *value = text_variable(environment, *names);
        if (value && *value)
            return *names;
    }
    return NULL;
}

const char *runtime_lever_name(enum lever lever) {
    return lever == LEVER_LIVE ? "live" : lever == LEVER_AT_START ? "at-start" : "none";
}
