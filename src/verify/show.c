/* show.c: see show.h. */
#include "verify/show.h"

#include "column/keyset.h"
#include "column/scalar.h"
#include "column/text.h"
#include "verify/tally.h"

enum { SHOWN_ROWS = 4, SHOWN_CHARACTERS = 160 };

void calve_show_row(calve_error *err, const calve_column *batch, size_t row) {
    calve_buf text = {0};
    calve_error ignored;
    if (calve_column_format_json(&text, batch, row, &ignored) == CALVE_OK) {
        calve_bytes shown = calve_utf8_prefix(calve_buf_view(&text), SHOWN_CHARACTERS);
        calve_error_append(err, "\n  %.*s%s", CALVE_BYTES_ARG(shown), shown.size < text.size ? "..." : "");
    }
    calve_buf_free(&text);
}

void calve_show_rows_from(calve_error *err, const calve_view *view, const calve_entry *file,
                          const calve_bitset *rows, int64_t first) {
    if (first < 0) return;
    calve_arena arena = {0};
    calve_error ignored;
    calve_entry_reader reader = {0};
    calve_read_request request = {file, .projection = view->metadata->schema->type, .rows = rows,
                                  .first = (uint64_t)first};
    if (calve_view_open(&request.datafile, &arena, view, file, request.projection, &ignored) == CALVE_OK &&
        calve_entry_reader_open(&reader, &request, &ignored) == CALVE_OK &&
        calve_entry_reader_next(&reader, &ignored) == CALVE_OK)
        for (size_t i = 0; i < CALVE_MIN(reader.batch.length, (size_t)SHOWN_ROWS); i++)
            calve_show_row(err, &reader.batch, i);
    calve_entry_reader_free(&reader);
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
}

calve_status calve_refuse_rows(calve_error *err, const calve_view *view, const calve_entry *file,
                               const calve_bitset *rows, const char *fate) {
    uint64_t count = calve_bitset_count(rows);
    calve_error_set(err, CALVE_VERIFY_FAILED, "%" PRIu64 " row%s of %s would %s:", count,
                    count == 1 ? "" : "s", file->path, fate);
    calve_show_rows_from(err, view, file, rows, 0);
    return CALVE_VERIFY_FAILED;
}

/* Row hashes, each with how many more times it is in `actual` than in `expected`. */
typedef struct {
    calve_keyset *hashes;
    CALVE_VEC(int64_t) surplus;
    calve_column batch_hashes;
    CALVE_VEC(uint32_t) ids;
    int sign;
    size_t shown;
    const char *heading;
    calve_error *message;
} balance;

static calve_status number_rows(balance *b, const calve_column *batch, calve_error *err) {
    CALVE_TRY(calve_row_hashes(&b->batch_hashes.values, batch, err));
    b->batch_hashes.length = batch->length;
    CALVE_TRY(CALVE_VEC_RESERVE(&b->ids, batch->length, err));
    CALVE_TRY(calve_keyset_add(b->ids.items, b->hashes, (const calve_column *[]){&b->batch_hashes}, err));
    while (b->surplus.count < calve_keyset_count(b->hashes)) CALVE_TRY(CALVE_VEC_PUSH(&b->surplus, 0, err));
    return CALVE_OK;
}

static calve_status count_rows(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    (void)slot;
    balance *b = context;
    CALVE_TRY(number_rows(b, batch, err));
    for (size_t i = 0; i < batch->length; i++) b->surplus.items[b->ids.items[i]] += b->sign;
    return CALVE_OK;
}

static calve_status show_unbalanced(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    (void)slot;
    balance *b = context;
    CALVE_TRY(number_rows(b, batch, err));
    for (size_t i = 0; i < batch->length && b->shown < SHOWN_ROWS; i++) {
        int64_t *surplus = &b->surplus.items[b->ids.items[i]];
        if (*surplus * b->sign <= 0) continue;
        *surplus -= b->sign;
        if (b->shown++ == 0) calve_error_append(b->message, "\n%s", b->heading);
        calve_show_row(b->message, batch, i);
    }
    return CALVE_OK;
}

static calve_status pass(balance *b, calve_feed_fn feed, void *source, calve_batch_fn visit, int sign,
                         const char *heading, calve_error *err) {
    b->sign = sign;
    b->heading = heading;
    b->shown = 0;
    return feed(source, visit, b, err);
}

static calve_status weigh(balance *b, calve_feed_fn expected, calve_feed_fn actual, void *source,
                          calve_error *err) {
    const calve_type *hash = calve_type_of(CALVE_LONG);
    CALVE_TRY(calve_column_init(&b->batch_hashes, hash, err));
    CALVE_TRY(calve_keyset_new(&b->hashes, &hash, 1, err));
    CALVE_TRY(pass(b, expected, source, count_rows, -1, NULL, err));
    CALVE_TRY(pass(b, actual, source, count_rows, 1, NULL, err));
    CALVE_TRY(pass(b, actual, source, show_unbalanced, 1, "rows that would appear, and should not:", err));
    return pass(b, expected, source, show_unbalanced, -1, "rows that would be lost:", err);
}

void calve_show_difference(calve_error *err, calve_feed_fn expected, calve_feed_fn actual, void *source) {
    balance b = {.message = err};
    calve_error trouble;
    if (weigh(&b, expected, actual, source, &trouble) != CALVE_OK)
        calve_error_append(err, "\nthe rows cannot be shown: %s", trouble.message);
    calve_keyset_free(b.hashes);
    calve_column_free(&b.batch_hashes);
    CALVE_VEC_FREE(&b.surplus);
    CALVE_VEC_FREE(&b.ids);
}
