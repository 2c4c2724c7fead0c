/* change.h: a change to a table's rows, as a value: the files that come and go, and what they are said to do.
 *
 * An operation builds one. The verifier tests its claims against the files, and the transaction tests it
 * against whatever was committed meanwhile. */
#ifndef CALVE_VERIFY_CHANGE_H
#define CALVE_VERIFY_CHANGE_H

#include <pthread.h>

#include "format/parquet/splice_check.h"
#include "table/view.h"
#include "verify/tally.h"

/* What happens to one data file of the snapshot that was read. */
typedef struct calve_touch {
    const calve_entry *file;
    /* The live rows that the statement deletes or updates. Every other live row must survive unchanged. */
    calve_bitset retired;
    bool removed; /* it leaves the table; otherwise new delete files mask the retired rows */
    bool emptied; /* it leaves with no survivor */

    /* Set when its survivors were spliced into one new file, in their order, after those of any earlier touch
     * that names the same file. */
    const calve_entry *spliced;
    calve_splice_witness *witness;
    const calve_type *supplied; /* the fields that were encoded afresh, or NULL */
    bool updated_in_place;      /* the retired rows are there too, with new values in those fields */
} calve_touch;

/* Which concurrent commits invalidate a change, beyond those that touch the same files. */
typedef struct calve_isolation {
    const calve_expr *scope; /* encloses the rows that mattered to it; NULL is all */
    bool against_new_rows;   /* serializable: data added within the scope */
    bool against_deletes;    /* it builds on the rows that it read, so they must not have died */
    calve_entries consulted; /* data files that it leaves alone, but whose live rows kept others out */
} calve_isolation;

typedef struct calve_change {
    calve_arena arena;
    pthread_mutex_t lock; /* tasks add to one change at once */
    const char *command;  /* "delete", "merge", "compact"... */
    const char *branch;
    calve_view view;            /* the version that was read */
    const calve_snapshot *read; /* the branch's head there, or NULL */
    const calve_type *stored;   /* the columns of new data files: the schema, and in v3 row lineage */

    CALVE_VEC(calve_touch *) touches;
    calve_entries added;           /* data and delete files */
    calve_entries removed_deletes; /* besides those that go with a removed data file */

    /* If `has_condition`, exactly the live rows of a touched file that meet `condition` are retired. */
    bool has_condition;
    const calve_expr *condition;
    const calve_expr *const *values; /* an UPDATE's, for each top-level field */
    calve_tally new_rows;            /* inserted or updated, as the writer was given them; none in place */
    calve_tally new_keys;            /* of equality deletes */
    int64_t rows_deleted, rows_updated, rows_inserted;

    /* Set when tasks did the work and verified its rows, each for its own files. */
    const struct calve_parts *parts;

    calve_isolation isolation;
    bool keeps_rows;          /* maintenance: the table's rows are the same afterwards */
    bool drops_spent_deletes; /* also drop every delete file that no longer applies to anything */
    bool rewrites_manifests;  /* regroup all manifests by partition */
    calve_props summary;      /* extra keys for the snapshot */
    calve_props properties;   /* set in the same commit; a concurrent change to one of them is a conflict */
} calve_change;

/* A change to `branch`, which must be one unless it is "main" in an empty table. */
CALVE_MUST_USE calve_status calve_change_new(calve_change **out, const calve_view *view, const char *branch,
                                             const char *command, calve_error *err);
void calve_change_free(calve_change *change);
bool calve_change_is_empty(const calve_change *change);

/* These three may be called from several threads. A touch takes the contents of `retired`, and NULL means no
 * row. Adding a file takes the contents of `arena`, in which `entry` lives. */
CALVE_MUST_USE calve_status calve_change_touch(calve_touch **out, calve_change *change,
                                               const calve_entry *file, calve_bitset *retired, bool removed,
                                               calve_error *err);
CALVE_MUST_USE calve_status calve_change_add(calve_change *change, const calve_entry *entry,
                                             calve_arena *arena, calve_error *err);
CALVE_MUST_USE calve_status calve_change_remove_delete(calve_change *change, const calve_entry *entry,
                                                       calve_error *err);

#endif
