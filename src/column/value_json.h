/* value_json.h: default values in the spec's "JSON single-value serialization". */
#ifndef CALVE_COLUMN_VALUE_JSON_H
#define CALVE_COLUMN_VALUE_JSON_H

#include "column/schema.h"

typedef enum { CALVE_INITIAL_DEFAULT, CALVE_WRITE_DEFAULT } calve_default_kind;

static inline const calve_value *calve_field_default(const calve_field *field, calve_default_kind kind) {
    return kind == CALVE_INITIAL_DEFAULT ? field->initial_default : field->write_default;
}

/* The fields that a struct's JSON omits have their own `defaults`, as the spec's "Default values" says. */
CALVE_MUST_USE calve_status calve_default_from_json(calve_value *out, calve_arena *arena,
                                                    const calve_type *type, const json_t *json,
                                                    calve_default_kind defaults, calve_error *err);
CALVE_MUST_USE calve_status calve_default_to_json(json_t **out, const calve_type *type,
                                                  const calve_value *value, calve_default_kind defaults,
                                                  calve_error *err);

/* Takes `value`, even on failure. A NULL one is a failed allocation. */
CALVE_MUST_USE calve_status calve_json_set(json_t *object, const char *key, json_t *value, calve_error *err);

#endif
