/* bind_same.c: tells whether two trees mean the same, as `t.a + 1` in a SELECT and `a + 1` in its GROUP BY
 * do. */
#include "base/hash.h"
#include "sql/binder.h"

static bool is_name(const calve_ast_expr *tree) {
    return tree->kind == CALVE_AST_NAME || tree->kind == CALVE_AST_COLUMN;
}

/* The id of the column that a name means below the grouping, or CALVE_NO_ID. */
static int32_t column_id(const calve_scope *scope, const calve_ast_expr *tree) {
    if (tree->kind == CALVE_AST_COLUMN) return tree->field->id;
    size_t rest;
    const calve_field *field = calve_relation_find(&rest, scope->relations[0], &tree->name);
    for (; field && rest < tree->name.parts.count; rest++)
        field = calve_schema_child(field->type, tree->name.parts.items[rest]);
    return field ? field->id : CALVE_NO_ID;
}

/* The tree to read in a scope without aliases: what an alias stands for, or an aggregate, whose arguments see
 * none. NULL for any other. */
static const calve_ast_expr *below_aliases(const calve_scope *scope, const calve_ast_expr *tree) {
    if (!scope->outputs_first) return NULL;
    if (calve_ast_is_aggregate(tree)) return tree;
    if (tree->kind != CALVE_AST_NAME || tree->name.parts.count > 1) return NULL;
    const calve_output *output = calve_scope_output(scope, &tree->name);
    return output ? output->tree : NULL;
}

static bool same_word(const char *x, const char *y) {
    return x && y ? strcmp(x, y) == 0 : x == y;
}

static bool same_node(const calve_scope *scope, const calve_ast_expr *x, const calve_ast_expr *y) {
    switch (x->kind) {
    case CALVE_AST_LITERAL:
        return calve_type_equal(x->type, y->type) && calve_value_compare(x->type, &x->value, &y->value) == 0;
    case CALVE_AST_INTERVAL:
        return x->interval.months == y->interval.months && x->interval.days == y->interval.days &&
               x->interval.micros == y->interval.micros && x->interval.has_time == y->interval.has_time;
    case CALVE_AST_PARAMETER:
    case CALVE_AST_FIELD: return same_word(x->word, y->word) && x->index == y->index;
    case CALVE_AST_OPERATOR: return x->op == y->op;
    case CALVE_AST_CAST: return x->rule == y->rule && calve_type_equal(x->type, y->type);
    case CALVE_AST_CALL:
        return same_word(x->word, y->word) && x->distinct == y->distinct &&
               (x->filter && y->filter ? calve_bind_same(scope, x->filter, y->filter)
                                       : x->filter == y->filter);
    default: return false;
    }
}

bool calve_bind_same(const calve_scope *scope, const calve_ast_expr *x, const calve_ast_expr *y) {
    if (x == y) return true;
    const calve_ast_expr *below = below_aliases(scope, x);
    if (below) return calve_bind_same(&(calve_scope){.relations = {scope->relations[0]}}, below, y);
    if (is_name(x) && is_name(y)) {
        int32_t id = column_id(scope, x);
        return id != CALVE_NO_ID && id == column_id(scope, y);
    }
    if (x->kind != y->kind || x->args.count != y->args.count || !same_node(scope, x, y)) return false;
    for (size_t i = 0; i < x->args.count; i++)
        if (!calve_bind_same(scope, x->args.items[i], y->args.items[i])) return false;
    return true;
}

static uint64_t hash_literal(const calve_type *type, const calve_value *value) {
    if (!value->valid) return 0;
    if (calve_type_value_is_bytes(type)) return calve_hash_bytes(value->bytes);
    if (type->kind == CALVE_DECIMAL)
        return calve_hash_bytes(CALVE_KEY(value->decimal)) + (uint64_t)type->scale;
    if (!calve_type_is_floating(type)) return (uint64_t)value->integer;
    double real = value->real + 0.0; /* the zeros are equal */
    return calve_hash_bytes(CALVE_KEY(real));
}

/* Of what same_node() compares, but for a filter. */
static uint64_t hash_node(const calve_ast_expr *tree) {
    switch (tree->kind) {
    case CALVE_AST_LITERAL: return hash_literal(tree->type, &tree->value);
    case CALVE_AST_INTERVAL: {
        const int64_t amounts[] = {tree->interval.months, tree->interval.days, tree->interval.micros};
        return calve_hash_bytes(CALVE_KEY(amounts));
    }
    case CALVE_AST_PARAMETER:
    case CALVE_AST_FIELD:
    case CALVE_AST_CALL: return tree->word ? calve_hash_bytes(calve_bytes_of(tree->word)) : tree->index;
    case CALVE_AST_OPERATOR: return tree->op;
    case CALVE_AST_CAST: return tree->type->kind;
    default: return tree->at; /* a subquery is the same as itself alone */
    }
}

static uint64_t hash_tree(const calve_scope *scope, const calve_ast_expr *tree) {
    const calve_ast_expr *below = below_aliases(scope, tree);
    if (below) return hash_tree(&(calve_scope){.relations = {scope->relations[0]}}, below);
    if (is_name(tree)) return calve_hash_word((uint32_t)column_id(scope, tree));
    uint64_t hash = calve_hash_word(hash_node(tree)) + tree->kind;
    if (tree->kind == CALVE_AST_CALL && tree->filter) hash += hash_tree(scope, tree->filter);
    for (size_t i = 0; i < tree->args.count; i++)
        hash = calve_hash_word(hash) + hash_tree(scope, tree->args.items[i]);
    return hash;
}

typedef struct entry {
    const calve_ast_expr *tree;
    const void *value;
    const struct entry *next; /* an earlier one with the same hash */
} entry;

calve_status calve_trees_add(calve_map *trees, calve_binder *b, const calve_scope *scope,
                             const calve_ast_expr *tree, const void *value) {
    uint64_t hash = hash_tree(scope, tree);
    entry *added;
    CALVE_TRY(CALVE_BIND_NEW(b, added, 1));
    *added = (entry){tree, value, calve_map_get(trees, CALVE_KEY(hash))};
    return calve_map_put(trees, CALVE_KEY(hash), added, b->err);
}

const void *calve_trees_find(const calve_map *trees, const calve_scope *scope, const calve_ast_expr *tree) {
    uint64_t hash = hash_tree(scope, tree);
    for (const entry *e = calve_map_get(trees, CALVE_KEY(hash)); e; e = e->next)
        if (calve_bind_same(scope, tree, e->tree)) return e->value;
    return NULL;
}
