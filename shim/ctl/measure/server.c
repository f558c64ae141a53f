#include "shim/ctl/measure/server.h"

#include "plan/base/clock.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/measure/keeper.h"

#include <errno.h>
#include <math.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define SECOND (1000 * NS_PER_MS)
/* A large model takes minutes to load. But a server that does nothing, and does not listen on the
 * port, most likely listens on another. */
#define LISTEN_LIMIT (900 * SECOND)
#define IDLE_LIMIT (15 * SECOND)
/* How long we wait for the server to rest, before the load and after its warm-up. Without a limit,
 * a server that polls would keep us waiting for ever. */
#define LOADING_LIMIT (60 * SECOND)
#define DRAINING_LIMIT (3 * SECOND)
#define WARM_UP (3 * SECOND / 2)
/* A server rests if it uses less than this much CPU time in one look. */
#define LOOK (200 * NS_PER_MS)
#define RESTING_SECONDS 0.03

static struct {
    pid_t keeper; /* 0 while there is no server */
    int output;
    int64_t deadline;
    struct trial waiting; /* says why a wait was cut short */
} running;

static void stop(void) {
    if (running.keeper)
        keeper_stop(running.keeper);
    running.keeper = 0;
}

/* A server that has crashed is the real cause of whatever error ends placectl, such as the failure
 * of the load. So that is said last. */
static bool tell_if_ended(void) {
    int status;
    if (!running.keeper || waitpid(running.keeper, &status, WNOHANG) <= 0)
        return false;
    running.keeper = 0;
    trial_show_output(running.output);
    cli_warn("the server %s", status ? trial_describe_status(status) : "has ended");
    return true;
}

static void stop_after_error(void) {
    if (running.keeper)
        usleep(LOOK / 1000); /* its keeper takes a moment to notice a crash */
    if (!tell_if_ended() && running.keeper) {
        cli_warn("the server's last output, if any, was:");
        trial_show_output(running.output);
    }
    stop();
}

/* A full backlog must not block us. A connection that is still under way shows a listener too,
 * since loopback refuses at once. */
static bool accepts(const void *address, socklen_t size) {
    int family = ((const struct sockaddr *)address)->sa_family;
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    bool connected = !connect(fd, (const struct sockaddr *)address, size) || errno == EINPROGRESS;
    close(fd);
    return connected;
}

static bool is_listening(int port) {
    struct sockaddr_in four = {.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)port),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = four.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    return accepts(&four, sizeof four) || accepts(&six, sizeof six);
}

static bool is_cut_short(void) {
    return running.waiting.signal || running.waiting.timed_out;
}

/* Watches the server for a moment, and says whether it has used next to no CPU time. */
static bool rests(void) {
    double before = keeper_cpu_seconds(running.keeper);
    for (int64_t end = clock_now() + LOOK; clock_now() < end && !is_cut_short();)
        trial_pause(&running.waiting, end - clock_now(), running.deadline);
    if (tell_if_ended())
        exit(EXIT_FAILURE);
    return keeper_cpu_seconds(running.keeper) - before < RESTING_SECONDS;
}

static void await_port(int port) {
    int64_t began = clock_now(), last_work = began;
    while (!is_cut_short() && !is_listening(port)) {
        last_work = rests() ? last_work : clock_now();
        if (clock_now() - last_work > IDLE_LIMIT || clock_now() - began > LISTEN_LIMIT)
            cli_fail(EXIT_FAILURE, "the server has not listened on port %d of loopback in %d s",
                     port, (int)((clock_now() - began) / SECOND));
    }
}

static void await_rest(int64_t limit) {
    for (int64_t end = clock_now() + limit; !is_cut_short() && !rests() && clock_now() < end;)
        continue;
}

/* gunicorn listens long before its workers have loaded their model, so we wait for them to rest.
 * The first requests are slow too, and llama-server refuses them while it loads. So the load runs
 * for a moment before it counts, and the server then finishes what it has begun. */
static void warm_up(char **load) {
    await_rest(LOADING_LIMIT);
    if (is_cut_short())
        return;
    struct trial trial =
        trial_run(load, (struct trial_options){.limit = WARM_UP, .may_fail = true});
    running.waiting.signal = trial.signal;
    free(trial.output);
    await_rest(DRAINING_LIMIT);
}

static struct trial measure(char **load, struct trial_options options) {
    double before = keeper_cpu_seconds(running.keeper);
    struct trial trial = trial_run(
        load, (struct trial_options){.deadline = options.deadline, .limit = options.limit});
    /* The kernel counts in ticks, and a ratio needs a figure above 0. */
    trial.server_seconds =
        fmax(keeper_cpu_seconds(running.keeper) - before, 1.0 / (double)sysconf(_SC_CLK_TCK));
    if (tell_if_ended())
        exit(EXIT_FAILURE);
    if (options.watch)
        options.watch(running.keeper);
    return trial;
}

struct trial server_run(struct server server, char **load, struct trial_options options) {
    static bool stops_at_exit;
    stops_at_exit = stops_at_exit || !atexit(stop_after_error);
    if (is_listening(server.port))
        cli_fail(EXIT_FAILURE, "port %d is already taken; stop that server, or use another port",
                 server.port);
    running = (__typeof__(running)){.output = trial_open_output(), .deadline = options.deadline};
    running.keeper = keeper_start(server.command, options.prepare, running.output);
    await_port(server.port);
    warm_up(load);
    struct trial trial = is_cut_short() ? running.waiting : measure(load, options);
    stop();
    close(running.output);
    return trial;
}
