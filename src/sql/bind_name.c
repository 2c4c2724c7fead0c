/* bind_name.c: finds what a name means. As in Spark, t.a is first a column of t, and only then a field. */
#include <strings.h>

#include "column/field_index.h"
#include "sql/binder.h"

bool calve_relation_is_called(const calve_relation *relation, const calve_ast_name *name, size_t part_count) {
    const calve_ast_words *own = &relation->qualifier;
    if (part_count > own->count) return false;
    for (size_t i = 0; i < part_count; i++)
        if (strcasecmp(name->parts.items[i], own->items[own->count - part_count + i]) != 0) return false;
    return true;
}

const calve_field *calve_relation_find(size_t *rest, const calve_relation *relation,
                                       const calve_ast_name *name) {
    for (size_t i = name->parts.count; relation && i-- > 0;) {
        if (!calve_relation_is_called(relation, name, i)) continue;
        const calve_field *field = calve_schema_child(relation->schema, name->parts.items[i]);
        if (!field && relation->schema == relation->stored)
            field = calve_schema_child(&calve_metadata_columns, name->parts.items[i]);
        *rest = i + 1;
        if (field) return field;
    }
    return NULL;
}

const calve_output *calve_scope_output(const calve_scope *scope, const calve_ast_name *name) {
    const calve_field *alias =
        scope->aliases ? calve_schema_child(scope->aliases, name->parts.items[0]) : NULL;
    return alias ? &scope->outputs[alias->id] : NULL;
}

calve_status calve_bind_unknown(calve_binder *b, const calve_scope *scope, const calve_ast_name *name) {
    const char *whole = name->parts.items[0], *nearest = NULL;
    for (size_t i = 1; whole && i < name->parts.count; i++)
        whole = calve_arena_printf(b->arena, "%s.%s", whole, name->parts.items[i]);
    CALVE_TRY(calve_allocated(whole, b->err));
    for (size_t r = 0; r < 2; r++) {
        const calve_relation *relation = scope->relations[r];
        for (size_t i = name->parts.count; relation && !nearest && i-- > 0;)
            if (calve_relation_is_called(relation, name, i))
                nearest = calve_schema_nearest(relation->schema, name->parts.items[i]);
    }
    if (nearest)
        return calve_bind_fail(b, CALVE_NOT_FOUND, name->at, "there is no column %s; did you mean %s?", whole,
                               nearest);
    return calve_bind_fail(b, CALVE_NOT_FOUND, name->at, "there is no column %s that %s can use", whole,
                           scope->clause);
}

static calve_status find_column(const calve_field **out, size_t *rest, calve_binder *b,
                                const calve_scope *scope, const calve_ast_name *name) {
    bool is_ambiguous = false;
    *out = NULL;
    for (size_t r = 0; r < 2; r++) {
        size_t used;
        const calve_field *field = calve_relation_find(&used, scope->relations[r], name);
        if (!field || (*out && used < *rest)) continue;
        is_ambiguous = (*out && used == *rest) || calve_field_has_twin(scope->relations[r]->schema, field);
        *out = field;
        *rest = used;
    }
    if (!is_ambiguous) return CALVE_OK;
    return calve_bind_fail(b, CALVE_INVALID, name->at, "the column %s is ambiguous: qualify or rename it",
                           (*out)->name);
}

/* Replaces a column by the key that groups it, if one does. */
static calve_status use_key(const calve_expr **value, bool *is_grouped, calve_binder *b,
                            const calve_groups *groups) {
    if (*is_grouped || (*value)->op != CALVE_OP_COLUMN) return CALVE_OK;
    const calve_field *key = calve_map_get(&groups->keys_by_column, CALVE_KEY((*value)->field_id));
    *is_grouped = key != NULL;
    return key ? calve_expr_column(value, &b->build, key, b->err) : CALVE_OK;
}

/* Follows the parts of `name` from `first` into structs. `*is_grouped` says whether it passed a key. */
static calve_status follow(const calve_expr **value, bool *is_grouped, calve_binder *b,
                           const calve_groups *groups, const calve_ast_name *name, size_t first) {
    *is_grouped = !groups;
    for (size_t i = first;; i++) {
        if (groups) CALVE_TRY(use_key(value, is_grouped, b, groups));
        if (i == name->parts.count) return CALVE_OK;
        const char *part = calve_arena_strdup(b->arena, name->parts.items[i]);
        CALVE_TRY(calve_allocated(part, b->err));
        CALVE_TRY(calve_expr_field(value, &b->build, *value, part, b->err));
    }
}

static calve_status bind_output(const calve_expr **out, calve_binder *b, const calve_output *output,
                                const calve_ast_name *name) {
    if (output->is_ambiguous)
        return calve_bind_fail(b, CALVE_INVALID, name->at, "%s is ambiguous: two results have that name",
                               output->name);
    bool ignored;
    *out = output->value;
    return follow(out, &ignored, b, NULL, name, 1);
}

static calve_status bind_outer(const calve_expr **out, calve_binder *b, calve_scope *scope,
                               const calve_ast_expr *tree) {
    for (calve_scope *outer = scope->outer; outer; outer = outer->outer) {
        size_t rest;
        if (!calve_relation_find(&rest, outer->relations[0], &tree->name) &&
            !calve_relation_find(&rest, outer->relations[1], &tree->name))
            continue;
        if (!scope->may_correlate || outer != scope->outer)
            return calve_bind_fail(b, CALVE_UNSUPPORTED, tree->at,
                                   "a subquery may use a column from outside only in the WHERE of a plain "
                                   "EXISTS (SELECT ...), as in inner.key = outer.key");
        scope->used_outer = true;
        return calve_bind_name(out, b, outer, tree);
    }
    return calve_bind_unknown(b, scope, &tree->name);
}

calve_status calve_bind_name(const calve_expr **out, calve_binder *b, calve_scope *scope,
                             const calve_ast_expr *tree) {
    static const calve_ast_name no_parts;
    const calve_ast_name *name = tree->kind == CALVE_AST_NAME ? &tree->name : &no_parts;
    const calve_field *field = NULL;
    const calve_output *output = NULL;
    size_t rest = 0;
    if (tree->kind == CALVE_AST_COLUMN) {
        field = tree->field;
    } else {
        output = calve_scope_output(scope, name);
        if (output && scope->outputs_first && name->parts.count == 1)
            return bind_output(out, b, output, name);
        CALVE_TRY(find_column(&field, &rest, b, scope, name));
    }
    if (field) {
        bool is_grouped;
        scope->used_own = true;
        CALVE_TRY(calve_expr_column(out, &b->build, field, b->err));
        CALVE_TRY(follow(out, &is_grouped, b, scope->groups, name, rest));
        if (is_grouped) return CALVE_OK;
        if (!output)
            return calve_bind_fail(b, CALVE_INVALID, tree->at,
                                   "the column %s must be in GROUP BY or inside an aggregate", field->name);
    }
    return output ? bind_output(out, b, output, name) : bind_outer(out, b, scope, tree);
}
