/* scan.c: a plan as a stream of batches.
 *
 * A file's rows are chosen first, and only then are the projected columns read. A consumer that takes batches
 * in any order gets a file, or a piece of one, on each thread. One that wants them in order gets small files
 * read several at a time, and a large one with its columns spread over the threads. */
#include "scan/scan.h"

#include "scan/foresight.h"

enum { SMALL_FILE_ROWS = 65536, SMALL_FILE_BYTES = 2 << 20, SMALL_FILES_PER_SLOT = 4, PIECES_PER_SLOT = 4 };

/* The chosen rows of a file, or of a piece of it, being read. */
typedef struct {
    calve_open_file file;
    calve_bitset rows;
    calve_entry_reader reader;
} cursor;

typedef struct {
    calve_rows base;
    calve_scan_request request;
    calve_view view;
    calve_plan *plan;
    size_t next_file;
    cursor large;
    calve_column *small; /* the rows of the files from `next_file - small_count` on */
    size_t small_capacity, small_count, small_given;

    size_t whole_files; /* each of the rest is cut into `pieces` */
    unsigned pieces;
    calve_batch_fn consume;
    void *consumer;
} scan;

static void close_cursor(cursor *c) {
    calve_entry_reader_free(&c->reader);
    calve_bitset_free(&c->rows);
    calve_plan_close(&c->file);
}

/* Leaves the reader closed if no row is chosen. */
static calve_status open_cursor(cursor *c, const scan *s, size_t index, unsigned piece, unsigned pieces,
                                calve_pool *pool, calve_error *err) {
    CALVE_TRY(calve_plan_open(&c->file, s->plan, index, err));
    if (!pool) c->file.pieces = 1;
    if (!s->consume)
        calve_foresee_gradually(&c->file, s->request.condition, s->base.schema);
    else if (piece == 0)
        calve_foresee(&c->file, s->request.condition, s->base.schema);
    calve_range range = calve_piece(c->file.datafile->row_count, piece, pieces);
    CALVE_TRY(calve_bitset_init(&c->rows, c->file.datafile->row_count, false, err));
    calve_bitset_fill(&c->rows, range.offset, range.size, true);
    CALVE_TRY(calve_matching_rows(&c->rows, &c->file, s->request.condition, err));
    if (calve_bitset_next(&c->rows, 0, true) == c->rows.size) return CALVE_OK;
    calve_read_request request = {c->file.entry, c->file.datafile, s->base.schema, &c->rows, .pool = pool};
    return calve_entry_reader_open(&c->reader, &request, err);
}

static calve_status advance(calve_column **batch, cursor *c, const scan *s, calve_error *err) {
    *batch = NULL;
    if (!c->reader.reader) return CALVE_OK;
    CALVE_TRY(calve_env_check(s->plan->view.env, err));
    CALVE_TRY(calve_entry_reader_next(&c->reader, err));
    if (c->reader.batch.length) *batch = &c->reader.batch;
    return CALVE_OK;
}

static calve_status feed_piece(void *context, size_t index, unsigned slot, calve_error *err) {
    const scan *s = context;
    cursor c = {0};
    calve_column *batch;
    calve_status st;
    size_t whole = CALVE_MIN(index, s->whole_files), rest = index - whole;
    CALVE_CHECK(open_cursor(&c, s, whole + rest / s->pieces, (unsigned)(rest % s->pieces),
                            index < s->whole_files ? 1 : s->pieces, NULL, err));
    while ((st = advance(&batch, &c, s, err)) == CALVE_OK && batch)
        CALVE_CHECK(s->consume(s->consumer, batch, slot, err));
done:
    close_cursor(&c);
    return st;
}

static bool is_small(const calve_entry *entry) {
    return entry->record_count >= 0 && entry->record_count <= SMALL_FILE_ROWS &&
           entry->file_size <= SMALL_FILE_BYTES;
}

static calve_status plan_once(scan *s, calve_error *err) {
    const calve_scan_request *r = &s->request;
    return s->plan ? CALVE_OK
                   : calve_plan_scan(&s->plan, &s->view, r->snapshot, r->schema, r->condition, err);
}

