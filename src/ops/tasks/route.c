/* route.c: see route.h. Only a key that is a column of the target, and that the manifests bound, narrows
 * anything. With none, every share's range holds every row. */
#include "ops/tasks/route.h"

#include "base/hash.h"
#include "column/compare.h"

#define MOST_FILE_ROWS (INT64_C(1) << 36) /* so that sums of claimed counts cannot overflow */

/* A NULL end is open. */
typedef struct {
    calve_value lower, upper;
} key_range;

/* The column whose bounds are those of a key, or NULL. NULL and NaN lie outside bounds, so keys that match
 * them have none. */
static const calve_expr *bounded_column(const calve_join_terms *terms, size_t index) {
    const calve_expr *key = terms->keys[index].target;
    if (key->op == CALVE_OP_CAST && key->type->kind == CALVE_LONG && key->args[0]->type->kind == CALVE_INT)
        key = key->args[0];
    bool is_ordered = !terms->keys[index].matches_null && !calve_type_is_nested(key->type) &&
                      !calve_type_is_floating(key->type);
    return is_ordered && key->op == CALVE_OP_COLUMN && key->field_id < CALVE_ID_FIRST_RESERVED ? key : NULL;
}

static void widen(key_range *range, const calve_type *type, key_range by, bool is_first) {
    if (is_first || !by.lower.valid ||
        (range->lower.valid && calve_value_compare(type, &by.lower, &range->lower) < 0))
        range->lower = by.lower;
    if (is_first || !by.upper.valid ||
        (range->upper.valid && calve_value_compare(type, &by.upper, &range->upper) > 0))
        range->upper = by.upper;
}

static void pack_range(calve_packer *p, const calve_type *type, const key_range *range) {
    calve_pack_value(p, type, &range->lower);
    calve_pack_value(p, type, &range->upper);
}

static key_range unpack_range(calve_unpacker *u, const calve_type *type) {
    key_range range = {calve_unpack_value(u, type)};
    range.upper = calve_unpack_value(u, type);
    return range;
}

static key_range range_of_files(const calve_metadata *metadata, calve_entry_list files,
                                const calve_expr *column) {
    key_range range = {0};
    for (size_t i = 0, seen = 0; i < files.count; i++) {
        calve_facts facts = calve_entry_facts(metadata, &files.items[i], column->field_id, column->type);
        for (size_t k = 0; k < facts.transform_count; k++)
            if (facts.transforms[k].transform.kind == CALVE_IDENTITY) facts.range = facts.transforms[k].range;
        if (!facts.range.no_ordinary)
            widen(&range, column->type, (key_range){facts.range.lower, facts.range.upper}, !seen++);
    }
    return range;
}

calve_status calve_routes_add_share(calve_routes *routes, const calve_divided_merge *merge,
                                    const calve_metadata *metadata, const calve_share *share,
                                    calve_error *err) {
    calve_arena arena = {0};
    calve_entry_list files;
    calve_status st;
    CALVE_CHECK(calve_share_files(&files, &arena, share, metadata, err));
    int64_t rows = 0;
    for (size_t i = 0; i < files.count; i++)
        rows += CALVE_MIN(CALVE_MAX(files.items[i].record_count, 0), MOST_FILE_ROWS);
    routes->target_rows += (uint64_t)rows;
    calve_pack_int(&routes->shares, rows);
    for (size_t k = 0; k < merge->terms->key_count; k++) {
        const calve_expr *column = bounded_column(merge->terms, k);
        if (!column) continue;
        key_range range = range_of_files(metadata, files, column);
        pack_range(&routes->shares, column->type, &range);
    }
    st = calve_packed(&routes->shares, err);
done:
    calve_arena_free(&arena);
    return st;
}

void calve_routes_pack(calve_packer *p, const calve_routes *routes, bool with_shares, uint64_t share) {
    const uint64_t numbers[] = {with_shares ? routes->first_share : share,
                                routes->first_piece,
                                routes->piece_count,
                                routes->buckets.first,
                                routes->buckets.count,
                                routes->free_bytes};
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) calve_pack_int(p, (int64_t)numbers[i]);
    if (with_shares) calve_pack_raw(p, calve_buf_view(&routes->shares.buf));
}

