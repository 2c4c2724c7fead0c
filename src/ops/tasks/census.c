/* census.c: counting dead rows as errands, one for each share of the files. */
#include "ops/maintain/groups.h"
#include "ops/tasks/errands.h"

/* From each path that was counted to its number, which lives in `arena`. */
static calve_status read_answers(calve_map *known, calve_arena *arena, const calve_roster *r,
                                 calve_error *err) {
    for (size_t i = 0; i < r->tasks.count; i++) {
        const calve_planned_task *task = r->tasks.items[i];
        if (task->kind != CALVE_CENSUS_TASK || !task->receipt) continue;
        calve_unpacker u = {calve_cursor_of(task->receipt->extra)};
        while (calve_cursor_left(&u.cursor)) {
            calve_bytes path = calve_bytes_of(calve_unpack_name(&u));
            int64_t *dead = CALVE_ARENA_NEW(arena, int64_t, 1);
            CALVE_TRY(calve_allocated(dead, err));
            *dead = calve_unpack_int(&u);
            CALVE_TRY(calve_map_put(known, path, dead, err));
        }
        CALVE_TRY(calve_unpacked(&u, err));
    }
    return CALVE_OK;
}

calve_status calve_ask_dead_rows(int64_t *dead, calve_roster *r, const calve_table *table,
                                 const calve_change *change, const calve_entries *files, calve_error *err) {
    calve_arena arena = {0};
    calve_map known = {0};
    calve_entries unknown = {0};
    calve_shares shares = {0};
    calve_status st;
    CALVE_CHECK(read_answers(&known, &arena, r, err));
    for (size_t i = 0; i < files->count; i++) {
        const int64_t *count = calve_map_get(&known, calve_bytes_of(files->items[i]->path));
        dead[i] = count ? *count : 0;
        if (!count) CALVE_CHECK(CALVE_VEC_PUSH(&unknown, files->items[i], err));
    }
    if (unknown.count)
        CALVE_CHECK(calve_shares_plan(&shares, &r->arena, change, &(calve_workload){.files = &unknown},
                                      &(calve_map){0}, r->limits, err));
    for (size_t i = 0; i < shares.count; i++) {
        calve_planned_task *task;
        CALVE_CHECK(calve_roster_errand(&task, r, CALVE_CENSUS_TASK, table, r->tasks.count, err));
        task->read = change->read;
        task->share = shares.items[i];
    }
done:
    CALVE_VEC_FREE(&shares);
    CALVE_VEC_FREE(&unknown);
    calve_map_free(&known);
    calve_arena_free(&arena);
    return st;
}

calve_status calve_answer_dead_rows(calve_packer *out, const calve_view *view, const calve_snapshot *snapshot,
                                    calve_error *err) {
    calve_entries files = {0};
    int64_t *dead = NULL;
    calve_status st;
    CALVE_CHECK(calve_view_files(&files, NULL, view, snapshot, err));
    CALVE_CHECK(calve_allocated(dead = CALVE_NEW(int64_t, files.count), err));
    CALVE_CHECK(calve_count_dead(dead, view, snapshot, &files, err));
    for (size_t i = 0; i < files.count; i++) {
        calve_pack_text(out, files.items[i]->path);
        calve_pack_int(out, dead[i]);
    }
done:
    calve_free(dead);
    CALVE_VEC_FREE(&files);
    return st;
}
