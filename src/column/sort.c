/* sort.c: a stable sort of rows by several keys.
 *
 * A key is read as a series of words whose unsigned order is the values' order. Rows are radix-sorted by one
 * word, and only those that tie go on to the next word or key. Nested keys are merged by comparison. */
#include <math.h>

#include "base/cursor.h"
#include "base/vec.h"
#include "column/compare.h"

enum { SMALL = 24, MOST_BITS = 11, WORD_BYTES = 7 };
static const uint64_t SIGN = (uint64_t)1 << 63;

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t word;
    uint32_t row;
} entry;

/* Entries that tie on everything before word `word` of key `key`. */
typedef struct {
    uint32_t first, count, key, word;
} tie;

typedef struct {
    const calve_sort_key *keys;
    size_t key_count;
    entry *entries, *spare;
    CALVE_VEC(tie) ties;
} sorter;

static void insertion_sort(entry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        entry moving = entries[i];
        size_t at = i;
        for (; at && entries[at - 1].word > moving.word; at--) entries[at] = entries[at - 1];
        entries[at] = moving;
    }
}

/* Splits on the highest bits in which the words differ, so narrow ranges take few passes. */
static void radix_sort(entry *entries, entry *spare, size_t count) {
    if (count <= SMALL) {
        insertion_sort(entries, count);
        return;
    }
    uint64_t least = entries[0].word, most = least;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        uint64_t word = entries[i].word;
        sorted &= word >= most;
        least = CALVE_MIN(least, word);
        most = CALVE_MAX(most, word);
    }
    if (sorted) return;
    int bits = CALVE_MIN(64 - __builtin_clzll(count), MOST_BITS);
    int shift = CALVE_MAX(64 - __builtin_clzll(most - least) - bits, 0);
    size_t buckets = (size_t)((most - least) >> shift) + 1;
    uint32_t ends[(1 << MOST_BITS) + 1];
    memset(ends, 0, (buckets + 1) * sizeof *ends);
    for (size_t i = 0; i < count; i++) ends[((entries[i].word - least) >> shift) + 1]++;
    for (size_t b = 1; b < buckets; b++) ends[b] += ends[b - 1];
    for (size_t i = 0; i < count; i++) spare[ends[(entries[i].word - least) >> shift]++] = entries[i];
    memcpy(entries, spare, count * sizeof *entries);
    for (size_t b = 0, start = 0; shift && b < buckets; start = ends[b++])
        if (ends[b] - start > 1) radix_sort(entries + start, spare, ends[b] - start);
}

static int compare_rows(const calve_sort_key *key, uint32_t a, uint32_t b) {
    return key->descending ? calve_column_compare(key->column, b, key->column, a)
                           : calve_column_compare(key->column, a, key->column, b);
}

static void merge_sort(entry *entries, entry *spare, size_t count, const calve_sort_key *key) {
    if (count < 2) return;
    size_t half = count / 2;
    merge_sort(entries, spare, half, key);
    merge_sort(entries + half, spare, count - half, key);
    memcpy(spare, entries, half * sizeof *entries);
    for (size_t left = 0, right = half, to = 0; left < half; to++) {
        bool from_right = right < count && compare_rows(key, entries[right].row, spare[left].row) < 0;
        entries[to] = from_right ? entries[right++] : spare[left++];
    }
}

static uint64_t real_word(double value) {
    if (isnan(value)) return UINT64_MAX;
    uint64_t bits = calve_load_le64(&(double){value + 0.0});
    return bits & SIGN ? ~bits : bits | SIGN;
}

/* Seven bytes, then how many remain: more than seven means that another word follows. */
static uint64_t bytes_word(calve_bytes bytes, size_t word) {
    size_t skipped = word * WORD_BYTES, left = CALVE_MIN(bytes.size - skipped, (size_t)WORD_BYTES + 1);
    uint64_t kept = ~(UINT64_MAX >> (8 * CALVE_MIN(left, (size_t)WORD_BYTES)));
    return (calve_load_be64(bytes.data + skipped) & kept) | left;
}

