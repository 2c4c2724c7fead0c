/* listings.c: the commands that list a catalog's tables and a table's snapshots. */
#include "ops/commands.h"
#include "ops/inspect/ancestry.h"

static calve_status run_list(calve_report *out, calve_session *session, const calve_arguments *arguments,
                             calve_error *err) {
    calve_names tables = {0};
    calve_column batch = {0};
    calve_status st;
    const char *space = arguments->operand_count ? arguments->operands[0] : NULL;
    CALVE_CHECK(calve_catalog_list_tables(&tables, &out->arena, session->catalog, space, err));
    CALVE_CHECK(calve_report_columns(&batch, &out->arena, "table string", err));
    for (size_t i = 0; i < tables.count; i++) {
        calve_value name = calve_value_text(tables.items[i]);
        CALVE_CHECK(calve_column_append_row(&batch, &name, err));
    }
    st = calve_rows_of_batch(&out->rows, &batch, err);
done:
    calve_column_free(&batch);
    CALVE_VEC_FREE(&tables);
    return st;
}

const calve_command calve_list_command = {
    .name = "list",
    .operands = "[NAMESPACE]",
    .summary = "List the catalog's tables",
    .examples = "calve list\ncalve --catalog prod list sales",
    .max_operands = 1,
    .run = run_list,
};

/* NULL where the writer recorded no counts at all, and 0 where it left out only this one. */
static calve_value summary_count(const calve_snapshot *snapshot, const char *key) {
    const char *absent = calve_props_get(&snapshot->summary, "total-records", NULL) ? "0" : "";
    int64_t count;
    return calve_parse_int(&count, calve_props_get(&snapshot->summary, key, absent))
               ? calve_value_integer(count)
               : (calve_value){0};
}

static calve_status writer_of(calve_value *out, calve_arena *arena, const calve_snapshot *snapshot,
                              calve_error *err) {
    const char *name = calve_props_get(&snapshot->summary, "engine-name", NULL);
    const char *version = calve_props_get(&snapshot->summary, "engine-version", NULL);
    if (name && version)
        CALVE_TRY(calve_allocated(name = calve_arena_printf(arena, "%s %s", name, version), err));
    *out = calve_value_text(name ? name : calve_props_get(&snapshot->summary, "iceberg-version", NULL));
    return CALVE_OK;
}

#define HISTORY_COLUMNS                                                                                      \
    "snapshot_id string, parent_id string, committed_at timestamptz, operation string, added_records long, " \
    "deleted_records long, added_delete_files long, is_current_ancestor boolean, refs list<string>, "        \
    "writer string"

static calve_status add_snapshot(calve_column *batch, calve_arena *arena, const calve_metadata *metadata,
                                 const calve_snapshot *snapshot, bool is_ancestor, calve_error *err) {
    size_t count = 0;
    for (size_t i = 0; i < metadata->ref_count; i++) count += metadata->refs[i].snapshot_id == snapshot->id;
    calve_value *refs = CALVE_ARENA_NEW(arena, calve_value, count), *next = refs;
    CALVE_TRY(calve_allocated(refs, err));
    for (size_t i = 0; i < metadata->ref_count; i++)
        if (metadata->refs[i].snapshot_id == snapshot->id) *next++ = calve_value_text(metadata->refs[i].name);
    calve_value row[10] = {[2] = calve_instant_of_ms(snapshot->timestamp_ms),
                           calve_value_text(snapshot->operation),
                           summary_count(snapshot, "added-records"),
                           summary_count(snapshot, "deleted-records"),
                           summary_count(snapshot, "added-delete-files"),
                           calve_value_integer(is_ancestor),
                           calve_report_items(refs, count)};
    CALVE_TRY(calve_report_snapshot_id(&row[0], arena, snapshot->id, err));
    CALVE_TRY(calve_report_snapshot_id(&row[1], arena, snapshot->parent_id, err));
    CALVE_TRY(writer_of(&row[9], arena, snapshot, err));
    return calve_column_append_row(batch, row, err);
}

static calve_status run_history(calve_report *out, calve_session *session, const calve_arguments *arguments,
                                calve_error *err) {
    calve_view view;
    CALVE_TRY(calve_session_read(&view, &out->arena, session, arguments->operands[0], err));
    const calve_metadata *metadata = view.metadata;
    const bool *is_ancestor = calve_current_ancestors(&out->arena, metadata);
    const calve_snapshot **order =
        CALVE_ARENA_NEW(&out->arena, const calve_snapshot *, metadata->snapshot_count);
    if (!is_ancestor || !order) return calve_error_nomem(err);
    for (size_t i = 0; i < metadata->snapshot_count; i++) order[i] = &metadata->snapshots[i];
    qsort((void *)order, metadata->snapshot_count, sizeof *order, calve_older_snapshot_first);

    calve_column batch = {0};
    calve_status st;
    CALVE_CHECK(calve_report_columns(&batch, &out->arena, HISTORY_COLUMNS, err));
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        CALVE_CHECK(add_snapshot(&batch, &out->arena, metadata, order[i],
                                 is_ancestor[order[i] - metadata->snapshots], err));
    st = calve_rows_of_batch(&out->rows, &batch, err);
done:
    calve_column_free(&batch);
    return st;
}

const calve_command calve_history_command = {
    .name = "history",
    .operands = "TABLE",
    .summary = "List a table's snapshots, oldest first",
    .examples = "calve history db.events\ncalve history db.events --format jsonl | jq -r .snapshot_id",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_history,
};
