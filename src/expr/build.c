/* build.c: makes nodes. Every node passes through here, so none is too deep or too large to walk. */
#include "column/field_index.h"
#include "expr/node.h"

static calve_status store(const calve_expr **out, const calve_expr_builder *b, const calve_expr *node,
                          calve_error *err) {
    return calve_allocated(*out = calve_arena_copy(b->arena, node, sizeof *node), err);
}

static calve_status make_literal(const calve_expr **out, const calve_expr_builder *b, const calve_type *type,
                                 const calve_value *value, bool written, calve_error *err) {
    calve_expr node = {
        .op = CALVE_OP_LITERAL, .type = type, .depth = 1, .weight = 1, .constant = true, .written = written};
    if (value && value->valid) {
        CALVE_TRY(calve_value_copy(&node.value, b->arena, type, value, err));
        if (type->kind == CALVE_FLOAT) node.value.real = (float)value->real;
    }
    return store(out, b, &node, err);
}

calve_status calve_expr_literal(const calve_expr **out, const calve_expr_builder *b, const calve_type *type,
                                const calve_value *value, calve_error *err) {
    return make_literal(out, b, type, value, true, err);
}

calve_status calve_expr_computed(const calve_expr **out, const calve_expr_builder *b, const calve_type *type,
                                 const calve_value *value, calve_error *err) {
    return make_literal(out, b, type, value, false, err);
}

static calve_status make_column(const calve_expr **out, const calve_expr_builder *b, const calve_field *field,
                                const calve_expr *parent, calve_error *err) {
    calve_expr node = {.op = CALVE_OP_COLUMN,
                       .type = field->type,
                       .field_id = field->id,
                       .detail = parent,
                       .depth = 1,
                       .weight = 1};
    CALVE_TRY(calve_allocated(node.name = calve_arena_strdup(b->arena, field->name ? field->name : ""), err));
    return store(out, b, &node, err);
}

calve_status calve_expr_column(const calve_expr **out, const calve_expr_builder *b, const calve_field *field,
                               calve_error *err) {
    return make_column(out, b, field, NULL, err);
}

/* Leaves `*node` as it is if its value is an error, since no row may ever reach it. */
static calve_status fold(const calve_expr **node, const calve_expr_builder *b, calve_error *err) {
    const calve_column one_row = {.length = 1};
    const calve_column *result;
    calve_evaluator *evaluator = NULL;
    calve_arena items = {0};
    calve_value value;
    calve_error failure;
    calve_status st;
    CALVE_CHECK(calve_evaluator_new(&evaluator, *node, &failure));
    CALVE_CHECK(calve_evaluate(&result, evaluator, &one_row, NULL, &failure));
    CALVE_CHECK(calve_column_get_nested(&value, &items, result, 0, &failure));
    CALVE_CHECK(calve_expr_computed(node, b, (*node)->type, &value, &failure));
done:
    calve_arena_free(&items);
    calve_evaluator_free(evaluator);
    if (st != CALVE_NO_MEMORY) return CALVE_OK;
    *err = failure;
    return st;
}

