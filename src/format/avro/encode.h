/* encode.h: writing an Avro container, a value at a time.
 *
 * Running out of memory is remembered and reported at the end of the record, so that the code that spells a
 * record reads as a list of its fields. */
#ifndef CALVE_FORMAT_AVRO_ENCODE_H
#define CALVE_FORMAT_AVRO_ENCODE_H

#include "format/avro/container.h"

typedef struct calve_avro_encoder {
    calve_sink *sink;
    calve_codec codec;
    int level;
    uint8_t sync[CALVE_AVRO_SYNC_BYTES];
    calve_buf block, packed;
    int64_t block_rows, row_count;
    bool out_of_memory;
} calve_avro_encoder;

/* Writes the header for records called `name`. It borrows `sink`, and is safe to free after a failure. */
CALVE_MUST_USE calve_status calve_avro_encoder_open(calve_avro_encoder *e, calve_sink *sink,
                                                    const calve_type *schema, const char *name,
                                                    const calve_props *metadata, calve_codec codec, int level,
                                                    calve_error *err);
CALVE_MUST_USE calve_status calve_avro_end_record(calve_avro_encoder *e, calve_error *err);
/* Finishes the sink too. */
CALVE_MUST_USE calve_status calve_avro_encoder_finish(calve_avro_encoder *e, calve_error *err);
void calve_avro_encoder_free(calve_avro_encoder *e);

/* Also an int, and the count before a run of items. An array or map ends with a count of 0. */
void calve_avro_put_long(calve_avro_encoder *e, int64_t value);
void calve_avro_put_bytes(calve_avro_encoder *e, calve_bytes bytes);
/* The branch of an optional field, and nothing for any other. */
void calve_avro_put_presence(calve_avro_encoder *e, const calve_field *field, bool present);
/* A primitive that is present. A decimal too wide for its type is CALVE_INVALID. */
CALVE_MUST_USE calve_status calve_avro_put_value(calve_avro_encoder *e, const calve_field *field,
                                                 const calve_value *value, calve_error *err);

#endif
