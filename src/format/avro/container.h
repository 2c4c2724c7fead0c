/* container.h: Avro's object container file: a header, then compressed blocks of records. */
#ifndef CALVE_FORMAT_AVRO_CONTAINER_H
#define CALVE_FORMAT_AVRO_CONTAINER_H

#include "base/cursor.h"
#include "format/avro/known.h"
#include "format/codec.h"
#include "storage/io.h"

enum { CALVE_AVRO_SYNC_BYTES = 16 };

typedef struct calve_avro_block {
    calve_range range; /* of its compressed bytes */
    uint64_t first_row, row_count;
} calve_avro_block;

/* It lives in an arena, and borrows the file. Failures leave the file's name to the caller. */
typedef struct calve_avro_file {
    calve_file *file;
    calve_props metadata;
    calve_avro_node *root;
    calve_codec codec;
    uint8_t sync[CALVE_AVRO_SYNC_BYTES];
    const calve_avro_block *blocks; /* none is empty */
    size_t block_count;
    uint64_t row_count;
} calve_avro_file;

/* Reads the header, and walks from marker to marker to find the blocks. `known` may be NULL. */
CALVE_MUST_USE calve_status calve_avro_file_open(calve_avro_file *out, calve_arena *arena, calve_file *file,
                                                 calve_avro_known *known, calve_error *err);

/* Space for one block at a time. */
typedef struct calve_avro_scratch {
    calve_buf packed, plain;
} calve_avro_scratch;
/* `*out` points into `scratch`. */
CALVE_MUST_USE calve_status calve_avro_load_block(calve_cursor *out, calve_avro_scratch *scratch,
                                                  const calve_avro_file *avro, size_t index,
                                                  calve_error *err);
/* CALVE_CORRUPT if bytes remain after a block's last record. */
CALVE_MUST_USE calve_status calve_avro_end_block(const calve_cursor *c, calve_error *err);
void calve_avro_scratch_free(calve_avro_scratch *scratch);

/* Calls `visit` once for each record, in order, with the cursor at its start. */
typedef calve_status (*calve_avro_record_fn)(void *context, calve_cursor *c, calve_error *err);
CALVE_MUST_USE calve_status calve_avro_each_record(const calve_avro_file *avro, calve_avro_record_fn visit,
                                                   void *context, calve_error *err);

/* As the header spells it, or NULL for one that Avro lacks. */
const char *calve_avro_codec_name(calve_codec codec);

#endif