calve_status calve_expr_node(const calve_expr **out, const calve_expr_builder *b, calve_expr shape,
                             calve_routine routine, calve_error *err) {
    CALVE_TRY(calve_allocated(shape.type, err));
    routine.zone = b->zone;
    if (!routine.kernel) routine.kernel = calve_frame_by_row;
    CALVE_TRY(calve_allocated(shape.detail = calve_arena_copy(b->arena, &routine, sizeof routine), err));
    const calve_expr **args = CALVE_ARENA_NEW(b->arena, const calve_expr *, shape.arg_count);
    CALVE_TRY(calve_allocated(args, err));
    for (size_t i = 0; i < shape.arg_count; i++) args[i] = shape.args[i];
    shape.args = args;

    uint64_t weight = 1;
    shape.depth = 1;
    shape.constant = true;
    shape.fallible = routine.flags & CALVE_FALLIBLE;
    for (size_t i = 0; i < calve_expr_operands(&shape); i++) {
        shape.depth = CALVE_MAX(shape.depth, args[i]->depth + 1);
        shape.constant &= args[i]->constant;
        shape.fallible |= args[i]->fallible;
        weight += args[i]->weight;
    }
    if (shape.depth > CALVE_EXPR_MAX_DEPTH)
        return calve_error_set(err, CALVE_INVALID, "the expression is nested more than %d levels deep",
                               CALVE_EXPR_MAX_DEPTH);
    if (weight > CALVE_EXPR_MAX_WEIGHT)
        return calve_error_set(err, CALVE_INVALID, "the expression has more than %d parts",
                               CALVE_EXPR_MAX_WEIGHT);
    shape.weight = (uint32_t)weight;
    CALVE_TRY(store(out, b, &shape, err));
    return shape.constant ? fold(out, b, err) : CALVE_OK;
}

static calve_status field_kernel(calve_frame *f, calve_error *err) {
    const calve_column *of;
    CALVE_TRY(calve_frame_spread(&of, &f->args[0], f->rows, err));
    f->column = &of->children[calve_routine_of(f->expr)->variant];
    return CALVE_OK;
}

calve_status calve_expr_field_at(const calve_expr **out, const calve_expr_builder *b, const calve_expr *of,
                                 size_t index, calve_error *err) {
    const calve_field *field = &of->type->fields[index];
    if (of->op == CALVE_OP_COLUMN && field->id != CALVE_NO_ID) return make_column(out, b, field, of, err);
    if (calve_expr_is_call(of, "struct")) {
        *out = of->args[index];
        return CALVE_OK;
    }
    calve_expr shape = {CALVE_OP_FIELD, field->type, 1, &of, .name = field->name};
    return calve_expr_node(out, b, shape, (calve_routine){field_kernel, .variant = (int)index}, err);
}

calve_status calve_expr_field(const calve_expr **out, const calve_expr_builder *b, const calve_expr *of,
                              const char *name, calve_error *err) {
    const calve_type *type = of->type;
    if (type->kind != CALVE_STRUCT)
        return calve_error_set(err, CALVE_INVALID, "cannot take the field %s of a value of type %s", name,
                               CALVE_TYPE_NAME(type));
    const calve_field *field = calve_schema_child(type, name);
    if (field && calve_field_has_twin(type, field))
        return calve_error_set(err, CALVE_INVALID, "the field %s is ambiguous in %s", name,
                               CALVE_TYPE_NAME(type));
    if (field) return calve_expr_field_at(out, b, of, (size_t)(field - type->fields), err);
    const char *nearest = calve_schema_nearest(type, name);
    calve_error_set(err, CALVE_NOT_FOUND, "there is no field %s in %s", name, CALVE_TYPE_NAME(type));
    if (nearest) calve_error_append(err, "; did you mean %s?", nearest);
    return CALVE_NOT_FOUND;
}

static calve_status struct_kernel(calve_frame *f, calve_error *err) {
    for (size_t i = 0; i < f->arg_count; i++) {
        const calve_column *field;
        CALVE_TRY(calve_frame_spread(&field, &f->args[i], f->rows, err));
        CALVE_TRY(calve_column_append_range(&f->out.children[i], field, 0, f->rows, err));
    }
    return calve_column_extend(&f->out, NULL, f->rows, err);
}

calve_status calve_expr_struct(const calve_expr **out, const calve_expr_builder *b, const calve_type *type,
                               const calve_expr *const *fields, calve_error *err) {
    calve_expr shape = {CALVE_OP_CALL, type, type->field_count, fields, .name = "struct"};
    return calve_expr_node(out, b, shape, (calve_routine){struct_kernel}, err);
}

