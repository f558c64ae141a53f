// The stub engine's shape on a real GPU: a host that launches and spins on mapped memory, and light
// helpers. It takes these of the stub's options: --host-cpu, --tokens, --warmup-ms, --busy,
// --forever and --route, of which only "graph" differs.
#include "tests/stub/gaps.h"
#include "tests/stub/options.h"

#include <cstdio>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

namespace {

constexpr int layers = 24, width = 256;
Options options;

__global__ void layer(uint64_t *state, volatile uint64_t *mailbox) {
    uint64_t value = state[threadIdx.x];
    for (int i = 0; i < 1000; i++)
        value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9 + threadIdx.x + 1;
    state[threadIdx.x] = value;
    if (threadIdx.x == 0)
        *mailbox = value | 1;
}

void check(cudaError_t error) {
    if (error == cudaSuccess)
        return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    _exit(1);
}

void announce() {
    std::printf("thread %d host cpus 0\nready\n", static_cast<int>(syscall(SYS_gettid)));
    std::fflush(stdout);
}

struct Model {
    uint64_t *state;
    volatile uint64_t *mailbox;
    cudaStream_t stream;
    cudaGraphExec_t graph;

    Model() {
        check(cudaMalloc(&state, width * sizeof *state));
        check(cudaHostAlloc((void **)&mailbox, sizeof *mailbox, cudaHostAllocMapped));
        check(cudaStreamCreate(&stream));
        cudaGraph_t plan;
        void *arguments[] = {&state, &mailbox};
        cudaKernelNodeParams node = {(void *)layer, dim3(1), dim3(width), 0, arguments, nullptr};
        cudaGraphNode_t added;
        check(cudaGraphCreate(&plan, 0));
        check(cudaGraphAddKernelNode(&added, plan, nullptr, 0, &node));
        check(cudaGraphInstantiateWithFlags(&graph, plan, 0));
    }

    void reset() {
        check(cudaMemsetAsync(state, 0, width * sizeof *state, stream));
    }

    uint64_t decode(uint64_t sum) {
        static const bool use_graph = options.route == "graph";
        for (int i = 0; i < layers; i++) {
            *mailbox = 0;
            if (use_graph)
                check(cudaGraphLaunch(graph, stream));
            else
                layer<<<1, width, 0, stream>>>(state, mailbox);
            check(cudaGetLastError());
            while (!*mailbox)
                continue;
            sum = work_compute(sum + *mailbox, 50);
        }
        return sum;
    }
};

void pin() {
    cpu_set_t mask = {};
    sched_getaffinity(0, sizeof mask, &mask);
    long cpu = std::max(options.host_cpu, 0L);
    while (options.host_cpu < 0 && !CPU_ISSET(cpu, &mask))
        cpu++;
    CPU_ZERO(&mask);
    CPU_SET(cpu, &mask);
    sched_setaffinity(0, sizeof mask, &mask);
}

void run_host() {
    if (options.host_cpu != -1)
        pin();
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || !devices) {
        layer<<<1, width>>>(nullptr, nullptr); // fails, but only once it is in the runtime
        announce();
        std::getchar();
        return;
    }
    for (long i = 0; i < options.helpers; i++)
        std::thread([] {
            for (;; work_sleep(1000))
                work_compute(1, 30);
        }).detach();
    for (long i = 0; i < options.busy; i++)
        std::thread(run_busy_helper).detach();
    Model model;
    for (const int64_t end = work_now() + options.warmup_ms * 1000000; work_now() < end;)
        model.decode(0);
    if (options.forever)
        announce();
    for (pollfd input = {STDIN_FILENO, POLLIN, 0}; options.forever && !poll(&input, 1, 0);)
        model.decode(0);
    model.reset();
    time_tokens(STDOUT_FILENO, options.tokens, 0, [&](uint64_t sum) { return model.decode(sum); });
}

} // namespace

int main(int argc, char **argv) {
    options = parse_options(argc, argv);
    std::thread(run_host).join();
}
