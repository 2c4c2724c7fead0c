/* cast.c: casts columns. A plan shaped like the target type is checked once, and then followed a child
 * column at a time, so that parts which need no change are plain copies. */
#include "expr/cast.h"

typedef struct cast_plan {
    calve_conversion how;
    const char *name; /* of the receiving column or field; may be NULL */
    bool copies, fallible;
    size_t source;           /* the child of the source that feeds this one, */
    const calve_value *fill; /* unless it is absent and takes this value */
    struct cast_plan *children;
} cast_plan;

const calve_conversion *calve_cast_conversion(const calve_expr *cast) {
    const cast_plan *plan = calve_routine_of(cast)->state;
    return &plan->how;
}

static calve_status named(const cast_plan *plan, calve_status st, calve_error *err) {
    return plan->name && st == CALVE_INVALID ? calve_error_wrap(err, st, "column %s", plan->name) : st;
}

/* The source's field of this name, unless another of the target's has a better claim to it. */
static const calve_field *namesake(const calve_type *from, const calve_type *to, size_t index) {
    const calve_field *field = calve_schema_child(from, to->fields[index].name);
    return field && calve_schema_child(to, field->name) == &to->fields[index] ? field : NULL;
}

static bool has_same_names(const calve_type *from, const calve_type *to) {
    for (size_t i = 0; i < to->field_count; i++)
        if (!namesake(from, to, i)) return false;
    return true;
}

static calve_status match_by_name(cast_plan *plan, calve_error *err) {
    static const calve_value null = {0};
    const calve_type *from = plan->how.from, *to = plan->how.to;
    for (size_t i = 0; i < from->field_count; i++)
        if (!namesake(to, from, i))
            return calve_error_set(err, CALVE_INVALID, "the field %s has no place in %s",
                                   from->fields[i].name, CALVE_TYPE_NAME(to));
    for (size_t i = 0; i < to->field_count; i++) {
        const calve_field *source = namesake(from, to, i), *target = &to->fields[i];
        if (source)
            plan->children[i].source = (size_t)(source - from->fields);
        else if (target->write_default || !target->required)
            plan->children[i].fill = target->write_default ? target->write_default : &null;
        else
            return calve_error_set(err, CALVE_INVALID, "the required field %s is missing", target->name);
    }
    return CALVE_OK;
}

static calve_status no_such_cast(const cast_plan *plan, calve_error *err) {
    const calve_conversion *how = &plan->how;
    calve_error_set(err, CALVE_INVALID, "cannot cast %s to %s", CALVE_TYPE_NAME(how->from),
                    CALVE_TYPE_NAME(how->to));
    if (how->to->kind < CALVE_STRUCT &&
        calve_conversion_exists(how->from, how->to, CALVE_CAST_EXPLICIT, false))
        calve_error_append(err, " without an explicit CAST");
    return named(plan, CALVE_INVALID, err);
}

static bool can_fail(const calve_conversion *how) {
    const calve_type *from = how->from, *to = how->to;
    if (how->quiet || from->kind == CALVE_UNKNOWN || calve_type_equal(from, to)) return false;
    if (!calve_is_dated(from) && calve_conversion_is_lossless(from, to, how->zone)) return false;
    if (how->rule == CALVE_CAST_EXACT) return true;
    return !(calve_is_numeric(from) && to->kind == CALVE_DOUBLE) &&
           !(from->kind <= CALVE_UUID && to->kind == CALVE_STRING);
}

