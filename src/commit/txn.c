/* txn.c: see txn.h, whose T1 to T4 it keeps.
 *
 *     stage each step --> swap --> done
 *          ^               |-----> unknown: keep every file
 *          |               v lost
 *       validate <-- reload, after a pause
 *
 * Data files are written and verified once. Each attempt writes new manifests, under the same snapshot ids.
 */
#include "commit/txn.h"

#include "commit/location.h"
#include "commit/summary.h"
#include "commit/validate.h"
#include "storage/path.h"
#include "table/remapping.h"

enum { STALE_AFTER_MS = 250, SNAPSHOTS_PARSED_PER_MS = 40, FEW_FILES = 4 };

typedef struct {
    calve_change *change; /* or else an alteration */
    int64_t snapshot_id;  /* 0 for an empty change, which is only validated */
    calve_alter_fn alter;
    void *context;
    bool rows_unverified; /* only while it is first staged */
} step;

typedef struct calve_txn_state {
    CALVE_VEC(step) steps;
    json_t *updates; /* from the table's version to the transaction's */
    const calve_metadata *base;
    int64_t started_ms;

    pthread_mutex_t lock;
    calve_arena path_arena;
    calve_paths content_files, attempt_files;
    bool content_is_durable, keeps_files;
} state;

calve_status calve_txn_begin(calve_txn **out, calve_table *table, calve_verify_level verify,
                             calve_error *err) {
    *out = NULL;
    CALVE_TRY(calve_table_check_writable(table, err));
    calve_txn *txn = CALVE_NEW(calve_txn, 1);
    state *s = CALVE_NEW(state, 1);
    json_t *updates = json_array();
    if (!txn || !s || !updates) {
        calve_free(txn);
        calve_free(s);
        json_decref(updates);
        return calve_error_nomem(err);
    }
    *s = (state){
        .updates = updates, .base = table->view.metadata, .started_ms = calve_env_now_ms(table->view.env)};
    pthread_mutex_init(&s->lock, NULL);
    *txn = (calve_txn){table, table->view, .verify = verify, .state = s};
    *out = txn;
    return CALVE_OK;
}

static void remove_files(calve_txn *txn, calve_paths *paths) {
    calve_error err;
    if (paths->count && calve_io_remove(txn->view.io, paths->items, paths->count, &err) != CALVE_OK)
        calve_env_warn(txn->view.env, "a file of an abandoned change was left behind: %s", err.message);
    paths->count = 0;
}

void calve_txn_free(calve_txn *txn) {
    if (!txn) return;
    state *s = txn->state;
    if (!s->keeps_files) {
        remove_files(txn, &s->attempt_files);
        remove_files(txn, &s->content_files);
    }
    for (size_t i = 0; i < s->steps.count; i++) calve_change_free(s->steps.items[i].change);
    CALVE_VEC_FREE(&s->steps);
    CALVE_VEC_FREE(&s->content_files);
    CALVE_VEC_FREE(&s->attempt_files);
    json_decref(s->updates);
    calve_arena_free(&s->path_arena);
    pthread_mutex_destroy(&s->lock);
    calve_free(s);
    calve_arena_free(&txn->arena);
    calve_free(txn);
}

calve_status calve_txn_create_file(calve_sink **out, calve_txn *txn, const char *path, calve_error *err) {
    state *s = txn->state;
    CALVE_TRY(calve_io_create(out, txn->view.io, path, err));
    pthread_mutex_lock(&s->lock);
    calve_status st = calve_allocated(path = calve_arena_strdup(&s->path_arena, path), err);
    if (st == CALVE_OK) st = CALVE_VEC_PUSH(&s->content_files, path, err);
    pthread_mutex_unlock(&s->lock);
    if (st != CALVE_OK) {
        calve_sink_free(*out);
        *out = NULL;
    }
    return st;
}

static void release_metadata(void *metadata) {
    calve_metadata_free(metadata);
}

static calve_status advance(calve_txn *txn, json_t *updates, int64_t now_ms, calve_error *err) {
    if (!json_array_size(updates)) return CALVE_OK;
    calve_metadata *next;
    CALVE_TRY(calve_metadata_apply(&next, txn->view.metadata, updates, now_ms, err));
    CALVE_TRY(calve_arena_own(&txn->arena, next, release_metadata, err));
    if (json_array_extend(txn->state->updates, updates) != 0) return calve_error_nomem(err);
    txn->view.metadata = next;
    return CALVE_OK;
}

