/* outlet.c: a lane for each thread, of which a writer takes the first that is free. */
#include "commit/outlet.h"

enum { WORTH_A_FILE_BYTES = 8 << 20 };

typedef struct {
    calve_outlet *outlet;
    pthread_mutex_t lock;
    calve_table_writer *writer;
    calve_column waiting;
    calve_tally new_rows;
} lane;

struct calve_outlet {
    calve_txn *txn;
    calve_change *change;
    size_t lane_count;
    lane lanes[];
};

calve_status calve_outlet_new(calve_outlet **out, calve_txn *txn, calve_change *change, calve_error *err) {
    size_t count = calve_pool_slots(txn->view.env->pool);
    calve_outlet *outlet = *out = calve_calloc(1, sizeof *outlet + count * sizeof(lane));
    CALVE_TRY(calve_allocated(outlet, err));
    *outlet = (calve_outlet){txn, change, count};
    for (size_t i = 0; i < count; i++) {
        pthread_mutex_init(&outlet->lanes[i].lock, NULL);
        outlet->lanes[i].outlet = outlet;
        outlet->lanes[i].new_rows.keeps_sample = true;
    }
    return CALVE_OK;
}

void calve_outlet_free(calve_outlet *outlet) {
    for (size_t i = 0; outlet && i < outlet->lane_count; i++) {
        lane *l = &outlet->lanes[i];
        calve_table_writer_free(l->writer);
        calve_column_free(&l->waiting);
        calve_tally_free(&l->new_rows);
        pthread_mutex_destroy(&l->lock);
    }
    calve_free(outlet);
}

static calve_status write_through(calve_outlet *outlet, lane *l, const calve_column *batch,
                                  calve_error *err) {
    if (!l->writer) CALVE_TRY(calve_table_writer_open(&l->writer, outlet->txn, outlet->change, NULL, err));
    return calve_table_writer_write(l->writer, batch, err);
}

static calve_status write_in_lane(void *context, const calve_column *batch, calve_error *err) {
    lane *l = context;
    calve_outlet *outlet = l->outlet;
    if (l->writer || l == outlet->lanes) return write_through(outlet, l, batch, err);
    if (!l->waiting.type) CALVE_TRY(calve_column_init(&l->waiting, outlet->change->stored, err));
    CALVE_TRY(calve_column_append_range(&l->waiting, batch, 0, batch->length, err));
    if (calve_column_size(&l->waiting) <
        CALVE_MIN(calve_mem_share() / outlet->lane_count, (size_t)WORTH_A_FILE_BYTES))
        return CALVE_OK;
    CALVE_TRY(write_through(outlet, l, &l->waiting, err));
    calve_column_free(&l->waiting);
    return CALVE_OK;
}

calve_status calve_outlet_write(calve_outlet *outlet, const calve_column *batch, bool is_new,
                                calve_error *err) {
    if (!batch->length) return CALVE_OK;
    lane *l = outlet->lanes, *last = l + outlet->lane_count - 1;
    while (l < last && pthread_mutex_trylock(&l->lock) != 0) l++;
    if (l == last) pthread_mutex_lock(&l->lock);
    calve_status st = is_new ? calve_tally_add_beside(&l->new_rows, batch, outlet->txn->view.env->pool,
                                                      write_in_lane, l, err)
                             : write_in_lane(l, batch, err);
    pthread_mutex_unlock(&l->lock);
    return st;
}

static calve_status finish_lane(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    lane *l = &((calve_outlet *)context)->lanes[index];
    return l->writer ? calve_table_writer_finish(l->writer, err) : CALVE_OK;
}

calve_status calve_outlet_finish(calve_outlet *outlet, calve_error *err) {
    size_t writers = 0;
    for (size_t i = 0; i < outlet->lane_count; i++) {
        lane *l = &outlet->lanes[i];
        if (l->waiting.length) CALVE_TRY(write_through(outlet, outlet->lanes, &l->waiting, err));
        CALVE_TRY(calve_tally_merge(&outlet->change->new_rows, &l->new_rows, err));
        if (l->writer || i == 0) writers = i + 1;
    }
    return calve_pool_run(outlet->txn->view.env->pool, writers, finish_lane, outlet, err);
}
