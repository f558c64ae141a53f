#include "tests/stub/options.h"

#include <cstdio>
#include <cstdlib>
#include <map>

static const char usage[] = R"(Usage: stub-engine [OPTION]...
  --tokens N        tokens to time (400)
  --warmup-ms N     decode untimed for this long first (500)
  --host-cpu N      where the host pins itself; -1 for nowhere (the first CPU)
  --off-main        decode on a thread other than main
  --route R         launch by dlsym, driver, runtime, graph, hip, or none (dlsym)
  --pool N          spinning workers; -1 for one on each further CPU (0)
  --pin-pool        the workers pin themselves
  --helpers N       light helpers (3)
  --busy N          helpers that compute for a third of the time (0)
  --sleepers N      threads that never wake (0)
  --layer-threads   start a short-lived light thread for each token
  --prefill KIND    none; short: new threads for each layer; long: waiting threads
  --prefill-ms N    about how long each prefill thread computes (1000)
  --idle-ms N       wait before the prefill (0)
  --patch           move all helpers to the spare CPUs, as a source patch would
  --forever         list the threads, decode until stdin ends, then time
  --serve SOCKET    list the threads, then decode for each request
  --request SOCKET  make one such request
)";

Options parse_options(int argc, char **argv) {
    Options o;
    const std::map<std::string, long *> numbers = {
        {"--tokens", &o.tokens}, {"--warmup-ms", &o.warmup_ms}, {"--host-cpu", &o.host_cpu},
        {"--pool", &o.pool},     {"--helpers", &o.helpers},     {"--sleepers", &o.sleepers},
        {"--busy", &o.busy},     {"--idle-ms", &o.idle_ms},     {"--prefill-ms", &o.prefill_ms}};
    const std::map<std::string, std::string *> words = {{"--route", &o.route},
                                                        {"--prefill", &o.prefill},
                                                        {"--serve", &o.serve},
                                                        {"--request", &o.request}};
    const std::map<std::string, bool *> flags = {{"--off-main", &o.off_main},
                                                 {"--pin-pool", &o.pin_pool},
                                                 {"--layer-threads", &o.layer_threads},
                                                 {"--patch", &o.patch},
                                                 {"--forever", &o.forever}};
    for (int i = 1; i < argc; i++) {
        const std::string name = argv[i];
        if (flags.count(name)) {
            *flags.at(name) = true;
        } else if (numbers.count(name) && i + 1 < argc) {
            *numbers.at(name) = std::strtol(argv[++i], nullptr, 10);
        } else if (words.count(name) && i + 1 < argc) {
            *words.at(name) = argv[++i];
        } else {
            std::fputs(usage, stderr);
            std::exit(2);
        }
    }
    return o;
}
