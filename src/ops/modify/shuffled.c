/* shuffled.c: a MERGE's join on disk, which reads the target once however large the source is.
 *
 * The source is shuffled by the hash of its keys, and leaves behind their range and a Bloom filter. Only the
 * target rows that pass both are shuffled after it, so a large target costs little disk. */
#include "base/cursor.h"
#include "base/hash.h"
#include "ops/division.h"
#include "ops/modify/matching.h"
#include "storage/shuffle.h"

enum { LARGEST_FILTER_WORDS = 1 << 25, FILTER_KEYS_PER_WORD = 4 };

/* The shuffle's columns. A source row's position is its number in the source, and it has no file. */
enum { HASH, ROW, POSITION, FILE_INDEX };

typedef struct {
    calve_merging *merging;
    calve_shuffle *shuffle;
    uint64_t *filter;
    size_t filter_words; /* a power of two */
    calve_probe probe;
    calve_bitset matched; /* every source row, if a cluster's driver is to hear of them; else empty */
} shuffled;

static uint64_t *filter_word(const shuffled *s, uint64_t hash) {
    return &s->filter[hash >> 32 & (s->filter_words - 1)];
}

static uint64_t filter_bits(uint64_t hash) {
    uint64_t bits = 0;
    for (unsigned shift = 8; shift < 32; shift += 6) bits |= UINT64_C(1) << (hash >> shift & 63);
    return bits;
}

/* The filter starts as large as memory allows, and is folded in half until it suits the keys that came. */
static calve_status fit_filter(shuffled *s, uint64_t key_count, calve_error *err) {
    while (s->filter_words / 2 > key_count / FILTER_KEYS_PER_WORD) {
        s->filter_words /= 2;
        for (size_t i = 0; i < s->filter_words; i++) s->filter[i] |= s->filter[s->filter_words + i];
    }
    uint64_t *smaller = calve_realloc(s->filter, s->filter_words * sizeof *s->filter);
    if (smaller) s->filter = smaller;
    return calve_allocated(smaller, err);
}

static calve_status add_source(shuffled *s, calve_join_range *range, const calve_column *batch,
                               uint64_t first, calve_error *err) {
    size_t length = batch->length;
    uint64_t *hashes = CALVE_NEW(uint64_t, 2 * length);
    CALVE_TRY(calve_allocated(hashes, err));
    uint64_t *numbers = hashes + length;
    calve_status st;
    CALVE_CHECK(calve_join_hash_source(hashes, range, &s->merging->terms, batch, err));
    for (size_t i = 0; i < length; i++) {
        numbers[i] = first + i;
        if (hashes[i] == CALVE_JOIN_NO_HASH) /* any part will do, so these must not crowd one */
            hashes[i] = calve_hash_word(numbers[i]);
        else
            *filter_word(s, hashes[i]) |= filter_bits(hashes[i]);
    }
    calve_column hash = calve_shuffle_numbers(CALVE_LONG, hashes, length),
                 position = calve_shuffle_numbers(CALVE_LONG, numbers, length);
    const calve_column *columns[] = {[HASH] = &hash, [ROW] = batch, [POSITION] = &position};
    st = calve_shuffle_add(s->shuffle, CALVE_HELD, columns, CALVE_COUNT(columns), err);
done:
    calve_free(hashes);
    return st;
}

static calve_status shuffle_source(uint64_t *count, shuffled *s, calve_error *err) {
    calve_merging *m = s->merging;
    s->filter_words = LARGEST_FILTER_WORDS;
    while (s->filter_words > 1 && s->filter_words * sizeof *s->filter > calve_mem_share())
        s->filter_words /= 2;
    CALVE_TRY(calve_allocated(s->filter = CALVE_NEW(uint64_t, s->filter_words), err));
    calve_join_range range = {0};
    calve_column *batch;
    calve_status st;
    for (*count = 0;; *count += batch->length) {
        CALVE_CHECK(calve_env_check(m->plan->view.env, err));
        CALVE_CHECK(calve_rows_next(&batch, m->source, err));
        if (!batch) break;
        CALVE_CHECK(add_source(s, &range, batch, *count, err));
    }
    CALVE_CHECK(calve_join_range_scope(&s->probe.scope, &range, &m->terms, &m->builder, err));
    st = fit_filter(s, *count, err);
done:
    calve_join_range_free(&range);
    return st;
}

static calve_status test_filter(uint32_t *found, const void *self, const calve_column *batch,
                                calve_error *err) {
    const shuffled *s = self;
    uint64_t *hashes = CALVE_NEW(uint64_t, batch->length);
    CALVE_TRY(calve_allocated(hashes, err));
    calve_status st = calve_join_hash_target(hashes, &s->merging->terms, batch, err);
    for (size_t i = 0; st == CALVE_OK && i < batch->length; i++) {
        bool is_absent = (filter_bits(hashes[i]) & ~*filter_word(s, hashes[i])) != 0;
        found[i] = is_absent || hashes[i] == CALVE_JOIN_NO_HASH ? CALVE_NO_ROW : 0;
    }
    calve_free(hashes);
    return st;
}

typedef struct {
    const shuffled *shuffled;
    uint32_t index;
    CALVE_VEC(uint64_t) hashes;
    CALVE_VEC(uint32_t) indexes;
} file_visit;