static calve_routes unpack_routes(calve_unpacker *u) {
    calve_routes routes = {0};
    uint64_t *const numbers[] = {&routes.first_share, &routes.first_piece, &routes.piece_count,
                                 &routes.buckets.first, &routes.buckets.count};
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) *numbers[i] = calve_unpack_below(u, INT32_MAX);
    routes.free_bytes = (uint64_t)calve_unpack_int(u);
    calve_unpack_require(u, routes.piece_count && routes.buckets.count);
    return routes;
}

calve_routed calve_routed_unpack(calve_unpacker *u) {
    calve_routed routed = {(uint64_t)calve_unpack_int(u)};
    routed.fingerprint = (uint64_t)calve_unpack_int(u);
    routed.wanted = calve_unpack_bytes(u);
    routed.extremes = (calve_bytes){u->cursor.pos, calve_cursor_left(&u->cursor)};
    return routed;
}

static calve_status add_bound(const calve_expr **scope, const calve_expr_builder *b, calve_op op,
                              const calve_expr *key, const calve_value *bound, calve_error *err) {
    const calve_expr *args[] = {key, NULL}, *test;
    CALVE_TRY(calve_expr_literal(&args[1], b, key->type, bound, err));
    CALVE_TRY(calve_expr_apply(&test, b, op, args, 2, err));
    return calve_both(scope, b, *scope, test, err);
}

calve_status calve_route_scope(const calve_expr **scope, const calve_divided_merge *merge,
                               const calve_routed *pieces, size_t count, calve_error *err) {
    const calve_join_terms *terms = merge->terms;
    key_range ranges[CALVE_MAX_KEYS] = {0};
    for (size_t i = 0; i < count; i++) {
        calve_unpacker u = {calve_cursor_of(pieces[i].extremes)};
        for (size_t k = 0; k < terms->key_count; k++) {
            if (!bounded_column(terms, k)) continue;
            key_range own = unpack_range(&u, terms->keys[k].target->type);
            if (own.lower.valid) widen(&ranges[k], terms->keys[k].target->type, own, !ranges[k].lower.valid);
        }
        CALVE_TRY(calve_unpacked(&u, err));
    }
    for (size_t k = 0; k < terms->key_count; k++) {
        if (!ranges[k].lower.valid) continue;
        CALVE_TRY(
            add_bound(scope, merge->builder, CALVE_OP_GE, terms->keys[k].target, &ranges[k].lower, err));
        CALVE_TRY(
            add_bound(scope, merge->builder, CALVE_OP_LE, terms->keys[k].target, &ranges[k].upper, err));
    }
    return CALVE_OK;
}

typedef struct {
    const calve_type *type;
    calve_evaluator *evaluator;
    const calve_column *values; /* of the chunk */
    CALVE_VEC(uint32_t) order;  /* its rows by those values, NULL first */
    key_range extremes;
} sorted_key;

typedef struct {
    uint64_t target_rows;
    bool was_met, is_wanted; /* by any row; by one that went to a bucket */
    const uint32_t *rows;    /* of the chunk, that its range holds; NULL is all */
    size_t count;
} destination;

typedef struct {
    calve_sender *sender;
    const calve_divided_merge *merge;
    calve_routes routes;
    uint64_t piece, row_count, fingerprint;
    calve_arena arena;
    sorted_key keys[CALVE_MAX_KEYS];
    size_t key_count;
    CALVE_VEC(destination) shares;
    CALVE_VEC(key_range) ranges;  /* each share's keys in turn */
    double key_bytes, copy_bytes; /* what shuffling the shares that were met would cost, and copies have */
    calve_cargo chunk;
} router;

