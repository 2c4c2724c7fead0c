/* router.c: the io that passes each path to the back end for its scheme. */
#include "base/mem.h"
#include "storage/local.h"
#include "storage/path.h"
#include "storage/s3/credentials.h"
#include "storage/s3/s3.h"

typedef struct {
    calve_io base;
    calve_arena arena;
    calve_props settings; /* for the back ends that take any */
    const calve_env *env;
    calve_vendor *vendor;
    calve_io *local;
    pthread_mutex_t lock; /* over `s3`, which is made when a path first needs it */
    calve_io *s3;
} router;

static calve_status route_to_s3(calve_io **out, router *self, const char *path, calve_error *err) {
    pthread_mutex_lock(&self->lock);
    calve_status st =
        self->s3 ? CALVE_OK : calve_s3_new(&self->s3, self->env, &self->settings, self->vendor, err);
    *out = self->s3;
    pthread_mutex_unlock(&self->lock);
    return calve_error_wrap(err, st, "%s", path);
}

static calve_status route(calve_io **out, calve_io *io, const char *path, calve_error *err) {
    *out = ((router *)io)->local;
    if (calve_path_local(path)) return CALVE_OK;
    if (calve_s3_serves(path)) return route_to_s3(out, (router *)io, path, err);
    calve_bytes scheme = calve_path_scheme(path);
    if (calve_bytes_equal(scheme, calve_bytes_of("file")))
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "%s names another host; a local file is spelled file:///path", path);
    return calve_error_set(err, CALVE_UNSUPPORTED, "%s: storage of the scheme \"%.*s\" is not supported",
                           path, CALVE_BYTES_ARG(scheme));
}

/* Routes paths[0], and counts the paths from there on that go the same way. */
static calve_status route_run(calve_io **out, size_t *run, calve_io *io, const char *const *paths,
                              size_t count, calve_error *err) {
    CALVE_TRY(route(out, io, paths[0], err));
    for (*run = 1; *run < count; ++*run) {
        calve_io *next;
        CALVE_TRY(route(&next, io, paths[*run], err));
        if (next != *out) break;
    }
    return CALVE_OK;
}

static calve_status router_open(calve_file **out, calve_io *io, const char *path, calve_error *err) {
    CALVE_TRY(route(&io, io, path, err));
    return io->ops->open(out, io, path, err);
}

static calve_status router_create(calve_sink **out, calve_io *io, const char *path, calve_error *err) {
    CALVE_TRY(route(&io, io, path, err));
    return io->ops->create(out, io, path, err);
}

static calve_status router_sync(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    for (size_t first = 0, run = 0; first < count; first += run) {
        calve_io *to;
        CALVE_TRY(route_run(&to, &run, io, paths + first, count - first, err));
        CALVE_TRY(to->ops->sync(to, paths + first, run, err));
    }
    return CALVE_OK;
}

static calve_status router_publish(calve_io *io, const char *path, calve_bytes bytes, bool replace,
                                   calve_error *err) {
    CALVE_TRY(route(&io, io, path, err));
    return io->ops->publish(io, path, bytes, replace, err);
}

static calve_status router_remove(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    for (size_t first = 0, run = 0; first < count; first += run) {
        calve_io *to;
        CALVE_TRY(route_run(&to, &run, io, paths + first, count - first, err));
        CALVE_TRY(to->ops->remove(to, paths + first, run, err));
    }
    return CALVE_OK;
}

static calve_status router_list(calve_io *io, const char *folder, bool recursive, calve_list_fn visit,
                                void *context, calve_error *err) {
    CALVE_TRY(route(&io, io, folder, err));
    return io->ops->list(io, folder, recursive, visit, context, err);
}

static void router_expect(calve_io *io, const char *path) {
    calve_error ignored;
    if (route(&io, io, path, &ignored) == CALVE_OK) calve_io_expect(io, path);
}

static void router_free(calve_io *io) {
    router *self = (router *)io;
    calve_io_free(self->local);
    calve_io_free(self->s3);
    if (self->vendor) self->vendor->free(self->vendor);
    pthread_mutex_destroy(&self->lock);
    calve_arena_free(&self->arena);
    calve_free(self);
}

calve_status calve_io_new(calve_io **out, const calve_env *env, const calve_props *settings,
                          calve_error *err) {
    return calve_io_new_vended(out, env, settings, NULL, err);
}

calve_status calve_io_new_vended(calve_io **out, const calve_env *env, const calve_props *settings,
                                 calve_vendor *vendor, calve_error *err) {
    static const calve_env plain_env;
    static const calve_io_ops ops = {router_open,   router_create, router_sync, router_publish,
                                     router_remove, router_list,   router_free, router_expect};
    *out = NULL;
    router *self = CALVE_NEW(router, 1);
    if (!self && vendor) vendor->free(vendor);
    CALVE_TRY(calve_allocated(self, err));
    *self =
        (router){{&ops}, .env = env ? env : &plain_env, .vendor = vendor, .lock = PTHREAD_MUTEX_INITIALIZER};
    calve_status st = calve_local_new(&self->local, self->env->pool, err);
    if (st == CALVE_OK && settings) st = calve_props_set_all(&self->settings, &self->arena, settings, err);
    if (st == CALVE_OK)
        *out = &self->base;
    else
        router_free(&self->base);
    return st;
}