static calve_status write_snapshot(calve_snapshot *snapshot, calve_manifest_set *set, calve_txn *txn,
                                   const step *s, calve_error *err) {
    const calve_view *view = &txn->view;
    const calve_metadata *metadata = view->metadata;
    const calve_snapshot *parent = calve_metadata_head(metadata, s->change->branch);
    calve_paths *written = &txn->state->attempt_files;
    int64_t now_ms = calve_env_now_ms(view->env), added_rows = 0;
    *snapshot = (calve_snapshot){
        .id = s->snapshot_id,
        .parent_id = parent ? parent->id : CALVE_NO_SNAPSHOT,
        .sequence = metadata->format_version > 1 ? metadata->last_sequence + 1 : 0,
        /* Java refuses a history that runs backwards, and time travel needs each snapshot to have its moment.
         */
        .timestamp_ms =
            CALVE_MAX(now_ms, CALVE_MAX(metadata->last_updated_ms, parent ? parent->timestamp_ms + 1 : 0)),
        .schema_id = metadata->schema->id,
        .first_row_id = metadata->format_version >= 3 ? metadata->next_row_id : -1,
    };
    CALVE_TRY(calve_manifests_apply(set, view, s->change, parent, snapshot->id, written,
                                    &txn->state->path_arena, err));
    CALVE_TRY(
        calve_summarize(snapshot, &set->arena, view, s->change, set, txn->verify != CALVE_VERIFY_OFF, err));
    const char *prefix = calve_arena_printf(&set->arena, "snap-%" PRId64 "-1-", snapshot->id);
    CALVE_TRY(calve_allocated(prefix, err));
    CALVE_TRY(
        calve_new_manifest_path(&snapshot->manifest_list, &txn->state->path_arena, view, prefix, "", err));
    CALVE_TRY(CALVE_VEC_PUSH(written, snapshot->manifest_list, err));
    CALVE_TRY(calve_manifest_list_write(&added_rows, view->io, metadata, snapshot, set->manifests.items,
                                        set->manifests.count, err));
    snapshot->added_rows = metadata->format_version >= 3 ? added_rows : -1;
    return CALVE_OK;
}

calve_status calve_not_published(calve_status st, calve_error *err) {
    return st == CALVE_VERIFY_FAILED
               ? calve_error_wrap(err, st, "verification failed, so nothing was published")
               : st;
}

static calve_status verify_rows(const calve_txn *txn, const calve_change *change, calve_error *err) {
    return calve_not_published(calve_verify_rows(change, txn->verify, err), err);
}

static calve_status stage_change(calve_txn *txn, const step *s, json_t *updates, calve_error *err) {
    const calve_change *change = s->change;
    const calve_ref *old_ref = calve_metadata_ref(txn->view.metadata, change->branch);
    calve_ref ref = old_ref ? *old_ref : (calve_ref){change->branch};
    ref.snapshot_id = s->snapshot_id;
    calve_snapshot snapshot;
    calve_manifest_set set = {0};
    calve_status st;
    CALVE_CHECK(calve_validate(change, &txn->view, err));
    CALVE_CHECK(write_snapshot(&snapshot, &set, txn, s, err));
    if (s->rows_unverified) CALVE_CHECK(verify_rows(txn, change, err));
    CALVE_CHECK(calve_update_add_snapshot(updates, &snapshot, err));
    CALVE_CHECK(calve_update_set_ref(updates, &ref, err));
    for (size_t i = 0; i < change->properties.count; i++)
        CALVE_CHECK(calve_update_property(updates, change->properties.items[i].key,
                                          change->properties.items[i].value, err));
    CALVE_CHECK(advance(txn, updates, snapshot.timestamp_ms, err));
    if (txn->verify != CALVE_VERIFY_OFF)
        st = calve_not_published(
            calve_verify_snapshot(change, &txn->view,
                                  calve_metadata_snapshot(txn->view.metadata, s->snapshot_id), err),
            err);
done:
    calve_manifest_set_free(&set);
    return st;
}

static calve_status stage_alteration(calve_txn *txn, const step *s, json_t *updates, calve_error *err) {
    const calve_metadata *before = txn->view.metadata;
    CALVE_TRY(s->alter(updates, before, s->context, err));
    CALVE_TRY(advance(txn, updates, calve_env_now_ms(txn->view.env), err));
    return calve_check_remapping(before, &txn->view, err);
}

