/* words.c: whether a piece of text, such as a recorded condition, may give away an erased value.
 *
 * The text comes from metadata, so it is only scanned for literals, and never bound or run. */
#include <ctype.h>
#include <stdlib.h>

#include "column/text.h"
#include "ops/erase/traces.h"

typedef struct {
    int32_t field_id;
    calve_transform transform;
    calve_range_facts range;
} one_column;

static void facts_of(calve_facts *facts, void *context, int32_t field_id, const calve_type *type) {
    (void)type;
    const one_column *known = context;
    if (field_id != known->field_id) return;
    facts->transform_count = 1;
    facts->transforms[0].transform = known->transform;
    facts->transforms[0].range = known->range;
}

calve_status calve_traces_guess(calve_guess *out, const calve_traces *t, int32_t field_id,
                                calve_transform transform, calve_bytes text, calve_error *err) {
    const calve_field *field = calve_schema_find(t->metadata->schema->type, field_id, NULL);
    *out = CALVE_MAY_MATCH;
    if (!field || calve_type_is_nested(field->type) || field->type->kind == CALVE_VARIANT) return CALVE_OK;
    calve_arena arena = {0};
    calve_value value;
    calve_status st = calve_value_parse(&value, &arena, field->type, text, err);
    if (st == CALVE_OK) {
        one_column known = {field_id, transform, calve_facts_of_value(field->type, &value)};
        if (!(calve_outcomes(t->condition, facts_of, &known) & CALVE_MAY_TRUE)) *out = CALVE_NO_MATCH;
    } else {
        *out = CALVE_NOT_A_VALUE;
    }
    calve_arena_free(&arena);
    return st == CALVE_NO_MEMORY ? st : CALVE_OK;
}

static bool has_word(const char *text, const char *word) {
    size_t size = strlen(word);
    for (const char *at = text; size && (at = strcasestr(at, word)); at++)
        if (!(at > text && isalnum((unsigned char)at[-1])) && !isalnum((unsigned char)at[size])) return true;
    return false;
}

/* Sets `*found` if the text has one of the expression's literals, as SQL or as plain text. */
static calve_status find_literal(bool *found, calve_buf *word, const char *text, const calve_expr *expr,
                                 calve_error *err) {
    for (size_t i = 0; i < expr->arg_count && !*found; i++)
        CALVE_TRY(find_literal(found, word, text, expr->args[i], err));
    if (expr->op != CALVE_OP_LITERAL || !expr->value.valid || expr->type->kind == CALVE_BOOLEAN)
        return CALVE_OK;
    calve_buf_clear(word);
    CALVE_TRY(calve_expr_format(word, expr, err));
    *found |= has_word(text, calve_buf_text(word));
    calve_buf_clear(word);
    CALVE_TRY(calve_value_format(word, expr->type, &expr->value, err));
    *found |= has_word(text, calve_buf_text(word));
    return CALVE_OK;
}

/* Takes a string as calve_expr_format() quotes it. `*at` starts and ends on a quote, or ends on the NUL. */
static calve_status take_string(calve_buf *out, const char **at, calve_error *err) {
    for (++*at; **at && **at != '\''; ++*at) {
        char byte = **at;
        if (byte == '\\' && (*at)[1] == 'u' && strspn(*at + 2, "0123456789ABCDEF") >= 4) {
            byte = (char)strtol((char[]){(*at)[4], (*at)[5], 0}, NULL, 16);
            *at += 5;
        } else if (byte == '\\' && (*at)[1]) {
            byte = *++*at;
        }
        CALVE_TRY(calve_buf_append(out, &byte, 1, err));
    }
    return CALVE_OK;
}

/* Sets `*found` if a string or a number of the text, in one of the condition's columns, may meet it. */
static calve_status find_match(bool *found, calve_buf *word, const char *text, const calve_traces *t,
                               calve_error *err) {
    for (const char *at = text; *at && !*found; at += *at != '\0') {
        calve_buf_clear(word);
        if (*at == '\'') {
            CALVE_TRY(take_string(word, &at, err));
        } else if (isdigit((unsigned char)at[*at == '-'])) {
            size_t size = strspn(at, "0123456789.-+Ee");
            CALVE_TRY(calve_buf_append(word, at, size, err));
            at += size - 1;
        }
        for (size_t i = 0; word->size && i < t->columns.count; i++) {
            calve_guess guess;
            CALVE_TRY(calve_traces_guess(&guess, t, t->columns.items[i], (calve_transform){CALVE_IDENTITY},
                                         calve_buf_view(word), err));
            *found |= guess == CALVE_MAY_MATCH;
        }
    }
    return CALVE_OK;
}

calve_status calve_traces_quoted(bool *out, const calve_traces *t, const char *text, calve_error *err) {
    calve_buf word = {0};
    *out = false;
    calve_status st = find_literal(out, &word, text, t->condition, err);
    if (st == CALVE_OK) st = find_match(out, &word, text, t, err);
    calve_buf_free(&word);
    return st;
}
