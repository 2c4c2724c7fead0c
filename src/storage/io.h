/* io.h: the seam to storage. Every failure's message names the path. An io and a file may be used by several
 * threads at once, and a sink by one. */
#ifndef CALVE_STORAGE_IO_H
#define CALVE_STORAGE_IO_H

#include "base/env.h"
#include "base/props.h"

typedef struct calve_io calve_io;
typedef struct calve_file calve_file;
typedef struct calve_sink calve_sink;
typedef struct calve_vendor calve_vendor;

typedef struct calve_range {
    uint64_t offset, size;
} calve_range;

typedef struct calve_file_ops {
    calve_status (*read)(calve_file *file, void *to, uint64_t offset, size_t size, calve_error *err);
    /* Optional: these ranges are about to be read. A failure shows up in the read. */
    void (*prefetch)(calve_file *file, const calve_range *ranges, size_t count);
    void (*close)(calve_file *file);
} calve_file_ops;

struct calve_file {
    const calve_file_ops *ops;
    const char *path;
    uint64_t size; /* the real one */
};

typedef struct calve_sink_ops {
    calve_status (*write)(calve_sink *sink, calve_bytes bytes, calve_error *err);
    /* Optional: copies without passing through memory, or says CALVE_UNSUPPORTED having done nothing. */
    calve_status (*copy)(calve_sink *sink, calve_file *from, calve_range range, calve_error *err);
    calve_status (*finish)(calve_sink *sink, calve_error *err);
    void (*free)(calve_sink *sink); /* removes a file that was not finished */
} calve_sink_ops;

struct calve_sink {
    const calve_sink_ops *ops;
    const char *path;
    uint64_t size; /* written so far */
    /* Set by a writer whose file never changes and will be read back. Finishing may then return early, and
     * leave a failure for the opening or the sync to report. */
    bool may_lag;
};

typedef struct calve_listed {
    const char *path; /* the folder as it was given, then the rest */
    uint64_t size;
    int64_t modified_ms;
    bool is_folder, is_link;
} calve_listed;
typedef calve_status (*calve_list_fn)(void *context, const calve_listed *entry, calve_error *err);

typedef struct calve_io_ops {
    /* CALVE_NOT_FOUND if absent. */
    calve_status (*open)(calve_file **out, calve_io *io, const char *path, calve_error *err);
    /* A file with a new name, in folders that are made as needed. Readable once finished. */
    calve_status (*create)(calve_sink **out, calve_io *io, const char *path, calve_error *err);
    /* Makes finished files durable, and their names too. */
    calve_status (*sync)(calve_io *io, const char *const *paths, size_t count, calve_error *err);
    /* Atomic and durable. Without `replace`, CALVE_EXISTS if the name is taken. CALVE_COMMIT_UNKNOWN if the
     * file may be there; after any other failure it is not. */
    calve_status (*publish)(calve_io *io, const char *path, calve_bytes bytes, bool replace,
                            calve_error *err);
    /* An absent file is no failure. */
    calve_status (*remove)(calve_io *io, const char *const *paths, size_t count, calve_error *err);
    /* Never follows a link below `folder`. An absent folder is empty. */
    calve_status (*list)(calve_io *io, const char *folder, bool recursive, calve_list_fn visit, void *context,
                         calve_error *err);
    void (*free)(calve_io *io);
    /* Optional: this file, which never changes, is about to be opened, perhaps more than once. A failure
     * shows up in the opening. */
    void (*expect)(calve_io *io, const char *path);
} calve_io_ops;

struct calve_io {
    const calve_io_ops *ops;
};

/* Chooses the back end by each path's scheme, and refuses an unknown one by name. It copies `settings`, which
 * may be NULL. */
CALVE_MUST_USE calve_status calve_io_new(calve_io **out, const calve_env *env, const calve_props *settings,
                                         calve_error *err);
/* The same, with keys from a catalog before any others. It takes `vendor`, even on failure. */
CALVE_MUST_USE calve_status calve_io_new_vended(calve_io **out, const calve_env *env,
                                                const calve_props *settings, calve_vendor *vendor,
                                                calve_error *err);
/* A read-only view that finds the paths under `from` under `to`. It takes `inner`, even on failure. */
CALVE_MUST_USE calve_status calve_io_relocate(calve_io **out, calve_io *inner, const char *from,
                                              const char *to, calve_error *err);
void calve_io_free(calve_io *io);

CALVE_MUST_USE calve_status calve_io_open(calve_file **out, calve_io *io, const char *path, calve_error *err);
void calve_io_expect(calve_io *io, const char *path);
CALVE_MUST_USE calve_status calve_io_create(calve_sink **out, calve_io *io, const char *path,
                                            calve_error *err);
CALVE_MUST_USE calve_status calve_io_sync(calve_io *io, const char *const *paths, size_t count,
                                          calve_error *err);
CALVE_MUST_USE calve_status calve_io_publish(calve_io *io, const char *path, calve_bytes bytes, bool replace,
                                             calve_error *err);
CALVE_MUST_USE calve_status calve_io_remove(calve_io *io, const char *const *paths, size_t count,
                                            calve_error *err);
CALVE_MUST_USE calve_status calve_io_list(calve_io *io, const char *folder, bool recursive,
                                          calve_list_fn visit, void *context, calve_error *err);
CALVE_MUST_USE calve_status calve_io_read_all(calve_buf *out, calve_io *io, const char *path,
                                              calve_error *err); /* replaces the contents */

/* A range beyond the end is CALVE_CORRUPT, before anything is allocated. */
CALVE_MUST_USE calve_status calve_file_read(calve_file *file, void *to, uint64_t offset, size_t size,
                                            calve_error *err);
CALVE_MUST_USE calve_status calve_file_read_range(calve_buf *out, calve_file *file, calve_range range,
                                                  calve_error *err); /* replaces the contents */
void calve_file_prefetch(calve_file *file, const calve_range *ranges, size_t count);
void calve_file_close(calve_file *file);
/* Borrows `bytes`. */
CALVE_MUST_USE calve_status calve_file_of_bytes(calve_file **out, const char *name, calve_bytes bytes,
                                                calve_error *err);

CALVE_MUST_USE calve_status calve_sink_write(calve_sink *sink, calve_bytes bytes, calve_error *err);
CALVE_MUST_USE calve_status calve_sink_copy(calve_sink *sink, calve_file *from, calve_range range,
                                            calve_error *err);
CALVE_MUST_USE calve_status calve_sink_finish(calve_sink *sink, calve_error *err);
void calve_sink_free(calve_sink *sink);

#endif
