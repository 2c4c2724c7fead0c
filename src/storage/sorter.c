/* sorter.c: sorts in memory, and past its budget merges sorted runs from a temporary file.
 *
 * Runs stay in the order that their rows came, and a tie goes to the earlier run, so the sort is stable. */
#include "storage/sorter.h"

#include "base/vec.h"
#include "column/compare.h"
#include "storage/spill.h"

/* A run is written in pieces small enough that one of each of FAN_IN runs fits in half the budget. */
enum { FAN_IN = 64 };

typedef struct {
    uint64_t position, end;
} run;

typedef struct {
    run rest;
    calve_column piece;
    uint32_t row;
} cursor;

struct calve_sorter {
    calve_rows base;
    const calve_env *env;
    calve_sorter_key *keys;
    size_t key_count, budget, piece_rows;
    uint64_t limit, given;

    calve_column held, batch;
    calve_buf order; /* of the rows in `held`, once sorted */
    bool holds_top;  /* `held` starts with `limit` rows in order */
    calve_buf contenders;

    calve_spill *spill;
    CALVE_VEC(run) runs;
    cursor cursors[FAN_IN];
    uint32_t heap[FAN_IN]; /* cursors that have rows, the least first */
    size_t heap_size;
    uint32_t which[CALVE_BATCH_ROWS], rows[CALVE_BATCH_ROWS];
};

void calve_sorter_free(calve_sorter *sorter) {
    if (!sorter) return;
    for (size_t i = 0; i < FAN_IN; i++) calve_column_free(&sorter->cursors[i].piece);
    calve_column_free(&sorter->held);
    calve_column_free(&sorter->batch);
    calve_buf_free(&sorter->order);
    calve_buf_free(&sorter->contenders);
    calve_spill_close(sorter->spill);
    CALVE_VEC_FREE(&sorter->runs);
    calve_free(sorter->keys);
    calve_free(sorter);
}

calve_status calve_sorter_new(calve_sorter **out, const calve_env *env, const calve_type *schema,
                              const calve_sorter_options *options, calve_error *err) {
    *out = NULL;
    calve_sorter *s = CALVE_NEW(calve_sorter, 1);
    CALVE_TRY(calve_allocated(s, err));
    calve_status st;
    s->base.schema = schema;
    s->env = env;
    s->key_count = options->key_count;
    s->limit = options->limit ? options->limit : UINT64_MAX;
    /* Half, as a growing column may hold twice what it uses; and a column holds at most 2 GB. */
    s->budget = CALVE_MIN((options->budget ? options->budget : calve_mem_share()) / 2, (size_t)1 << 30);
    s->piece_rows = CALVE_BATCH_ROWS;
    CALVE_CHECK(calve_allocated(s->keys = CALVE_NEW(calve_sorter_key, s->key_count), err));
    for (size_t i = 0; i < s->key_count; i++) s->keys[i] = options->keys[i];
    CALVE_CHECK(calve_column_init(&s->held, schema, err));
    CALVE_CHECK(calve_column_init(&s->batch, schema, err));
    *out = s;
done:
    if (st != CALVE_OK) calve_sorter_free(s);
    return st;
}

static calve_status sort_held(calve_sorter *s, calve_error *err) {
    CALVE_TRY(calve_env_check(s->env, err));
    CALVE_TRY(calve_buf_resize(&s->order, s->held.length * sizeof(uint32_t), err));
    calve_sort_key *keys = CALVE_NEW(calve_sort_key, s->key_count);
    CALVE_TRY(calve_allocated(keys, err));
    for (size_t i = 0; i < s->key_count; i++) {
        const calve_sorter_key *key = &s->keys[i];
        keys[i] = (calve_sort_key){&s->held.children[key->column], key->descending, key->nulls_last};
    }
    calve_status st =
        calve_sort_rows((uint32_t *)(void *)s->order.data, s->held.length, keys, s->key_count, err);
    calve_free(keys);
    return st;
}

/* Fills the batch with at most `most` of the sorted rows, from `first` on. */
static calve_status take_sorted(calve_sorter *s, size_t first, size_t most, calve_error *err) {
    size_t end = (size_t)CALVE_MIN(s->held.length, s->limit);
    calve_column_clear(&s->batch);
    return calve_column_append_taken(&s->batch, &s->held, (const uint32_t *)(void *)s->order.data + first,
                                     CALVE_MIN(end - first, most), err);
}

