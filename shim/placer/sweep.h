/* One look at every thread. Runs on our own thread, which calls these without the lock. */
#pragma once

#include <stdbool.h>

/* NULL, or why the threads cannot be read. */
const char *sweep_open(void);
void sweep_close(void);
/* Samples the threads, decides and applies. True if the next sweep should come soon. */
bool sweep_run(void);
/* Takes in the threads that are not in the table yet, to be placed at once or after the
 * next sweep. */
void sweep_adopt(bool at_once);
/* Whether the program's last thread ended without telling us. */
bool sweep_is_orphan(void);
