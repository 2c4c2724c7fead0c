/* bind_select.c: one SELECT. Every clause is bound first, so that the source is asked only for what is used.
 *
 * The stream is: source and WHERE, grouping, HAVING, projection, DISTINCT, sort, limit. A sort key that is no
 * result rides along as an extra column until after the sort. */
#include "sql/binder.h"

typedef struct {
    const calve_ast_query *query;
    calve_relation from;
    calve_scope scope;
    calve_groups groups;
    CALVE_VEC(calve_output) outputs;
    size_t visible;            /* outputs before the extra sort keys */
    const calve_type *aliases; /* see calve_scope */
    calve_map by_tree;         /* the visible outputs, for ORDER BY */
    const calve_expr *where, *having;
    calve_sorter_key *sort_keys;
    calve_ids needed;
} selection;

static calve_status add_output(selection *s, calve_binder *b, const calve_ast_expr *tree, const char *name) {
    calve_output output = {.tree = tree, .name = name};
    return CALVE_VEC_PUSH(&s->outputs, output, b->err);
}

/* *, t.* or a struct's s.* */
static calve_status expand_star(selection *s, calve_binder *b, const calve_ast_expr *star) {
    const calve_type *type = s->from.schema;
    if (s->query->from.kind == CALVE_FROM_NOTHING)
        return calve_bind_fail(b, CALVE_INVALID, star->at, "SELECT * needs a FROM");
    if (!calve_relation_is_called(&s->from, &star->name, star->name.parts.count)) {
        const calve_ast_expr name = {.kind = CALVE_AST_NAME, .at = star->at, .name = star->name};
        const calve_expr *value;
        CALVE_TRY(calve_bind_expr(&value, b, &s->scope, &name));
        type = value->type;
        if (type->kind != CALVE_STRUCT || value->op != CALVE_OP_COLUMN)
            return calve_bind_fail(b, CALVE_INVALID, star->at, ".* takes a table or a struct, not %s",
                                   CALVE_TYPE_NAME(type));
    }
    calve_ast_expr *columns;
    CALVE_TRY(CALVE_BIND_NEW(b, columns, type->field_count));
    for (size_t i = 0; i < type->field_count; i++) {
        columns[i] = (calve_ast_expr){.kind = CALVE_AST_COLUMN, .at = star->at, .field = &type->fields[i]};
        CALVE_TRY(add_output(s, b, &columns[i], type->fields[i].name));
    }
    return CALVE_OK;
}

static const char *item_name(const calve_ast_item *item) {
    const calve_ast_expr *tree = item->expr;
    if (item->alias) return item->alias;
    if (tree->kind == CALVE_AST_NAME) return tree->name.parts.items[tree->name.parts.count - 1];
    return tree->kind == CALVE_AST_FIELD ? tree->word : item->text;
}

static calve_status list_outputs(selection *s, calve_binder *b) {
    for (size_t i = 0; i < s->query->items.count; i++) {
        const calve_ast_item *item = &s->query->items.items[i];
        CALVE_TRY(item->expr->kind == CALVE_AST_STAR ? expand_star(s, b, item->expr)
                                                     : add_output(s, b, item->expr, item_name(item)));
    }
    s->visible = s->outputs.count;
    return CALVE_VEC_RESERVE(&s->outputs, s->query->order_by.count, b->err); /* so that they never move */
}

static calve_status list_aliases(selection *s, calve_binder *b) {
    calve_map first_named = {0};
    calve_field *fields;
    size_t count = 0;
    calve_status st;
    CALVE_CHECK(CALVE_BIND_NEW(b, fields, s->visible));
    for (size_t i = 0; i < s->visible; i++) {
        calve_output *output = &s->outputs.items[i],
                     *first = calve_map_get(&first_named, calve_bytes_of(output->name));
        if (first) {
            first->is_ambiguous |= !calve_bind_same(&s->scope, output->tree, first->tree);
            continue;
        }
        fields[count++] = (calve_field){(int32_t)i, output->name, calve_type_of(CALVE_UNKNOWN)};
        CALVE_CHECK(calve_map_put(&first_named, calve_bytes_of(output->name), output, b->err));
    }
    st = calve_allocated(s->aliases = calve_type_nested(b->arena, CALVE_STRUCT, fields, count), b->err);
done:
    calve_map_free(&first_named);
    return st;
}

