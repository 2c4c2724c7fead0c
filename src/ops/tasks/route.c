/* route.c: see route.h. Only a key that is a column of the target, and that the manifests bound, narrows
 * anything. With none, every share gets every row. */
#include "ops/tasks/route.h"

#include "base/hash.h"
#include "column/compare.h"
#include "column/serial.h"
#include "ops/modify/join.h"

enum { CHUNK_BYTES = 16 << 20, CHUNK_ROWS = 1 << 20, PLACE_BITS = 40 };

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

calve_status calve_route_add_share(calve_packer *routes, const calve_divided_merge *merge,
                                   const calve_metadata *metadata, const calve_share *share, uint64_t address,
                                   calve_error *err) {
    calve_arena arena = {0};
    calve_entry_list files;
    calve_status st;
    CALVE_CHECK(calve_share_files(&files, &arena, share, metadata, err));
    calve_pack_int(routes, (int64_t)address);
    for (size_t k = 0; k < merge->terms->key_count; k++) {
        const calve_expr *column = bounded_column(merge->terms, k);
        if (!column) continue;
        key_range range = range_of_files(metadata, files, column);
        pack_range(routes, column->type, &range);
    }
    st = calve_packed(routes, err);
done:
    calve_arena_free(&arena);
    return st;
}

calve_status calve_routed_read(calve_routed *out, calve_arena *arena, calve_bytes extra, calve_error *err) {
    calve_unpacker u = {calve_cursor_of(extra), arena};
    out->row_count = (uint64_t)calve_unpack_int(&u);
    out->fingerprint = (uint64_t)calve_unpack_int(&u);
    out->deliveries = calve_unpack_array(&out->delivery_count, &u, sizeof *out->deliveries);
    for (size_t i = 0; i < out->delivery_count; i++) {
        out->deliveries[i].address = (uint64_t)calve_unpack_int(&u);
        out->deliveries[i].checksums = (uint64_t)calve_unpack_int(&u);
    }
    out->extremes = (calve_bytes){u.cursor.pos, calve_cursor_left(&u.cursor)};
    return calve_unpacked(&u, err);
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
    const calve_post *post;
    uint64_t piece, row_count, fingerprint;
    calve_arena arena;
    sorted_key keys[CALVE_MAX_KEYS];
    size_t key_count;
    CALVE_VEC(struct calve_delivery) deliveries; /* each share's, and then the piece's own if it inserts */
    CALVE_VEC(key_range) ranges;                 /* each share's keys in turn */
    size_t share_count;
    calve_column chunk, picked;
    calve_buf scratch;
    calve_packer parcel;
} router;

