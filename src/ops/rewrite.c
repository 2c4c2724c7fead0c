/* rewrite.c: see rewrite.h. In v3 every copied row stores the id and last-updated number that it had. */
#include "ops/rewrite.h"

#include "expr/assign.h"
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

/* The spec's "Writing data files" allows none under an unknown transform, which may also read columns besides
 * the one that Calve knows of. The writer that takes over from a splice refuses it by name. */
static bool has_unknown_transform(const calve_spec *spec) {
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].transform.kind == CALVE_UNKNOWN_TRANSFORM) return true;
    return false;
}

static int32_t sort_order_after(const calve_change *change, const calve_entry *source, bool update) {
    const calve_sort_order *order = calve_metadata_sort_order(change->view.metadata, source->sort_order_id);
    for (size_t i = 0; update && order && i < order->field_count; i++)
        if (order->fields[i].transform.kind == CALVE_UNKNOWN_TRANSFORM ||
            is_set(change, order->fields[i].source_id))
            return 0;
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

/* The fields that are encoded afresh: row lineage, and those that are set. */
static calve_status list_supplied(calve_ids *ids, const calve_change *change, bool update, calve_error *err) {
    for (size_t i = 0; i < change->stored->field_count; i++) {
        int32_t id = change->stored->fields[i].id;
        if (id >= CALVE_ID_FIRST_RESERVED || (update && change->values[i]))
            CALVE_TRY(CALVE_VEC_PUSH(ids, id, err));
    }
    return CALVE_OK;
}

calve_status calve_rewrite_fits(bool *out, const calve_rewrite *rewrite, bool update, calve_error *err) {
    const calve_change *change = rewrite->change;
    const calve_spec *spec = change->view.metadata->spec;
    calve_ids ids = {0};
    calve_status st = list_supplied(&ids, change, update, err);
    *out = st == CALVE_OK && rewrite->file->entry->spec_id == spec->id && !has_unknown_transform(spec) &&
           !(update && may_move_rows(change)) &&
           calve_splice_fits(rewrite->file->datafile, change->stored, rewrite->options, ids.items, ids.count);
    CALVE_VEC_FREE(&ids);
    return st;
}

static calve_status begin_file(calve_spliced_file *to, const calve_rewrite *r, bool update,
                               calve_error *err) {
    CALVE_TRY(calve_new_file_open(&to->file, r->txn, CALVE_DATA, CALVE_PARQUET, r->file->entry, err));
    to->file.entry->sort_order_id = sort_order_after(r->change, r->file->entry, update);
    if (r->change->keeps_rows) to->file.entry->sequence = r->change->read->sequence;
    return calve_splicer_open(&to->splicer, to->file.sink, r->change->stored, r->options, err);
}

calve_status calve_spliced_file_add(calve_spliced_file *to, const calve_rewrite *r, const calve_bitset *keep,
                                    bool update, calve_error *err) {
    calve_touch *touch = r->touch;
    splicing s = {r};
    calve_status st;
    if (to->splicer)
        to->file.entry->sort_order_id = 0; /* sorted files, end to end, are not sorted */
    else
        CALVE_CHECK(begin_file(to, r, update, err));
    CALVE_CHECK(list_supplied(&s.ids, r->change, update, err));
    if (s.ids.count) CALVE_CHECK(open_supply(&s, keep, update, err));
    if (r->txn->verify != CALVE_VERIFY_OFF) CALVE_CHECK(calve_splice_witness_new(&touch->witness, err));
    touch->spliced = to->file.entry;
    touch->supplied = s.supplied;
    touch->updated_in_place = update;
    calve_splice_request request = {r->change->stored, r->options, s.ids.items, s.ids.count, supply, &s,
                                    touch->witness};
    st = calve_splicer_add(to->splicer, r->file->datafile, keep, &request, r->change->view.env->pool, err);
    if (st == CALVE_VERIFY_FAILED) {
        calve_error_wrap(err, st, "verification failed, so nothing was published: the rewrite of %s",
                         r->file->entry->path);
        if (touch->witness)
            calve_show_rows_from(err, &r->change->view, r->file->entry, keep,
                                 calve_splice_faulty_row(touch->witness));
    }
done:
    calve_entry_reader_free(&s.reader);
    calve_assigner_free(s.assigner);
    calve_arena_absorb(&to->file.arena, &s.arena);
    CALVE_VEC_FREE(&s.ids);
    calve_buf_free(&s.updated);
    return st;
}

calve_status calve_spliced_file_finish(calve_spliced_file *file, calve_change *change, calve_error *err) {
    if (!file->splicer) return CALVE_OK;
    calve_written written;
    calve_status st = calve_splicer_finish(&written, &file->file.arena, file->splicer, err);
    if (st == CALVE_OK) st = calve_new_file_add(&file->file, change, &written, err);
    calve_spliced_file_discard(file);
    return st;
}

void calve_spliced_file_discard(calve_spliced_file *file) {
    calve_splicer_free(file->splicer);
    calve_new_file_discard(&file->file);
    file->splicer = NULL;
}

calve_status calve_rewrite_splice(bool *done, const calve_rewrite *rewrite, const calve_bitset *keep,
                                  bool update, calve_error *err) {
    CALVE_TRY(calve_rewrite_fits(done, rewrite, update, err));
    if (!*done) return CALVE_OK;
    calve_spliced_file file = {0};
    calve_status st = calve_spliced_file_add(&file, rewrite, keep, update, err);
    if (st == CALVE_OK) st = calve_spliced_file_finish(&file, rewrite->change, err);
    calve_spliced_file_discard(&file);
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
