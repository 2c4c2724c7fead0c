/* evolve_plan.h: what the parts of ALTER TABLE share. */
#ifndef CALVE_TABLE_EVOLVE_PLAN_H
#define CALVE_TABLE_EVOLVE_PLAN_H

#include "table/evolve.h"

typedef struct calve_alter_planner {
    const calve_metadata *base;
    const calve_alter *action;
    json_t *updates;
    json_t *mapping; /* the name mapping, once an action has read it */
    bool mapping_changed;
    calve_arena arena;
} calve_alter_planner;

CALVE_MUST_USE calve_status calve_alter_plan_columns(calve_alter_planner *p, calve_error *err);
CALVE_MUST_USE calve_status calve_alter_plan_identifiers(calve_alter_planner *p, calve_error *err);
CALVE_MUST_USE calve_status calve_alter_plan_partitions(calve_alter_planner *p, calve_error *err);
CALVE_MUST_USE calve_status calve_alter_plan_sort_order(calve_alter_planner *p, calve_error *err);
CALVE_MUST_USE calve_status calve_alter_plan_refs(calve_alter_planner *p, calve_error *err);

/* Brings the properties that name a column, and the name mapping, in step with the new schema. */
CALVE_MUST_USE calve_status calve_alter_follow_properties(calve_alter_planner *p, const calve_type *schema,
                                                          calve_error *err);
/* Has `p->mapping`, if the table has one, lead from the name of `field` to its id. `parent_id` is that of the
 * struct around it, or CALVE_NO_ID at the top. */
CALVE_MUST_USE calve_status calve_alter_follow_mapping(calve_alter_planner *p, int32_t parent_id,
                                                       const calve_field *field, calve_error *err);

#endif
