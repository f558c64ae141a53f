#include "shim/runtimes/adapter.h"

#include <string.h>

const struct adapter no_adapter = {0};
const struct adapter variables_adapter = {.answer_variable = adapter_answer_count};

const char *adapter_answer_count(enum runtime_id id, const struct object *asker, const char *name) {
    (void)asker;
    return strcmp(name, runtime_table[id].variables[0]) ? NULL
                                                        : team_answer_count(id, NO_AVOIDED_COUNTS);
}

bool adapter_keep_loaded(const struct object *object) {
    return !*object->path || dlopen(object->path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

bool adapter_needs(const struct object *object, enum runtime_id id) {
    const char *strings = objects_table(object, DT_STRTAB);
    for (const Elf64_Dyn *entry = object->dynamic; entry->d_tag; entry++)
        if (entry->d_tag == DT_NEEDED &&
            runtime_of_file(text_basename(strings + entry->d_un.d_val)) == id)
            return true;
    return false;
}
