// An inference engine in miniature. It knows nothing of libplace.
#include "tests/stub/gaps.h"
#include "tests/stub/gpu.h"
#include "tests/stub/options.h"
#include "tests/stub/work.h"

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <dlfcn.h>
#include <fstream>
#include <functional>
#include <future>
#include <mutex>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {

constexpr int layers = 24, host_units = 70, worker_units = 60, helper_units = 30,
              prefill_layer_ms = 5;
constexpr int64_t kernel_ns = 20000;

Options options;       // NOLINT(cert-err58-cpp): its strings are too short to allocate
std::vector<int> cpus; // the mask at the start
std::vector<int> spare;
std::mutex roster_lock;
std::vector<std::pair<long, const char *>> roster;

[[noreturn]] void die(const char *what) {
    std::perror(what);
    std::_Exit(1);
}

void confine(long tid, const std::vector<int> &to) {
    cpu_set_t mask[8] = {};
    for (int cpu : to)
        CPU_SET_S(cpu, sizeof mask, mask);
    if (sched_setaffinity(static_cast<pid_t>(tid), sizeof mask, mask))
        die("sched_setaffinity");
}

// The whole of the source patch: every helper moves itself, whatever it does.
void patch(long tid = 0) {
    if (options.patch && !spare.empty())
        confine(tid, spare);
}

void enlist(const char *kind, long tid = syscall(SYS_gettid)) {
    const std::lock_guard<std::mutex> guard(roster_lock);
    roster.emplace_back(tid, kind);
}

void await_roster(size_t count) {
    for (;; work_sleep(200)) {
        const std::lock_guard<std::mutex> guard(roster_lock);
        if (roster.size() >= count)
            return;
    }
}

void print_threads() {
    for (const auto &[tid, kind] : roster) {
        std::ifstream status("/proc/self/task/" + std::to_string(tid) + "/status");
        std::string word;
        while (status >> word && word != "Cpus_allowed_list:")
            continue;
        status >> word;
        std::printf("thread %ld %s cpus %s\n", tid, kind, word.c_str());
    }
}

