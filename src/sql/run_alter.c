/* run_alter.c: ALTER TABLE, as the actions of table/evolve.h. All of a statement's are published together. */
#include "sql/run.h"
#include "table/entry_reader.h"
#include "table/evolve.h"

typedef struct {
    calve_binder b;
    calve_job *job;
    const calve_ast_statement *s;
} alteration;

static calve_status plan_action(json_t *updates, const calve_metadata *base, void *context,
                                calve_error *err) {
    return calve_alter_plan(updates, base, context, err);
}

static calve_status stage(alteration *a, calve_alter action, size_t at) {
    calve_alter *kept = calve_arena_copy(a->b.arena, &action, sizeof action);
    CALVE_TRY(calve_allocated(kept, a->b.err));
    calve_status st = calve_txn_alter(a->job->txn, plan_action, kept, a->b.err);
    return at ? calve_bind_place(&a->b, st, at) : st;
}

static calve_column_name column_name(const calve_ast_name *name) {
    return (calve_column_name){name->parts.items, name->parts.count};
}

static calve_term term_of(const calve_ast_term *term) {
    return (calve_term){column_name(&term->source), term->transform, term->descending, term->nulls_last};
}

static calve_status find_column(const calve_field **out, alteration *a, const calve_ast_name *name) {
    const calve_type *schema = a->job->txn->view.metadata->schema->type;
    return calve_bind_place(&a->b, calve_alter_find_column(out, schema, column_name(name), a->b.err),
                            name->at);
}

static calve_status describe_column(calve_alter *out, alteration *a, const calve_ast_column *column,
                                    const calve_type *type) {
    *out = (calve_alter){
        .column = column_name(&column->name),
        .type = type,
        .required = column->required,
        .doc = column->comment,
        .place = column->first   ? CALVE_PLACE_FIRST
                 : column->after ? CALVE_PLACE_AFTER
                                 : CALVE_PLACE_LAST,
        .after = column->after,
    };
    if (!column->default_value) return CALVE_OK;
    calve_value *value;
    CALVE_TRY(CALVE_BIND_NEW(&a->b, value, 1));
    CALVE_TRY(calve_bind_default(value, type, &a->b, column->default_value));
    if (value->valid) out->value = value;
    return CALVE_OK;
}

/* As in Java, they make one new schema between them. A message names its column, so only a lone one needs a
 * place. */
static calve_status stage_together(alteration *a, calve_alter *actions, size_t count, size_t at) {
    for (size_t i = 1; i < count; i++) actions[i - 1].then = &actions[i];
    return stage(a, actions[0], count == 1 ? at : 0);
}

static calve_status add_columns(alteration *a) {
    const calve_ast_column *columns = a->s->columns.items;
    calve_alter *actions;
    CALVE_TRY(CALVE_BIND_NEW(&a->b, actions, a->s->columns.count));
    for (size_t i = 0; i < a->s->columns.count; i++) {
        CALVE_TRY(describe_column(&actions[i], a, &columns[i], columns[i].type));
        actions[i].kind = CALVE_ALTER_ADD_COLUMN;
    }
    return stage_together(a, actions, a->s->columns.count, columns[0].name.at);
}

static calve_status refuse_nulls(void *context, calve_entry_reader *reader, calve_error *err) {
    const calve_field *field = context;
    for (size_t i = 0; i < reader->batch.length; i++)
        if (calve_column_is_null(&reader->batch.children[0], i))
            return calve_error_set(err, CALVE_INVALID,
                                   "the column %s holds NULL in deleted rows of %s, on which other engines "
                                   "would fail; `calve compact` removes them",
                                   field->name, reader->entry->path);
    return CALVE_OK;
}

/* Readers decode a file before they apply its deletes, and Java refuses one that lacks a required column. */
static calve_status check_deleted_rows(alteration *a, const calve_field *field,
                                       const calve_snapshot *snapshot) {
    const calve_view *view = &a->job->txn->view;
    const calve_type *schema = view->metadata->schema->type;
    calve_error *err = a->b.err;
    calve_entries data = {0}, deletes = {0};
    calve_read_request request = {0};
    calve_status st;
    CALVE_CHECK(calve_schema_select(&request.projection, a->b.arena, schema, &field->id, 1, err));
    CALVE_CHECK(calve_view_files(&data, &deletes, view, snapshot, err));
    for (size_t i = 0; st == CALVE_OK && deletes.count && i < data.count; i++) {
        const calve_metrics *metrics = calve_entry_metrics(request.entry = data.items[i], field->id);
        if (metrics && metrics->nulls == 0) continue;
        CALVE_CHECK(calve_view_open(&request.datafile, a->b.arena, view, request.entry, schema, err));
        st = calve_read_each(view->env, &request, refuse_nulls, (void *)field, err);
        calve_datafile_close(request.datafile);
    }
done:
    CALVE_VEC_FREE(&data);
    CALVE_VEC_FREE(&deletes);
    return st;
}

