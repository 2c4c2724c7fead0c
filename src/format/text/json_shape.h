/* json_shape.h: everything that was seen in one place of many JSON values, and the type that holds it all. */
#ifndef CALVE_FORMAT_TEXT_JSON_SHAPE_H
#define CALVE_FORMAT_TEXT_JSON_SHAPE_H

#include "base/map.h"
#include "format/text/evidence.h"
#include "format/text/json_lexer.h"
#include "format/text/syntax.h"

/* Start from zero. */
typedef struct calve_shape {
    unsigned kinds; /* a bit for each calve_json_kind */
    uint64_t first; /* the offset at which its key was first seen, which orders the fields */
    bool is_typed;  /* a column whose type is known, and so is not looked into */
    bool has_plain_key;
    calve_evidence evidence;
    calve_map members;           /* of objects, to shapes */
    struct calve_shape *element; /* of arrays */
    struct calve_shape *value;   /* in place of `members`, once they are too many for a struct */
} calve_shape;

/* Notes the members of the row whose opening brace was just taken. */
CALVE_MUST_USE calve_status calve_shape_note_row(calve_shape *rows, calve_json_lexer *lexer,
                                                 const calve_text_file *file, const calve_text_chunk *chunk,
                                                 calve_error *err);
CALVE_MUST_USE calve_status calve_shape_merge_rows(calve_shape *rows, const calve_shape *more,
                                                   calve_error *err);
CALVE_MUST_USE calve_status calve_shape_columns(const calve_type **out, calve_text_file *file,
                                                const calve_shape *rows, calve_error *err);
void calve_shape_clear(calve_shape *shape);

#endif