std::function<int(gpu_job *)> choose_route() {
    if (options.route == "dlsym") { // as a static CUDA runtime does it
        void *address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
        reinterpret_cast<get_proc_address *>(address)("cuGetProcAddress", &address, 12000, 0,
                                                      nullptr);
        reinterpret_cast<get_proc_address *>(address)("cuLaunchKernel", &address, 12000, 0,
                                                      nullptr);
        auto *launch = reinterpret_cast<driver_launch *>(address);
        return [launch](gpu_job *job) {
            return launch(job, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
        };
    }
    if (options.route == "driver")
        return [](gpu_job *job) {
            return cuLaunchKernel(job, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
        };
    if (options.route == "graph")
        return [](gpu_job *job) { return cudaGraphLaunch(job, nullptr); };
    if (options.route == "none")
        return [](gpu_job *) { return 0; };
    if (options.route != "runtime" && options.route != "hip")
        die("unknown --route");
    auto *launch = options.route == "hip" ? hipLaunchKernel : cudaLaunchKernel;
    return [launch](gpu_job *job) {
        return launch(job, {1, 1, 1}, {1, 1, 1}, nullptr, 0, nullptr);
    };
}

// The pool spins between layers, and sleeps only while the host is not decoding.
struct {
    alignas(64) std::atomic<uint64_t> layer{0};
    std::atomic<bool> decoding{false};
    alignas(64) std::atomic<long> done{0};
    std::atomic<uint64_t> sum{0};
    uint64_t input = 0;
} pool;

void run_worker(long index, int cpu) {
    if (options.pin_pool)
        confine(0, {cpu});
    enlist("worker");
    for (uint64_t seen = 0;; seen++) {
        while (pool.layer == seen)
            if (!pool.decoding)
                work_sleep(1000);
        pool.sum += work_compute(pool.input + index, worker_units);
        pool.done++;
    }
}

void *run_helper(void *unused) {
    patch();
    enlist("helper");
    for (;;) {
        work_sleep(1000);
        work_compute(1, helper_units);
    }
    return unused;
}

void start_helpers() {
    pthread_t handle;
    for (long i = 0; i < options.helpers; i++) {
        if (i % 2)
            std::thread([] { run_helper(nullptr); }).detach();
        else if (pthread_create(&handle, nullptr, run_helper, nullptr))
            die("pthread_create");
    }
    for (long i = 0; i < options.busy; i++)
        std::thread(run_busy_helper).detach();
    for (long i = 0; i < options.sleepers; i++)
        std::thread([] {
            patch();
            enlist("sleeper");
            pause();
        }).detach();
    if (options.route == "none")
        return;
    if (cuInit(0))
        die("cuInit");
    for (int i = 0; i < 2; i++) {
        patch(cuStandInThread(i));
        enlist("driver", cuStandInThread(i));
    }
}

struct {
    std::mutex lock;
    std::condition_variable changed;
    long job = 0, units = 0, busy = 0;
    uint64_t sum = 0;
} prefill_pool;

void run_prefill_member(size_t index) {
    patch();
    enlist("prefill");
    for (long seen = 0;; seen++) {
        std::unique_lock<std::mutex> guard(prefill_pool.lock);
        prefill_pool.changed.wait(guard, [seen] { return prefill_pool.job > seen; });
        guard.unlock();
        const uint64_t result = work_compute(index, prefill_pool.units);
        guard.lock();
        prefill_pool.sum += result;
        prefill_pool.busy--;
        prefill_pool.changed.notify_all();
    }
}

uint64_t give_pool(long units) {
    std::unique_lock<std::mutex> guard(prefill_pool.lock);
    prefill_pool.job++;
    prefill_pool.units = units;
    prefill_pool.busy = static_cast<long>(cpus.size());
    prefill_pool.changed.notify_all();
    prefill_pool.changed.wait(guard, [] { return !prefill_pool.busy; });
    return prefill_pool.sum;
}

uint64_t prefill() {
    if (options.prefill == "long")
        return give_pool(options.prefill_ms * 1000);
    uint64_t sum = 0;
    for (long layer = 0; layer < options.prefill_ms / prefill_layer_ms; layer++) {
        std::vector<std::future<uint64_t>> parts;
        parts.reserve(cpus.size());
        for (size_t i = 0; i < cpus.size(); i++)
            parts.push_back(std::async(std::launch::async, [seed = sum + i] {
                patch();
                return work_compute(seed, prefill_layer_ms * 1000L);
            }));
        for (auto &part : parts)
            sum += part.get();
    }
    return sum;
}

std::function<int(gpu_job *)> launch;

uint64_t decode_token(uint64_t state) {
    if (options.layer_threads)
        std::thread([] {
            patch();
            work_compute(1, helper_units);
        }).detach();
    for (int layer = 0; layer < layers; layer++) {
        pool.input = state;
        pool.sum = pool.done = 0;
        pool.layer++;
        gpu_job job = {kernel_ns, 0, 0, 0};
        state = work_compute(state, host_units);
        if (launch(&job))
            die("launch");
        while (work_now() < job.done_at || pool.done < options.pool)
            continue;
        state += pool.sum;
    }
    return state;
}

void decode_while(const std::function<bool()> &more) {
    for (pool.decoding = true; more();)
        decode_token(0);
    pool.decoding = false;
}

void timed_decode(uint64_t state, int out) {
    pool.decoding = true;
    time_tokens(out, options.tokens, state, decode_token);
    pool.decoding = false;
}

int open_socket(const std::string &path, bool listening) {
    sockaddr_un address{AF_UNIX, {}};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    const auto *generic = reinterpret_cast<sockaddr *>(&address);
    if (listening ? bind(fd, generic, sizeof address) || listen(fd, 1)
                  : connect(fd, generic, sizeof address))
        die(path.c_str());
    return fd;
}

void stay_up() {
    const int listener = options.forever ? -1 : open_socket(options.serve, true);
    print_threads();
    std::puts("ready");
    std::fflush(stdout);
    pollfd inputs[] = {{STDIN_FILENO, POLLIN, 0}, {listener, POLLIN, 0}};
    decode_while([&] { return options.forever && !poll(inputs, 1, 0); });
    while (poll(inputs, 2, -1) > 0 && !inputs[0].revents) {
        const int client = accept(listener, nullptr, nullptr);
        timed_decode(1, client);
        close(client);
    }
}

// As the engine in the reports does it: the pool first, then the host's pin, then whatever inherits
// it.
void start_threads() {
    const int host_cpu = options.host_cpu == -2 ? cpus[0] : static_cast<int>(options.host_cpu);
    for (int cpu : cpus)
        if (cpu != (host_cpu < 0 ? cpus[0] : host_cpu))
            spare.push_back(cpu);
    if (options.pool < 0)
        options.pool = static_cast<long>(spare.size());
    enlist("host");
    for (long i = 0; i < options.pool; i++) {
        std::thread(run_worker, i, spare.empty() ? cpus[0] : spare.front()).detach();
        if (!spare.empty())
            spare.erase(spare.begin());
    }
    if (host_cpu >= 0)
        confine(0, {host_cpu});
    start_helpers();
    const size_t prefill_size = options.prefill == "long" ? cpus.size() : 0;
    for (size_t i = 0; i < prefill_size; i++)
        std::thread(run_prefill_member, i).detach();
    await_roster(1 + options.pool + options.helpers + options.sleepers + prefill_size +
                 (options.route == "none" ? 0 : 2));
}

void run_host() {
    start_threads();
    launch = choose_route();
    const int64_t warm = work_now() + options.warmup_ms * 1000000;
    decode_while([warm] { return work_now() < warm; });
    if (options.forever || !options.serve.empty()) {
        stay_up();
        if (options.forever)
            timed_decode(1, STDOUT_FILENO);
        return;
    }
    if (options.prefill == "long")
        give_pool(100); // a first, tiny prompt: the threads have woken, and look light
    work_sleep(options.idle_ms * 1000);
    uint64_t state = 1;
    if (options.prefill != "none") {
        const int64_t start = work_now();
        state = prefill();
        dprintf(STDOUT_FILENO, "prefill %.2f ms\n", static_cast<double>(work_now() - start) / 1e6);
    }
    timed_decode(state, STDOUT_FILENO);
    print_threads();
}

} // namespace

int main(int argc, char **argv) {
    options = parse_options(argc, argv);
    if (!options.request.empty()) {
        char answer[256] = {};
        const bool answered =
            read(open_socket(options.request, false), answer, sizeof answer - 1) > 0;
        return std::fputs(answer, stdout) < 0 || !answered;
    }
    cpu_set_t mask[8] = {};
    sched_getaffinity(0, sizeof mask, mask);
    for (size_t cpu = 0; cpu < 8 * sizeof mask; cpu++)
        if (CPU_ISSET_S(cpu, sizeof mask, mask))
            cpus.push_back(static_cast<int>(cpu));
    if (options.off_main)
        std::thread(run_host).join();
    else
        run_host();
    std::fflush(stdout);
    std::_Exit(0); // the detached threads still use the globals
}
