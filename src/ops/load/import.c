/* import.c: the import command. */
#include "ops/commands.h"
#include "ops/load/feed.h"
#include "ops/modify.h"
#include "ops/source.h"

/* The type that a new table gives to a file's. Later files may have NULLs where the first has none. Format v2
 * has neither nanoseconds nor a type for columns of nothing but NULL. */
static calve_status loosen(const calve_type **type, calve_arena *arena, bool is_v3, calve_error *err) {
    calve_kind kind = (*type)->kind;
    if (!is_v3 && kind == CALVE_UNKNOWN) *type = calve_type_of(CALVE_STRING);
    if (!is_v3 && kind == CALVE_TIMESTAMP_NS) *type = calve_type_of(CALVE_TIMESTAMP);
    if (!is_v3 && kind == CALVE_TIMESTAMPTZ_NS) *type = calve_type_of(CALVE_TIMESTAMPTZ);
    if (kind < CALVE_STRUCT) return CALVE_OK;
    size_t count = (*type)->field_count;
    calve_field *fields = calve_arena_copy(arena, (*type)->fields, count * sizeof *fields);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < count; i++) {
        fields[i].required = kind == CALVE_MAP && i == 0;
        CALVE_TRY(loosen(&fields[i].type, arena, is_v3, err));
    }
    return calve_allocated(*type = calve_type_nested(arena, kind, fields, count), err);
}

typedef struct {
    const calve_arguments *arguments;
    calve_rows *first; /* opened to define a new table, and kept so that text is not surveyed again */
} importing;

static calve_status define(calve_table_definition *definition, calve_arena *arena, calve_session *session,
                           importing *in, calve_error *err) {
    const calve_arguments *arguments = in->arguments;
    int64_t version;
    int32_t last_id = 0;
    CALVE_TRY(calve_option_int(&version, arguments, "format-version", 2, err));
    CALVE_TRY(calve_props_set_int(&definition->properties, arena, "format-version", version, err));
    CALVE_TRY(calve_feed_open_raw(&in->first, arena, session, arguments, 0, NULL, NULL, err));
    const calve_type *schema = in->first->schema;
    CALVE_TRY(loosen(&schema, arena, version >= 3, err));
    return calve_schema_assign_ids(&definition->schema.type, arena, schema, &last_id, err);
}

static calve_status append_files(calve_job *job, void *context, calve_error *err) {
    importing *in = context;
    const calve_arguments *arguments = in->arguments;
    calve_rows *rows;
    job->branch = calve_props_get(&arguments->options, "branch", job->branch);
    CALVE_TRY(
        calve_feed_open(&rows,
                        &(calve_feed_request){job->session, arguments, job->txn->view.metadata->schema->type,
                                              .first = &in->first},
                        err));
    calve_status st = calve_insert(job, rows, err);
    calve_rows_free(rows);
    return st;
}

static calve_status run_import(calve_report *out, calve_session *session, const calve_arguments *arguments,
                               calve_error *err) {
    const char *table = arguments->operands[0];
    calve_outcome outcome;
    calve_arena arena = {0};
    importing in = {arguments};
    calve_table *existing = NULL;
    calve_status st =
        calve_table_open(&existing, session->env, session->catalog, table, session->relocate, err);
    calve_table_close(existing);
    bool creates = st == CALVE_NOT_FOUND;
    if (creates) {
        calve_table_definition definition = {0};
        CALVE_CHECK(define(&definition, &arena, session, &in, err));
        st = calve_session_create(&outcome, session, table, &definition, append_files, &in, err);
        calve_rows_free(in.first); /* a table that another writer made meanwhile has its own types */
        in.first = NULL;
    }
    if (st == (creates ? CALVE_EXISTS : CALVE_OK))
        st = calve_session_change(&outcome, session, table, append_files, &in, err);
    if (st == CALVE_OK) st = calve_report_outcome(out, &outcome, err);
done:
    calve_rows_free(in.first);
    calve_arena_free(&arena);
    return st;
}

const calve_command calve_import_command = {
    .name = "import",
    .operands = "TABLE FILE...",
    .summary = "Append the rows of files in one commit, creating the table if it is absent",
    .examples = "calve import db.events events.parquet\ncalve import db.events january.csv february.csv.gz",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options =
        (const calve_option[]){
            {"format-version", "N", "of a new table: 2, or 3 for nanoseconds, variants and geometry"},
            {"branch", "NAME", "write to this branch"},
            CALVE_SOURCE_OPTIONS,
            {0},
        },
    .run = run_import,
};
