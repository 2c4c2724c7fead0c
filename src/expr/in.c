/* in.c: IN, which means the OR of one equality for each key, at the cost of one lookup. */
#include "expr/in.h"

#include "column/compare.h"
#include "expr/cast.h"
#include "expr/coerce.h"

static bool has_floats(const calve_type *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (has_floats(type->fields[i].type)) return true;
    return calve_type_is_floating(type);
}

/* How many keys have a field below the value, or with `or_equal` not above it. */
static size_t rank(const calve_in_field *field, const calve_column *values, size_t row, bool or_equal) {
    size_t low = field->nulls, high = field->keys.length;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (calve_column_compare(&field->keys, field->order[middle], values, row) < (int)or_equal)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool any_compatible(const calve_in_keys *in, const calve_column *const *values, size_t row,
                           const uint32_t *candidates, size_t count) {
    for (size_t k = 0; k < count; k++) {
        bool differs = false;
        for (size_t i = 0; i < in->field_count && !differs; i++) {
            const calve_column *keys = &in->fields[i].keys;
            differs = !calve_column_is_null(values[i], row) && !calve_column_is_null(keys, candidates[k]) &&
                      calve_column_compare(keys, candidates[k], values[i], row) != 0;
        }
        if (!differs) return true;
    }
    return false;
}

/* Whether some key differs from the row only where one of them is NULL. The field that leaves the fewest
 * candidates chooses which keys to look at. */
static bool might_match(const calve_in_keys *in, const calve_column *const *values, size_t row) {
    const calve_in_field *best = NULL;
    size_t first = 0, count = 0;
    for (size_t i = 0; i < in->field_count; i++) {
        const calve_in_field *field = &in->fields[i];
        if (calve_column_is_null(values[i], row)) continue;
        size_t low = rank(field, values[i], row, false), equal = rank(field, values[i], row, true) - low;
        if (best && best->nulls + count <= field->nulls + equal) continue;
        best = field;
        first = low;
        count = equal;
    }
    return !best || any_compatible(in, values, row, best->order, best->nulls) ||
           any_compatible(in, values, row, best->order + first, count);
}

/* The hash table tells the zeros apart, so floats are looked up through a copy that has only one. */
static calve_status probe_column(const calve_column **out, calve_frame *arg, calve_column *copy, size_t rows,
                                 calve_error *err) {
    CALVE_TRY(calve_frame_spread(out, arg, rows, err));
    if (!has_floats(arg->expr->type)) return CALVE_OK;
    CALVE_TRY(calve_column_init(copy, arg->expr->type, err));
    CALVE_TRY(calve_column_append_range(copy, *out, 0, rows, err));
    calve_column_unify_zeros(copy);
    *out = copy;
    return CALVE_OK;
}

static calve_status look_up(calve_frame *f, const calve_column *const *values, uint32_t *ids,
                            calve_error *err) {
    const calve_in_keys *in = calve_routine_of(f->expr)->state;
    uint8_t *found = f->out.values.data;
    CALVE_TRY(calve_keyset_find(ids, in->set, values, err));
    for (size_t row = 0, rows = f->rows; row < rows; row++) found[row] = ids[row] != CALVE_NO_ROW;
    CALVE_TRY(calve_frame_inherit_nulls(f, err));
    if (!in->has_null && (in->field_count == 1 || !f->out.valid.size)) return CALVE_OK;

    if (!f->out.valid.size) CALVE_TRY(calve_buf_fill(&f->out.valid, 1, f->rows, err));
    uint8_t *valid = f->out.valid.data;
    for (size_t row = 0; row < f->rows; row++) {
        if (found[row] || (valid[row] && !in->has_null) || !calve_frame_is_active(f, row)) continue;
        valid[row] = in->field_count > 1 && !might_match(in, values, row);
    }
    calve_frame_settle(f);
    return CALVE_OK;
}

static calve_status in_kernel(calve_frame *f, calve_error *err) {
    const calve_in_keys *in = calve_routine_of(f->expr)->state;
    size_t count = in->field_count;
    CALVE_TRY(calve_frame_open(f, err));
    if (in->vacuous) {
        memset(f->out.values.data, 0, f->rows);
        return CALVE_OK;
    }
    CALVE_TRY(calve_buf_resize(
        &f->scratch, count * (sizeof(calve_column) + sizeof(calve_column *)) + f->rows * sizeof(uint32_t),
        err));
    calve_column *copies = memset(f->scratch.data, 0, count * sizeof *copies);
    const calve_column **values = (const calve_column **)(void *)(copies + count);
    calve_status st;
    for (size_t i = 0; i < count; i++)
        CALVE_CHECK(probe_column(&values[i], &f->args[i], &copies[i], f->rows, err));
    st = look_up(f, values, (uint32_t *)(void *)(values + count), err);
done:
    for (size_t i = 0; i < count; i++) calve_column_free(&copies[i]);
    return st;
}

static void release_keys(void *object) {
    calve_in_keys *in = object;
    calve_keyset_free(in->set);
    for (size_t i = 0; i < in->field_count; i++) calve_column_free(&in->fields[i].keys);
}

static calve_status new_keys(calve_in_keys **out, calve_arena *arena, size_t field_count, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_ARENA_NEW(arena, calve_in_keys, 1), err));
    CALVE_TRY(calve_allocated((*out)->fields = CALVE_ARENA_NEW(arena, calve_in_field, field_count), err));
    (*out)->field_count = field_count;
    return calve_arena_own(arena, *out, release_keys, err);
}

