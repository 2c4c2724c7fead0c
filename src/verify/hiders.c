/* hiders.c: which delete files hide some chosen rows. It turns liveness around: the rows' keys are held, and
 * the deletes are read past them. */
#include "column/keyset.h"
#include "verify/comparison.h"
#include "verify/liveness.h"

typedef struct {
    calve_arena arena;
    const calve_entry *model; /* a delete with the key columns of `keys`, or NULL */
    calve_keys keys;
    calve_keyset *set;
    CALVE_VEC(uint32_t) ids;
    bool hit;
} probe;

static calve_status hold_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    probe *p = context;
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, &p->keys, &reader->batch);
    CALVE_TRY(CALVE_VEC_RESERVE(&p->ids, reader->batch.length, err));
    return calve_keyset_add(p->ids.items, p->set, columns, err);
}

static calve_status test_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    probe *p = context;
    const calve_column *columns[CALVE_MAX_KEYS];
    calve_keys_columns(columns, &p->keys, &reader->batch);
    CALVE_TRY(CALVE_VEC_RESERVE(&p->ids, reader->batch.length, err));
    CALVE_TRY(calve_keyset_find(p->ids.items, p->set, columns, err));
    for (size_t row = 0; row < reader->batch.length; row++) p->hit |= p->ids.items[row] != CALVE_NO_ROW;
    return CALVE_OK;
}

static void clear_probe(probe *p) {
    calve_keyset_free(p->set);
    CALVE_VEC_FREE(&p->ids);
    calve_arena_free(&p->arena);
    *p = (probe){0};
}

static calve_status hides_by_key(bool *hides, probe *p, const calve_file_rows *part, const calve_view *view,
                                 const calve_entry *delete, calve_error *err) {
    size_t count = delete->equality_id_count;
    if (!p->model || p->model->equality_id_count != count ||
        memcmp(p->model->equality_ids, delete->equality_ids, count * sizeof(int32_t)) != 0) {
        clear_probe(p);
        CALVE_TRY(calve_keys_init(&p->keys, &p->arena, view, delete->equality_ids, count, err));
        CALVE_TRY(calve_keyset_new(&p->set, p->keys.types, p->keys.count, err));
        CALVE_TRY(calve_file_rows_visit(part, view, p->keys.schema, NULL, hold_keys, p, err));
        p->model = delete;
    }
    p->hit = false;
    CALVE_TRY(calve_read_deletes(view, delete, p->keys.schema, test_keys, p, err));
    *hides = p->hit;
    return CALVE_OK;
}

static calve_status hides_by_position(bool *hides, const calve_file_rows *part, const calve_view *view,
                                      const calve_entry *delete, calve_error *err) {
    calve_bitset rows = {0};
    calve_status st = calve_find_live(&rows, view, &part->file, 1, &(calve_entries){&delete, 1}, err);
    if (st == CALVE_OK) {
        calve_bitset_and(&rows, &part->rows);
        *hides = !calve_bitset_equal(&rows, &part->rows);
    }
    calve_bitset_free(&rows);
    return st;
}

calve_status calve_find_hiders(calve_entries *out, const calve_row_set *rows, const calve_view *view,
                               const calve_entries *deletes, calve_error *err) {
    bool *hides = CALVE_NEW(bool, deletes->count);
    CALVE_TRY(calve_allocated(hides, err));
    probe p = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < rows->count; i++) {
        const calve_file_rows *part = &rows->items[i];
        clear_probe(&p);
        for (size_t k = 0; k < deletes->count; k++) {
            const calve_entry *delete = deletes->items[k];
            if (hides[k] || !calve_delete_reaches(view->metadata, delete, part->file)) continue;
            CALVE_CHECK(delete->content == CALVE_EQUALITY_DELETES
                            ? hides_by_key(&hides[k], &p, part, view, delete, err)
                            : hides_by_position(&hides[k], part, view, delete, err));
        }
    }
    for (size_t k = 0; k < deletes->count; k++)
        if (hides[k]) CALVE_CHECK(CALVE_VEC_PUSH(out, deletes->items[k], err));
done:
    clear_probe(&p);
    calve_free(hides);
    return st;
}
