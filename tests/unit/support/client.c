/* client.c: see client.h. It uses the C library's memory, so that no fault point fires in here. */
#include "support/client.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_WORDS = 32 };

void client_fail(const char *format, ...) {
    va_list args;
    va_start(args, format);
    fflush(stdout);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    _exit(1); /* what is still held is no leak worth a report */
}

static calve_status run_command(calve_result **out, calve_connection *db, const char *line,
                                calve_error *err) {
    const char *operands[MAX_WORDS] = {0}, *options[MAX_WORDS] = {0};
    size_t operand_count = 0, option_count = 0;
    char *copy = strdup(line), *rest = copy;
    const char *command = strsep(&rest, "|");
    for (const char *word; (word = strsep(&rest, "|"));) {
        if (operand_count + option_count + 3 > MAX_WORDS) client_fail("too many words in %s", line);
        if (strncmp(word, "--", 2) == 0) {
            options[option_count++] = word + 2;
            options[option_count++] = strsep(&rest, "|");
        } else {
            operands[operand_count++] = word;
        }
    }
    calve_status st = calve_run(out, db, command, operands, options, NULL, err);
    free(copy);
    return st;
}

static bool put(void *file, const char *data, size_t size) {
    return fwrite(data, 1, size, file) == size;
}

calve_status client_run(FILE *out, calve_connection *db, const char *line, calve_error *err) {
    calve_result *result = NULL, **wanted = out ? &result : NULL;
    calve_status st =
        line[0] == '$' ? run_command(wanted, db, line + 1, err) : calve_sql(wanted, db, line, NULL, err);
    calve_output_options csv = {sizeof csv, CALVE_OUTPUT_CSV, .raw = true};
    if (result) st = calve_result_render(result, &csv, put, out, err);
    calve_result_free(result);
    return st;
}

char *client_ask(calve_connection *db, const char *line) {
    char *text;
    size_t size;
    calve_error err;
    FILE *out = open_memstream(&text, &size);
    if (client_run(out, db, line, &err) != CALVE_OK) client_fail("%s\nfailed: %s", line, err.message);
    fclose(out);
    return text;
}

void client_must(calve_connection *db, const char *line) {
    free(client_ask(db, line));
}
