/* known.h: Avro schemas that were parsed already, by their text.
 *
 * A table's manifests repeat a few schemas, and parsing one costs more than decoding a small manifest. */
#ifndef CALVE_FORMAT_AVRO_KNOWN_H
#define CALVE_FORMAT_AVRO_KNOWN_H

#include "format/avro/schema.h"

/* Any number of threads may share it. */
typedef struct calve_avro_known calve_avro_known;

/* It lasts as long as the arena. */
CALVE_MUST_USE calve_status calve_avro_known_new(calve_avro_known **out, calve_arena *arena,
                                                 calve_error *err);
/* As calve_avro_schema_parse(), but `*out` may be shared: it must not be changed, and needs both `known` and
 * `arena` to last. `known` may be NULL. */
CALVE_MUST_USE calve_status calve_avro_known_parse(calve_avro_node **out, calve_avro_known *known,
                                                   calve_arena *arena, calve_bytes json, calve_error *err);

#endif
