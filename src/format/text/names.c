/* names.c: see names.h. */
#include "format/text/names.h"

#include "base/hash.h"
#include "column/scalar.h"

typedef enum { EXACT, ANY_CASE, ANY_SPACING } likeness;

/* Takes a character in lower case, or 0 at the end. Beyond ASCII, it knows the capitals of Latin-1, Greek and
 * Russian. */
static uint32_t take_folded(calve_bytes *text, likeness level) {
    while (text->size) {
        uint32_t c;
        size_t size = calve_utf8_load(&c, *text);
        *text = (calve_bytes){text->data + size, text->size - size};
        if (level == ANY_SPACING && (c == ' ' || c == '_' || c == '-' || c == 0xA0 || c == '\n' || c == '\r'))
            continue;
        bool is_capital = (c >= 'A' && c <= 'Z') || (c >= 0xC0 && c <= 0xDE && c != 0xD7) ||
                          (c >= 0x391 && c <= 0x3A9) || (c >= 0x410 && c <= 0x42F);
        return is_capital ? c + 0x20 : c;
    }
    return 0;
}

static bool are_alike(calve_bytes a, calve_bytes b, likeness level) {
    if (level == EXACT) return calve_bytes_equal(a, b);
    for (;;) {
        uint32_t c = take_folded(&a, level);
        if (c != take_folded(&b, level)) return false;
        if (!c) return !a.size && !b.size;
    }
}

/* Among the fields of a chain, or among all if there is no `next`. */
static const calve_field *match(const calve_type *fields, size_t first, const uint32_t *next,
                                calve_bytes name) {
    for (likeness level = EXACT; level <= ANY_SPACING; level++) {
        const calve_field *found = NULL;
        for (size_t i = first; i && i <= fields->field_count; i = next ? next[i - 1] : i + 1) {
            if (!are_alike(name, calve_bytes_of(fields->fields[i - 1].name), level)) continue;
            if (found) return NULL;
            found = &fields->fields[i - 1];
        }
        if (found) return found;
    }
    return NULL;
}

const calve_field *calve_text_match(const calve_type *fields, calve_bytes name) {
    return match(fields, 1, NULL, name);
}

static uint32_t *chain_of(const calve_text_names *names, calve_bytes name) {
    uint64_t hash = 0;
    for (uint32_t c; (c = take_folded(&name, ANY_SPACING));) hash = calve_hash_word(hash + c);
    return &names->first[hash % (names->fields->field_count + 1)];
}

calve_status calve_text_names_index(calve_text_names *out, calve_arena *arena, const calve_type *fields,
                                    calve_error *err) {
    size_t count = fields->field_count;
    uint32_t *links = CALVE_ARENA_NEW(arena, uint32_t, 2 * count + 1);
    CALVE_TRY(calve_allocated(links, err));
    *out = (calve_text_names){fields, links, links + count + 1};
    for (size_t i = 0; i < count; i++) {
        uint32_t *first = chain_of(out, calve_bytes_of(fields->fields[i].name));
        out->next[i] = *first;
        *first = (uint32_t)i + 1;
    }
    return CALVE_OK;
}

const calve_field *calve_text_names_find(const calve_text_names *names, calve_bytes name) {
    return match(names->fields, *chain_of(names, name), names->next, name);
}
