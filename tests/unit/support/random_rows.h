/* random_rows.h: schemas and batches that follow from a seed. They fail the test if memory runs out. */
#ifndef CALVE_TEST_RANDOM_ROWS_H
#define CALVE_TEST_RANDOM_ROWS_H

#include "column/column.h"

#define RANDOM_KIND(kind) (1u << (kind))
enum {
    RANDOM_V3_KINDS = RANDOM_KIND(CALVE_UNKNOWN) | RANDOM_KIND(CALVE_TIMESTAMP_NS) |
                      RANDOM_KIND(CALVE_TIMESTAMPTZ_NS) | RANDOM_KIND(CALVE_GEOMETRY) |
                      RANDOM_KIND(CALVE_GEOGRAPHY) | RANDOM_KIND(CALVE_VARIANT)
};

/* `field_count` fields, nested up to `depth` further levels, with ids from 1. `excluded` is a set of
 * RANDOM_KIND()s. Unknown appears only as an optional field of the schema itself. */
const calve_type *random_schema(calve_arena *arena, uint64_t *seed, size_t field_count, unsigned depth,
                                uint32_t excluded);
/* One optional field of every kind that is not excluded, named after the kind. */
const calve_type *random_schema_of_every_kind(calve_arena *arena, uint64_t *seed, uint32_t excluded);

/* Initialises `out` with `count` rows of any type. Optional fields hold no, some or only NULLs, and values
 * include the extremes, NaN, -0.0 and empty strings and lists. Each leaf has at most `distinct` values, or
 * any number for 0. Keys do not repeat within a map. */
void random_rows(calve_column *out, const calve_type *type, uint64_t *seed, size_t count, unsigned distinct);

#endif
