#include "shim/ctl/status/thread_table.h"

#include "shim/ctl/common/cli.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { SYMBOL_WIDTH = 60, CPUS_WIDTH = 20, DETAIL_INDENT = 9 };

struct row {
    const struct engine_thread *first;
    int count;
    double load, wait; /* sums */
    int64_t preemptions;
};

struct widths {
    int screen, name, cpus, why;
};

/* As for ps, output that goes to no terminal has no limit. */
static int screen_width(void) {
    struct winsize window;
    int64_t given = getenv("COLUMNS") ? text_number(getenv("COLUMNS")) : -1;
    if (given > 0 && given < INT_MAX)
        return (int)given;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window))
        return INT_MAX;
    return window.ws_col ? window.ws_col : SCREEN_WIDTH;
}

/* libstdc++ is opened only now, so that placectl does not need it. The caller frees the result. */
static char *demangle(const char *symbol) {
    bool is_dynamic = getauxval(AT_BASE); /* a static glibc must not load another system's */
    void *library =
        is_dynamic && text_starts(symbol, "_Z") ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    char *(*convert)(const char *, char *, size_t *, int *) =
        library ? (__typeof__(convert))dlsym(library, "__cxa_demangle") : NULL;
    char *name = convert ? convert(symbol, NULL, NULL, &(int){0}) : NULL;
    return name ? name : cli_format("%s", symbol);
}

static bool are_alike(const struct engine_thread *a, const struct engine_thread *b) {
    return !strcmp(a->site, b->site) && !strcmp(a->task.name, b->task.name) &&
           !strcmp(a->role, b->role) && !strcmp(a->why, b->why) && a->moved == b->moved &&
           cpuset_equal(&a->task.cpus, &b->task.cpus);
}

static size_t make_rows(struct row *rows, const struct engine *engine, bool fold) {
    size_t count = 0;
    for (size_t i = 0; i < engine->count; i++) {
        const struct engine_thread *thread = &engine->threads[i];
        struct row *row = fold ? rows : rows + count;
        while (row < rows + count && !are_alike(row->first, thread))
            row++;
        if (row == rows + count)
            rows[count++].first = thread;
        row->count++;
        row->load += thread->load;
        row->wait += thread->wait;
        row->preemptions += thread->task.preemptions;
    }
    return count;
}

static int widen(int width, const char *text, int more) {
    return (int)strlen(text) + more > width ? (int)strlen(text) + more : width;
}

/* The columns after this one get a line of their own where they do not fit. */
static int fixed_width(struct widths widths) {
    return 46 + widths.name + widths.cpus;
}

static bool is_narrow(struct widths widths) {
    return widths.screen < fixed_width(widths) + widths.why + SYMBOL_WIDTH;
}

static void print_details(const struct engine *engine, const struct engine_thread *thread,
                          struct widths widths) {
    char *symbol = demangle(engine_symbol(engine, thread));
    char *site = cli_format(*symbol ? "%s (%s)" : "%s%s", cli_safe(thread->site), cli_safe(symbol));
    if (is_narrow(widths)) {
        printf("\n%*s%s", DETAIL_INDENT, "", cli_safe(thread->why));
        int column = DETAIL_INDENT + (int)strlen(cli_safe(thread->why)) + 2;
        bool fits = column + (int)strlen(site) <= widths.screen;
        printf(fits ? "; " : "\n%*s", DETAIL_INDENT, "");
        cli_print_cut(site, widths.screen - (fits ? column : DETAIL_INDENT));
    } else {
        printf("  %-*s  ", widths.why, cli_safe(thread->why));
        int room = widths.screen - fixed_width(widths) - widths.why - 4;
        cli_print_cut(site, room < 2 * SYMBOL_WIDTH ? room : 2 * SYMBOL_WIDTH);
    }
    free(site);
    free(symbol);
}

static void print_row(const struct engine *engine, const struct row *row, struct widths widths) {
    const struct engine_thread *thread = row->first;
    char *cpus = cli_format("%s%s", cli_cpus(&thread->task.cpus), thread->moved ? "*" : "");
    printf("%7d  %-*s  %-6s  %-*s  %3.0f%%  %3.0f%%  %9lld  %2d", thread->task.tid, widths.name,
           cli_safe(thread->task.name), cli_safe(thread->role), widths.cpus, cpus, 100 * row->load,
           100 * row->wait, (long long)row->preemptions, row->count);
    print_details(engine, thread, widths);
    free(cpus);
}

void thread_table_print(const struct engine *engine, bool fold) {
    struct row *rows = cli_alloc(engine->count * sizeof *rows);
    size_t count = make_rows(rows, engine, fold);
    struct widths widths = {screen_width(), 4, 4, 3};
    bool any_moved = false;
    for (size_t i = 0; i < count; i++) {
        const struct engine_thread *thread = rows[i].first;
        widths.name = widen(widths.name, cli_safe(thread->task.name), 0);
        widths.cpus = widen(widths.cpus, cli_cpus(&thread->task.cpus), thread->moved);
        widths.why = widen(widths.why, thread->why, 0);
        any_moved |= thread->moved;
    }
    widths.cpus = widths.cpus < CPUS_WIDTH ? widths.cpus : CPUS_WIDTH;
    printf("%s%7s  %-*s  %-6s  %-*s  LOAD  WAIT  PREEMPTED   N", cli_colour("1"), "TID",
           widths.name, "NAME", "ROLE", widths.cpus, "CPUS");
    if (!is_narrow(widths))
        printf("  %-*s  SITE", widths.why, "WHY");
    puts(cli_colour("0"));
    for (size_t i = 0; i < count; i++)
        print_row(engine, &rows[i], widths);
    puts(any_moved ? "* set by libplace"
                   : "Every thread has the CPUs that it would have without libplace.");
    free(rows);
}
