/* Asks CUDA's driver which GPU the calling thread launches on. Call without the lock. */
#pragma once

#include <stddef.h>

/* Its PCI address; empty if there is no such driver, or the thread has no context. */
void device_find_address(char *address, size_t size);
