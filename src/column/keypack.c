/* keypack.c: see keypack.h. It works a column at a time, in loops that the compiler vectorises. */
#include "column/keypack.h"

#include <math.h>

#include "base/cursor.h"
#include "column/append.h"

bool calve_keypack_plan(calve_keypack *pack, const calve_type *const *types, size_t count) {
    static const size_t WIDTHS[] = {16, 8, 4, 1};
    if (count > CALVE_KEYPACK_COLUMNS) return false;
    *pack = (calve_keypack){0};
    for (size_t w = 0; w < CALVE_COUNT(WIDTHS); w++) {
        for (size_t k = 0; k < count; k++) {
            if (calve_type_width(types[k]) != WIDTHS[w]) continue;
            pack->offsets[k] = (uint8_t)pack->size;
            pack->size += WIDTHS[w];
            pack->column_count++;
        }
    }
    pack->size++;
    pack->word_count = (pack->size + 7) / 8;
    return pack->column_count == count && pack->word_count <= CALVE_KEYPACK_WORDS;
}

static void pack_values(uint64_t *restrict to, unsigned shift, const calve_column *column, size_t first,
                        size_t count) {
    size_t width = calve_type_width(column->type);
    const uint8_t *values = column->values.data + first * width;
    if (column->type->kind == CALVE_FLOAT) {
        const float *reals = CALVE_VALUES(column, float) + first;
        for (size_t i = 0; i < count; i++)
            to[i] |= (uint64_t)calve_load_le32(&(float){isnan(reals[i]) ? NAN : reals[i]}) << shift;
    } else if (column->type->kind == CALVE_DOUBLE) {
        const double *reals = CALVE_VALUES(column, double) + first;
        for (size_t i = 0; i < count; i++)
            to[i] = calve_load_le64(&(double){isnan(reals[i]) ? NAN : reals[i]});
    } else if (width == 1) {
        for (size_t i = 0; i < count; i++) to[i] |= (uint64_t)values[i] << shift;
    } else if (width == 4) {
        for (size_t i = 0; i < count; i++) to[i] |= (uint64_t)calve_load_le32(values + 4 * i) << shift;
    } else {
        memcpy(to, values, 8 * count);
    }
}

void calve_keypack_rows(calve_key_words words, const calve_keypack *pack, const calve_column *const *keys,
                        size_t first, size_t count) {
    for (size_t w = 0; w < pack->word_count; w++) memset(words[w], 0, count * sizeof **words);
    for (size_t k = 0; k < pack->column_count; k++) {
        if (calve_type_width(keys[k]->type) == 16) { /* only one fits, and it comes first */
            const uint64_t *halves = CALVE_VALUES(keys[k], uint64_t) + 2 * first;
            for (size_t i = 0; i < count; i++) {
                words[0][i] = halves[2 * i];
                words[1][i] = halves[2 * i + 1];
            }
        } else {
            pack_values(words[pack->offsets[k] / 8], pack->offsets[k] % 8 * 8, keys[k], first, count);
        }
        if (!keys[k]->valid.size) continue;
        const uint8_t *valid = keys[k]->valid.data + first;
        uint64_t *restrict last = words[pack->word_count - 1];
        size_t bit = (pack->size - 1) % 8 * 8 + k;
        for (size_t i = 0; i < count; i++) last[i] |= (uint64_t)(valid[i] ^ 1) << bit;
    }
}

calve_status calve_keypack_unpack(calve_column *out, const calve_keypack *pack, size_t index,
                                  const uint8_t *keys, size_t count, calve_error *err) {
    size_t width = calve_type_width(out->type);
    uint8_t *values = calve_buf_claim(&out->values, count * width, err);
    uint8_t *valid = values ? calve_column_open_validity(out, count, err) : NULL;
    if (!valid) return CALVE_NO_MEMORY;
    for (size_t i = 0; i < count; i++, keys += pack->size) {
        calve_copy_with_slack(values + i * width, keys + pack->offsets[index], width);
        valid[i] = !(keys[pack->size - 1] >> index & 1);
    }
    calve_column_close_validity(out, count);
    return CALVE_OK;
}
