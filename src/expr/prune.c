/* prune.c: evaluates a condition over domains instead of values. Whatever it does not understand may come
 * to anything, so a mistake of omission costs time and never rows. */
#include "expr/prune.h"

#include <math.h>

#include "expr/cast.h"
#include "expr/comparison.h"
#include "expr/domain.h"
#include "expr/in.h"
#include "expr/like.h"

typedef struct source {
    calve_facts_fn facts_of;
    void *context;
} source;

typedef struct operand {
    calve_domain domain;
    calve_facts facts; /* zeroed unless it is a column */
} operand;

static unsigned outcomes_of(const calve_expr *expr, const source *from);

static unsigned outcomes(bool may_true, bool may_false, bool may_null) {
    return (may_true ? CALVE_MAY_TRUE : 0) | (may_false ? CALVE_MAY_FALSE : 0) |
           (may_null ? CALVE_MAY_NULL : 0);
}

static bool has_values(const calve_domain *d) {
    return d->may_ordinary || d->may_nan;
}

static void cast_bound(calve_value *bound, calve_conversion how) {
    calve_buf unused = {0};
    calve_error ignored;
    calve_value result;
    how.quiet = true;
    *bound = calve_convert(&result, &how, bound, &unused, &ignored) == CALVE_OK ? result : (calve_value){0};
    calve_buf_free(&unused);
}

static void describe(operand *out, const calve_expr *expr, const source *from) {
    const calve_type *type = expr->type;
    const calve_conversion *cast = expr->op == CALVE_OP_CAST ? calve_cast_conversion(expr) : NULL;
    *out = (operand){calve_domain_of_range(type, &(calve_range_facts){0})};
    if (expr->op == CALVE_OP_LITERAL) {
        calve_range_facts range = calve_facts_of_value(type, &expr->value);
        out->domain = calve_domain_of_range(type, &range);
    } else if (calve_type_is_nested(type) || type->kind == CALVE_UNKNOWN) {
        return;
    } else if (expr->op == CALVE_OP_COLUMN) {
        from->facts_of(&out->facts, from->context, expr->field_id, type);
        /* Not every writer counts a field as NULL when the struct around it is. */
        if (expr->detail) out->facts.range.no_nulls = false;
        out->domain = calve_domain_of_facts(type, &out->facts);
    } else if (cast && !cast->quiet && calve_conversion_keeps_order(cast->from, type, cast->zone)) {
        describe(out, expr->args[0], from);
        out->facts = (calve_facts){0};
        out->domain.type = type;
        cast_bound(&out->domain.lower, *cast);
        cast_bound(&out->domain.upper, *cast);
    } else if (type->kind == CALVE_BOOLEAN) {
        unsigned may = outcomes_of(expr, from);
        out->domain = (calve_domain){type,
                                     may & CALVE_MAY_NULL,
                                     false,
                                     may & (CALVE_MAY_TRUE | CALVE_MAY_FALSE),
                                     calve_value_integer(!(may & CALVE_MAY_FALSE)),
                                     calve_value_integer((may & CALVE_MAY_TRUE) != 0)};
    }
}

/* The sign of a's top against b's bottom. */
static int reach(const calve_domain *a, const calve_domain *b) {
    return b->lower.valid ? calve_domain_top(a, &b->lower) : 1;
}

static bool is_single(const calve_domain *d) {
    return reach(d, d) == 0;
}

static bool admits(const operand *a, const operand *b) {
    return !is_single(&b->domain) || calve_facts_admit(&a->facts, a->domain.type, &b->domain.lower);
}

/* The orders in which values of the two, NULL aside, may stand. */
static unsigned possible_orders(const operand *left, const operand *right) {
    const calve_domain *a = &left->domain, *b = &right->domain;
    unsigned orders = 0;
    if (a->may_nan) orders |= (b->may_nan ? CALVE_EQUAL : 0) | (b->may_ordinary ? CALVE_ABOVE : 0);
    if (b->may_nan && a->may_ordinary) orders |= CALVE_BELOW;
    if (!a->may_ordinary || !b->may_ordinary) return orders;
    if (!calve_type_equal(a->type, b->type)) return CALVE_ANY_ORDER;
    int above = reach(a, b), below = reach(b, a);
    if (above > 0) orders |= CALVE_ABOVE;
    if (below > 0) orders |= CALVE_BELOW;
    if (above >= 0 && below >= 0 && admits(left, right) && admits(right, left)) orders |= CALVE_EQUAL;
    /* Bounds that hold just the value which a hash rules out contradict it. */
    return above == 0 && below == 0 && !(orders & CALVE_EQUAL) ? CALVE_ANY_ORDER : orders;
}

