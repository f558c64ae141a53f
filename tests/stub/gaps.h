// Times each token of a run of decoding, and prints what scripts/gpu-check.sh compares.
#pragma once

#include "tests/stub/work.h"

#include <algorithm>
#include <cstdio>
#include <sys/resource.h>
#include <vector>

inline long count_preemptions() {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

// `decode` takes the state after one token, and returns that after the next.
template <typename Decode> void time_tokens(int out, long tokens, uint64_t state, Decode decode) {
    std::vector<int64_t> gaps(std::max(tokens, 1L));
    const long before = count_preemptions();
    const int64_t start = work_now();
    int64_t last = start;
    for (int64_t &gap : gaps) {
        state = decode(state);
        gap = work_now() - last;
        last += gap;
    }
    const long preemptions = count_preemptions() - before;
    std::sort(gaps.begin(), gaps.end());
    dprintf(out, "decode %.2f tok/s\np99 %.3f ms\npreemptions %ld\nchecksum %016lx\n",
            1e9 * static_cast<double>(gaps.size()) / static_cast<double>(last - start),
            static_cast<double>(gaps[gaps.size() * 99 / 100]) / 1e6, preemptions, state);
}

// A helper that computes for a third of the time, as a tokenizer under load does.
[[noreturn]] inline void run_busy_helper() {
    for (;; work_sleep(20000))
        work_compute(1, 10000);
}
