/* purge.h: the one way to delete a table's files from storage.
 *
 * A file goes only if it lies strictly inside one of the table's own locations, with no symbolic link on the
 * way down from there. That those are its own, and which files it no longer needs, is for the caller to
 * prove. */
#ifndef CALVE_OPS_PURGE_H
#define CALVE_OPS_PURGE_H

#include "catalog/table.h"

enum { CALVE_MAX_LOCATIONS = 5 };

/* In normal form: a table's location, then any that write.data.path and its like name. */
typedef struct calve_locations {
    const char *items[CALVE_MAX_LOCATIONS];
    size_t count;
} calve_locations;

CALVE_MUST_USE calve_status calve_locations_of(calve_locations *out, calve_arena *arena,
                                               const calve_metadata *metadata, calve_error *err);

/* One thread uses it. */
typedef struct calve_purge {
    const calve_env *env;
    calve_io *io;
    calve_locations locations;
    calve_arena arena;
} calve_purge;

/* CALVE_DENIED if the table is read-only, if gc.enabled is false, or if its metadata file lies outside its
 * locations, as a registered copy's does: the files would then be the original's. Free `*out` even then. */
CALVE_MUST_USE calve_status calve_purge_init(calve_purge *out, const calve_table *table, calve_error *err);
void calve_purge_free(calve_purge *purge);

/* Sets `*reason` to why this file must stay, or to NULL. It deletes nothing, so it serves a dry run. */
CALVE_MUST_USE calve_status calve_purge_check(const char **reason, const calve_purge *purge, const char *path,
                                              calve_error *err);
/* Checks each again, since a link may have appeared, and deletes it or warns that it stays. */
CALVE_MUST_USE calve_status calve_purge_remove(const calve_purge *purge, const char *const *paths,
                                               size_t count, calve_error *err);
/* Removes a local folder if it is empty and passes the check, and otherwise does nothing. */
CALVE_MUST_USE calve_status calve_purge_remove_folder(const calve_purge *purge, const char *path,
                                                      calve_error *err);

#endif
