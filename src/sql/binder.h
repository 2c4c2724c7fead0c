/* binder.h: what the bind_*.c files share. They turn a tree into typed expressions and streams of rows.
 *
 * Nothing that they build points into the tree or the parameters. Columns that belong to no table get fresh
 * ids, so no two that an expression can see have the same. A `calve_rows **` that they fill is the caller's
 * to free, even after a failure. */
#ifndef CALVE_SQL_BINDER_H
#define CALVE_SQL_BINDER_H

#include "ops/query/query.h"
#include "sql/ast.h"
#include "sql/sql.h"

/* What follows FROM, or the target of a change. */
typedef struct calve_relation {
    calve_ast_words qualifier; /* its alias, or else its name */
    const calve_type *schema;  /* as expressions see it */
    const calve_type *stored;  /* as a table has it; if it is `schema`, the metadata columns are in reach */
    calve_rows *rows;          /* unless it is a table */
    calve_view view;
    const calve_snapshot *snapshot;
} calve_relation;

/* One column of a query's result. */
typedef struct calve_output {
    const calve_ast_expr *tree;
    const char *name;
    const calve_expr *value;
    bool is_ambiguous; /* a later one has its name and another meaning */
} calve_output;

/* One key or aggregate of a grouped query. */
typedef struct calve_group_column {
    calve_field field;
    const calve_expr *key;
    calve_aggregate aggregate;
} calve_group_column;

typedef struct calve_groups {
    CALVE_VEC(calve_group_column *) columns; /* keys first; they live in the binder's arena */
    size_t key_count;
    calve_map by_tree;        /* see calve_trees_add() */
    calve_map keys_by_column; /* a column's id to the field of the first key that is just that column */
} calve_groups;

/* The names that an expression may use. */
typedef struct calve_scope {
    const calve_relation *relations[2]; /* either may be NULL */
    const char *clause;                 /* for messages */
    calve_groups *groups;               /* if set, a column must be a key or inside an aggregate */
    const calve_output *outputs;        /* for HAVING and ORDER BY */
    const calve_type *aliases; /* their distinct names, each with the position of the first as its id */
    bool outputs_first;        /* an alias hides a column */

    struct calve_scope *outer;
    bool may_correlate;
    bool used_own, used_outer; /* set when a name is found */
} calve_scope;

typedef struct calve_named_queries {
    const calve_ast_source *items;
    size_t count;
    const struct calve_named_queries *outer;
} calve_named_queries;

/* A WHERE that may become a join. If one of the subqueries that it joins by AND has more keys than fit in
 * memory, that one is bound as an equality with the columns of `keys`. */
typedef struct calve_semi_join {
    const calve_ast_expr *where;
    calve_rows *keys; /* NULL unless that happened. The caller frees it */
} calve_semi_join;

typedef struct calve_binder {
    calve_session *session;
    calve_arena *arena;
    calve_expr_builder build;
    calve_error *err;
    const char *text;
    const calve_sql_inputs *inputs;
    size_t first_parameter; /* the question marks of the statements before */
    bool only_marks;        /* no parameter has a name */
    struct {
        size_t index, marks_before;
    } last_parameter; /* the one among the inputs that was found last */

    const struct calve_table_read *tables_read;
    const calve_named_queries *with;
    calve_scope *outer;         /* of the subquery being bound */
    const calve_type *expected; /* the changing table's schema, which types the columns of text files */
    calve_buf *plan;            /* for EXPLAIN: gets a line for each operator */
    calve_semi_join *semi_join; /* or NULL */
    int32_t last_id;
    unsigned depth, expr_depth; /* the queries, and the expressions, that are being bound */
    size_t named_uses;          /* of the queries that WITH named, each of which is bound anew */
    bool is_placed;             /* the message already shows a place */
} calve_binder;

/* Allocates zeroed values in the binder's arena, and gives a status. */
#define CALVE_BIND_NEW(b, pointer, count)                                                                    \
    calve_allocated((pointer) = calve_arena_alloc((b)->arena, count, sizeof *(pointer)), (b)->err)

/* binder.c */
void calve_binder_init(calve_binder *b, calve_session *session, calve_arena *arena, const char *text,
                       calve_error *err);
