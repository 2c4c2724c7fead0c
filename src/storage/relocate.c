/* relocate.c: reads a table that was copied elsewhere, whose metadata still names the old place. */
#include "base/mem.h"
#include "storage/io.h"
#include "storage/path.h"

typedef struct {
    calve_io base;
    calve_io *inner;
    calve_arena arena;
    const char *from, *to; /* `from` is in normal form, since writers spell one place in several ways */
} relocation;

static calve_status translate(const char **out, calve_arena *arena, const relocation *self, const char *path,
                              calve_error *err) {
    const char *normal;
    CALVE_TRY(calve_path_normal(&normal, arena, path, err));
    *out = path;
    if (strcmp(normal, self->from) != 0 && !calve_path_is_inside(normal, self->from)) return CALVE_OK;
    const char *rest = normal + strlen(self->from);
    *out = calve_arena_printf(arena, "%s%s%s", self->to, *rest && *rest != '/' ? "/" : "", rest);
    return calve_allocated(*out, err);
}

static calve_status relocated_open(calve_file **out, calve_io *io, const char *path, calve_error *err) {
    relocation *self = (relocation *)io;
    calve_arena arena = {0};
    calve_status st = translate(&path, &arena, self, path, err);
    if (st == CALVE_OK) st = self->inner->ops->open(out, self->inner, path, err);
    calve_arena_free(&arena);
    return st;
}

typedef struct {
    const char *asked, *listed;
    calve_list_fn visit;
    void *context;
} listing;

/* Entries are reported under the folder that the caller named. */
static calve_status visit_as_asked(void *context, const calve_listed *entry, calve_error *err) {
    const listing *list = context;
    const char *rest = entry->path + strlen(list->listed);
    size_t size = strlen(list->asked);
    char *path = calve_format("%s%s%s", list->asked, size && list->asked[size - 1] == '/' ? "" : "/",
                              rest + (*rest == '/'));
    CALVE_TRY(calve_allocated(path, err));
    calve_listed renamed = *entry;
    renamed.path = path;
    calve_status st = list->visit(list->context, &renamed, err);
    calve_free(path);
    return st;
}

static calve_status relocated_list(calve_io *io, const char *folder, bool recursive, calve_list_fn visit,
                                   void *context, calve_error *err) {
    relocation *self = (relocation *)io;
    calve_arena arena = {0};
    listing list = {.asked = folder, .visit = visit, .context = context};
    calve_status st = translate(&list.listed, &arena, self, folder, err);
    if (st == CALVE_OK)
        st = self->inner->ops->list(self->inner, list.listed, recursive, visit_as_asked, &list, err);
    calve_arena_free(&arena);
    return st;
}

static calve_status refuse(const char *path, calve_error *err) {
    return calve_error_set(err, CALVE_DENIED, "cannot change %s: a relocated table is read-only", path);
}

static calve_status refuse_create(calve_sink **out, calve_io *io, const char *path, calve_error *err) {
    (void)out, (void)io;
    return refuse(path, err);
}

static calve_status refuse_paths(calve_io *io, const char *const *paths, size_t count, calve_error *err) {
    (void)io, (void)count;
    return refuse(paths[0], err);
}

static calve_status refuse_publish(calve_io *io, const char *path, calve_bytes bytes, bool replace,
                                   calve_error *err) {
    (void)io, (void)bytes, (void)replace;
    return refuse(path, err);
}

static void relocated_free(calve_io *io) {
    relocation *self = (relocation *)io;
    calve_io_free(self->inner);
    calve_arena_free(&self->arena);
    calve_free(self);
}

calve_status calve_io_relocate(calve_io **out, calve_io *inner, const char *from, const char *to,
                               calve_error *err) {
    static const calve_io_ops ops = {relocated_open, refuse_create,  refuse_paths,  refuse_publish,
                                     refuse_paths,   relocated_list, relocated_free};
    *out = NULL;
    relocation *self = CALVE_NEW(relocation, 1);
    if (!self) {
        calve_io_free(inner);
        return calve_error_nomem(err);
    }
    *self = (relocation){.base.ops = &ops, .inner = inner};
    calve_status st = calve_path_normal(&self->from, &self->arena, from, err);
    if (st == CALVE_OK) st = calve_path_absolute(&self->to, &self->arena, to, err);
    if (st == CALVE_OK)
        *out = &self->base;
    else
        relocated_free(&self->base);
    return st;
}