/* Hashes and sorts the keys that have been gathered, and makes the node. */
static calve_status finish(const calve_expr **out, const calve_expr_builder *b, calve_in_keys *in,
                           const calve_expr *const *args, size_t count, calve_error *err) {
    size_t rows = in->fields[0].keys.length;
    const calve_type **types = CALVE_ARENA_NEW(b->arena, const calve_type *, in->field_count);
    const calve_column **columns = CALVE_ARENA_NEW(b->arena, const calve_column *, in->field_count);
    CALVE_TRY(calve_allocated(types, err));
    CALVE_TRY(calve_allocated(columns, err));
    for (size_t i = 0; i < in->field_count; i++) {
        calve_in_field *field = &in->fields[i];
        types[i] = field->keys.type;
        columns[i] = &field->keys;
        calve_column_unify_zeros(&field->keys);
        field->nulls = calve_column_null_count(&field->keys);
        in->has_null |= field->nulls > 0;
        CALVE_TRY(calve_allocated(field->order = CALVE_ARENA_NEW(b->arena, uint32_t, rows), err));
    }
    CALVE_TRY(calve_keyset_new(&in->set, types, in->field_count, err));
    CALVE_TRY(calve_keyset_add(in->fields[0].order, in->set, columns, err)); /* the ids are not needed */
    for (size_t i = 0; i < in->field_count; i++)
        CALVE_TRY(calve_sort_rows(in->fields[i].order, rows, &(calve_sort_key){columns[i]}, 1, err));
    return calve_expr_node(out, b, (calve_expr){CALVE_OP_IN, calve_type_of(CALVE_BOOLEAN), count, args},
                           (calve_routine){in_kernel, .operands = in->field_count, .state = in}, err);
}

/* Adds a key in the type of `keys` if it fits there. One that can equal nothing is simply left out. */
static calve_status add_key(calve_fit *fit, calve_column *keys, const calve_expr_builder *b,
                            const calve_type *type, calve_value value, calve_error *err) {
    calve_buf text = {0};
    calve_status st = calve_fit_value(fit, &value, b, type, keys->type, &text, err);
    if (st == CALVE_OK && *fit == CALVE_FITS) st = calve_column_append_value(keys, &value, 1, err);
    calve_buf_free(&text);
    return st;
}

typedef CALVE_VEC(const calve_expr *) expr_list;

/* Adds to `terms` an IN over the literals of the list that fit the type of the value, items[0], and leaves
 * the value and the other items in `items`. */
