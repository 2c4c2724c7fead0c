/* settings.c: see settings.h. */
#include "format/text/settings.h"

#include <strings.h>

#include "column/scalar.h"
#include "column/schema.h"

static calve_status malformed(const char *name, const char *takes, const char *given, calve_error *err) {
    return calve_error_set(err, CALVE_USAGE, "--%s takes %s, not '%s'", name, takes, given);
}

/* At the commas outside parentheses. */
static calve_status split(calve_text_list *out, calve_arena *arena, const char *text, calve_error *err) {
    if (!text) return CALVE_OK;
    CALVE_TRY(calve_allocated(out->items = CALVE_ARENA_NEW(arena, const char *, strlen(text) + 1), err));
    int depth = 0;
    for (const char *start = text, *at = text;; at++) {
        depth += (*at == '(') - (*at == ')');
        if (*at && (*at != ',' || depth > 0)) continue;
        calve_bytes item = calve_text_trim((calve_bytes){(const uint8_t *)start, (size_t)(at - start)});
        CALVE_TRY(calve_allocated(out->items[out->count++] = calve_arena_text(arena, item), err));
        if (!*at) return CALVE_OK;
        start = at + 1;
    }
}

static calve_status parse_type(const calve_type **out, calve_arena *arena, const char *name,
                               calve_error *err) {
    static const char *const SQL_NAMES[][2] = {{"bigint", "long"},  {"integer", "int"},
                                               {"text", "string"},  {"varchar", "string"},
                                               {"bool", "boolean"}, {"timestamp_ntz", "timestamp"}};
    for (size_t i = 0; i < CALVE_COUNT(SQL_NAMES); i++)
        if (strcasecmp(name, SQL_NAMES[i][0]) == 0) name = SQL_NAMES[i][1];
    json_t *json = json_string(name);
    calve_status st = json ? calve_type_from_json(out, arena, json, err) : CALVE_INVALID;
    json_decref(json);
    if (st == CALVE_OK || st == CALVE_NO_MEMORY) return st;
    return malformed("types", "Iceberg's primitive types, such as string, long or decimal(9,2)", name, err);
}

static calve_status parse_types(const calve_type **out, calve_arena *arena, const char *text,
                                calve_error *err) {
    calve_text_list list = {0};
    CALVE_TRY(split(&list, arena, text, err));
    calve_field *fields = CALVE_ARENA_NEW(arena, calve_field, list.count);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < list.count; i++) {
        const char *item = list.items[i], *equals = strrchr(item, '=');
        if (!equals) return malformed("types", "COLUMN=TYPE", item, err);
        calve_bytes name = calve_text_trim((calve_bytes){(const uint8_t *)item, (size_t)(equals - item)});
        CALVE_TRY(calve_allocated(fields[i].name = calve_arena_text(arena, name), err));
        CALVE_TRY(parse_type(&fields[i].type, arena, equals + 1 + strspn(equals + 1, " "), err));
    }
    return calve_allocated(*out = calve_type_nested(arena, CALVE_STRUCT, fields, list.count), err);
}

static calve_status parse_byte(int *out, const calve_props *options, const char *name, calve_error *err) {
    const char *text = calve_props_get(options, name, NULL);
    if (!text) return CALVE_OK;
    if (strcasecmp(text, "none") == 0)
        *out = CALVE_TEXT_NONE;
    else if (strcasecmp(text, "tab") == 0 || strcmp(text, "\\t") == 0)
        *out = '\t';
    else if (strlen(text) == 1 && (uint8_t)*text < 0x80 && *text != '\n' && *text != '\r')
        *out = (uint8_t)*text;
    else
        return malformed(name, "one ASCII character, tab or none", text, err);
    return CALVE_OK;
}

/* A pattern such as dd/MM/yyyy or %m/%d/%Y says the same as dmy or mdy, by its first letter. */
static unsigned parse_order(const char *text) {
    static const char *const ORDERS[] = {"dmy", "mdy", "ymd"};
    char letters[4] = {0};
    for (size_t count = 0; *text && count < 3; text++) {
        char letter = (char)(*text | 0x20);
        if (letter >= 'a' && letter <= 'z' && !strchr(letters, letter)) letters[count++] = letter;
    }
    for (unsigned i = 0; i < CALVE_COUNT(ORDERS); i++)
        if (strcmp(letters, ORDERS[i]) == 0) return 1u << i;
    return 0;
}