/* The output that a bare integer stands for, or NULL if the tree is not one. */
static calve_status by_position(const calve_output **out, const selection *s, calve_binder *b,
                                const calve_ast_expr *tree) {
    *out = NULL;
    if (tree->kind != CALVE_AST_LITERAL || tree->type->kind != CALVE_INT) return CALVE_OK;
    if (tree->value.integer < 1 || (uint64_t)tree->value.integer > s->visible)
        return calve_bind_fail(b, CALVE_INVALID, tree->at,
                               "%s position %" PRId64 " is not in the list, which has %zu", s->scope.clause,
                               tree->value.integer, s->visible);
    *out = &s->outputs.items[tree->value.integer - 1];
    return CALVE_OK;
}

static calve_status bind_keys(selection *s, calve_binder *b) {
    const calve_ast_query *query = s->query;
    bool is_grouped = query->group_by.count || query->group_by_all || query->having;
    s->scope.clause = "GROUP BY";
    for (size_t i = 0; i < s->visible; i++) {
        const calve_ast_expr *tree = s->outputs.items[i].tree;
        if (calve_ast_has_aggregate(tree))
            is_grouped = true;
        else if (query->group_by_all)
            CALVE_TRY(calve_bind_key(&s->groups, b, &s->scope, tree));
    }
    const calve_scope aliases = {.outputs = s->outputs.items, .aliases = s->aliases};
    for (size_t i = 0; i < query->group_by.count; i++) {
        const calve_ast_expr *tree = query->group_by.items[i];
        const calve_output *output;
        size_t rest;
        CALVE_TRY(by_position(&output, s, b, tree));
        if (tree->kind == CALVE_AST_NAME && tree->name.parts.count == 1 &&
            !calve_relation_find(&rest, &s->from, &tree->name))
            output = calve_scope_output(&aliases, &tree->name);
        CALVE_TRY(calve_bind_key(&s->groups, b, &s->scope, output ? output->tree : tree));
    }
    if (is_grouped) s->scope.groups = &s->groups;
    return CALVE_OK;
}

static calve_status bind_sort_key(calve_sorter_key *key, selection *s, calve_binder *b,
                                  const calve_ast_expr *tree) {
    const calve_output *output;
    CALVE_TRY(by_position(&output, s, b, tree));
    calve_output extra = {.tree = tree, .name = "sort key"};
    if (!output) {
        CALVE_TRY(calve_bind_expr(&extra.value, b, &s->scope, tree));
        output = calve_trees_find(&s->by_tree, &s->scope, tree);
    }
    key->column = output ? (size_t)(output - s->outputs.items) : s->outputs.count;
    if (output) return CALVE_OK;
    if (s->query->distinct)
        return calve_bind_fail(b, CALVE_INVALID, tree->at,
                               "after SELECT DISTINCT, ORDER BY takes only its results");
    return CALVE_VEC_PUSH(&s->outputs, extra, b->err);
}

static calve_status bind_order(selection *s, calve_binder *b) {
    const calve_ast_query *query = s->query;
    for (const calve_output *output = s->outputs.items; output < s->outputs.items + s->visible; output++)
        CALVE_TRY(calve_trees_add(&s->by_tree, b, &s->scope, output->tree, output));
    s->scope.outputs_first = true;
    s->scope.clause = "ORDER BY";
    CALVE_TRY(CALVE_BIND_NEW(b, s->sort_keys, query->order_by.count));
    for (size_t i = 0; i < query->order_by.count; i++) {
        const calve_ast_order *order = &query->order_by.items[i];
        calve_sorter_key *key = &s->sort_keys[i];
        *key = (calve_sorter_key){.descending = order->descending, .nulls_last = order->nulls_last};
        CALVE_TRY(bind_sort_key(key, s, b, order->expr));
        const calve_type *type = s->outputs.items[key->column].value->type;
        CALVE_TRY(calve_bind_place(b, calve_bind_check_ordered(b, type, "ORDER BY"), order->expr->at));
    }
    return CALVE_OK;
}

static calve_status bind_clauses(selection *s, calve_binder *b) {
    const calve_ast_query *query = s->query;
    s->scope = (calve_scope){.relations = {&s->from}, .clause = "WHERE", .outer = b->outer};
    CALVE_TRY(calve_bind_condition(&s->where, b, &s->scope, query->where));
    s->scope.clause = "SELECT";
    CALVE_TRY(list_outputs(s, b));
    if (query->group_by.count || query->having || query->order_by.count) CALVE_TRY(list_aliases(s, b));
    CALVE_TRY(bind_keys(s, b));
    s->scope.clause = "SELECT";
    for (size_t i = 0; i < s->visible; i++)
        CALVE_TRY(calve_bind_expr(&s->outputs.items[i].value, b, &s->scope, s->outputs.items[i].tree));

    s->scope.outputs = s->outputs.items;
    s->scope.aliases = s->aliases;
    s->scope.clause = "HAVING";
    CALVE_TRY(calve_bind_condition(&s->having, b, &s->scope, query->having));

    return query->order_by.count ? bind_order(s, b) : CALVE_OK;
}

