/* Looks for compute runtimes and for callers of GPU functions in what the program has loaded. Call
 * without the lock: these call the loader. */
#pragma once

/* In the program and the libraries that it is linked to. */
void opened_attach_program(void);
/* In a library that the program has opened, and those that it needs. Changes dlerror. */
void opened_attach(void *handle);
/* After a dlclose that unloaded something. */
void opened_prune(void);