/* Reads the column on every branch, since they all share the schema. A tag keeps its own. */
static calve_status check_no_nulls(alteration *a, const calve_field *field, size_t at) {
    calve_binder *b = &a->b;
    const calve_metadata *metadata = a->job->txn->view.metadata;
    calve_relation table = {
        .schema = metadata->schema->type, .stored = metadata->schema->type, .view = a->job->txn->view};
    calve_field_path path;
    calve_schema_find(table.schema, field->id, &path);
    if (path.depth > 1)
        return calve_bind_fail(b, CALVE_UNSUPPORTED, at, "SET NOT NULL takes only top-level columns");
    const calve_expr *is_null;
    CALVE_TRY(calve_expr_column(&is_null, &b->build, field, b->err));
    CALVE_TRY(calve_bind_apply(&is_null, b, CALVE_OP_IS_NULL, is_null, NULL));
    a->job->txn->pinned = true;
    for (const calve_ref *ref = metadata->refs; ref && ref < metadata->refs + metadata->ref_count; ref++) {
        if (ref->is_tag) continue;
        calve_rows *rows = NULL;
        calve_column *batch = NULL;
        table.snapshot = calve_metadata_snapshot(metadata, ref->snapshot_id);
        calve_status st = calve_relation_read(&rows, b, &table, &(calve_ids){0}, is_null);
        if (st == CALVE_OK) st = calve_rows_next(&batch, rows, b->err);
        if (st == CALVE_OK && batch)
            st = calve_bind_fail(b, CALVE_INVALID, at, "the column %s holds NULL on the branch %s",
                                 field->name, ref->name);
        calve_rows_free(rows);
        CALVE_TRY(st);
        CALVE_TRY(check_deleted_rows(a, field, table.snapshot));
    }
    return CALVE_OK;
}

static calve_status alter_column(alteration *a) {
    const calve_ast_column *column = &a->s->columns.items[0];
    const calve_field *field;
    calve_alter action;
    CALVE_TRY(find_column(&field, a, &column->name));
    const calve_type *type = calve_type_copy(a->b.arena, column->type ? column->type : field->type);
    CALVE_TRY(calve_allocated(type, a->b.err));
    CALVE_TRY(describe_column(&action, a, column, type));
    action.no_nulls = column->required;
    if (column->required && !field->required) CALVE_TRY(check_no_nulls(a, field, column->name.at));
    const struct {
        bool wanted;
        calve_alter_kind kind;
    } steps[] = {{a->s->alter == CALVE_AST_ALTER_COLUMN_DEFAULT, CALVE_ALTER_COLUMN_DEFAULT},
                 {column->type != NULL, CALVE_ALTER_COLUMN_TYPE},
                 {a->s->sets_nullability, CALVE_ALTER_COLUMN_REQUIRED},
                 {column->comment != NULL, CALVE_ALTER_COLUMN_DOC},
                 {column->first || column->after, CALVE_ALTER_MOVE_COLUMN}};
    for (size_t i = 0; i < CALVE_COUNT(steps); i++) {
        action.kind = steps[i].kind;
        if (steps[i].wanted) CALVE_TRY(stage(a, action, column->name.at));
    }
    return CALVE_OK;
}

static bool is_keyed_by(const calve_entries *deletes, const calve_field *field) {
    for (size_t i = 0; i < deletes->count; i++) {
        const calve_entry *entry = deletes->items[i];
        for (size_t j = 0; j < entry->equality_id_count; j++)
            if (entry->equality_ids[j] == field->id ||
                calve_schema_find(field->type, entry->equality_ids[j], NULL))
                return true;
    }
    return false;
}

static bool is_partitioned_by(const calve_metadata *metadata, calve_manifest_list manifests,
                              const calve_field *field) {
    for (const calve_manifest *m = manifests.items; m && m < manifests.items + manifests.count; m++) {
        const calve_spec *spec = calve_metadata_spec(metadata, m->spec_id);
        for (size_t i = 0; spec && i < spec->field_count; i++)
            if (spec->fields[i].source_id == field->id ||
                calve_schema_find(field->type, spec->fields[i].source_id, NULL))
                return true;
    }
    return false;
}

