/* metrics.h: how much a manifest may say about each column, and bounds that are shorter than the values. */
#ifndef CALVE_FORMAT_METRICS_H
#define CALVE_FORMAT_METRICS_H

#include "column/schema.h"
#include "format/writer.h"

typedef struct calve_metrics_mode {
    bool counts;
    size_t bound_length; /* in code points or bytes; 0 for no bounds, SIZE_MAX for whole values */
} calve_metrics_mode;

/* The write.metadata.metrics.* properties. Free it with CALVE_VEC_FREE(&config.chosen). */
typedef struct calve_metrics_config {
    const calve_write_options *options;
    calve_metrics_mode fallback;
    bool limited; /* to the `chosen` fields, as the table is wide */
    calve_ids chosen;
} calve_metrics_config;

CALVE_MUST_USE calve_status calve_metrics_config_init(calve_metrics_config *out,
                                                      const calve_write_options *options,
                                                      const calve_type *schema, calve_error *err);
/* `name` is the field's full name in the table. */
CALVE_MUST_USE calve_status calve_metrics_mode_of(calve_metrics_mode *out, const calve_metrics_config *config,
                                                  int32_t field_id, const char *name, calve_error *err);

/* Both give at most `length` bytes, or code points of `text`, in `arena`. `out->data` is NULL when no such
 * bound exists: every unit of an upper bound is the highest, or the text is not UTF-8. */
CALVE_MUST_USE calve_status calve_bound_below(calve_bytes *out, calve_arena *arena, calve_bytes value,
                                              bool text, size_t length, calve_error *err);
CALVE_MUST_USE calve_status calve_bound_above(calve_bytes *out, calve_arena *arena, calve_bytes value,
                                              bool text, size_t length, calve_error *err);

#endif
