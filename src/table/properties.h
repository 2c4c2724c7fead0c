/* properties.h: which values a table's properties may be given. */
#ifndef CALVE_TABLE_PROPERTIES_H
#define CALVE_TABLE_PROPERTIES_H

#include "column/schema.h"

/* Refuses a reserved key, and a value that a later statement would trip over. Other keys take any text. */
CALVE_MUST_USE calve_status calve_property_check(const char *key, const char *value, const calve_type *schema,
                                                 calve_error *err);
CALVE_MUST_USE calve_status calve_property_format_version(int *out, const char *value, calve_error *err);
/* The end of a key that names a column, or NULL for any other key. */
const char *calve_property_column(const char *key);

#endif
