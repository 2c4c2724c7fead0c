/* parser.c: the parser's place among the tokens, its failures, and the smallest rules: words and names. */
#include "sql/parser.h"

#include <stdarg.h>
#include <stdio.h>

#include "column/scalar.h"

void calve_parser_open(calve_parser *p, calve_arena *arena, const char *text, size_t from, calve_error *err) {
    *p = (calve_parser){.arena = arena, .text = text, .err = err};
    calve_token token = {.at = from};
    do {
        p->status = calve_token_read(&token, text, token.at + token.size, err);
        if (p->status == CALVE_OK) p->status = CALVE_VEC_PUSH(&p->tokens, token, err);
    } while (p->status == CALVE_OK && token.kind != CALVE_TOKEN_END);
}

calve_status calve_parser_close(calve_parser *p) {
    if (!calve_parser_is(p, CALVE_TOKEN_END)) calve_parser_expected(p, "the end of the statement");
    CALVE_VEC_FREE(&p->tokens);
    calve_map_free(&p->property_keys);
    return p->status;
}

calve_token calve_parser_peek(const calve_parser *p, size_t ahead) {
    if (p->status != CALVE_OK) return (calve_token){0};
    return p->tokens.items[CALVE_MIN(p->next + ahead, p->tokens.count - 1)];
}

const char *calve_parser_text_since(calve_parser *p, size_t start) {
    if (p->status != CALVE_OK) return "";
    calve_token last = p->tokens.items[p->next - 1];
    calve_bytes span = {(const uint8_t *)p->text + start, last.at + last.size - start};
    const char *text = calve_arena_text(p->arena, span);
    return calve_parser_allocated(p, text) ? text : "";
}

const char *calve_parser_lower(calve_parser *p, const char *word) {
    char *lower = calve_arena_strdup(p->arena, word);
    if (!calve_parser_allocated(p, lower)) return "";
    for (char *c = lower; *c; c++)
        if (*c >= 'A' && *c <= 'Z') *c |= 0x20;
    return lower;
}

void calve_parser_once(calve_parser *p, calve_map *seen, const char *what, const char *name, size_t at) {
    if (calve_map_find(seen, calve_bytes_of(name)))
        calve_parser_fail(p, CALVE_INVALID, at, "%s %s is given twice", what, name);
    if (p->status == CALVE_OK) p->status = calve_map_put(seen, calve_bytes_of(name), NULL, p->err);
}

static bool token_is(const calve_parser *p, calve_token token, const char *word, size_t size) {
    if (token.size != size || (token.kind != CALVE_TOKEN_WORD && token.kind != CALVE_TOKEN_SYMBOL))
        return false;
    for (size_t i = 0; i < size; i++) {
        char c = p->text[token.at + i];
        if ((c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c) != word[i]) return false;
    }
    return true;
}

/* How many tokens match the start of the phrase. `*rest` gets what is left of it. */
static size_t match(const char **rest, const calve_parser *p, size_t ahead, const char *phrase) {
    size_t count = 0;
    while (*phrase) {
        size_t size = 0;
        while (phrase[size] && phrase[size] != ' ') size++;
        if (!token_is(p, calve_parser_peek(p, ahead + count), phrase, size)) break;
        phrase += size + (phrase[size] == ' ');
        count++;
    }
    *rest = phrase;
    return count;
}

bool calve_parser_sees_at(const calve_parser *p, size_t ahead, const char *phrase) {
    match(&phrase, p, ahead, phrase);
    return !*phrase;
}

const char *calve_parser_sees_any(const calve_parser *p, const char *const *phrases, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (calve_parser_sees(p, phrases[i])) return phrases[i];
    return NULL;
}

bool calve_parser_accept(calve_parser *p, const char *phrase) {
    size_t count = match(&phrase, p, 0, phrase);
    if (!*phrase) p->next += count;
    return !*phrase;
}

void calve_parser_expect(calve_parser *p, const char *phrase) {
    p->next += match(&phrase, p, 0, phrase);
    if (!*phrase) return;
    char quoted[64];
    snprintf(quoted, sizeof quoted, "'%s'", phrase);
    calve_parser_expected(p, *phrase >= 'A' && *phrase <= 'Z' ? phrase : quoted);
}

void calve_parser_fail(calve_parser *p, calve_status status, size_t at, const char *format, ...) {
    if (p->status != CALVE_OK) return;
    char message[512];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    p->status = calve_sql_point(p->err, calve_error_set(p->err, status, "%s", message), p->text, at);
}

void calve_parser_expected(calve_parser *p, const char *what) {
    calve_token token = calve_parser_peek(p, 0);
    calve_bytes found = {(const uint8_t *)p->text + token.at, token.size};
    if (token.kind == CALVE_TOKEN_END) found = calve_bytes_of("the end of the statement");
    found = calve_utf8_prefix(found, 40);
    const char *quote = token.kind == CALVE_TOKEN_END || token.kind == CALVE_TOKEN_STRING ? "" : "'";
    calve_parser_fail(p, CALVE_INVALID, token.at, "syntax error: expected %s, found %s%.*s%s", what, quote,
                      CALVE_BYTES_ARG(found), quote);
}

