/* report.c: building what a statement or command gives back. */
#include "ops/report.h"

#include <stdio.h>

#include "column/schema.h"

void calve_report_free(calve_report *report) {
    calve_rows_free(report->rows);
    calve_arena_free(&report->arena);
    calve_buf_free(&report->text);
    calve_buf_free(&report->summary);
    *report = (calve_report){0};
}

calve_status calve_report_failure(const calve_report *report, calve_status st, calve_error *err) {
    if (st == CALVE_OK || st == CALVE_COMMIT_UNKNOWN || !report->committed) return st;
    return calve_error_wrap(err, CALVE_COMMIT_UNKNOWN, "a change was committed, but what followed it failed");
}

/* Column lists are constants in our own code, so a malformed one is a bug and is asserted. */
typedef struct {
    const char *at;
    calve_arena *arena;
    const calve_type *given;
} column_list;

enum { MAX_COLUMNS = 48 };

static bool accept(column_list *list, char mark) {
    list->at += strspn(list->at, " ");
    if (*list->at != mark) return false;
    list->at++;
    return true;
}

static void expect(column_list *list, char mark) {
    bool found = accept(list, mark);
    assert(found);
    (void)found;
}

static const char *word(column_list *list) {
    list->at += strspn(list->at, " ");
    calve_bytes text = {(const uint8_t *)list->at, strcspn(list->at, " ,<>")};
    list->at += text.size;
    return calve_arena_text(list->arena, text);
}

static const calve_type *parse_type(column_list *list);

/* Each parser gives NULL when memory runs out. */
static const calve_type *parse_fields(column_list *list) {
    calve_field fields[MAX_COLUMNS] = {0};
    size_t count = 0;
    do {
        assert(count < MAX_COLUMNS);
        calve_field *field = &fields[count++];
        if (!(field->name = word(list)) || !(field->type = parse_type(list))) return NULL;
    } while (accept(list, ','));
    return calve_type_nested(list->arena, CALVE_STRUCT, fields, count);
}

static const calve_type *parse_members(column_list *list, const char *kind) {
    if (strcmp(kind, "struct") == 0) return parse_fields(list);
    const calve_type *first = parse_type(list);
    if (!first) return NULL;
    if (strcmp(kind, "list") == 0)
        return calve_type_nested(list->arena, CALVE_LIST, &(calve_field){.name = "element", .type = first},
                                 1);
    expect(list, ',');
    calve_field pair[] = {{.name = "key", .type = first, .required = true},
                          {.name = "value", .type = parse_type(list)}};
    return pair[1].type ? calve_type_nested(list->arena, CALVE_MAP, pair, 2) : NULL;
}

static const calve_type *parse_type(column_list *list) {
    if (accept(list, '$')) return list->given;
    const char *name = word(list);
    if (!name) return NULL;
    if (accept(list, '<')) {
        const calve_type *nested = parse_members(list, name);
        if (nested) expect(list, '>');
        return nested;
    }
    calve_kind kind = CALVE_UNKNOWN;
    while (kind < CALVE_STRUCT && strcmp(calve_kind_name(kind), name) != 0) kind++;
    assert(kind < CALVE_STRUCT);
    return calve_type_of(kind);
}

calve_status calve_report_columns_with(calve_column *batch, calve_arena *arena, const char *columns,
                                       const calve_type *given, calve_error *err) {
    column_list list = {columns, arena, given};
    const calve_type *parsed = parse_fields(&list), *schema;
    CALVE_TRY(calve_allocated(parsed, err));
    assert(*list.at == '\0');
    int32_t last_id = 0;
    CALVE_TRY(calve_schema_assign_ids(&schema, arena, parsed, &last_id, err));
    return calve_column_init(batch, schema, err);
}

calve_status calve_report_columns(calve_column *batch, calve_arena *arena, const char *columns,
                                  calve_error *err) {
    return calve_report_columns_with(batch, arena, columns, NULL, err);
}

calve_status calve_report_record(calve_report *report, const char *columns, const calve_value *values,
                                 calve_error *err) {
    calve_column batch = {0};
    calve_status st;
    report->is_record = true;
    CALVE_CHECK(calve_report_columns(&batch, &report->arena, columns, err));
    CALVE_CHECK(calve_column_append_row(&batch, values, err));
    st = calve_rows_of_batch(&report->rows, &batch, err);
done:
    calve_column_free(&batch);
    return st;
}

calve_status calve_report_props(calve_value *out, calve_arena *arena, const calve_props *props,
                                calve_error *err) {
    calve_value *items = CALVE_ARENA_NEW(arena, calve_value, 2 * props->count);
    CALVE_TRY(calve_allocated(items, err));
    for (size_t i = 0; i < props->count; i++) {
        items[2 * i] = calve_value_text(props->items[i].key);
        items[2 * i + 1] = calve_value_text(props->items[i].value);
    }
    *out = calve_report_items(items, 2 * props->count);
    return CALVE_OK;
}

calve_status calve_report_snapshot_id(calve_value *out, calve_arena *arena, int64_t id, calve_error *err) {
    *out = (calve_value){0};
    if (id == -1) return CALVE_OK;
    const char *text = calve_arena_printf(arena, "%" PRId64, id);
    *out = calve_value_text(text);
    return calve_allocated(text, err);
}

calve_amount calve_amount_of_bytes(int64_t bytes) {
    if (bytes < 1024) return calve_amount_of(bytes, "byte");
    int unit = 0;
    while (unit < 4 && bytes >> (10 * (unit + 2))) unit++;
    int64_t tenths = (bytes >> (10 * unit)) * 10 / 1024; /* not "%f", which follows the locale */
    calve_amount out;
    snprintf(out.text, sizeof out.text, "%" PRId64 ".%d %cB", tenths / 10, (int)(tenths % 10), "KMGTP"[unit]);
    return out;
}

