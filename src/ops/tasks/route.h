/* route.h: how a MERGE's source rows reach the tasks that need them, without passing through the driver.
 *
 * The source is in pieces, often just one. It takes three rounds:
 *
 *   route   for each piece: sends each row, in parcels, to every share whose key range holds it
 *   work    for each share: joins its parcels with its files, and reports which rows matched
 *   insert  for each piece: is sent all of it again, and inserts the rows that no share matched
 *
 * A row is known by its piece and its place there. A task is told the sum of its parcels' checksums, so it
 * fails if one is missing, doubled, or from an attempt that read the source differently. */
#ifndef CALVE_OPS_TASKS_ROUTE_H
#define CALVE_OPS_TASKS_ROUTE_H

#include "ops/tasks/shares.h"

/* The caller's means of moving bytes between tasks. */
typedef struct calve_post {
    /* Gives the next parcel, valid until the next call, or NULL data at the end. */
    calve_status (*receive)(calve_bytes *out, void *self, calve_error *err);
    calve_status (*send)(void *self, uint64_t address, calve_bytes parcel, calve_error *err);
    void *self;
} calve_post;

/* The driver's side */

/* Appends a share's address and key ranges to the list that every route task gets. */
CALVE_MUST_USE calve_status calve_route_add_share(calve_packer *routes, const calve_divided_merge *merge,
                                                  const calve_metadata *metadata, const calve_share *share,
                                                  uint64_t address, calve_error *err);

/* What a route task reports. */
typedef struct calve_routed {
    uint64_t row_count, fingerprint; /* the latter depends on the rows' order */
    struct calve_delivery {
        uint64_t address, checksums;
    } * deliveries;
    size_t delivery_count;
    calve_bytes extremes; /* of its keys */
} calve_routed;

CALVE_MUST_USE calve_status calve_routed_read(calve_routed *out, calve_arena *arena, calve_bytes extra,
                                              calve_error *err);
/* Narrows `*scope` to the target rows whose keys lie within those of the pieces. */
CALVE_MUST_USE calve_status calve_route_scope(const calve_expr **scope, const calve_divided_merge *merge,
                                              const calve_routed *pieces, size_t count, calve_error *err);
/* Sets the rows that a work task reports as matched, in a bitset for each piece. */
CALVE_MUST_USE calve_status calve_matches_read(calve_bitset *pieces, size_t count, calve_bytes extra,
                                               calve_error *err);

/* The tasks' side */

/* Sends the whole source, and packs a calve_routed in `extra`. A piece's own address is its number. */
CALVE_MUST_USE calve_status calve_route(calve_packer *extra, const calve_env *env,
                                        const calve_divided_merge *merge, uint64_t piece, calve_bytes routes,
                                        const calve_post *post, calve_error *err);

/* A task's parcels, as rows. Zero it, and set the first four members. */
typedef struct calve_parcels {
    calve_rows rows;
    const calve_post *post;
    uint64_t checksums;  /* counts down */
    calve_bytes skipped; /* a bit for each of the piece's rows, or NULL to keep all and note their matches */

    calve_column received, batch;
    calve_buf mask;
    CALVE_VEC(uint64_t) pending, matched; /* rows, by piece and place */
} calve_parcels;

CALVE_MUST_USE calve_status calve_parcels_open(calve_parcels *parcels, const calve_type *schema,
                                               calve_error *err);
CALVE_MUST_USE calve_status calve_parcels_note(calve_parcels *parcels, const calve_bitset *matched,
                                               calve_error *err);
/* For calve_matches_read(). */
void calve_parcels_pack_matches(calve_packer *extra, calve_parcels *parcels);
void calve_parcels_free(calve_parcels *parcels);

#endif