/* Shows `at` in the message of a failure, unless an inner call has shown a place. */
calve_status calve_bind_place(calve_binder *b, calve_status status, size_t at);
CALVE_PRINTF(4, 5)
calve_status calve_bind_fail(calve_binder *b, calve_status status, size_t at, const char *format, ...);
calve_status calve_bind_too_deep(calve_binder *b, size_t at);
/* A struct of these fields, copied, with fresh ids. */
CALVE_MUST_USE calve_status calve_bind_schema(const calve_type **out, calve_binder *b,
                                              const calve_field *fields, size_t count);
/* Adds a line to the plan, if one is wanted. */
CALVE_MUST_USE calve_status calve_bind_note(calve_binder *b, const char *step, const calve_expr *const *exprs,
                                            size_t count);
/* The value of an expression that reads no column. */
CALVE_MUST_USE calve_status calve_bind_value(calve_value *out, calve_binder *b, const calve_expr *expr);
/* The same from a tree. It is assigned to `*type`, or sets that if it is NULL. */
CALVE_MUST_USE calve_status calve_bind_constant(calve_value *out, const calve_type **type, calve_binder *b,
                                                const calve_ast_expr *tree, const char *what);
CALVE_MUST_USE calve_status calve_bind_integer(int64_t *out, calve_binder *b, const calve_ast_expr *tree,
                                               const char *what);

/* bind_file.c. `options` may be NULL. */
CALVE_MUST_USE calve_status calve_bind_file(calve_rows **out, calve_binder *b, const char *path,
                                            const calve_props *options);
CALVE_MUST_USE calve_status calve_bind_read_file(calve_rows **out, calve_binder *b,
                                                 const calve_ast_source *source);

/* bind_name.c */
CALVE_MUST_USE calve_status calve_bind_name(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                            const calve_ast_expr *tree);
/* The column that a name starts with, or NULL. `*rest` gets the index of the part after it. */
const calve_field *calve_relation_find(size_t *rest, const calve_relation *relation,
                                       const calve_ast_name *name);
bool calve_relation_is_called(const calve_relation *relation, const calve_ast_name *name, size_t part_count);
/* Fails for a column that the scope lacks, suggesting the nearest. */
calve_status calve_bind_unknown(calve_binder *b, const calve_scope *scope, const calve_ast_name *name);
/* The output that a name starts with, or NULL. */
const calve_output *calve_scope_output(const calve_scope *scope, const calve_ast_name *name);

/* bind_expr.c */
CALVE_MUST_USE calve_status calve_bind_expr(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                            const calve_ast_expr *tree);
/* Demands a boolean. A NULL tree gives NULL. */
CALVE_MUST_USE calve_status calve_bind_condition(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                                 const calve_ast_expr *tree);
/* `second` is NULL for an operator of one argument. */
CALVE_MUST_USE calve_status calve_bind_apply(const calve_expr **out, calve_binder *b, calve_op op,
                                             const calve_expr *first, const calve_expr *second);
CALVE_MUST_USE calve_status calve_bind_not_null(const calve_expr **out, calve_binder *b,
                                                const calve_expr *value);

/* bind_same.c */
/* Whether `x`, in the scope, means what `y` does below any grouping and aliases. */
bool calve_bind_same(const calve_scope *scope, const calve_ast_expr *x, const calve_ast_expr *y);
/* Files `value` under a tree that uses no alias. The same tree then finds it, and any other NULL. */
CALVE_MUST_USE calve_status calve_trees_add(calve_map *trees, calve_binder *b, const calve_scope *scope,
                                            const calve_ast_expr *tree, const void *value);
const void *calve_trees_find(const calve_map *trees, const calve_scope *scope, const calve_ast_expr *tree);

/* bind_group.c */
void calve_bind_groups_free(calve_groups *groups);
bool calve_ast_is_aggregate(const calve_ast_expr *tree);
bool calve_ast_has_aggregate(const calve_ast_expr *tree);
CALVE_MUST_USE calve_status calve_bind_check_ordered(calve_binder *b, const calve_type *type,
                                                     const char *what);
CALVE_MUST_USE calve_status calve_bind_key(calve_groups *groups, calve_binder *b, calve_scope *scope,
                                           const calve_ast_expr *tree);
