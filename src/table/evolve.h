/* evolve.h: ALTER TABLE as plain data, and the updates that it means for one version of a table.
 *
 * An action names things as the user did and holds no ids, so after a lost race it is planned again,
 * unchanged, against the new version. A statement of several actions plans each against what the one before
 * it made. */
#ifndef CALVE_TABLE_EVOLVE_H
#define CALVE_TABLE_EVOLVE_H

#include "table/update.h"

/* The names that lead to a column. "element", "key" and "value" lead into lists and maps, and the first and
 * the last may be left out before a struct's field. Case is ignored where that is not ambiguous. */
typedef struct calve_column_name {
    const char *const *parts;
    size_t count;
} calve_column_name;

/* A partition field or a sort key. */
typedef struct calve_term {
    calve_column_name column;
    calve_transform transform;
    bool descending, nulls_last; /* of a sort key */
} calve_term;

typedef enum calve_place { CALVE_PLACE_LAST, CALVE_PLACE_FIRST, CALVE_PLACE_AFTER } calve_place;

/* The comments give the members of calve_alter that each reads. */
typedef enum calve_alter_kind {
    CALVE_ALTER_ADD_COLUMN,    /* column (the new one), type, required, doc, value, place, after, if_absent */
    CALVE_ALTER_DROP_COLUMN,   /* column, if_exists */
    CALVE_ALTER_RENAME_COLUMN, /* column, name */
    CALVE_ALTER_MOVE_COLUMN,   /* column, place, after */
    CALVE_ALTER_COLUMN_TYPE,   /* column, type */
    CALVE_ALTER_COLUMN_REQUIRED, /* column, required, no_nulls */
    CALVE_ALTER_COLUMN_DOC,      /* column, doc (NULL removes it) */
    CALVE_ALTER_COLUMN_DEFAULT,  /* column, value (NULL removes it), type (the value's) */

    CALVE_ALTER_ADD_PARTITION_FIELD,     /* term, name (NULL for the usual one) */
    CALVE_ALTER_DROP_PARTITION_FIELD,    /* old_term */
    CALVE_ALTER_REPLACE_PARTITION_FIELD, /* old_term, term, name */
    CALVE_ALTER_SORT_ORDER,              /* terms, count (0 for unsorted) */
    CALVE_ALTER_SET_IDENTIFIER_FIELDS,   /* columns, count */
    CALVE_ALTER_DROP_IDENTIFIER_FIELDS,  /* columns, count */

    CALVE_ALTER_SET_PROPERTIES,   /* properties; "format-version" upgrades the table */
    CALVE_ALTER_UNSET_PROPERTIES, /* the keys of properties; an absent one is no failure */

    CALVE_ALTER_CREATE_REF,   /* ref, if_absent, or_replace */
    CALVE_ALTER_REPLACE_REF,  /* ref; retention that is 0 stays as it was */
    CALVE_ALTER_DROP_REF,     /* ref.name, ref.is_tag, if_exists */
    CALVE_ALTER_FAST_FORWARD, /* ref.name, a branch that is made if absent, to the head of the ref `name` */
    CALVE_ALTER_ROLLBACK,     /* to ref.snapshot_id, an ancestor of the current snapshot */
    CALVE_ALTER_ROLLBACK_TO_TIME,    /* to the newest ancestor from before timestamp_ms */
    CALVE_ALTER_SET_CURRENT_SNAPSHOT /* to ref.snapshot_id, or to the head of the ref `name` if that is set */
} calve_alter_kind;

/* It borrows everything. Start from zero. */
typedef struct calve_alter {
    calve_alter_kind kind;
    bool if_exists, if_absent, or_replace;
    const char *name;

    calve_column_name column;
    const calve_type *type; /* ids inside it are ignored */
    bool required;
    bool no_nulls; /* the caller has seen that this version has no NULL there, as SET NOT NULL needs */
    const char *doc;
    const calve_value *value; /* a default, of `type` */
    calve_place place;
    const char *after; /* a field of the same struct */
    const struct calve_alter
        *then; /* a further change to a column, which shares the one new schema; or NULL */

    /* An old_term that is the identity of one name also finds the partition field of that name. */
    calve_term term, old_term;
    const calve_term *terms;
    const calve_column_name *columns;
    size_t count;

    calve_props properties;

    calve_ref ref; /* to create or replace, a snapshot_id of CALVE_NO_SNAPSHOT means the current one */
    int64_t timestamp_ms;
} calve_alter;

/* Checks the action against `base` and appends its updates, which may be none. Changes to columns bring the
 * name mapping and the properties that name a column along. A failure appends nothing. */
CALVE_MUST_USE calve_status calve_alter_plan(json_t *updates, const calve_metadata *base,
                                             const calve_alter *action, calve_error *err);

/* The field that an action would find, as the binder needs to type a default. */
CALVE_MUST_USE calve_status calve_alter_find_column(const calve_field **out, const calve_type *schema,
                                                    calve_column_name column, calve_error *err);

#endif
