/* liveness.c: starts from every row, and strikes out positions and then keys. */
#include "verify/liveness.h"

#include "verify/equality.h"

typedef struct {
    const calve_view *view;
    calve_arena arena;
    calve_subject *files;
    calve_subjects all;
    calve_map by_path, by_partition; /* to a subject, and to calve_subjects */
    calve_entries positions, equalities;
} inquiry;

static const calve_subjects *in_scope(const inquiry *q, const calve_entry *delete) {
    return calve_reaches_every_partition(q->view->metadata, delete)
               ? &q->all
               : calve_map_get(&q->by_partition, delete->partition_key);
}

static calve_status add_subject(inquiry *q, calve_subject *file, calve_error *err) {
    uint64_t row_count;
    calve_map_entry *partition;
    CALVE_TRY(calve_row_count(&row_count, q->view, file->entry, err));
    CALVE_TRY(calve_bitset_init(&file->dead, row_count, false, err));
    CALVE_TRY(calve_map_put(&q->by_path, calve_bytes_of(file->entry->path), file, err));
    CALVE_TRY(calve_map_add(&partition, &q->by_partition, file->entry->partition_key, err));
    if (!partition->value)
        CALVE_TRY(calve_allocated(partition->value = CALVE_ARENA_NEW(&q->arena, calve_subjects, 1), err));
    CALVE_TRY(CALVE_VEC_PUSH((calve_subjects *)partition->value, file, err));
    return CALVE_VEC_PUSH(&q->all, file, err);
}

static bool reaches_any(const inquiry *q, const calve_entry *delete) {
    const calve_subjects *scope = in_scope(q, delete);
    for (size_t i = 0; scope && i < scope->count; i++)
        if (calve_delete_reaches(q->view->metadata, delete, scope->items[i]->entry)) return true;
    return false;
}

static calve_status add_delete(inquiry *q, const calve_entry *delete, calve_error *err) {
    if (delete->content == CALVE_EQUALITY_DELETES)
        return reaches_any(q, delete) ? CALVE_VEC_PUSH(&q->equalities, delete, err) : CALVE_OK;
    calve_bytes target = calve_entry_target(delete);
    calve_subject *file = target.data ? calve_map_get(&q->by_path, target) : NULL;
    if (target.data ? !file || !calve_delete_reaches(q->view->metadata, delete, file->entry)
                    : !reaches_any(q, delete))
        return CALVE_OK;
    if (!file || !calve_entry_is_vector(delete)) return CALVE_VEC_PUSH(&q->positions, delete, err);
    if (file->vector)
        return calve_error_set(err, CALVE_CORRUPT, "data file %s has two deletion vectors",
                               file->entry->path);
    file->vector = delete;
    return CALVE_OK;
}

static calve_status strike_vector(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    inquiry *q = context;
    calve_subject *file = &q->files[index];
    return file->vector ? calve_view_read_vector(&file->dead, q->view, file->vector, err) : CALVE_OK;
}

static calve_status strike_positions(void *context, calve_entry_reader *reader, calve_error *err) {
    inquiry *q = context;
    const calve_column *batch = &reader->batch;
    if (calve_column_check_required(batch, &calve_position_delete_schema, err) != CALVE_OK)
        return calve_error_wrap(err, CALVE_CORRUPT, "delete file %s", reader->entry->path);
    calve_bytes path = {0};
    calve_subject *file = NULL;
    for (size_t row = 0; row < batch->length; row++) {
        if (!calve_bytes_equal(path, calve_column_bytes(&batch->children[0], row))) {
            path = calve_column_bytes(&batch->children[0], row);
            file = calve_map_get(&q->by_path, path);
            if (file &&
                (file->vector || !calve_delete_reaches(q->view->metadata, reader->entry, file->entry)))
                file = NULL;
        }
        uint64_t position = CALVE_VALUES(&batch->children[1], uint64_t)[row];
        if (file && position < file->dead.size) calve_bitset_set_shared(&file->dead, position);
    }
    return CALVE_OK;
}

static calve_status strike_position_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    inquiry *q = context;
    return calve_read_deletes(q->view, q->positions.items[index], &calve_position_delete_schema,
                              strike_positions, q, err);
}

/* Neighbouring equality deletes that have one scope and one list of keys. */
static calve_status strike_group(inquiry *q, const calve_entry *const *deletes, size_t count,
                                 calve_error *err) {
    const calve_subjects *scope = in_scope(q, deletes[0]);
    calve_keys keys;
    calve_status st = calve_keys_init(&keys, &q->arena, q->view, deletes[0]->equality_ids,
                                      deletes[0]->equality_id_count, err);
    CALVE_TRY(calve_error_wrap(err, st, "delete file %s", deletes[0]->path));
    return calve_strike_keys(scope, q->view, &keys, deletes, count, err);
}

static int compare_group(const calve_entry *a, const calve_entry *b) {
    int order = calve_bytes_compare(a->partition_key, b->partition_key);
    if (order) return order;
    return calve_bytes_compare(
        (calve_bytes){(const uint8_t *)a->equality_ids, a->equality_id_count * sizeof(int32_t)},
        (calve_bytes){(const uint8_t *)b->equality_ids, b->equality_id_count * sizeof(int32_t)});
}

static int compare_group_then_age(const void *left, const void *right) {
    const calve_entry *a = *(const calve_entry *const *)left, *b = *(const calve_entry *const *)right;
    int order = compare_group(a, b);
    return order ? order : (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static calve_status strike_equalities(inquiry *q, calve_error *err) {
    CALVE_VEC_SORT(&q->equalities, compare_group_then_age);
    const calve_entry *const *deletes = q->equalities.items;
    for (size_t first = 0, end = 0; first < q->equalities.count; first = end) {
        while (end < q->equalities.count && compare_group(deletes[first], deletes[end]) == 0) end++;
        CALVE_TRY(strike_group(q, deletes + first, end - first, err));
    }
    return CALVE_OK;
}

calve_status calve_find_live(calve_bitset *live, const calve_view *view, const calve_entry *const *files,
                             size_t count, const calve_entries *deletes, calve_error *err) {
    inquiry q = {view};
    calve_status st;
    CALVE_CHECK(calve_allocated(q.files = CALVE_ARENA_NEW(&q.arena, calve_subject, count), err));
    for (size_t i = 0; i < count; i++) {
        q.files[i].entry = files[i];
        CALVE_CHECK(add_subject(&q, &q.files[i], err));
    }
    for (size_t i = 0; i < deletes->count; i++) CALVE_CHECK(add_delete(&q, deletes->items[i], err));
    CALVE_CHECK(calve_env_run(view->env, NULL, count, strike_vector, &q, err));
    CALVE_CHECK(calve_env_run(view->env, NULL, q.positions.count, strike_position_file, &q, err));
    CALVE_CHECK(strike_equalities(&q, err));
done:
    for (size_t i = 0; q.files && i < count; i++) {
        calve_bitset_free(&live[i]);
        live[i] = q.files[i].dead;
        calve_bitset_invert(&live[i]);
    }
    for (size_t i = 0; i < q.by_partition.entries.count; i++) {
        calve_subjects *partition = q.by_partition.entries.items[i].value;
        if (partition) CALVE_VEC_FREE(partition);
    }
    calve_map_free(&q.by_path);
    calve_map_free(&q.by_partition);
    CALVE_VEC_FREE(&q.all);
    CALVE_VEC_FREE(&q.positions);
    CALVE_VEC_FREE(&q.equalities);
    calve_arena_free(&q.arena);
    return st;
}
