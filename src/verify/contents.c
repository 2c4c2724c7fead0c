/* contents.c: files that were written row by row hold, between them, the survivors of the files that they
 * replace and the statement's new rows. Rows move freely among files, so the two sides are compared as
 * tallies. */
#include "verify/contents.h"

#include "table/keys.h"
#include "verify/claims.h"
#include "verify/show.h"

typedef struct {
    calve_batch_fn visit;
    void *context;
} relay;

static calve_status relay_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    const relay *to = context;
    return to->visit(to->context, &reader->batch, 0, err);
}

calve_status calve_feed_file(const calve_view *view, const calve_entry *entry, const calve_type *projection,
                             const calve_bitset *rows, calve_batch_fn visit, void *context,
                             calve_error *err) {
    if (rows && calve_bitset_next(rows, 0, true) == rows->size) return CALVE_OK;
    calve_arena arena = {0};
    calve_read_request request = {entry, .projection = projection, .rows = rows, .pool = view->env->pool};
    calve_status st = calve_view_open(&request.datafile, &arena, view, entry, projection, err);
    if (st == CALVE_OK) st = calve_read_each(view->env, &request, relay_batch, &(relay){visit, context}, err);
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    return st;
}

/* One file to read, and what it came to. */
typedef struct {
    const calve_change *change;
    const calve_entry *entry;
    const calve_touch *touch; /* NULL for a new file */
    const calve_bitset *kept;
    CALVE_VEC(size_t) sources; /* of a spliced file: its touches */
    calve_tally tally;
    calve_claims claims;
} item;

typedef struct {
    const calve_change *change;
    const calve_bitset *kept;
    calve_verify_level level;
    CALVE_VEC(item) items;
} inventory;

static calve_status check_claims(void *context, const calve_column *batch, calve_error *err) {
    item *it = context;
    return calve_claims_check(&it->claims, it->change->view.metadata, it->entry, batch, err);
}

static calve_status tally_batch(void *context, calve_column *batch, unsigned slot, calve_error *err) {
    (void)slot;
    item *it = context;
    if (it->touch) return calve_tally_add(&it->tally, batch, err);
    return calve_tally_add_beside(&it->tally, batch, it->change->view.env->pool, check_claims, it, err);
}

/* Ranges of one new file's rows, each read into an item of its own. */
typedef struct {
    calve_read_request request;
    item *parts;
    size_t count;
} division;

static calve_status tally_alone(void *context, calve_entry_reader *reader, calve_error *err) {
    CALVE_TRY(check_claims(context, &reader->batch, err));
    return calve_tally_add(&((item *)context)->tally, &reader->batch, err);
}

static calve_status read_part(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const division *d = context;
    calve_read_request request = d->request;
    uint64_t total = request.datafile->row_count, first = total * index / d->count;
    calve_bitset rows = {0};
    CALVE_TRY(calve_bitset_init(&rows, total, false, err));
    calve_bitset_fill(&rows, first, total * (index + 1) / d->count - first, true);
    request.rows = &rows;
    item *part = &d->parts[index];
    calve_status st = calve_read_each(part->change->view.env, &request, tally_alone, part, err);
    calve_bitset_free(&rows);
    return st;
}

/* Threads that share each batch wait for its slowest column, and hash what another core has just decoded. */
static bool is_worth_dividing(const item *it) {
    enum { FEWEST_PART_ROWS = 1 << 17 };
    int64_t slots = calve_pool_slots(it->change->view.env->pool);
    return !it->touch && it->entry->format == CALVE_PARQUET && slots > 1 &&
           it->entry->record_count >= slots * FEWEST_PART_ROWS;
}

static calve_status read_in_parts(item *it, const calve_type *schema, calve_arena *arena, calve_error *err) {
    const calve_view *view = &it->change->view;
    division d = {{it->entry, .projection = schema}, .count = calve_pool_slots(view->env->pool)};
    CALVE_TRY(calve_allocated(d.parts = CALVE_ARENA_NEW(arena, item, d.count), err));
    for (size_t i = 0; i < d.count; i++) d.parts[i] = (item){it->change, it->entry};
    CALVE_TRY(calve_view_open(&d.request.datafile, arena, view, it->entry, schema, err));
    calve_status st = calve_pool_run(view->env->pool, d.count, read_part, &d, err);
    for (size_t i = 0; i < d.count; i++) {
        if (st == CALVE_OK) st = calve_tally_merge(&it->tally, &d.parts[i].tally, err);
        if (st == CALVE_OK) st = calve_claims_merge(&it->claims, &d.parts[i].claims, err);
        calve_claims_free(&d.parts[i].claims);
    }
    calve_datafile_close(d.request.datafile);
    return st;
}

