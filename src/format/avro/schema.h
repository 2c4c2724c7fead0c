/* schema.h: Avro schemas, and their Iceberg meaning by the spec's Appendix A. */
#ifndef CALVE_FORMAT_AVRO_SCHEMA_H
#define CALVE_FORMAT_AVRO_SCHEMA_H

#include "column/schema.h"

typedef enum calve_avro_kind {
    CALVE_AVRO_NULL,
    CALVE_AVRO_BOOLEAN,
    CALVE_AVRO_INT,
    CALVE_AVRO_LONG,
    CALVE_AVRO_FLOAT,
    CALVE_AVRO_DOUBLE,
    CALVE_AVRO_BYTES,
    CALVE_AVRO_STRING,
    CALVE_AVRO_FIXED,
    CALVE_AVRO_ENUM,
    CALVE_AVRO_RECORD,
    CALVE_AVRO_ARRAY,
    CALVE_AVRO_MAP,  /* also an array of pairs with that logical type, which has the same bytes */
    CALVE_AVRO_UNION /* other than of one type and perhaps null: it can only be skipped */
} calve_avro_kind;

/* One place in a schema. A named type is expanded at each use, so no node is shared. */
typedef struct calve_avro_node {
    const char *name;
    int32_t id; /* or CALVE_NO_ID */
    calve_avro_kind kind;
    uint8_t branches; /* of the union that it is in: 0 for none, 1 if alone there, and 2 if beside null */
    uint8_t branch;   /* its own */
    bool is_variant;
    bool is_millis;                   /* a time or timestamp in milliseconds */
    bool is_uuid_text;                /* a string that says it spells a UUID */
    bool is_empty;                    /* its values take no bytes */
    size_t size;                      /* of a fixed */
    const calve_type *type;           /* of a primitive, or NULL if Iceberg has none for it */
    size_t count;                     /* of children or symbols */
    struct calve_avro_node *children; /* fields, the element, the key and value, or branches */
    const calve_bytes *symbols;
} calve_avro_node;

/* The root must be a record. */
CALVE_MUST_USE calve_status calve_avro_schema_parse(calve_avro_node **out, calve_arena *arena,
                                                    calve_bytes json, calve_error *err);
/* For messages. */
calve_type_label calve_avro_node_label(const calve_avro_node *node);

/* Appends the JSON of a record called `name`, with the fields and ids of `schema`. */
CALVE_MUST_USE calve_status calve_avro_schema_format(calve_buf *out, const calve_type *schema,
                                                     const char *name, calve_error *err);

#endif
