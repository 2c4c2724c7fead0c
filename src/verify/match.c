/* match.c: every row becomes a mark, its hash and its place. The marks are spread over partitions that fit a
 * core's cache, by way of a temporary file when they do not fit in memory, and each partition is counted. */
#include "verify/match.h"

#include "column/compare.h"
#include "storage/buckets.h"
#include "storage/sorter.h"
#include "verify/tally.h"

enum { MAX_PARTITIONS = 256, PARTITION_MARKS = 16384, BYTES_PER_MARK = 40 };

/* A place numbers the positions of the left set's files and then the right's, each from a multiple of 64. */
typedef struct {
    uint64_t hash, place;
} mark;
typedef CALVE_VEC(mark) marks;

typedef struct {
    uint64_t hash;
    uint32_t count[2]; /* on each side; both 0 in a free cell */
} cell;

typedef struct {
    calve_buf hashes;
    calve_column spilled;
    CALVE_VEC(cell) cells;
    marks uneven;
    marks partitions[MAX_PARTITIONS];
} worker;

typedef struct {
    calve_file_rows *rows;
    uint64_t first_place;
} source;

typedef struct {
    const calve_view *view;
    const calve_type *columns;
    CALVE_VEC(source) sources;
    uint64_t right_places; /* where they start */
    calve_bitset single;   /* the places of rows that have no partner */
    worker *workers;
    size_t worker_count, partition_count;
    calve_buckets *buckets; /* or NULL */
    const calve_type *spilled_type;
} matching;

static calve_status keep_mark(const matching *m, worker *w, mark item, calve_error *err) {
    marks *partition = &w->partitions[item.hash >> 56 & (m->partition_count - 1)];
    return CALVE_VEC_PUSH(partition, item, err);
}

typedef struct {
    const matching *matching;
    worker *worker;
    uint64_t first_place;
} marking;

static calve_status spill_marks(const marking *k, const calve_entry_reader *reader, calve_error *err) {
    calve_column *batch = &k->worker->spilled, *hashes = &batch->children[0], *places = &batch->children[1];
    size_t length = reader->batch.length, size = length * sizeof(uint64_t);
    calve_column_clear(batch);
    CALVE_TRY(calve_buf_append(&hashes->values, k->worker->hashes.data, size, err));
    CALVE_TRY(calve_buf_append(&places->values, reader->positions.items, size, err));
    for (size_t i = 0; i < length; i++) CALVE_VALUES(places, uint64_t)[i] += k->first_place;
    batch->length = hashes->length = places->length = length;
    return calve_buckets_add(k->matching->buckets, batch, (const calve_column *[]){hashes}, 1, 0, err);
}

static calve_status mark_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    const marking *k = context;
    CALVE_TRY(calve_row_hashes(&k->worker->hashes, &reader->batch, err));
    if (k->matching->buckets) return spill_marks(k, reader, err);
    const uint64_t *hashes = (const uint64_t *)(void *)k->worker->hashes.data;
    for (size_t i = 0; i < reader->batch.length; i++)
        CALVE_TRY(keep_mark(k->matching, k->worker,
                            (mark){hashes[i], k->first_place + reader->positions.items[i]}, err));
    return CALVE_OK;
}

static calve_status mark_file(void *context, size_t index, unsigned slot, calve_error *err) {
    const matching *m = context;
    const source *from = &m->sources.items[index];
    marking k = {m, &m->workers[slot], from->first_place};
    if (m->buckets && !k.worker->spilled.type)
        CALVE_TRY(calve_column_init(&k.worker->spilled, m->spilled_type, err));
    calve_pool *pool = m->sources.count < m->worker_count ? m->view->env->pool : NULL;
    return calve_file_rows_visit(from->rows, m->view, m->columns, pool, mark_batch, &k, err);
}

static cell *find_cell(const worker *w, uint64_t hash) {
    size_t mask = w->cells.count - 1, at = hash & mask;
    while (w->cells.items[at].hash != hash && (w->cells.items[at].count[0] | w->cells.items[at].count[1]))
        at = (at + 1) & mask;
    return &w->cells.items[at];
}

static int later_place_first(const void *left, const void *right) {
    const mark *a = left, *b = right;
    return (a->place < b->place) - (a->place > b->place);
}

static calve_status count_marks(const matching *m, worker *w, size_t partition, calve_error *err) {
    size_t total = 0, size = 2;
    for (size_t i = 0; i < m->worker_count; i++) total += m->workers[i].partitions[partition].count;
    while (size < total + total / 4 + 1) size *= 2;
    w->cells.count = 0;
    CALVE_TRY(CALVE_VEC_RESERVE(&w->cells, size, err));
    w->cells.count = size;
    memset(w->cells.items, 0, size * sizeof(cell));
    for (size_t i = 0; i < m->worker_count; i++) {
        const marks *own = &m->workers[i].partitions[partition];
        for (const mark *item = own->items; item && item < own->items + own->count; item++) {
            cell *found = find_cell(w, item->hash);
            found->hash = item->hash;
            found->count[item->place >= m->right_places]++;
        }
    }
    return CALVE_OK;
}

