/* liveness.c: starts from every row, and strikes out positions and then keys. */
#include "verify/liveness.h"

#include "column/keyset.h"

static bool is_global(const calve_metadata *metadata, const calve_entry *delete) {
    const calve_spec *spec = calve_metadata_spec(metadata, delete->spec_id);
    return delete->content == CALVE_EQUALITY_DELETES && spec && spec->unpartitioned;
}

bool calve_delete_reaches(const calve_metadata *metadata, const calve_entry *delete,
                          const calve_entry *data) {
    bool same_partition = calve_bytes_equal(delete->partition_key, data->partition_key);
    if (delete->content == CALVE_EQUALITY_DELETES)
        return data->sequence < delete->sequence && (same_partition || is_global(metadata, delete));
    if (!same_partition || data->sequence > delete->sequence) return false;
    calve_bytes target = calve_entry_target(delete);
    return !target.data || calve_bytes_equal(target, calve_bytes_of(data->path));
}

typedef struct {
    const calve_entry *entry, *vector;
    calve_bitset dead;
} subject;
typedef CALVE_VEC(subject *) subjects;

typedef struct {
    const calve_view *view;
    calve_arena arena;
    subject *files;
    subjects all;
    calve_map by_path, by_partition; /* to a subject, and to subjects */
    calve_entries positions, equalities;
} inquiry;

static const subjects *in_scope(const inquiry *q, const calve_entry *delete) {
    return is_global(q->view->metadata, delete) ? &q->all
                                                : calve_map_get(&q->by_partition, delete->partition_key);
}

static calve_status add_subject(inquiry *q, subject *file, calve_error *err) {
    uint64_t row_count;
    calve_map_entry *partition;
    CALVE_TRY(calve_row_count(&row_count, q->view, file->entry, err));
    CALVE_TRY(calve_bitset_init(&file->dead, row_count, false, err));
    CALVE_TRY(calve_map_put(&q->by_path, calve_bytes_of(file->entry->path), file, err));
    CALVE_TRY(calve_map_add(&partition, &q->by_partition, file->entry->partition_key, err));
    if (!partition->value)
        CALVE_TRY(calve_allocated(partition->value = CALVE_ARENA_NEW(&q->arena, subjects, 1), err));
    CALVE_TRY(CALVE_VEC_PUSH((subjects *)partition->value, file, err));
    return CALVE_VEC_PUSH(&q->all, file, err);
}

static bool reaches_any(const inquiry *q, const calve_entry *delete) {
    const subjects *scope = in_scope(q, delete);
    for (size_t i = 0; scope && i < scope->count; i++)
        if (calve_delete_reaches(q->view->metadata, delete, scope->items[i]->entry)) return true;
    return false;
}

static calve_status add_delete(inquiry *q, const calve_entry *delete, calve_error *err) {
    if (delete->content == CALVE_EQUALITY_DELETES)
        return reaches_any(q, delete) ? CALVE_VEC_PUSH(&q->equalities, delete, err) : CALVE_OK;
    calve_bytes target = calve_entry_target(delete);
    subject *file = target.data ? calve_map_get(&q->by_path, target) : NULL;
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
    subject *file = &q->files[index];
    return file->vector ? calve_view_read_vector(&file->dead, q->view, file->vector, err) : CALVE_OK;
}

static calve_status strike_positions(void *context, calve_entry_reader *reader, calve_error *err) {
    inquiry *q = context;
    const calve_column *batch = &reader->batch;
    if (calve_column_check_required(batch, &calve_position_delete_schema, err) != CALVE_OK)
        return calve_error_wrap(err, CALVE_CORRUPT, "delete file %s", reader->entry->path);
    calve_bytes path = {0};
    subject *file = NULL;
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
typedef struct {
    const inquiry *inquiry;
    const subjects *scope;
    calve_keys keys;
    calve_keyset *set;
    CALVE_VEC(int64_t) sequences; /* of the newest file that has each key */
    CALVE_VEC(uint32_t) ids;
    int64_t newest;
} key_pass;

typedef struct {
    const key_pass *pass;
    subject *file;
} key_test;

static calve_status strike_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    const key_test *test = context;
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, &test->pass->keys, &reader->batch);
    uint32_t *ids = calve_malloc(reader->batch.length * sizeof *ids);
    CALVE_TRY(calve_allocated(ids, err));
    calve_status st = calve_keyset_find(ids, test->pass->set, columns, err);
    for (size_t row = 0; st == CALVE_OK && row < reader->batch.length; row++)
        if (ids[row] != CALVE_NO_ROW && test->pass->sequences.items[ids[row]] > reader->entry->sequence)
            calve_bitset_set(&test->file->dead, reader->positions.items[row]);
    calve_free(ids);
    return st;
}