static calve_status take_fitting(expr_list *terms, const calve_expr_builder *b, const calve_expr **items,
                                 size_t *count, calve_error *err) {
    expr_list taken = {0};
    calve_in_keys *in;
    const calve_expr *term;
    size_t left = 1;
    calve_status st;
    CALVE_CHECK(new_keys(&in, b->arena, 1, err));
    CALVE_CHECK(calve_column_init(&in->fields[0].keys, items[0]->type, err));
    CALVE_CHECK(CALVE_VEC_PUSH(&taken, items[0], err));
    for (size_t i = 1; i < *count; i++) {
        calve_fit fit = CALVE_NEEDS_WIDENING;
        if (items[i]->op == CALVE_OP_LITERAL)
            CALVE_CHECK(add_key(&fit, &in->fields[0].keys, b, items[i]->type, items[i]->value, err));
        if (fit == CALVE_NEEDS_WIDENING)
            items[left++] = items[i];
        else
            CALVE_CHECK(CALVE_VEC_PUSH(&taken, items[i], err));
    }
    *count = left;
    if (taken.count == 1) goto done;
    CALVE_CHECK(finish(&term, b, in, taken.items, taken.count, err));
    st = CALVE_VEC_PUSH(terms, term, err);
done:
    CALVE_VEC_FREE(&taken);
    return st;
}

/* Moves to `alike`, after the value, the literals that are compared with it in the same type as the first of
 * them, and casts them all to that. Nested values always meet in one. */
static calve_status take_alike(expr_list *alike, const calve_expr_builder *b, const calve_expr **items,
                               size_t *count, calve_error *err) {
    const calve_type *shared = NULL, *type;
    size_t left = 1;
    alike->count = 0;
    CALVE_TRY(CALVE_VEC_PUSH(alike, items[0], err));
    for (size_t i = 1; i < *count; i++) {
        bool joins = items[i]->op == CALVE_OP_LITERAL;
        if (joins) {
            CALVE_TRY(calve_comparison_type(&type, b->arena, items[0]->type, items[i]->type, err));
            if (!shared) shared = type;
            if (calve_type_is_nested(type) && !calve_type_equal(shared, type))
                CALVE_TRY(calve_comparison_type(&shared, b->arena, shared, type, err));
            else
                joins = calve_type_equal(shared, type);
        }
        if (joins)
            CALVE_TRY(CALVE_VEC_PUSH(alike, items[i], err));
        else
            items[left++] = items[i];
    }
    *count = left;
    for (size_t i = 0; shared && i < alike->count; i++)
        CALVE_TRY(calve_coerce(&alike->items[i], b, shared, err));
    return CALVE_OK;
}

static calve_status add_equalities(expr_list *terms, const calve_expr_builder *b, const calve_expr **items,
                                   size_t count, calve_error *err) {
    for (size_t i = 1; i < count; i++) {
        const calve_expr *term;
        CALVE_TRY(
            calve_expr_apply(&term, b, CALVE_OP_EQ, (const calve_expr *[]){items[0], items[i]}, 2, err));
        CALVE_TRY(CALVE_VEC_PUSH(terms, term, err));
    }
    return CALVE_OK;
}

/* One lookup for each type in which literals are compared, and an equality for any other item. */
calve_status calve_expr_in_list(const calve_expr **out, const calve_expr_builder *b, calve_op op,
                                const calve_expr **args, size_t count, calve_error *err) {
    (void)op;
    expr_list terms = {0}, alike = {0};
    calve_status st;
    CALVE_CHECK(take_fitting(&terms, b, args, &count, err));
    for (;;) {
        CALVE_CHECK(take_alike(&alike, b, args, &count, err));
        if (alike.count == 1) break;
        CALVE_CHECK(take_fitting(&terms, b, alike.items, &alike.count, err));
        CALVE_CHECK(add_equalities(&terms, b, alike.items, alike.count, err));
    }
    CALVE_CHECK(add_equalities(&terms, b, args, count, err));
    st = calve_expr_apply(out, b, CALVE_OP_OR, terms.items, terms.count, err);
done:
    CALVE_VEC_FREE(&terms);
    CALVE_VEC_FREE(&alike);
    return st;
}