calve_status calve_expr_with_fields(const calve_expr **out, const calve_expr_builder *b, const calve_expr *of,
                                    const calve_expr *const *values, calve_error *err) {
    const calve_expr **fields = CALVE_ARENA_NEW(b->arena, const calve_expr *, of->type->field_count);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < of->type->field_count; i++) {
        const calve_field *field = &of->type->fields[i];
        CALVE_TRY(values[i] ? calve_expr_cast(&fields[i], b, values[i], field->type, CALVE_CAST_ASSIGN,
                                              field->name, err)
                            : calve_expr_field_at(&fields[i], b, of, i, err));
    }
    return calve_expr_struct(out, b, of->type, fields, err);
}

static const struct {
    const char *spelling;
    calve_operator_builder *build;
    size_t fewest, most;
} operators[CALVE_OP_CALL + 1] = {
    [CALVE_OP_NOT] = {"NOT", calve_expr_logic, 1, 1},
    [CALVE_OP_AND] = {"AND", calve_expr_logic, 0, SIZE_MAX},
    [CALVE_OP_OR] = {"OR", calve_expr_logic, 0, SIZE_MAX},
    [CALVE_OP_EQ] = {"=", calve_expr_comparison, 2, 2},
    [CALVE_OP_NE] = {"<>", calve_expr_comparison, 2, 2},
    [CALVE_OP_LT] = {"<", calve_expr_comparison, 2, 2},
    [CALVE_OP_LE] = {"<=", calve_expr_comparison, 2, 2},
    [CALVE_OP_GT] = {">", calve_expr_comparison, 2, 2},
    [CALVE_OP_GE] = {">=", calve_expr_comparison, 2, 2},
    [CALVE_OP_SAME] = {"<=>", calve_expr_comparison, 2, 2},
    [CALVE_OP_IS_NULL] = {"IS NULL", calve_expr_logic, 1, 1},
    [CALVE_OP_IN] = {"IN", calve_expr_in_list, 1, SIZE_MAX},
    [CALVE_OP_LIKE] = {"LIKE", calve_expr_like, 2, 3},
    [CALVE_OP_ADD] = {"+", calve_expr_arithmetic, 2, 2},
    [CALVE_OP_SUBTRACT] = {"-", calve_expr_arithmetic, 2, 2},
    [CALVE_OP_MULTIPLY] = {"*", calve_expr_arithmetic, 2, 2},
    [CALVE_OP_DIVIDE] = {"/", calve_expr_arithmetic, 2, 2},
    [CALVE_OP_MODULO] = {"%", calve_expr_arithmetic, 2, 2},
    [CALVE_OP_NEGATE] = {"-", calve_expr_arithmetic, 1, 1},
    [CALVE_OP_CASE] = {"CASE", calve_expr_case, 2, SIZE_MAX},
};

const char *calve_op_spelling(calve_op op) {
    return operators[op].spelling;
}

calve_status calve_expr_apply(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                              const calve_expr *const *args, size_t count, calve_error *err) {
    assert(operators[op].build);
    if (count < operators[op].fewest || count > operators[op].most)
        return calve_error_set(err, CALVE_INVALID, "%s cannot take %zu operands", operators[op].spelling,
                               count);
    const calve_expr **copy = CALVE_NEW(const calve_expr *, count);
    CALVE_TRY(calve_allocated(copy, err));
    for (size_t i = 0; i < count; i++) copy[i] = args[i];
    calve_status st = operators[op].build(out, b, op, copy, count, err);
    calve_free(copy);
    return st;
}

calve_status calve_expr_columns(calve_ids *ids, const calve_expr *expr, calve_error *err) {
    if (!expr) return CALVE_OK;
    if (expr->op == CALVE_OP_COLUMN) return calve_ids_add(ids, expr->field_id, err);
    for (size_t i = 0; i < calve_expr_operands(expr); i++)
        CALVE_TRY(calve_expr_columns(ids, expr->args[i], err));
    return CALVE_OK;
}

bool calve_expr_may_fail(const calve_expr *expr) {
    return expr && expr->fallible;
}