static calve_status spill_held(calve_sorter *s, calve_error *err) {
    if (!s->spill) CALVE_TRY(calve_spill_open(&s->spill, s->env, err));
    CALVE_TRY(sort_held(s, err));
    size_t row_size = calve_column_size(&s->held) / s->held.length + 1;
    size_t piece_rows = CALVE_MIN(CALVE_MAX(s->budget / FAN_IN / row_size, 1), (size_t)CALVE_BATCH_ROWS);
    s->piece_rows = CALVE_MIN(s->piece_rows, piece_rows);
    run written = {.position = calve_spill_size(s->spill)};
    for (size_t first = 0; first < s->held.length && first < s->limit; first += s->batch.length) {
        CALVE_TRY(take_sorted(s, first, piece_rows, err));
        CALVE_TRY(calve_spill_write(NULL, s->spill, &s->batch, err));
    }
    written.end = calve_spill_size(s->spill);
    calve_column_clear(&s->held);
    s->holds_top = false;
    return CALVE_VEC_PUSH(&s->runs, written, err);
}

static inline int compare_rows(const calve_sorter *s, const calve_column *a, size_t a_row,
                               const calve_column *b, size_t b_row) {
    for (size_t i = 0; i < s->key_count; i++) {
        const calve_sorter_key *key = &s->keys[i];
        const calve_column *left = &a->children[key->column], *right = &b->children[key->column];
        bool left_null = calve_column_is_null(left, a_row), right_null = calve_column_is_null(right, b_row);
        if (left_null != right_null) return left_null != key->nulls_last ? -1 : 1;
        int order = left_null ? 0 : calve_column_compare(left, a_row, right, b_row);
        if (order) return (order < 0) != key->descending ? -1 : 1;
    }
    return 0;
}

static inline calve_int128 integer_at(const calve_column *column, size_t width, size_t row) {
    return width == 4   ? CALVE_VALUES(column, int32_t)[row]
           : width == 8 ? CALVE_VALUES(column, int64_t)[row]
                        : CALVE_VALUES(column, calve_int128)[row];
}

/* Narrows the mask to the rows that beat the last of the top rows so far. Where the first key is stored as an
 * integer, it alone settles nearly every row. */
static calve_status mask_contenders(const uint8_t **mask, calve_sorter *s, const calve_column *batch,
                                    calve_error *err) {
    CALVE_TRY(calve_buf_resize(&s->contenders, batch->length, err));
    size_t last = (size_t)s->limit - 1, width = calve_type_width(batch->children[s->keys->column].type);
    const calve_column *first = &batch->children[s->keys->column], *top = &s->held.children[s->keys->column];
    bool is_integer = first->type->kind >= CALVE_INT && first->type->kind <= CALVE_TIMESTAMPTZ_NS &&
                      !calve_type_is_floating(first->type) && !calve_column_is_null(top, last);
    calve_int128 cutoff = is_integer ? integer_at(top, width, last) : 0;
    for (size_t row = 0; row < batch->length; row++) {
        calve_int128 value =
            is_integer && !calve_column_is_null(first, row) ? integer_at(first, width, row) : cutoff;
        bool beats = value != cutoff ? (value > cutoff) == s->keys->descending
                                     : compare_rows(s, batch, row, &s->held, last) < 0;
        s->contenders.data[row] = beats && (!*mask || (*mask)[row]);
    }
    *mask = s->contenders.data;
    return CALVE_OK;
}

calve_status calve_sorter_add(calve_sorter *sorter, const calve_column *batch, const uint8_t *mask,
                              calve_error *err) {
    calve_column *held = &sorter->held;
    if (sorter->holds_top) CALVE_TRY(mask_contenders(&mask, sorter, batch, err));
    CALVE_TRY(calve_column_append_masked(held, batch, mask, err));
    if (held->length >= CALVE_BATCH_ROWS && held->length / 2 > sorter->limit) {
        CALVE_TRY(sort_held(sorter, err));
        CALVE_TRY(take_sorted(sorter, 0, SIZE_MAX, err));
        calve_column_swap(held, &sorter->batch);
        sorter->holds_top = sorter->key_count > 0;
    }
    /* Sorting needs some words of its own for each row. */
    bool is_full = held->length && calve_column_size(held) + held->length * 16 > sorter->budget;
    return is_full ? spill_held(sorter, err) : CALVE_OK;
}

static bool precedes(const calve_sorter *s, uint32_t a, uint32_t b) {
    const cursor *x = &s->cursors[a], *y = &s->cursors[b];
    int order = compare_rows(s, &x->piece, x->row, &y->piece, y->row);
    return order ? order < 0 : a < b;
}

static void sift_down(calve_sorter *s, size_t i) {
    for (size_t child; (child = 2 * i + 1) < s->heap_size; i = child) {
        if (child + 1 < s->heap_size && precedes(s, s->heap[child + 1], s->heap[child])) child++;
        if (precedes(s, s->heap[i], s->heap[child])) return;
        uint32_t moved = s->heap[i];
        s->heap[i] = s->heap[child];
        s->heap[child] = moved;
    }
}

