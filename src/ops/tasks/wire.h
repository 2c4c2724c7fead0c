/* wire.h: the bytes that pass between a driver and its tasks. Only the release that wrote them reads them.
 *
 * A message is its kind, the release, a body and a checksum. Both ends remember a failure and then do
 * nothing, so that a run of fields needs one check. */
#ifndef CALVE_OPS_TASKS_WIRE_H
#define CALVE_OPS_TASKS_WIRE_H

#include "base/cursor.h"
#include "column/column.h"
#include "table/manifest.h"

typedef struct calve_packer {
    calve_buf buf;
    bool failed; /* memory ran out */
} calve_packer;

void calve_pack_int(calve_packer *p, int64_t value);
void calve_pack_raw(calve_packer *p, calve_bytes bytes);
void calve_pack_bytes(calve_packer *p, calve_bytes bytes); /* NULL stays NULL */
void calve_pack_text(calve_packer *p, const char *text);   /* likewise */
void calve_pack_value(calve_packer *p, const calve_type *type, const calve_value *value);
/* It opens with the path, as text. */
void calve_pack_entry(calve_packer *p, const calve_metadata *metadata, const calve_entry *entry);
void calve_pack_entries(calve_packer *p, const calve_metadata *metadata, const calve_entries *entries);
CALVE_MUST_USE calve_status calve_pack_column(calve_packer *p, const calve_column *column, calve_error *err);
CALVE_MUST_USE calve_status calve_packed(const calve_packer *p, calve_error *err);

/* What it gives borrows from the message, or lives in the arena. */
typedef struct calve_unpacker {
    calve_cursor cursor;
    calve_arena *arena;
    calve_status status;
} calve_unpacker;

int64_t calve_unpack_int(calve_unpacker *u);
size_t calve_unpack_below(calve_unpacker *u, size_t limit);
calve_bytes calve_unpack_bytes(calve_unpacker *u);
const char *calve_unpack_text(calve_unpacker *u);
const char *calve_unpack_name(calve_unpacker *u); /* text that is never NULL */
calve_value calve_unpack_value(calve_unpacker *u, const calve_type *type);
/* A count of things that follow, each of a byte or more. */
size_t calve_unpack_count(calve_unpacker *u);
/* The same, with zeroed room for them. After a failure the count is 0. */
void *calve_unpack_array(size_t *count, calve_unpacker *u, size_t item_size);
void calve_unpack_entry(calve_entry *e, calve_unpacker *u, const calve_metadata *metadata);
calve_entry_list calve_unpack_entries(calve_unpacker *u, const calve_metadata *metadata);
/* Replaces the contents of `column`, which has the type that was packed. */
CALVE_MUST_USE calve_status calve_unpack_column(calve_column *column, calve_unpacker *u, calve_error *err);
void calve_unpack_require(calve_unpacker *u, bool is_sound);
/* A column travels without its type, and each process derives that from the sources that it is given. This is
 * a hash of the names and types, by which they find out if they disagree. */
uint64_t calve_shape_of(const calve_type *type);
/* `what` opens the message. */
CALVE_MUST_USE calve_status calve_require_shape(const calve_type *type, uint64_t expected, const char *what,
                                                calve_error *err);
CALVE_MUST_USE calve_status calve_unpacked(const calve_unpacker *u, calve_error *err);

/* `kind` is "task", "result" or "parcel". Beginning empties the packer. */
void calve_message_begin(calve_packer *p, const char *kind);
void calve_message_end(calve_packer *p);
CALVE_MUST_USE calve_status calve_message_open(calve_unpacker *out, calve_arena *arena, calve_bytes message,
                                               const char *kind, calve_error *err);

#endif
