/* versions.c: see versions.h. */
#include "support/versions.h"

#include "support/check.h"
#include "table/json.h"

json_t *versions_json(const char *text) {
    char *quoted = calve_strdup(text);
    assert_non_null(quoted);
    for (char *at = quoted; (at = strchr(at, '\''));) *at = '"';
    json_t *json;
    CHECK_OK(calve_json_read(&json, calve_bytes_of(quoted), &test_error));
    calve_free(quoted);
    return json;
}

calve_table_definition versions_definition(calve_arena *arena, const char *format_version) {
    json_t *schema = versions_json(
        "{'type':'struct','fields':["
        "{'id':1,'name':'id','required':true,'type':'int'},"
        "{'id':2,'name':'name','required':false,'type':'string'},"
        "{'id':3,'name':'ts','required':false,'type':'timestamp'},"
        "{'id':4,'name':'at','required':false,'type':{'type':'struct','fields':["
        "  {'id':7,'name':'x','required':false,'type':'float'},"
        "  {'id':8,'name':'y','required':false,'type':'float'}]}},"
        "{'id':5,'name':'tags','required':false,'type':{'type':'list','element-id':9,"
        "  'element-required':false,'element':{'type':'struct','fields':["
        "    {'id':10,'name':'label','required':false,'type':'string'}]}}},"
        "{'id':6,'name':'scores','required':false,'type':{'type':'map','key-id':11,'value-id':12,"
        "  'key':{'type':'struct','fields':[{'id':13,'name':'k','required':true,'type':'int'}]},"
        "  'value-required':false,'value':'decimal(9,2)'}}]}");
    calve_table_definition definition = {0};
    CHECK_OK(calve_json_keep(arena, schema, &test_error));
    CHECK_OK(calve_type_from_json(&definition.schema.type, arena, schema, &test_error));
    CHECK_OK(calve_props_set(&definition.properties, arena, "format-version", format_version, &test_error));
    return definition;
}

void versions_add_snapshot(json_t *updates, const calve_metadata *base, const char *branch, int64_t id) {
    const calve_snapshot *parent = calve_metadata_head(base, branch);
    calve_snapshot snapshot = {.id = id,
                               .parent_id = parent ? parent->id : CALVE_NO_SNAPSHOT,
                               .sequence = base->format_version > 1 ? base->last_sequence + 1 : 0,
                               .timestamp_ms = id * 1000,
                               .schema_id = base->schema->id,
                               .first_row_id = base->format_version > 2 ? base->next_row_id : -1,
                               .added_rows = 10,
                               .operation = "append",
                               .manifest_list = "snap.avro"};
    CHECK_OK(calve_update_add_snapshot(updates, &snapshot, &test_error));
    CHECK_OK(calve_update_set_ref(updates, &(calve_ref){.name = branch, .snapshot_id = id}, &test_error));
}
