/* syntax.h: what CSV and JSON each do for the stream that reads a file in parallel chunks. */
#ifndef CALVE_FORMAT_TEXT_SYNTAX_H
#define CALVE_FORMAT_TEXT_SYNTAX_H

#include "format/text/input.h"
#include "format/text/settings.h"

typedef struct calve_text_file {
    const calve_env *env;
    calve_arena arena;
    calve_text_settings settings;
    calve_text_format format;
    calve_text_input input;
    uint64_t start, end; /* of the records */
    void *self;          /* the syntax's own, in the arena */
} calve_text_file;

/* Whole records, as calve_text_input_read() leaves them. A syntax may overwrite them. */
typedef struct calve_text_chunk {
    calve_buf bytes, scratch[2];
    uint64_t offset;
} calve_text_chunk;

static inline uint64_t calve_chunk_offset(const calve_text_chunk *chunk, const uint8_t *at) {
    return chunk->offset + (uint64_t)(at - chunk->bytes.data);
}

typedef struct calve_text_syntax {
    /* Sets `self`, and narrows `start` and `end` to the records. */
    calve_status (*begin)(calve_text_file *file, calve_error *err);
    /* How many bytes make whole records, of text that starts with one and has more after it. */
    size_t (*cut)(const calve_text_file *file, calve_bytes text);
    /* Gathers evidence in one of the pool's slots. */
    calve_status (*survey)(const calve_text_file *file, calve_text_chunk *chunk, unsigned slot,
                           calve_error *err);
    /* The columns, after every chunk was surveyed. Their ids do not matter. */
    calve_status (*settle)(const calve_type **out, calve_text_file *file, calve_error *err);
    /* Appends the rows. */
    calve_status (*read)(calve_column *batch, const calve_text_file *file, calve_text_chunk *chunk,
                         calve_error *err);
} calve_text_syntax;

extern const calve_text_syntax calve_csv_syntax, calve_json_syntax;

#endif
