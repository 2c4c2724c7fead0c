/* shuffle.c: deals rows into a fixed number of buckets, and deals again, by another hash, each bucket that
 * turns out too large. So a row is written once for every hundredfold by which its side exceeds memory.
 *
 * Rows wait until there are enough to give every bucket a piece that is worth a write and an index entry. */
#include "storage/shuffle.h"

#include <pthread.h>

#include "base/mem.h"
#include "column/rows.h"
#include "storage/buckets.h"

enum { PIECE_BYTES = 16 << 10, FEWEST_BUCKETS = 16, MOST_BUCKETS = 128, LARGEST_ROOM = 1 << 30 };

typedef struct {
    const calve_type *type; /* NULL until rows come */
    calve_column waiting;
    calve_buckets *buckets; /* likewise */
} shuffled_side;

struct calve_shuffle {
    const calve_env *env;
    size_t key_count, room, bucket_count;
    unsigned depth;
    pthread_mutex_t lock;
    calve_arena arena;
    shuffled_side sides[2];
};

struct calve_part {
    calve_shuffle *shuffle;
    size_t bucket;
    struct {
        size_t next;
        calve_column batch, piece;
    } sides[2];
};

calve_status calve_shuffle_new(calve_shuffle **out, const calve_env *env, size_t key_count,
                               calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_shuffle, 1), err));
    size_t room = CALVE_MIN(calve_mem_share() / calve_pool_slots(env->pool) + 1, (size_t)LARGEST_ROOM);
    size_t affordable = CALVE_MAX(room / 4 / PIECE_BYTES, (size_t)FEWEST_BUCKETS);
    **out = (calve_shuffle){env, key_count, room, CALVE_MIN(affordable, (size_t)MOST_BUCKETS)};
    pthread_mutex_init(&(*out)->lock, NULL);
    return CALVE_OK;
}

void calve_shuffle_free(calve_shuffle *shuffle) {
    if (!shuffle) return;
    for (size_t i = 0; i < CALVE_COUNT(shuffle->sides); i++) {
        calve_column_free(&shuffle->sides[i].waiting);
        calve_buckets_free(shuffle->sides[i].buckets);
    }
    calve_arena_free(&shuffle->arena);
    pthread_mutex_destroy(&shuffle->lock);
    calve_free(shuffle);
}

static calve_status start_side(calve_shuffle *s, shuffled_side *side, const calve_column *const *columns,
                               size_t count, calve_error *err) {
    calve_field *fields = CALVE_ARENA_NEW(&s->arena, calve_field, count);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < count; i++) {
        fields[i] = (calve_field){CALVE_NO_ID, "", calve_type_copy(&s->arena, columns[i]->type)};
        CALVE_TRY(calve_allocated(fields[i].type, err));
    }
    CALVE_TRY(calve_allocated(side->type = calve_type_nested(&s->arena, CALVE_STRUCT, fields, count), err));
    CALVE_TRY(calve_buckets_new(&side->buckets, s->env, s->bucket_count, err));
    calve_buckets_reseed(side->buckets, s->depth);
    return CALVE_OK;
}

/* Pointers to the first `count` children. */
static const calve_column **list_children(const calve_column *batch, size_t count) {
    const calve_column **children = CALVE_NEW(const calve_column *, count);
    for (size_t i = 0; children && i < count; i++) children[i] = &batch->children[i];
    return children;
}

/* It frees `rows`. */
static calve_status deal(const calve_shuffle *s, const shuffled_side *side, calve_column *rows,
                         calve_error *err) {
    if (!rows->length) return CALVE_OK;
    const calve_column **keys = list_children(rows, s->key_count);
    calve_status st =
        keys ? calve_buckets_add(side->buckets, rows, keys, s->key_count, 0, err) : calve_error_nomem(err);
    calve_free((void *)keys);
    calve_column_free(rows);
    return st;
}

static size_t worth_dealing(const calve_shuffle *s) {
    return s->bucket_count * PIECE_BYTES;
}

/* Adds to the waiting rows, and moves them to `full` if they are now enough. */
static calve_status enqueue(calve_column *full, calve_shuffle *s, shuffled_side *side,
                            const calve_column *const *columns, size_t count, calve_span rows,
                            calve_error *err) {
    calve_column *waiting = &side->waiting;
    if (!side->buckets) CALVE_TRY(start_side(s, side, columns, count, err));
    if (!waiting->type) CALVE_TRY(calve_column_init(waiting, side->type, err));
    for (size_t i = 0; i < count; i++)
        CALVE_TRY(calve_column_append_range(&waiting->children[i], columns[i], rows.first, rows.count, err));
    CALVE_TRY(calve_column_extend(waiting, NULL, rows.count, err));
    if (calve_column_size(waiting) < worth_dealing(s)) return CALVE_OK;
    *full = *waiting;
    *waiting = (calve_column){0};
    return CALVE_OK;
}

