/* Learns of the loaded objects, and offers each one once, after those that it needs, to the compute
 * runtimes and to the GPU hooks. Call without the lock: these call the loader.
 *
 * A hook on dlopen would change whose RUNPATH it searches. So a library is learnt of when the
 * program asks its handle for a symbol. By then it and all that it needs have run their
 * constructors, and the handle keeps them loaded. */
#pragma once

/* Everything that was loaded with the program. */
void opened_attach_program(void);
/* A library that the program has opened, and all that it needs. Changes dlerror. */
void opened_attach(void *handle);
/* After a dlclose that unloaded something. */
void opened_prune(void);
