/* spliced.c: a spliced file keeps its source's order, so it is compared with it row by row. Copied columns
 * are compared as pages, and only those that were encoded afresh are read back, unless the level is full. */
#include "column/compare.h"
#include "expr/assign.h"
#include "verify/claims.h"
#include "verify/contents.h"
#include "verify/show.h"

typedef struct {
    const calve_change *change;
    const calve_touch *touch;
    const calve_bitset *kept;
    calve_datafile *source, *result;
    calve_arena arena;

    /* Of the pass under way. */
    calve_assigner *assigner;
    calve_column expected;
    calve_buf updated;
    calve_batch_fn visit;
    void *context;
    calve_entry_reader actual;
    calve_claims claims;
} comparison;

static calve_status expect_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    comparison *c = context;
    if (!c->touch->updated_in_place) return c->visit(c->context, &reader->batch, 0, err);
    CALVE_TRY(calve_entry_reader_mask(&c->updated, reader, &c->touch->retired, err));
    calve_column_clear(&c->expected);
    CALVE_TRY(calve_assign(&c->expected, c->assigner, &reader->batch, c->updated.data, err));
    return c->visit(c->context, &c->expected, 0, err);
}

/* Visits the rows that the new file should have, in these columns. */
static calve_status expect(comparison *c, const calve_type *columns, calve_batch_fn visit, void *context,
                           calve_error *err) {
    const calve_change *change = c->change;
    const calve_type *schema = change->view.metadata->schema->type;
    calve_read_request request = {c->touch->file, c->source, columns, c->kept,
                                  .pool = change->view.env->pool};
    c->visit = visit;
    c->context = context;
    if (c->touch->updated_in_place) {
        CALVE_TRY(calve_update_inputs(&request.projection, &c->arena, schema, columns, change->values, err));
        request.positions = true;
        CALVE_TRY(calve_column_init(&c->expected, columns, err));
        calve_assigner_free(c->assigner);
        CALVE_TRY(calve_assigner_new(&c->assigner, columns, schema, change->values, err));
    }
    return calve_read_each(change->view.env, &request, expect_batch, c, err);
}

static calve_status compare_batch(void *context, calve_column *expected, unsigned slot, calve_error *err) {
    (void)slot;
    comparison *c = context;
    uint64_t first = c->actual.next;
    CALVE_TRY(calve_entry_reader_until(&c->actual, first + expected->length, err));
    size_t row = calve_column_first_difference(expected, &c->actual.batch);
    if (row < expected->length)
        return calve_error_set(err, CALVE_VERIFY_FAILED, "its row %" PRIu64 " has the wrong values",
                               first + row);
    return calve_claims_check(&c->claims, c->change->view.metadata, c->touch->spliced, &c->actual.batch, err);
}

static calve_status compare(comparison *c, calve_verify_level level, calve_error *err) {
    const calve_touch *touch = c->touch;
    const calve_entry *entry = touch->spliced;
    calve_pool *pool = c->change->view.env->pool;
    uint64_t due = calve_bitset_count(c->kept);
    if (c->result->row_count != due)
        return calve_error_set(err, CALVE_VERIFY_FAILED, "it has %" PRIu64 " rows in place of %" PRIu64,
                               c->result->row_count, due);
    if (!calve_bytes_equal(entry->partition_key, touch->file->partition_key))
        return calve_error_set(err, CALVE_VERIFY_FAILED, "it is recorded in another partition");
    CALVE_TRY(calve_splice_check(touch->witness, c->source, c->result, c->kept, entry->metrics,
                                 entry->metrics_count, pool, err));

    const calve_type *columns = level == CALVE_VERIFY_FULL ? c->change->stored : touch->supplied;
    if (!columns) return CALVE_OK;
    CALVE_TRY(calve_entry_reader_open(&c->actual,
                                      &(calve_read_request){entry, c->result, columns, .pool = pool}, err));
    CALVE_TRY(expect(c, columns, compare_batch, c, err));
    return calve_claims_finish(&c->claims, entry, columns, err);
}

/* What must have been encoded afresh, since copying its pages would be wrong. */
static calve_status check_supplied(const comparison *c, calve_error *err) {
    const calve_type *stored = c->change->stored;
    for (size_t i = 0; i < stored->field_count; i++) {
        const calve_field *field = &stored->fields[i];
        bool changes =
            field->id >= CALVE_ID_FIRST_RESERVED || (c->touch->updated_in_place && c->change->values[i]);
        if (changes && !(c->touch->supplied && calve_schema_find(c->touch->supplied, field->id, NULL)))
            return calve_error_set(err, CALVE_VERIFY_FAILED, "its column %s was not rewritten", field->name);
    }
    return CALVE_OK;
}

static calve_status feed_expected(void *source, calve_batch_fn visit, void *context, calve_error *err) {
    comparison *c = source;
    return expect(c, c->change->stored, visit, context, err);
}

static calve_status feed_actual(void *source, calve_batch_fn visit, void *context, calve_error *err) {
    const comparison *c = source;
    return calve_feed_file(&c->change->view, c->touch->spliced, c->change->stored, NULL, visit, context, err);
}

calve_status calve_verify_spliced(const calve_change *change, const calve_touch *touch,
                                  const calve_bitset *kept, calve_verify_level level, calve_error *err) {
    comparison c = {change, touch, kept};
    calve_status st;
    CALVE_CHECK(calve_view_open(&c.source, &c.arena, &change->view, touch->file, change->stored, err));
    CALVE_CHECK(calve_view_open(&c.result, &c.arena, &change->view, touch->spliced, change->stored, err));
    st = check_supplied(&c, err);
    if (st == CALVE_OK) st = compare(&c, level, err);
    if (st == CALVE_VERIFY_FAILED) {
        if (!strstr(err->message, touch->file->path))
            calve_error_wrap(err, st, "the rewrite of %s", touch->file->path);
        calve_show_rows_from(err, &change->view, touch->file, kept, calve_splice_faulty_row(touch->witness));
        calve_show_difference(err, feed_expected, feed_actual, &c);
    }
done:
    calve_entry_reader_free(&c.actual);
    calve_claims_free(&c.claims);
    calve_assigner_free(c.assigner);
    calve_column_free(&c.expected);
    calve_buf_free(&c.updated);
    calve_datafile_close(c.source);
    calve_datafile_close(c.result);
    calve_arena_free(&c.arena);
    return st;
}
