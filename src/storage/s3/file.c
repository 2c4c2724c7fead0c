/* file.c: an open object: its tail, and the cache for what comes before. */
#include "base/mem.h"
#include "storage/s3/cache.h"
#include "storage/s3/tail.h"

typedef struct s3_file {
    calve_file base;
    calve_s3_tail *tail;
    uint64_t tail_offset;
    calve_s3_object *object;
} s3_file;

static calve_status s3_read(calve_file *file, void *to, uint64_t offset, size_t size, calve_error *err) {
    const s3_file *f = (s3_file *)file;
    size_t before = offset < f->tail_offset ? CALVE_MIN(size, f->tail_offset - offset) : 0;
    if (size > before)
        memcpy((uint8_t *)to + before, f->tail->response.body.data + (offset + before - f->tail_offset),
               size - before);
    return before ? calve_s3_object_read(f->object, to, (calve_range){offset, before}, err) : CALVE_OK;
}

static void s3_prefetch(calve_file *file, const calve_range *ranges, size_t count) {
    const s3_file *f = (s3_file *)file;
    if (f->object) calve_s3_object_prefetch(f->object, ranges, count);
}

static void s3_close(calve_file *file) {
    s3_file *f = (s3_file *)file;
    calve_s3_object_release(f->object);
    calve_s3_tail_release(f->tail);
    calve_free(f);
}

static calve_status start_file(s3_file *f, calve_s3 *s3, const char *path, calve_error *err) {
    CALVE_TRY(calve_s3_tail_hold(&f->tail, s3, path, err));
    const calve_s3_tail *t = f->tail;
    f->base.path = t->path;
    f->base.size = t->size;
    f->tail_offset = t->size - t->response.body.size;
    if (!f->tail_offset) return CALVE_OK;
    const char *etag = calve_http_header(&t->response, "etag");
    return calve_s3_object_hold(&f->object, s3->cache, path, etag ? etag : "", t->size, f->tail_offset, err);
}

calve_status calve_s3_open(calve_file **out, calve_io *io, const char *path, calve_error *err) {
    static const calve_file_ops ops = {s3_read, s3_prefetch, s3_close};
    s3_file *f = CALVE_NEW(s3_file, 1);
    CALVE_TRY(calve_allocated(f, err));
    f->base.ops = &ops;
    calve_status st = start_file(f, (calve_s3 *)io, path, err);
    if (st == CALVE_OK)
        *out = &f->base;
    else
        s3_close(&f->base);
    return calve_error_wrap(err, st, "cannot open %s", path);
}
