/* purge.h: the one way to delete a table's files from storage.
 *
 * A file goes only if it lies strictly inside one of the table's own locations, with no symbolic link on the
 * way down from there. Which files the table no longer needs is for the caller to prove. */
#ifndef CALVE_OPS_PURGE_H
#define CALVE_OPS_PURGE_H

#include "catalog/table.h"

enum { CALVE_MAX_LOCATIONS = 5 };

/* One thread uses it. */
typedef struct calve_purge {
    const calve_env *env;
    calve_io *io;
    /* In normal form: the table's location, then any that write.data.path and its like name. */
    const char *locations[CALVE_MAX_LOCATIONS];
    size_t location_count;
    int64_t removed, kept; /* files so far */
    calve_arena arena;
} calve_purge;

/* CALVE_DENIED if the table is read-only, if gc.enabled is false, or if its metadata file lies outside its
 * locations, as a registered copy's does: the files would then be the original's. Free `*out` even then. */
CALVE_MUST_USE calve_status calve_purge_init(calve_purge *out, const calve_table *table, calve_error *err);
void calve_purge_free(calve_purge *purge);

/* Sets `*reason` to why this file must stay, or to NULL. It deletes nothing, so it serves a dry run. */
CALVE_MUST_USE calve_status calve_purge_check(const char **reason, const calve_purge *purge, const char *path,
                                              calve_error *err);
/* Deletes those that pass the check, and warns of the others. */
CALVE_MUST_USE calve_status calve_purge_remove(calve_purge *purge, const char *const *paths, size_t count,
                                               calve_error *err);
/* Removes a local folder if it is empty and passes the check, and otherwise does nothing. */
CALVE_MUST_USE calve_status calve_purge_remove_folder(const calve_purge *purge, const char *path,
                                                      calve_error *err);

#endif