static calve_status stage_step(calve_txn *txn, const step *s, calve_error *err) {
    if (s->change && !s->snapshot_id) return calve_validate(s->change, &txn->view, err);
    json_t *updates = json_array();
    CALVE_TRY(calve_allocated(updates, err));
    calve_status st = s->change ? stage_change(txn, s, updates, err) : stage_alteration(txn, s, updates, err);
    json_decref(updates);
    return st;
}

calve_status calve_txn_stage(const calve_snapshot **out, calve_txn *txn, calve_change *change,
                             calve_error *err) {
    step s = {change};
    while (!s.snapshot_id || calve_metadata_snapshot(txn->view.metadata, s.snapshot_id))
        s.snapshot_id = (int64_t)(calve_env_random(txn->view.env) >> 1);
    calve_status st = CALVE_VEC_PUSH(&txn->state->steps, s, err);
    if (st != CALVE_OK) {
        calve_change_free(change);
        return st;
    }
    /* Rows copied from an earlier step store the row ids and numbers that it had on this base. */
    bool builds_on_staged =
        change->read && change->touches.count && !calve_metadata_snapshot(txn->state->base, change->read->id);
    if (builds_on_staged && (txn->view.metadata->format_version >= 3 || change->keeps_rows))
        txn->pinned = true;
    /* A small change to an object store mostly waits, so its rows are verified while its manifests travel. A
     * large one is verified first, to keep its snapshot's time close to its commit. */
    s.rows_unverified = change->touches.count + change->added.count <= FEW_FILES &&
                        !calve_path_local(txn->view.metadata->location);
    if (!s.rows_unverified) CALVE_TRY(verify_rows(txn, change, err));
    CALVE_TRY(stage_step(txn, &s, err));
    *out = calve_metadata_snapshot(txn->view.metadata, s.snapshot_id);
    return CALVE_OK;
}

calve_status calve_txn_rely_on(calve_txn *txn, calve_change *change, calve_error *err) {
    calve_status st = CALVE_VEC_PUSH(&txn->state->steps, (step){change}, err);
    if (st != CALVE_OK) calve_change_free(change);
    return st;
}

calve_status calve_txn_alter(calve_txn *txn, calve_alter_fn alter, void *context, calve_error *err) {
    step s = {.alter = alter, .context = context};
    CALVE_TRY(CALVE_VEC_PUSH(&txn->state->steps, s, err));
    return stage_step(txn, &s, err);
}

static calve_status list_added(calve_paths *paths, const calve_change *change, calve_error *err) {
    for (size_t i = 0; change && i < change->added.count; i++) {
        const char *path = change->added.items[i]->path;
        if (!paths->count || strcmp(paths->items[paths->count - 1], path) != 0)
            CALVE_TRY(CALVE_VEC_PUSH(paths, path, err));
    }
    return CALVE_OK;
}

calve_status calve_txn_hand_over(calve_txn *txn, const calve_change *change, calve_error *err) {
    calve_paths paths = {0};
    calve_status st = list_added(&paths, change, err);
    if (st == CALVE_OK && paths.count) st = calve_io_sync(txn->view.io, paths.items, paths.count, err);
    txn->state->keeps_files = st == CALVE_OK;
    CALVE_VEC_FREE(&paths);
    return st;
}

static calve_status make_durable(calve_txn *txn, calve_error *err) {
    state *s = txn->state;
    calve_paths paths = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; !s->content_is_durable && i < s->steps.count; i++)
        CALVE_CHECK(list_added(&paths, s->steps.items[i].change, err));
    for (size_t i = 0; i < s->attempt_files.count; i++)
        CALVE_CHECK(CALVE_VEC_PUSH(&paths, s->attempt_files.items[i], err));
    if (paths.count) CALVE_CHECK(calve_io_sync(txn->view.io, paths.items, paths.count, err));
    s->content_is_durable = true;
done:
    CALVE_VEC_FREE(&paths);
    return st;
}

/* Whether the table, as last loaded, has one of this transaction's snapshots. */
static bool has_landed(const calve_txn *txn) {
    for (size_t i = 0; i < txn->state->steps.count; i++) {
        const step *s = &txn->state->steps.items[i];
        if (s->snapshot_id && calve_metadata_snapshot(txn->table->view.metadata, s->snapshot_id)) return true;
    }
    return false;
}