static calve_status scan_each(calve_rows *rows, calve_batch_fn consume, void *context, calve_error *err) {
    scan *s = (scan *)rows;
    CALVE_TRY(plan_once(s, err));
    const calve_plan *plan = s->plan;
    unsigned slots = calve_pool_slots(plan->view.env->pool);
    s->consume = consume;
    s->consumer = context;
    s->pieces = 1;
    /* The last files are shared, so that the threads end together. Each piece opens its file and reads its
     * deletes, so their number must not grow with the square of the threads. */
    size_t shared = CALVE_MIN(plan->file_count, slots);
    s->whole_files = plan->file_count - shared;
    for (size_t i = s->whole_files; i < plan->file_count; i++)
        if (!is_small(plan->files[i].entry))
            s->pieces = (unsigned)CALVE_MIN(slots, PIECES_PER_SLOT * slots / shared);
    size_t count = s->whole_files + shared * s->pieces;
    return calve_env_run(plan->view.env, "scanning", count, feed_piece, s, err);
}

static calve_status read_small(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    scan *s = context;
    cursor c = {0};
    calve_status st;
    CALVE_CHECK(calve_column_init(&s->small[index], s->base.schema, err));
    CALVE_CHECK(open_cursor(&c, s, s->next_file + index, 0, 1, NULL, err));
    if (!c.reader.reader) goto done;
    CALVE_CHECK(calve_entry_reader_until(&c.reader, c.rows.size, err));
    calve_column_swap(&s->small[index], &c.reader.batch);
done:
    close_cursor(&c);
    return st;
}

static calve_status start_next_files(scan *s, calve_error *err) {
    const calve_plan *plan = s->plan;
    /* They are held whole, and a small file may have wide rows that compress well. */
    enum { GUESSED_ROW_BYTES = 1024 };
    size_t count = 0, room = calve_mem_share() / GUESSED_ROW_BYTES;
    for (; count < s->small_capacity && s->next_file + count < plan->file_count; count++) {
        const calve_entry *entry = plan->files[s->next_file + count].entry;
        if (!is_small(entry) || (size_t)entry->record_count > room) break;
        room -= (size_t)entry->record_count;
    }
    if (!count) return open_cursor(&s->large, s, s->next_file++, 0, 1, plan->view.env->pool, err);
    CALVE_TRY(calve_env_run(plan->view.env, NULL, count, read_small, s, err));
    s->next_file += count;
    s->small_count = count;
    s->small_given = 0;
    return CALVE_OK;
}

static calve_status scan_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    scan *s = (scan *)rows;
    CALVE_TRY(plan_once(s, err));
    for (;;) {
        while (s->small_given < s->small_count) {
            *batch = &s->small[s->small_given++];
            if ((*batch)->length) return CALVE_OK;
        }
        CALVE_TRY(advance(batch, &s->large, s, err));
        if (*batch) return CALVE_OK;
        close_cursor(&s->large);
        if (s->next_file == s->plan->file_count) return CALVE_OK;
        CALVE_TRY(start_next_files(s, err));
    }
}

static void scan_free(calve_rows *rows) {
    scan *s = (scan *)rows;
    close_cursor(&s->large);
    for (size_t i = 0; s->small && i < s->small_capacity; i++) calve_column_free(&s->small[i]);
    calve_free(s->small);
    calve_plan_free(s->plan);
    calve_free(s);
}

calve_status calve_scan_open(calve_rows **out, const calve_view *view, const calve_scan_request *request,
                             calve_error *err) {
    static const calve_rows_ops ops = {scan_next, scan_each, scan_free};
    *out = NULL;
    scan *s = CALVE_NEW(scan, 1);
    CALVE_TRY(calve_allocated(s, err));
    *s = (scan){{&ops, request->projection}, *request, *view};
    s->small_capacity = calve_pool_slots(view->env->pool) * SMALL_FILES_PER_SLOT;
    calve_status st = calve_allocated(s->small = CALVE_NEW(calve_column, s->small_capacity), err);
    if (st == CALVE_OK && !request->is_lazy) st = plan_once(s, err);
    if (st == CALVE_OK)
        *out = &s->base;
    else
        scan_free(&s->base);
    return st;
}
