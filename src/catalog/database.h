/* database.h: the seam between the SQL catalog and a database. Each statement is a transaction of its own. */
#ifndef CALVE_CATALOG_DATABASE_H
#define CALVE_CATALOG_DATABASE_H

#include "catalog/catalog.h"

typedef struct calve_database calve_database;

typedef struct calve_statement {
    const char *text;          /* with $1, $2 and so on where the values go */
    const char *const *values; /* text, or NULL */
    size_t value_count;
} calve_statement;

/* A driver connects at its first use. Its messages name the database, but never a password. */
typedef struct calve_database_ops {
    /* False too if the table or the whole database is absent. It creates nothing. */
    calve_status (*has_column)(bool *out, calve_database *self, const char *table, const char *column,
                               calve_error *err);
    /* Appends the cells, a row after another, as text in `arena` or NULL. */
    calve_status (*query)(calve_names *cells, calve_arena *arena, calve_database *self,
                          calve_statement statement, calve_error *err);
    /* Durable on return, and gives the number of rows changed. CALVE_EXISTS: a primary key is taken.
     * CALVE_COMMIT_UNKNOWN: it may have taken effect. After any other failure it has not. */
    calve_status (*execute)(int64_t *changed, calve_database *self, calve_statement statement,
                            calve_error *err);
    void (*free)(calve_database *self);
} calve_database_ops;

struct calve_database {
    const calve_database_ops *ops;
};

/* The file, and the folders above it, are made by the first statement that writes. */
CALVE_MUST_USE calve_status calve_sqlite_new(calve_database **out, const calve_env *env, const char *path,
                                             calve_error *err);

/* `uri` is SQLAlchemy's, libpq's, or JDBC's without "jdbc:". The settings jdbc.user and jdbc.password
 * override it. */
CALVE_MUST_USE calve_status calve_postgres_new(calve_database **out, const calve_env *env, const char *uri,
                                               const calve_props *settings, calve_error *err);

#endif
