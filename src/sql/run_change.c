/* run_change.c: INSERT, DELETE, UPDATE and MERGE. Each attempt binds anew, to the table as it then is. */
#include "ops/modify.h"
#include "ops/source.h"
#include "sql/run.h"

typedef struct {
    calve_binder b;
    const calve_ast_statement *s;
    calve_job *job;
    calve_relation target;
    calve_relation source;
    calve_rows *rows;
    calve_ids needed;
} attempt;

static calve_status run_delete(attempt *a) {
    calve_binder *b = &a->b;
    calve_scope scope = {.relations = {&a->target}, .clause = "WHERE"};
    calve_semi_join join = {a->s->condition};
    const calve_expr *condition;
    /* A cluster's driver and tasks must run the same operation, whatever memory each has. */
    b->semi_join = b->session->division ? NULL : &join;
    calve_status st = calve_bind_condition(&condition, b, &scope, a->s->condition);
    b->semi_join = NULL;
    a->rows = join.keys;
    CALVE_TRY(st);
    if (!join.keys) return calve_delete(a->job, condition, b->err);
    static const calve_merge_clause DELETE = {CALVE_MATCHED};
    return calve_merge(a->job, &(calve_merge_request){join.keys, condition, &DELETE, 1, .is_delete = true},
                       b->err);
}

static calve_status run_update(attempt *a) {
    calve_binder *b = &a->b;
    calve_scope scope = {.relations = {&a->target}, .clause = "WHERE"};
    const calve_expr *condition, **values;
    CALVE_TRY(calve_bind_condition(&condition, b, &scope, a->s->condition));
    scope.clause = "SET";
    CALVE_TRY(CALVE_BIND_NEW(b, values, a->target.schema->field_count));
    CALVE_TRY(calve_bind_assignments(values, b, &scope, &a->target, &a->s->assignments));
    return calve_update(a->job, condition, values, b->err);
}

/* The place in `values` of a column that must not have one yet. */
static calve_status vacancy(const calve_expr ***out, attempt *a, const calve_expr **values,
                            const calve_field *column, size_t at) {
    *out = &values[column - a->target.schema->fields];
    return **out ? calve_bind_fail(&a->b, CALVE_INVALID, at, "the column %s is given more than once",
                                   column->name)
                 : CALVE_OK;
}

static calve_status copy_column(const calve_expr **out, calve_binder *b, const calve_field *from,
                                const calve_field *to, size_t at) {
    CALVE_TRY(calve_expr_column(out, &b->build, from, b->err));
    return calve_bind_place(b, calve_bind_cast_to(out, b, to), at);
}

static calve_status fill_defaults(const calve_expr **values, attempt *a, size_t at) {
    for (size_t i = 0; i < a->target.schema->field_count; i++) {
        const calve_field *column = &a->target.schema->fields[i];
        if (!values[i])
            CALVE_TRY(calve_bind_place(&a->b, calve_bind_stored(&values[i], &a->b, NULL, NULL, column), at));
    }
    return CALVE_OK;
}

static bool is_identity_partition(const calve_spec *spec, int32_t id) {
    for (size_t i = 0; i < spec->field_count; i++)
        if (spec->fields[i].source_id == id && spec->fields[i].transform.kind == CALVE_IDENTITY) return true;
    return false;
}