/* The column of `scope->groups` for a key or an aggregate; NULL for any other tree. */
CALVE_MUST_USE calve_status calve_bind_grouped(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                               const calve_ast_expr *tree);
CALVE_MUST_USE calve_status calve_bind_aggregation(calve_rows **rows, calve_binder *b,
                                                   const calve_groups *groups);

/* bind_semi_join.c */
/* Whether IN and = surely agree. They differ over some casts, and over a NULL inside a nested value. */
bool calve_in_is_equality(const calve_type *value, const calve_type *keys);
bool calve_may_join(const calve_binder *b, const calve_ast_expr *subquery, const calve_type *value,
                    const calve_type *keys);
/* Gives all of `*rows` in `keys`. If they are too many, it moves them to `b->semi_join` instead, and gives
 * their `equality` with `value`, which is otherwise NULL. */
CALVE_MUST_USE calve_status calve_collect_or_join(const calve_expr **equality, calve_column *keys,
                                                  calve_binder *b, const calve_expr *value,
                                                  calve_rows **rows);

/* bind_subquery.c */
CALVE_MUST_USE calve_status calve_bind_subquery(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                                const calve_ast_expr *tree);

/* bind_source.c */
typedef struct calve_table_name {
    const char *table;
    const char *suffix; /* such as "snapshots" or "branch_dev", or NULL */
} calve_table_name;
/* The first `part_count` parts, as a catalog or calve_table_open() takes them. */
CALVE_MUST_USE calve_status calve_bind_joined(const char **out, calve_binder *b, const calve_ast_name *name,
                                              size_t part_count);
/* The same, with the session's namespace before a bare name. */
CALVE_MUST_USE calve_status calve_bind_table(const char **out, calve_binder *b, const calve_ast_name *name,
                                             size_t part_count);
/* Splits off a suffix, unless a table has the whole name. */
CALVE_MUST_USE calve_status calve_bind_table_name(calve_table_name *out, calve_binder *b,
                                                  const calve_ast_name *name);
/* With `renumber`, a table's columns get fresh ids too. The caller frees `out->rows`, even after a failure.
 */
CALVE_MUST_USE calve_status calve_bind_source(calve_relation *out, calve_binder *b,
                                              const calve_ast_source *source, bool renumber);
void calve_relation_qualify(calve_relation *relation, const calve_ast_source *source, bool has_suffix);
/* The rows that meet `condition`, with at least the `needed` columns. It may add to those. */
CALVE_MUST_USE calve_status calve_relation_read(calve_rows **out, calve_binder *b, calve_relation *relation,
                                                calve_ids *needed, const calve_expr *condition);

/* bind_query.c */
CALVE_MUST_USE calve_status calve_bind_query(calve_rows **out, calve_binder *b, const calve_ast_query *query);
/* The rows of VALUES, assigned to `columns` if that is not NULL. */
CALVE_MUST_USE calve_status calve_bind_values(calve_rows **out, calve_binder *b, const calve_ast_query *query,
                                              const calve_field *const *columns);
/* Projects these values, under their names. */
CALVE_MUST_USE calve_status calve_bind_projection(calve_rows **rows, calve_binder *b,
                                                  const calve_output *outputs, size_t count);

/* bind_select.c */
CALVE_MUST_USE calve_status calve_bind_select(calve_rows **out, calve_binder *b,
                                              const calve_ast_query *query);

/* bind_assign.c */
CALVE_MUST_USE calve_status calve_bind_cast_to(const calve_expr **value, calve_binder *b,
                                               const calve_field *column);
/* The column that `name` sets. With a NULL `rest`, the name may not go on into its fields. */
CALVE_MUST_USE calve_status calve_bind_target(const calve_field **out, size_t *rest, calve_binder *b,
                                              const calve_relation *target, const calve_ast_name *name);
/* What storing `tree` puts in a column. DEFAULT, and a NULL tree, give the column's default. */
CALVE_MUST_USE calve_status calve_bind_stored(const calve_expr **out, calve_binder *b, calve_scope *scope,
                                              const calve_ast_expr *tree, const calve_field *column);
/* SET: fills `values` with the new value of each of the target's columns, or NULL where it has none. */
CALVE_MUST_USE calve_status calve_bind_assignments(const calve_expr **values, calve_binder *b,
                                                   calve_scope *scope, const calve_relation *target,
                                                   const calve_ast_assignments *assignments);

#endif
