/* Each line of the input is an entry of the environment. */
#include "plan/settings/settings.h"
#include "tests/fuzz/fuzz.h"

static void check_line(const char *line) {
    REQUIRE(text_starts(line, "PLACE_"));
    for (; *line; line++)
        REQUIRE((unsigned char)*line >= ' ');
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct settings settings;
    char *content = fuzz_string(data, size), *rest = content, *environment[32] = {0};
    for (size_t i = 0; i + 1 < COUNT_OF(environment); i++)
        environment[i] = text_split(&rest, '\n');
    memset(&settings, 0, sizeof settings);
    settings_read(&settings, environment, MODE_OFF, check_line);
    rules_match(&settings.rules, KEY_NAME, settings.process);
    REQUIRE(settings.stored <= sizeof settings.store &&
            (!settings.replica.count || settings.replica.index < settings.replica.count));
    free(content);
    return 0;
}
