/* decode.h: Avro's binary encoding, read from untrusted bytes. Each reader returns false if they are bad. */
#ifndef CALVE_FORMAT_AVRO_DECODE_H
#define CALVE_FORMAT_AVRO_DECODE_H

#include "base/cursor.h"
#include "format/avro/schema.h"

CALVE_MUST_USE static inline bool calve_avro_get_bytes(calve_bytes *out, calve_cursor *c) {
    int64_t size;
    return calve_cursor_zigzag(&size, c) && calve_cursor_take(out, c, (uint64_t)size);
}

/* Reads the branch of a node that is in a union, and nothing of any other. */
CALVE_MUST_USE static inline bool calve_avro_get_presence(bool *present, calve_cursor *c,
                                                          const calve_avro_node *node) {
    *present = node->kind != CALVE_AVRO_NULL;
    if (!node->branches) return true;
    int64_t branch;
    if (!calve_cursor_zigzag(&branch, c)) return false;
    *present &= branch == node->branch;
    return (uint64_t)branch < node->branches;
}

/* The number of items in the next run of an array or map; 0 at its end. */
CALVE_MUST_USE bool calve_avro_get_run(size_t *count, calve_cursor *c, const calve_avro_node *node);
/* A whole value, with its branch. */
CALVE_MUST_USE bool calve_avro_skip(calve_cursor *c, const calve_avro_node *node);

/* How one node is read as one field. */
typedef struct calve_avro_binding {
    const calve_avro_node *node;
    const calve_field *field;                  /* NULL if the node is skipped */
    size_t index;                              /* of `field` among its siblings */
    int64_t factor;                            /* from the stored unit of time to the field's */
    const struct calve_avro_binding *children; /* one for each child of the node */
    const size_t *absent;                      /* the indexes of a struct's fields that the node lacks */
    size_t absent_count;
    uint8_t *uuid; /* room for the last value, where text is read as a UUID */
} calve_avro_binding;

/* Whether the primitive `type` can be read from `node`. */
bool calve_avro_can_read(const calve_avro_node *node, const calve_type *type);
/* Matches a record to a struct at every depth, by id. With `by_name`, a node that has no id goes by its name.
 * Types that disagree are CALVE_CORRUPT, and the message names the field. */
CALVE_MUST_USE calve_status calve_avro_bind(calve_avro_binding *out, calve_arena *arena,
                                            const calve_avro_node *record, const calve_type *schema,
                                            bool by_name, calve_error *err);
/* A primitive that is present, in its field's type. It borrows from the cursor or the node, or from the
 * binding until its next value. */
CALVE_MUST_USE bool calve_avro_get_value(calve_value *out, calve_cursor *c,
                                         const calve_avro_binding *binding);
/* CALVE_CORRUPT, naming the node whose bytes were bad. */
calve_status calve_avro_bad_value(const calve_avro_node *node, calve_error *err);

/* Reads a nested field that is present. */
typedef calve_status (*calve_avro_nested_fn)(void *context, calve_cursor *c,
                                             const calve_avro_binding *binding, calve_error *err);
/* Reads one record into a value for each field. A nested field goes to `nested`, and its value tells only
 * whether it was there. A required field that is NULL or absent is CALVE_CORRUPT. */
CALVE_MUST_USE calve_status calve_avro_get_record(calve_value *values, calve_cursor *c,
                                                  const calve_avro_binding *record,
                                                  calve_avro_nested_fn nested, void *context,
                                                  calve_error *err);

#endif