static calve_status drop_columns(alteration *a) {
    const calve_view before = a->job->txn->view, *view = &before;
    const calve_ast_names *names = &a->s->names;
    calve_entries deletes = {0};
    calve_manifest_list manifests;
    calve_alter *actions;
    CALVE_TRY(CALVE_BIND_NEW(&a->b, actions, names->count));
    for (size_t i = 0; i < names->count; i++)
        actions[i] = (calve_alter){.kind = CALVE_ALTER_DROP_COLUMN,
                                   .column = column_name(&names->items[i]),
                                   .if_exists = a->s->if_exists};
    calve_status st;
    CALVE_CHECK(stage_together(a, actions, names->count, names->items[0].at));
    CALVE_CHECK(calve_view_manifests(&manifests, view, view->metadata->current, a->b.err));
    CALVE_CHECK(calve_view_files(NULL, &deletes, view, view->metadata->current, a->b.err));
    for (const calve_ast_name *name = names->items; name && name < names->items + names->count; name++) {
        const calve_field *field;
        bool found = calve_alter_find_column(&field, view->metadata->schema->type, column_name(name),
                                             a->b.err) == CALVE_OK;
        if (found && is_partitioned_by(view->metadata, manifests, field))
            calve_env_warn(
                view->env,
                "older files are partitioned by %s. Calve and Java still read them, but DuckDB fails on this "
                "table until `calve compact --rewrite-all` and `calve rewrite-manifests` replace them",
                field->name);
        if (found && is_keyed_by(&deletes, field))
            calve_env_warn(
                view->env,
                "%s is the key of live equality deletes. Calve still applies them, but Spark fails "
                "on this table until `calve convert-deletes` or `calve compact` removes them",
                name->parts.items[name->parts.count - 1]);
    }
done:
    CALVE_VEC_FREE(&deletes);
    return st;
}

static calve_status set_properties(alteration *a) {
    const calve_ast_statement *s = a->s;
    if (!s->properties.count) return CALVE_OK;
    calve_alter action = {
        .kind = s->properties.items[0].value ? CALVE_ALTER_SET_PROPERTIES : CALVE_ALTER_UNSET_PROPERTIES,
        .properties = {s->properties.items, s->properties.count, s->properties.count},
    };
    return stage(a, action, 0);
}

static calve_status set_order(alteration *a) {
    calve_term *terms;
    size_t count = a->s->terms.count;
    CALVE_TRY(CALVE_BIND_NEW(&a->b, terms, count));
    for (size_t i = 0; i < count; i++) terms[i] = term_of(&a->s->terms.items[i]);
    CALVE_TRY(stage(a, (calve_alter){.kind = CALVE_ALTER_SORT_ORDER, .terms = terms, .count = count}, 0));
    return set_properties(a);
}

static calve_status alter_identifiers(alteration *a, calve_alter_kind kind) {
    calve_column_name *columns;
    size_t count = a->s->names.count;
    CALVE_TRY(CALVE_BIND_NEW(&a->b, columns, count));
    for (size_t i = 0; i < count; i++) columns[i] = column_name(&a->s->names.items[i]);
    return stage(a, (calve_alter){.kind = kind, .columns = columns, .count = count}, 0);
}

static calve_status alter_partitioning(alteration *a, calve_alter_kind kind) {
    const calve_ast_term *first = a->s->terms.items, *last = first + a->s->terms.count - 1;
    calve_alter action = {
        .kind = kind, .old_term = term_of(first), .term = term_of(last), .name = last->alias};
    return stage(a, action, first->source.at);
}

/* A ref must name a snapshot, so as in Java the first branch of an empty table gets an empty one. */
static calve_status start_branch(alteration *a, calve_alter action) {
    calve_txn *txn = a->job->txn;
    calve_change *change;
    const calve_snapshot *empty;
    if (a->job->session->dry_run) return CALVE_OK;
    CALVE_TRY(calve_change_new(&change, &txn->view, "main", "create-branch", a->b.err));
    change->branch = action.ref.name;
    txn->pinned = true; /* a rival's first snapshot would be the place to start from */
    CALVE_TRY(calve_txn_stage(&empty, txn, change, a->b.err));
    action.kind = CALVE_ALTER_REPLACE_REF;
    action.ref.snapshot_id = empty->id;
    return stage(a, action, 0);
}

