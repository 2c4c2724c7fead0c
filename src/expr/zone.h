/* zone.h: time zones, which turn instants into wall-clock times and back. A NULL zone is UTC. */
#ifndef CALVE_EXPR_ZONE_H
#define CALVE_EXPR_ZONE_H

#include "base/arena.h"

typedef struct calve_zone calve_zone;

/* "UTC" (which gives NULL), an offset such as "+05:30" or "GMT-8", or a name in the system's zone database
 * such as "Europe/Paris". Anything else is CALVE_INVALID. */
CALVE_MUST_USE calve_status calve_zone_load(const calve_zone **out, calve_arena *arena, const char *name,
                                            calve_error *err);
/* Just the names that need no database: Z, UTC, +05:30, -0800, GMT+1. Gives seconds east of UTC. */
CALVE_MUST_USE bool calve_zone_parse_offset(int32_t *out, calve_bytes text);

/* Both take seconds since 1970 and give seconds east of UTC. A wall-clock time that is skipped or repeated
 * takes the offset from before the change, as in Java. */
int32_t calve_zone_offset(const calve_zone *zone, int64_t instant);
int32_t calve_zone_local_offset(const calve_zone *zone, int64_t wall_clock);

#endif
