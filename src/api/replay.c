/* replay.c: batches are numbered as the stream gives them, and a reader is the number that it wants next. No
 * reader ever skips a batch: one that is gone is an error. */
#include "api/replay.h"

#include <pthread.h>

#include "base/mem.h"
#include "base/vec.h"
#include "storage/spill.h"

enum { KEPT_ROWS = 10000 };

struct calve_replay {
    atomic_size_t references;
    const calve_env *env;
    bool spool;
    void (*on_free)(void *owner);
    void *owner;
    calve_rows *rows;

    pthread_mutex_t lock; /* for the rest */
    CALVE_VEC(calve_column) kept;
    size_t kept_bytes, copied_bytes;
    calve_spill *spill;
    uint64_t batch_count, row_count;
    bool ended;
    calve_status status;
    calve_error failure;
};

typedef struct {
    calve_rows base;
    calve_replay *replay;
    uint64_t next, spill_position;
    calve_column batch;
} reader;

calve_status calve_replay_new(calve_replay **out, const calve_env *env, bool spool,
                              void (*on_free)(void *owner), void *owner, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_replay, 1), err));
    **out = (calve_replay){.references = 1, .env = env, .spool = spool, .on_free = on_free, .owner = owner};
    pthread_mutex_init(&(*out)->lock, NULL);
    return CALVE_OK;
}

void calve_replay_attach(calve_replay *replay, calve_rows *rows) {
    replay->rows = rows;
}

void calve_replay_release(calve_replay *replay) {
    if (!replay || --replay->references) return;
    for (size_t i = 0; i < replay->kept.count; i++) calve_column_free(&replay->kept.items[i]);
    CALVE_VEC_FREE(&replay->kept);
    calve_spill_close(replay->spill);
    calve_rows_free(replay->rows);
    if (replay->on_free) replay->on_free(replay->owner);
    pthread_mutex_destroy(&replay->lock);
    calve_free(replay);
}

const calve_type *calve_replay_schema(const calve_replay *replay) {
    static const calve_type no_columns = {.kind = CALVE_STRUCT};
    return replay->rows ? replay->rows->schema : &no_columns;
}

/* Holding lent values costs nothing if the caller has them all anyway. But a stream does not say so, and may
 * be far larger than memory. */
static bool has_room(calve_replay *replay, const calve_column *batch) {
    size_t size = calve_column_size(batch);
    replay->kept_bytes += size;
    replay->copied_bytes += size - calve_column_lent(batch);
    return !replay->spill && replay->kept_bytes <= calve_mem_share() &&
           replay->copied_bytes <= calve_mem_share() / 4;
}

static calve_status remember(calve_replay *replay, const calve_column *batch, calve_error *err) {
    if (replay->spool ? has_room(replay, batch) : replay->row_count < KEPT_ROWS) {
        CALVE_TRY(CALVE_VEC_PUSH(&replay->kept, (calve_column){0}, err));
        calve_column *copy = &replay->kept.items[replay->kept.count - 1];
        CALVE_TRY(calve_column_init(copy, replay->rows->schema, err));
        return calve_column_share(copy, batch, err);
    }
    if (!replay->spool) return CALVE_OK;
    if (!replay->spill) CALVE_TRY(calve_spill_open(&replay->spill, replay->env, err));
    return calve_spill_write(NULL, replay->spill, batch, err);
}

/* Takes the stream's next batch, or NULL. Called with the lock held. */
static calve_status pull(calve_column **batch, calve_replay *replay, calve_error *err) {
    *batch = NULL;
    if (replay->status == CALVE_OK && replay->rows && !replay->ended) {
        calve_status st = calve_rows_next(batch, replay->rows, &replay->failure);
        if (st == CALVE_OK && *batch) st = remember(replay, *batch, &replay->failure);
        replay->status = st;
        replay->ended = !*batch;
    }
    if (replay->status != CALVE_OK)
        return calve_error_set(err, replay->status, "%s", replay->failure.message);
    if (*batch) {
        replay->batch_count++;
        replay->row_count += (*batch)->length;
    }
    return CALVE_OK;
}

static calve_status advance(reader *self, calve_error *err) {
    calve_replay *replay = self->replay;
    calve_column_clear(&self->batch);
    if (self->next == replay->batch_count) {
        calve_column *fresh;
        CALVE_TRY(pull(&fresh, replay, err));
        if (fresh) calve_column_swap(&self->batch, fresh);
        if (replay->spill) self->spill_position = calve_spill_size(replay->spill);
        return CALVE_OK;
    }
    if (self->next < replay->kept.count)
        return calve_column_share(&self->batch, &replay->kept.items[self->next], err);
    if (replay->spill) return calve_spill_read(&self->batch, replay->spill, &self->spill_position, err);
    if (replay->status != CALVE_OK)
        return calve_error_set(err, replay->status, "%s", replay->failure.message);
    return calve_error_set(
        err, CALVE_USAGE, "the rows of this result after the first %d were already read; run the query again",
        KEPT_ROWS);
}

static calve_status reader_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    reader *self = (reader *)rows;
    pthread_mutex_lock(&self->replay->lock);
    calve_status st = advance(self, err);
    pthread_mutex_unlock(&self->replay->lock);
    if (st != CALVE_OK || !self->batch.length) return st;
    self->next++;
    *batch = &self->batch;
    return CALVE_OK;
}

static void reader_free(calve_rows *rows) {
    reader *self = (reader *)rows;
    calve_column_free(&self->batch);
    calve_replay_release(self->replay);
    calve_free(self);
}

calve_status calve_replay_open(calve_rows **out, calve_replay *replay, calve_error *err) {
    static const calve_rows_ops ops = {.next = reader_next, .free = reader_free};
    reader *self = CALVE_NEW(reader, 1);
    *out = NULL;
    CALVE_TRY(calve_allocated(self, err));
    replay->references++;
    *self = (reader){.base = {&ops, calve_replay_schema(replay)}, .replay = replay};
    calve_status st = calve_column_init(&self->batch, self->base.schema, err);
    if (st == CALVE_OK)
        *out = &self->base;
    else
        reader_free(&self->base);
    return st;
}

calve_status calve_replay_finish(uint64_t *row_count, calve_replay *replay, calve_error *err) {
    calve_column *batch;
    calve_status st;
    pthread_mutex_lock(&replay->lock);
    do st = pull(&batch, replay, err);
    while (st == CALVE_OK && batch);
    *row_count = replay->row_count;
    pthread_mutex_unlock(&replay->lock);
    return st;
}
