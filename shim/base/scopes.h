/* The order in which the loader searches objects for a symbol, found without its lock. */
#pragma once

#include <link.h>

/* The index of the first of `maps` among the global objects, or else among `caller` and its needs;
 * or -1. `caller` and any of `maps` may be NULL. Call it between objects_begin_reading and
 * objects_end_reading. */
int scopes_choose(const struct link_map *caller, const struct link_map *const *maps, int count);
