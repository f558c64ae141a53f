/* One run of a load command against a server that is started for it, and stopped afterwards. */
#pragma once

#include "shim/ctl/measure/trial.h"

struct server {
    const char *command; /* for a shell */
    int port;            /* on loopback */
};

/* `options.prepare` is for the server, and the trial is the load's. This exits with a message if
 * the port is taken, or if the server ends or never listens. No server is left, however placectl
 * ends. */
struct trial server_run(struct server server, char **load, struct trial_options options);
