#pragma once

#include <string>

struct Options {
    long tokens = 400;
    long warmup_ms = 500;
    long host_cpu = -2; // -2: the first allowed CPU; -1: no pin
    long pool = 0;      // -1: a worker for each further CPU of the mask
    long helpers = 3;
    long busy = 0;
    long sleepers = 0;
    long idle_ms = 0;
    long prefill_ms = 1000;
    std::string route = "dlsym", prefill = "none", serve, request;
    bool off_main = false, pin_pool = false, layer_threads = false, patch = false, forever = false;
};

Options parse_options(int argc, char **argv);
