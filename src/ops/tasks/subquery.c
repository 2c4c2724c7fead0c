/* subquery.c: a subquery as an errand. The answer is a fingerprint of its rows, and all of them or a sketch.
 */
#include "column/compare.h"
#include "ops/tasks/errands.h"

enum { LARGEST_CARRIED_BYTES = 64 << 10 }; /* since every task has a copy */

calve_status calve_ask_subquery(calve_roster *r, const calve_table *table, calve_error *err) {
    calve_planned_task *task;
    CALVE_TRY(calve_roster_errand(&task, r, CALVE_SUBQUERY_TASK, table, r->terms.answers.count, err));
    task->read = table ? table->view.metadata->current : NULL; /* of which it is sent no file */
    return task->receipt ? CALVE_VEC_PUSH(&r->terms.answers, task->receipt->extra, err) : CALVE_OK;
}

static calve_status collect(calve_column *out, uint64_t *fingerprint, calve_rows *rows, calve_error *err) {
    calve_buf hashes = {0};
    calve_status st = calve_rows_collect(out, rows, err);
    if (st == CALVE_OK) st = calve_row_hashes(&hashes, out, err);
    *fingerprint = 0;
    for (size_t i = 0; st == CALVE_OK && i < out->length; i++)
        *fingerprint += calve_load_le64(hashes.data + i * sizeof(uint64_t));
    calve_buf_free(&hashes);
    return st;
}

static calve_status sketch(calve_column *out, const calve_column *rows, calve_error *err) {
    const calve_column *keys = rows->children;
    uint32_t picks[3] = {0, 0, CALVE_NO_ROW}, *lowest = picks, *highest = picks + 1, *null = picks + 2;
    for (uint32_t i = 0; i < rows->length; i++) {
        if (calve_column_is_null(keys, i))
            *null = i;
        else if (calve_column_is_null(keys, *lowest))
            *lowest = *highest = i;
        else if (calve_column_compare(keys, i, keys, *lowest) < 0)
            *lowest = i;
        else if (calve_column_compare(keys, i, keys, *highest) > 0)
            *highest = i;
    }
    CALVE_TRY(calve_column_init(out, rows->type, err));
    return calve_column_append_taken(out, rows, picks, *null == CALVE_NO_ROW ? 2 : 3, err);
}

calve_status calve_answer_subquery(calve_packer *out, calve_rows *rows, bool may_sketch, calve_error *err) {
    calve_column all = {0}, few = {0};
    uint64_t fingerprint;
    calve_status st;
    CALVE_CHECK(collect(&all, &fingerprint, rows, err));
    bool is_sketch = may_sketch && all.length > 3 && calve_column_size(&all) > LARGEST_CARRIED_BYTES;
    if (is_sketch) CALVE_CHECK(sketch(&few, &all, err));
    calve_pack_int(out, (int64_t)calve_shape_of(all.type));
    calve_pack_int(out, (int64_t)fingerprint);
    calve_pack_int(out, is_sketch);
    st = calve_pack_column(out, is_sketch ? &few : &all, err);
done:
    calve_column_free(&all);
    calve_column_free(&few);
    return st;
}

calve_status calve_recall_subquery(calve_column *out, bool *is_sketch, calve_bytes answer, calve_rows *rows,
                                   calve_error *err) {
    calve_unpacker u = {calve_cursor_of(answer)};
    CALVE_TRY(calve_require_shape(rows->schema, (uint64_t)calve_unpack_int(&u), "a subquery", err));
    uint64_t expected = (uint64_t)calve_unpack_int(&u), found;
    bool is_whole = !calve_unpack_int(&u);
    if (is_whole || *is_sketch) {
        *is_sketch = !is_whole;
        CALVE_TRY(calve_column_init(out, rows->schema, err));
        return calve_unpack_column(out, &u, err);
    }
    CALVE_TRY(collect(out, &found, rows, err));
    if (found == expected) return CALVE_OK;
    return calve_error_set(
        err, CALVE_VERIFY_FAILED,
        "a subquery is too large to send to each task, and gave other rows when one ran it "
        "again: put its rows in a table first");
}
