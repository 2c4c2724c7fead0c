/* wording.h: an audit in words and rows, for the terminal, JSON and the web page alike. */
#ifndef CALVE_OPS_AUDIT_WORDING_H
#define CALVE_OPS_AUDIT_WORDING_H

#include "ops/audit/findings.h"
#include "ops/report.h"

/* Ordered, so that several tables' verdict is their highest. */
typedef enum calve_verdict {
    CALVE_VERDICT_CLEAN,
    CALVE_VERDICT_AT_RISK, /* only metadata was read */
    CALVE_VERDICT_UNKNOWN,
    CALVE_VERDICT_SUSPECT,
    CALVE_VERDICT_DAMAGED
} calve_verdict;

calve_verdict calve_audit_verdict(const calve_audit *audit);
const char *calve_verdict_name(calve_verdict verdict);
const char *calve_grade_name(calve_grade grade);

/* "2025-03-04 09:00:00 UTC". */
typedef struct {
    char text[48];
} calve_time_text;
calve_time_text calve_time_of(int64_t timestamp_ms);

/* Each gives NULL when memory runs out. */
const char *calve_say_verdict(calve_arena *arena, const calve_audit *audit);
const char *calve_say_window(calve_arena *arena, const calve_audit *audit);
const char *calve_say_finding(calve_arena *arena, const calve_finding *finding); /* "3 rows resurrected" */
const char *calve_say_writer(calve_arena *arena, const calve_snapshot *snapshot);
/* The command that repairs an open finding, or else accepts it, quoted for a shell. */
const char *calve_say_remedy(calve_arena *arena, const calve_audit *audit, const calve_finding *finding);
/* A finding's particulars, as labels and values. */
CALVE_MUST_USE calve_status calve_say_facts(calve_props *out, calve_arena *arena, const calve_audit *audit,
                                            const calve_finding *finding, calve_error *err);
/* Replaces the control characters but the newline, since a table's own text could drive a terminal. */
void calve_defuse_text(calve_buf *text);

/* The audits of a table, or of a namespace's tables. */
typedef struct calve_audits {
    const char *subject;
    const calve_audit *items;
    size_t count;
} calve_audits;

/* report.c: the record, and the text for people. */
CALVE_MUST_USE calve_status calve_audit_report(calve_report *out, const calve_audits *audits,
                                               calve_error *err);
/* page.c: one self-contained HTML page. */
CALVE_MUST_USE calve_status calve_audit_page(calve_buf *out, const calve_audits *audits, calve_error *err);

#endif