/* Completes a plan that has its conversion and its name. */
static calve_status make_plan(cast_plan *plan, calve_arena *arena, bool constant, calve_error *err) {
    const calve_type *from = plan->how.from, *to = plan->how.to;
    calve_cast_rule rule = plan->how.rule;
    if (to->kind < CALVE_STRUCT || from->kind == CALVE_UNKNOWN) {
        plan->copies = calve_type_equal(from, to);
        plan->fallible = can_fail(&plan->how);
        return calve_conversion_exists(from, to, rule, constant) ? CALVE_OK : no_such_cast(plan, err);
    }
    bool by_name = from->kind == CALVE_STRUCT && rule == CALVE_CAST_EXACT;
    if (from->kind != to->kind || (!by_name && from->field_count != to->field_count))
        return no_such_cast(plan, err);
    by_name |= from->kind == CALVE_STRUCT && rule == CALVE_CAST_ASSIGN && has_same_names(from, to);
    CALVE_TRY(calve_allocated(plan->children = CALVE_ARENA_NEW(arena, cast_plan, to->field_count), err));
    if (by_name) CALVE_TRY(named(plan, match_by_name(plan, err), err));

    plan->copies = from->field_count == to->field_count;
    for (size_t i = 0; i < to->field_count; i++) {
        cast_plan *child = &plan->children[i];
        if (!by_name) child->source = i;
        if (!child->fill) {
            child->how = plan->how;
            child->how.from = from->fields[child->source].type;
            child->how.to = to->fields[i].type;
            child->how.quiet &= to->kind != CALVE_MAP || i == 1; /* a key cannot turn NULL */
            child->name = plan->name ? calve_arena_printf(arena, "%s.%s", plan->name, to->fields[i].name)
                                     : to->fields[i].name;
            CALVE_TRY(calve_allocated(child->name, err));
            CALVE_TRY(make_plan(child, arena, constant, err));
        }
        plan->copies &= child->copies && child->source == i;
        plan->fallible |= child->fallible;
    }
    return CALVE_OK;
}

/* The casts that mixed arithmetic and comparisons add, which cannot fail. False if this is not one. */
static bool widen(calve_column *out, const calve_column *in, calve_cast_rule rule) {
    calve_kind from = in->type->kind, to = out->type->kind;
    size_t rows = in->length;
    int64_t *restrict longs = CALVE_VALUES(out, int64_t);
    double *restrict doubles = CALVE_VALUES(out, double);
    if (from == CALVE_INT && to == CALVE_LONG)
        for (size_t i = 0; i < rows; i++) longs[i] = CALVE_VALUES(in, int32_t)[i];
    else if (from == CALVE_INT && to == CALVE_DOUBLE)
        for (size_t i = 0; i < rows; i++) doubles[i] = CALVE_VALUES(in, int32_t)[i];
    else if (from == CALVE_FLOAT && to == CALVE_DOUBLE)
        for (size_t i = 0; i < rows; i++) doubles[i] = CALVE_VALUES(in, float)[i];
    else if (from == CALVE_LONG && to == CALVE_DOUBLE && rule != CALVE_CAST_EXACT)
        for (size_t i = 0; i < rows; i++) doubles[i] = (double)CALVE_VALUES(in, int64_t)[i];
    else
        return false;
    return true;
}

static calve_status cast_values(calve_column *out, const cast_plan *plan, const calve_column *in,
                                const uint8_t *active, calve_error *err) {
    if (calve_type_width(out->type) == 8) {
        CALVE_TRY(calve_buf_reserve(&out->values, in->length * 8, err));
        if (widen(out, in, plan->how.rule)) {
            out->values.size = in->length * 8;
            return calve_column_extend(out, calve_column_validity(in), in->length, err);
        }
    }
    calve_buf text = {0};
    calve_arena items = {0};
    calve_status st;
    for (size_t row = 0; row < in->length; row++) {
        if ((active && !active[row]) || calve_column_is_null(in, row)) continue;
        calve_value value, result;
        calve_buf_clear(&text);
        CALVE_CHECK(calve_column_get_nested(&value, &items, in, row, err));
        CALVE_CHECK(calve_convert(&result, &plan->how, &value, &text, err));
        if (result.valid) CALVE_CHECK(calve_expr_put(out, row, &result, err));
    }
    st = calve_column_append_nulls(out, in->length - out->length, err);
done:
    calve_buf_free(&text);
    calve_arena_free(&items);
    return named(plan, st, err);
}

static calve_status cast_column(calve_column *out, const cast_plan *plan, const calve_column *in,
                                const uint8_t *active, calve_error *err);

static calve_status cast_children(calve_column *out, const cast_plan *plan, const calve_column *in,
                                  const uint8_t *active, calve_error *err) {
    const uint8_t *valid = calve_column_validity(in);
    for (size_t i = 0; i < out->child_count; i++) {
        const cast_plan *child = &plan->children[i];
        if (child->fill) {
            CALVE_TRY(calve_column_append_value(&out->children[i], child->fill, in->length, err));
            if (valid) CALVE_TRY(calve_column_nullify(&out->children[i], valid, err));
        } else {
            CALVE_TRY(cast_column(&out->children[i], child, &in->children[child->source], active, err));
        }
    }
    return calve_column_extend(out, valid, in->length, err);
}

