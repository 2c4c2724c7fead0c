/* approval.c: trying a table's enforced rules as an errand. */
#include "base/hash.h"
#include "base/json_memory.h"
#include "ops/tasks/errands.h"

static int append_json(const char *text, size_t size, void *packer) {
    calve_pack_raw(packer, (calve_bytes){(const uint8_t *)text, size});
    return 0;
}

static calve_status pack_staged(calve_packer *p, const calve_view *view, calve_error *err) {
    calve_packer json = {0};
    calve_entries data = {0}, deletes = {0};
    calve_status st;
    json.failed |= json_dump_callback(view->metadata->json, append_json, &json, JSON_COMPACT) != 0;
    CALVE_CHECK(calve_packed(&json, err));
    CALVE_CHECK(calve_view_files(&data, &deletes, view, view->metadata->current, err));
    calve_pack_bytes(p, calve_buf_view(&json.buf));
    calve_pack_entries(p, view->metadata, &data);
    calve_pack_entries(p, view->metadata, &deletes);
done:
    calve_buf_free(&json.buf);
    CALVE_VEC_FREE(&data);
    CALVE_VEC_FREE(&deletes);
    return st;
}

/* Each staging makes another snapshot id. The rows are the same while the version and the tasks are. */
calve_status calve_ask_approval(bool *is_new, calve_roster *r, const calve_txn *txn, calve_error *err) {
    uint64_t tasks = 0;
    for (size_t i = 0; i < r->tasks.count; i++)
        if (calve_task_counts(r->tasks.items[i])) tasks += calve_hash_word(i + 1);
    calve_planned_task *task;
    CALVE_TRY(calve_roster_errand(&task, r, CALVE_APPROVAL_TASK, txn->table, tasks, err));
    *is_new = !task->receipt;
    if (!*is_new) return CALVE_OK;
    calve_packer brief = {0};
    calve_status st = pack_staged(&brief, &txn->view, err);
    if (st == CALVE_OK) st = calve_roster_brief(r, task, &brief, err);
    calve_buf_free(&brief.buf);
    return st;
}

static void free_metadata(void *metadata) {
    calve_metadata_free(metadata);
}

calve_status calve_open_staged(calve_view *view, calve_unpacker *brief, calve_error *err) {
    calve_bytes text = calve_unpack_bytes(brief);
    CALVE_TRY(calve_unpacked(brief, err));
    json_t *json;
    CALVE_TRY(calve_json_load(&json, NULL, text, JSON_ALLOW_NUL, err));
    CALVE_TRY(calve_allocated(json, err));
    calve_metadata *staged;
    calve_status st = calve_metadata_parse(&staged, json, NULL, err);
    json_decref(json);
    CALVE_TRY(st);
    CALVE_TRY(calve_arena_own(brief->arena, staged, free_metadata, err));
    view->metadata = staged;
    calve_entry_list data = calve_unpack_entries(brief, staged);
    calve_entry_list deletes = calve_unpack_entries(brief, staged);
    CALVE_TRY(calve_unpacked(brief, err));
    return staged->current ? calve_view_narrow(view, staged->current, data, deletes, err) : CALVE_OK;
}
