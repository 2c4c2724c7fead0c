/* mapping.h: a table's schema.name-mapping.default, which gives ids to the fields of a file that has none. */
#ifndef CALVE_FORMAT_MAPPING_H
#define CALVE_FORMAT_MAPPING_H

#include "base/arena.h"

/* One field. The fields in a list are called "element", and those in a map "key" and "value". */
typedef struct calve_mapping {
    int32_t id;                             /* or CALVE_NO_ID */
    const struct calve_mapped_name *inside; /* every name of every field in it, sorted */
    size_t inside_count;
} calve_mapping;

/* The result is a root without an id. A name that leads to two fields is CALVE_CORRUPT. */
CALVE_MUST_USE calve_status calve_mapping_parse(const calve_mapping **out, calve_arena *arena,
                                                const char *json, calve_error *err);
const calve_mapping *calve_mapping_child(const calve_mapping *parent, const char *name); /* NULL for NULL */

#endif