static calve_status list_needed(selection *s, calve_binder *b) {
    for (size_t i = 0; !s->scope.groups && i < s->outputs.count; i++)
        CALVE_TRY(calve_expr_columns(&s->needed, s->outputs.items[i].value, b->err));
    for (size_t i = 0; i < s->groups.columns.count; i++) {
        const calve_group_column *column = s->groups.columns.items[i];
        CALVE_TRY(
            calve_expr_columns(&s->needed, column->key ? column->key : column->aggregate.argument, b->err));
    }
    return CALVE_OK;
}

static calve_status remove_duplicates(calve_rows **rows, calve_binder *b) {
    const calve_type *schema = (*rows)->schema;
    const calve_expr **keys;
    CALVE_TRY(CALVE_BIND_NEW(b, keys, schema->field_count));
    for (size_t i = 0; i < schema->field_count; i++)
        CALVE_TRY(calve_expr_column(&keys[i], &b->build, &schema->fields[i], b->err));
    CALVE_TRY(calve_bind_note(b, "distinct", NULL, 0));
    calve_grouping plan = {.schema = schema, .keys = keys, .key_count = schema->field_count};
    return calve_query_aggregate(rows, b->session->env, &plan, b->err);
}

static calve_status row_count(int64_t *out, calve_binder *b, const calve_ast_expr *tree, const char *what) {
    if (!tree) return CALVE_OK;
    CALVE_TRY(calve_bind_integer(out, b, tree, what));
    return *out >= 0 ? CALVE_OK : calve_bind_fail(b, CALVE_INVALID, tree->at, "%s cannot be negative", what);
}

static calve_status sort_and_limit(calve_rows **rows, const selection *s, calve_binder *b) {
    const calve_ast_query *query = s->query;
    int64_t limit = INT64_MAX, offset = 0;
    CALVE_TRY(row_count(&limit, b, query->limit, "LIMIT"));
    CALVE_TRY(row_count(&offset, b, query->offset, "OFFSET"));
    if (query->order_by.count) {
        calve_sorter_options options = {s->sort_keys, query->order_by.count,
                                        (uint64_t)limit + (uint64_t)offset};
        CALVE_TRY(calve_bind_note(b, query->limit ? "sort, keeping the top rows" : "sort", NULL, 0));
        CALVE_TRY(calve_query_sort(rows, b->session->env, &options, b->err));
    }
    if (query->limit || query->offset) {
        CALVE_TRY(calve_bind_note(b, "limit", NULL, 0));
        CALVE_TRY(calve_query_limit(rows, (uint64_t)offset, (uint64_t)limit, b->err));
    }
    if (s->outputs.count == s->visible) return CALVE_OK;
    const calve_type *schema;
    CALVE_TRY(calve_bind_schema(&schema, b, (*rows)->schema->fields, s->visible));
    return calve_query_relabel(rows, b->session->env, schema, b->err);
}

calve_status calve_bind_select(calve_rows **out, calve_binder *b, const calve_ast_query *query) {
    selection s = {.query = query};
    calve_status st;
    CALVE_CHECK(calve_bind_source(&s.from, b, &query->from, false));
    CALVE_CHECK(bind_clauses(&s, b));
    CALVE_CHECK(list_needed(&s, b));
    CALVE_CHECK(calve_relation_read(out, b, &s.from, &s.needed, s.where));
    if (s.scope.groups) CALVE_CHECK(calve_bind_aggregation(out, b, &s.groups));
    if (s.having) {
        CALVE_CHECK(calve_bind_note(b, "filter by", &s.having, 1));
        CALVE_CHECK(calve_query_filter(out, b->session->env, s.having, b->err));
    }
    CALVE_CHECK(calve_bind_projection(out, b, s.outputs.items, s.outputs.count));
    if (query->distinct) CALVE_CHECK(remove_duplicates(out, b));
    CALVE_CHECK(sort_and_limit(out, &s, b));
done:
    calve_rows_free(s.from.rows);
    calve_bind_groups_free(&s.groups);
    calve_map_free(&s.by_tree);
    CALVE_VEC_FREE(&s.outputs);
    CALVE_VEC_FREE(&s.needed);
    return st;
}