/* Restates the keys in the value's own type, so that buckets and bloom filters apply. */
static calve_status fit_keys(bool *fitted, calve_column *out, const calve_expr_builder *b,
                             const calve_type *to, const calve_column *keys, calve_error *err) {
    calve_fit fit = CALVE_FITS;
    CALVE_TRY(calve_column_init(out, to, err));
    for (size_t row = 0; row < keys->length && fit != CALVE_NEEDS_WIDENING; row++)
        CALVE_TRY(add_key(&fit, out, b, keys->type, calve_column_get(keys, row), err));
    *fitted = fit != CALVE_NEEDS_WIDENING;
    return CALVE_OK;
}

/* Brings a value and its keys to one type. Keys may be dropped only where they have no other fields. */
static calve_status pair_up(calve_column *out, const calve_expr **value, const calve_expr_builder *b,
                            const calve_column *keys, bool alone, calve_error *err) {
    const calve_type *own = (*value)->type, *common;
    CALVE_TRY(calve_comparison_type(&common, b->arena, own, keys->type, err));
    if (alone && own->kind != CALVE_UNKNOWN && !calve_type_is_nested(own) &&
        !calve_type_equal(own, keys->type)) {
        bool fitted;
        CALVE_TRY(fit_keys(&fitted, out, b, own, keys, err));
        if (fitted) return CALVE_OK;
    }
    if (own->kind == CALVE_DECIMAL && keys->type->kind == CALVE_STRING) common = own;
    calve_cast_rule rule = common->kind == CALVE_DECIMAL ? CALVE_CAST_EXACT : CALVE_CAST_EXPLICIT;
    CALVE_TRY(calve_expr_cast(value, b, *value, common, rule, NULL, err));
    return calve_expr_cast_column(out, b, keys, common, rule, err);
}

static calve_status in_column(const calve_expr **out, const calve_expr_builder *b, const calve_expr *value,
                              const calve_column *given, bool withheld, calve_error *err) {
    calve_column keys = *given; /* a view, with a type that lasts as long as the expression */
    CALVE_TRY(calve_allocated(keys.type = calve_type_copy(b->arena, given->type), err));
    bool tuples = value->type->kind == CALVE_STRUCT && keys.type->kind == CALVE_STRUCT;
    size_t count = tuples ? value->type->field_count : 1;
    if (tuples && (!count || count != keys.type->field_count))
        return calve_error_set(err, CALVE_INVALID,
                               "IN has %zu values on its left and %zu columns on its right", count,
                               keys.type->field_count);
    calve_in_keys *in;
    const calve_expr **values = CALVE_ARENA_NEW(b->arena, const calve_expr *, count);
    CALVE_TRY(calve_allocated(values, err));
    CALVE_TRY(new_keys(&in, b->arena, count, err));
    in->subquery = true;
    in->withheld = withheld;
    in->vacuous = keys.length == 0;
    values[0] = value;
    for (size_t i = 0; i < count; i++) {
        calve_column field = tuples ? keys.children[i] : keys;
        if (tuples) {
            field.type = keys.type->fields[i].type;
            CALVE_TRY(calve_expr_field_at(&values[i], b, value, i, err));
        }
        CALVE_TRY(pair_up(&in->fields[i].keys, &values[i], b, &field, count == 1, err));
    }
    return finish(out, b, in, values, count, err);
}

calve_status calve_expr_in_withheld(const calve_expr **out, const calve_expr_builder *b,
                                    const calve_expr *value, const calve_column *some, calve_error *err) {
    return in_column(out, b, value, some, true, err);
}

calve_status calve_expr_in_column(const calve_expr **out, const calve_expr_builder *b,
                                  const calve_expr *value, calve_column *keys, calve_error *err) {
    calve_status st = in_column(out, b, value, keys, false, err);
    calve_column_free(keys);
    *keys = (calve_column){0};
    return st;
}
