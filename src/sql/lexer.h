/* lexer.h: Spark's tokens, and showing a place in a statement. */
#ifndef CALVE_SQL_LEXER_H
#define CALVE_SQL_LEXER_H

#include "base/arena.h"

typedef enum calve_token_kind {
    CALVE_TOKEN_END, /* of the text, or a semicolon */
    CALVE_TOKEN_WORD,
    CALVE_TOKEN_QUOTED, /* a name in backticks */
    CALVE_TOKEN_STRING,
    CALVE_TOKEN_NUMBER, /* with its suffix */
    CALVE_TOKEN_SYMBOL
} calve_token_kind;

/* A span of the text, quotes included. */
typedef struct calve_token {
    calve_token_kind kind;
    size_t at, size;
} calve_token;

/* The first token from `from` on. It fails only for a string, name or comment that never ends. */
CALVE_MUST_USE calve_status calve_token_read(calve_token *out, const char *text, size_t from,
                                             calve_error *err);
/* What a string or a name stands for, with a NUL after it. A string may hold NULs of its own. */
CALVE_MUST_USE calve_status calve_token_decode(calve_bytes *out, calve_arena *arena, const char *text,
                                               calve_token token, calve_error *err);

/* Adds the line and column of `at` to the message, and that line with a caret under the place. CALVE_OK
 * passes through. */
calve_status calve_sql_point(calve_error *err, calve_status status, const char *text, size_t at);

#endif
