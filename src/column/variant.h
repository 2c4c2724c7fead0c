/* variant.h: shows a value in Parquet's Variant encoding as JSON. */
#ifndef CALVE_COLUMN_VARIANT_H
#define CALVE_COLUMN_VARIANT_H

#include "column/type.h"

/* Primitives are spelt as in text.h. The bytes are not trusted. */
CALVE_MUST_USE calve_status calve_variant_format_json(calve_buf *out, calve_bytes metadata, calve_bytes value,
                                                      calve_error *err);

#endif
