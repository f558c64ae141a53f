/* main for a file of cases: PROGRAM [GLOB]... runs them, each as PROGRAM --case NAME. */
#include "plan/base/text.h"
#include "tests/preload/harness.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/wait.h>

mask_t A, B, BOTH;
static struct test_case *cases, **last = &cases;

void harness_add(struct test_case *test) {
    *last = test;
    last = &test->next;
}

void fail(const char *file, int line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    dprintf(STDERR_FILENO, "%s:%d: ", strrchr(file, '/') + 1, line);
    vdprintf(STDERR_FILENO, format, args);
    dprintf(STDERR_FILENO, "\n");
    va_end(args);
    _exit(1);
}

void skip(const char *why) {
    dprintf(STDERR_FILENO, "%s\n", why);
    _exit(EXIT_SKIP);
}

const char *built(const char *name) {
    char *path, *self = realpath("/proc/self/exe", NULL);
    EXPECT(self && asprintf(&path, "%.*s/%s", (int)(strrchr(self, '/') - self), self, name) > 0);
    free(self);
    return path;
}

bool is_emulated(void) {
    return getenv("TEST_EMULATOR");
}

static int first_sibling(int cpu) {
    char path[100], line[32] = "";
    snprintf(path, sizeof path, "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
    FILE *file = fopen(path, "re");
    bool known = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    return known ? (int)strtol(line, NULL, 10) : cpu;
}

static void choose_cpus(mask_t allowed) {
    A = allowed & -allowed;
    for (int cpu = 0; A && cpu < 64 && !B; cpu++)
        if ((allowed & CPU(cpu)) && first_sibling(cpu) != first_sibling(__builtin_ctzll(A)))
            B = CPU(cpu);
    if (!B)
        fail(__FILE__, __LINE__, "these tests need two cores");
}

static void export_word(const char *word) {
    char *expanded;
    size_t size;
    FILE *out = open_memstream(&expanded, &size);
    for (; *word; word++) {
        if (*word != '{')
            fputc(*word, out);
        else if (word[2] == '}')
            fprintf(out, "%d", __builtin_ctzll(word[1] == 'A' ? A : B));
        else
            fputs(built("."), out);
        word = *word == '{' ? strchr(word, '}') : word;
    }
    fclose(out);
    putenv(expanded);
}

static _Noreturn void become_case(const struct test_case *test, char *program) {
    char *preload, *words = strdup(test->environment), *emulator = getenv("TEST_EMULATOR"),
                   cpus[64];
    setpgid(0, 0);
    for (const char *word; (word = strsep(&words, " ")) && *word;)
        export_word(word);
    snprintf(cpus, sizeof cpus, "TEST_CPUS=%lx,%lx", A, B);
    putenv(cpus);
    if (!test->whole_machine)
        set_mask(0, A | B);
    EXPECT(asprintf(&preload, "LD_PRELOAD=%s %s", built("libplace.so"),
                    test->after ? built(test->after) : "") > 0);
    alarm(test->seconds ? (unsigned)test->seconds : 3 * PATIENCE_MS / 1000);
    if (emulator)
        execlp(emulator, emulator, "-E", preload, program, "--case", test->name, NULL);
    putenv(preload);
    execl(program, program, "--case", test->name, NULL);
    fail(__FILE__, __LINE__, "cannot run %s", program);
}

static const char *judge(const struct test_case *test, int status, off_t printed,
                         const char *said) {
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status));
    if (status)
        return "failed";
    if (printed)
        return "wrote to stdout";
    if (test->says && (!strstr(said, test->says) || strchr(said, '\n') != said + strlen(said) - 1))
        return "did not say its one line";
    return test->says || test->any_stderr || !*said ? NULL : "wrote to stderr";
}

enum outcome { PASSED, FAILED, SKIPPED };

static enum outcome run_case(const struct test_case *test, char *program) {
    static char said[1 << 14];
    int out = memfd_create("stdout", MFD_CLOEXEC), err = memfd_create("stderr", MFD_CLOEXEC),
        status;
    int64_t start = work_now();
    fflush(stdout);
    pid_t child = fork();
    if (!child) {
        dup2(out, STDOUT_FILENO);
        dup2(err, STDERR_FILENO);
        become_case(test, program);
    }
    EXPECT(waitpid(child, &status, 0) == child);
    kill(-child, SIGKILL);
    memset(said, 0, sizeof said);
    EXPECT(pread(err, said, sizeof said - 1, 0) >= 0);
    bool skipped = WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIP;
    const char *fault = skipped ? "skipped" : judge(test, status, lseek(out, 0, SEEK_END), said);
    printf("%s: %s (%.1f s)\n%s", test->name, fault ? fault : "ok",
           (double)(work_now() - start) / 1e9, fault ? said : "");
    close(out);
    close(err);
    return skipped ? SKIPPED : fault ? FAILED : PASSED;
}

static bool is_named(const struct test_case *test, int count, char **names) {
    while (count-- > 0)
        if (text_glob(names[count], test->name))
            return true;
    return false;
}

int main(int argc, char **argv) {
    char *cpus = getenv("TEST_CPUS");
    if (argc == 3 && !strcmp(argv[1], "--case") && cpus) {
        A = strtoull(cpus, &cpus, 16);
        B = strtoull(cpus + 1, NULL, 16);
        BOTH = A | B;
        for (const struct test_case *test = cases; test; test = test->next)
            if (is_named(test, 1, argv + 2))
                test->run();
        return 0;
    }
    choose_cpus(mask_of(own_tid()));
    int counts[3] = {0};
    for (const struct test_case *test = cases; test; test = test->next)
        if (argc == 1 || is_named(test, argc - 1, argv + 1))
            counts[run_case(test, argv[0])]++;
    printf("%d passed, %d failed, %d skipped\n", counts[PASSED], counts[FAILED], counts[SKIPPED]);
    return counts[FAILED] || !counts[PASSED];
}
