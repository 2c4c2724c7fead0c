/* parser.h: what the parse_*.c files share.
 *
 * The first failure sticks: from then on every token is the end, so loops stop and no rule needs to check.
 * Nothing returns NULL for a failure, and a tree built after one is never looked into. */
#ifndef CALVE_SQL_PARSER_H
#define CALVE_SQL_PARSER_H

#include "base/map.h"
#include "sql/ast.h"
#include "sql/lexer.h"

typedef struct calve_parser {
    calve_arena *arena;
    const char *text;
    CALVE_VEC(calve_token) tokens; /* of one statement; the last is its end */
    size_t next, parameter_count;
    calve_map property_keys;
    unsigned depth;
    unsigned tallest; /* the greatest height of any expression so far in this query */
    size_t heaviest;  /* and the greatest weight */
    calve_status status;
    calve_error *err;
    calve_ast_expr spare_expr; /* these two stand in when memory runs out */
    calve_ast_query spare_query;
} calve_parser;

void calve_parser_open(calve_parser *p, calve_arena *arena, const char *text, size_t from, calve_error *err);
/* Demands the end of the statement, and gives the outcome. */
calve_status calve_parser_close(calve_parser *p);

calve_token calve_parser_peek(const calve_parser *p, size_t ahead);
static inline size_t calve_parser_at(const calve_parser *p) {
    return calve_parser_peek(p, 0).at;
}
static inline bool calve_parser_is(const calve_parser *p, calve_token_kind kind) {
    return calve_parser_peek(p, 0).kind == kind;
}
/* The text from `start` to the end of the last token taken. */
const char *calve_parser_text_since(calve_parser *p, size_t start);
const char *calve_parser_lower(calve_parser *p, const char *word); /* ASCII alone */
/* Adds a name to `seen`, and fails if it was there. `what` is such as "the property". */
void calve_parser_once(calve_parser *p, calve_map *seen, const char *what, const char *name, size_t at);

/* A phrase is upper-case keywords and symbols with spaces between: "IF NOT EXISTS". */
bool calve_parser_sees_at(const calve_parser *p, size_t ahead, const char *phrase);
static inline bool calve_parser_sees(const calve_parser *p, const char *phrase) {
    return calve_parser_sees_at(p, 0, phrase);
}
/* The first of `count` phrases that comes next, or NULL. */
const char *calve_parser_sees_any(const calve_parser *p, const char *const *phrases, size_t count);
bool calve_parser_accept(calve_parser *p, const char *phrase);
void calve_parser_expect(calve_parser *p, const char *phrase);

void calve_parser_expected(calve_parser *p, const char *what);
CALVE_PRINTF(4, 5)
void calve_parser_fail(calve_parser *p, calve_status status, size_t at, const char *format, ...);
/* Fails if one of the phrases comes next, naming it as unsupported. */
void calve_parser_refuse(calve_parser *p, const char *const *phrases, size_t count, const char *advice);
/* Whether `pointer` is not NULL; if it is, memory has run out. */
bool calve_parser_allocated(calve_parser *p, const void *pointer);
/* Counts one level of nesting, which the caller undoes with p->depth--. */
void calve_parser_enter(calve_parser *p);

bool calve_parser_grow(calve_parser *p, void *items_field, size_t count, size_t *capacity, size_t item_size);
/* Appends to a list of the tree. `item` is evaluated only if there is room, and must not add to this list. */
#define CALVE_PARSER_PUSH(p, list, item)                                                                     \
    do {                                                                                                     \
        if (calve_parser_grow(p, &(list)->items, (list)->count, &(list)->capacity, sizeof *(list)->items)) { \
            (list)->items[(list)->count] = (item);                                                           \
            (list)->count++;                                                                                 \
        }                                                                                                    \
    } while (0)

bool calve_parser_sees_word(const calve_parser *p, size_t ahead); /* bare or quoted */
const char *calve_parse_word(calve_parser *p, const char *what);
calve_bytes calve_parse_bytes(calve_parser *p, const char *what); /* adjacent strings, joined */
const char *calve_parse_string(calve_parser *p, const char *what);
int64_t calve_parse_count(calve_parser *p, const char *what, int64_t least, int64_t most);
calve_ast_name calve_parse_name(calve_parser *p, const char *what);
calve_ast_name calve_parse_table_name(calve_parser *p); /* or a path */

/* parse_literal.c */
const calve_type *calve_parse_type(calve_parser *p);
const calve_ast_expr *calve_parse_literal(calve_parser *p); /* NULL if none comes next */

/* parse_expr.c */
calve_ast_expr *calve_parser_node(calve_parser *p, calve_ast_kind kind, size_t at);
void calve_parser_add_arg(calve_parser *p, calve_ast_expr *node, const calve_ast_expr *arg);
const calve_ast_expr *calve_parser_text_literal(calve_parser *p, calve_bytes text, size_t at);
const calve_ast_expr *calve_parse_expr(calve_parser *p);
const calve_ast_expr *calve_parse_operand(calve_parser *p); /* stops before any comparison */

/* parse_query.c */
bool calve_parser_sees_query(const calve_parser *p, size_t ahead);
const calve_ast_query *calve_parse_query(calve_parser *p);
void calve_parse_with(calve_parser *p, calve_ast_sources *out);
void calve_parse_source(calve_parser *p, calve_ast_source *out);
const char *calve_parse_alias(calve_parser *p); /* or NULL */
void calve_parse_direction(calve_parser *p, bool *descending, bool *nulls_last);

/* parse_ddl.c: each follows its first keyword. */
void calve_parse_create(calve_parser *p, calve_ast_statement *s);
void calve_parse_drop(calve_parser *p, calve_ast_statement *s);
void calve_parse_alter(calve_parser *p, calve_ast_statement *s);

#endif
