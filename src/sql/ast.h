/* ast.h: statements as they were written. All of it lives in one arena, and `at` is a place in the text.
 *
 * No tree is deeper than CALVE_SQL_MAX_DEPTH, so whatever walks one may recurse. */
#ifndef CALVE_SQL_AST_H
#define CALVE_SQL_AST_H

#include "base/props.h"
#include "expr/expr.h"
#include "expr/transform.h"

enum { CALVE_SQL_MAX_DEPTH = 200 };

/* The lists here have the layout of a vec, but the arena owns their items. */
typedef CALVE_VEC(const char *) calve_ast_words;
typedef struct calve_ast_query calve_ast_query;
typedef struct calve_ast_expr calve_ast_expr;
typedef CALVE_VEC(const calve_ast_expr *) calve_ast_exprs;

/* Names joined with dots. */
typedef struct calve_ast_name {
    calve_ast_words parts;
    size_t at;
    bool is_path; /* the first part was a string */
} calve_ast_name;
typedef CALVE_VEC(calve_ast_name) calve_ast_names;

typedef enum calve_ast_kind {
    CALVE_AST_LITERAL,   /* type, value */
    CALVE_AST_INTERVAL,  /* interval */
    CALVE_AST_PARAMETER, /* word, or else index */
    CALVE_AST_NAME,      /* name */
    CALVE_AST_STAR,      /* name, perhaps with no parts */
    CALVE_AST_COLUMN,    /* field: the binder expands a star into these */
    CALVE_AST_DEFAULT,
    CALVE_AST_FIELD,    /* word, of args[0] */
    CALVE_AST_OPERATOR, /* op, args */
    CALVE_AST_CALL,     /* word in lower case, args, distinct, filter */
    CALVE_AST_CAST,     /* args[0], type, rule */
    CALVE_AST_IN_QUERY, /* args, query */
    CALVE_AST_EXISTS,   /* query */
    CALVE_AST_SUBQUERY  /* query */
} calve_ast_kind;

typedef struct calve_ast_interval {
    int64_t months, days, micros;
    bool has_time; /* a unit below a day was named, which makes a timestamp of a date */
} calve_ast_interval;

struct calve_ast_expr {
    calve_ast_kind kind;
    unsigned height;
    size_t weight; /* the nodes below it, with a shared one counted at each use */
    size_t at;
    calve_ast_exprs args;
    union {
        struct {
            const calve_type *type;
            calve_cast_rule rule;
            calve_value value;
        };
        struct {
            const char *word;
            size_t index;
            bool distinct;
            const calve_ast_expr *filter;
        };
        calve_op op;
        const calve_field *field;
        calve_ast_interval interval;
        calve_ast_name name;
        const calve_ast_query *query;
    };
};

typedef struct calve_ast_item {
    const calve_ast_expr *expr;
    const char *alias; /* or NULL */
    const char *text;  /* as written */
} calve_ast_item;
typedef CALVE_VEC(calve_ast_item) calve_ast_items;

typedef struct calve_ast_order {
    const calve_ast_expr *expr;
    bool descending, nulls_last;
} calve_ast_order;

typedef enum calve_ast_source_kind {
    CALVE_FROM_NOTHING,
    CALVE_FROM_NAME, /* a table, a file, or a query that WITH named */
    CALVE_FROM_QUERY,
    CALVE_FROM_RANGE,
    CALVE_FROM_FILE /* read_file() */
} calve_ast_source_kind;

typedef struct calve_ast_source {
    calve_ast_source_kind kind;
    calve_ast_name name;                       /* its `at` is set for every kind */
    const calve_ast_expr *version, *timestamp; /* AS OF */
    const calve_ast_query *query;
    calve_ast_exprs args;
    calve_ast_words option_names; /* of the arguments of read_file() after its path */
    const char *alias;
    calve_ast_words columns;
} calve_ast_source;
typedef CALVE_VEC(calve_ast_source) calve_ast_sources;

typedef enum calve_ast_query_kind {
    CALVE_QUERY_SELECT,
    CALVE_QUERY_VALUES,
    CALVE_QUERY_UNION
} calve_ast_query_kind;

struct calve_ast_query {
    calve_ast_query_kind kind;
    size_t at;
    calve_ast_sources with; /* each a query and its alias */

    bool distinct, group_by_all;
    calve_ast_items items;
    calve_ast_source from;
    const calve_ast_expr *where, *having, *limit, *offset;
    calve_ast_exprs group_by;
    CALVE_VEC(calve_ast_order) order_by;

    calve_ast_exprs cells; /* of VALUES, row by row */
    size_t width;

    CALVE_VEC(const calve_ast_query *) branches;
};

typedef struct calve_ast_assignment {
    calve_ast_name target;
    const calve_ast_expr *value; /* NULL for a dynamic column in PARTITION (...) */
} calve_ast_assignment;
typedef CALVE_VEC(calve_ast_assignment) calve_ast_assignments;

