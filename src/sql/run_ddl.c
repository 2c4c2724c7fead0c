/* run_ddl.c: creating and dropping tables and namespaces. */

#include "column/field_index.h"
#include "ops/inspect.h"
#include "ops/modify.h"
#include "sql/run.h"
#include "table/evolve.h"

calve_status calve_run_alone(calve_binder *b, const char *statement) {
    if (!b->session->in_transaction) return CALVE_OK;
    return calve_error_set(b->err, CALVE_UNSUPPORTED, "%s cannot be part of a transaction", statement);
}

calve_status calve_run_summary(calve_report *out, calve_binder *b, const char *verb, const char *noun,
                               const char *name) {
    const char *tense = b->session->dry_run ? "would be " : b->session->in_transaction ? "will be " : "";
    out->committed = !b->session->dry_run && !b->session->in_transaction;
    return calve_buf_printf(&out->summary, b->err, "%s %s %s%s", noun, name, tense, verb);
}

static calve_status copy_properties(calve_props *out, calve_binder *b, const calve_ast_statement *s) {
    for (size_t i = 0; i < s->properties.count; i++)
        CALVE_TRY(
            calve_props_set(out, b->arena, s->properties.items[i].key, s->properties.items[i].value, b->err));
    return CALVE_OK;
}

static calve_status declare_column(calve_field *out, calve_binder *b, const calve_ast_column *column) {
    *out = (calve_field){.name = column->name.parts.items[0],
                         .type = column->type,
                         .required = column->required,
                         .doc = column->comment};
    if (!column->default_value) return CALVE_OK;
    calve_value *value;
    const calve_type *type = column->type;
    CALVE_TRY(CALVE_BIND_NEW(b, value, 1));
    CALVE_TRY(calve_bind_default(value, type, b, column->default_value));
    if (value->valid) out->initial_default = out->write_default = value;
    return CALVE_OK;
}

/* Iceberg stores a value, so a default that would differ from row to row cannot be kept. */
static bool varies(const calve_ast_expr *tree) {
    static const char *const functions[] = {
        "current_date", "current_timestamp", "now", "unix_timestamp", "rand", "random", "uuid"};
    if (tree->kind == CALVE_AST_SUBQUERY || tree->kind == CALVE_AST_EXISTS ||
        tree->kind == CALVE_AST_IN_QUERY)
        return true;
    for (size_t i = 0; tree->kind == CALVE_AST_CALL && !tree->args.count && i < CALVE_COUNT(functions); i++)
        if (strcmp(tree->word, functions[i]) == 0) return true;
    for (size_t i = 0; i < tree->args.count; i++)
        if (varies(tree->args.items[i])) return true;
    return false;
}

calve_status calve_bind_default(calve_value *out, const calve_type *type, calve_binder *b,
                                const calve_ast_expr *tree) {
    if (varies(tree))
        return calve_bind_fail(b, CALVE_UNSUPPORTED, tree->at,
                               "an Iceberg default is a constant, and this is not");
    return calve_bind_constant(out, &type, b, tree, "DEFAULT");
}

static calve_status define_schema(calve_schema_version *out, calve_binder *b, const calve_ast_statement *s,
                                  const calve_rows *rows) {
    size_t count = rows ? rows->schema->field_count : s->columns.count;
    calve_field *fields;
    CALVE_TRY(CALVE_BIND_NEW(b, fields, count));
    for (size_t i = 0; i < count; i++) {
        if (rows)
            fields[i] =
                (calve_field){.name = rows->schema->fields[i].name, .type = rows->schema->fields[i].type};
        else
            CALVE_TRY(declare_column(&fields[i], b, &s->columns.items[i]));
    }
    const calve_type schema = {.kind = CALVE_STRUCT, .field_count = count, .fields = fields};
    int32_t last_id = 0;
    CALVE_TRY(calve_schema_assign_ids(&out->type, b->arena, &schema, &last_id, b->err));
    for (size_t i = 0; i < count; i++)
        if (calve_next_namesake(out->type, calve_bytes_of(fields[i].name), NULL) != &out->type->fields[i])
            return calve_bind_fail(b, CALVE_INVALID, rows ? s->query->at : s->columns.items[i].name.at,
                                   "the column %s is named twice", fields[i].name);
    return CALVE_OK;
}