static calve_status settle_partition(void *context, size_t partition, unsigned slot, calve_error *err) {
    matching *m = context;
    worker *w = &m->workers[slot];
    CALVE_TRY(count_marks(m, w, partition, err));
    w->uneven.count = 0;
    for (size_t i = 0; i < m->worker_count; i++) {
        marks *own = &m->workers[i].partitions[partition];
        for (const mark *item = own->items; item && item < own->items + own->count; item++) {
            const uint32_t *count = find_cell(w, item->hash)->count;
            bool side = item->place >= m->right_places;
            if (!count[!side])
                calve_bitset_set_shared(&m->single, item->place);
            else if (count[side] > count[!side])
                CALVE_TRY(CALVE_VEC_PUSH(&w->uneven, *item, err));
        }
        own->count = 0;
    }
    CALVE_VEC_SORT(&w->uneven, later_place_first);
    for (size_t i = 0; i < w->uneven.count; i++) {
        uint32_t *count = find_cell(w, w->uneven.items[i].hash)->count;
        bool side = w->uneven.items[i].place >= m->right_places;
        if (count[side] == count[!side]) continue;
        count[side]--;
        calve_bitset_set_shared(&m->single, w->uneven.items[i].place);
    }
    return CALVE_OK;
}

static calve_status load_bucket(matching *m, size_t bucket, calve_error *err) {
    worker *w = &m->workers[0];
    if (!w->spilled.type) CALVE_TRY(calve_column_init(&w->spilled, m->spilled_type, err));
    for (size_t piece = 0; piece < calve_buckets_pieces(m->buckets, bucket); piece++) {
        uint64_t tag;
        CALVE_TRY(calve_buckets_read(&w->spilled, &tag, m->buckets, bucket, piece, err));
        const uint64_t *hashes = CALVE_VALUES(&w->spilled.children[0], uint64_t),
                       *places = CALVE_VALUES(&w->spilled.children[1], uint64_t);
        for (size_t i = 0; i < w->spilled.length; i++)
            CALVE_TRY(keep_mark(m, w, (mark){hashes[i], places[i]}, err));
    }
    return CALVE_OK;
}

static calve_status add_sources(matching *m, uint64_t *places, calve_row_set *set, calve_error *err) {
    for (size_t i = 0; i < set->count; i++) {
        CALVE_TRY(CALVE_VEC_PUSH(&m->sources, ((source){&set->items[i], *places}), err));
        *places += (set->items[i].rows.size + 63) / 64 * 64;
    }
    return CALVE_OK;
}

static calve_status find_singles(matching *m, uint64_t rows, calve_error *err) {
    const calve_env *env = m->view->env;
    size_t bucket_count = calve_bucket_count(rows * BYTES_PER_MARK);
    for (m->partition_count = 1;
         m->partition_count < MAX_PARTITIONS && m->partition_count * PARTITION_MARKS < rows / bucket_count;)
        m->partition_count *= 2;
    if (bucket_count > 1) CALVE_TRY(calve_buckets_new(&m->buckets, env, bucket_count, err));
    size_t expected = m->buckets ? 0 : (size_t)(rows / m->partition_count / m->worker_count);
    for (size_t i = 0; i < m->worker_count * m->partition_count; i++)
        CALVE_TRY(CALVE_VEC_RESERVE(&m->workers[i / m->partition_count].partitions[i % m->partition_count],
                                    expected + expected / 4 + 1, err));
    const char *step = m->partition_count > 1 ? "compare" : NULL;
    CALVE_TRY(calve_env_run(env, step, m->sources.count, mark_file, m, err));
    for (size_t bucket = 0; bucket < bucket_count; bucket++) {
        if (m->buckets) CALVE_TRY(load_bucket(m, bucket, err));
        CALVE_TRY(calve_env_run(env, NULL, m->partition_count, settle_partition, m, err));
    }
    return CALVE_OK;
}

static void free_worker(worker *w) {
    calve_buf_free(&w->hashes);
    calve_column_free(&w->spilled);
    CALVE_VEC_FREE(&w->cells);
    CALVE_VEC_FREE(&w->uneven);
    for (size_t i = 0; i < MAX_PARTITIONS && w->partitions[i].capacity; i++)
        CALVE_VEC_FREE(&w->partitions[i]);
}