static calve_status cast_repeated(calve_column *out, const cast_plan *plan, const calve_column *in,
                                  const uint8_t *active, calve_error *err) {
    const int32_t *offsets = calve_column_offsets(in);
    calve_buf items_active = {0};
    calve_status st;
    for (size_t row = 0; active && row < in->length; row++)
        CALVE_CHECK(
            calve_buf_fill(&items_active, active[row], (size_t)(offsets[row + 1] - offsets[row]), err));
    CALVE_CHECK(calve_buf_append(&out->offsets, offsets + 1, in->length * sizeof *offsets, err));
    st = cast_children(out, plan, in, items_active.data, err);
done:
    calve_buf_free(&items_active);
    return st;
}

/* `out` is empty. */
static calve_status cast_column(calve_column *out, const cast_plan *plan, const calve_column *in,
                                const uint8_t *active, calve_error *err) {
    if (plan->copies) return calve_column_append_range(out, in, 0, in->length, err);
    if (in->type->kind == CALVE_UNKNOWN) return calve_column_append_nulls(out, in->length, err);
    if (!plan->children) return cast_values(out, plan, in, active, err);
    if (calve_type_is_repeated(in->type)) return cast_repeated(out, plan, in, active, err);
    return cast_children(out, plan, in, active, err);
}

static calve_status cast_kernel(calve_frame *f, calve_error *err) {
    const calve_column *in;
    CALVE_TRY(calve_frame_spread(&in, &f->args[0], f->rows, err));
    return cast_column(&f->out, calve_routine_of(f->expr)->state, in, f->active, err);
}

calve_status calve_expr_cast_column(calve_column *out, const calve_expr_builder *b, const calve_column *in,
                                    const calve_type *to, calve_cast_rule rule, calve_error *err) {
    cast_plan plan = {{in->type, to, rule, b->zone}};
    CALVE_TRY(make_plan(&plan, b->arena, false, err));
    CALVE_TRY(calve_column_init(out, to, err));
    return cast_column(out, &plan, in, NULL, err);
}

/* Spares the many literals of a VALUES list an evaluator each. Gives NULL for a value that does not cast. */
static calve_status cast_literal(const calve_expr **out, const calve_expr_builder *b, calve_conversion how,
                                 const calve_value *value, calve_error *err) {
    calve_buf text = {0};
    calve_value result;
    how.quiet = true;
    *out = NULL;
    calve_status st = calve_convert(&result, &how, value, &text, err);
    if (st == CALVE_OK && result.valid == value->valid)
        st = calve_expr_computed(out, b, how.to, &result, err);
    calve_buf_free(&text);
    return st;
}

calve_status calve_expr_cast(const calve_expr **out, const calve_expr_builder *b, const calve_expr *value,
                             const calve_type *to, calve_cast_rule rule, const char *column,
                             calve_error *err) {
    cast_plan plan = {{value->type, to, rule, b->zone, rule == CALVE_CAST_TRY}};
    if (column) CALVE_TRY(calve_allocated(plan.name = calve_arena_strdup(b->arena, column), err));
    CALVE_TRY(make_plan(&plan, b->arena, value->constant, err));
    if (plan.copies && (to == value->type || to->kind < CALVE_STRUCT)) {
        calve_expr same = *value;
        same.type = to;
        same.written = false;
        return calve_allocated(*out = calve_arena_copy(b->arena, &same, sizeof same), err);
    }
    if (value->op == CALVE_OP_LITERAL && !plan.children) {
        CALVE_TRY(cast_literal(out, b, plan.how, &value->value, err));
        if (*out) return CALVE_OK;
    }
    calve_routine routine = {cast_kernel, .flags = plan.fallible ? CALVE_FALLIBLE : 0};
    CALVE_TRY(calve_allocated(routine.state = calve_arena_copy(b->arena, &plan, sizeof plan), err));
    return calve_expr_node(out, b, (calve_expr){CALVE_OP_CAST, to, 1, &value, .name = plan.name}, routine,
                           err);
}
