/* report.h: what a statement or command gives back. */
#ifndef CALVE_OPS_REPORT_H
#define CALVE_OPS_REPORT_H

#include "base/props.h"
#include "column/rows.h"

/* Zeroed, it is a result with nothing to show. */
typedef struct calve_report {
    calve_arena arena; /* keeps alive whatever `rows` borrows; freed after it */
    calve_rows *rows;  /* or NULL */
    bool is_record;    /* one row, which JSON shows as an object and not as an array */
    bool has_findings; /* an audit or a check found something */
    bool committed;    /* a table or the catalog changed, so what fails afterwards must not say otherwise */
    calve_buf text;    /* if not empty, what people are shown in place of `rows` */
    calve_buf summary; /* a line about what was done, which is not part of the result */
} calve_report;

void calve_report_free(calve_report *report);
/* The status to give the user for `st`. Every failure but CALVE_COMMIT_UNKNOWN promises that nothing changed,
 * so one that follows a commit becomes that. Each statement and command ends here. */
CALVE_MUST_USE calve_status calve_report_failure(const calve_report *report, calve_status st,
                                                 calve_error *err);

/* Starts a batch from a list such as "name string, size long, rows list<struct<id long, note string>>". */
CALVE_MUST_USE calve_status calve_report_columns(calve_column *batch, calve_arena *arena, const char *columns,
                                                 calve_error *err);
/* The same, where the type "$" stands for `given`. Maps are written "map<string, long>". */
CALVE_MUST_USE calve_status calve_report_columns_with(calve_column *batch, calve_arena *arena,
                                                      const char *columns, const calve_type *given,
                                                      calve_error *err);
/* Makes the report one record, with a value for each column. */
CALVE_MUST_USE calve_status calve_report_record(calve_report *report, const char *columns,
                                                const calve_value *values, calve_error *err);
/* A list, a struct or a map's keys and values in turn. It borrows them. */
static inline calve_value calve_report_items(const calve_value *items, size_t count) {
    return (calve_value){.valid = true, .nested = {items, count}};
}
/* NULL for a negative number, which is how metadata says that it does not know. */
static inline calve_value calve_report_count(int64_t count) {
    return count < 0 ? (calve_value){0} : calve_value_integer(count);
}
CALVE_MUST_USE calve_status calve_report_props(calve_value *out, calve_arena *arena, const calve_props *props,
                                               calve_error *err); /* as a map */

/* "1.5 MB" and "12,000 rows", for "%s". */
typedef struct {
    char text[80];
} calve_amount;
calve_amount calve_amount_of_bytes(int64_t bytes);
calve_amount calve_amount_of(int64_t count, const char *singular);
#define CALVE_SIZE_TEXT(bytes) (calve_amount_of_bytes(bytes).text)
#define CALVE_COUNT_TEXT(count, singular) (calve_amount_of(count, singular).text)

/* The word as a shell must be given it, for a command that a report advises. NULL when out of memory. */
const char *calve_shell_word(calve_arena *arena, const char *word);

/* Snapshot ids are shown as strings, since jq and JavaScript round 64-bit numbers. NULL for none. */
CALVE_MUST_USE calve_status calve_report_snapshot_id(calve_value *out, calve_arena *arena, int64_t id,
                                                     calve_error *err);

/* What a change did, or in a dry run would do. */
typedef struct calve_outcome {
    int64_t snapshot_id;                               /* -1 when none was made */
    int64_t rows_deleted, rows_updated, rows_inserted; /* the first is -1 after deleting by key, unread */
    int64_t keys_deleted;
    int64_t data_files_added, data_files_removed, delete_files_added, delete_files_removed;
    int64_t bytes_added, bytes_removed;
    bool verified, committed, dry_run;
    /* The last two are estimates. */
    int64_t files_matched, delete_files_applied, copy_on_write_bytes, merge_on_read_bytes;
} calve_outcome;

/* Fills `report` with the record and the summary of a change. */
CALVE_MUST_USE calve_status calve_report_outcome(calve_report *report, const calve_outcome *outcome,
                                                 calve_error *err);

#endif
