/* The parsers of single files: LISTs, masks, /proc's tables, ELF symbols, and escaping. */
#include "plan/base/procfs.h"
#include "plan/base/symbols.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static char buffer[CPUSET_TEXT_SIZE];
    static struct interrupts table;
    char *string = fuzz_string(data, size);
    struct text text = TEXT(buffer);
    struct cpuset set, back;
    struct task_stat stat;
    int64_t run, wait;

    if (!cpuset_parse(&set, NULL, string) || cpuset_parse_mask(&set, string)) {
        cpuset_format(&text, &set);
        REQUIRE(!cpuset_parse(&back, NULL, buffer) && cpuset_equal(&set, &back));
    }
    text = TEXT(buffer);
    text_add_safe(&text, string, size);
    text_unescape(buffer);
    REQUIRE(text.cut || !strcmp(buffer, string));
    text = TEXT(buffer);
    symbols_search(&text, data, size, 0x1100);
    procfs_stat(string, &stat);
    procfs_schedstat(string, &run, &wait);
    procfs_interrupts(&table, string);
    for (struct interrupt_row row; procfs_next_interrupt(&table, &row);)
        REQUIRE(procfs_take_count(&row) >= 0);
    free(string);
    return 0;
}
