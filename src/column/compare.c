/* compare.c: equality and order of values in columns. */
#include "column/compare.h"

#include <math.h>

static bool same_children(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row) {
    for (size_t k = 0; k < a->child_count; k++)
        if (!calve_column_identical(&a->children[k], a_row, &b->children[k], b_row)) return false;
    return true;
}

static size_t count_entry(const calve_column *map, size_t entry, const calve_column *in, size_t first,
                          size_t end) {
    size_t count = 0;
    for (size_t i = first; i < end; i++) count += same_children(map, entry, in, i);
    return count;
}

static bool same_nested(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row) {
    calve_span x = calve_column_span(a, a_row), y = calve_column_span(b, b_row);
    if (x.count != y.count) return false;
    size_t same = 0;
    while (same < x.count && same_children(a, x.first + same, b, y.first + same)) same++;
    if (a->type->kind != CALVE_MAP) return same == x.count;
    /* Files may repeat a key, so the remaining entries are compared as multisets. */
    for (size_t i = x.first + same; i < x.first + x.count; i++)
        if (count_entry(a, i, a, x.first + same, x.first + x.count) !=
            count_entry(a, i, b, y.first + same, y.first + y.count))
            return false;
    return true;
}

bool calve_column_identical(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row) {
    const calve_type *type = a->type;
    bool a_null = calve_column_is_null(a, a_row), b_null = calve_column_is_null(b, b_row);
    if (a_null || b_null) return a_null == b_null;
    if (calve_type_has_bytes(type))
        return calve_bytes_equal(calve_column_bytes(a, a_row), calve_column_bytes(b, b_row));
    if (calve_type_is_nested(type)) return same_nested(a, a_row, b, b_row);
    size_t width = calve_type_width(type);
    if (memcmp(a->values.data + a_row * width, b->values.data + b_row * width, width) == 0) return true;
    return calve_type_is_floating(type) && isnan(calve_column_get(a, a_row).real) &&
           isnan(calve_column_get(b, b_row).real);
}

static bool same_validity(const calve_column *a, const calve_column *b) {
    if (a->valid.size && b->valid.size)
        return calve_bytes_equal(calve_buf_view(&a->valid), calve_buf_view(&b->valid));
    return calve_column_null_count(a) == 0 && calve_column_null_count(b) == 0;
}

/* What lies under a NULL is fixed, so identical columns nearly always have the same bytes. */
static bool same_bytes(const calve_column *a, const calve_column *b) {
    if (!same_validity(a, b) || !calve_bytes_equal(calve_buf_view(&a->values), calve_buf_view(&b->values)) ||
        !calve_bytes_equal(calve_buf_view(&a->offsets), calve_buf_view(&b->offsets)))
        return false;
    for (size_t k = 0; k < a->child_count; k++)
        if (!same_bytes(&a->children[k], &b->children[k])) return false;
    return true;
}

size_t calve_column_first_difference(const calve_column *a, const calve_column *b) {
    size_t end = CALVE_MIN(a->length, b->length), row = 0;
    if (a->type->kind == CALVE_STRUCT && same_validity(a, b)) {
        for (size_t k = 0; k < a->child_count; k++) {
            row = calve_column_first_difference(&a->children[k], &b->children[k]);
            end = CALVE_MIN(end, row);
        }
        return end;
    }
    if (same_bytes(a, b)) return end;
    while (row < end && calve_column_identical(a, row, b, row)) row++;
    return row;
}

int calve_column_compare(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row) {
    calve_value left = calve_column_get(a, a_row), right = calve_column_get(b, b_row);
    if (!left.valid || !right.valid || !calve_type_is_nested(a->type))
        return calve_value_compare(a->type, &left, &right);
    calve_span x = calve_column_span(a, a_row), y = calve_column_span(b, b_row);
    for (size_t i = 0; i < x.count && i < y.count; i++) {
        for (size_t k = 0; k < a->child_count; k++) {
            int order = calve_column_compare(&a->children[k], x.first + i, &b->children[k], y.first + i);
            if (order) return order;
        }
    }
    return (x.count > y.count) - (x.count < y.count);
}

void calve_column_unify_zeros(calve_column *column) {
    assert(!column->values.loan || !column->length);
    /* -0.0 + 0.0 is 0.0, and the sum changes no other number. */
    if (column->type->kind == CALVE_FLOAT)
        for (size_t i = 0; i < column->length; i++) CALVE_VALUES(column, float)[i] += 0.0F;
    if (column->type->kind == CALVE_DOUBLE)
        for (size_t i = 0; i < column->length; i++) CALVE_VALUES(column, double)[i] += 0.0;
    for (size_t k = 0; k < column->child_count; k++) calve_column_unify_zeros(&column->children[k]);
}