static calve_status read_item(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    inventory *all = context;
    item *it = &all->items.items[index];
    const calve_change *change = all->change;
    if (it->sources.count)
        return calve_verify_spliced(change, all->kept, it->sources.items, it->sources.count, all->level, err);
    calve_arena arena = {0};
    calve_keys keys = {.schema = change->stored};
    calve_status st;
    if (it->entry->content == CALVE_EQUALITY_DELETES)
        CALVE_CHECK(calve_keys_init(&keys, &arena, &change->view, it->entry->equality_ids,
                                    it->entry->equality_id_count, err));
    CALVE_CHECK(is_worth_dividing(it)
                    ? read_in_parts(it, keys.schema, &arena, err)
                    : calve_feed_file(&change->view, it->entry, keys.schema, it->kept, tally_batch, it, err));
    st = calve_claims_finish(&it->claims, it->entry, keys.schema, err);
done:
    calve_claims_free(&it->claims);
    calve_arena_free(&arena);
    return st;
}

static calve_status feed_side(const inventory *all, bool old_side, calve_batch_fn visit, void *context,
                              calve_error *err) {
    for (size_t i = 0; i < all->items.count; i++) {
        const item *it = &all->items.items[i];
        if (old_side ? it->touch != NULL
                     : !it->touch && !it->sources.count && it->entry->content == CALVE_DATA)
            CALVE_TRY(calve_feed_file(&all->change->view, it->entry, all->change->stored, it->kept, visit,
                                      context, err));
    }
    return CALVE_OK;
}

static calve_status feed_expected(void *source, calve_batch_fn visit, void *context, calve_error *err) {
    const inventory *all = source;
    calve_column sample = all->change->new_rows.sample;
    if (sample.length) CALVE_TRY(visit(context, &sample, 0, err));
    return feed_side(all, true, visit, context, err);
}

static calve_status feed_actual(void *source, calve_batch_fn visit, void *context, calve_error *err) {
    return feed_side(source, false, visit, context, err);
}

static calve_status compare_tallies(inventory *all, calve_error *err) {
    const calve_change *change = all->change;
    calve_tally expected = {change->new_rows.count, change->new_rows.sum}, actual = {0}, keys = {0};
    for (size_t i = 0; i < all->items.count; i++) {
        const item *it = &all->items.items[i];
        CALVE_TRY(calve_tally_merge(it->touch                          ? &expected
                                    : it->entry->content == CALVE_DATA ? &actual
                                                                       : &keys,
                                    &it->tally, err));
    }
    if (!calve_tally_equal(&keys, &change->new_keys))
        return calve_error_set(err, CALVE_VERIFY_FAILED,
                               "the %" PRIu64 " keys in the new delete files are not the %" PRIu64
                               " that were given",
                               keys.count, change->new_keys.count);
    if (calve_tally_equal(&expected, &actual)) return CALVE_OK;
    calve_error_set(err, CALVE_VERIFY_FAILED,
                    "the %" PRIu64 " rows in the new files are not the %" PRIu64 " that belong there",
                    actual.count, expected.count);
    if (change->new_rows.sample.length == change->new_rows.count)
        calve_show_difference(err, feed_expected, feed_actual, all);
    return CALVE_VERIFY_FAILED;
}

static calve_status take_inventory(inventory *all, calve_map *new_files, calve_error *err) {
    const calve_change *change = all->change;
    CALVE_TRY(CALVE_VEC_RESERVE(&all->items, change->added.count + change->touches.count, err));
    for (size_t i = 0; i < change->added.count; i++) {
        const calve_entry *entry = change->added.items[i];
        if (entry->content == CALVE_POSITION_DELETES) continue;
        all->items.items[all->items.count] = (item){change, entry};
        CALVE_TRY(calve_map_put(new_files, CALVE_KEY(entry), &all->items.items[all->items.count++], err));
    }
    for (size_t i = 0; i < change->touches.count; i++) {
        const calve_touch *touch = change->touches.items[i];
        item *result = calve_map_get(new_files, CALVE_KEY(touch->spliced));
        if (touch->spliced && !(result && touch->removed))
            return calve_error_set(err, CALVE_VERIFY_FAILED, "%s would not be replaced by its rewrite",
                                   touch->file->path);
        if (result)
            CALVE_TRY(CALVE_VEC_PUSH(&result->sources, i, err));
        else if (touch->removed)
            all->items.items[all->items.count++] = (item){change, touch->file, touch, &all->kept[i]};
    }
    return CALVE_OK;
}

calve_status calve_verify_contents(const calve_change *change, const calve_bitset *kept,
                                   calve_verify_level level, calve_error *err) {
    inventory all = {change, kept, level};
    calve_map new_files = {0};
    calve_status st;
    CALVE_CHECK(take_inventory(&all, &new_files, err));
    CALVE_CHECK(calve_env_run(change->view.env, "verifying", all.items.count, read_item, &all, err));
    st = compare_tallies(&all, err);
done:
    for (size_t i = 0; i < all.items.count; i++) CALVE_VEC_FREE(&all.items.items[i].sources);
    calve_map_free(&new_files);
    CALVE_VEC_FREE(&all.items);
    return st;
}
