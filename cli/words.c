/* words.c: completion from the catalog. Only plain names are offered, so none needs quoting or escaping. */
#include "words.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const keywords[] = {
    "ALTER",     "AND",    "ASSERT",   "BEGIN",         "BETWEEN",     "CALL",      "COMMIT",
    "CREATE",    "DELETE", "DESCRIBE", "DISTINCT",      "DROP",        "EXPLAIN",   "FROM",
    "GROUP",     "HAVING", "INSERT",   "INTO",          "LIMIT",       "MATCHED",   "MERGE",
    "NAMESPACE", "NULL",   "ORDER",    "OVERWRITE",     "PARTITIONED", "ROLLBACK",  "SELECT",
    "SET",       "SHOW",   "TABLE",    "TBLPROPERTIES", "THEN",        "TIMESTAMP", "TRUNCATE",
    "UPDATE",    "USING",  "VALUES",   "VERSION",       "WHEN",        "WHERE"};

bool cli_is_name_byte(char byte) {
    return (byte & 0x80) || isalnum((unsigned char)byte) || byte == '_' || byte == '.';
}

static bool is_plain(const char *name) {
    for (const char *at = name; *at; at++)
        if (!cli_is_name_byte(*at) || ((unsigned char)at[0] == 0xC2 && (unsigned char)at[1] < 0xA0))
            return false;
    return true;
}

static void offer(cli_words *words, const char *word) {
    if (strncasecmp(word, words->prefix, words->prefix_size) != 0 || !is_plain(word)) return;
    for (size_t i = 0; i < words->count; i++)
        if (strcmp(words->items[i], word) == 0) return;
    char **larger = (char **)realloc((void *)words->items, (words->count + 1) * sizeof *larger);
    if (!larger) return;
    words->items = larger;
    if ((larger[words->count] = strdup(word))) words->count++;
}

static bool is_named_in(const char *statement, const char *table) {
    for (const char *at = statement; (at = strstr(at, table)); at++)
        if ((at == statement || !cli_is_name_byte(at[-1])) && !cli_is_name_byte(at[strlen(table)]))
            return true;
    return false;
}

/* What to do with a name from the catalog. */
typedef void (*visit_fn)(cli_words *words, calve_connection *db, const char *statement, const char *name);

static void each_string(const struct ArrowArray *strings, visit_fn visit, cli_words *words,
                        calve_connection *db, const char *statement) {
    const int32_t *offsets = (const int32_t *)strings->buffers[1] + strings->offset;
    for (int64_t i = 0; i < strings->length; i++) {
        char *name =
            strndup((const char *)strings->buffers[2] + offsets[i], (size_t)(offsets[i + 1] - offsets[i]));
        if (name) visit(words, db, statement, name);
        free(name);
    }
}

/* Commands, since a failing statement would roll back an open transaction. Both give a single batch. */
static bool run(struct ArrowArray *out, calve_connection *db, const char *command, const char *operand) {
    calve_result *result;
    struct ArrowArrayStream stream;
    out->release = NULL;
    if (calve_run(&result, db, command, (const char *[]){operand, NULL}, NULL, NULL, NULL) != CALVE_OK)
        return false;
    if (calve_result_arrow(&stream, result, NULL) == CALVE_OK) {
        if (stream.get_next(&stream, out) != 0) out->release = NULL;
        stream.release(&stream);
    }
    calve_result_free(result);
    return out->release != NULL;
}

static void visit_column(cli_words *words, calve_connection *db, const char *statement, const char *name) {
    (void)db;
    (void)statement;
    offer(words, name);
}

static void visit_table(cli_words *words, calve_connection *db, const char *statement, const char *name) {
    enum { COLUMNS = 6, COLUMN_NAME = 1 }; /* in the record of `describe` */
    struct ArrowArray record;
    offer(words, name);
    if (!*name || !is_named_in(statement, name) || !run(&record, db, "describe", name)) return;
    each_string(record.children[COLUMNS]->children[0]->children[COLUMN_NAME], visit_column, words, db,
                statement);
    record.release(&record);
}

void cli_find_words(cli_words *words, calve_connection *db, const char *statement) {
    struct ArrowArray tables;
    if (run(&tables, db, "list", NULL)) {
        each_string(tables.children[0], visit_table, words, db, statement);
        tables.release(&tables);
    }
    if (words->count) return;
    for (size_t i = 0; i < sizeof keywords / sizeof *keywords; i++) offer(words, keywords[i]);
}

size_t cli_words_shared(const cli_words *words) {
    size_t size = words->count ? strlen(words->items[0]) : 0;
    for (size_t i = 1; i < words->count; i++)
        while (size && (strncasecmp(words->items[0], words->items[i], size) != 0 ||
                        (words->items[0][size] & 0xC0) == 0x80))
            size--;
    return size;
}

void cli_words_free(cli_words *words) {
    for (size_t i = 0; i < words->count; i++) free(words->items[i]);
    free((void *)words->items);
}
