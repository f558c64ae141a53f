/* Protects the code that Inductor generates from an OpenMP default that we have lowered. */
#pragma once

#include "shim/runtimes/adapter.h"

/* The counts to which no OpenMP default may be lowered, since Inductor may come to use it. */
struct avoided_counts inductor_avoided_counts(void);
/* Guards the object if it is generated code. */
void inductor_guard(const struct loaded *loaded);
/* The program has set its count itself, so a count that it has is no longer of our making. */
void inductor_note_own_count(void);
