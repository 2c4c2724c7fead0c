/* route.h: how a MERGE's source rows reach the tasks that need them, without passing through the driver.
 *
 * The source is in pieces, often just one. It takes three rounds, or five:
 *
 *   route   for each piece: sends each row to every share whose key range holds it, or else to a bucket
 *   keys    for each share that such rows may match: sends the hashes of its keys to the buckets
 *   match   for each bucket: passes its rows on to the shares that have their keys
 *   work    for each share: joins its parcels with its files, and reports which rows matched
 *   insert  for each piece: is sent all of it again, and inserts the rows that no share matched
 *
 * Where ranges overlap, a row goes to many shares. A route task allows that until the copies have cost as
 * much as shuffling those shares' keys would, and uses the buckets of exchange.h from then on. */
#ifndef CALVE_OPS_TASKS_ROUTE_H
#define CALVE_OPS_TASKS_ROUTE_H

#include "ops/tasks/exchange.h"
#include "ops/tasks/shares.h"

/* The driver's side */

/* What every route task is told. A share's address is `first_share` and its place in `shares`. */
typedef struct calve_routes {
    uint64_t first_share, first_piece, piece_count;
    calve_bucket_range buckets;
    uint64_t free_bytes; /* of copies, which cost less than two more rounds would */
    calve_packer shares;
    uint64_t target_rows; /* of them all */
} calve_routes;

CALVE_MUST_USE calve_status calve_routes_add_share(calve_routes *routes, const calve_divided_merge *merge,
                                                   const calve_metadata *metadata, const calve_share *share,
                                                   calve_error *err);
/* `share` is the address of a keys task's own. */
void calve_routes_pack(calve_packer *p, const calve_routes *routes, bool with_shares, uint64_t share);

/* What a route task reports, after its sums. */
typedef struct calve_routed {
    uint64_t row_count, fingerprint; /* the latter depends on the rows' order */
    calve_bytes wanted;   /* a bit for each share: whether rows that went to buckets lie in its range */
    calve_bytes extremes; /* of its keys */
} calve_routed;

calve_routed calve_routed_unpack(calve_unpacker *u);
/* Narrows `*scope` to the target rows whose keys lie within those of the pieces. */
CALVE_MUST_USE calve_status calve_route_scope(const calve_expr **scope, const calve_divided_merge *merge,
                                              const calve_routed *pieces, size_t count, calve_error *err);

/* The tasks' side. `brief` is from calve_routes_pack(), and `extra` gets the result. */

CALVE_MUST_USE calve_status calve_route(calve_packer *extra, calve_sender *sender, const calve_env *env,
                                        const calve_divided_merge *merge, uint64_t piece, calve_bytes brief,
                                        calve_error *err);
CALVE_MUST_USE calve_status calve_route_keys(calve_sender *sender, const calve_divided_merge *merge,
                                             const calve_view *view, const calve_snapshot *snapshot,
                                             calve_bytes brief, calve_error *err);

#endif
