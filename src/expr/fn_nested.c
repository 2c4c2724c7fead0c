/* fn_nested.c: functions that make structs, lists and maps, or look inside them. */
#include <stdlib.h>

#include "expr/coerce.h"
#include "expr/function.h"

static unsigned depth_of(const calve_type *type) {
    unsigned deepest = 0;
    for (size_t i = 0; i < type->field_count; i++) {
        unsigned depth = depth_of(type->fields[i].type);
        deepest = CALVE_MAX(deepest, depth);
    }
    return deepest + 1;
}

static calve_status nested_type(const calve_type **out, const calve_call *call, calve_kind kind,
                                const calve_field *fields, size_t count, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = calve_type_nested(call->b->arena, kind, fields, count), err));
    if (depth_of(*out) < CALVE_MAX_DEPTH) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "%s would nest a type %d levels deep", call->function->name,
                           CALVE_MAX_DEPTH);
}

static calve_status field_name(const char **out, const calve_call *call, bool named, size_t index,
                               calve_error *err) {
    const calve_expr *arg = call->args[named ? index * 2 : index];
    if (named && (arg->op != CALVE_OP_LITERAL || arg->type->kind != CALVE_STRING || !arg->value.valid))
        return calve_error_set(err, CALVE_INVALID, "named_struct needs constant strings for its names");
    if (named)
        *out = calve_arena_text(call->b->arena, arg->value.bytes);
    else if (arg->op == CALVE_OP_COLUMN || arg->op == CALVE_OP_FIELD)
        *out = arg->name;
    else
        *out = calve_arena_printf(call->b->arena, "col%zu", index + 1);
    return calve_allocated(*out, err);
}

static calve_status need_pairs(const calve_call *call, calve_error *err) {
    if (call->count % 2 == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "%s takes its arguments in pairs, but has %zu",
                           call->function->name, call->count);
}

static calve_status build_struct(const calve_expr **out, const calve_call *call, calve_error *err) {
    bool named = call->function->variant;
    if (named) CALVE_TRY(need_pairs(call, err));
    size_t count = named ? call->count / 2 : call->count;
    calve_field *fields = CALVE_ARENA_NEW(call->b->arena, calve_field, count);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < count; i++) {
        CALVE_TRY(field_name(&fields[i].name, call, named, i, err));
        if (named) call->args[i] = call->args[i * 2 + 1];
        fields[i].id = CALVE_NO_ID;
        fields[i].type = call->args[i]->type;
    }
    const calve_type *type;
    CALVE_TRY(nested_type(&type, call, CALVE_STRUCT, fields, count, err));
    return calve_expr_struct(out, call->b, type, call->args, err);
}

static calve_status array_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    *out = (calve_value){.valid = true, .nested = {call->args, call->count}};
    return CALVE_OK;
}

static calve_status build_array(const calve_expr **out, const calve_call *call, calve_error *err) {
    calve_field element = {CALVE_NO_ID, "element"};
    const calve_type *type;
    CALVE_TRY(calve_coerce_alike(&element.type, call->b, call->args, call->count, 1, err));
    CALVE_TRY(nested_type(&type, call, CALVE_LIST, &element, 1, err));
    return calve_call_node(out, call, type, NULL, err);
}

typedef struct {
    const calve_type *type;
    const calve_value *value;
} map_key;

static int compare_keys(const void *a, const void *b) {
    const map_key *x = a, *y = b;
    return calve_value_compare(x->type, x->value, y->value);
}

static calve_status map_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    size_t count = call->count / 2;
    CALVE_TRY(calve_buf_resize(call->text, count * sizeof(map_key), err));
    map_key *keys = (map_key *)(void *)call->text->data;
    for (size_t i = 0; i < count; i++) {
        keys[i] = (map_key){call->expr->args[0]->type, &call->args[2 * i]};
        if (!keys[i].value->valid) return calve_error_set(err, CALVE_INVALID, "a map's key cannot be NULL");
    }
    if (count) qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (compare_keys(&keys[i - 1], &keys[i]) == 0)
            return calve_error_set(err, CALVE_INVALID, "a key comes twice");
    return array_row(out, call, err);
}

static calve_status build_map(const calve_expr **out, const calve_call *call, calve_error *err) {
    calve_field fields[] = {{CALVE_NO_ID, "key", .required = true}, {CALVE_NO_ID, "value"}};
    const calve_type *type;
    CALVE_TRY(need_pairs(call, err));
    for (size_t i = 0; i < 2; i++) {
        size_t first = CALVE_MIN(i, call->count);
        CALVE_TRY(
            calve_coerce_alike(&fields[i].type, call->b, call->args + first, call->count - first, 2, err));
    }
    CALVE_TRY(calve_comparison_type(&type, call->b->arena, fields[0].type, fields[0].type, err));
    CALVE_TRY(nested_type(&type, call, CALVE_MAP, fields, 2, err));
    return calve_call_node(out, call, type, NULL, err);
}

static calve_status wrong_container(const calve_call *call, const char *wanted, calve_error *err) {
    return calve_error_set(err, CALVE_INVALID, "%s needs %s, not %s", call->function->name, wanted,
                           CALVE_TYPE_NAME(call->args[0]->type));
}

