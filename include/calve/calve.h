/* Calve: an embeddable Apache Iceberg engine where deleted rows stay deleted.
 *
 * Text is UTF-8. Outputs come first and are NULL after a failure; the error comes last and may be NULL. A
 * struct that opens with `struct_size` grows at its end, and zero is the default of every other member.
 * Functions that free or close take NULL. */
#ifndef CALVE_CALVE_H
#define CALVE_CALVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "calve/arrow.h"
#include "calve/error.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A catalog, settings and at most one open transaction. One thread uses it at a time. */
typedef struct calve_connection calve_connection;
/** The statements of a script, run one by one. */
typedef struct calve_statements calve_statements;
/** What a statement or command gave back. It may outlive its connection, and threads may share it. */
typedef struct calve_result calve_result;

/** Such as "0.1.0". */
CALVE_API const char *calve_version(void);

/* Connections */

typedef struct calve_options {
    size_t struct_size;
    const char *warehouse; /**< A folder. Else CALVE_WAREHOUSE, a default catalog, or ./warehouse. */
    const char *catalog;   /**< The name of a configured catalog. */
    /** The catalog's settings, in place of configured ones: names and values in turn, ending at a NULL. */
    const char *const *catalog_settings;
    const char *temp_dir; /**< For what does not fit in memory. Else TMPDIR, or /tmp. */
    const char *verify;   /**< "standard", "full" or "off". */
    const char *mode;     /**< "table" (its properties decide), "copy-on-write", "merge-on-read" or "auto". */
    uint64_t memory_limit; /**< Bytes, for the whole process. 0 leaves it as it is. */
    unsigned threads;      /**< 0 for every core. */
    bool dry_run;          /**< Report what changes would do, and make none. */
    bool relocate;         /**< Read a table that was copied away from its recorded location. */
    bool record_condition; /**< Keep each change's condition, literals and all, in its snapshot. */

    /* The callbacks get `context`, may not call Calve but for calve_interrupt(), and end with calve_close().
     * They may run on any thread, but never two at once. */
    void *context;
    void (*warn)(void *context, const char *message);
    void (*progress)(void *context, const char *step, uint64_t done, uint64_t total);
    /** Asks whether to carry out a plan, such as a repair or an erasure. Without it the answer is no. */
    bool (*confirm)(void *context, const char *plan);
} calve_options;

/** Touches no table and creates no file. It copies `options`; NULL means the defaults. */
CALVE_API CALVE_MUST_USE calve_status calve_connect(calve_connection **out, const calve_options *options,
                                                    calve_error *err);
/** Rolls back any open transaction. */
CALVE_API void calve_close(calve_connection *db);

/** Changes a setting, in the command line's spelling: "verify", "mode", "dry-run", "relocate",
 *  "record-condition", "threads", "memory-limit" or "temp-dir". Switches are "true" or "false". Inside a
 *  transaction "dry-run" and "verify" cannot change, nor can "threads" and "temp-dir" then or while a result
 *  is open. */
CALVE_API CALVE_MUST_USE calve_status calve_set(calve_connection *db, const char *name, const char *value,
                                                calve_error *err);
/** The process's limit in bytes. Until one is set, 60% of the memory of the machine or its container. */
CALVE_API uint64_t calve_memory_limit(void);
CALVE_API bool calve_in_transaction(const calve_connection *db);

/** Makes running work, and the reading of open results, fail with CALVE_CANCELLED, until the next script or
 *  command starts. A commit that is under way may still succeed. Safe in a signal handler or another thread,
 *  and after calve_close() for as long as a result or its stream is open. */
CALVE_API void calve_interrupt(calve_connection *db);

/* SQL */

/** A value for `?` or `:name`. It is never parsed as SQL. */
typedef struct calve_parameter {
    const char *name; /**< NULL for the next `?`. */
    const char
        *type; /**< A primitive as Iceberg spells it, such as "long" or "decimal(9,2)". NULL: string. */
    const char *value; /**< Spelt as in JSON output, without quotes. NULL for NULL. */
    size_t size;       /**< Of `value`, or 0 if it ends at a NUL. */
} calve_parameter;

/** The caller's rows, under a name that SQL can use as a table's. */
typedef struct calve_source {
    const char *name;
    struct ArrowArrayStream *stream; /**< Moved from, even on failure, and read once. */
} calve_source;

typedef struct calve_inputs {
    size_t struct_size;
    const calve_parameter *parameters;
    size_t parameter_count;
    const calve_source *sources;
    size_t source_count;
} calve_inputs;

/** Runs every statement of `text`, stopping at a failure, and gives the result of the last. A query's rows
 * are computed as they are read. With a NULL `out` they are read and dropped. `inputs` may be NULL. */
CALVE_API CALVE_MUST_USE calve_status calve_sql(calve_result **out, calve_connection *db, const char *text,
                                                const calve_inputs *inputs, calve_error *err);

