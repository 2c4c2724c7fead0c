/* versions.h: table metadata for tests that never look at a data file. */
#ifndef CALVE_TEST_VERSIONS_H
#define CALVE_TEST_VERSIONS_H

#include "table/update.h"

/* JSON written with single quotes, which keeps it readable in C. */
json_t *versions_json(const char *text);
/* Ids 1 to 6: id int NOT NULL, name string, ts timestamp, at struct<x float (7), y float (8)>,
 * tags list<struct<label string (10)> (9)>, scores map<struct<k int (13)> (11), decimal(9,2) (12)>. */
calve_table_definition versions_definition(calve_arena *arena, const char *format_version);
/* Appends the updates that put a new snapshot at the head of a branch. Its timestamp is 1000 times its id. */
void versions_add_snapshot(json_t *updates, const calve_metadata *base, const char *branch, int64_t id);

#endif
