/* rewrite.c: see rewrite.h. In v3 every copied row stores the id and last-updated number that it had. */
#include "ops/rewrite.h"

#include "expr/assign.h"
#include "format/parquet/splice.h"
#include "verify/show.h"

typedef struct {
    const calve_rewrite *rewrite;
    calve_ids ids;
    calve_arena arena; /* joins the new file's */
    const calve_type *supplied;
    calve_entry_reader reader;
    calve_assigner *assigner;
    calve_buf updated;
} splicing;

static bool is_set(const calve_change *change, int32_t field_id) {
    calve_field_path path;
    return calve_schema_find(change->view.metadata->schema->type, field_id, &path) &&
           change->values[path.index[0]];
}

static bool may_move_rows(const calve_change *change) {
    const calve_spec *spec = change->view.metadata->spec;
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].transform.kind != CALVE_VOID && is_set(change, spec->fields[i].source_id))
            return true;
    return false;
}

static int32_t sort_order_after(const calve_change *change, const calve_entry *source, bool update) {
    const calve_sort_order *order = calve_metadata_sort_order(change->view.metadata, source->sort_order_id);
    for (size_t i = 0; update && order && i < order->field_count; i++)
        if (is_set(change, order->fields[i].source_id)) return 0;
    return source->sort_order_id;
}

static calve_status supply(calve_column *batch, void *context, uint64_t first, size_t count,
                           calve_error *err) {
    splicing *s = context;
    CALVE_TRY(calve_env_check(s->rewrite->change->view.env, err));
    CALVE_TRY(calve_entry_reader_until(&s->reader, first + count, err));
    if (!s->assigner) {
        calve_column_swap(batch, &s->reader.batch);
        return CALVE_OK;
    }
    CALVE_TRY(calve_entry_reader_mask(&s->updated, &s->reader, &s->rewrite->touch->retired, err));
    return calve_assign(batch, s->assigner, &s->reader.batch, s->updated.data, err);
}

static calve_status open_supply(splicing *s, const calve_bitset *keep, bool update, calve_error *err) {
    const calve_change *change = s->rewrite->change;
    const calve_type *schema = change->view.metadata->schema->type;
    CALVE_TRY(calve_schema_select(&s->supplied, &s->arena, change->stored, s->ids.items, s->ids.count, err));
    calve_read_request request = {s->rewrite->file->entry, s->rewrite->file->datafile, s->supplied, keep,
                                  .positions = update};
    if (update) {
        CALVE_TRY(
            calve_update_inputs(&request.projection, &s->arena, schema, s->supplied, change->values, err));
        CALVE_TRY(calve_assigner_new(&s->assigner, s->supplied, schema, change->values, err));
    }
    return calve_entry_reader_open(&s->reader, &request, err);
}

static calve_status splice(bool *done, splicing *s, const calve_bitset *keep, bool update, calve_error *err) {
    const calve_rewrite *r = s->rewrite;
    calve_touch *touch = r->touch;
    calve_splice_request request = {r->change->stored, r->options, s->ids.items, s->ids.count, supply, s};
    calve_new_file file = {0};
    calve_written written;
    calve_status st;
    if (s->ids.count) CALVE_CHECK(open_supply(s, keep, update, err));
    if (r->txn->verify != CALVE_VERIFY_OFF) CALVE_CHECK(calve_splice_witness_new(&request.witness, err));
    CALVE_CHECK(calve_new_file_open(&file, r->txn, CALVE_DATA, CALVE_PARQUET, r->file->entry, err));
    CALVE_CHECK(calve_splice(&written, &file.arena, file.sink, r->file->datafile, keep, &request,
                             r->change->view.env->pool, err));
    file.entry->sort_order_id = sort_order_after(r->change, r->file->entry, update);
    if (r->change->keeps_rows) file.entry->sequence = r->change->read->sequence;
    touch->spliced = file.entry;
    touch->supplied = s->supplied;
    touch->updated_in_place = update;
    touch->witness = request.witness;
    request.witness = NULL;
    *done = true;
done:
    calve_entry_reader_free(&s->reader);
    calve_assigner_free(s->assigner);
    calve_arena_absorb(&file.arena, &s->arena);
    if (st == CALVE_OK) st = calve_new_file_add(&file, r->change, &written, err);
    calve_new_file_discard(&file);
    if (st == CALVE_VERIFY_FAILED) {
        calve_error_wrap(err, st, "verification failed, so nothing was published: the rewrite of %s",
                         r->file->entry->path);
        calve_show_rows_from(err, &r->change->view, r->file->entry, keep,
                             calve_splice_faulty_row(request.witness));
    }
    calve_splice_witness_free(request.witness);
    return st == CALVE_UNSUPPORTED && !*done ? CALVE_OK : st;
}

calve_status calve_rewrite_splice(bool *done, const calve_rewrite *rewrite, const calve_bitset *keep,
                                  bool update, calve_error *err) {
    const calve_change *change = rewrite->change;
    *done = false;
    if (rewrite->options->format != CALVE_PARQUET ||
        rewrite->file->entry->spec_id != change->view.metadata->spec->id || (update && may_move_rows(change)))
        return CALVE_OK;
    splicing s = {rewrite};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < change->stored->field_count; i++) {
        int32_t id = change->stored->fields[i].id;
        if (id >= CALVE_ID_FIRST_RESERVED || (update && change->values[i]))
            CALVE_CHECK(CALVE_VEC_PUSH(&s.ids, id, err));
    }
    if (calve_splice_fits(rewrite->file->datafile, change->stored, rewrite->options, s.ids.items,
                          s.ids.count))
        st = splice(done, &s, keep, update, err);
done:
    CALVE_VEC_FREE(&s.ids);
    calve_buf_free(&s.updated);
    return st;
}

static calve_status copy_to_outlet(void *outlet, calve_entry_reader *reader, calve_error *err) {
    return calve_outlet_write(outlet, &reader->batch, false, err);
}

static calve_status copy_to_writer(void *writer, calve_entry_reader *reader, calve_error *err) {
    return calve_table_writer_write(writer, &reader->batch, err);
}

calve_status calve_rewrite_copy(const calve_rewrite *rewrite, const calve_bitset *keep, calve_outlet *outlet,
                                calve_error *err) {
    calve_change *change = rewrite->change;
    const calve_env *env = change->view.env;
    calve_read_request request = {rewrite->file->entry, rewrite->file->datafile, change->stored, keep};
    if (outlet) return calve_read_each(env, &request, copy_to_outlet, outlet, err);
    request.pool = env->pool;
    calve_table_writer *writer;
    CALVE_TRY(calve_table_writer_open(&writer, rewrite->txn, change,
                                      &(calve_table_writer_options){.keeps_sequence = change->keeps_rows},
                                      err));
    calve_status st = calve_read_each(env, &request, copy_to_writer, writer, err);
    if (st == CALVE_OK) st = calve_table_writer_finish(writer, err);
    calve_table_writer_free(writer);
    return st;
}
