/* insert.c: INSERT, and INSERT OVERWRITE of a condition's rows or of whole partitions. */
#include "commit/partitioner.h"
#include "ops/edit.h"
#include "ops/modify.h"

/* Takes the columns of `from` by position. Row lineage is left NULL, to be inherited. */
static calve_status adopt(calve_column *rows, calve_column *from, calve_error *err) {
    for (size_t i = 0; i < rows->child_count; i++) {
        if (i < from->child_count)
            calve_column_swap(&rows->children[i], &from->children[i]);
        else
            CALVE_TRY(calve_column_append_nulls(&rows->children[i], from->length, err));
    }
    CALVE_TRY(calve_column_extend(rows, NULL, from->length, err));
    return calve_column_check_required(rows, rows->type, err);
}

typedef struct {
    calve_edit *edit;
    calve_rows *rows;
    calve_partitioner *partitions; /* or NULL */
    calve_column *next, current;
} inserting;

/* The source, which may be the host program's, stays on the caller's thread. */
static calve_status read_or_write(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    inserting *in = context;
    if (index == 0) return calve_rows_next(&in->next, in->rows, err);
    if (in->partitions) CALVE_TRY(calve_partitioner_assign(in->partitions, &in->current, err));
    in->edit->inserted += (int64_t)in->current.length;
    return calve_edit_add(in->edit, &in->current, err);
}

/* Each batch is written while the next is read. */
static calve_status insert_rows(calve_edit *edit, calve_rows *rows, calve_partitioner *partitions,
                                calve_error *err) {
    enum { WORTH_A_THREAD_BYTES = 1 << 16 };
    const calve_env *env = edit->change->view.env;
    inserting in = {edit, rows, partitions};
    calve_status st;
    CALVE_CHECK(calve_column_init(&in.current, edit->change->stored, err));
    CALVE_CHECK(calve_rows_next(&in.next, rows, err));
    while (in.next) {
        CALVE_CHECK(calve_env_check(env, err));
        calve_column_clear(&in.current);
        CALVE_CHECK(adopt(&in.current, in.next, err));
        calve_pool *pool = calve_column_size(&in.current) >= WORTH_A_THREAD_BYTES ? env->pool : NULL;
        CALVE_CHECK(calve_pool_run(pool, 2, read_or_write, &in, err));
    }
done:
    calve_column_free(&in.current);
    return st;
}

calve_status calve_insert(calve_job *job, calve_rows *rows, calve_error *err) {
    calve_edit edit;
    calve_status st;
    CALVE_CHECK(calve_edit_begin(&edit, job, "insert", NULL, err));
    edit.change->stored = edit.schema; /* no row has lineage yet */
    CALVE_CHECK(insert_rows(&edit, rows, NULL, err));
    st = calve_edit_finish(&edit, err);
done:
    calve_edit_free(&edit);
    return st;
}

calve_status calve_overwrite(calve_job *job, calve_rows *rows, const calve_expr *condition,
                             calve_error *err) {
    calve_edit edit;
    calve_status st;
    CALVE_CHECK(calve_edit_begin(&edit, job, "overwrite", NULL, err));
    edit.change->isolation.against_new_rows = true;
    CALVE_CHECK(calve_edit_matches(&edit, condition, calve_edit_delete, err));
    CALVE_CHECK(insert_rows(&edit, rows, NULL, err));
    st = calve_edit_finish(&edit, err);
done:
    calve_edit_free(&edit);
    return st;
}

typedef struct {
    calve_edit *edit;
    calve_partitioner partitions;
    calve_plan *plan;
    size_t new_partitions; /* those numbered below it got rows */
} replacing;

/* Under the present spec a file is in one partition, and goes whole. An older one may span several. */
static calve_status choose_replaced(calve_entries *files, const replacing *r, calve_error *err) {
    const calve_change *change = r->edit->change;
    calve_arena arena = {0};
    calve_map keys = {0};
    calve_status st;
    for (size_t i = 0; i < r->new_partitions; i++) {
        calve_entry partition = {0};
        CALVE_CHECK(calve_partitioner_describe(&partition, &arena, &r->partitions, (uint32_t)i, err));
        CALVE_CHECK(calve_map_put(&keys, partition.partition_key, r, err));
    }
    CALVE_CHECK(calve_view_files(files, NULL, &change->view, change->read, err));
    const calve_spec *spec = r->partitions.spec;
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        const calve_entry *file = files->items[i];
        if (spec->unpartitioned || calve_map_get(&keys, file->partition_key))
            files->items[kept++] = file;
        else if (file->spec_id != spec->id)
            CALVE_CHECK(calve_error_set(err, CALVE_UNSUPPORTED,
                                        "cannot tell which partitions %s holds, as it has an older "
                                        "partitioning: compact the table first",
                                        file->path));
    }
    files->count = kept;
done:
    calve_map_free(&keys);
    calve_arena_free(&arena);
    return st;
}

static calve_status drop_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const replacing *r = context;
    calve_open_file file;
    calve_bitset rows = {0};
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, r->plan, index, err));
    CALVE_CHECK(calve_bitset_init(&rows, file.datafile->row_count, true, err));
    CALVE_CHECK(calve_live_rows(&rows, &file, err));
    st = calve_edit_delete(r->edit, &file, &rows, true, err);
done:
    calve_bitset_free(&rows);
    calve_plan_close(&file);
    return st;
}

calve_status calve_overwrite_partitions(calve_job *job, calve_rows *rows, calve_error *err) {
    calve_edit edit;
    replacing r = {&edit};
    calve_entries files = {0};
    calve_status st;
    CALVE_CHECK(calve_edit_begin(&edit, job, "overwrite", NULL, err));
    calve_change *change = edit.change;
    change->stored = edit.schema;
    change->isolation.against_new_rows = true;
    CALVE_CHECK(calve_partitioner_init(&r.partitions, change->view.metadata->spec, err));
    CALVE_CHECK(insert_rows(&edit, rows, &r.partitions, err));
    if ((r.new_partitions = calve_partitioner_count(&r.partitions)))
        CALVE_CHECK(choose_replaced(&files, &r, err));
    CALVE_CHECK(calve_plan_new(&r.plan, &change->view, change->read, edit.schema, &files, err));
    CALVE_CHECK(calve_env_run(change->view.env, NULL, files.count, drop_file, &r, err));
    CALVE_CHECK(calve_props_set(&change->summary, &change->arena, "replace-partitions", "true", err));
    st = calve_edit_finish(&edit, err);
done:
    calve_plan_free(r.plan);
    calve_partitioner_free(&r.partitions);
    CALVE_VEC_FREE(&files);
    calve_edit_free(&edit);
    return st;
}
