/* upsert.c: the upsert command: an equality delete for every key in the batch, and the last row of each key.
 *
 * An equality delete spares the rows of its own commit, so earlier rows of a key must not be written at all.
 * A stable sort by key, which can spill, brings them together with the last one last. */
#include <strings.h>

#include "column/compare.h"
#include "ops/commands.h"
#include "ops/load/by_key.h"
#include "ops/load/feed.h"
#include "ops/source.h"
#include "storage/sorter.h"

/* What is sorted: the row, whether it is written or only deletes, and its keys. */
enum { ROW, WRITES, FIRST_KEY };

typedef struct {
    calve_keyed_edit keyed;
    calve_arena arena;
    const calve_type *input; /* the schema with nothing required, and then the operation column */
    const char *op_column, *file;
    calve_sorter *sorter;
    calve_column entry, writes;
    calve_column held; /* the last row seen, whose key may go on in the next batch */
    calve_column rows;
    calve_buf mask;
} upsert;

static calve_status parse_operation(uint8_t *writes, const upsert *u, calve_value value, calve_error *err) {
    /* Flink's, Debezium's and Spark's spellings. */
    static const char *const writing[] = {"i",  "u",      "c",      "r",      "+i",
                                          "+u", "insert", "update", "upsert", "update_after"};
    static const char *const deleting[] = {"d", "-d", "-u", "delete", "update_before"};
    for (size_t i = 0; value.valid && i < CALVE_COUNT(writing) + CALVE_COUNT(deleting); i++) {
        *writes = i < CALVE_COUNT(writing);
        const char *word = *writes ? writing[i] : deleting[i - CALVE_COUNT(writing)];
        if (strlen(word) == value.bytes.size &&
            strncasecmp(word, (const char *)value.bytes.data, value.bytes.size) == 0)
            return CALVE_OK;
    }
    if (!value.valid) value = calve_value_text("NULL");
    return calve_error_set(err, CALVE_INVALID, "%s: column %s: '%.*s' is not an operation, such as I, U or D",
                           u->file, u->op_column, CALVE_BYTES_ARG(value.bytes));
}

static calve_status gather(upsert *u, const calve_column *batch, calve_error *err) {
    calve_column_clear(&u->writes);
    CALVE_TRY(calve_column_append_value(&u->writes, &(calve_value){.valid = true, .integer = 1},
                                        batch->length, err));
    for (size_t i = 0; u->op_column && i < batch->length; i++)
        CALVE_TRY(parse_operation(&u->writes.values.data[i], u,
                                  calve_column_get(&batch->children[batch->child_count - 1], i), err));
    /* The sorter copies, so the entry only borrows its parts. */
    calve_column *parts = u->entry.children;
    parts[ROW] = *batch;
    parts[WRITES] = u->writes;
    for (size_t i = 0; i < u->keyed.keys.count; i++)
        parts[FIRST_KEY + i] = *calve_column_find(batch, u->keyed.keys.ids[i]);
    u->entry.length = batch->length;
    return calve_sorter_add(u->sorter, &u->entry, NULL, err);
}

static bool same_key(const calve_column *a, size_t a_row, const calve_column *b, size_t b_row) {
    for (size_t i = FIRST_KEY; i < a->child_count; i++)
        if (!calve_column_identical(&a->children[i], a_row, &b->children[i], b_row)) return false;
    return true;
}

/* Applies the entries whose byte in `u->mask` is 1. */
static calve_status apply(upsert *u, const calve_column *entries, calve_error *err) {
    uint8_t *mask = u->mask.data;
    CALVE_TRY(calve_keyed_edit_delete(&u->keyed, &entries->children[ROW], mask, err));
    for (size_t i = 0; i < entries->length; i++) mask[i] &= entries->children[WRITES].values.data[i];
    calve_column_clear(&u->rows);
    CALVE_TRY(calve_column_append_fields(&u->rows, &entries->children[ROW], mask, err));
    CALVE_TRY(calve_column_check_required(&u->rows, u->rows.type, err));
    u->keyed.edit.inserted += (int64_t)u->rows.length;
    return calve_edit_add(&u->keyed.edit, &u->rows, err);
}

/* `entries` is NULL at the end. */
static calve_status apply_last_of_each_key(upsert *u, const calve_column *entries, calve_error *err) {
    CALVE_TRY(calve_buf_resize(&u->mask, entries ? entries->length : 1, err));
    u->mask.data[0] = 1;
    if (u->held.length && !(entries && same_key(&u->held, 0, entries, 0))) CALVE_TRY(apply(u, &u->held, err));
    if (!entries) return CALVE_OK;
    size_t last = entries->length - 1;
    for (size_t i = 0; i <= last; i++) u->mask.data[i] = i < last && !same_key(entries, i, entries, i + 1);
    calve_column_clear(&u->held);
    CALVE_TRY(calve_column_append_range(&u->held, entries, last, 1, err));
    return apply(u, entries, err);
}