static void load_words(entry *e, size_t count, const calve_column *column, size_t word) {
    const calve_type *type = column->type;
    const uint8_t *values = column->values.data;
    size_t width = calve_type_width(type);
    if (calve_type_has_bytes(type)) {
        for (size_t i = 0; i < count; i++) e[i].word = bytes_word(calve_column_bytes(column, e[i].row), word);
    } else if (calve_type_value_is_bytes(type)) {
        for (size_t i = 0; i < count; i++)
            e[i].word = bytes_word((calve_bytes){values + e[i].row * width, width}, word);
    } else if (type->kind == CALVE_FLOAT) {
        for (size_t i = 0; i < count; i++) e[i].word = real_word(CALVE_VALUES(column, float)[e[i].row]);
    } else if (type->kind == CALVE_DOUBLE) {
        for (size_t i = 0; i < count; i++) e[i].word = real_word(CALVE_VALUES(column, double)[e[i].row]);
    } else if (width == 1) {
        for (size_t i = 0; i < count; i++) e[i].word = values[e[i].row];
    } else if (width == 4) {
        for (size_t i = 0; i < count; i++) e[i].word = CALVE_VALUES(column, uint32_t)[e[i].row] ^ 0x80000000u;
    } else {
        const uint8_t *part = values + width - 8 * (word + 1); /* a decimal's high half goes first */
        for (size_t i = 0; i < count; i++)
            e[i].word = calve_load_le64(part + e[i].row * width) ^ (word ? 0 : SIGN);
    }
}

static calve_status add_tie(sorter *s, tie t, calve_error *err) {
    return t.count > 1 && t.key < s->key_count ? CALVE_VEC_PUSH(&s->ties, t, err) : CALVE_OK;
}

/* Moves the NULLs to their end, where they tie, and leaves the rest in `t`. */
static calve_status set_nulls_aside(sorter *s, tie *t, calve_error *err) {
    const calve_sort_key *key = &s->keys[t->key];
    entry *entries = s->entries + t->first;
    uint32_t front = 0, back = 0;
    for (size_t i = 0; i < t->count; i++) {
        entry moving = entries[i];
        bool leads = key->column->valid.data[moving.row] == key->nulls_last;
        entries[front] = s->spare[back] = moving;
        front += leads;
        back += !leads;
    }
    memcpy(entries + front, s->spare, back * sizeof *entries);
    tie parts[] = {{t->first, front, t->key}, {t->first + front, back, t->key}},
        nulls = parts[key->nulls_last];
    *t = parts[!key->nulls_last];
    nulls.key++;
    return add_tie(s, nulls, err);
}

static calve_status break_tie(sorter *s, tie t, calve_error *err) {
    const calve_sort_key *key = &s->keys[t.key];
    const calve_type *type = key->column->type;
    if (t.word == 0 && key->column->valid.size) CALVE_TRY(set_nulls_aside(s, &t, err));
    entry *entries = s->entries + t.first;
    uint64_t flip = key->descending ? UINT64_MAX : 0;
    bool nested = calve_type_is_nested(type), bytes = calve_type_value_is_bytes(type);
    if (t.count < 2) return CALVE_OK;
    if (nested) {
        merge_sort(entries, s->spare, t.count, key);
    } else {
        load_words(entries, t.count, key->column, t.word);
        for (size_t i = 0; flip && i < t.count; i++) entries[i].word ^= flip;
        radix_sort(entries, s->spare, t.count);
    }
    for (uint32_t start = 0, end = 1; start < t.count; start = end++) {
        uint64_t word = entries[start].word;
        while (end < t.count && (nested ? compare_rows(key, entries[start].row, entries[end].row) == 0
                                        : entries[end].word == word))
            end++;
        bool more = bytes ? (uint8_t)(word ^ flip) > WORD_BYTES : type->kind == CALVE_DECIMAL && t.word == 0;
        CALVE_TRY(add_tie(s, (tie){t.first + start, end - start, t.key + !more, more ? t.word + 1 : 0}, err));
    }
    return CALVE_OK;
}

calve_status calve_sort_rows(uint32_t *rows, size_t count, const calve_sort_key *keys, size_t key_count,
                             calve_error *err) {
    if (count >= CALVE_NO_ROW)
        return calve_error_set(err, CALVE_UNSUPPORTED, "cannot sort %zu rows at once", count);
    sorter s = {keys, key_count, calve_malloc(2 * count * sizeof(entry))};
    CALVE_TRY(calve_allocated(s.entries, err));
    s.spare = s.entries + count;
    for (size_t i = 0; i < count; i++) s.entries[i] = (entry){0, (uint32_t)i};
    calve_status st = add_tie(&s, (tie){0, (uint32_t)count}, err);
    while (st == CALVE_OK && s.ties.count) st = break_tie(&s, s.ties.items[--s.ties.count], err);
    for (size_t i = 0; i < count; i++) rows[i] = s.entries[i].row;
    CALVE_VEC_FREE(&s.ties);
    calve_free(s.entries);
    return st;
}