static calve_status read_piece(calve_sorter *s, cursor *c, calve_error *err) {
    c->row = 0;
    return calve_spill_read(&c->piece, s->spill, &c->rest.position, err);
}

static calve_status start_merge(calve_sorter *s, const run *runs, size_t count, calve_error *err) {
    for (uint32_t i = 0; i < count; i++) {
        s->cursors[i].rest = runs[i];
        s->heap[i] = i;
        CALVE_TRY(calve_column_init(&s->cursors[i].piece, s->base.schema, err));
        CALVE_TRY(read_piece(s, &s->cursors[i], err));
    }
    s->heap_size = count;
    for (size_t i = count; i-- > 0;) sift_down(s, i);
    return CALVE_OK;
}

/* Fills the batch with the next `most` rows of the merge, or those that are left. */
static calve_status merge_rows(calve_sorter *s, size_t most, calve_error *err) {
    CALVE_TRY(calve_env_check(s->env, err));
    const calve_column *sources[FAN_IN];
    for (size_t i = 0; i < FAN_IN; i++) sources[i] = &s->cursors[i].piece;
    calve_column_clear(&s->batch);
    for (size_t count = 0; s->heap_size && s->batch.length < most;) {
        cursor *least = &s->cursors[s->heap[0]];
        s->which[count] = s->heap[0];
        s->rows[count++] = least->row++;
        bool is_spent = least->row == least->piece.length;
        if (is_spent || s->batch.length + count == most) {
            CALVE_TRY(calve_column_append_mixed(&s->batch, sources, s->which, s->rows, count, err));
            count = 0;
        }
        if (is_spent && least->rest.position == least->rest.end)
            s->heap[0] = s->heap[--s->heap_size];
        else if (is_spent)
            CALVE_TRY(read_piece(s, least, err));
        sift_down(s, 0);
    }
    return CALVE_OK;
}

/* Merges neighbouring runs into a new file, so that no pass needs more than twice the data's space. */
static calve_status merge_pass(calve_sorter *s, calve_error *err) {
    calve_spill *next = NULL;
    calve_status st;
    size_t kept = 0;
    CALVE_CHECK(calve_spill_open(&next, s->env, err));
    for (size_t first = 0; first < s->runs.count; first += FAN_IN) {
        CALVE_CHECK(
            start_merge(s, s->runs.items + first, CALVE_MIN(s->runs.count - first, (size_t)FAN_IN), err));
        uint64_t start = calve_spill_size(next);
        while (s->heap_size) {
            CALVE_CHECK(merge_rows(s, s->piece_rows, err));
            CALVE_CHECK(calve_spill_write(NULL, next, &s->batch, err));
        }
        s->runs.items[kept++] = (run){start, calve_spill_size(next)};
    }
    s->runs.count = kept;
done:
    calve_spill_close(s->spill);
    s->spill = next;
    return st;
}

static calve_status sorted_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    calve_sorter *s = (calve_sorter *)rows;
    size_t most = (size_t)CALVE_MIN(s->limit - s->given, (uint64_t)CALVE_BATCH_ROWS);
    if (s->spill)
        CALVE_TRY(merge_rows(s, CALVE_MIN(most, s->piece_rows * (FAN_IN / 4)), err));
    else
        CALVE_TRY(take_sorted(s, (size_t)s->given, calve_batch_rows(&s->held, most), err));
    s->given += s->batch.length;
    *batch = s->batch.length ? &s->batch : NULL;
    return CALVE_OK;
}

static void sorted_free(calve_rows *rows) {
    calve_sorter_free((calve_sorter *)rows);
}

static calve_status prepare_output(calve_sorter *s, calve_error *err) {
    if (!s->spill) return sort_held(s, err);
    if (s->held.length) CALVE_TRY(spill_held(s, err));
    calve_column_free(&s->held);
    calve_buf_free(&s->order);
    while (s->runs.count > FAN_IN) CALVE_TRY(merge_pass(s, err));
    return start_merge(s, s->runs.items, s->runs.count, err);
}

calve_status calve_sorter_finish(calve_rows **out, calve_sorter *sorter, calve_error *err) {
    static const calve_rows_ops ops = {.next = sorted_next, .free = sorted_free};
    sorter->base.ops = &ops;
    calve_status st = prepare_output(sorter, err);
    *out = st == CALVE_OK ? &sorter->base : NULL;
    if (st != CALVE_OK) calve_sorter_free(sorter);
    return st;
}
