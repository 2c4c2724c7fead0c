/* file.c: opening an object. One request for its last bytes gives its size, a Parquet file's footer, and all
 * of a small file. */
#include <stdio.h>

#include "base/mem.h"
#include "storage/s3/cache.h"

enum { TAIL_BYTES = 256 << 10, MAX_EXPECTED = 64 };

typedef struct calve_s3_tail {
    calve_job job;
    calve_s3 *s3;
    calve_status status;
    uint64_t size; /* the object's */
    calve_http_response response;
    TAILQ_ENTRY(calve_s3_tail) link;
    char path[];
} tail;

typedef struct s3_file {
    calve_file base;
    tail *tail;
    uint64_t tail_offset;
    calve_s3_object *object; /* for what comes before the tail */
} s3_file;

static tail *new_tail(calve_s3 *s3, const char *path) {
    size_t size = strlen(path) + 1;
    tail *t = calve_calloc(1, sizeof *t + size);
    if (!t) return NULL;
    t->s3 = s3;
    memcpy(t->path, path, size);
    return t;
}

static void free_tail(tail *t) {
    if (!t) return;
    calve_job_stop(t->s3->crew, &t->job);
    calve_http_response_free(&t->response);
    calve_free(t);
}

static calve_status fetch_tail(tail *t, calve_error *err) {
    calve_s3_call call = {t->path, {"GET", .unwanted = &t->job.unwanted}, .response = t->response};
    char text[32];
    snprintf(text, sizeof text, "bytes=-%d", TAIL_BYTES);
    calve_range given = {0};
    calve_status st;
    CALVE_CHECK(calve_props_set(&call.request.headers, &call.arena, "range", text, err));
    CALVE_CHECK(calve_s3_add_headers(&call, &t->s3->options.key_headers, err));
    st = calve_s3_send(&call, t->s3, err);
    if (call.response.status == 416) { /* an empty object has no last bytes */
        calve_buf_clear(&call.response.body);
        st = CALVE_OK;
    }
    t->size = call.response.body.size;
    if (st != CALVE_OK || call.response.status != 206 || !t->size) goto done;
    CALVE_CHECK(calve_s3_content_range(&given, &t->size, &call.response, err));
    if (given.size != call.response.body.size || given.offset + given.size != t->size)
        st = calve_error_set(err, CALVE_IO, "the store answered with another range");
done:
    t->response = call.response;
    call.response = (calve_http_response){0};
    calve_s3_call_free(&call);
    return st;
}

static void fetch_expected(calve_job *job) {
    calve_error ignored;
    ((tail *)job)->status = fetch_tail((tail *)job, &ignored);
}

/* The lock is held. A NULL `path` finds the oldest. */
static tail *find_expected(calve_s3 *s3, const char *path) {
    tail *t = TAILQ_FIRST(&s3->tails);
    while (t && path && strcmp(t->path, path) != 0) t = TAILQ_NEXT(t, link);
    return t;
}

static tail *take_expected(calve_s3 *s3, const char *path) {
    pthread_mutex_lock(&s3->lock);
    tail *t = find_expected(s3, path);
    if (t) {
        TAILQ_REMOVE(&s3->tails, t, link);
        s3->tail_count--;
    }
    pthread_mutex_unlock(&s3->lock);
    return t;
}

void calve_s3_expect(calve_io *io, const char *path) {
    calve_s3 *s3 = (calve_s3 *)io;
    size_t most = CALVE_MIN(calve_s3_budget() / 4 / TAIL_BYTES, (size_t)MAX_EXPECTED);
    pthread_mutex_lock(&s3->lock);
    tail *t = most && !find_expected(s3, path) ? new_tail(s3, path) : NULL;
    if (t) {
        TAILQ_INSERT_TAIL(&s3->tails, t, link);
        s3->tail_count++;
        t->job.run = fetch_expected;
        calve_job_start(s3->crew, &t->job);
    }
    bool is_full = s3->tail_count > most;
    pthread_mutex_unlock(&s3->lock);
    if (is_full) free_tail(take_expected(s3, NULL));
}

void calve_s3_forget(calve_s3 *s3) {
    for (tail *t; (t = take_expected(s3, NULL));) free_tail(t);
}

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
    free_tail(f->tail);
    calve_free(f);
}

static calve_status start_file(s3_file *f, calve_s3 *s3, const char *path, calve_error *err) {
    tail *t = f->tail = take_expected(s3, path);
    if (t) calve_job_wait(s3->crew, &t->job);
    if (!t || t->status != CALVE_OK) {
        if (!t) CALVE_TRY(calve_allocated(t = f->tail = new_tail(s3, path), err));
        CALVE_TRY(fetch_tail(t, err));
    }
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
