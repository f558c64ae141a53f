#include "shim/ctl/common/cli.h"
#include "shim/ctl/doctor/findings.h"
#include "shim/ctl/doctor/observe.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

static const char help[] =
    "Usage: placectl top\n"
    "Shows every engine on this machine, with or without libplace, the worst first.\n"
    "Press q to leave. Where the output is no terminal, prints one frame. Run it as\n"
    "root to see other users' engines, and those in containers.\n"
    "\n"
    "  BUSY     threads that want a CPU while it is at work\n"
    "  CPUS     used, and allowed by its masks and its quota\n"
    "  WAIT     threads that wait for a CPU, on average\n"
    "  THROT    CPUs that its quota holds back, on average\n"
    "  FINDING  the worst; placectl doctor PID explains it\n"
    "\n"
    "Examples:\n"
    "  sudo placectl top\n"
    "  placectl top | grep throttled\n";

enum { PAUSE_MS = 1400 };

struct row {
    const struct engine_symptoms *engine;
    struct finding worst;
};

static int worst_first(const void *a, const void *b) {
    const struct row *first = a, *second = b;
    double difference = second->worst.loss - first->worst.loss;
    difference = difference != 0 ? difference : second->engine->load - first->engine->load;
    return (difference > 0) - (difference < 0);
}

static struct { int lines_left, width; } screen = {INT_MAX, INT_MAX};

static void print_line(const char *colour, const char *line) {
    if (screen.lines_left-- <= 0)
        return;
    fputs(*colour ? cli_colour(colour) : "", stdout);
    cli_print_cut(line, screen.width);
    fputs(*colour ? cli_colour("0") : "", stdout);
}

static void print_details(const struct snapshot *process) {
    char *place = snapshot_place(process);
    if (*place)
        print_line("", cli_format("        in %s", place));
    if (process->has_library && !process->library.enabled)
        print_line("", process->library.answer ? "        libplace is off"
                                               : "        libplace is loaded, but silent");
    for (size_t i = 0; process->library.enabled && i < process->library.team_count; i++) {
        const struct engine_team *team = &process->library.teams[i];
        print_line("", cli_format("        libplace: %.20s has %d of %d thread%s; waiting: %.9s",
                                  cli_safe(team->runtime), team->width, team->unfitted,
                                  text_plural(team->unfitted), cli_safe(team->wait)));
    }
    free(place);
}

static void print_row(const struct row *row) {
    const struct engine_symptoms *engine = row->engine;
    const char *name = cli_safe(engine->process.stat.name);
    int shown = (int)strnlen(name, THREAD_NAME_SIZE - 1);
    while ((name[shown] & 0xc0) == 0x80) /* not inside a UTF-8 character */
        shown--;
    const char *finding = row->worst.id ? row->worst.id : symptoms_are_idle(engine) ? "idle" : "-";
    print_line(row->worst.id ? "31" : "",
               cli_format("%7d %-15.*s %-12.12s %4d %5.1f/%-4.3g %4.1f %5.1f %s",
                          engine->process.pid, shown, name,
                          engine->runtime ? runtime_table[engine->runtime].name : "-",
                          engine->busy_threads, engine->load, symptoms_cpus_allowed(engine),
                          engine->waiting, engine->throttled, finding));
    print_details(&engine->process);
}

static void print_frame(bool live) {
    const struct observation *seen = observe(0, LOOK_BRIEF);
    struct row *rows = cli_alloc(seen->count * sizeof *rows);
    int slowed = 0;
    for (size_t i = 0; i < seen->count; i++) {
        rows[i] = (struct row){&seen->engines[i], findings_worst(&seen->system, &seen->engines[i])};
        slowed += rows[i].worst.id != NULL;
    }
    qsort(rows, seen->count, sizeof *rows, worst_first);
    struct winsize window;
    if (live && !ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) && window.ws_row && window.ws_col) {
        screen.lines_left = window.ws_row - 1;
        screen.width = window.ws_col;
    }
    fputs(live ? "\033[H\033[J" : "", stdout);
    print_line("", cli_format("%zu engine%s, %d slowed%s", seen->count,
                              text_plural((int64_t)seen->count), slowed, live ? "; q quits" : ""));
    print_line("1", "    PID NAME            RUNTIME      BUSY     CPUS   WAIT THROT FINDING");
    for (size_t i = 0; i < seen->count; i++)
        print_row(&rows[i]);
    free(rows);
}

/* Each frame is made by a child, so that keys are answered meanwhile, memory stays flat, and no
 * error can leave the terminal as we set it. */
static pid_t start_frame(void) {
    pid_t child = fork();
    if (!child) {
        print_frame(true);
        _exit(fflush(stdout) != 0);
    }
    return child;
}

/* Until q or a signal; false if a frame failed. */
static bool refresh(int signals, bool has_keys) {
    struct pollfd events[] = {{signals, POLLIN, 0}, {has_keys ? STDIN_FILENO : -1, POLLIN, 0}};
    pid_t child = start_frame();
    int status = 0;
    for (bool ends = false; !ends && !status && child >= 0;) {
        struct signalfd_siginfo signal;
        char key;
        if (!poll(events, COUNT_OF(events), child ? -1 : PAUSE_MS))
            child = start_frame();
        else if (events[1].revents)
            ends = read(STDIN_FILENO, &key, 1) != 1 || key == 'q';
        else if (events[0].revents)
            ends = read(signals, &signal, sizeof signal) < 0 || signal.ssi_signo != SIGCHLD;
        if (child > 0 && waitpid(child, &status, WNOHANG))
            child = 0;
    }
    if (child > 0 && !kill(child, SIGKILL))
        waitpid(child, NULL, 0);
    return !status && child >= 0;
}

static bool show_live(void) {
    sigset_t caught;
    sigemptyset(&caught);
    for (const int *it = (int[]){SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, 0}; *it; it++)
        sigaddset(&caught, *it);
    sigprocmask(SIG_BLOCK, &caught, NULL);
    int signals = signalfd(-1, &caught, SFD_CLOEXEC);
    if (signals < 0)
        cli_fail(EXIT_FAILURE, "cannot wait for signals: %m");
    struct termios old = {0};
    bool has_keys = !tcgetattr(STDIN_FILENO, &old);
    struct termios keys = old;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    setvbuf(stdout, NULL, _IOFBF, 0);
    dprintf(STDOUT_FILENO, "\033[?1049h\033[?25l"); /* the other screen, with no cursor */
    bool worked = refresh(signals, has_keys);
    dprintf(STDOUT_FILENO, "\033[?25h\033[?1049l");
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &old);
    return worked;
}

static int run(int argc, char **argv) {
    cli_option(argc, argv, (struct option[]){CLI_OPTIONS_END}, false);
    cli_no_more_arguments(argc, argv);
    const char *terminal = getenv("TERM");
    /* A frame that failed took its message with it to the other screen, so it is made again. */
    if (!isatty(STDOUT_FILENO) || !terminal || !strcmp(terminal, "dumb") || !show_live())
        print_frame(false);
    return EXIT_SUCCESS;
}

const struct command command_top = {"top", "watch every engine on this machine", help, run};
