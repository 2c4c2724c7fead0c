/* spliced.c: a spliced file keeps its sources' order, so it is compared with them row by row. Copied columns
 * are compared as pages, and only those that were encoded afresh are read back, unless the level is full. */
#include "column/compare.h"
#include "expr/assign.h"
#include "verify/claims.h"
#include "verify/contents.h"
#include "verify/show.h"

typedef struct {
    const calve_change *change;
    const calve_entry *entry;
    const calve_touch **touches;
    calve_splice_part *parts;
    size_t part_count;
    calve_datafile *result;
    calve_arena arena;

    /* Of the pass under way. */
    const calve_touch *touch;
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

static calve_status expect_part(comparison *c, const calve_splice_part *part, const calve_type *columns,
                                calve_error *err) {
    const calve_change *change = c->change;
    const calve_type *schema = change->view.metadata->schema->type;
    calve_read_request request = {c->touch->file, part->source, columns, part->keep,
                                  .pool = change->view.env->pool};
    if (c->touch->updated_in_place) {
        CALVE_TRY(calve_update_inputs(&request.projection, &c->arena, schema, columns, change->values, err));
        request.positions = true;
        CALVE_TRY(calve_column_init(&c->expected, columns, err));
        calve_assigner_free(c->assigner);
        CALVE_TRY(calve_assigner_new(&c->assigner, columns, schema, change->values, err));
    }
    return calve_read_each(change->view.env, &request, expect_batch, c, err);
}

/* Visits the rows that the new file should have, in these columns. */
static calve_status expect(comparison *c, const calve_type *columns, calve_batch_fn visit, void *context,
                           calve_error *err) {
    c->visit = visit;
    c->context = context;
    for (size_t i = 0; i < c->part_count; i++) {
        c->touch = c->touches[i];
        CALVE_TRY(expect_part(c, &c->parts[i], columns, err));
    }
    return CALVE_OK;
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
    return calve_claims_check(&c->claims, c->change->view.metadata, c->entry, &c->actual.batch, err);
}

/* What must have been encoded afresh, since copying its pages would be wrong. Whatever was, is read back. */
static calve_status check_supplied(const comparison *c, const calve_touch *touch, calve_error *err) {
    const calve_type *stored = c->change->stored, *read_back = c->touches[0]->supplied;
    for (size_t i = 0; i < stored->field_count; i++) {
        const calve_field *field = &stored->fields[i];
        bool changes =
            field->id >= CALVE_ID_FIRST_RESERVED || (touch->updated_in_place && c->change->values[i]);
        bool supplied = touch->supplied && calve_schema_find(touch->supplied, field->id, NULL);
        if (supplied ? !(read_back && calve_schema_find(read_back, field->id, NULL)) : changes)
            return calve_error_set(err, CALVE_VERIFY_FAILED, "its column %s was not rewritten", field->name);
    }
    return CALVE_OK;
}

static calve_status compare(comparison *c, calve_verify_level level, calve_error *err) {
    const calve_entry *entry = c->entry;
    calve_pool *pool = c->change->view.env->pool;
    uint64_t due = 0;
    for (size_t i = 0; i < c->part_count; i++) {
        due += calve_bitset_count(c->parts[i].keep);
        CALVE_TRY(check_supplied(c, c->touches[i], err));
        if (!calve_bytes_equal(entry->partition_key, c->touches[i]->file->partition_key))
            return calve_error_set(err, CALVE_VERIFY_FAILED, "it is recorded in another partition");
    }
    if (c->result->row_count != due)
        return calve_error_set(err, CALVE_VERIFY_FAILED, "it has %" PRIu64 " rows in place of %" PRIu64,
                               c->result->row_count, due);
    CALVE_TRY(calve_splice_check(c->parts, c->part_count, c->result, entry->metrics, entry->metrics_count,
                                 pool, err));

    const calve_type *columns = level == CALVE_VERIFY_FULL ? c->change->stored : c->touches[0]->supplied;
    if (!columns) return CALVE_OK;
    CALVE_TRY(calve_entry_reader_open(&c->actual,
                                      &(calve_read_request){entry, c->result, columns, .pool = pool}, err));
    CALVE_TRY(expect(c, columns, compare_batch, c, err));
    return calve_claims_finish(&c->claims, entry, columns, err);
}

static calve_status feed_expected(void *source, calve_batch_fn visit, void *context, calve_error *err) {
    comparison *c = source;
    return expect(c, c->change->stored, visit, context, err);
}

static calve_status feed_actual(void *source, calve_batch_fn visit, void *context, calve_error *err) {
    const comparison *c = source;
    return calve_feed_file(&c->change->view, c->entry, c->change->stored, NULL, visit, context, err);
}

static void explain(comparison *c, calve_error *err) {
    if (!strstr(err->message, "the rewrite of "))
        calve_error_wrap(err, CALVE_VERIFY_FAILED, "the rewrite of %s", c->touches[0]->file->path);
    for (size_t i = 0; i < c->part_count; i++)
        calve_show_rows_from(err, &c->change->view, c->touches[i]->file, c->parts[i].keep,
                             calve_splice_faulty_row(c->parts[i].witness));
    calve_show_difference(err, feed_expected, feed_actual, c);
}

calve_status calve_verify_spliced(const calve_change *change, const calve_bitset *kept, const size_t *touches,
                                  size_t count, calve_verify_level level, calve_error *err) {
    comparison c = {change, change->touches.items[touches[0]]->spliced};
    calve_status st;
    CALVE_CHECK(calve_allocated(c.touches = CALVE_ARENA_NEW(&c.arena, const calve_touch *, count), err));
    CALVE_CHECK(calve_allocated(c.parts = CALVE_ARENA_NEW(&c.arena, calve_splice_part, count), err));
    for (size_t i = 0; i < count; i++) {
        const calve_touch *touch = c.touches[i] = change->touches.items[touches[i]];
        c.parts[c.part_count++] = (calve_splice_part){touch->witness, .keep = &kept[touches[i]]};
        CALVE_CHECK(
            calve_view_open(&c.parts[i].source, &c.arena, &change->view, touch->file, change->stored, err));
    }
    CALVE_CHECK(calve_view_open(&c.result, &c.arena, &change->view, c.entry, change->stored, err));
    if ((st = compare(&c, level, err)) == CALVE_VERIFY_FAILED) explain(&c, err);
done:
    calve_entry_reader_free(&c.actual);
    calve_claims_free(&c.claims);
    calve_assigner_free(c.assigner);
    calve_column_free(&c.expected);
    calve_buf_free(&c.updated);
    for (size_t i = 0; i < c.part_count; i++) calve_datafile_close(c.parts[i].source);
    calve_datafile_close(c.result);
    calve_arena_free(&c.arena);
    return st;
}
