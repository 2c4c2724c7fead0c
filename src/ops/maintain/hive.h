/* hive.h: the partition values that folders such as day=2025-03-01 give to the files below them. */
#ifndef CALVE_OPS_MAINTAIN_HIVE_H
#define CALVE_OPS_MAINTAIN_HIVE_H

#include "table/metadata.h"

/* The value in the last folder of `path` that is named after the column, if there is one. */
CALVE_MUST_USE calve_status calve_hive_value(calve_value *out, bool *is_given, calve_arena *arena,
                                             const char *path, const calve_field *column, calve_error *err);

typedef struct calve_hive_filter {
    struct calve_hive_term {
        const calve_field *column;
        calve_value value;
    } * terms;
    size_t count;
} calve_hive_filter;

/* `text` is spelled as the folders are, and names columns that the table has identity partitions of. */
CALVE_MUST_USE calve_status calve_hive_filter_parse(calve_hive_filter *out, calve_arena *arena,
                                                    const char *text, const calve_metadata *metadata,
                                                    calve_error *err);
/* Values are compared in the column's type. A path without such a folder is CALVE_INVALID. */
CALVE_MUST_USE calve_status calve_hive_filter_test(bool *out, calve_arena *arena,
                                                   const calve_hive_filter *filter, const char *path,
                                                   calve_error *err);

#endif
