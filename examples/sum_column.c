/* Reads a query as an Arrow stream, and adds up its column.
 * Usage: sum_column WAREHOUSE */
#include <inttypes.h>
#include <stdio.h>

#include <calve/calve.h>

static bool add_up(int64_t *sum, struct ArrowArrayStream *stream) {
    for (struct ArrowArray batch; stream->get_next(stream, &batch) == 0; batch.release(&batch)) {
        if (!batch.release) return true;
        const struct ArrowArray *column = batch.children[0];
        const int64_t *values = (const int64_t *)column->buffers[1] + column->offset;
        for (int64_t row = 0; row < column->length; row++) *sum += values[row];
    }
    fprintf(stderr, "%s\n", stream->get_last_error(stream));
    return false;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: sum_column WAREHOUSE\n", stderr);
        return 2;
    }
    const char *query = "SELECT CAST(user_id AS BIGINT) FROM db.events WHERE user_id IS NOT NULL";
    calve_options options = {.struct_size = sizeof options, .warehouse = argv[1]};
    calve_connection *db = NULL;
    calve_result *result = NULL;
    struct ArrowArrayStream stream;
    calve_error err;

    calve_status status = calve_connect(&db, &options, &err);
    if (status == CALVE_OK) status = calve_sql(&result, db, query, NULL, &err);
    if (status == CALVE_OK) status = calve_result_arrow(&stream, result, &err);
    /* The stream needs neither. */
    calve_result_free(result);
    calve_close(db);
    if (status != CALVE_OK) {
        fprintf(stderr, "%s\n", err.message);
        return 1;
    }

    int64_t sum = 0;
    bool whole = add_up(&sum, &stream);
    stream.release(&stream);
    if (whole) printf("%" PRId64 "\n", sum);
    return !whole;
}