/** Parses a script, so that a syntax error anywhere runs nothing. It copies `text` and the parameters. */
CALVE_API CALVE_MUST_USE calve_status calve_statements_open(calve_statements **out, calve_connection *db,
                                                            const char *text, const calve_inputs *inputs,
                                                            calve_error *err);
CALVE_API size_t calve_statements_count(const calve_statements *statements);
/** Runs the next statement. `*out` is NULL after the last, and after a failure no more run. */
CALVE_API CALVE_MUST_USE calve_status calve_statements_next(calve_result **out, calve_statements *statements,
                                                            calve_error *err);
CALVE_API void calve_statements_free(calve_statements *statements);

/** Whether the text ends in a semicolon outside every quote and comment, as a shell needs to know. */
CALVE_API bool calve_sql_complete(const char *text);

/* Commands */

/** Runs a command of the command line other than `sql`. `operands` ends at a NULL. So does `options`, which
 *  holds names, without dashes, and values in turn; a switch is "true" or "false". `rows` stands in for the
 *  operand FILE, and is moved from even on failure. All three may be NULL, as may `out`. */
CALVE_API CALVE_MUST_USE calve_status calve_run(calve_result **out, calve_connection *db, const char *command,
                                                const char *const *operands, const char *const *options,
                                                struct ArrowArrayStream *rows, calve_error *err);

/** Static text that describes a command or one of its options. */
typedef struct calve_help {
    const char *name;
    const char *takes; /**< A command's operands, or an option's value. NULL for a switch. */
    const char *summary;
    const char *examples; /**< A command's, one to a line, or NULL. */
} calve_help;

/** Each is false past the last. */
CALVE_API bool calve_command_help(calve_help *out, size_t command);
CALVE_API bool calve_option_help(calve_help *out, size_t command, size_t option);

/* Results
 *
 * Each way of reading starts at the first row. A result keeps its first 10,000 rows, so a small one can be
 * read again; reading later rows a second time is CALVE_USAGE. A failure to compute rows repeats. */

CALVE_API void calve_result_free(calve_result *result);

/** The name of a column, or NULL past the last. Some statements give none. */
CALVE_API const char *calve_result_column(const calve_result *result, size_t index);
/** Whether the statement or command changed a table or the catalog. */
CALVE_API bool calve_result_committed(const calve_result *result);
/** Whether an audit or a check found something. */
CALVE_API bool calve_result_has_findings(const calve_result *result);
/** What people are shown in place of the rows, and a remark on what was done. Either may be empty, and may
 *  quote a table's own text. They last as long as the result. */
CALVE_API const char *calve_result_text(const calve_result *result);
CALVE_API const char *calve_result_summary(const calve_result *result);

/** Computes and drops the rows that are still unread, and gives the number of all. `row_count` may be NULL.
 */
CALVE_API CALVE_MUST_USE calve_status calve_result_finish(uint64_t *row_count, calve_result *result,
                                                          calve_error *err);

/** The stream and its arrays may outlive the result, and be released on any thread. Arrays count against the
 *  memory limit until then. If the stream fails, calve_result_finish() gives the status. */
CALVE_API CALVE_MUST_USE calve_status calve_result_arrow(struct ArrowArrayStream *out, calve_result *result,
                                                         calve_error *err);

typedef enum calve_output_format {
    CALVE_OUTPUT_TABLE = 0, /**< For people: aligned, with control characters escaped. */
    CALVE_OUTPUT_CSV = 1,
    CALVE_OUTPUT_JSON = 2, /**< One document: an array of rows, or the object of a change or a report. */
    CALVE_OUTPUT_JSONL = 3
} calve_output_format;

typedef struct calve_output_options {
    size_t struct_size;
    calve_output_format format;
    bool raw;          /**< In CSV, leave text that a spreadsheet would take for a formula as it is. */
    bool color;        /**< In a table, use a terminal's escape codes. */
    uint64_t max_rows; /**< 0 for all. */
} calve_output_options;

/** Returns false to stop, which makes the rendering fail with CALVE_CANCELLED. */
typedef bool (*calve_write_fn)(void *context, const char *data, size_t size);

/** Passes the text to `write` a piece at a time, on the calling thread. `options` may be NULL. */
CALVE_API CALVE_MUST_USE calve_status calve_result_render(calve_result *result,
                                                          const calve_output_options *options,
                                                          calve_write_fn write, void *context,
                                                          calve_error *err);
/** Writes a file whose name ends in .parquet, .csv, .jsonl or .json; that, not `options`, sets the format. An
 *  existing file is replaced only once the new one is whole. */
CALVE_API CALVE_MUST_USE calve_status calve_result_save(calve_result *result, const char *path,
                                                        const calve_output_options *options,
                                                        calve_error *err);

#ifdef __cplusplus
}
#endif

#endif