static calve_status size_kernel(calve_frame *f, calve_error *err) {
    const int32_t *offsets = calve_column_offsets(f->args[0].column);
    size_t step = f->args[0].step;
    CALVE_TRY(calve_frame_open(f, err));
    for (size_t i = 0; i < f->rows; i++)
        CALVE_VALUES(&f->out, int32_t)[i] = offsets[i * step + 1] - offsets[i * step];
    return calve_frame_inherit_nulls(f, err);
}

static calve_status build_size(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *type = call->args[0]->type;
    if (type->kind == CALVE_UNKNOWN)
        return calve_expr_literal(out, call->b, calve_type_of(CALVE_INT), NULL, err);
    if (!calve_type_is_repeated(type)) return wrong_container(call, "a list or a map", err);
    return calve_call_node(out, call, calve_type_of(CALVE_INT), size_kernel, err);
}

/* The variant is the index of a list's first element. */
static calve_status element_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    const calve_value *items = call->args[0].nested.items;
    int64_t count = (int64_t)call->args[0].nested.count;
    if (call->expr->args[0]->type->kind == CALVE_MAP) {
        int64_t i = 0; /* a file or a cast may repeat a key, and the first counts, as in Spark */
        while (i < count && calve_value_compare(call->expr->args[1]->type, &items[i], &call->args[1]) != 0)
            i += 2;
        if (i < count) *out = items[i + 1];
        return CALVE_OK;
    }
    int64_t base = call->routine->variant, index = call->args[1].integer;
    index = base && index < 0 ? count + index : index - base;
    if (index < 0 || index >= count)
        return calve_error_set(err, CALVE_INVALID,
                               "the index is out of range for %" PRId64 " elements counted from %" PRId64,
                               count, base);
    *out = items[index];
    return CALVE_OK;
}

/* Brings the second argument and the elements or keys of the first to the type in which they compare. */
static calve_status match_items(const calve_call *call, calve_error *err) {
    const calve_type *type = call->args[0]->type;
    calve_field fields[] = {type->fields[0], type->fields[type->field_count - 1]};
    CALVE_TRY(
        calve_comparison_type(&fields[0].type, call->b->arena, fields[0].type, call->args[1]->type, err));
    CALVE_TRY(calve_coerce(&call->args[1], call->b, fields[0].type, err));
    return calve_coerce(&call->args[0], call->b,
                        calve_type_nested(call->b->arena, type->kind, fields, type->field_count), err);
}

static calve_status build_element(const calve_expr **out, const calve_call *call, calve_error *err) {
    const calve_type *type = call->args[0]->type;
    const calve_expr *index = call->args[1];
    if (type->kind == CALVE_STRUCT && index->op == CALVE_OP_LITERAL && index->type->kind == CALVE_STRING &&
        index->value.valid) {
        const char *name = calve_arena_text(call->b->arena, index->value.bytes);
        CALVE_TRY(calve_allocated(name, err));
        return calve_expr_field(out, call->b, call->args[0], name, err);
    }
    if (!calve_type_is_repeated(type)) return wrong_container(call, "a list or a map", err);
    CALVE_TRY(type->kind == CALVE_MAP
                  ? match_items(call, err)
                  : calve_coerce_argument(&call->args[1], call->b, 'i', "a list's index", err));
    return calve_call_node(out, call, type->fields[type->field_count - 1].type, NULL, err);
}

static calve_status contains_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    (void)err;
    bool found = false, unknown = false;
    for (size_t i = 0; i < call->args[0].nested.count && !found; i++) {
        const calve_value *item = &call->args[0].nested.items[i];
        found = calve_value_compare(call->expr->args[1]->type, item, &call->args[1]) == 0;
        unknown |= !item->valid;
    }
    if (found || !unknown) *out = calve_value_integer(found);
    return CALVE_OK;
}

static calve_status build_contains(const calve_expr **out, const calve_call *call, calve_error *err) {
    if (call->args[0]->type->kind != CALVE_LIST) return wrong_container(call, "a list", err);
    CALVE_TRY(match_items(call, err));
    return calve_call_node(out, call, calve_type_of(CALVE_BOOLEAN), NULL, err);
}

const calve_function calve_nested_functions[] = {
    {"struct", ".*", .build = build_struct},
    {"named_struct", "..*", .variant = 1, .build = build_struct},
    {"array", "|.*", CALVE_LIST, array_row, CALVE_SEES_NULLS, 0, build_array},
    {"map", "|.*", CALVE_MAP, map_row, CALVE_SEES_NULLS | CALVE_FALLIBLE, 0, build_map},
    {"size", ".", .build = build_size},
    {"cardinality", ".", .build = build_size},
    {"element_at", "..", CALVE_UNKNOWN, element_row, CALVE_FALLIBLE, 1, build_element},
    {"subscript", "..", CALVE_UNKNOWN, element_row, CALVE_FALLIBLE, 0, build_element},
    {"array_contains", "..", CALVE_BOOLEAN, contains_row, 0, 0, build_contains},
    {0},
};
