/* execute.c: runs statements and commands, prints their results, and turns statuses into exit codes.
 *
 * Exit 1 promises that the statement committed nothing, so trouble in printing a commit is only a warning. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"

bool cli_parse_format(calve_output_format *out, const char *name) {
    static const char *const names[] = {[CALVE_OUTPUT_TABLE] = "table",
                                        [CALVE_OUTPUT_CSV] = "csv",
                                        [CALVE_OUTPUT_JSON] = "json",
                                        [CALVE_OUTPUT_JSONL] = "jsonl"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcmp(names[i], name) != 0) continue;
        *out = (calve_output_format)i;
        return true;
    }
    cli_error("format is table, csv, json or jsonl, not '%s'", name);
    return false;
}

int cli_fail(calve_status status, const calve_error *err) {
    cli_error("%s", err->message);
    switch (status) {
    case CALVE_USAGE: return EXIT_USAGE;
    case CALVE_CONFLICT: return EXIT_CONFLICT;
    case CALVE_COMMIT_UNKNOWN: return EXIT_UNKNOWN;
    default: return EXIT_FAILED;
    }
}

static bool write_out(void *self, const char *data, size_t size) {
    cli_session *session = self;
    cli_clear_progress(&session->terminal);
    session->wrote = true;
    while (size && !session->write_failure) {
        ssize_t written = write(STDOUT_FILENO, data, size);
        if (written < 0 && errno != EINTR) session->write_failure = errno;
        if (written < (ssize_t)size && cli_interrupted()) return false;
        if (written <= 0) continue;
        data += written;
        size -= (size_t)written;
    }
    return !session->write_failure;
}

static void remark_on_rows(cli_session *session, calve_result *result, const char *file) {
    uint64_t count;
    char line[sizeof(calve_error)];
    if (calve_result_finish(&count, result, NULL) != CALVE_OK) return;
    snprintf(line, sizeof line, "%" PRIu64 " row%s%s%s", count, count == 1 ? "" : "s",
             file ? " written to " : "", file ? file : "");
    cli_remark(&session->terminal, line);
}

static calve_status print(cli_session *session, calve_result *result, calve_error *err) {
    calve_status st = calve_result_render(result, &session->output, write_out, session, err);
    if (session->write_failure == EPIPE) return CALVE_OK; /* the reader has all that it wants */
    if (session->write_failure && st != CALVE_OK) {
        snprintf(err->message, sizeof err->message, "standard output: %s", strerror(session->write_failure));
        return CALVE_IO;
    }
    bool is_grid = session->output.format == CALVE_OUTPUT_TABLE && calve_result_column(result, 0) &&
                   !*calve_result_text(result) && !*calve_result_summary(result);
    if (st == CALVE_OK && is_grid && isatty(STDOUT_FILENO)) remark_on_rows(session, result, NULL);
    return st;
}

static calve_status save(cli_session *session, calve_result *result, const char *file, calve_error *err) {
    calve_status st = calve_result_save(result, file, &session->output, err);
    if (st != CALVE_OK) return st;
    remark_on_rows(session, result, file);
    if (session->output.format == CALVE_OUTPUT_JSON) write_out(session, "{}\n", 3);
    return CALVE_OK;
}

/* It frees the result. */
static int show(cli_session *session, calve_result *result, const char *file) {
    calve_error err;
    calve_status st = file ? save(session, result, file, &err) : print(session, result, &err);
    cli_clear_progress(&session->terminal);
    int code = calve_result_has_findings(result) ? EXIT_FINDINGS : EXIT_DONE;
    if (st != CALVE_OK && calve_result_committed(result)) {
        char message[2 * sizeof err];
        snprintf(message, sizeof message, "the change was committed, but its result is lost: %s",
                 err.message);
        cli_warn(&session->terminal, message);
    } else if (st != CALVE_OK) {
        code = cli_fail(st, &err);
    }
    cli_remark(&session->terminal, calve_result_summary(result));
    calve_result_free(result);
    return code;
}

static int fail(cli_session *session, calve_status status, const calve_error *err) {
    cli_clear_progress(&session->terminal);
    return cli_fail(status, err);
}

int cli_run_script(cli_session *session, const char *text) {
    calve_statements *statements;
    calve_error err;
    calve_status st = calve_statements_open(&statements, session->db, text, NULL, &err);
    if (st != CALVE_OK) return cli_fail(st, &err);
    if (cli_interrupted()) calve_interrupt(session->db);

    /* Under json, the results of a script are the items of one array. */
    size_t count = calve_statements_count(statements);
    bool as_array = session->output.format == CALVE_OUTPUT_JSON && count != 1;
    int code = EXIT_DONE;
    if (as_array) write_out(session, "[\n", 2);
    for (size_t i = 0; i < count && (code == EXIT_DONE || code == EXIT_FINDINGS); i++) {
        calve_result *result;
        if ((st = calve_statements_next(&result, statements, &err)) != CALVE_OK) {
            code = fail(session, st, &err);
            break;
        }
        if (as_array && i) write_out(session, ",\n", 2);
        session->wrote = false;
        int shown = show(session, result, i + 1 == count ? session->output_file : NULL);
        if (shown != EXIT_DONE) code = shown;
        /* Rows that broke off stay unclosed, so that they cannot pass for a whole result. */
        if (shown != EXIT_DONE && shown != EXIT_FINDINGS && session->wrote) as_array = false;
        if (as_array && !session->wrote) write_out(session, "null\n", 5);
    }
    if (as_array) write_out(session, "]\n", 2);
    calve_statements_free(statements);
    return code;
}

/* NULL, with errno set, on failure. */
static char *read_all(size_t *size, int descriptor) {
    char *text = NULL;
    for (size_t capacity = *size = 0;;) {
        if (*size + 1 >= capacity) {
            char *larger = realloc(text, capacity = 2 * capacity + 65536);
            if (!larger) break;
            text = larger;
        }
        ssize_t got = read(descriptor, text + *size, capacity - *size - 1);
        if (got < 0 && (errno != EINTR || cli_interrupted())) break;
        if (got > 0) *size += (size_t)got;
        if (got) continue;
        text[*size] = '\0';
        return text;
    }
    free(text);
    return NULL;
}

int cli_run_file(cli_session *session, const char *path) {
    bool is_input = strcmp(path, "-") == 0;
    const char *name = is_input ? "standard input" : path;
    int descriptor = is_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC), code = EXIT_FAILED;
    size_t size;
    char *text = descriptor < 0 ? NULL : read_all(&size, descriptor);
    if (!text)
        cli_error("%s: %s", name, strerror(errno));
    else if (strlen(text) != size) /* cut there, a DELETE could lose its WHERE */
        cli_error("%s: byte %zu is NUL, but SQL must be UTF-8 text", name, strlen(text) + 1);
    else
        code = cli_run_script(session, text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0));
    if (!is_input && descriptor >= 0) close(descriptor);
    free(text);
    return code;
}

int cli_run_command(cli_session *session, const char *name, const char *const *operands,
                    const char *const *options) {
    calve_result *result;
    calve_error err;
    calve_status st = calve_run(&result, session->db, name, operands, options, NULL, &err);
    return st == CALVE_OK ? show(session, result, NULL) : fail(session, st, &err);
}
