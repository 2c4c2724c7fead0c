/* field_index.h: finding a field of a wide struct without looking at the others.
 *
 * A struct that has no index gives the same answers, so one that is put together by hand needs none. */
#ifndef CALVE_COLUMN_FIELD_INDEX_H
#define CALVE_COLUMN_FIELD_INDEX_H

#include "column/type.h"

/* Indexes a wide struct, whose names and ids are final at every depth, and leaves any other type as it is.
 * Gives `type`, or NULL if that is NULL or memory runs out. */
CALVE_MUST_USE const calve_type *calve_type_indexed(calve_type *type, calve_arena *arena);

typedef struct calve_field_span {
    size_t first, end;
} calve_field_span;

/* The direct fields outside of which none has this id or encloses a field that does. */
calve_field_span calve_fields_near_id(const calve_type *type, int32_t id);
/* The direct fields that have this name in any ASCII case, in order: the first after NULL, and NULL after the
 * last. */
const calve_field *calve_next_namesake(const calve_type *type, calve_bytes name, const calve_field *after);
/* Whether another direct field has exactly its name, as those of a query's result or of struct(a, a) may. */
bool calve_field_has_twin(const calve_type *type, const calve_field *field);

#endif
