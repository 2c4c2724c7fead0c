/* tail.c: see tail.h. A tail stays in the store's list until its upload has ended, so whoever must wait for
 * uploads finds them all there. */
#include "storage/s3/tail.h"

#include <stdio.h>

#include "base/mem.h"
#include "storage/s3/cache.h"

enum { TAIL_BYTES = 256 << 10, MAX_KEPT = 64 };

typedef calve_s3_tail tail;

static tail *new_tail(calve_s3 *s3, const char *path) {
    size_t size = strlen(path) + 1;
    tail *t = calve_calloc(1, sizeof *t + size);
    if (!t) return NULL;
    t->s3 = s3;
    t->holders = 1;
    memcpy(t->path, path, size);
    return t;
}

void calve_s3_tail_release(tail *t) {
    if (!t || --t->holders) return;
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

static calve_status upload(tail *t, calve_error *err) {
    calve_s3 *s3 = t->s3;
    calve_status st = calve_s3_put(&(bool){false}, s3, t->path, calve_buf_view(&t->unsent), err);
    calve_buf_free(&t->unsent);
    pthread_mutex_lock(&s3->lock);
    if (st != CALVE_OK && s3->late_status == CALVE_OK)
        s3->late_status = calve_error_set(&s3->late_error, st, "cannot write %s: %s", t->path, err->message);
    t->is_unsent = false;
    pthread_mutex_unlock(&s3->lock);
    return st;
}

static void run_ahead(calve_job *job) {
    tail *t = (tail *)job;
    calve_error ignored;
    t->status = t->is_unsent ? upload(t, &ignored) : CALVE_OK;
    if (t->status == CALVE_OK) t->status = fetch_tail(t, &ignored);
}

/* The lock is held for these three. */
static tail *find(calve_s3 *s3, const char *path) {
    tail *t = TAILQ_FIRST(&s3->tails);
    while (t && strcmp(t->path, path) != 0) t = TAILQ_NEXT(t, link);
    return t;
}

/* The oldest that has served, or else the oldest. */
static tail *take_spare(calve_s3 *s3) {
    tail *t, *spare = NULL;
    TAILQ_FOREACH(t, &s3->tails, link) {
        if (!t->is_unsent && (!spare || t->was_opened > spare->was_opened)) spare = t;
    }
    if (!spare) return NULL;
    TAILQ_REMOVE(&s3->tails, spare, link);
    s3->tail_count--;
    return spare;
}

static bool has_room(calve_s3 *s3, tail **evicted) {
    size_t most = CALVE_MIN(calve_s3_budget() / 4 / TAIL_BYTES, (size_t)MAX_KEPT);
    return s3->tail_count < most || (*evicted = take_spare(s3));
}

static bool start(calve_s3 *s3, const char *path, calve_buf *unsent) {
    tail *evicted = NULL;
    pthread_mutex_lock(&s3->lock);
    tail *t = !find(s3, path) && has_room(s3, &evicted) ? new_tail(s3, path) : NULL;
    if (t && unsent) {
        t->unsent = *unsent;
        t->is_unsent = true;
        *unsent = (calve_buf){0};
    }
    if (t) {
        TAILQ_INSERT_TAIL(&s3->tails, t, link);
        s3->tail_count++;
        t->job.run = run_ahead;
        calve_job_start(s3->crew, &t->job);
    }
    pthread_mutex_unlock(&s3->lock);
    calve_s3_tail_release(evicted);
    return t != NULL;
}

void calve_s3_expect(calve_io *io, const char *path) {
    start((calve_s3 *)io, path, NULL);
}

bool calve_s3_write_behind(calve_s3 *s3, const char *path, calve_buf *bytes) {
    return bytes->size <= TAIL_BYTES && start(s3, path, bytes);
}

static calve_status check_uploads(calve_s3 *s3, calve_error *err) {
    pthread_mutex_lock(&s3->lock);
    calve_status st = s3->late_status;
    if (st != CALVE_OK) calve_error_set(err, st, "%s", s3->late_error.message);
    pthread_mutex_unlock(&s3->lock);
    return st;
}

calve_status calve_s3_tail_hold(tail **out, calve_s3 *s3, const char *path, calve_error *err) {
    *out = NULL;
    pthread_mutex_lock(&s3->lock);
    tail *t = find(s3, path);
    if (t) {
        t->holders++;
        t->was_opened = true;
    }
    pthread_mutex_unlock(&s3->lock);
    if (t) calve_job_wait(s3->crew, &t->job);
    if (t && t->status == CALVE_OK) {
        *out = t;
        return CALVE_OK;
    }
    calve_s3_tail_release(t);
    if (t) CALVE_TRY(check_uploads(s3, err));
    CALVE_TRY(calve_allocated(*out = new_tail(s3, path), err));
    return fetch_tail(*out, err);
}

static void wait_for_uploads(calve_s3 *s3) {
    for (;;) {
        pthread_mutex_lock(&s3->lock);
        tail *t = TAILQ_FIRST(&s3->tails);
        while (t && !t->is_unsent) t = TAILQ_NEXT(t, link);
        if (t) t->holders++;
        pthread_mutex_unlock(&s3->lock);
        if (!t) return;
        calve_job_wait(s3->crew, &t->job);
        calve_s3_tail_release(t);
    }
}

calve_status calve_s3_catch_up(calve_s3 *s3, calve_error *err) {
    wait_for_uploads(s3);
    return check_uploads(s3, err);
}

void calve_s3_forget(calve_s3 *s3) {
    wait_for_uploads(s3);
    for (;;) {
        pthread_mutex_lock(&s3->lock);
        tail *t = take_spare(s3);
        pthread_mutex_unlock(&s3->lock);
        if (!t) return;
        calve_s3_tail_release(t);
    }
}
