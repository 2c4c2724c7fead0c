/* json_lexer.c: see json_lexer.h. The text is valid UTF-8 already. */
#include "format/text/json_lexer.h"

#include "base/cursor.h"
#include "column/scalar.h"
#include "format/text/spelling.h"

calve_status calve_json_unexpected(const calve_json_lexer *lexer, const char *wanted, calve_error *err) {
    enum { LONGEST_SHOWN = 20 };
    if (lexer->at >= lexer->end)
        return calve_error_set(err, CALVE_INVALID, "the JSON is cut short: expected %s", wanted);
    size_t size = CALVE_MIN(strcspn((const char *)lexer->at, "\r\n"), (size_t)(lexer->end - lexer->at));
    calve_bytes shown = calve_utf8_prefix((calve_bytes){lexer->at, size}, LONGEST_SHOWN);
    if (!size)
        return calve_error_set(err, CALVE_INVALID, "bad JSON: expected %s before the line ends", wanted);
    return calve_error_set(err, CALVE_INVALID, "bad JSON: expected %s at '%.*s'", wanted,
                           CALVE_BYTES_ARG(shown));
}

/* The next quote, backslash or control character. Of the flags below, the lowest is always right. */
static inline uint8_t *find_special(uint8_t *at) {
    const uint64_t ones = UINT64_C(0x0101010101010101);
    for (;; at += 8) {
        uint64_t word = calve_load_le64(at);
        uint64_t flags =
            (((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ')) & ~word &
            ones * 0x80;
        if (flags) return at + __builtin_ctzll(flags) / 8;
    }
}

static bool scan_unit(uint32_t *out, const uint8_t *at) {
    if (at[0] != '\\' || at[1] != 'u') return false;
    *out = 0;
    for (int i = 2; i < 6; i++) {
        uint32_t letter = (uint32_t)(at[i] | 0x20) - 'a';
        if (!calve_is_digit(at[i]) && letter > 5) return false;
        *out = *out * 16 + (calve_is_digit(at[i]) ? (uint32_t)at[i] - '0' : letter + 10);
    }
    return true;
}

/* Returns the size of the escape, or 0 if it is bad. */
static size_t scan_escape(uint32_t *point, const uint8_t *at) {
    static const char LETTERS[] = "\"\\/bfnrt", MEANINGS[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(LETTERS, at[1], sizeof LETTERS - 1);
    if (letter) {
        *point = (uint8_t)MEANINGS[letter - LETTERS];
        return 2;
    }
    uint32_t low;
    if (!scan_unit(point, at)) return 0;
    if (*point < 0xD800 || *point > 0xDFFF) return 6;
    if (*point > 0xDBFF || !scan_unit(&low, at + 6) || low < 0xDC00 || low > 0xDFFF) return 0;
    *point = 0x10000 + ((*point - 0xD800) << 10) + (low - 0xDC00);
    return 12;
}

static inline calve_status take_string(calve_bytes *out, calve_json_lexer *lexer, bool unescape,
                                       calve_error *err) {
    uint8_t *start = ++lexer->at, *to = lexer->at = find_special(start);
    while (*lexer->at == '\\') {
        uint32_t point;
        size_t size = scan_escape(&point, lexer->at);
        if (!size) return calve_json_unexpected(lexer, "a valid escape, with surrogates in pairs", err);
        uint8_t *run = lexer->at + size;
        lexer->at = find_special(run);
        if (!unescape) continue;
        to += calve_utf8_store(to, point);
        to = (uint8_t *)memmove(to, run, (size_t)(lexer->at - run)) + (lexer->at - run);
    }
    if (*lexer->at != '"') return calve_json_unexpected(lexer, "a closing quote", err);
    lexer->at++;
    *out = (calve_bytes){start, (size_t)(to - start)};
    return CALVE_OK;
}

static inline bool take_word(calve_json_lexer *lexer, const char *word) {
    size_t size = strlen(word);
    if (memcmp(lexer->at, word, size) != 0) return false;
    lexer->at += size;
    return true;
}

/* NULL if there is none. */
static inline uint8_t *skip_digits(uint8_t *at) {
    if (!calve_is_digit(*at)) return NULL;
    while (calve_is_digit(*++at)) continue;
    return at;
}

static inline bool take_number(calve_json_lexer *lexer) {
    uint8_t *at = lexer->at += *lexer->at == '-';
    if (*at == '0' && calve_is_digit(at[1])) return false;
    if (!(at = skip_digits(at))) return take_word(lexer, "Infinity") || take_word(lexer, "NaN");
    if (*at == '.' && !(at = skip_digits(at + 1))) return false;
    if ((*at | 0x20) == 'e' && !(at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-')))) return false;
    lexer->at = at;
    return true;
}

static inline calve_status take_value(calve_json_token *out, calve_json_lexer *lexer, bool unescape,
                                      calve_error *err) {
    uint8_t first = calve_json_peek(lexer), *start = lexer->at;
    bool is_valid = true;
    switch (first) {
    case '"': out->kind = CALVE_JSON_STRING; return take_string(&out->text, lexer, unescape, err);
    case '[':
    case '{':
        if (++lexer->depth > CALVE_JSON_DEPTH)
            return calve_error_set(err, CALVE_UNSUPPORTED, "the JSON nests more than %d deep",
                                   CALVE_JSON_DEPTH);
        out->kind = *lexer->at++ == '[' ? CALVE_JSON_ARRAY : CALVE_JSON_OBJECT;
        break;
    case 'n':
        out->kind = CALVE_JSON_NULL;
        is_valid = take_word(lexer, "null");
        break;
    case 't':
    case 'f':
        out->kind = CALVE_JSON_BOOLEAN;
        is_valid = take_word(lexer, "true") || take_word(lexer, "false");
        break;
    default: out->kind = CALVE_JSON_NUMBER; is_valid = take_number(lexer);
    }
    out->text = (calve_bytes){start, (size_t)(lexer->at - start)};
    if (is_valid) return CALVE_OK;
    lexer->at = start;
    return calve_json_unexpected(lexer, "a value", err);
}

static inline calve_status take_item(bool *found, calve_bytes *key, calve_json_lexer *lexer, size_t index,
                                     bool unescape, calve_error *err) {
    *found = calve_json_peek(lexer) != (key ? '}' : ']');
    if (!*found) {
        lexer->at++;
        lexer->depth--;
        return CALVE_OK;
    }
    if (index && !take_word(lexer, ","))
        return calve_json_unexpected(lexer, key ? "',' or '}'" : "',' or ']'", err);
    if (!key) return CALVE_OK;
    if (calve_json_peek(lexer) != '"') return calve_json_unexpected(lexer, "a key in double quotes", err);
    CALVE_TRY(take_string(key, lexer, unescape, err));
    calve_json_peek(lexer);
    return take_word(lexer, ":") ? CALVE_OK : calve_json_unexpected(lexer, "':'", err);
}

calve_status calve_json_value(calve_json_token *out, calve_json_lexer *lexer, calve_error *err) {
    return take_value(out, lexer, true, err);
}

calve_status calve_json_item(bool *found, calve_bytes *key, calve_json_lexer *lexer, size_t index,
                             calve_error *err) {
    return take_item(found, key, lexer, index, true, err);
}

calve_status calve_json_finish(calve_json_token *token, calve_json_lexer *lexer, calve_error *err) {
    if (token->kind < CALVE_JSON_ARRAY) return CALVE_OK;
    for (size_t i = 0;; i++) {
        bool found;
        calve_bytes key;
        calve_json_token item = {0};
        CALVE_TRY(take_item(&found, token->kind == CALVE_JSON_OBJECT ? &key : NULL, lexer, i, false, err));
        if (!found) break;
        CALVE_TRY(take_value(&item, lexer, false, err));
        CALVE_TRY(calve_json_finish(&item, lexer, err));
    }
    token->text.size = (size_t)(lexer->at - token->text.data);
    return CALVE_OK;
}