static calve_status parse_reading(calve_reading *out, const calve_props *options, calve_error *err) {
    const char *mark = calve_props_get(options, "decimal", NULL),
               *order = calve_props_get(options, "date-format", NULL);
    out->mark_was_given = mark;
    out->order_was_given = order;
    if (!mark)
        out->marks = CALVE_DECIMAL_POINT | CALVE_DECIMAL_COMMA;
    else if (strcasecmp(mark, "point") == 0 || strcmp(mark, ".") == 0)
        out->marks = CALVE_DECIMAL_POINT;
    else if (strcasecmp(mark, "comma") == 0 || strcmp(mark, ",") == 0)
        out->marks = CALVE_DECIMAL_COMMA;
    else
        return malformed("decimal", "point or comma", mark, err);
    out->orders = order ? parse_order(order) : CALVE_DAY_FIRST | CALVE_MONTH_FIRST;
    return out->orders ? CALVE_OK : malformed("date-format", "dmy, mdy or ymd", order, err);
}

static calve_status parse_rows(calve_text_settings *s, const calve_props *options, calve_error *err) {
    const char *header = calve_props_get(options, "header", NULL),
               *footer = calve_props_get(options, "skip-footer", NULL);
    s->header = s->columns.count ? CALVE_TEXT_NONE : CALVE_TEXT_DETECT;
    s->footer = CALVE_TEXT_DETECT;
    if (header && (strcasecmp(header, "none") == 0 || strcasecmp(header, "false") == 0))
        s->header = CALVE_TEXT_NONE;
    else if (header && strcasecmp(header, "true") == 0)
        s->header = 1;
    else if (header && (!calve_parse_int(&s->header, header) || s->header < 1))
        return malformed("header", "a line number from 1, or none", header, err);
    if (footer && (!calve_parse_int(&s->footer, footer) || s->footer < 0))
        return malformed("skip-footer", "a number of rows", footer, err);
    if (calve_props_bool(&s->trim, options, "trim", false, err) != CALVE_OK ||
        calve_props_bool(&s->keep_blank_rows, options, "keep-blank-rows", false, err) != CALVE_OK)
        return CALVE_USAGE;
    return CALVE_OK;
}

calve_status calve_text_settings_parse(calve_text_settings *out, calve_arena *arena,
                                       const calve_text_request *request, calve_error *err) {
    static const calve_type NO_FIELDS = {.kind = CALVE_STRUCT};
    static const char *const CSV_OPTIONS[] = {"delimiter", "quote",       "header",
                                              "columns",   "skip-footer", "trim"};
    const calve_props *options = request->options;
    *out = (calve_text_settings){.delimiter = CALVE_TEXT_DETECT, .quote = '"', .reading.zone = request->zone};
    out->expected = request->expected ? calve_type_copy(arena, request->expected) : &NO_FIELDS;
    out->keys = request->keys ? calve_type_copy(arena, request->keys) : &NO_FIELDS;
    if (!out->expected || !out->keys) return calve_error_nomem(err);
    CALVE_TRY(calve_text_names_index(&out->expected_names, arena, out->expected, err));
    const char *encoding = calve_props_get(options, "encoding", NULL);
    if (encoding) CALVE_TRY(calve_allocated(out->encoding = calve_arena_strdup(arena, encoding), err));
    /* iconv takes what follows a slash as leave to drop or replace characters. */
    if (encoding && (!*encoding || strchr(encoding, '/')))
        return malformed("encoding", "a name", encoding, err);
    for (size_t i = 0; i < CALVE_COUNT(CSV_OPTIONS); i++)
        if (calve_props_get(options, CSV_OPTIONS[i], NULL)) out->csv_option = CSV_OPTIONS[i];
    CALVE_TRY(parse_types(&out->types, arena, calve_props_get(options, "types", NULL), err));
    CALVE_TRY(split(&out->columns, arena, calve_props_get(options, "columns", NULL), err));
    CALVE_TRY(split(&out->nulls, arena, calve_props_get(options, "null", NULL), err));
    CALVE_TRY(parse_byte(&out->delimiter, options, "delimiter", err));
    CALVE_TRY(parse_byte(&out->quote, options, "quote", err));
    if (out->quote && out->quote == out->delimiter)
        return calve_error_set(err, CALVE_USAGE, "--delimiter and --quote must differ");
    CALVE_TRY(parse_reading(&out->reading, options, err));
    return parse_rows(out, options, err);
}

calve_status calve_text_column(calve_field *out, calve_arena *arena, const calve_text_settings *settings,
                               calve_bytes name, calve_error *err) {
    const calve_field *expected = calve_text_names_find(&settings->expected_names, name);
    const calve_field *given = calve_text_match(settings->types, name);
    *out = (calve_field){.type = given ? given->type : expected ? expected->type : NULL};
    return calve_allocated(out->name = expected ? expected->name : calve_arena_text(arena, name), err);
}
