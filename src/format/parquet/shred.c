/* shred.c: Dremel's levels, one step of the leaf's path at a time and never a row at a time.
 *
 * A NULL list is empty and the children of a NULL struct are NULL, so the values of a range of rows are
 * always the valid ones in a range of the leaf's column. */
#include "format/parquet/shred.h"

#include "column/scalar.h"

/* One future pair of levels, and the row of the current column that it has reached. */
typedef struct slot {
    uint32_t row; /* or CALVE_NO_ROW once it has met a NULL or an empty list */
    uint8_t repetition, definition;
} slot;

void calve_pqw_shredder_free(calve_pqw_shredder *shredder) {
    calve_buf_free(&shredder->repetition);
    calve_buf_free(&shredder->definition);
    calve_buf_free(&shredder->items);
    calve_buf_free(&shredder->rows);
    calve_buf_free(&shredder->slots[0]);
    calve_buf_free(&shredder->slots[1]);
}

const calve_column *calve_pqw_leaf_column(const calve_pqw_leaf *leaf, const calve_column *top) {
    for (size_t depth = 1; depth < leaf->depth; depth++) top = &top->children[leaf->steps[depth]];
    return top;
}

/* Without lists, a level is the number of optional fields on the path that are not NULL. */
static calve_status flat_levels(calve_pqw_content *out, calve_pqw_shredder *s, const calve_type *type,
                                const calve_pqw_leaf *leaf, const calve_column *column, size_t first,
                                calve_error *err) {
    size_t count = out->level_count;
    CALVE_TRY(calve_buf_resize(&s->definition, count, err));
    uint8_t *levels = s->definition.data;
    memset(levels, (int)leaf->max_definition, count);
    for (size_t depth = 0; depth < leaf->depth; depth++) {
        const calve_field *field = &type->fields[leaf->steps[depth]];
        if (depth) column = &column->children[leaf->steps[depth]];
        const uint8_t *valid = calve_column_validity(column);
        if (!field->required && valid)
            for (size_t i = 0; i < count; i++) levels[i] -= !valid[first + i];
        type = field->type;
    }
    out->definition = levels;
    return CALVE_OK;
}

static void enter_optional(slot *slots, size_t count, const calve_column *column) {
    for (size_t i = 0; i < count; i++) {
        if (slots[i].row == CALVE_NO_ROW) continue;
        if (calve_column_is_null(column, slots[i].row))
            slots[i].row = CALVE_NO_ROW;
        else
            slots[i].definition++;
    }
}

static size_t enter_list(slot *out, const slot *slots, size_t count, const int32_t *offsets,
                         uint8_t repetition) {
    slot *to = out;
    for (size_t i = 0; i < count; i++) {
        slot at = slots[i];
        if (at.row == CALVE_NO_ROW || offsets[at.row] == offsets[at.row + 1]) {
            *to++ = (slot){CALVE_NO_ROW, at.repetition, at.definition};
            continue;
        }
        for (int32_t start = offsets[at.row], row = start; row < offsets[at.row + 1]; row++)
            *to++ = (slot){(uint32_t)row, row == start ? at.repetition : repetition,
                           (uint8_t)(at.definition + 1)};
    }
    return (size_t)(to - out);
}

/* Narrows `*first` and `*end` to the leaf's column. */
static calve_status nested_levels(calve_pqw_content *out, calve_pqw_shredder *s, const calve_type *type,
                                  const calve_pqw_leaf *leaf, const calve_column *column, size_t *first,
                                  size_t *end, calve_error *err) {
    size_t count = out->rows;
    uint8_t repetition = 0;
    CALVE_TRY(calve_buf_resize(&s->slots[0], count * sizeof(slot), err));
    slot *slots = (void *)s->slots[0].data;
    for (size_t i = 0; i < count; i++) slots[i] = (slot){(uint32_t)(*first + i), 0, 0};
    for (size_t depth = 0; depth < leaf->depth; depth++) {
        const calve_field *field = &type->fields[leaf->steps[depth]];
        if (depth) column = &column->children[leaf->steps[depth]];
        if (!field->required) enter_optional(slots, count, column);
        type = field->type;
        if (!calve_type_is_repeated(type)) continue;
        const int32_t *offsets = calve_column_offsets(column);
        *first = (size_t)offsets[*first];
        *end = (size_t)offsets[*end];
        calve_buf *next = &s->slots[++repetition % 2];
        CALVE_TRY(calve_buf_resize(next, (count + *end - *first) * sizeof(slot), err));
        count = enter_list((void *)next->data, slots, count, offsets, repetition);
        slots = (void *)next->data;
    }
    CALVE_TRY(calve_buf_resize(&s->repetition, count, err));
    CALVE_TRY(calve_buf_resize(&s->definition, count, err));
    for (size_t i = 0; i < count; i++) {
        s->repetition.data[i] = slots[i].repetition;
        s->definition.data[i] = slots[i].definition;
    }
    out->level_count = count;
    out->repetition = s->repetition.data;
    out->definition = s->definition.data;
    return CALVE_OK;
}

