/* version.h: metadata files, for the catalogs that write them themselves. */
#ifndef CALVE_CATALOG_VERSION_H
#define CALVE_CATALOG_VERSION_H

#include "table/metadata.h"

typedef enum calve_version_style {
    CALVE_NOT_A_VERSION,
    CALVE_HADOOP_VERSION, /* v7.metadata.json */
    CALVE_CATALOG_VERSION /* 00007-<uuid>.metadata.json */
} calve_version_style;

/* What a file's name says. `*number` is -1 when it is not a version. */
calve_version_style calve_version_of(int64_t *number, const char *path);
/* The end of the name that write.metadata.compression-codec asks for. */
CALVE_MUST_USE calve_status calve_version_suffix(const char **out, const calve_metadata *metadata,
                                                 calve_error *err);

/* `next` as it will be once stored at `path`, and the bytes to store. Unless `base` is NULL it joins the
 * metadata log as `base_path`. All that can fail is done here, before the swap. */
CALVE_MUST_USE calve_status calve_version_prepare(calve_metadata **out, calve_buf *bytes,
                                                  const calve_env *env, const calve_metadata *next,
                                                  const char *path, const calve_metadata *base,
                                                  const char *base_path, calve_error *err);
/* The place of a file, by its name, in the metadata log. The log's size if it is the current one, else -1. */
ptrdiff_t calve_version_place(const calve_metadata *metadata, const char *path);
/* After the swap: if the table asks for it, deletes the files that left the log, oldest first. It only warns.
 */
void calve_version_retire(const calve_env *env, calve_io *io, const calve_metadata *base,
                          const calve_metadata *stored);

#endif