static unsigned comparison_outcomes(const calve_expr *expr, const source *from) {
    operand left, right;
    describe(&left, expr->args[0], from);
    describe(&right, expr->args[1], from);
    const calve_domain *a = &left.domain, *b = &right.domain;
    unsigned orders = possible_orders(&left, &right), wanted = calve_orders_of(expr->op);
    if (expr->op != CALVE_OP_SAME)
        return outcomes(orders & wanted, orders & ~wanted, a->may_null || b->may_null);
    return outcomes(orders & wanted || (a->may_null && b->may_null),
                    orders & ~wanted || (a->may_null && has_values(b)) || (b->may_null && has_values(a)),
                    false);
}

static calve_value key_at(const calve_in_field *field, size_t rank) {
    return calve_column_get(&field->keys, field->order[rank]);
}

/* Whether a value of the operand, NULL aside, may be among the keys (TRUE), and may not (FALSE). */
static unsigned membership(const operand *value, const calve_in_field *field) {
    const calve_domain *d = &value->domain;
    if (calve_type_is_nested(d->type)) return outcomes(has_values(d), has_values(d), false);
    size_t low = field->nulls, end = field->keys.length;
    while (calve_type_is_floating(d->type) && end > low && isnan(key_at(field, end - 1).real)) end--;
    bool has_nan = end < field->keys.length, within = false, admitted = false;
    for (size_t high = end; low < high;) {
        size_t middle = low + (high - low) / 2;
        calve_value key = key_at(field, middle);
        if (calve_domain_bottom(d, &key) > 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; d->may_ordinary && low < end && !admitted; low++) {
        calve_value key = key_at(field, low);
        if (calve_domain_top(d, &key) < 0) break;
        within = true;
        admitted = calve_facts_admit(&value->facts, d->type, &key);
    }
    bool certain = within && is_single(d);
    return outcomes(admitted || certain || (d->may_nan && has_nan),
                    (d->may_ordinary && !(certain && admitted)) || (d->may_nan && !has_nan), false);
}

/* Whether a field of a struct may equal that field of any key. Within a struct, NULL equals NULL. */
static bool field_may_match(const calve_expr *field, const calve_column *keys, const source *from) {
    if (calve_type_is_nested(field->type)) return true;
    operand value, key = {0};
    describe(&value, field, from);
    for (size_t row = 0; row < keys->length; row++) {
        calve_value wanted = calve_column_get(keys, row);
        calve_range_facts range = calve_facts_of_value(keys->type, &wanted);
        key.domain = calve_domain_of_range(keys->type, &range);
        if (wanted.valid ? possible_orders(&value, &key) & CALVE_EQUAL : value.domain.may_null) return true;
    }
    return false;
}

static unsigned in_outcomes(const calve_expr *expr, const source *from) {
    const calve_in_keys *in = calve_routine_of(expr)->state;
    if (in->withheld) return CALVE_MAY_ANYTHING;
    if (in->vacuous) return CALVE_MAY_FALSE;
    const calve_expr *first = expr->args[0];
    for (size_t i = 0; !in->subquery && calve_expr_is_call(first, "struct") && i < first->arg_count; i++)
        if (!field_may_match(first->args[i], &in->fields[0].keys.children[i], from))
            return outcomes(false, !in->has_null, in->has_null);
    bool found = true, missed = in->field_count > 1, unknown = false;
    for (size_t i = 0; i < in->field_count; i++) {
        operand value;
        describe(&value, expr->args[i], from);
        unsigned may = membership(&value, &in->fields[i]);
        found &= (may & CALVE_MAY_TRUE) != 0;
        missed |= (may & CALVE_MAY_FALSE) != 0;
        unknown |= value.domain.may_null;
    }
    return outcomes(found, missed && (!in->has_null || in->field_count > 1),
                    unknown || (missed && in->has_null));
}

static bool starts_with(const calve_value *bound, calve_bytes prefix) {
    return bound->valid && bound->bytes.size >= prefix.size &&
           calve_bytes_equal((calve_bytes){bound->bytes.data, prefix.size}, prefix);
}

/* For a test that needs this prefix, and if `suffices` nothing more. */
static unsigned prefix_outcomes(const calve_expr *text, calve_bytes prefix, bool suffices,
                                const source *from) {
    operand value;
    describe(&value, text, from);
    const calve_domain *d = &value.domain;
    calve_value first = calve_value_bytes(prefix);
    bool some = calve_domain_top(d, &first) >= 0 &&
                (calve_domain_bottom(d, &first) < 0 || starts_with(&d->lower, prefix));
    bool all =
        suffices && (!prefix.size || (starts_with(&d->lower, prefix) && starts_with(&d->upper, prefix)));
    return outcomes(d->may_ordinary && some, d->may_ordinary && !all, d->may_null);
}

/* For a boolean column or literal, IS NULL or isnan, each of which asks about one operand. */
static unsigned test_outcomes(const calve_expr *expr, const source *from) {
    operand value;
    describe(&value, expr->arg_count ? expr->args[0] : expr, from);
    const calve_domain *d = &value.domain;
    if (expr->op == CALVE_OP_IS_NULL) return outcomes(d->may_null, has_values(d), false);
    if (expr->op == CALVE_OP_CALL) return outcomes(d->may_nan, d->may_ordinary || d->may_null, false);
    return outcomes(d->may_ordinary && (!d->upper.valid || d->upper.integer),
                    d->may_ordinary && (!d->lower.valid || !d->lower.integer), d->may_null);
}

static unsigned junction_outcomes(const calve_expr *expr, const source *from) {
    unsigned decisive = expr->op == CALVE_OP_AND ? CALVE_MAY_FALSE : CALVE_MAY_TRUE;
    unsigned neutral = decisive ^ (CALVE_MAY_TRUE | CALVE_MAY_FALSE), any = 0, all = neutral;
    for (size_t i = 0; i < expr->arg_count; i++) {
        unsigned term = outcomes_of(expr->args[i], from);
        if (term == decisive) return decisive;
        any |= term;
        all &= term;
    }
    return (any & ~neutral) | all;
}

static unsigned call_outcomes(const calve_expr *expr, const source *from) {
    if (calve_expr_is_call(expr, "isnan")) return test_outcomes(expr, from);
    if (calve_expr_is_call(expr, "startswith") && expr->args[1]->op == CALVE_OP_LITERAL &&
        expr->args[1]->value.valid)
        return prefix_outcomes(expr->args[0], expr->args[1]->value.bytes, true, from);
    if (!calve_expr_is_call(expr, "coalesce")) return CALVE_MAY_ANYTHING;
    unsigned may = CALVE_MAY_NULL;
    for (size_t i = 0; i < expr->arg_count && may & CALVE_MAY_NULL; i++)
        may = (may ^ CALVE_MAY_NULL) | outcomes_of(expr->args[i], from);
    return may;
}

static unsigned outcomes_of(const calve_expr *expr, const source *from) {
    if (expr->type->kind != CALVE_BOOLEAN)
        return expr->type->kind == CALVE_UNKNOWN ? CALVE_MAY_NULL : CALVE_MAY_ANYTHING;
    if (expr->op >= CALVE_OP_EQ && expr->op <= CALVE_OP_SAME) return comparison_outcomes(expr, from);
    switch (expr->op) {
    case CALVE_OP_LITERAL:
    case CALVE_OP_COLUMN:
    case CALVE_OP_IS_NULL: return test_outcomes(expr, from);
    case CALVE_OP_NOT: {
        unsigned may = outcomes_of(expr->args[0], from);
        return outcomes(may & CALVE_MAY_FALSE, may & CALVE_MAY_TRUE, may & CALVE_MAY_NULL);
    }
    case CALVE_OP_AND:
    case CALVE_OP_OR: return junction_outcomes(expr, from);
    case CALVE_OP_IN: return in_outcomes(expr, from);
    case CALVE_OP_LIKE: {
        const calve_like *like = calve_routine_of(expr)->state;
        return like ? prefix_outcomes(expr->args[0], like->prefix, like->prefix_only, from)
                    : CALVE_MAY_ANYTHING;
    }
    case CALVE_OP_CALL: return call_outcomes(expr, from);
    default: return CALVE_MAY_ANYTHING;
    }
}

unsigned calve_outcomes(const calve_expr *condition, calve_facts_fn facts_of, void *context) {
    return condition ? outcomes_of(condition, &(source){facts_of, context}) : CALVE_MAY_TRUE;
}
