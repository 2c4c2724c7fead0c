/* plan.c: chooses data files by a condition, and then, knowing nothing of it, finds their deletes. */
#include "scan/plan.h"

#include "scan/equality.h"
#include "scan/positions.h"

enum { SMALLEST_PIECE = 32768 };

calve_status calve_choose_files(calve_entries *out, const calve_view *view, const calve_snapshot *snapshot,
                                const calve_expr *condition, calve_error *err) {
    calve_manifest_list list;
    CALVE_VEC(const calve_manifest *) chosen = {0};
    calve_status st;
    CALVE_CHECK(calve_view_manifests(&list, view, snapshot, err));
    for (size_t i = 0; i < list.count; i++) {
        const calve_manifest *manifest = &list.items[i];
        if (!manifest->holds_deletes &&
            (calve_manifest_outcomes(condition, view->metadata, manifest) & CALVE_MAY_TRUE))
            CALVE_CHECK(CALVE_VEC_PUSH(&chosen, manifest, err));
    }
    size_t kept = out->count;
    CALVE_CHECK(calve_view_live(out, view, chosen.items, chosen.count, err));
    for (size_t i = kept; i < out->count; i++)
        if (calve_entry_outcomes(condition, view->metadata, out->items[i], false) & CALVE_MAY_TRUE)
            out->items[kept++] = out->items[i];
    out->count = kept;
done:
    CALVE_VEC_FREE(&chosen);
    return st;
}

typedef struct {
    calve_map files, seen_deletes;
    calve_entries applicable, shared_positions;
} planning;

static calve_status attach_deletes(calve_plan *plan, planning *p, calve_planned_file *file,
                                   calve_error *err) {
    CALVE_TRY(calve_deletes_for(&p->applicable, &plan->index, file->entry, err));
    file->delete_count = p->applicable.count;
    for (size_t i = 0; i < p->applicable.count; i++) {
        const calve_entry *delete = p->applicable.items[i];
        calve_map_entry *seen;
        CALVE_TRY(calve_map_add(&seen, &p->seen_deletes, CALVE_KEY(delete), err));
        bool is_new = !seen->value;
        seen->value = file;
        if (delete->content == CALVE_EQUALITY_DELETES) {
            CALVE_TRY(calve_key_tables_add(plan, file, delete, is_new, err));
        } else if (calve_entry_target(delete).data) {
            CALVE_TRY(CALVE_VEC_PUSH(&file->own_deletes, delete, err));
        } else {
            if (is_new) CALVE_TRY(CALVE_VEC_PUSH(&p->shared_positions, delete, err));
            if (file->shared_dead.words) continue;
            uint64_t row_count;
            CALVE_TRY(calve_row_count(&row_count, &plan->view, file->entry, err));
            CALVE_TRY(calve_bitset_init(&file->shared_dead, row_count, false, err));
        }
    }
    return CALVE_OK;
}

static calve_status add_file(calve_plan *plan, planning *p, const calve_entry *entry, calve_error *err) {
    calve_planned_file *file = &plan->files[plan->file_count++];
    file->entry = entry;
    calve_map_entry *slot;
    CALVE_TRY(calve_map_add(&slot, &p->files, calve_bytes_of(entry->path), err));
    if (slot->value)
        return calve_error_set(err, CALVE_CORRUPT, "data file %s is listed twice in one snapshot",
                               entry->path);
    slot->value = file;
    return attach_deletes(plan, p, file, err);
}

