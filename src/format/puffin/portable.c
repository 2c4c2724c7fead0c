/* portable.c: see portable.h. */
#include "format/puffin/portable.h"

enum { COOKIE_PLAIN = 12346, COOKIE_WITH_RUNS = 12347, LEAST_WITH_OFFSETS = 4 };
enum { CONTAINER_SPAN = 1 << 16, LARGEST_ARRAY = 4096 };

static uint32_t load16(calve_bytes bytes, size_t index) {
    return bytes.data[2 * index] | (uint32_t)bytes.data[2 * index + 1] << 8;
}

/* Each of these gives the end of its container's values: one more than the highest. */
static bool check_array(uint32_t *end, calve_cursor *c, uint32_t cardinality) {
    calve_bytes values;
    if (!calve_cursor_take(&values, c, 2 * (uint64_t)cardinality)) return false;
    for (size_t i = 0; i < cardinality; i++) {
        if (load16(values, i) < *end) return false;
        *end = load16(values, i) + 1;
    }
    return true;
}

static bool check_bits(uint32_t *end, calve_cursor *c, uint32_t cardinality) {
    calve_bytes words;
    if (!calve_cursor_take(&words, c, CONTAINER_SPAN / 8)) return false;
    uint32_t found = 0;
    for (uint32_t i = 0; i < CONTAINER_SPAN / 64; i++) {
        uint64_t word = calve_load_le64(words.data + 8 * i);
        found += (uint32_t)__builtin_popcountll(word);
        if (word) *end = 64 * (i + 1) - (uint32_t)__builtin_clzll(word);
    }
    return found == cardinality;
}

static bool check_runs(uint32_t *end, calve_cursor *c, uint32_t cardinality) {
    uint16_t count;
    calve_bytes runs;
    if (!calve_cursor_read(&count, c, sizeof count) || !calve_cursor_take(&runs, c, 4 * (uint64_t)count))
        return false;
    uint32_t found = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t start = load16(runs, 2 * i), length = load16(runs, 2 * i + 1) + 1;
        if (start < *end || start + length > CONTAINER_SPAN) return false;
        *end = start + length;
        found += length;
    }
    return found == cardinality;
}

bool calve_roaring_check(calve_roaring_facts *out, calve_cursor *c) {
    *out = (calve_roaring_facts){0};
    uint32_t cookie, count;
    calve_bytes run_flags = {0}, headers, offsets;
    if (!calve_cursor_read(&cookie, c, sizeof cookie)) return false;
    bool has_runs = (cookie & 0xFFFF) == COOKIE_WITH_RUNS;
    if (has_runs) {
        count = (cookie >> 16) + 1;
        if (!calve_cursor_take(&run_flags, c, (count + 7) / 8)) return false;
    } else if (cookie != COOKIE_PLAIN || !calve_cursor_read(&count, c, sizeof count) ||
               count > CONTAINER_SPAN) {
        return false;
    }
    if (!calve_cursor_take(&headers, c, 4 * (uint64_t)count)) return false;
    if ((!has_runs || count >= LEAST_WITH_OFFSETS) && !calve_cursor_take(&offsets, c, 4 * (uint64_t)count))
        return false;

    for (size_t i = 0; i < count; i++) {
        uint32_t key = load16(headers, 2 * i), cardinality = load16(headers, 2 * i + 1) + 1, end = 0;
        if (i > 0 && key <= load16(headers, 2 * i - 2)) return false;
        bool sound = has_runs && (run_flags.data[i / 8] >> (i % 8) & 1) ? check_runs(&end, c, cardinality)
                     : cardinality > LARGEST_ARRAY                      ? check_bits(&end, c, cardinality)
                                                                        : check_array(&end, c, cardinality);
        if (!sound) return false;
        out->cardinality += cardinality;
        out->highest = key << 16 | (end - 1);
    }
    return true;
}
