/* moment.h: dates, times and timestamps on one scale, and as Spark reads and writes them. */
#ifndef CALVE_EXPR_MOMENT_H
#define CALVE_EXPR_MOMENT_H

#include "column/scalar.h"
#include "expr/node.h"

#define CALVE_NANOS_PER_SECOND INT64_C(1000000000)
#define CALVE_SECONDS_PER_DAY INT64_C(86400)

/* An instant, or a reading of a wall clock. */
typedef struct calve_moment {
    int64_t seconds;
    int32_t nanos; /* 0 to 999,999,999 */
    bool instant;
} calve_moment;

/* For a date, a time or a timestamp. Storing floors, and is false if the result is out of range. */
calve_moment calve_moment_of(const calve_type *type, int64_t value);
CALVE_MUST_USE bool calve_moment_store(calve_value *out, const calve_type *type, calve_moment moment,
                                       const calve_zone *zone);
calve_moment calve_moment_wall_clock(calve_moment moment, const calve_zone *zone);

/* A year, then as much as is given of month, day, hour, minute, second and fraction, then an offset. For a
 * time of day, from the hour on. As in Spark, the offset counts only if `type` is an instant. */
CALVE_MUST_USE bool calve_moment_parse(calve_moment *out, const calve_type *type, calve_bytes text);
/* By a pattern such as "dd/MM/yyyy HH:mm". CALVE_UNSUPPORTED names a letter that is not handled. */
CALVE_MUST_USE calve_status calve_moment_parse_as(calve_moment *out, calve_bytes text, calve_bytes pattern,
                                                  calve_error *err);
/* Such as 2024-03-01 10:00:00.5, on the zone's wall clock. */
CALVE_MUST_USE calve_status calve_moment_format(calve_buf *out, const calve_type *type, int64_t value,
                                                const calve_zone *zone, calve_error *err);

#endif