static bool has_moved(const calve_txn *txn) {
    const calve_metadata *then = txn->state->base, *now = txn->table->view.metadata;
    return now != then && !(now->path && then->path && strcmp(now->path, then->path) == 0);
}

static calve_status rebase(calve_txn *txn, calve_error *err) {
    state *s = txn->state;
    if (!has_moved(txn)) return CALVE_OK;
    if (txn->pinned)
        return calve_error_set(err, CALVE_CONFLICT,
                               "a concurrent commit changed the table after it was read");
    calve_paths stale = s->attempt_files; /* later steps are validated against what earlier ones staged */
    s->attempt_files = (calve_paths){0};
    json_array_clear(s->updates);
    txn->view = txn->table->view;
    s->base = txn->view.metadata;
    calve_status st = CALVE_OK;
    for (size_t i = 0; st == CALVE_OK && i < s->steps.count; i++)
        st = stage_step(txn, &s->steps.items[i], err);
    /* A file that has gone was expired by the commit that won, which says nothing about this change. */
    if (st == CALVE_NOT_FOUND) st = CALVE_CONFLICT;
    remove_files(txn, &stale);
    CALVE_VEC_FREE(&stale);
    return st;
}

/* Each step logged its snapshot as current, and time travel by that log would show half a transaction.
 * Applied at once, as a REST server applies them, the updates log only the last. */
static calve_status swap(calve_txn *txn, calve_error *err) {
    const state *s = txn->state;
    const calve_metadata *staged = txn->view.metadata;
    calve_metadata *whole = NULL;
    if (s->steps.count > 1)
        CALVE_TRY(calve_metadata_apply(&whole, s->base, s->updates, staged->last_updated_ms, err));
    calve_status st = calve_table_commit(txn->table, whole ? whole : staged, s->updates, err);
    calve_metadata_free(whole);
    return st;
}

static calve_status attempt(calve_txn *txn, calve_error *err) {
    CALVE_TRY(make_durable(txn, err));
    CALVE_TRY(calve_env_check(txn->view.env, err));
    calve_status st = swap(txn, err);
    calve_error ignored;
    if (st == CALVE_COMMIT_UNKNOWN && calve_table_reload(txn->table, &ignored) == CALVE_OK && has_landed(txn))
        st = CALVE_OK;
    txn->state->keeps_files = st == CALVE_OK || st == CALVE_COMMIT_UNKNOWN;
    return st;
}

bool calve_txn_is_empty(const calve_txn *txn) {
    return !txn->table->is_staged && !json_array_size(txn->state->updates);
}

/* After a while a busy table has probably moved on. But a fresh look parses its whole history again, which is
 * worth it only for work that took longer than that. */
static bool needs_fresh_look(const calve_txn *txn) {
    int64_t look_ms = (int64_t)txn->state->base->snapshot_count / SNAPSHOTS_PARSED_PER_MS;
    return txn->is_stale ||
           calve_env_now_ms(txn->view.env) - txn->state->started_ms > STALE_AFTER_MS + look_ms;
}

calve_status calve_txn_commit(calve_txn *txn, calve_error *err) {
    bool is_new = txn->table->is_staged;
    if (!is_new && json_array_size(txn->state->updates) && needs_fresh_look(txn)) {
        CALVE_TRY(calve_table_reload(txn->table, err));
        CALVE_TRY(rebase(txn, err));
    }
    for (calve_backoff backoff = {.is_patient = txn->is_patient};;) {
        if (calve_txn_is_empty(txn)) return CALVE_OK;
        /* A conflict here is no lost swap, and asking again would get the same answer. */
        if (txn->approve) CALVE_TRY(txn->approve(txn, txn->approver, err));
        calve_status st = attempt(txn, err);
        if (st != CALVE_CONFLICT || is_new) return st;
        CALVE_TRY(calve_backoff_wait(&backoff, &txn->view, err));
        CALVE_TRY(calve_table_reload(txn->table, err));
        if (has_landed(txn)) { /* something between here and the catalog sent the commit twice */
            txn->state->keeps_files = true;
            return CALVE_OK;
        }
        CALVE_TRY(rebase(txn, err));
    }
}
