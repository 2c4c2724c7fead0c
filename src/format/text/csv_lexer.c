/* csv_lexer.c: see csv_lexer.h. Cutting and lexing must agree on which quotes open a cell. */
#include "format/text/csv_lexer.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/cursor.h"
#include "format/text/spelling.h"

static inline bool ends_cell(uint8_t byte, uint8_t delimiter) {
    return byte == delimiter || byte == '\n' || byte == '\r';
}

enum { WINDOW = 64 };
static_assert((int)WINDOW <= (int)CALVE_BUF_SLACK, "a window may start at the end of the text");

/* A bit for each byte of a window that ends an unquoted cell. */
static inline uint64_t find_ends(const uint8_t *at, uint8_t delimiter) {
    uint64_t flags = 0;
#ifdef __SSE2__
    for (int i = 0; i < WINDOW; i += 16) {
        __m128i bytes = _mm_loadu_si128((const void *)(at + i));
        __m128i ends = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
                                    _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
        ends = _mm_or_si128(ends, _mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)delimiter)));
        flags |= (uint64_t)_mm_movemask_epi8(ends) << i;
    }
#else
    const uint64_t ones = UINT64_C(0x0101010101010101), low = ones * 0x7F;
    for (int i = 0; i < WINDOW; i += 8) {
        uint64_t word = calve_load_le64(at + i), rest = word & low;
        uint64_t differs = (((rest ^ ones * delimiter) + low) & ((rest ^ ones * '\n') + low) &
                            ((rest ^ ones * '\r') + low)) |
                           word;
        flags |= ((~differs & ~low) * UINT64_C(0x0002040810204081)) >> 56 << i; /* gathers the high bits */
    }
#endif
    return flags;
}

static inline bool is_padding(uint8_t byte, const calve_csv_dialect *dialect) {
    return (byte == ' ' || byte == '\t') && byte != dialect->delimiter;
}

static calve_status take_quoted(calve_csv_cell *cell, calve_csv_lexer *lexer, calve_error *err) {
    uint8_t quote = lexer->dialect.quote, *start = lexer->at + 1, *to = start, *at = start;
    for (;; *to++ = quote, at++) {
        uint8_t *close = memchr(at, quote, (size_t)(lexer->end - at));
        if (!close)
            return calve_error_set(
                err, CALVE_INVALID,
                "a quote is never closed; pass --quote none if quotes are part of the text");
        if (to != at) memmove(to, at, (size_t)(close - at));
        to += close - at;
        at = close + 1;
        if (*at != quote) break;
    }
    while (is_padding(*at, &lexer->dialect)) at++;
    if (!ends_cell(*at, lexer->dialect.delimiter))
        return calve_error_set(
            err, CALVE_INVALID,
            "text follows a closing quote; double each quote inside a quoted cell, or pass "
            "--quote none if quotes are part of the text");
    *cell = (calve_csv_cell){start, (uint32_t)(to - start), true};
    lexer->at = at;
    return CALVE_OK;
}

/* A cell that is quoted, padded, or a formula such as ="007", which is how a code is kept from a spreadsheet.
 */
static calve_status take_unusual(calve_csv_cell *cell, calve_csv_lexer *lexer, calve_error *err) {
    const calve_csv_dialect *dialect = &lexer->dialect;
    while (dialect->trim && is_padding(*lexer->at, dialect)) lexer->at++;
    if (dialect->quote && *lexer->at == dialect->quote) return take_quoted(cell, lexer, err);
    uint8_t *start = lexer->at;
    while (!ends_cell(*lexer->at, dialect->delimiter)) lexer->at++;
    calve_bytes text = {start, (size_t)(lexer->at - start)};
    if (dialect->trim) text = calve_text_trim(text);
    bool is_formula = dialect->quote == '"' && text.size > 2 && memcmp(text.data, "=\"", 2) == 0 &&
                      memchr(text.data + 2, '"', text.size - 2) == text.data + text.size - 1;
    *cell = is_formula ? (calve_csv_cell){text.data + 2, (uint32_t)text.size - 3, true}
                       : (calve_csv_cell){text.data, (uint32_t)text.size};
    return CALVE_OK;
}

bool calve_csv_is_blank(const calve_csv_cell *cell) {
    return !calve_text_trim(calve_csv_text(cell)).size;
}

calve_status calve_csv_record(calve_csv_cell *cells, size_t *count, size_t capacity, calve_csv_lexer *lexer,
                              calve_error *err) {
    const calve_csv_dialect dialect = lexer->dialect;
    uint8_t *at = lexer->at;
    uint8_t *window = at;
    uint64_t ends = find_ends(window, dialect.delimiter); /* those in the window from `at` on */
    size_t counted = 0;
    for (size_t i = 0;; i++, at++) {
        calve_csv_cell extra, *cell = i < capacity ? &cells[i] : &extra;
        if (__builtin_expect(*at == dialect.quote || *at == '=' || dialect.trim, 0)) {
            lexer->at = at;
            CALVE_TRY(take_unusual(cell, lexer, err));
            window = at = lexer->at;
            ends = find_ends(window, dialect.delimiter);
        } else {
            while (!ends) ends = find_ends(window += WINDOW, dialect.delimiter);
            uint8_t *end = window + __builtin_ctzll(ends);
            *cell = (calve_csv_cell){at, (uint32_t)(end - at)};
            at = end;
        }
        ends &= ends - 1;
        if (i < capacity || !calve_csv_is_blank(cell)) counted = i + 1;
        if (*at == '\n' || *at == '\r') break;
    }
    while (*at == '\r' && (at[1] == '\n' || (at[1] == '\r' && at[2] == '\n'))) at++;
    lexer->at = at + 1;
    *count = counted;
    return CALVE_OK;
}

/* The end of the last line in a stretch outside quotes, or NULL. A return may yet be followed by a line feed.
 */
static const uint8_t *last_line_end(const uint8_t *start, const uint8_t *end, const uint8_t *limit) {
    for (const uint8_t *at = end; at > start; at--)
        if (at[-1] == '\n' || (at[-1] == '\r' && at < limit && *at != '\r')) return at;
    return NULL;
}

size_t calve_csv_cut(const calve_csv_dialect *dialect, calve_bytes text) {
    const uint8_t *at = text.data, *limit = at + text.size, *cut = at;
    while (at < limit) {
        const uint8_t *quote = dialect->quote ? memchr(at, dialect->quote, (size_t)(limit - at)) : NULL;
        const uint8_t *line_end = last_line_end(at, quote ? quote : limit, limit), *before = quote;
        if (line_end) cut = line_end;
        if (!quote) break;
        while (dialect->trim && before > text.data && is_padding(before[-1], dialect)) before--;
        at = quote + 1;
        if (before > text.data && !ends_cell(before[-1], dialect->delimiter)) continue;
        do {
            quote = at < limit ? memchr(at, dialect->quote, (size_t)(limit - at)) : NULL;
            at = quote ? quote + 1 : limit;
        } while (at < limit && *at == dialect->quote && at++);
    }
    return (size_t)(cut - text.data);
}
