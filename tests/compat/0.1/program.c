/* program.c: a user of release 0.1's C API, on its frozen warehouse. */
#include <calve/calve.h>
#include <calve/tasks.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static calve_error err;

static void require(bool holds, int line) {
    if (holds) return;
    fprintf(stderr, "line %d does not hold; the last error was: %s\n", line, err.message);
    exit(1);
}
#define REQUIRE(condition) require(condition, __LINE__)

typedef struct {
    char data[1 << 16];
    size_t size;
} bytes;

static bool append(void *context, const char *data, size_t size) {
    bytes *to = context;
    if (size >= sizeof to->data - to->size) return false;
    memcpy(to->data + to->size, data, size);
    to->data[to->size += size] = '\0';
    return true;
}

static bool gives(calve_connection *db, const char *query, const calve_inputs *inputs, const char *csv) {
    calve_result *result;
    bytes text = {0};
    calve_output_options options = {.struct_size = sizeof options, .format = CALVE_OUTPUT_CSV, .raw = true};
    REQUIRE(calve_sql(&result, db, query, inputs, &err) == CALVE_OK);
    REQUIRE(calve_result_render(result, &options, append, &text, &err) == CALVE_OK);
    calve_result_free(result);
    return strcmp(text.data, csv) == 0;
}

static void queries(calve_connection *db) {
    calve_parameter values[] = {{.type = "long", .value = "1"}, {.name = "s", .value = "newer", .size = 3}};
    calve_inputs inputs = {.struct_size = sizeof inputs, .parameters = values, .parameter_count = 2};
    REQUIRE(gives(db, "SELECT id FROM db.v2 WHERE id = ? OR s = :s ORDER BY id", &inputs, "id\n1\n7\n"));
    REQUIRE(calve_sql_complete("SELECT 1;") && !calve_sql_complete("SELECT ';"));
    REQUIRE(calve_sql(NULL, db, "SELEC 1", NULL, &err) == 1);
    REQUIRE(calve_set(db, "no-such-setting", "1", &err) == 2);
    REQUIRE(calve_sql(NULL, db, "SELECT * FROM db.absent", NULL, &err) == 3 && strstr(err.message, "absent"));
    REQUIRE(calve_sql(NULL, db, "CREATE TABLE db.v1 (id INT)", NULL, NULL) == 4);
    REQUIRE(calve_sql(NULL, db, "INSERT INTO db.v2 VALUES (1, 'a second')", NULL, &err) == 11);
}

static struct ArrowArrayStream stream_of(calve_connection *db, const char *query) {
    calve_result *result;
    struct ArrowArrayStream stream;
    REQUIRE(calve_sql(&result, db, query, NULL, &err) == CALVE_OK);
    REQUIRE(strcmp(calve_result_column(result, 0), "id") == 0 && !calve_result_column(result, 1));
    REQUIRE(calve_result_arrow(&stream, result, &err) == CALVE_OK);
    calve_result_free(result);
    return stream;
}

static void arrow(calve_connection *db) {
    struct ArrowArrayStream stream = stream_of(db, "SELECT sum(id) AS id FROM db.v3");
    struct ArrowArray batch;
    REQUIRE(stream.get_next(&stream, &batch) == 0 && batch.length == 1);
    REQUIRE(((const int64_t *)batch.children[0]->buffers[1])[batch.children[0]->offset] == 21);
    batch.release(&batch);
    stream.release(&stream);

    stream = stream_of(db, "SELECT id FROM range(4)");
    calve_source source = {"few", &stream};
    calve_inputs inputs = {.struct_size = sizeof inputs, .sources = &source, .source_count = 1};
    REQUIRE(gives(db, "SELECT count(*) AS n FROM few", &inputs, "n\n4\n"));

    stream = stream_of(db, "SELECT id FROM range(5)");
    const char *operands[] = {"db.v3", NULL}, *options[] = {"key", "id", NULL};
    REQUIRE(calve_run(NULL, db, "delete-keys", operands, options, &stream, &err) == CALVE_OK);
    REQUIRE(gives(db, "SELECT id FROM db.v3 ORDER BY id", NULL, "id\n6\n7\n"));
}

