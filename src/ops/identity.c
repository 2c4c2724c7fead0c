/* identity.c: see identity.h. */
#include "ops/identity.h"

/* A catalog that cannot rename keeps each table at its location. Of the others, some ignore case. */
const char *calve_table_identity(calve_arena *arena, const calve_table *table) {
    const char *name = table->catalog->ops->rename ? table->name : "";
    char *text = calve_arena_printf(arena, "%s\n%s", name, table->view.metadata->location);
    for (size_t i = 0; text && name[i]; i++)
        if (text[i] >= 'A' && text[i] <= 'Z') text[i] = (char)(text[i] - 'A' + 'a');
    return text;
}

calve_status calve_is_target(bool *out, const calve_table *table, const calve_table *target,
                             calve_error *err) {
    const char *uuid = table->view.metadata->uuid, *target_uuid = target->view.metadata->uuid;
    calve_arena arena = {0};
    const char *own = calve_table_identity(&arena, table), *wanted = calve_table_identity(&arena, target);
    *out = own && wanted && !table->read_only && strcmp(own, wanted) == 0 &&
           (!uuid || !target_uuid || strcmp(uuid, target_uuid) == 0);
    calve_status st = calve_allocated(own ? wanted : NULL, err);
    calve_arena_free(&arena);
    return st;
}
