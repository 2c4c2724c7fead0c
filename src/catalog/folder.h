/* folder.h: a table that is found by its folder alone. */
#ifndef CALVE_CATALOG_FOLDER_H
#define CALVE_CATALOG_FOLDER_H

#include "table/metadata.h"

/* Whether the folder holds any version of a table, in either style of naming. */
CALVE_MUST_USE calve_status calve_folder_has_table(bool *out, calve_io *io, const char *folder,
                                                   calve_error *err);
/* Whether it has versions in the Hadoop style alone, so that nothing but the folder names its table. */
CALVE_MUST_USE calve_status calve_folder_is_table(bool *out, calve_io *io, const char *folder,
                                                  calve_error *err);
/* The newest version. CALVE_NOT_FOUND means that there is none. */
CALVE_MUST_USE calve_status calve_folder_load(calve_metadata **out, const calve_env *env, calve_io *io,
                                              const char *folder, calve_error *err);
/* Publishes the next vN.metadata.json in the table's location, with the outcomes of calve_catalog_ops.commit.
 * On failure the caller still frees `*out`. */
CALVE_MUST_USE calve_status calve_folder_commit(calve_metadata **out, const calve_env *env, calve_io *io,
                                                const calve_metadata *base, const calve_metadata *next,
                                                calve_error *err);

/* Both see through symbolic links and spellings. The second asks whether the file is directly in the folder.
 */
CALVE_MUST_USE calve_status calve_same_folder(bool *out, calve_arena *arena, const char *a, const char *b,
                                              calve_error *err);
CALVE_MUST_USE calve_status calve_folder_holds(bool *out, calve_arena *arena, const char *folder,
                                               const char *file, calve_error *err);

#endif