calve_status calve_cancel_rows(calve_row_set *left, calve_row_set *right, const calve_view *view,
                               const calve_type *columns, calve_error *err) {
    if (!left->count || !right->count) return CALVE_OK;
    const calve_field fields[] = {{1, "hash", calve_type_of(CALVE_LONG)},
                                  {2, "place", calve_type_of(CALVE_LONG)}};
    const calve_type spilled_type = {CALVE_STRUCT, .field_count = 2, .fields = fields};
    matching m = {view, columns, .worker_count = calve_pool_slots(view->env->pool),
                  .spilled_type = &spilled_type};
    uint64_t places = 0;
    calve_status st;
    CALVE_CHECK(calve_allocated(m.workers = CALVE_NEW(worker, m.worker_count), err));
    CALVE_CHECK(add_sources(&m, &places, left, err));
    m.right_places = places;
    CALVE_CHECK(add_sources(&m, &places, right, err));
    CALVE_CHECK(calve_bitset_init(&m.single, places, false, err));
    CALVE_CHECK(find_singles(&m, calve_row_set_count(left) + calve_row_set_count(right), err));
    for (size_t i = 0; i < m.sources.count; i++) {
        calve_bitset *rows = &m.sources.items[i].rows->rows;
        memcpy(rows->words, m.single.words + m.sources.items[i].first_place / 64, (rows->size + 63) / 64 * 8);
    }
    calve_row_set_trim(left);
    calve_row_set_trim(right);
done:
    for (size_t i = 0; m.workers && i < m.worker_count; i++) free_worker(&m.workers[i]);
    calve_free(m.workers);
    calve_buckets_free(m.buckets);
    calve_bitset_free(&m.single);
    CALVE_VEC_FREE(&m.sources);
    return st;
}

/* Confirming: in the order of their hashes, the two sides must be the same rows. */

typedef struct {
    calve_sorter *sorter;
    calve_column hashed; /* a hash and a row */
} ordering;

static calve_status order_batch(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    (void)slot;
    ordering *o = context;
    calve_column_clear(&o->hashed);
    CALVE_TRY(calve_row_hashes(&o->hashed.children[0].values, batch, err));
    o->hashed.length = o->hashed.children[0].length = batch->length;
    calve_column_swap(&o->hashed.children[1], batch);
    return calve_sorter_add(o->sorter, &o->hashed, NULL, err);
}

static calve_status in_hash_order(calve_rows **out, const calve_row_set *set, const calve_view *view,
                                  const calve_type *hashed, calve_error *err) {
    const calve_sorter_options options = {&(calve_sorter_key){0}, 1, .budget = calve_mem_share() / 2};
    ordering o = {0};
    calve_status st;
    CALVE_CHECK(calve_column_init(&o.hashed, hashed, err));
    CALVE_CHECK(calve_sorter_new(&o.sorter, view->env, hashed, &options, err));
    CALVE_CHECK(calve_row_set_read(set, view, hashed->fields[1].type, order_batch, &o, err));
    st = calve_sorter_finish(out, o.sorter, err);
    o.sorter = NULL;
done:
    calve_sorter_free(o.sorter);
    calve_column_free(&o.hashed);
    return st;
}

static calve_status confirm_pairs(const calve_row_set sides[2], const calve_view *view,
                                  const calve_type *columns, calve_error *err) {
    const calve_field fields[] = {{CALVE_NO_ID, "hash", calve_type_of(CALVE_LONG)},
                                  {CALVE_NO_ID, "row", columns}};
    const calve_type hashed = {CALVE_STRUCT, .field_count = 2, .fields = fields};
    calve_rows *rows[2] = {0};
    calve_column *batch[2] = {0};
    size_t at[2] = {0};
    calve_status st = CALVE_OK;
    for (size_t side = 0; side < 2; side++)
        CALVE_CHECK(in_hash_order(&rows[side], &sides[side], view, &hashed, err));
    for (uint64_t left = calve_row_set_count(&sides[0]); left; left--) {
        for (size_t side = 0; side < 2; side++) {
            if (batch[side] && ++at[side] < batch[side]->length) continue;
            CALVE_CHECK(calve_rows_next(&batch[side], rows[side], err));
            at[side] = 0;
        }
        if (!batch[0] || !batch[1] || !calve_column_identical(batch[0], at[0], batch[1], at[1]))
            CALVE_CHECK(calve_error_set(err, CALVE_UNSUPPORTED,
                                        "cannot compare the rows of %s: different rows have the same hash",
                                        sides[0].items[0].file->path));
    }
done:
    calve_rows_free(rows[0]);
    calve_rows_free(rows[1]);
    return st;
}

calve_status calve_pair_rows(calve_row_set *left_paired, calve_row_set *right_paired, calve_row_set *left,
                             calve_row_set *right, const calve_view *view, const calve_type *columns,
                             calve_error *err) {
    if (!left->count || !right->count) return CALVE_OK;
    calve_row_set paired[2] = {0};
    calve_status st;
    CALVE_CHECK(calve_row_set_unite(&paired[0], left, err));
    CALVE_CHECK(calve_row_set_unite(&paired[1], right, err));
    CALVE_CHECK(calve_cancel_rows(left, right, view, columns, err));
    CALVE_CHECK(calve_row_set_subtract(&paired[0], left, err));
    CALVE_CHECK(calve_row_set_subtract(&paired[1], right, err));
    if (paired[0].count) CALVE_CHECK(confirm_pairs(paired, view, columns, err));
    if (left_paired) CALVE_CHECK(calve_row_set_unite(left_paired, &paired[0], err));
    if (right_paired) st = calve_row_set_unite(right_paired, &paired[1], err);
done:
    calve_row_set_free(&paired[0]);
    calve_row_set_free(&paired[1]);
    return st;
}