static calve_status prepare(router *r, const calve_divided_merge *merge, calve_bytes routes,
                            calve_error *err) {
    for (size_t k = 0; k < merge->terms->key_count; k++) {
        if (!bounded_column(merge->terms, k)) continue;
        sorted_key *key = &r->keys[r->key_count++];
        key->type = merge->terms->keys[k].source->type;
        CALVE_TRY(calve_evaluator_new(&key->evaluator, merge->terms->keys[k].source, err));
    }
    calve_unpacker u = {calve_cursor_of(routes)};
    for (; calve_cursor_left(&u.cursor); r->share_count++) {
        CALVE_TRY(
            CALVE_VEC_PUSH(&r->deliveries, (struct calve_delivery){(uint64_t)calve_unpack_int(&u)}, err));
        for (size_t k = 0; k < r->key_count; k++)
            CALVE_TRY(CALVE_VEC_PUSH(&r->ranges, unpack_range(&u, r->keys[k].type), err));
    }
    if (merge->inserts) CALVE_TRY(CALVE_VEC_PUSH(&r->deliveries, (struct calve_delivery){r->piece}, err));
    CALVE_TRY(calve_column_init(&r->chunk, merge->source->schema, err));
    CALVE_TRY(calve_column_init(&r->picked, merge->source->schema, err));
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
    size_t length = r->chunk.length;
    CALVE_TRY(calve_evaluate(&key->values, key->evaluator, &r->chunk, NULL, err));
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

/* NULL `rows` is the whole chunk. */
static calve_status send_rows(router *r, struct calve_delivery *to, const uint32_t *rows, size_t count,
                              calve_error *err) {
    calve_column_clear(&r->picked);
    calve_buf_clear(&r->scratch);
    if (rows) CALVE_TRY(calve_column_append_taken(&r->picked, &r->chunk, rows, count, err));
    CALVE_TRY(calve_column_serialize(&r->scratch, rows ? &r->picked : &r->chunk, err));
    calve_message_begin(&r->parcel, "parcel");
    calve_pack_bytes(&r->parcel, calve_buf_view(&r->scratch));
    calve_pack_int(&r->parcel, (int64_t)(r->piece << PLACE_BITS | r->row_count));
    for (size_t i = 0; i < count; i++) calve_pack_int(&r->parcel, rows ? rows[i] : (int64_t)i);
    to->checksums += calve_message_end(&r->parcel);
    CALVE_TRY(calve_packed(&r->parcel, err));
    return r->post->send(r->post->self, to->address, calve_buf_view(&r->parcel.buf), err);
}

/* Each share gets the rows within its range of whichever key leaves it the fewest. */
static calve_status send_chunk(router *r, calve_error *err) {
    size_t length = r->chunk.length;
    for (size_t k = 0; k < r->key_count; k++) CALVE_TRY(sort_by(&r->keys[k], r, err));
    for (size_t i = 0; i < r->deliveries.count; i++) {
        const uint32_t *rows = NULL;
        size_t count = length;
        for (size_t k = 0; i < r->share_count && k < r->key_count; k++) {
            const key_range *range = &r->ranges.items[i * r->key_count + k];
            size_t first = rank_of(&r->keys[k], &range->lower, !range->lower.valid);
            size_t end =
                range->upper.valid ? CALVE_MAX(rank_of(&r->keys[k], &range->upper, true), first) : length;
            if (end - first >= count) continue;
            rows = r->keys[k].order.items + first;
            count = end - first;
        }
        if (count) CALVE_TRY(send_rows(r, &r->deliveries.items[i], rows, count, err));
    }
    CALVE_TRY(calve_row_hashes(&r->scratch, &r->chunk, err));
    for (size_t i = 0; i < length; i++)
        r->fingerprint =
            calve_hash_word(r->fingerprint + calve_load_le64(r->scratch.data + i * sizeof(uint64_t)));
    r->row_count += length;
    calve_column_clear(&r->chunk);
    return CALVE_OK;
}

static void pack_routed(calve_packer *p, const router *r) {
    size_t count = 0;
    for (size_t i = 0; i < r->deliveries.count; i++) count += r->deliveries.items[i].checksums != 0;
    calve_pack_int(p, (int64_t)r->row_count);
    calve_pack_int(p, (int64_t)r->fingerprint);
    calve_pack_int(p, (int64_t)count);
    for (size_t i = 0; i < r->deliveries.count; i++) {
        if (!r->deliveries.items[i].checksums) continue;
        calve_pack_int(p, (int64_t)r->deliveries.items[i].address);
        calve_pack_int(p, (int64_t)r->deliveries.items[i].checksums);
    }
    for (size_t k = 0; k < r->key_count; k++) pack_range(p, r->keys[k].type, &r->keys[k].extremes);
}

calve_status calve_route(calve_packer *extra, const calve_env *env, const calve_divided_merge *merge,
                         uint64_t piece, calve_bytes routes, const calve_post *post, calve_error *err) {
    router r = {post, piece};
    calve_column *batch;
    calve_status st;
    CALVE_CHECK(prepare(&r, merge, routes, err));
    do {
        CALVE_CHECK(calve_env_check(env, err));
        CALVE_CHECK(calve_rows_next(&batch, merge->source, err));
        if (batch) CALVE_CHECK(calve_column_append_range(&r.chunk, batch, 0, batch->length, err));
        bool is_full = r.chunk.length >= CHUNK_ROWS || calve_column_size(&r.chunk) >= CHUNK_BYTES;
        if (r.chunk.length && (is_full || !batch)) CALVE_CHECK(send_chunk(&r, err));
    } while (batch);
    pack_routed(extra, &r);
done:
    for (size_t k = 0; k < r.key_count; k++) {
        calve_evaluator_free(r.keys[k].evaluator);
        CALVE_VEC_FREE(&r.keys[k].order);
    }
    CALVE_VEC_FREE(&r.deliveries);
    CALVE_VEC_FREE(&r.ranges);
    calve_column_free(&r.chunk);
    calve_column_free(&r.picked);
    calve_buf_free(&r.scratch);
    calve_buf_free(&r.parcel.buf);
    calve_arena_free(&r.arena);
    return st;
}

static uint64_t place_of(uint64_t row) {
    return row & ((UINT64_C(1) << PLACE_BITS) - 1);
}

static calve_status open_parcel(calve_parcels *p, calve_bytes parcel, calve_error *err) {
    calve_unpacker u;
    CALVE_TRY(calve_message_open(&u, NULL, parcel, "parcel", err));
    p->checksums -= calve_message_checksum(parcel);
    CALVE_TRY(calve_column_deserialize(&p->received, calve_unpack_bytes(&u), err));
    CALVE_TRY(calve_buf_resize(&p->mask, p->received.length, err));
    uint64_t first = (uint64_t)calve_unpack_int(&u);
    for (size_t i = 0; i < p->received.length; i++) {
        uint64_t row = first + (uint64_t)calve_unpack_int(&u), place = place_of(row);
        p->mask.data[i] = place / 8 >= p->skipped.size || !(p->skipped.data[place / 8] >> place % 8 & 1);
        if (!p->skipped.data) CALVE_TRY(CALVE_VEC_PUSH(&p->pending, row, err));
    }
    CALVE_TRY(calve_unpacked(&u, err));
    return calve_column_append_masked(&p->batch, &p->received, p->mask.data, err);
}

static calve_status next_parcel(calve_column **batch, calve_rows *rows, calve_error *err) {
    calve_parcels *p = (calve_parcels *)rows;
    for (calve_column_clear(&p->batch); !p->batch.length;) {
        calve_bytes parcel;
        CALVE_TRY(p->post->receive(&parcel, p->post->self, err));
        if (!parcel.data && !p->checksums) return CALVE_OK;
        if (!parcel.data)
            return calve_error_set(
                err, CALVE_VERIFY_FAILED,
                "MERGE: a task did not get the source rows that were sent to it: a parcel was lost or "
                "doubled, or the source gave other rows when it was read again");
        CALVE_TRY(open_parcel(p, parcel, err));
    }
    *batch = &p->batch;
    return CALVE_OK;
}

calve_status calve_parcels_open(calve_parcels *p, const calve_type *schema, calve_error *err) {
    static const calve_rows_ops ops = {.next = next_parcel};
    p->rows = (calve_rows){&ops, schema};
    CALVE_TRY(calve_column_init(&p->received, schema, err));
    return calve_column_init(&p->batch, schema, err);
}

calve_status calve_parcels_note(calve_parcels *p, const calve_bitset *matched, calve_error *err) {
    if (p->skipped.data) return CALVE_OK;
    assert(matched->size == p->pending.count);
    for (size_t i = 0; i < p->pending.count; i++)
        if (calve_bitset_get(matched, i)) CALVE_TRY(CALVE_VEC_PUSH(&p->matched, p->pending.items[i], err));
    p->pending.count = 0;
    return CALVE_OK;
}

static int compare_rows(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* As runs, each a gap and a length. */
void calve_parcels_pack_matches(calve_packer *extra, calve_parcels *p) {
    CALVE_VEC_SORT(&p->matched, compare_rows);
    const uint64_t *rows = p->matched.items;
    for (size_t first = 0, end = 0; first < p->matched.count; first = end) {
        do end++;
        while (end < p->matched.count && rows[end] == rows[end - 1] + 1);
        calve_pack_int(extra, (int64_t)(rows[first] - (first ? rows[first - 1] + 1 : 0)));
        calve_pack_int(extra, (int64_t)(end - first));
    }
}

calve_status calve_matches_read(calve_bitset *pieces, size_t count, calve_bytes extra, calve_error *err) {
    calve_unpacker u = {calve_cursor_of(extra)};
    for (uint64_t row = 0, length; calve_cursor_left(&u.cursor); row += length) {
        row += (uint64_t)calve_unpack_int(&u);
        length = calve_unpack_below(&u, UINT64_C(1) << PLACE_BITS);
        uint64_t piece = row >> PLACE_BITS;
        calve_unpack_require(&u, piece < count && place_of(row) + length <= pieces[piece].size);
        if (u.status == CALVE_OK) calve_bitset_fill(&pieces[piece], place_of(row), length, true);
    }
    return calve_unpacked(&u, err);
}

void calve_parcels_free(calve_parcels *p) {
    calve_column_free(&p->received);
    calve_column_free(&p->batch);
    calve_buf_free(&p->mask);
    CALVE_VEC_FREE(&p->pending);
    CALVE_VEC_FREE(&p->matched);
}
