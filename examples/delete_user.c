/* Deletes one user's events by a bound parameter, and prints the report as JSON.
 * Usage: delete_user WAREHOUSE USER_ID */
#include <stdio.h>

#include <calve/calve.h>

static bool write_to_file(void *file, const char *data, size_t size) {
    return fwrite(data, 1, size, file) == size;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: delete_user WAREHOUSE USER_ID\n", stderr);
        return 2;
    }
    calve_options options = {.struct_size = sizeof options, .warehouse = argv[1]};
    calve_parameter user = {.type = "long", .value = argv[2]};
    calve_inputs inputs = {.struct_size = sizeof inputs, .parameters = &user, .parameter_count = 1};
    calve_output_options json = {.struct_size = sizeof json, .format = CALVE_OUTPUT_JSON};
    calve_connection *db = NULL;
    calve_result *result = NULL;
    calve_error err;

    calve_status status = calve_connect(&db, &options, &err);
    if (status == CALVE_OK)
        status = calve_sql(&result, db, "DELETE FROM db.events WHERE user_id = ?", &inputs, &err);
    if (status == CALVE_OK) status = calve_result_render(result, &json, write_to_file, stdout, &err);
    if (status != CALVE_OK) fprintf(stderr, "%s\n", err.message);

    calve_result_free(result);
    calve_close(db);
    return status != CALVE_OK;
}
