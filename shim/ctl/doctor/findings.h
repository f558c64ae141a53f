/* The doctor's rules: pure functions from symptoms to findings. docs/doctor.md lists them. */
#pragma once

#include "shim/ctl/doctor/symptoms.h"

enum { FINDING_LIMIT = 128 };

struct finding {
    const char *id;
    pid_t pid;      /* 0 if it concerns the machine */
    double loss;    /* a rough share of the speed, good only for the order */
    char *evidence; /* with the figure that shows it */
    char *advice;   /* a sentence that leads to `fix` */
    char *fix;      /* a command */
};

struct findings {
    struct finding list[FINDING_LIMIT];
    size_t count;
};

bool findings_engine_is_idle(const struct engine_symptoms *engine);
/* These keep the findings worst first. `engine` may be NULL, for "no engine is busy". */
void findings_add_engine(struct findings *findings, const struct machine_symptoms *system,
                         const struct engine_symptoms *engine);
void findings_add_machine(struct findings *findings, const struct machine_symptoms *system);