static calve_status prepare(router *r, calve_bytes brief, calve_error *err) {
    const calve_divided_merge *merge = r->merge;
    for (size_t k = 0; k < merge->terms->key_count; k++) {
        if (!bounded_column(merge->terms, k)) continue;
        sorted_key *key = &r->keys[r->key_count++];
        key->type = merge->terms->keys[k].source->type;
        CALVE_TRY(calve_evaluator_new(&key->evaluator, merge->terms->keys[k].source, err));
    }
    calve_unpacker u = {calve_cursor_of(brief)};
    for (r->routes = unpack_routes(&u); calve_cursor_left(&u.cursor);) {
        destination share = {(uint64_t)calve_unpack_int(&u)};
        CALVE_TRY(CALVE_VEC_PUSH(&r->shares, share, err));
        for (size_t k = 0; k < r->key_count; k++)
            CALVE_TRY(CALVE_VEC_PUSH(&r->ranges, unpack_range(&u, r->keys[k].type), err));
    }
    CALVE_TRY(calve_column_init(&r->chunk.rows, merge->source->schema, err));
    return calve_unpacked(&u, err);
}

/* How many rows sort before `bound`, or with `inclusive` no later than it. */
static size_t rank_of(const sorted_key *key, const calve_value *bound, bool inclusive) {
    size_t low = 0;
    for (size_t high = key->values->length; low < high;) {
        size_t middle = low + (high - low) / 2;
        calve_value value = calve_column_get(key->values, key->order.items[middle]);
        if (calve_value_compare(key->type, &value, bound) < inclusive)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static calve_status sort_by(sorted_key *key, router *r, calve_error *err) {
    size_t length = r->chunk.rows.length;
    CALVE_TRY(calve_evaluate(&key->values, key->evaluator, &r->chunk.rows, NULL, err));
    CALVE_TRY(CALVE_VEC_RESERVE(&key->order, length, err));
    CALVE_TRY(calve_sort_rows(key->order.items, length, &(calve_sort_key){key->values}, 1, err));
    size_t nulls = calve_column_null_count(key->values);
    if (nulls == length) return CALVE_OK;
    key_range own, found = {calve_column_get(key->values, key->order.items[nulls]),
                            calve_column_get(key->values, key->order.items[length - 1])};
    CALVE_TRY(calve_value_copy(&own.lower, &r->arena, key->type, &found.lower, err));
    CALVE_TRY(calve_value_copy(&own.upper, &r->arena, key->type, &found.upper, err));
    widen(&key->extremes, key->type, own, !key->extremes.lower.valid);
    return CALVE_OK;
}

/* A share gets the rows within its range of whichever key leaves it the fewest. */
static void choose_rows(destination *share, const router *r, size_t index) {
    size_t length = r->chunk.rows.length;
    share->rows = NULL;
    share->count = length;
    for (size_t k = 0; k < r->key_count; k++) {
        const key_range *range = &r->ranges.items[index * r->key_count + k];
        size_t first = rank_of(&r->keys[k], &range->lower, !range->lower.valid);
        size_t end =
            range->upper.valid ? CALVE_MAX(rank_of(&r->keys[k], &range->upper, true), first) : length;
        if (end - first >= share->count) continue;
        share->rows = r->keys[k].order.items + first;
        share->count = end - first;
    }
}

/* Through a bucket a row travels twice, so only further copies count. Each piece has its part of the budget.
 */
static bool choose_buckets(router *r) {
    double sent = 0, length = (double)r->chunk.rows.length;
    for (size_t i = 0; i < r->shares.count; i++) {
        destination *share = &r->shares.items[i];
        choose_rows(share, r, i);
        sent += (double)share->count;
        if (share->count && !share->was_met) r->key_bytes += (double)share->target_rows * sizeof(uint64_t);
        share->was_met |= share->count > 0;
    }
    if (!r->merge->terms->key_count || sent <= 2 * length) return false;
    r->copy_bytes += (sent / length - 2) * (double)calve_column_size(&r->chunk.rows);
    return r->copy_bytes * (double)r->routes.piece_count >
           CALVE_MAX(r->key_bytes, (double)r->routes.free_bytes);
}

static calve_status send_chunk(router *r, calve_error *err) {
    calve_cargo *chunk = &r->chunk;
    size_t length = chunk->rows.length;
    for (size_t i = 0; i < length; i++)
        CALVE_TRY(CALVE_VEC_PUSH(&chunk->ids, r->piece << CALVE_PLACE_BITS | (r->row_count + i), err));
    CALVE_TRY(calve_cargo_seal(chunk, err));
    for (size_t k = 0; k < r->key_count; k++) CALVE_TRY(sort_by(&r->keys[k], r, err));
    bool by_hash = choose_buckets(r);
    if (by_hash) CALVE_TRY(calve_exchange_rows(r->sender, r->routes.buckets, r->merge->terms, chunk, err));
    for (size_t i = 0; i < r->shares.count; i++) {
        destination *share = &r->shares.items[i];
        share->is_wanted |= share->count && by_hash;
        if (share->count && !by_hash)
            CALVE_TRY(
                calve_send_rows(r->sender, r->routes.first_share + i, chunk, share->rows, share->count, err));
    }
    if (r->merge->inserts)
        CALVE_TRY(calve_send_rows(r->sender, r->routes.first_piece + r->piece, chunk, NULL, length, err));
    for (size_t i = 0; i < length; i++)
        r->fingerprint += calve_load_le64(chunk->digests.data + i * sizeof(uint64_t));
    r->row_count += length;
    calve_cargo_clear(chunk);
    return CALVE_OK;
}

static calve_status pack_routed(calve_packer *p, router *r, calve_error *err) {
    size_t size = (r->shares.count + 7) / 8;
    uint8_t *wanted = CALVE_ARENA_NEW(&r->arena, uint8_t, size);
    CALVE_TRY(calve_allocated(wanted, err));
    for (size_t i = 0; i < r->shares.count; i++)
        wanted[i / 8] |= (uint8_t)(r->shares.items[i].is_wanted << i % 8);
    calve_sender_pack(p, r->sender);
    calve_pack_int(p, (int64_t)r->row_count);
    calve_pack_int(p, (int64_t)r->fingerprint);
    calve_pack_bytes(p, (calve_bytes){wanted, size});
    for (size_t k = 0; k < r->key_count; k++) pack_range(p, r->keys[k].type, &r->keys[k].extremes);
    return CALVE_OK;
}

calve_status calve_route(calve_packer *extra, calve_sender *sender, const calve_env *env,
                         const calve_divided_merge *merge, uint64_t piece, calve_bytes brief,
                         calve_error *err) {
    router r = {sender, merge, .piece = piece};
    calve_column *batch;
    calve_status st;
    CALVE_CHECK(prepare(&r, brief, err));
    do {
        CALVE_CHECK(calve_env_check(env, err));
        CALVE_CHECK(calve_rows_next(&batch, merge->source, err));
        if (batch) CALVE_CHECK(calve_column_append_range(&r.chunk.rows, batch, 0, batch->length, err));
        if (r.chunk.rows.length && (!batch || calve_cargo_is_full(&r.chunk)))
            CALVE_CHECK(send_chunk(&r, err));
    } while (batch);
    st = pack_routed(extra, &r, err);
done:
    for (size_t k = 0; k < r.key_count; k++) {
        calve_evaluator_free(r.keys[k].evaluator);
        CALVE_VEC_FREE(&r.keys[k].order);
    }
    CALVE_VEC_FREE(&r.shares);
    CALVE_VEC_FREE(&r.ranges);
    calve_cargo_free(&r.chunk);
    calve_arena_free(&r.arena);
    return st;
}

calve_status calve_route_keys(calve_sender *sender, const calve_divided_merge *merge, const calve_view *view,
                              const calve_snapshot *snapshot, calve_bytes brief, calve_error *err) {
    calve_unpacker u = {calve_cursor_of(brief)};
    calve_routes routes = unpack_routes(&u);
    CALVE_TRY(calve_unpacked(&u, err));
    return calve_exchange_keys(sender, routes.buckets, routes.first_share, merge->terms, view, snapshot, err);
}
