/* errands.h: the reading that a driver needs done before it can plan, approve or report.
 *
 * Each errand has both its halves here. The driver's asks: it gives the answer if a task has sent it, and
 * otherwise puts tasks on the roster, which then has some due. The task's half calls the function that a
 * local run calls, and packs what that gives. */
#ifndef CALVE_OPS_TASKS_ERRANDS_H
#define CALVE_OPS_TASKS_ERRANDS_H

#include "ops/audit/findings.h"
#include "ops/tasks/roster.h"

/* audit.c. One task for each run of commits screens them, and nearly all are found in order. A last one then
 * audits the table, reading rows only for the rest. `out` is empty until that has answered. */
CALVE_MUST_USE calve_status calve_ask_audit(calve_audit *out, calve_roster *roster, const calve_table *table,
                                            const calve_audit_options *options, calve_error *err);
CALVE_MUST_USE calve_status calve_answer_screening(calve_packer *out, const calve_view *view,
                                                   calve_unpacker *brief, calve_error *err);
CALVE_MUST_USE calve_status calve_answer_audit(calve_packer *out, const calve_view *view,
                                               calve_unpacker *brief, calve_error *err);

/* census.c: how many rows of each file are dead. A file's count is an estimate, and stands after a conflict.
 */
CALVE_MUST_USE calve_status calve_ask_dead_rows(int64_t *dead, calve_roster *roster, const calve_table *table,
                                                const calve_change *change, const calve_entries *files,
                                                calve_error *err);
CALVE_MUST_USE calve_status calve_answer_dead_rows(calve_packer *out, const calve_view *view,
                                                   const calve_snapshot *snapshot, calve_error *err);

/* approval.c: whether the staged version keeps the table's rules. Nothing of that version is in storage yet,
 * so the task is sent it. The answer is the task's success. */
CALVE_MUST_USE calve_status calve_ask_approval(bool *is_new, calve_roster *roster, const calve_txn *txn,
                                               calve_error *err);
/* Turns a view of the table, whose cache is empty, into one of that version. It lives in the brief's arena.
 */
CALVE_MUST_USE calve_status calve_open_staged(calve_view *view, calve_unpacker *brief, calve_error *err);

/* subquery.c. One task runs the statement as far as the first subquery that has no answer in the terms. A
 * small result then travels in them. Of a large one the driver learns only a sketch: each task computes it
 * again, and fails unless the rows are the same. */
CALVE_MUST_USE calve_status calve_ask_subquery(calve_roster *roster, const calve_table *table,
                                               calve_error *err);
CALVE_MUST_USE calve_status calve_answer_subquery(calve_packer *out, calve_rows *rows, bool may_sketch,
                                                  calve_error *err);
/* As calve_collect_subquery(). A task gives `*is_sketch` as false. */
CALVE_MUST_USE calve_status calve_recall_subquery(calve_column *out, bool *is_sketch, calve_bytes answer,
                                                  calve_rows *rows, calve_error *err);

#endif
