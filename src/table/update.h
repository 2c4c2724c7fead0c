/* update.h: changes to table metadata, as the REST catalog's protocol spells them.
 *
 * A list of updates is a JSON array. A REST catalog is sent the list; every other stores what it gives. */
#ifndef CALVE_TABLE_UPDATE_H
#define CALVE_TABLE_UPDATE_H

#include "table/metadata.h"

/* What CREATE TABLE says. */
typedef struct calve_table_definition {
    calve_schema_version schema; /* with its ids assigned */
    calve_spec spec;             /* only its fields count; their ids and default names are assigned here */
    calve_sort_order sort_order;
    calve_props properties; /* "format-version" chooses the version and is not stored */
    const char *location;   /* NULL lets the catalog choose */
    bool is_rehearsal;      /* the table will never be published */
} calve_table_definition;

/* The first metadata of a table, with the properties that Java gives a new one. */
CALVE_MUST_USE calve_status calve_metadata_create(calve_metadata **out, const calve_env *env,
                                                  const calve_table_definition *definition,
                                                  const char *location, calve_error *err);
/* Checks and applies the updates, keeping the snapshot log and every field that Calve does not know. The
 * metadata log is the catalog's to extend. */
CALVE_MUST_USE calve_status calve_metadata_apply(calve_metadata **out, const calve_metadata *base,
                                                 const json_t *updates, int64_t now_ms, calve_error *err);

/* Each appends to `updates`. Those that take `base` choose ids as Java does, reusing an equal schema, spec,
 * partition field or order, and make the result the default. */
CALVE_MUST_USE calve_status calve_update_add_snapshot(json_t *updates, const calve_snapshot *snapshot,
                                                      calve_error *err);
CALVE_MUST_USE calve_status calve_update_remove_snapshots(json_t *updates, const int64_t *ids, size_t count,
                                                          calve_error *err);
CALVE_MUST_USE calve_status calve_update_set_ref(json_t *updates, const calve_ref *ref, calve_error *err);
CALVE_MUST_USE calve_status calve_update_remove_ref(json_t *updates, const char *name, calve_error *err);
/* A NULL value removes the property. */
CALVE_MUST_USE calve_status calve_update_property(json_t *updates, const char *key, const char *value,
                                                  calve_error *err);
CALVE_MUST_USE calve_status calve_update_format_version(json_t *updates, int version, calve_error *err);
CALVE_MUST_USE calve_status calve_update_remove_statistics(json_t *updates, int64_t snapshot_id,
                                                           calve_error *err);
CALVE_MUST_USE calve_status calve_update_schema(json_t *updates, const calve_metadata *base,
                                                const calve_schema_version *schema, calve_error *err);
/* A field with a NULL name gets the default one. */
CALVE_MUST_USE calve_status calve_update_spec(json_t *updates, const calve_metadata *base,
                                              const calve_partition_field *fields, size_t count,
                                              calve_error *err);
CALVE_MUST_USE calve_status calve_update_sort_order(json_t *updates, const calve_metadata *base,
                                                    const calve_sort_field *fields, size_t count,
                                                    calve_error *err);

#endif