static calve_status alter_ref(alteration *a) {
    const calve_ast_ref *ref = &a->s->ref;
    calve_alter action = {
        .kind = ref->may_create    ? CALVE_ALTER_CREATE_REF
                : ref->may_replace ? CALVE_ALTER_REPLACE_REF
                                   : CALVE_ALTER_DROP_REF,
        .if_exists = a->s->if_exists,
        .if_absent = a->s->if_exists,
        .or_replace = ref->may_replace,
        .ref = {ref->name, CALVE_NO_SNAPSHOT, ref->is_tag, ref->max_ref_age_ms, ref->max_snapshot_age_ms,
                ref->min_snapshots_to_keep},
    };
    if (ref->version) {
        CALVE_TRY(calve_bind_integer(&action.ref.snapshot_id, &a->b, ref->version, "AS OF VERSION"));
        if (action.ref.snapshot_id == CALVE_NO_SNAPSHOT)
            return calve_bind_fail(&a->b, CALVE_NOT_FOUND, ref->version->at, "the table has no snapshot -1");
    }
    const calve_metadata *metadata = a->job->txn->view.metadata;
    if (ref->may_create && !ref->is_tag && !ref->version && !metadata->current &&
        !calve_metadata_ref(metadata, ref->name))
        return start_branch(a, action);
    return stage(a, action, 0);
}

static calve_status try_alteration(calve_job *job, void *context, calve_error *err) {
    const alteration *request = context;
    /* Actions borrow their names until COMMIT, which may outlive the script, so they get a tree of their own.
     */
    calve_ast_statement s;
    CALVE_TRY(calve_sql_parse(&s, &job->txn->arena, request->b.text, request->s->at, err));
    alteration attempt = {calve_job_binder(&request->b, job, err), job, &s}, *a = &attempt;
    switch (s.alter) {
    case CALVE_AST_ALTER_PROPERTIES: return set_properties(a);
    case CALVE_AST_ALTER_ADD_COLUMNS: return add_columns(a);
    case CALVE_AST_ALTER_DROP_COLUMNS: return drop_columns(a);
    case CALVE_AST_ALTER_RENAME_COLUMN:
        return stage(a,
                     (calve_alter){.kind = CALVE_ALTER_RENAME_COLUMN,
                                   .column = column_name(s.names.items),
                                   .name = s.text},
                     s.names.items[0].at);
    case CALVE_AST_ALTER_COLUMN:
    case CALVE_AST_ALTER_COLUMN_DEFAULT: return alter_column(a);
    case CALVE_AST_ALTER_ADD_PARTITION: return alter_partitioning(a, CALVE_ALTER_ADD_PARTITION_FIELD);
    case CALVE_AST_ALTER_DROP_PARTITION: return alter_partitioning(a, CALVE_ALTER_DROP_PARTITION_FIELD);
    case CALVE_AST_ALTER_REPLACE_PARTITION: return alter_partitioning(a, CALVE_ALTER_REPLACE_PARTITION_FIELD);
    case CALVE_AST_ALTER_WRITE: return set_order(a);
    case CALVE_AST_ALTER_SET_IDENTIFIERS: return alter_identifiers(a, CALVE_ALTER_SET_IDENTIFIER_FIELDS);
    case CALVE_AST_ALTER_DROP_IDENTIFIERS: return alter_identifiers(a, CALVE_ALTER_DROP_IDENTIFIER_FIELDS);
    default: return alter_ref(a);
    }
}

/* A bare new name stays in the table's namespace. */
static calve_status rename_table(calve_binder *b, const char *name, const calve_ast_name *other) {
    calve_catalog *catalog = b->session->catalog;
    const char *new_name, *dot = strrchr(name, '.');
    calve_view view;
    CALVE_TRY(calve_run_alone(b, "RENAME TO"));
    CALVE_TRY(calve_bind_joined(&new_name, b, other, other->parts.count));
    if (strchr(name, '/') || strchr(new_name, '/') || !catalog->ops->rename)
        return calve_error_set(b->err, CALVE_UNSUPPORTED, "table %s cannot be renamed: its name is its place",
                               name);
    if (dot && !strchr(new_name, '.'))
        new_name = calve_arena_printf(b->arena, "%.*s.%s", (int)(dot - name), name, new_name);
    CALVE_TRY(calve_allocated(new_name, b->err));
    return b->session->dry_run ? calve_session_read(&view, b->arena, b->session, name, b->err)
                               : calve_catalog_rename(catalog, name, new_name, b->err);
}

calve_status calve_run_alter(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    bool renames = s->alter == CALVE_AST_ALTER_RENAME;
    alteration request = {.b = *b, .s = s};
    calve_outcome outcome;
    const char *name;
    CALVE_TRY(calve_bind_table(&name, b, &s->target.name, s->target.name.parts.count));
    CALVE_TRY(renames ? rename_table(b, name, &s->other)
                      : calve_session_change(&outcome, b->session, name, try_alteration, &request, b->err));
    return calve_run_summary(out, b, renames ? "renamed" : "altered", "table", name);
}