/* Gives items for `count` rows, NULL or not. They are the column's own where the forms agree. */
static calve_status to_items(const void **out, calve_buf *items, const calve_pqw_leaf *leaf,
                             const calve_column *column, size_t first, size_t count, calve_error *err) {
    size_t size = leaf->item_size;
    bool decimal = leaf->type->kind == CALVE_DECIMAL;
    if (!decimal && leaf->physical != CALVE_PQ_BYTE_ARRAY) {
        *out = column->values.data + first * size;
        return CALVE_OK;
    }
    CALVE_TRY(calve_buf_resize(items, count * size, err));
    uint8_t *to = items->data;
    *out = to;
    if (!decimal) {
        calve_bytes *values = (void *)to;
        const uint8_t *bytes = column->values.data;
        const int32_t *offsets = calve_column_offsets(column) + first;
        for (size_t i = 0; i < count; i++)
            values[i] = (calve_bytes){bytes + offsets[i], (size_t)(offsets[i + 1] - offsets[i])};
        return CALVE_OK;
    }
    const calve_int128 *from = CALVE_VALUES(column, calve_int128) + first;
    if (leaf->physical == CALVE_PQ_INT32)
        for (size_t i = 0; i < count; i++) calve_store_le32(to + 4 * i, (uint32_t)from[i]);
    else if (leaf->physical == CALVE_PQ_INT64)
        for (size_t i = 0; i < count; i++) calve_store_le64(to + 8 * i, (uint64_t)from[i]);
    else
        for (size_t i = 0; i < count; i++) calve_decimal_store_be(to + size * i, size, from[i]);
    return CALVE_OK;
}

static calve_status drop_nulls(calve_pqw_content *out, calve_pqw_shredder *s, const calve_pqw_leaf *leaf,
                               const uint8_t *valid, calve_error *err) {
    CALVE_TRY(calve_buf_resize(&s->rows, out->value_count * sizeof(uint32_t), err));
    calve_pqw_content picked = {.items = out->items, .indices = (void *)s->rows.data};
    picked.value_count = calve_mask_positions((void *)s->rows.data, valid, out->value_count);
    calve_buf *dense = &s->slots[0]; /* free again, now that the levels are made */
    calve_buf_clear(dense);
    CALVE_TRY(calve_pqw_gather(dense, leaf, &picked, err));
    out->items = dense->data;
    out->value_count = picked.value_count;
    return CALVE_OK;
}

calve_status calve_pqw_shred(calve_pqw_content *out, calve_pqw_shredder *shredder, const calve_type *schema,
                             const calve_pqw_leaf *leaf, const calve_column *top, size_t first, size_t count,
                             calve_error *err) {
    *out = (calve_pqw_content){.rows = count, .level_count = count};
    size_t end = first + count;
    if (leaf->max_repetition) CALVE_TRY(nested_levels(out, shredder, schema, leaf, top, &first, &end, err));
    const calve_column *column = calve_pqw_leaf_column(leaf, top);
    const uint8_t *valid = calve_column_validity(column);
    out->value_count = end - first;
    CALVE_TRY(to_items(&out->items, &shredder->items, leaf, column, first, end - first, err));
    if (!valid || !memchr(valid + first, 0, end - first)) return CALVE_OK;
    if (!leaf->max_repetition) CALVE_TRY(flat_levels(out, shredder, schema, leaf, top, first, err));
    return drop_nulls(out, shredder, leaf, valid + first, err);
}
