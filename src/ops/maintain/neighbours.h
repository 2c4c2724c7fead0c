/* neighbours.h: the catalog's other tables, whose files must never be taken for this one's. */
#ifndef CALVE_OPS_MAINTAIN_NEIGHBOURS_H
#define CALVE_OPS_MAINTAIN_NEIGHBOURS_H

#include "catalog/table.h"

/* Start from zero. The catalog is read once, at the first question, so one value can serve many tables. */
typedef struct calve_neighbours {
    bool is_loaded;
    calve_arena arena;
    calve_map by_uuid, by_location; /* to lists of names */
} calve_neighbours;

void calve_neighbours_free(calve_neighbours *neighbours);

/* Each gives another table's name, or NULL. A twin has the same UUID, as after `register`, and shares files.
 */
CALVE_MUST_USE calve_status calve_neighbours_twin(const char **out, calve_neighbours *neighbours,
                                                  const calve_table *table, calve_error *err);
/* A table with `path` inside one of its locations. */
CALVE_MUST_USE calve_status calve_neighbours_owner(const char **out, calve_neighbours *neighbours,
                                                   const calve_table *table, const char *path,
                                                   calve_error *err);

#endif