calve_status calve_shuffle_add(calve_shuffle *shuffle, calve_shuffle_side side,
                               const calve_column *const *columns, size_t count, calve_error *err) {
    shuffled_side *own = &shuffle->sides[side];
    size_t length = columns[0]->length, size = 1;
    for (size_t i = 0; i < count; i++) size += calve_column_size(columns[i]);
    size_t step = length * (worth_dealing(shuffle) / 2) / size + 1;
    for (size_t first = 0; first < length; first += step) {
        calve_column full = {0};
        pthread_mutex_lock(&shuffle->lock);
        calve_status st = enqueue(&full, shuffle, own, columns, count,
                                  (calve_span){first, CALVE_MIN(step, length - first)}, err);
        if (st != CALVE_OK) calve_column_free(&own->waiting); /* other threads must not add to half a row */
        pthread_mutex_unlock(&shuffle->lock);
        CALVE_TRY(st);
        CALVE_TRY(deal(shuffle, own, &full, err));
    }
    return CALVE_OK;
}

size_t calve_part_room(const calve_part *part) {
    return part->shuffle->room;
}

calve_status calve_part_next(const calve_column **batch, calve_part *part, calve_shuffle_side side,
                             calve_error *err) {
    const shuffled_side *from = &part->shuffle->sides[side];
    calve_column *rows = &part->sides[side].batch, *piece = &part->sides[side].piece;
    size_t *next = &part->sides[side].next;
    size_t end = from->buckets ? calve_buckets_pieces(from->buckets, part->bucket) : 0;
    *batch = NULL;
    if (*next == end) {
        *next = 0;
        return CALVE_OK;
    }
    CALVE_TRY(calve_env_check(part->shuffle->env, err));
    if (!rows->type) CALVE_TRY(calve_column_init(rows, from->type, err));
    if (!piece->type) CALVE_TRY(calve_column_init(piece, from->type, err));
    calve_column_clear(rows);
    do {
        uint64_t tag;
        CALVE_TRY(calve_buckets_read(piece, &tag, from->buckets, part->bucket, (*next)++, err));
        CALVE_TRY(calve_column_append_range(rows, piece, 0, piece->length, err));
    } while (*next < end && rows->length < calve_batch_rows(rows, CALVE_BATCH_ROWS));
    *batch = rows;
    return CALVE_OK;
}

static void free_batches(calve_part *part) {
    for (size_t i = 0; i < CALVE_COUNT(part->sides); i++) {
        calve_column_free(&part->sides[i].batch);
        calve_column_free(&part->sides[i].piece);
    }
}

static calve_status copy_side(calve_shuffle *to, calve_part *from, calve_shuffle_side side,
                              calve_error *err) {
    for (;;) {
        const calve_column *batch, **columns;
        CALVE_TRY(calve_part_next(&batch, from, side, err));
        if (!batch) return deal(to, &to->sides[side], &to->sides[side].waiting, err);
        CALVE_TRY(calve_allocated(columns = list_children(batch, batch->child_count), err));
        calve_status st = calve_shuffle_add(to, side, columns, batch->child_count, err);
        calve_free((void *)columns);
        CALVE_TRY(st);
    }
}

/* The memory that a bucket's held rows will take. */
static uint64_t weight_of(const calve_shuffle *s, size_t bucket) {
    calve_bucket_size size = calve_buckets_size(s->sides[CALVE_HELD].buckets, bucket);
    return calve_held_bytes(size.bytes, size.rows);
}

typedef struct {
    calve_shuffle *shuffle;
    uint64_t weight; /* of all its buckets */
    calve_part_fn visit;
    void *context;
} tour;

static calve_status visit_bucket(void *context, size_t bucket, unsigned slot, calve_error *err) {
    const tour *t = context;
    calve_shuffle *s = t->shuffle;
    uint64_t weight = weight_of(s, bucket);
    if (!weight) return CALVE_OK;
    calve_part part = {s, bucket};
    tour inner = {NULL, weight, t->visit, t->context};
    calve_status st;
    /* If the last deal took next to nothing off this bucket, it has a few keys, and another would not help.
     */
    if (weight <= s->room || t->weight - weight <= s->room) {
        st = t->visit(t->context, &part, slot, err);
        goto done;
    }
    CALVE_CHECK(calve_shuffle_new(&inner.shuffle, s->env, s->key_count, err));
    inner.shuffle->depth = s->depth + 1;
    inner.shuffle->bucket_count = (size_t)CALVE_MIN(weight / s->room * 5 / 4 + 2, s->bucket_count);
    CALVE_CHECK(copy_side(inner.shuffle, &part, CALVE_HELD, err));
    CALVE_CHECK(copy_side(inner.shuffle, &part, CALVE_PASSING, err));
    free_batches(&part);
    for (size_t i = 0; i < inner.shuffle->bucket_count; i++) CALVE_CHECK(visit_bucket(&inner, i, slot, err));
done:
    free_batches(&part);
    calve_shuffle_free(inner.shuffle);
    return st;
}

calve_status calve_shuffle_run(calve_shuffle *shuffle, const char *step, calve_part_fn visit, void *context,
                               calve_error *err) {
    if (!shuffle->sides[CALVE_HELD].buckets) return CALVE_OK;
    for (size_t i = 0; i < CALVE_COUNT(shuffle->sides); i++)
        CALVE_TRY(deal(shuffle, &shuffle->sides[i], &shuffle->sides[i].waiting, err));
    tour t = {shuffle, 0, visit, context};
    for (size_t i = 0; i < shuffle->bucket_count; i++) t.weight += weight_of(shuffle, i);
    return calve_env_run(shuffle->env, step, shuffle->bucket_count, visit_bucket, &t, err);
}
