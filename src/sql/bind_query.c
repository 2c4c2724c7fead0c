/* bind_query.c: WITH, VALUES and UNION, whose columns take the type that all their values widen to. */
#include "sql/binder.h"

calve_status calve_bind_projection(calve_rows **rows, calve_binder *b, const calve_output *outputs,
                                   size_t count) {
    calve_field *fields;
    const calve_expr **values;
    const calve_type *schema;
    CALVE_TRY(CALVE_BIND_NEW(b, fields, count));
    CALVE_TRY(CALVE_BIND_NEW(b, values, count));
    for (size_t i = 0; i < count; i++) {
        values[i] = outputs[i].value;
        fields[i] = (calve_field){.name = outputs[i].name, .type = values[i]->type};
    }
    CALVE_TRY(calve_bind_schema(&schema, b, fields, count));
    return calve_query_project(rows, b->session->env, schema, values, b->err);
}

static calve_status widen(const calve_type **type, calve_binder *b, const calve_type *other, size_t at) {
    if (*type) return calve_bind_place(b, calve_common_type(type, b->arena, *type, other, b->err), at);
    *type = other;
    return CALVE_OK;
}

static calve_status fill_values(calve_column *batch, calve_binder *b, const calve_ast_query *query,
                                const calve_expr **cells) {
    for (size_t i = 0; i < query->cells.count; i++) {
        calve_column *column = &batch->children[i % query->width];
        calve_value value;
        calve_status st = CALVE_OK;
        if (!calve_type_equal(cells[i]->type, column->type))
            st = calve_expr_cast(&cells[i], &b->build, cells[i], column->type, CALVE_CAST_EXPLICIT, NULL,
                                 b->err);
        if (st == CALVE_OK) st = calve_bind_value(&value, b, cells[i]);
        CALVE_TRY(calve_bind_place(b, st, query->cells.items[i]->at));
        CALVE_TRY(calve_column_append_value(column, &value, 1, b->err));
    }
    return calve_column_extend(batch, NULL, query->cells.count / query->width, b->err);
}

calve_status calve_bind_values(calve_rows **out, calve_binder *b, const calve_ast_query *query,
                               const calve_field *const *columns) {
    calve_scope scope = {.clause = "VALUES", .outer = b->outer};
    const calve_expr **cells;
    calve_field *fields;
    CALVE_TRY(CALVE_BIND_NEW(b, cells, query->cells.count));
    CALVE_TRY(CALVE_BIND_NEW(b, fields, query->width));
    for (size_t i = 0; i < query->cells.count; i++) {
        const calve_ast_expr *tree = query->cells.items[i];
        calve_field *field = &fields[i % query->width];
        if (i < query->width)
            CALVE_TRY(calve_allocated(field->name = calve_arena_printf(b->arena, "col%zu", i + 1), b->err));
        if (columns) {
            CALVE_TRY(calve_bind_stored(&cells[i], b, &scope, tree, columns[i % query->width]));
            field->type = cells[i]->type;
        } else {
            CALVE_TRY(calve_bind_expr(&cells[i], b, &scope, tree));
            CALVE_TRY(widen(&field->type, b, cells[i]->type, tree->at));
        }
    }
    const calve_type *schema;
    CALVE_TRY(calve_bind_schema(&schema, b, fields, query->width));
    CALVE_TRY(calve_bind_note(b, "values", NULL, 0));
    calve_column batch = {0};
    calve_status st = calve_column_init(&batch, schema, b->err);
    if (st == CALVE_OK) st = fill_values(&batch, b, query, cells);
    if (st == CALVE_OK) st = calve_rows_of_batch(out, &batch, b->err);
    calve_column_free(&batch);
    return st;
}

static calve_status convert(calve_rows **rows, calve_binder *b, const calve_type *schema) {
    const calve_expr **values;
    CALVE_TRY(CALVE_BIND_NEW(b, values, schema->field_count));
    for (size_t i = 0; i < schema->field_count; i++) {
        CALVE_TRY(calve_expr_column(&values[i], &b->build, &(*rows)->schema->fields[i], b->err));
        if (!calve_type_equal(values[i]->type, schema->fields[i].type))
            CALVE_TRY(calve_expr_cast(&values[i], &b->build, values[i], schema->fields[i].type,
                                      CALVE_CAST_EXPLICIT, NULL, b->err));
    }
    return calve_query_project(rows, b->session->env, schema, values, b->err);
}

static calve_status bind_branches(calve_rows **parts, calve_binder *b, const calve_ast_query *query) {
    calve_field *fields = NULL;
    for (size_t i = 0; i < query->branches.count; i++) {
        const calve_ast_query *branch = query->branches.items[i];
        CALVE_TRY(calve_bind_query(&parts[i], b, branch));
        const calve_type *own = parts[i]->schema, *first = parts[0]->schema;
        if (own->field_count != first->field_count)
            return calve_bind_fail(b, CALVE_INVALID, branch->at,
                                   "this part of the UNION has %zu columns, and the first has %zu",
                                   own->field_count, first->field_count);
        if (!fields) CALVE_TRY(CALVE_BIND_NEW(b, fields, first->field_count));
        for (size_t j = 0; j < first->field_count; j++) {
            fields[j].name = first->fields[j].name;
            CALVE_TRY(widen(&fields[j].type, b, own->fields[j].type, branch->at));
        }
    }
    const calve_type *schema;
    CALVE_TRY(calve_bind_schema(&schema, b, fields, parts[0]->schema->field_count));
    for (size_t i = 0; i < query->branches.count; i++) CALVE_TRY(convert(&parts[i], b, schema));
    return calve_bind_note(b, "union all", NULL, 0);
}

static calve_status bind_union(calve_rows **out, calve_binder *b, const calve_ast_query *query) {
    calve_rows **parts;
    CALVE_TRY(CALVE_BIND_NEW(b, parts, query->branches.count));
    calve_status st = bind_branches(parts, b, query);
    *out = parts[0];
    for (size_t i = 1; i < query->branches.count; i++) {
        if (st == CALVE_OK)
            st = calve_query_concat(out, parts[i], b->err);
        else
            calve_rows_free(parts[i]);
    }
    return st;
}

calve_status calve_bind_query(calve_rows **out, calve_binder *b, const calve_ast_query *query) {
    /* The parser cannot see how deep a chain of named queries is. */
    if (b->depth >= CALVE_SQL_MAX_DEPTH) return calve_bind_too_deep(b, query->at);
    const calve_named_queries with = {query->with.items, query->with.count, b->with};
    b->with = &with;
    b->depth++;
    calve_status st = query->kind == CALVE_QUERY_SELECT   ? calve_bind_select(out, b, query)
                      : query->kind == CALVE_QUERY_VALUES ? calve_bind_values(out, b, query, NULL)
                                                          : bind_union(out, b, query);
    b->depth--;
    b->with = with.outer;
    return st;
}
