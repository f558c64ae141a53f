/* Who may do what: the cases that need other users, namespaces or a system-wide preload. */
#include "shim/base/protocol.h"
#include "tests/preload/harness.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define IN_VM .whole_machine = true, .seconds = 240
enum { ROOT = 0, OWNER = 1000, OTHER = 2000, NOBODY = 65534 };

static void become(uid_t user) {
    EXPECT(!chmod("/", 0755) && !setgid(user) && !setuid(user) && !prctl(PR_SET_DUMPABLE, 1));
}

static bool succeeded(pid_t child) {
    int status;
    return waitpid(child, &status, 0) == child && !status;
}

/* Runs a shell command, without the library unless the system preloads it. */
static PRINTF_LIKE(2) bool run_as(uid_t user, const char *format, ...) {
    char command[400];
    va_list args;
    va_start(args, format);
    vsnprintf(command, sizeof command, format, args);
    va_end(args);
    pid_t child = fork();
    if (child)
        return succeeded(child);
    become(user);
    execle("/bin/sh", "sh", "-c", command, NULL, (char *[]){"PATH=/bin:/test", NULL});
    _exit(127);
}

/* An engine of `user`'s. With `map`, it is in a user namespace which has that uid_map, or none. */
static pid_t start_engine(uid_t user, const char *map) {
    pid_t engine = fork();
    if (engine) {
        EVENTUALLY(run_as(ROOT, "grep -q libplace /proc/%d/task/*/comm", engine));
        return engine;
    }
    become(user);
    EXPECT(!map || !unshare(CLONE_NEWUSER));
    EXPECT(!map || !*map || dprintf(open("/proc/self/uid_map", O_WRONLY), "%s", map) > 0);
    actor_start(ASLEEP);
    for (;;)
        pause();
}

/* Past placectl, which would not even try for another user. */
static bool obeys(pid_t engine, uid_t user, const char *request) {
    pid_t child = fork();
    if (child)
        return succeeded(child);
    struct stat space;
    struct sockaddr_un address;
    char answer[6] = "";
    EXPECT(!stat("/proc/self/ns/pid", &space));
    become(user);
    socklen_t size = protocol_address(&address, space.st_ino, engine);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    EVENTUALLY(!connect(fd, (struct sockaddr *)&address, size));
    send(fd, request, strlen(request), MSG_NOSIGNAL);
    EXPECT(read(fd, answer, sizeof answer - 1) > 0);
    _exit(strcmp(answer, "state") != 0);
}

CASE(smt_user_namespace_admits_its_owner_and_root_alone, AUX, IN_VM) {
    static const char *const maps[] = {"", "0 1000 1"};
    for (size_t i = 0; i < COUNT_OF(maps); i++) {
        pid_t engine = start_engine(OWNER, maps[i]);
        EXPECT(!obeys(engine, OTHER, "off\n"));
        EXPECT(!obeys(engine, OTHER, PROTOCOL_KEY_PREFIX "0\toff\n"));
        EXPECT(run_as(OWNER, "placectl status %d | grep -q 'libplace is on'", engine));
        EXPECT(run_as(ROOT, "placectl off %d", engine));
        kill(engine, SIGKILL);
    }
}

CASE(smt_nobody_is_a_user_outside_a_namespace, AUX, IN_VM) {
    pid_t engine = start_engine(NOBODY, NULL);
    EXPECT(obeys(engine, NOBODY, "off\n") && !obeys(engine, OTHER, "on\n"));
}

CASE(smt_setuid_program_takes_nothing_from_the_environment, "", IN_VM) {
    static const char settings[] = "PLACE_LOG=info PLACE_PROCESS=other PLACE_LOG_FILE";
    EXPECT(run_as(ROOT, "mkdir -p /etc /logs && chmod 777 /logs && cp /test/placectl /setuid && "
                        "chmod 4755 /setuid && echo /test/libplace.so >/etc/ld.so.preload"));
    bool ran = run_as(OTHER, "%s=/logs/plain placectl --version >/dev/null", settings) &&
               run_as(OTHER, "%s=/logs/setuid /setuid --version >/dev/null", settings);
    EXPECT(!unlink("/etc/ld.so.preload") && !unlink("/setuid") && ran);
    EXPECT(!access("/logs/plain", F_OK) && access("/logs/setuid", F_OK));
}