void calve_parser_refuse(calve_parser *p, const char *const *phrases, size_t count, const char *advice) {
    const char *seen = calve_parser_sees_any(p, phrases, count);
    if (seen)
        calve_parser_fail(p, CALVE_UNSUPPORTED, calve_parser_at(p), "%s is not supported%s%s", seen,
                          advice ? "; " : "", advice ? advice : "");
}

bool calve_parser_allocated(calve_parser *p, const void *pointer) {
    if (!pointer && p->status == CALVE_OK) p->status = calve_error_nomem(p->err);
    return pointer != NULL;
}

void calve_parser_enter(calve_parser *p) {
    if (++p->depth > CALVE_SQL_MAX_DEPTH)
        calve_parser_fail(p, CALVE_UNSUPPORTED, calve_parser_at(p),
                          "the statement nests more than %d levels deep", CALVE_SQL_MAX_DEPTH);
}

bool calve_parser_grow(calve_parser *p, void *items_field, size_t count, size_t *capacity, size_t item_size) {
    if (p->status != CALVE_OK) return false;
    if (count < *capacity) return true;
    void *items, *larger = calve_arena_alloc(p->arena, count ? 2 * count : 2, item_size);
    if (!calve_parser_allocated(p, larger)) return false;
    memcpy((void *)&items, items_field, sizeof items);
    if (count) memcpy(larger, items, count * item_size);
    memcpy(items_field, (const void *)&larger, sizeof larger);
    *capacity = count ? 2 * count : 2;
    return true;
}

static calve_bytes take_decoded(calve_parser *p) {
    calve_bytes text = {0};
    if (p->status == CALVE_OK)
        p->status = calve_token_decode(&text, p->arena, p->text, calve_parser_peek(p, 0), p->err);
    p->next++;
    return p->status == CALVE_OK ? text : calve_bytes_of("");
}

bool calve_parser_sees_word(const calve_parser *p, size_t ahead) {
    calve_token_kind kind = calve_parser_peek(p, ahead).kind;
    return kind == CALVE_TOKEN_WORD || kind == CALVE_TOKEN_QUOTED;
}

const char *calve_parse_word(calve_parser *p, const char *what) {
    if (!calve_parser_sees_word(p, 0) ||
        (calve_parser_is(p, CALVE_TOKEN_QUOTED) && calve_parser_peek(p, 0).size == 2))
        calve_parser_expected(p, what);
    return (const char *)take_decoded(p).data;
}

calve_bytes calve_parse_bytes(calve_parser *p, const char *what) {
    if (!calve_parser_is(p, CALVE_TOKEN_STRING)) calve_parser_expected(p, what);
    calve_bytes first = take_decoded(p);
    size_t room = first.size + 1, size = first.size, more = 0;
    while (calve_parser_peek(p, more).kind == CALVE_TOKEN_STRING) room += calve_parser_peek(p, more++).size;
    if (!more) return first;
    uint8_t *joined = calve_arena_alloc(p->arena, room, 1);
    if (!calve_parser_allocated(p, joined)) return first;
    memcpy(joined, first.data, size);
    while (more--) {
        calve_bytes piece = take_decoded(p);
        memcpy(joined + size, piece.data, piece.size);
        size += piece.size;
    }
    return (calve_bytes){joined, size};
}

const char *calve_parse_string(calve_parser *p, const char *what) {
    size_t at = calve_parser_at(p);
    calve_bytes text = calve_parse_bytes(p, what);
    if (memchr(text.data, 0, text.size))
        calve_parser_fail(p, CALVE_INVALID, at, "syntax error: %s cannot hold a NUL character", what);
    return (const char *)text.data;
}

int64_t calve_parse_count(calve_parser *p, const char *what, int64_t least, int64_t most) {
    size_t at = calve_parser_at(p);
    int64_t value = least;
    if (!calve_parser_is(p, CALVE_TOKEN_NUMBER)) calve_parser_expected(p, what);
    if (calve_parse_int(&value, (const char *)take_decoded(p).data) && value >= least && value <= most)
        return value;
    calve_parser_fail(p, CALVE_INVALID, at, "%s must be a whole number from %" PRId64 " to %" PRId64, what,
                      least, most);
    return least;
}

calve_ast_name calve_parse_name(calve_parser *p, const char *what) {
    calve_ast_name name = {.at = calve_parser_at(p)};
    do {
        CALVE_PARSER_PUSH(p, &name.parts, calve_parse_word(p, what));
        if (name.parts.count > CALVE_SQL_MAX_DEPTH)
            calve_parser_fail(p, CALVE_UNSUPPORTED, name.at, "a name has more than %d parts",
                              CALVE_SQL_MAX_DEPTH);
    } while (!calve_parser_sees(p, ". *") && calve_parser_accept(p, "."));
    return name;
}

calve_ast_name calve_parse_table_name(calve_parser *p) {
    if (!calve_parser_is(p, CALVE_TOKEN_STRING)) return calve_parse_name(p, "a table name");
    calve_ast_name name = {.at = calve_parser_at(p), .is_path = true};
    CALVE_PARSER_PUSH(p, &name.parts, calve_parse_string(p, "a path"));
    while (calve_parser_accept(p, ".")) CALVE_PARSER_PUSH(p, &name.parts, calve_parse_word(p, "a name"));
    return name;
}
