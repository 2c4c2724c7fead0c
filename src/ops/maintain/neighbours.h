/* neighbours.h: the catalog's other tables, whose files must never be taken for this one's.
 *
 * Only a table's manifests say which files it uses, so all are read: once, and only if a file is about to be
 * deleted. Of each table it remembers the files that lie on another's ground or off its own, which are few.
 */
#ifndef CALVE_OPS_MAINTAIN_NEIGHBOURS_H
#define CALVE_OPS_MAINTAIN_NEIGHBOURS_H

#include "catalog/table.h"

/* Start from zero. */
typedef struct calve_neighbours {
    bool serves_many; /* of the catalog's tables in turn, and so must know the first one too */

    calve_catalog *catalog;
    bool checks_all;   /* and not only the tables whose locations overlap */
    const char *alias; /* the catalog's name for a table that was opened by its path, or NULL */
    bool knows_files;
    int64_t fresh_until_ms;
    calve_arena arena;
    calve_map tables;                                 /* by name */
    calve_map by_uuid, by_location, by_file, unknown; /* to lists of tables */
} calve_neighbours;

/* Reads every table's metadata, unless it has lately. `catalog` may be NULL. The rest need this first, and
 * their answers last until the next question. */
CALVE_MUST_USE calve_status calve_neighbours_meet(calve_neighbours *neighbours, calve_catalog *catalog,
                                                  const calve_table *table, calve_error *err);
void calve_neighbours_free(calve_neighbours *neighbours);

/* The name of another table with the same UUID, as after `register`, or NULL. */
const char *calve_neighbours_twin(const calve_neighbours *neighbours, const calve_table *table);
/* The name of another table with `path` inside one of its locations, or NULL. */
CALVE_MUST_USE calve_status calve_neighbours_owner(const char **out, const calve_neighbours *neighbours,
                                                   const calve_table *table, const char *path,
                                                   calve_error *err);
/* Says which other table reaches this file of `table`'s locations, under any spelling, or gives NULL. */
CALVE_MUST_USE calve_status calve_neighbours_user(const char **reason, calve_neighbours *neighbours,
                                                  const calve_table *table, const char *path,
                                                  calve_error *err);
/* The failure, if any, because of which such a NULL proves nothing. */
calve_status calve_neighbours_blind_spot(const char **reason, const calve_neighbours *neighbours,
                                         const calve_table *table);

#endif