/* PARTITION (a = 1, b): fills in the constants, and gives the condition that they make, if any. */
static calve_status bind_partition(const calve_expr **condition, const calve_expr **values, attempt *a) {
    calve_binder *b = &a->b;
    for (size_t i = 0; i < a->s->assignments.count; i++) {
        const calve_ast_assignment *given = &a->s->assignments.items[i];
        const calve_field *column;
        const calve_expr **value, *test;
        CALVE_TRY(calve_bind_target(&column, NULL, b, &a->target, &given->target));
        if (!is_identity_partition(a->job->txn->view.metadata->spec, column->id))
            return calve_bind_fail(
                b, CALVE_INVALID, given->target.at,
                "PARTITION takes the columns that the table is partitioned by as they are, "
                "and %s is not one",
                column->name);
        if (!given->value) continue;
        /* Spark passes these as text, so PARTITION (id = '1') is an explicit cast. */
        const calve_ast_expr *tree = given->value;
        const calve_ast_expr cast = {
            .kind = CALVE_AST_CAST, .at = tree->at, .args = {&tree, 1}, .type = column->type};
        bool is_text = tree->kind == CALVE_AST_LITERAL && tree->type->kind == CALVE_STRING;
        CALVE_TRY(vacancy(&value, a, values, column, given->target.at));
        CALVE_TRY(calve_bind_stored(value, b, &(calve_scope){.clause = "PARTITION"}, is_text ? &cast : tree,
                                    column));
        CALVE_TRY(calve_expr_column(&test, &b->build, column, b->err));
        CALVE_TRY(calve_bind_apply(&test, b, CALVE_OP_SAME, test, *value));
        if (*condition) CALVE_TRY(calve_bind_apply(&test, b, CALVE_OP_AND, *condition, test));
        *condition = test;
    }
    return CALVE_OK;
}

static calve_status check_width(attempt *a, size_t given, size_t wanted, size_t at) {
    if (given == wanted) return CALVE_OK;
    return calve_bind_fail(&a->b, CALVE_INVALID, at, "INSERT gives %zu value%s for %zu column%s", given,
                           given == 1 ? "" : "s", wanted, wanted == 1 ? "" : "s");
}

static calve_status insert_by_name(const calve_expr **values, attempt *a) {
    size_t at = a->s->query->at;
    CALVE_TRY(calve_bind_query(&a->rows, &a->b, a->s->query));
    for (size_t i = 0; i < a->rows->schema->field_count; i++) {
        const calve_field *from = &a->rows->schema->fields[i], *to;
        const char *word = from->name;
        const calve_expr **value;
        CALVE_TRY(calve_bind_target(&to, NULL, &a->b, &a->target, &(calve_ast_name){{&word, 1}, at}));
        CALVE_TRY(vacancy(&value, a, values, to, at));
        CALVE_TRY(copy_column(value, &a->b, from, to, at));
    }
    return CALVE_OK;
}

static calve_status insert_by_position(const calve_expr **values, attempt *a) {
    const calve_ast_names *names = &a->s->names;
    const calve_ast_query *query = a->s->query;
    const calve_type *schema = a->target.schema;
    const calve_field **columns;
    size_t count = 0;
    CALVE_TRY(CALVE_BIND_NEW(&a->b, columns, names->count + schema->field_count));
    for (; count < names->count; count++)
        CALVE_TRY(calve_bind_target(&columns[count], NULL, &a->b, &a->target, &names->items[count]));
    for (size_t i = 0; !names->count && i < schema->field_count; i++)
        if (!values[i]) columns[count++] = &schema->fields[i];

    /* Each of VALUES goes straight to its column's type, so rows need no type in common. */
    if (query->kind == CALVE_QUERY_VALUES && !query->with.count) {
        CALVE_TRY(check_width(a, query->width, count, query->at));
        CALVE_TRY(calve_bind_values(&a->rows, &a->b, query, columns));
    } else {
        CALVE_TRY(calve_bind_query(&a->rows, &a->b, query));
        CALVE_TRY(check_width(a, a->rows->schema->field_count, count, query->at));
    }
    for (size_t i = 0; i < count; i++) {
        const calve_expr **value;
        CALVE_TRY(vacancy(&value, a, values, columns[i], names->count ? names->items[i].at : query->at));
        CALVE_TRY(copy_column(value, &a->b, &a->rows->schema->fields[i], columns[i], query->at));
    }
    return CALVE_OK;
}