calve_status calve_plan_new(calve_plan **out, const calve_view *view, const calve_snapshot *snapshot,
                            const calve_type *schema, const calve_entries *files, calve_error *err) {
    calve_plan *plan = *out = CALVE_NEW(calve_plan, 1);
    CALVE_TRY(calve_allocated(plan, err));
    *plan = (calve_plan){.view = *view, .schema = schema};
    planning p = {0};
    calve_entries deletes = {0};
    calve_status st;
    CALVE_CHECK(calve_allocated(plan->files = CALVE_NEW(calve_planned_file, files->count), err));
    if (files->count) CALVE_CHECK(calve_view_files(NULL, &deletes, view, snapshot, err));
    CALVE_CHECK(calve_delete_index_build(&plan->index, &plan->view, &deletes, err));
    for (size_t i = 0; i < files->count; i++) CALVE_CHECK(add_file(plan, &p, files->items[i], err));
    plan->delete_count = p.seen_deletes.entries.count;
    CALVE_CHECK(calve_load_shared_positions(plan, &p.files, &p.shared_positions, err));
    st = calve_key_tables_load(plan, err);
done:
    calve_map_free(&p.files);
    calve_map_free(&p.seen_deletes);
    CALVE_VEC_FREE(&p.applicable);
    CALVE_VEC_FREE(&p.shared_positions);
    CALVE_VEC_FREE(&deletes);
    if (st != CALVE_OK) {
        calve_plan_free(plan);
        *out = NULL;
    }
    return st;
}

calve_status calve_plan_scan(calve_plan **out, const calve_view *view, const calve_snapshot *snapshot,
                             const calve_type *schema, const calve_expr *condition, calve_error *err) {
    *out = NULL;
    calve_entries files = {0};
    calve_status st = calve_choose_files(&files, view, snapshot, condition, err);
    if (st == CALVE_OK) st = calve_plan_new(out, view, snapshot, schema, &files, err);
    CALVE_VEC_FREE(&files);
    return st;
}

void calve_plan_free(calve_plan *plan) {
    if (!plan) return;
    for (size_t i = 0; i < plan->file_count; i++) {
        calve_planned_file *file = &plan->files[i];
        CALVE_VEC_FREE(&file->own_deletes);
        CALVE_VEC_FREE(&file->key_tables);
        calve_bitset_free(&file->shared_dead);
        calve_bitset_free(&file->keyed_dead);
    }
    calve_key_tables_free(plan);
    calve_delete_index_free(&plan->index);
    calve_free(plan->files);
    calve_free(plan);
}

calve_status calve_plan_open(calve_open_file *file, const calve_plan *plan, size_t index, calve_error *err) {
    *file = (calve_open_file){plan, &plan->files[index], plan->files[index].entry, .pieces = 1};
    calve_range next = calve_view_upcoming(&plan->view, index, plan->file_count);
    for (size_t i = 0; i < next.size; i++)
        calve_io_expect(plan->view.io, plan->files[next.offset + i].entry->path);
    CALVE_TRY(calve_view_open(&file->datafile, &file->arena, &plan->view, file->entry, plan->schema, err));
    unsigned slots = calve_pool_slots(plan->view.env->pool);
    if (plan->file_count < 2 * slots)
        file->pieces = (unsigned)CALVE_MIN(slots, file->datafile->row_count / SMALLEST_PIECE + 1);
    return CALVE_OK;
}

void calve_plan_close(calve_open_file *file) {
    calve_datafile_close(file->datafile);
    calve_arena_free(&file->arena);
    *file = (calve_open_file){0};
}

calve_range calve_piece(uint64_t row_count, unsigned piece, unsigned pieces) {
    uint64_t size = (row_count / pieces / 64 + 1) * 64, first = CALVE_MIN(size * piece, row_count);
    return (calve_range){first, CALVE_MIN(size, row_count - first)};
}

typedef struct {
    const calve_open_file *file;
    calve_piece_fn task;
    void *context;
} piecework;

static calve_status run_piece(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const piecework *work = context;
    calve_range rows = calve_piece(work->file->datafile->row_count, (unsigned)index, work->file->pieces);
    return rows.size ? work->task(work->context, rows.offset, rows.offset + rows.size, err) : CALVE_OK;
}

calve_status calve_each_piece(const calve_open_file *file, calve_piece_fn task, void *context,
                              calve_error *err) {
    return calve_pool_run(file->plan->view.env->pool, file->pieces, run_piece,
                          &(piecework){file, task, context}, err);
}
