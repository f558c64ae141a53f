// The stub engine's shape on a real GPU: a host that launches and spins on mapped memory, and light
// helpers. Usage: cuda-engine [--pin CPU] [--graph] [--forever]
#include "tests/stub/work.h"

#include <cstdio>
#include <cstring>
#include <poll.h>
#include <sched.h>
#include <string>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

namespace {

constexpr int layers = 24, tokens = 1000, width = 256;
int pin = -1;
bool use_graph, forever;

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
    std::printf("thread %d host cpus 0\nready\n", gettid());
    std::fflush(stdout);
}

long preemptions() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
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

    uint64_t decode(int count) {
        uint64_t sum = 0;
        check(cudaMemsetAsync(state, 0, width * sizeof *state, stream));
        for (int i = 0; i < count * layers; i++) {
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

void run_host() {
    cpu_set_t mask = {};
    CPU_SET(pin < 0 ? 0 : pin, &mask);
    if (pin >= 0)
        sched_setaffinity(0, sizeof mask, &mask);
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || !devices) {
        layer<<<1, width>>>(nullptr, nullptr); // fails, but only once it is in the runtime
        announce();
        std::getchar();
        return;
    }
    for (int i = 0; i < 3; i++)
        std::thread([] {
            for (;; work_sleep(1000))
                work_compute(1, 30);
        }).detach();
    Model model;
    model.decode(300);
    if (forever)
        announce();
    for (pollfd input = {STDIN_FILENO, POLLIN, 0}; forever && !poll(&input, 1, 0);)
        model.decode(10);
    const long before = preemptions();
    const int64_t start = work_now();
    const uint64_t sum = model.decode(tokens);
    std::printf("decode %.2f tok/s\npreemptions %ld\nchecksum %016lx\n",
                1e9 * tokens / (work_now() - start), preemptions() - before, sum);
}

} // namespace

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        use_graph |= !std::strcmp(argv[i], "--graph");
        forever |= !std::strcmp(argv[i], "--forever");
        if (!std::strcmp(argv[i], "--pin") && i + 1 < argc)
            pin = std::stoi(argv[++i]);
    }
    std::thread(run_host).join();
}