static calve_status run_insert(attempt *a) {
    calve_binder *b = &a->b;
    const calve_type *schema = a->target.schema;
    const calve_expr **values, *partition = NULL;
    CALVE_TRY(CALVE_BIND_NEW(b, values, schema->field_count));
    CALVE_TRY(bind_partition(&partition, values, a));
    size_t constant_count = 0;
    for (size_t i = 0; i < schema->field_count; i++) constant_count += values[i] != NULL;
    CALVE_TRY(a->s->by_name ? insert_by_name(values, a) : insert_by_position(values, a));
    CALVE_TRY(fill_defaults(values, a, a->s->query->at));
    CALVE_TRY(calve_query_project(&a->rows, b->session->env, schema, values, b->err));
    if (!a->s->overwrite) return calve_insert(a->job, a->rows, b->err);
    if (b->session->dynamic_overwrite && a->job->txn->view.metadata->spec->field_count > constant_count)
        return calve_overwrite_partitions(a->job, a->rows, b->err);
    return calve_overwrite(a->job, a->rows, partition, b->err);
}

/* UPDATE SET * and INSERT * take every column of the target from the source's column of that name. */
static calve_status bind_star(const calve_expr **values, attempt *a, size_t at) {
    calve_scope scope = {.relations = {&a->source}, .clause = "*, which takes each column from the source,"};
    for (size_t i = 0; i < a->target.schema->field_count; i++) {
        const calve_field *column = &a->target.schema->fields[i];
        const char *word = column->name;
        const calve_ast_expr name = {.kind = CALVE_AST_NAME, .at = at, .name = {{&word, 1}, at}};
        CALVE_TRY(calve_bind_stored(&values[i], &a->b, &scope, &name, column));
    }
    return CALVE_OK;
}

static calve_status bind_merge_insert(const calve_expr **values, attempt *a, calve_scope *scope,
                                      const calve_ast_clause *clause) {
    const calve_ast_assignments *given = &clause->assignments;
    bool by_position = !given->items[0].target.parts.count;
    if (by_position) CALVE_TRY(check_width(a, given->count, a->target.schema->field_count, clause->at));
    for (size_t i = 0; i < given->count; i++) {
        const calve_field *column = by_position ? &a->target.schema->fields[i] : NULL;
        const calve_expr **value;
        if (!column) CALVE_TRY(calve_bind_target(&column, NULL, &a->b, &a->target, &given->items[i].target));
        CALVE_TRY(vacancy(&value, a, values, column, given->items[i].target.at));
        CALVE_TRY(calve_bind_stored(value, &a->b, scope, given->items[i].value, column));
    }
    return fill_defaults(values, a, clause->at);
}

static calve_status bind_clause(calve_merge_clause *out, attempt *a, const calve_ast_clause *clause) {
    calve_binder *b = &a->b;
    calve_scope scope = {.relations = {&a->target, &a->source}, .clause = "WHEN MATCHED"};
    out->when = CALVE_MATCHED;
    if (clause->when == CALVE_AST_NOT_MATCHED) {
        scope = (calve_scope){.relations = {&a->source}, .clause = "WHEN NOT MATCHED"};
        out->when = CALVE_NOT_MATCHED;
    } else if (clause->when == CALVE_AST_NOT_MATCHED_BY_SOURCE) {
        scope = (calve_scope){.relations = {&a->target}, .clause = "WHEN NOT MATCHED BY SOURCE"};
        out->when = CALVE_NOT_MATCHED_BY_SOURCE;
    }
    CALVE_TRY(calve_bind_condition(&out->condition, b, &scope, clause->condition));
    CALVE_TRY(calve_expr_columns(&a->needed, out->condition, b->err));
    if (clause->deletes) return CALVE_OK;
    const calve_expr **values;
    CALVE_TRY(CALVE_BIND_NEW(b, values, a->target.schema->field_count));
    out->values = values;
    if (clause->star)
        CALVE_TRY(bind_star(values, a, clause->at));
    else if (out->when == CALVE_NOT_MATCHED)
        CALVE_TRY(bind_merge_insert(values, a, &scope, clause));
    else
        CALVE_TRY(calve_bind_assignments(values, b, &scope, &a->target, &clause->assignments));
    for (size_t i = 0; i < a->target.schema->field_count; i++)
        CALVE_TRY(calve_expr_columns(&a->needed, values[i], b->err));
    return CALVE_OK;
}

