/* run.h: each kind of statement, bound and carried out. The binder's arena is the report's. */
#ifndef CALVE_SQL_RUN_H
#define CALVE_SQL_RUN_H

#include "sql/binder.h"

typedef calve_status calve_run_fn(calve_report *out, calve_binder *b, const calve_ast_statement *s);

calve_run_fn calve_run_change;                                      /* run_change.c */
calve_run_fn calve_run_create, calve_run_drop, calve_run_namespace; /* run_ddl.c */
calve_run_fn calve_run_alter;                                       /* run_alter.c */
calve_run_fn calve_run_show, calve_run_describe, calve_run_explain; /* run_show.c */

/* The value of DEFAULT, for a column of this type. */
CALVE_MUST_USE calve_status calve_bind_default(calve_value *out, const calve_type *type, calve_binder *b,
                                               const calve_ast_expr *tree);
/* The name of a namespace that exists. */
CALVE_MUST_USE calve_status calve_bind_namespace(const char **out, calve_binder *b,
                                                 const calve_ast_name *name);
/* A binder like `b` for one attempt at a change, which builds in the transaction's arena. */
calve_binder calve_job_binder(const calve_binder *b, calve_job *job, calve_error *err);
/* Fails inside a transaction, for a statement that could not be rolled back. */
CALVE_MUST_USE calve_status calve_run_alone(calve_binder *b, const char *statement);
/* Says what was done, or in a dry run would be: "dropped", "table", "db.t". */
CALVE_MUST_USE calve_status calve_run_summary(calve_report *out, calve_binder *b, const char *verb,
                                              const char *noun, const char *name);

#endif
