/* evolve.c: plans one action of ALTER TABLE, and proves the plan by applying it. */
#include "table/evolve_plan.h"
#include "table/json.h"
#include "table/properties.h"

static calve_status set_property(calve_alter_planner *p, const calve_prop *property, calve_error *err) {
    if (strcmp(property->key, "format-version") == 0) {
        int version;
        CALVE_TRY(calve_property_format_version(&version, property->value, err));
        return version == p->base->format_version ? CALVE_OK
                                                  : calve_update_format_version(p->updates, version, err);
    }
    CALVE_TRY(calve_property_check(property->key, property->value, p->base->schema->type, err));
    const char *before = calve_props_get(&p->base->properties, property->key, NULL);
    if (before && strcmp(before, property->value) == 0) return CALVE_OK;
    return calve_update_property(p->updates, property->key, property->value, err);
}

static calve_status unset_property(calve_alter_planner *p, const char *key, calve_error *err) {
    if (calve_props_get(&p->base->properties, key, NULL))
        return calve_update_property(p->updates, key, NULL, err);
    return strcmp(key, "format-version") == 0
               ? calve_error_set(err, CALVE_INVALID, "format-version can be raised, but not unset")
               : CALVE_OK;
}

static calve_status plan_properties(calve_alter_planner *p, calve_error *err) {
    for (size_t i = 0; i < p->action->properties.count; i++) {
        const calve_prop *property = &p->action->properties.items[i];
        CALVE_TRY(p->action->kind == CALVE_ALTER_SET_PROPERTIES ? set_property(p, property, err)
                                                                : unset_property(p, property->key, err));
    }
    return CALVE_OK;
}

static calve_status plan(calve_alter_planner *p, calve_error *err) {
    switch (p->action->kind) {
    case CALVE_ALTER_ADD_COLUMN:
    case CALVE_ALTER_DROP_COLUMN:
    case CALVE_ALTER_RENAME_COLUMN:
    case CALVE_ALTER_MOVE_COLUMN:
    case CALVE_ALTER_COLUMN_TYPE:
    case CALVE_ALTER_COLUMN_REQUIRED:
    case CALVE_ALTER_COLUMN_DOC:
    case CALVE_ALTER_COLUMN_DEFAULT: return calve_alter_plan_columns(p, err);
    case CALVE_ALTER_ADD_PARTITION_FIELD:
    case CALVE_ALTER_DROP_PARTITION_FIELD:
    case CALVE_ALTER_REPLACE_PARTITION_FIELD: return calve_alter_plan_partitions(p, err);
    case CALVE_ALTER_SORT_ORDER: return calve_alter_plan_sort_order(p, err);
    case CALVE_ALTER_SET_IDENTIFIER_FIELDS:
    case CALVE_ALTER_DROP_IDENTIFIER_FIELDS: return calve_alter_plan_identifiers(p, err);
    case CALVE_ALTER_SET_PROPERTIES:
    case CALVE_ALTER_UNSET_PROPERTIES: return plan_properties(p, err);
    case CALVE_ALTER_CREATE_REF:
    case CALVE_ALTER_REPLACE_REF:
    case CALVE_ALTER_DROP_REF:
    case CALVE_ALTER_FAST_FORWARD:
    case CALVE_ALTER_ROLLBACK:
    case CALVE_ALTER_ROLLBACK_TO_TIME:
    case CALVE_ALTER_SET_CURRENT_SNAPSHOT: return calve_alter_plan_refs(p, err);
    }
    return calve_error_set(err, CALVE_USAGE, "unknown kind of ALTER TABLE: %d", (int)p->action->kind);
}

calve_status calve_alter_plan(json_t *updates, const calve_metadata *base, const calve_alter *action,
                              calve_error *err) {
    calve_alter_planner p = {.base = base, .action = action, .updates = json_array()};
    calve_metadata *result = NULL;
    calve_status st;
    CALVE_CHECK(calve_json_keep(&p.arena, p.updates, err));
    CALVE_CHECK(plan(&p, err));
    /* The rules that hold for any table, however it came about, live there. */
    CALVE_CHECK(calve_metadata_apply(&result, base, p.updates, base->last_updated_ms, err));
    if (json_array_extend(updates, p.updates) != 0) st = calve_error_nomem(err);
done:
    calve_metadata_free(result);
    calve_arena_free(&p.arena);
    return st;
}