static calve_status run_merge(attempt *a) {
    calve_binder *b = &a->b;
    calve_merge_clause *clauses;
    CALVE_TRY(CALVE_BIND_NEW(b, clauses, a->s->clauses.count));
    calve_merge_request request = {.clauses = clauses, .clause_count = a->s->clauses.count};
    calve_scope scope = {.relations = {&a->target, &a->source}, .clause = "ON"};
    CALVE_TRY(calve_bind_source(&a->source, b, &a->s->source, true));
    CALVE_TRY(calve_bind_condition(&request.on, b, &scope, a->s->condition));
    CALVE_TRY(calve_expr_columns(&a->needed, request.on, b->err));
    for (size_t i = 0; i < request.clause_count; i++)
        CALVE_TRY(bind_clause(&clauses[i], a, &a->s->clauses.items[i]));
    CALVE_TRY(calve_relation_read(&a->rows, b, &a->source, &a->needed, NULL));
    request.source = a->rows;
    return calve_merge(a->job, &request, b->err);
}

calve_binder calve_job_binder(const calve_binder *b, calve_job *job, calve_error *err) {
    calve_binder copy = *b;
    copy.arena = copy.build.arena = &job->txn->arena;
    copy.err = err;
    copy.tables_read = NULL; /* each attempt sees the tables as they then are */
    return copy;
}

typedef struct {
    const calve_binder *b;
    const calve_ast_statement *s;
    const char *branch;
} change;

static calve_status try_change(calve_job *job, void *context, calve_error *err) {
    const change *c = context;
    const calve_metadata *metadata = job->txn->view.metadata;
    attempt a = {.b = calve_job_binder(c->b, job, err), .s = c->s, .job = job};
    a.target.schema = a.target.stored = a.b.expected = metadata->schema->type;
    calve_relation_qualify(&a.target, &c->s->target, c->branch != NULL);
    if (c->branch) {
        const calve_ref *ref = calve_metadata_ref(metadata, c->branch);
        if (ref ? ref->is_tag : strcmp(c->branch, "main") != 0)
            return calve_bind_fail(&a.b, ref ? CALVE_INVALID : CALVE_NOT_FOUND, c->s->target.name.at,
                                   "the table has no branch %s%s", c->branch,
                                   ref ? ": that is a tag, which cannot be changed" : "");
        CALVE_TRY(calve_allocated(job->branch = calve_arena_strdup(a.b.arena, c->branch), err));
    }
    calve_status st = c->s->kind == CALVE_SQL_INSERT   ? run_insert(&a)
                      : c->s->kind == CALVE_SQL_MERGE  ? run_merge(&a)
                      : c->s->kind == CALVE_SQL_DELETE ? run_delete(&a)
                                                       : run_update(&a);
    calve_rows_free(a.rows);
    calve_rows_free(a.source.rows);
    CALVE_VEC_FREE(&a.needed);
    return st;
}

calve_status calve_run_change(calve_report *out, calve_binder *b, const calve_ast_statement *s) {
    calve_table_name name;
    CALVE_TRY(calve_bind_table_name(&name, b, &s->target.name));
    change c = {b, s, NULL};
    if (s->target.name.is_path && calve_is_plain_file(name.table))
        return calve_bind_fail(
            b, CALVE_INVALID, s->target.name.at,
            "%s is a plain file, which can be read but not changed; `calve import` makes a table of it",
            name.table);
    if (name.suffix && strncmp(name.suffix, "branch_", strlen("branch_")) != 0)
        return calve_bind_fail(b, CALVE_INVALID, s->target.name.at,
                               "%s is read-only: only a table or a branch can be changed", name.suffix);
    if (name.suffix) c.branch = name.suffix + strlen("branch_");
    calve_outcome outcome;
    CALVE_TRY(calve_session_change(&outcome, b->session, name.table, try_change, &c, b->err));
    return calve_report_outcome(out, &outcome, b->err);
}