static calve_status describe_input(const calve_type **must_have, upsert *u, calve_error *err) {
    const calve_type *schema = u->keyed.edit.schema;
    size_t count = schema->field_count;
    calve_field *fields = CALVE_ARENA_NEW(&u->arena, calve_field, count + 1);
    CALVE_TRY(calve_allocated(fields, err));
    memcpy(fields, schema->fields, count * sizeof *fields);
    *must_have = u->keyed.keys.schema;
    if (u->op_column) {
        if (calve_schema_child(schema, u->op_column))
            return calve_error_set(err, CALVE_USAGE, "--op-column %s is a column of the table", u->op_column);
        for (size_t i = 0; i < count; i++) fields[i].required = false; /* a delete may give only its key */
        fields[count++] = (calve_field){CALVE_ID_FIRST_RESERVED - 1, u->op_column,
                                        calve_type_of(CALVE_STRING), .required = true};
    }
    return calve_allocated(u->input = calve_type_nested(&u->arena, CALVE_STRUCT, fields, count), err);
}

static calve_status start_sorter(upsert *u, calve_error *err) {
    const calve_keys *keys = &u->keyed.keys;
    size_t count = FIRST_KEY + keys->count;
    calve_field fields[FIRST_KEY + CALVE_MAX_KEYS] = {{CALVE_NO_ID, "row", u->input},
                                                      {CALVE_NO_ID, "writes", calve_type_of(CALVE_BOOLEAN)}};
    calve_sorter_key order[CALVE_MAX_KEYS];
    for (size_t i = 0; i < keys->count; i++) {
        fields[FIRST_KEY + i] = (calve_field){CALVE_NO_ID, "key", keys->types[i]};
        order[i] = (calve_sorter_key){FIRST_KEY + i};
    }
    u->entry =
        (calve_column){calve_type_nested(&u->arena, CALVE_STRUCT, fields, count),
                       .children = CALVE_ARENA_NEW(&u->arena, calve_column, count), .child_count = count};
    CALVE_TRY(calve_allocated(u->entry.type ? u->entry.children : NULL, err));
    CALVE_TRY(calve_column_init(&u->held, u->entry.type, err));
    CALVE_TRY(calve_column_init(&u->writes, fields[WRITES].type, err));
    CALVE_TRY(calve_column_init(&u->rows, u->keyed.edit.schema, err));
    return calve_sorter_new(&u->sorter, u->keyed.edit.change->view.env, u->entry.type,
                            &(calve_sorter_options){order, keys->count}, err);
}

static calve_status upsert_file(calve_job *job, void *context, calve_error *err) {
    const calve_arguments *arguments = context;
    upsert u = {.op_column = calve_props_get(&arguments->options, "op-column", NULL),
                .file = calve_feed_name(arguments, 0)};
    calve_feed_request request = {job->session, arguments};
    calve_rows *input = NULL, *sorted = NULL;
    calve_column *batch;
    calve_status st;
    CALVE_CHECK(calve_keyed_edit_begin(&u.keyed, job, "upsert", arguments, err));
    if (u.keyed.already_applied) goto done;
    CALVE_CHECK(describe_input(&request.must_have, &u, err));
    CALVE_CHECK(start_sorter(&u, err));
    request.schema = u.input;
    CALVE_CHECK(calve_feed_open(&input, &request, err));
    while ((st = calve_rows_next(&batch, input, err)) == CALVE_OK && batch)
        CALVE_CHECK(gather(&u, batch, err));
    if (st != CALVE_OK) goto done;
    st = calve_sorter_finish(&sorted, u.sorter, err);
    u.sorter = NULL;
    if (st != CALVE_OK) goto done;
    do {
        CALVE_CHECK(calve_rows_next(&batch, sorted, err));
        CALVE_CHECK(apply_last_of_each_key(&u, batch, err));
    } while (batch);
    st = calve_keyed_edit_finish(&u.keyed, err);
done:
    calve_rows_free(input);
    calve_rows_free(sorted);
    calve_sorter_free(u.sorter);
    calve_column_free(&u.writes);
    calve_column_free(&u.held);
    calve_column_free(&u.rows);
    calve_buf_free(&u.mask);
    calve_keyed_edit_free(&u.keyed);
    calve_arena_free(&u.arena);
    return st;
}

static calve_status run_upsert(calve_report *out, calve_session *session, const calve_arguments *arguments,
                               calve_error *err) {
    calve_outcome outcome;
    CALVE_TRY(
        calve_session_change(&outcome, session, arguments->operands[0], upsert_file, (void *)arguments, err));
    return calve_report_outcome(out, &outcome, err);
}

const calve_command calve_upsert_command = {
    .name = "upsert",
    .operands = "TABLE FILE",
    .summary = "Replace rows by key: equality deletes and new rows, in one commit",
    .examples = "calve upsert db.users changed.parquet --key id\n"
                "calve upsert db.users log.jsonl --key id --op-column op --commit-id batch-17",
    .min_operands = 1,
    .max_operands = 2,
    .options =
        (const calve_option[]){
            CALVE_BY_KEY_OPTIONS,
            {"op-column", "COL", "the file is a change log, and this column says I, U or D"},
            CALVE_SOURCE_OPTIONS,
            {0},
        },
    .run = run_upsert,
};