calve_amount calve_amount_of(int64_t count, const char *singular) {
    char digits[24];
    calve_amount out;
    size_t at = 0;
    int length = snprintf(digits, sizeof digits, "%" PRId64, count);
    for (int i = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0) out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    snprintf(out.text + at, sizeof out.text - at, " %s%s", singular, count == 1 ? "" : "s");
    return out;
}

const char *calve_shell_word(calve_arena *arena, const char *word) {
    static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@+-";
    if (!word[strspn(word, PLAIN)]) return word;
    char *quoted = CALVE_ARENA_NEW(arena, char, 4 * strlen(word) + 3), *at = quoted;
    if (!quoted) return NULL;
    *at++ = '\'';
    for (; *word; word++) at = *word == '\'' ? mempcpy(at, "'\\''", 4) : mempcpy(at, word, 1);
    *at = '\'';
    return quoted;
}

/* Appends such phrases as "3 rows deleted" for the counts that are not zero. */
typedef struct {
    int64_t count;
    const char *noun, *verb;
} phrase;

static calve_status list_phrases(calve_buf *out, const phrase *phrases, size_t count, const char *if_none,
                                 calve_error *err) {
    size_t start = out->size;
    for (const phrase *p = phrases; p < phrases + count; p++) {
        if (p->count <= 0) continue;
        CALVE_TRY(calve_buf_printf(out, err, "%s%s %s", out->size > start ? ", " : "",
                                   CALVE_COUNT_TEXT(p->count, p->noun), p->verb));
    }
    return out->size > start ? CALVE_OK : calve_buf_append_text(out, if_none, err);
}

static calve_status describe_rows(calve_buf *text, const calve_outcome *o, calve_error *err) {
    const phrase rows[] = {{o->rows_deleted, "row", o->dry_run ? "would be deleted" : "deleted"},
                           {o->keys_deleted, "key", o->dry_run ? "would be deleted" : "deleted"},
                           {o->rows_updated, "row", o->dry_run ? "would be updated" : "updated"},
                           {o->rows_inserted, "row", o->dry_run ? "would be inserted" : "inserted"}};
    CALVE_TRY(list_phrases(text, rows, CALVE_COUNT(rows),
                           o->dry_run ? "No rows would change" : "No rows changed", err));
    CALVE_TRY(calve_buf_append_text(text, "\n", err));
    if (!o->dry_run || !o->files_matched) return CALVE_OK;
    return calve_buf_printf(text, err,
                            "%s matched, with %s applied\n"
                            "copy-on-write would write about %s, and merge-on-read about %s\n",
                            CALVE_COUNT_TEXT(o->files_matched, "data file"),
                            CALVE_COUNT_TEXT(o->delete_files_applied, "delete file"),
                            CALVE_SIZE_TEXT(o->copy_on_write_bytes), CALVE_SIZE_TEXT(o->merge_on_read_bytes));
}

static calve_status describe_commit(calve_buf *summary, const calve_outcome *o, calve_error *err) {
    if (o->dry_run) return calve_buf_append_text(summary, "Dry run: nothing was changed", err);
    if (o->snapshot_id == -1) return CALVE_OK;
    const phrase files[] = {{o->data_files_added, "data file", "added"},
                            {o->data_files_removed, "data file", "removed"},
                            {o->delete_files_added, "delete file", "added"},
                            {o->delete_files_removed, "delete file", "removed"}};
    CALVE_TRY(calve_buf_printf(summary, err,
                               "%s snapshot %" PRId64 " (%s): ", o->committed ? "Committed" : "Staged",
                               o->snapshot_id, o->verified ? "verified" : "not verified"));
    CALVE_TRY(list_phrases(summary, files, CALVE_COUNT(files), "no files changed", err));
    return o->bytes_added ? calve_buf_printf(summary, err, ", %s written", CALVE_SIZE_TEXT(o->bytes_added))
                          : CALVE_OK;
}

#define OUTCOME_COLUMNS                                                                                      \
    "snapshot_id string, rows_deleted long, rows_updated long, rows_inserted long, verified boolean, "       \
    "committed boolean, keys_deleted long, data_files_added long, data_files_removed long, "                 \
    "delete_files_added long, delete_files_removed long, bytes_added long, bytes_removed long"
#define DRY_RUN_COLUMNS                                                                                      \
    ", dry_run boolean, files_matched long, delete_files_applied long, copy_on_write_bytes long, "           \
    "merge_on_read_bytes long"

calve_status calve_report_outcome(calve_report *report, const calve_outcome *o, calve_error *err) {
    report->committed = o->committed;
    const int64_t numbers[] = {o->rows_deleted,
                               o->rows_updated,
                               o->rows_inserted,
                               o->verified,
                               o->committed,
                               o->keys_deleted,
                               o->data_files_added,
                               o->data_files_removed,
                               o->delete_files_added,
                               o->delete_files_removed,
                               o->bytes_added,
                               o->bytes_removed,
                               o->dry_run,
                               o->files_matched,
                               o->delete_files_applied,
                               o->copy_on_write_bytes,
                               o->merge_on_read_bytes};
    calve_value values[1 + CALVE_COUNT(numbers)];
    CALVE_TRY(calve_report_snapshot_id(&values[0], &report->arena, o->snapshot_id, err));
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) values[1 + i] = calve_report_count(numbers[i]);
    CALVE_TRY(calve_report_record(report, o->dry_run ? OUTCOME_COLUMNS DRY_RUN_COLUMNS : OUTCOME_COLUMNS,
                                  values, err));
    CALVE_TRY(describe_rows(&report->text, o, err));
    return describe_commit(&report->summary, o, err);
}