static calve_status test_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const key_pass *pass = context;
    const calve_view *view = pass->inquiry->view;
    key_test test = {pass, pass->scope->items[index]};
    if (test.file->entry->sequence >= pass->newest) return CALVE_OK;
    calve_arena arena = {0};
    calve_read_request request = {test.file->entry, .projection = pass->keys.schema, .positions = true};
    calve_status st =
        calve_view_open(&request.datafile, &arena, view, request.entry, view->metadata->schema->type, err);
    if (st == CALVE_OK) st = calve_read_each(view->env, &request, strike_keys, &test, err);
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    return st;
}

static calve_status flush_keys(key_pass *pass, calve_error *err) {
    calve_status st =
        pass->set ? calve_env_run(pass->inquiry->view->env, NULL, pass->scope->count, test_file, pass, err)
                  : CALVE_OK;
    calve_keyset_free(pass->set);
    pass->set = NULL;
    CALVE_VEC_FREE(&pass->sequences);
    return st;
}

/* The files come oldest first, so the last number stored for a key is the highest. */
static calve_status gather_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    key_pass *pass = context;
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, &pass->keys, &reader->batch);
    size_t length = reader->batch.length;
    if (!pass->set) CALVE_TRY(calve_keyset_new(&pass->set, pass->keys.types, pass->keys.count, err));
    CALVE_TRY(CALVE_VEC_RESERVE(&pass->ids, length, err));
    CALVE_TRY(CALVE_VEC_RESERVE(&pass->sequences, length, err));
    CALVE_TRY(calve_keyset_add(pass->ids.items, pass->set, columns, err));
    pass->sequences.count = calve_keyset_count(pass->set);
    pass->newest = reader->entry->sequence;
    for (size_t row = 0; row < length; row++) pass->sequences.items[pass->ids.items[row]] = pass->newest;
    size_t held = calve_keyset_size(pass->set) + pass->sequences.capacity * sizeof(int64_t);
    return held > calve_mem_share() ? flush_keys(pass, err) : CALVE_OK;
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
    key_pass pass = {q};
    calve_status st;
    for (size_t i = 0; i < q->equalities.count; i++) {
        const calve_entry *delete = q->equalities.items[i];
        if (i == 0 || compare_group(q->equalities.items[i - 1], delete) != 0) {
            CALVE_CHECK(flush_keys(&pass, err));
            pass.scope = in_scope(q, delete);
            st = calve_keys_init(&pass.keys, &q->arena, q->view, delete->equality_ids,
                                 delete->equality_id_count, err);
            CALVE_CHECK(calve_error_wrap(err, st, "delete file %s", delete->path));
        }
        CALVE_CHECK(calve_read_deletes(q->view, delete, pass.keys.schema, gather_keys, &pass, err));
    }
    st = flush_keys(&pass, err);
done:
    calve_keyset_free(pass.set);
    CALVE_VEC_FREE(&pass.sequences);
    CALVE_VEC_FREE(&pass.ids);
    return st;
}

calve_status calve_find_live(calve_bitset *live, const calve_view *view, const calve_entry *const *files,
                             size_t count, const calve_entries *deletes, calve_error *err) {
    inquiry q = {view};
    calve_status st;
    CALVE_CHECK(calve_allocated(q.files = CALVE_ARENA_NEW(&q.arena, subject, count), err));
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
        subjects *partition = q.by_partition.entries.items[i].value;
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
