/* Names a thread's code. The paths and the files are the engine's, which placectl cannot trust. */
#include "plan/base/clock.h"
#include "plan/base/symbols.h"
#include "shim/ctl/common/cli.h"
#include "shim/ctl/process/engine.h"
#include "shim/ctl/process/processes.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SYMBOL_SIZE = 512, PATIENCE_S = 5 };

static bool has_inode(const struct mapping *mapping, void *file) {
    return mapping->inode == ((struct stat *)file)->st_ino;
}

/* The engine may have another root or working directory. O_PATH opens no device and no FIFO, and
 * the file is read only if the engine has mapped it. */
static void add_symbol(struct text *symbol, pid_t pid, struct engine_place place) {
    struct stat file;
    const char *base = *place.path == '/' ? "root" : "cwd";
    int fd = open(cli_format("/proc/%d/%s/%s", pid, base, place.path), O_PATH);
    if (fd >= 0 && !fstat(fd, &file) && S_ISREG(file.st_mode) &&
        processes_find_mapping(pid, has_inode, &file))
        symbols_find(symbol, cli_format("/proc/self/fd/%d", fd), place.offset);
}

/* What a std::thread runs is a template of the standard library; who started it says more. */
static _Noreturn void look_up(char *buffer, pid_t pid, const struct engine_thread *thread) {
    struct text symbol = text_in(buffer, SYMBOL_SIZE - 1);
    alarm(PATIENCE_S);
    add_symbol(&symbol, pid, thread->code);
    if (!symbol.length || text_starts(buffer, "_ZNSt")) {
        symbol = text_in(buffer, SYMBOL_SIZE - 1);
        add_symbol(&symbol, pid, thread->creator);
    }
    if (!symbol.length)
        add_symbol(&symbol, pid, thread->code);
    _exit(0);
}

/* In a child: the engine can cut a file short under our mapping, or make it take hours to search.
 */
const char *engine_symbol(const struct engine *engine, const struct engine_thread *thread) {
    static char *buffer, site[128];
    static int64_t spent;
    if (!buffer)
        buffer = mmap(NULL, SYMBOL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED || spent > PATIENCE_S * (1000 * NS_PER_MS))
        return "";
    if (!strcmp(site, thread->site))
        return buffer;
    snprintf(site, sizeof site, "%s", thread->site);
    *buffer = '\0';
    int64_t began = clock_now();
    pid_t child = fork();
    if (!child)
        look_up(buffer, engine->pid, thread);
    if (child > 0)
        waitpid(child, NULL, 0);
    spent += clock_now() - began;
    return buffer;
}
