/* names.h: finds the field that a name in a file means: the exact one, else the only one that differs in case
 * alone, else the only one that differs in case, spaces, hyphens and underscores. */
#ifndef CALVE_FORMAT_TEXT_NAMES_H
#define CALVE_FORMAT_TEXT_NAMES_H

#include "column/type.h"

/* Looks at every field. NULL if there is none. */
const calve_field *calve_text_match(const calve_type *fields, calve_bytes name);

/* For matching each column of a wide file: the fields, chained by a hash of their loosest spelling. */
typedef struct calve_text_names {
    const calve_type *fields;
    uint32_t *first, *next; /* a field's index + 1, or 0 */
} calve_text_names;

CALVE_MUST_USE calve_status calve_text_names_index(calve_text_names *out, calve_arena *arena,
                                                   const calve_type *fields, calve_error *err);
const calve_field *calve_text_names_find(const calve_text_names *names, calve_bytes name);

#endif
