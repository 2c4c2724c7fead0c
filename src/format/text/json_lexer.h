/* json_lexer.h: the tokens of RFC 8259, with numbers left as their digits.
 *
 * Libraries round numbers to doubles and build a tree for each row. This does neither. */
#ifndef CALVE_FORMAT_TEXT_JSON_LEXER_H
#define CALVE_FORMAT_TEXT_JSON_LEXER_H

#include "base/buf.h"

/* Leaves room below CALVE_MAX_DEPTH for the row itself. */
enum { CALVE_JSON_DEPTH = 90 };

/* The text is followed by a zero byte and a buffer's slack. Escapes are undone in place. After a failure `at`
 * is where it was found. */
typedef struct calve_json_lexer {
    uint8_t *at;
    const uint8_t *end;
    unsigned depth;
} calve_json_lexer;

typedef enum calve_json_kind {
    CALVE_JSON_NULL,
    CALVE_JSON_BOOLEAN,
    CALVE_JSON_NUMBER, /* also NaN and Infinity, which Python writes bare */
    CALVE_JSON_STRING,
    CALVE_JSON_ARRAY,
    CALVE_JSON_OBJECT
} calve_json_kind;

typedef struct calve_json_token {
    calve_json_kind kind;
    calve_bytes text; /* a string's contents, or else as written; only the bracket of an array or object */
} calve_json_token;

/* Skips white space, and gives the next byte. */
static inline uint8_t calve_json_peek(calve_json_lexer *lexer) {
    while (*lexer->at == ' ' || *lexer->at == '\n' || *lexer->at == '\r' || *lexer->at == '\t') lexer->at++;
    return *lexer->at;
}
CALVE_MUST_USE calve_status calve_json_unexpected(const calve_json_lexer *lexer, const char *wanted,
                                                  calve_error *err);

/* Takes a scalar, or the start of an array or object. */
CALVE_MUST_USE calve_status calve_json_value(calve_json_token *out, calve_json_lexer *lexer,
                                             calve_error *err);
/* Moves to item `index` of the open array or, if `key` is not NULL, to a member of the open object. Sets
 * `*found` to false after taking the closing bracket. */
CALVE_MUST_USE calve_status calve_json_item(bool *found, calve_bytes *key, calve_json_lexer *lexer,
                                            size_t index, calve_error *err);
/* Whether a key is written without escapes. */
static inline bool calve_json_is_plain(calve_bytes key) {
    for (size_t i = 0; i < key.size; i++)
        if (key.data[i] < ' ' || key.data[i] == '"' || key.data[i] == '\\') return false;
    return true;
}
/* The same as calve_json_item() for a later member, if it has this plain key. Rows mostly repeat their keys,
 * and one comparison costs less than lexing. */
static inline bool calve_json_take_key(calve_json_lexer *lexer, calve_bytes key) {
    uint8_t *at = lexer->at;
    if (*at++ != ',') return false;
    at += *at == ' ';
    if (*at++ != '"' || lexer->end - at < (ptrdiff_t)key.size + 2 || at[key.size] != '"' ||
        at[key.size + 1] != ':' || memcmp(at, key.data, key.size) != 0)
        return false;
    lexer->at = at + key.size + 2;
    return true;
}
/* Takes the rest of the value that `token` starts, changing nothing, and makes its text the whole of it. */
CALVE_MUST_USE calve_status calve_json_finish(calve_json_token *token, calve_json_lexer *lexer,
                                              calve_error *err);

#endif
