/* schema.h: finding, choosing and numbering the fields of a struct type, and Iceberg's JSON for them. */
#ifndef CALVE_COLUMN_SCHEMA_H
#define CALVE_COLUMN_SCHEMA_H

#include <jansson.h>

#include "base/vec.h"
#include "column/value.h"

typedef CALVE_VEC(int32_t) calve_ids;
CALVE_MUST_USE calve_status calve_ids_add(calve_ids *ids, int32_t id, calve_error *err); /* unless present */
bool calve_ids_contain(const calve_ids *ids, int32_t id);

/* The way from a schema down to one of its fields. */
typedef struct calve_field_path {
    unsigned depth;
    uint32_t index[CALVE_MAX_DEPTH];
    bool repeated; /* it leads into a list or a map */
    bool nullable; /* the field, or one around it, is optional */
} calve_field_path;

/* By id, at any depth; NULL when absent. `path` may be NULL. */
const calve_field *calve_schema_find(const calve_type *schema, int32_t id, calve_field_path *path);
/* A direct field by name: the exact one, else the only one that differs in ASCII case alone, else NULL. */
const calve_field *calve_schema_child(const calve_type *schema, const char *name);
/* A field by its whole name, or else by names joined with dots. CALVE_NOT_FOUND suggests the nearest. */
CALVE_MUST_USE calve_status calve_schema_lookup(const calve_field **out, const calve_type *schema,
                                                const char *name, calve_error *err);
/* The name among the direct fields that `name` most likely misspells, or NULL. */
const char *calve_schema_nearest(const calve_type *schema, const char *name);
/* Names joined with dots; NULL when absent or out of memory. */
const char *calve_schema_full_name(calve_arena *arena, const calve_type *schema, int32_t id);

/* Just these fields, whole, and the structs around them, in the schema's order. Absent ids are ignored. */
CALVE_MUST_USE calve_status calve_schema_select(const calve_type **out, calve_arena *arena,
                                                const calve_type *schema, const int32_t *ids, size_t count,
                                                calve_error *err);
/* The fields of `a`, then those of `b` whose ids are new, merging the structs that both have. */
CALVE_MUST_USE calve_status calve_schema_union(const calve_type **out, calve_arena *arena,
                                               const calve_type *a, const calve_type *b, calve_error *err);
/* A deep copy with fresh ids after `*last_id`, a level at a time as Java numbers them. */
CALVE_MUST_USE calve_status calve_schema_assign_ids(const calve_type **out, calve_arena *arena,
                                                    const calve_type *type, int32_t *last_id,
                                                    calve_error *err);

/* The spec's Appendix C. Parsing rejects repeated ids and names, and nesting past CALVE_MAX_DEPTH. */
CALVE_MUST_USE calve_status calve_type_from_json(const calve_type **out, calve_arena *arena,
                                                 const json_t *json, calve_error *err);
CALVE_MUST_USE calve_status calve_type_to_json(json_t **out, const calve_type *type, calve_error *err);

/* The spec's "Reserved Field IDs". */
enum {
    CALVE_ID_FILE = 2147483646,
    CALVE_ID_POS = 2147483645,
    CALVE_ID_SPEC = 2147483643,
    CALVE_ID_DELETE_FILE_PATH = 2147483546,
    CALVE_ID_DELETE_POS = 2147483545,
    CALVE_ID_ROW_ID = 2147483540,
    CALVE_ID_LAST_UPDATED = 2147483539,
    CALVE_ID_FIRST_RESERVED = 2147483448
};
extern const calve_type calve_metadata_columns;       /* _file, _pos, _spec_id, and the two below */
extern const calve_type calve_lineage_columns;        /* _row_id, _last_updated_sequence_number */
extern const calve_type calve_position_delete_schema; /* file_path, pos */

#endif