static void script(calve_connection *db) {
    calve_statements *statements;
    const char *text = "BEGIN; DELETE FROM db.v1 WHERE id > 1; COMMIT";
    REQUIRE(calve_statements_open(&statements, db, text, NULL, &err) == CALVE_OK);
    REQUIRE(calve_statements_count(statements) == 3);
    for (int i = 0; i < 3; i++) {
        calve_result *result;
        REQUIRE(calve_statements_next(&result, statements, &err) == CALVE_OK);
        REQUIRE(calve_in_transaction(db) == (i < 2) && calve_result_committed(result) == (i == 2));
        calve_result_free(result);
    }
    calve_statements_free(statements);
    REQUIRE(gives(db, "SELECT id FROM db.v1", NULL, "id\n1\n"));
}

static bool agree(void *context, const char *plan) {
    *(bool *)context = plan[0] != '\0';
    return true;
}

static void commands(calve_connection *db, const bool *was_asked) {
    calve_result *result;
    uint64_t rows;
    const char *table[] = {"db.damaged", NULL};
    REQUIRE(calve_run(&result, db, "audit", table, NULL, NULL, &err) == CALVE_OK);
    REQUIRE(calve_result_has_findings(result) && calve_result_text(result)[0] &&
            calve_result_summary(result));
    REQUIRE(calve_result_finish(&rows, result, &err) == CALVE_OK && rows == 1);
    REQUIRE(calve_result_save(result, "audit.jsonl", NULL, &err) == CALVE_OK);
    calve_result_free(result);
    REQUIRE(gives(db, "SELECT verdict FROM 'audit.jsonl'", NULL, "verdict\ndamaged\n"));
    REQUIRE(calve_run(NULL, db, "repair", table, NULL, NULL, &err) == CALVE_OK && *was_asked);

    calve_help help;
    size_t command = 0;
    while (calve_command_help(&help, command) && strcmp(help.name, "upsert") != 0) command++;
    REQUIRE(calve_option_help(&help, command, 0) && help.name[0] && help.summary[0]);
}

static bool keep(void *context, uint64_t address, const calve_message *message) {
    return address == CALVE_DRIVER_ADDRESS && append(context, message->data, message->size);
}

static void tasks(calve_connection *db) {
    calve_statements *statements;
    calve_tasks *job;
    calve_task_options options = {.struct_size = sizeof options, .slots = 2};
    REQUIRE(calve_statements_open(&statements, db, "DELETE FROM db.avro WHERE id < 7", NULL, &err) ==
            CALVE_OK);
    REQUIRE(calve_tasks_plan(&job, statements, &options, &err) == CALVE_OK && job);
    calve_result *result = NULL;
    while (!result) {
        calve_task task;
        bytes sent = {0};
        calve_task_io io = {.struct_size = sizeof io, .context = &sent, .send = keep};
        size_t due = calve_tasks_count(job) > 0;
        if (due) REQUIRE(calve_tasks_get(&task, job, 0, &err) == CALVE_OK);
        if (due) REQUIRE(calve_task_run(db, &task.message, &io, &err) == CALVE_OK);
        REQUIRE(calve_tasks_commit(&result, job, &(calve_message){sent.data, sent.size}, due, &err) ==
                CALVE_OK);
    }
    calve_result_free(result);
    calve_tasks_free(job);
    calve_statements_free(statements);
    REQUIRE(gives(db, "SELECT id FROM db.avro", NULL, "id\n7\n"));
}

int main(void) {
    bool was_asked = false;
    calve_options options = {.struct_size = sizeof options,
                             .warehouse = "warehouse",
                             .verify = "full",
                             .memory_limit = 1 << 30,
                             .threads = 2,
                             .context = &was_asked,
                             .confirm = agree};
    calve_connection *db;
    REQUIRE(calve_connect(&db, &options, &err) == CALVE_OK);
    REQUIRE(calve_version()[0] && calve_memory_limit() == 1 << 30);
    queries(db);
    arrow(db);
    script(db);
    commands(db, &was_asked);
    tasks(db);
    calve_close(db);
    puts("done");
    return 0;
}
