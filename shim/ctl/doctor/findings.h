/* The doctor's rules: pure functions from symptoms to findings. docs/commands.md lists them. */
#pragma once

#include "shim/ctl/doctor/remedy.h"

enum { FINDING_LIMIT = 128 };

struct finding {
    const char *id;
    pid_t pid;            /* 0 if it concerns the machine */
    double loss;          /* a rough share of the speed, good only for the order */
    const char *evidence; /* with the figure that shows it */
    struct remedy remedy;
    uint64_t service; /* whose workers it stands for */
};

struct findings {
    struct finding list[FINDING_LIMIT];
    size_t count;
};

/* These keep the findings worst first. Of a service's findings of one kind, the worst is kept.
 * `engine` may be NULL, for "no engine is busy". */
void findings_add_engine(struct findings *findings, const struct machine_symptoms *system,
                         const struct engine_symptoms *engine);
/* For any engine, busy or not. */
void findings_add_service(struct findings *findings, const struct engine_symptoms *engine);
void findings_add_machine(struct findings *findings, const struct machine_symptoms *system);
/* The engine's worst finding. Its id is NULL if the engine is idle or nothing is wrong. */
struct finding findings_worst(const struct machine_symptoms *system,
                              const struct engine_symptoms *engine);