typedef struct calve_ast_clause {
    enum { CALVE_AST_MATCHED, CALVE_AST_NOT_MATCHED, CALVE_AST_NOT_MATCHED_BY_SOURCE } when;
    size_t at;
    const calve_ast_expr *condition;
    bool deletes, star;
    calve_ast_assignments assignments; /* an INSERT with no column list gives targets with no parts */
} calve_ast_clause;

typedef struct calve_ast_column {
    calve_ast_name name;
    const calve_type *type; /* without ids */
    bool required, first;
    const char *comment, *after;
    const calve_ast_expr *default_value;
} calve_ast_column;

/* A partition or sort field. */
typedef struct calve_ast_term {
    calve_ast_name source;
    calve_transform transform;
    bool is_bare; /* a name alone, which may be a partition field's */
    bool descending, nulls_last;
    const char *alias;
} calve_ast_term;
typedef CALVE_VEC(calve_ast_term) calve_ast_terms;

typedef struct calve_ast_ref {
    const char *name;
    bool is_tag, may_create, may_replace;
    const calve_ast_expr *version;
    int64_t max_ref_age_ms, max_snapshot_age_ms, min_snapshots_to_keep; /* 0 when not given */
} calve_ast_ref;

typedef enum calve_ast_alter {
    CALVE_AST_ALTER_RENAME,     /* other */
    CALVE_AST_ALTER_PROPERTIES, /* properties; a NULL value unsets */
    CALVE_AST_ALTER_ADD_COLUMNS,
    CALVE_AST_ALTER_DROP_COLUMNS,  /* names */
    CALVE_AST_ALTER_RENAME_COLUMN, /* names[0], text */
    CALVE_AST_ALTER_COLUMN,        /* whatever is set in columns[0], and nullability */
    CALVE_AST_ALTER_COLUMN_DEFAULT,
    CALVE_AST_ALTER_ADD_PARTITION, /* terms[0] */
    CALVE_AST_ALTER_DROP_PARTITION,
    CALVE_AST_ALTER_REPLACE_PARTITION, /* terms[0] by terms[1] */
    CALVE_AST_ALTER_WRITE,             /* terms, and the distribution in properties */
    CALVE_AST_ALTER_SET_IDENTIFIERS,   /* names */
    CALVE_AST_ALTER_DROP_IDENTIFIERS,
    CALVE_AST_ALTER_SET_REF,
    CALVE_AST_ALTER_DROP_REF
} calve_ast_alter;

typedef enum calve_ast_statement_kind {
    CALVE_SQL_NOTHING,
    CALVE_SQL_QUERY,
    CALVE_SQL_INSERT,
    CALVE_SQL_DELETE, /* TRUNCATE too */
    CALVE_SQL_UPDATE,
    CALVE_SQL_MERGE,
    CALVE_SQL_CREATE_TABLE,
    CALVE_SQL_DROP_TABLE,
    CALVE_SQL_ALTER_TABLE,
    CALVE_SQL_CREATE_NAMESPACE,
    CALVE_SQL_DROP_NAMESPACE,
    CALVE_SQL_USE,
    CALVE_SQL_SHOW_TABLES,
    CALVE_SQL_SHOW_NAMESPACES,
    CALVE_SQL_SHOW_PROPERTIES,
    CALVE_SQL_DESCRIBE,
    CALVE_SQL_BEGIN,
    CALVE_SQL_COMMIT,
    CALVE_SQL_ROLLBACK,
    CALVE_SQL_ASSERT,
    CALVE_SQL_SET,
    CALVE_SQL_CALL
} calve_ast_statement_kind;

typedef struct calve_ast_statement {
    calve_ast_statement_kind kind;
    size_t at, end;         /* `end` is past its semicolon */
    size_t parameter_count; /* question marks */
    bool explain;
    bool if_exists; /* or IF NOT EXISTS, whichever the statement takes */
    calve_ast_sources with;
    calve_ast_source target; /* the table, namespace or procedure */
    const calve_ast_query *query;
    const calve_ast_expr *condition; /* WHERE, ON, ASSERT */

    bool overwrite, by_name;
    calve_ast_names names;
    calve_ast_assignments assignments; /* SET; PARTITION; CALL, where a positional target has no parts */
    calve_ast_source source;
    CALVE_VEC(calve_ast_clause) clauses;

    CALVE_VEC(calve_ast_column) columns;
    calve_ast_terms terms;
    CALVE_VEC(calve_prop) properties;
    const char *text; /* LOCATION, LIKE, the key in SHOW TBLPROPERTIES, the message of ASSERT */
    bool purge;

    calve_ast_alter alter;
    calve_ast_name other;
    bool sets_nullability;
    calve_ast_ref ref;
} calve_ast_statement;

/* Parses the statement that starts at `from`. Blanks, comments and a lone semicolon are CALVE_SQL_NOTHING. */
CALVE_MUST_USE calve_status calve_sql_parse(calve_ast_statement *out, calve_arena *arena, const char *text,
                                            size_t from, calve_error *err);
/* Parses a text that is one expression. */
CALVE_MUST_USE calve_status calve_sql_parse_expr(const calve_ast_expr **out, calve_arena *arena,
                                                 const char *text, calve_error *err);

#endif
