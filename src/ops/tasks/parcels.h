/* parcels.h: what the tasks of a MERGE send one another: source rows, or the hashes of a share's keys.
 *
 * A row is known by its id, which is its piece and its place there. Each sender reports a sum for each
 * address, of one digest for every row or hash, and so the sum does not depend on how they were parcelled. A
 * receiver is told the total. It fails if a parcel is missing, doubled, or from an attempt that read other
 * rows. */
#ifndef CALVE_OPS_TASKS_PARCELS_H
#define CALVE_OPS_TASKS_PARCELS_H

#include "base/bitset.h"
#include "base/map.h"
#include "column/rows.h"
#include "ops/tasks/wire.h"

/* The caller's means of moving bytes between tasks. */
typedef struct calve_post {
    /* Gives the next parcel, valid until the next call, or NULL data at the end. */
    calve_status (*receive)(calve_bytes *out, void *self, calve_error *err);
    calve_status (*send)(void *self, uint64_t address, calve_bytes parcel, calve_error *err);
    void *self;
} calve_post;

enum { CALVE_PLACE_BITS = 40 };

/* Source rows on their way. */
typedef struct calve_cargo {
    calve_column rows;
    CALVE_VEC(uint64_t) ids;
    calve_buf digests; /* of 8 bytes each, once it is sealed */
} calve_cargo;

bool calve_cargo_is_full(const calve_cargo *cargo);
CALVE_MUST_USE calve_status calve_cargo_seal(calve_cargo *cargo, calve_error *err);
void calve_cargo_clear(calve_cargo *cargo);
void calve_cargo_free(calve_cargo *cargo);

/* By address. */
typedef CALVE_VEC(uint64_t) calve_sums;

/* Zero it, and set the first member. */
typedef struct calve_sender {
    const calve_post *post;
    calve_sums sums;
    calve_column picked;
    calve_packer parcel;
} calve_sender;

/* An address and a row, as address << 32 | row. */
typedef CALVE_VEC(uint64_t) calve_labels;

/* Both take a sealed cargo. NULL `rows` is all of it. The second sorts and empties `labels`. */
CALVE_MUST_USE calve_status calve_send_rows(calve_sender *s, uint64_t address, const calve_cargo *cargo,
                                            const uint32_t *rows, size_t count, calve_error *err);
CALVE_MUST_USE calve_status calve_send_labelled(calve_sender *s, const calve_cargo *cargo,
                                                calve_labels *labels, calve_error *err);
/* `owner` is the address of the share that has these keys. */
CALVE_MUST_USE calve_status calve_send_hashes(calve_sender *s, uint64_t address, uint64_t owner,
                                              calve_bytes hashes, calve_error *err);
/* Every sender's result opens with its sums, which the driver adds to its own. */
void calve_sender_pack(calve_packer *p, const calve_sender *s);
void calve_sums_add(calve_sums *total, calve_unpacker *u);
void calve_sender_free(calve_sender *s);

/* A task's parcels, which it can read one by one or as rows. Zero it, and set the next three members. */
typedef struct calve_parcels {
    calve_rows rows;
    const calve_post *post;
    uint64_t sum;        /* counts down */
    calve_bytes skipped; /* a bit for each of the piece's rows, or NULL to keep all and note their matches */

    calve_cargo cargo;  /* the last parcel has either this */
    calve_bytes hashes; /* or these */
    uint64_t owner;

    calve_column batch;
    calve_buf mask;
    CALVE_VEC(uint64_t) pending, matched; /* ids */
} calve_parcels;

CALVE_MUST_USE calve_status calve_parcels_open(calve_parcels *parcels, const calve_type *schema,
                                               calve_error *err);
/* Receives and unpacks the next, and gives its bytes, or NULL data once all have come. */
CALVE_MUST_USE calve_status calve_parcels_next(calve_bytes *parcel, calve_parcels *parcels, calve_error *err);
/* Unpacks again one that was received earlier. */
CALVE_MUST_USE calve_status calve_parcels_unpack(calve_parcels *parcels, calve_bytes parcel,
                                                 calve_error *err);
CALVE_MUST_USE calve_status calve_parcels_note(calve_parcels *parcels, const calve_bitset *matched,
                                               calve_error *err);
void calve_parcels_pack_matches(calve_packer *extra, calve_parcels *parcels);
/* Sets the rows that a task reports as matched, in a bitset for each piece. */
CALVE_MUST_USE calve_status calve_matches_read(calve_bitset *pieces, size_t count, calve_bytes extra,
                                               calve_error *err);
void calve_parcels_free(calve_parcels *parcels);

int calve_compare_words(const void *left, const void *right); /* of two uint64_t, for sorting */

#endif