static calve_status add_target(void *context, calve_entry_reader *reader, calve_error *err) {
    file_visit *v = context;
    size_t length = reader->batch.length;
    CALVE_TRY(CALVE_VEC_RESERVE(&v->hashes, length, err));
    while (v->indexes.count < length) CALVE_TRY(CALVE_VEC_PUSH(&v->indexes, v->index, err));
    CALVE_TRY(calve_join_hash_target(v->hashes.items, &v->shuffled->merging->terms, &reader->batch, err));
    calve_column hash = calve_shuffle_numbers(CALVE_LONG, v->hashes.items, length),
                 position = calve_shuffle_numbers(CALVE_LONG, reader->positions.items, length),
                 file = calve_shuffle_numbers(CALVE_INT, v->indexes.items, length);
    const calve_column *columns[] = {
        [HASH] = &hash, [ROW] = &reader->batch, [POSITION] = &position, [FILE_INDEX] = &file};
    return calve_shuffle_add(v->shuffled->shuffle, CALVE_PASSING, columns, CALVE_COUNT(columns), err);
}

static calve_status shuffle_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const shuffled *s = context;
    file_visit v = {s, (uint32_t)index};
    calve_hits hits;
    calve_status st = calve_hits_find(&hits, s->merging, index, &s->probe, err);
    if (st == CALVE_OK) st = calve_hits_read(&hits, s->merging, add_target, &v, err);
    calve_hits_free(&hits);
    CALVE_VEC_FREE(&v.hashes);
    CALVE_VEC_FREE(&v.indexes);
    return st;
}

/* Takes the part's source rows, or as many as fit if it is crowded by a few keys. */
static calve_status load_source(calve_column *rows, calve_buf *numbers, bool *is_last, calve_part *part,
                                calve_error *err) {
    calve_buf_clear(numbers);
    while (calve_held_bytes(calve_column_size(rows), rows->length) <= calve_part_room(part) ||
           !rows->length) {
        const calve_column *batch;
        CALVE_TRY(calve_part_next(&batch, part, CALVE_HELD, err));
        if ((*is_last = !batch)) break;
        const calve_buf *positions = &batch->children[POSITION].values;
        CALVE_TRY(calve_column_append_range(rows, &batch->children[ROW], 0, batch->length, err));
        CALVE_TRY(calve_buf_append(numbers, positions->data, positions->size, err));
    }
    return CALVE_OK;
}

static calve_status match_targets(calve_merging *m, calve_source_part *source, calve_part *part,
                                  calve_error *err) {
    calve_matcher matcher = {m, source};
    CALVE_VEC(uint32_t) candidates = {0};
    const calve_column *batch;
    calve_status st;
    while ((st = calve_part_next(&batch, part, CALVE_PASSING, err)) == CALVE_OK && batch) {
        CALVE_CHECK(CALVE_VEC_RESERVE(&candidates, batch->length, err));
        calve_target_rows rows = {&batch->children[ROW], candidates.items,
                                  CALVE_VALUES(&batch->children[POSITION], uint64_t),
                                  CALVE_VALUES(&batch->children[FILE_INDEX], uint32_t)};
        CALVE_CHECK(calve_join_table_probe(candidates.items, &source->table, rows.batch, err));
        CALVE_CHECK(calve_matcher_run(&matcher, &rows, err));
    }
done:
    CALVE_VEC_FREE(&candidates);
    calve_matcher_free(&matcher);
    return st;
}

static calve_status join_part(void *context, calve_part *part, unsigned slot, calve_error *err) {
    (void)slot;
    shuffled *s = context;
    calve_merging *m = s->merging;
    calve_source_part source = {0};
    calve_buf numbers = {0};
    calve_status st = CALVE_OK;
    for (bool is_last = false; !is_last; calve_source_part_free(&source)) {
        CALVE_CHECK(calve_column_init(&source.table.rows, m->source->schema, err));
        CALVE_CHECK(load_source(&source.table.rows, &numbers, &is_last, part, err));
        if (!source.table.rows.length) break;
        CALVE_CHECK(calve_source_part_index(&source, m, NULL, err));
        CALVE_CHECK(match_targets(m, &source, part, err));
        for (size_t i = 0; s->matched.size && i < source.matched.size; i++)
            if (calve_bitset_get(&source.matched, i))
                calve_bitset_set_shared(&s->matched, calve_load_le64(numbers.data + i * sizeof(uint64_t)));
        CALVE_CHECK(calve_source_part_insert(&source, m, NULL, err));
    }
done:
    calve_source_part_free(&source);
    calve_buf_free(&numbers);
    return st;
}

calve_status calve_merge_shuffled(calve_merging *m, calve_error *err) {
    const calve_env *env = m->plan->view.env;
    calve_division *division = m->edit.job->session->division;
    shuffled s = {m, .probe = {.find = test_filter, .self = &s}};
    uint64_t count;
    calve_status st;
    CALVE_CHECK(calve_merging_choose_inputs(m, m->request->on, err)); /* the keys travel with the rows */
    CALVE_CHECK(calve_shuffle_new(&s.shuffle, env, 1, err));
    CALVE_CHECK(shuffle_source(&count, &s, err));
    if (count) CALVE_CHECK(calve_env_run(env, "matching", m->plan->file_count, shuffle_file, &s, err));
    calve_free(s.filter);
    s.filter = NULL;
    if (division) CALVE_CHECK(calve_bitset_init(&s.matched, count, false, err));
    CALVE_CHECK(calve_shuffle_run(s.shuffle, "joining", join_part, &s, err));
    if (division) st = division->ops->note_matches(division, &s.matched, err);
done:
    calve_shuffle_free(s.shuffle);
    calve_free(s.filter);
    calve_bitset_free(&s.matched);
    return st;
}
