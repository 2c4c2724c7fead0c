/* result.c: a result's life, and what can be asked of it. It keeps its connection's engine alive. */
#include "api/handles.h"
#include "column/arrow.h"

static void destroy(void *self) {
    calve_result *result = self;
    calve_report_free(&result->report);
    calve_connection_release(result->db);
    calve_free(result);
}

calve_status calve_result_new(calve_result **out, calve_connection *db, calve_error *err) {
    calve_result *result = CALVE_NEW(calve_result, 1);
    *out = NULL;
    CALVE_TRY(calve_allocated(result, err));
    *result = (calve_result){.db = calve_connection_retain(db), .text = "", .summary = ""};
    calve_status st = calve_replay_new(&result->replay, &db->env, false, destroy, result, err);
    if (st == CALVE_OK)
        *out = result;
    else
        destroy(result);
    return st;
}

void calve_result_seal(calve_result *result) {
    calve_replay_attach(result->replay, result->report.rows);
    result->report.rows = NULL;
    result->text = calve_buf_text(&result->report.text);
    result->summary = calve_buf_text(&result->report.summary);
}

void calve_result_free(calve_result *result) {
    if (result) calve_replay_release(result->replay);
}

const char *calve_result_column(const calve_result *result, size_t index) {
    const calve_type *schema = calve_replay_schema(result->replay);
    return index < schema->field_count ? schema->fields[index].name : NULL;
}

bool calve_result_committed(const calve_result *result) {
    return result->report.committed;
}

bool calve_result_has_findings(const calve_result *result) {
    return result->report.has_findings;
}

const char *calve_result_text(const calve_result *result) {
    return result->text;
}

const char *calve_result_summary(const calve_result *result) {
    return result->summary;
}

calve_status calve_result_finish(uint64_t *row_count, calve_result *result, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    uint64_t unwanted;
    return calve_replay_finish(row_count ? row_count : &unwanted, result->replay, err);
}

calve_status calve_result_arrow(struct ArrowArrayStream *out, calve_result *result, calve_error *err) {
    CALVE_DEFAULT_ERROR(err);
    *out = (struct ArrowArrayStream){0};
    calve_rows *rows;
    CALVE_TRY(calve_replay_open(&rows, result->replay, err));
    return calve_arrow_export_rows(out, rows, err);
}