static calve_status define_spec(calve_spec *out, calve_binder *b, const calve_ast_terms *terms,
                                const calve_type *schema) {
    calve_partition_field *fields;
    CALVE_TRY(CALVE_BIND_NEW(b, fields, terms->count));
    for (size_t i = 0; i < terms->count; i++) {
        const calve_ast_term *term = &terms->items[i];
        const calve_field *source;
        calve_column_name name = {term->source.parts.items, term->source.parts.count};
        CALVE_TRY(
            calve_bind_place(b, calve_alter_find_column(&source, schema, name, b->err), term->source.at));
        fields[i] = (calve_partition_field){
            .source_id = source->id, .name = term->alias, .transform = term->transform};
    }
    *out = (calve_spec){.fields = fields, .field_count = terms->count};
    return CALVE_OK;
}

/* A new table has no rival, so this runs at most once. */
static calve_status fill_table(calve_job *job, void *context, calve_error *err) {
    calve_rows **rows = context;
    CALVE_TRY(calve_query_relabel(rows, job->session->env, job->txn->view.metadata->schema->type, err));
    calve_status st = calve_insert(job, *rows, err);
    calve_rows_free(*rows);
    *rows = NULL;
    return st;
}

calve_status calve_run_create(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    calve_table_definition definition = {.location = s->text};
    calve_rows *rows = NULL;
    calve_outcome outcome;
    const char *name;
    calve_status st;
    CALVE_CHECK(calve_bind_table(&name, b, &s->target.name, s->target.name.parts.count));
    if (s->query) CALVE_CHECK(calve_bind_query(&rows, b, s->query));
    CALVE_CHECK(define_schema(&definition.schema, b, s, rows));
    CALVE_CHECK(define_spec(&definition.spec, b, &s->terms, definition.schema.type));
    CALVE_CHECK(copy_properties(&definition.properties, b, s));
    st = calve_session_create(&outcome, b->session, name, &definition, rows ? fill_table : NULL,
                              (void *)&rows, b->err);
    if (st == CALVE_EXISTS && s->if_exists)
        st = calve_buf_printf(&out->summary, b->err, "table %s already exists", name);
    else if (st == CALVE_OK)
        st = s->query ? calve_report_outcome(out, &outcome, b->err)
                      : calve_run_summary(out, b, "created", "table", name);
done:
    calve_rows_free(rows);
    return st;
}

calve_status calve_run_drop(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    const char *name;
    CALVE_TRY(calve_bind_table(&name, b, &s->target.name, s->target.name.parts.count));
    calve_status st = calve_drop_table(b->session, name, s->purge, b->err);
    if (st == CALVE_NOT_FOUND && s->if_exists)
        return calve_buf_printf(&out->summary, b->err, "nothing dropped: %s", b->err->message);
    CALVE_TRY(st);
    return calve_run_summary(out, b, s->purge ? "dropped, with its files" : "dropped; its files stay",
                             "table", name);
}

calve_status calve_run_namespace(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    calve_catalog *catalog = b->session->catalog;
    bool creates = s->kind == CALVE_SQL_CREATE_NAMESPACE;
    const char *name, *statement = creates ? "CREATE NAMESPACE" : "DROP NAMESPACE";
    calve_props properties = {0};
    CALVE_TRY(calve_run_alone(b, statement));
    CALVE_TRY(calve_bind_joined(&name, b, &s->target.name, s->target.name.parts.count));
    CALVE_TRY(copy_properties(&properties, b, s));
    if (creates ? !catalog->ops->create_namespace : !catalog->ops->drop_namespace)
        return calve_error_set(b->err, CALVE_UNSUPPORTED, "this catalog has no %s", statement);
    calve_status st = b->session->dry_run ? CALVE_OK
                      : creates           ? calve_catalog_create_namespace(catalog, name, &properties, b->err)
                                          : calve_catalog_drop_namespace(catalog, name, b->err);
    if (s->if_exists && st == (creates ? CALVE_EXISTS : CALVE_NOT_FOUND)) return CALVE_OK;
    CALVE_TRY(st);
    return calve_run_summary(out, b, creates ? "created" : "dropped", "namespace", name);
}
