/* integrity.c: whether the files are there as recorded, and the metadata keeps the spec's rules.
 *
 * Each manifest and file is looked at once, however many snapshots share it. Damage is a finding and the walk
 * goes on; a failure of storage stops it, since it says nothing about the table. */
#include "ops/check/inspection.h"

#include "table/entry_reader.h"
#include "verify/claims.h"
#include "verify/metadata_rules.h"

typedef struct {
    const calve_entry *entry;
    const char *fault;
    char *message; /* owned */
    bool is_unopened;
} file_check;

typedef struct {
    calve_inspection *inspection;
    const calve_view *view;
    calve_map manifests; /* by path: the manifest, or NULL if it cannot be read */
    calve_map entries, data_files, breaches;
    CALVE_VEC(file_check) files;
    calve_map readable; /* the ids of the snapshots whose manifests can all be read */
} walk;

static const char *fault_of(calve_status status) {
    return status == CALVE_NOT_FOUND ? "missing" : status == CALVE_CORRUPT ? "unreadable" : "false-claim";
}

/* Turns a failure to read `path` into a finding, if it is damage. */
static calve_status note_failure(walk *w, calve_status status, const char *path, calve_error *err) {
    if (!calve_is_damage(status)) return status;
    return calve_inspection_note(w->inspection,
                                 (calve_flaw){CALVE_FLAW_FILE, fault_of(status), err->message, path}, err);
}

static calve_status check_size(const char **fault, const calve_view *view, const char *path, int64_t recorded,
                               calve_error *err) {
    calve_file *file;
    CALVE_TRY(calve_io_open(&file, view->io, path, err));
    uint64_t size = file->size;
    calve_file_close(file);
    if (recorded < 0 || size == (uint64_t)recorded) return CALVE_OK;
    *fault = "wrong-size";
    return calve_error_set(err, CALVE_CORRUPT, "%s has %" PRIu64 " bytes, but is recorded with %" PRId64,
                           path, size, recorded);
}

static calve_status check_plain_file(walk *w, const char *path, int64_t size, calve_error *err) {
    const char *fault = NULL;
    calve_status st = check_size(&fault, w->view, path, size, err);
    w->inspection->files_checked++;
    return fault ? calve_inspection_note(w->inspection,
                                         (calve_flaw){CALVE_FLAW_FILE, fault, err->message, path}, err)
                 : note_failure(w, st, path, err);
}

static calve_status gather_manifest(bool *is_readable, walk *w, const calve_manifest *manifest,
                                    calve_error *err) {
    const calve_map_entry *seen = calve_map_find(&w->manifests, calve_bytes_of(manifest->path));
    if (seen) {
        *is_readable &= seen->value != NULL;
        return CALVE_OK;
    }
    calve_entry_list list;
    calve_status st = calve_view_entries(&list, w->view, manifest, err);
    *is_readable &= st == CALVE_OK;
    CALVE_TRY(note_failure(w, st, manifest->path, err));
    CALVE_TRY(
        calve_map_put(&w->manifests, calve_bytes_of(manifest->path), st == CALVE_OK ? manifest : NULL, err));
    if (st != CALVE_OK) return CALVE_OK;
    CALVE_TRY(check_plain_file(w, manifest->path, manifest->length > 0 ? manifest->length : -1, err));
    for (const calve_entry *entry = list.items; entry && entry < list.items + list.count; entry++) {
        if (entry->status == CALVE_DELETED || calve_entry_map_get(&w->entries, entry)) continue;
        CALVE_TRY(calve_entry_map_put(&w->entries, entry, entry, err));
        if (entry->content == CALVE_DATA)
            CALVE_TRY(calve_map_put(&w->data_files, calve_bytes_of(entry->path), entry, err));
        CALVE_TRY(CALVE_VEC_PUSH(&w->files, (file_check){entry}, err));
    }
    return CALVE_OK;
}

static calve_status gather_snapshot(walk *w, const calve_snapshot *snapshot, calve_error *err) {
    calve_manifest_list list;
    CALVE_TRY(calve_env_check(w->view->env, err));
    w->inspection->snapshots_checked++;
    w->inspection->files_checked += snapshot->manifest_list != NULL;
    calve_status st = calve_view_manifests(&list, w->view, snapshot, err);
    if (st != CALVE_OK) return note_failure(w, st, snapshot->manifest_list, err);
    bool is_readable = true;
    for (size_t i = 0; i < list.count; i++) CALVE_TRY(gather_manifest(&is_readable, w, &list.items[i], err));
    return is_readable ? calve_map_put(&w->readable, CALVE_KEY(snapshot->id), snapshot, err) : CALVE_OK;
}

typedef struct {
    const calve_view *view;
    const calve_entry *entry;
    calve_claims claims;
} claim_check;

static calve_status check_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    claim_check *c = context;
    return calve_claims_check(&c->claims, c->view->metadata, c->entry, &reader->batch, err);
}

static calve_status add_claimed(calve_ids *ids, const calve_metadata *metadata, int32_t id,
                                calve_error *err) {
    const calve_type *schema = calve_metadata_schema_with(metadata, id);
    calve_field_path path;
    const calve_field *field = schema ? calve_schema_find(schema, id, &path) : NULL;
    return field && !path.repeated && !calve_type_is_nested(field->type) ? calve_ids_add(ids, id, err)
                                                                         : CALVE_OK;
}

/* Reads the columns that have statistics, and the partition's sources as the file itself has them. */
static calve_status check_claims(const calve_view *view, const calve_entry *entry, calve_datafile *datafile,
                                 calve_arena *arena, calve_error *err) {
    const calve_spec *spec = calve_metadata_spec(view->metadata, entry->spec_id);
    calve_read_request request = {entry, datafile, .pool = view->env->pool};
    claim_check c = {view, entry};
    calve_ids ids = {0};
    calve_status st;
    for (size_t i = 0; i < entry->metrics_count; i++)
        CALVE_CHECK(add_claimed(&ids, view->metadata, entry->metrics[i].field_id, err));
    for (size_t i = 0; spec && i < spec->field_count; i++)
        if (calve_schema_find(datafile->schema, spec->fields[i].source_id, NULL))
            CALVE_CHECK(add_claimed(&ids, view->metadata, spec->fields[i].source_id, err));
    CALVE_CHECK(calve_view_key_schema(&request.projection, arena, view, ids.items, ids.count, err));
    CALVE_CHECK(calve_read_each(view->env, &request, check_batch, &c, err));
    st = calve_claims_finish(&c.claims, entry, request.projection, err);
done:
    calve_claims_free(&c.claims);
    CALVE_VEC_FREE(&ids);
    return st;
}

static calve_status check_contents(const walk *w, const calve_entry *entry, calve_error *err) {
    calve_arena arena = {0};
    calve_datafile *datafile = NULL;
    calve_bitset rows = {0};
    calve_status st = CALVE_OK;
    if (calve_entry_is_vector(entry)) {
        calve_bytes path = calve_entry_target(entry);
        const calve_entry *target = path.data ? calve_map_get(&w->data_files, path) : NULL;
        if (!target || target->record_count < 0) goto done;
        CALVE_CHECK(calve_bitset_init(&rows, (uint64_t)target->record_count, false, err));
        st = calve_view_read_vector(&rows, w->view, entry, err);
    } else {
        CALVE_CHECK(calve_view_open(&datafile, &arena, w->view, entry, NULL, err));
        if (w->inspection->is_deep && entry->content != CALVE_POSITION_DELETES)
            st = check_claims(w->view, entry, datafile, &arena, err);
    }
done:
    calve_bitset_free(&rows);
    calve_datafile_close(datafile);
    calve_arena_free(&arena);
    return st;
}

static calve_status check_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    walk *w = context;
    file_check *file = &w->files.items[index];
    calve_status st = check_size(&file->fault, w->view, file->entry->path, file->entry->file_size, err);
    if (st == CALVE_OK) st = check_contents(w, file->entry, err);
    file->is_unopened = st == CALVE_UNSUPPORTED;
    if (!calve_is_damage(st) && !file->is_unopened) return st;
    if (!file->fault) file->fault = fault_of(st);
    return calve_allocated(file->message = calve_strdup(err->message), err);
}

static calve_status check_files(walk *w, calve_error *err) {
    CALVE_TRY(calve_env_run(w->view->env, "checking files", w->files.count, check_file, w, err));
    int64_t unopened = 0;
    const char *reason = NULL;
    for (size_t i = 0; i < w->files.count; i++) {
        const file_check *file = &w->files.items[i];
        if (file->is_unopened && !unopened++) reason = file->message;
        if (file->message && !file->is_unopened)
            CALVE_TRY(calve_inspection_note(
                w->inspection, (calve_flaw){CALVE_FLAW_FILE, file->fault, file->message, file->entry->path},
                err));
    }
    if (reason)
        calve_env_warn(w->view->env, "only the size of %s was checked: %s",
                       CALVE_COUNT_TEXT(unopened, "file"), reason);
    w->inspection->files_checked += (int64_t)w->files.count;
    return CALVE_OK;
}

/* A breach stays in every later snapshot, and is told once. */
static calve_status note_breach(void *context, const char *rule, const char *path, const char *message,
                                calve_error *err) {
    walk *w = context;
    char *key = calve_format("%s %s", rule, path ? path : message);
    size_t known = w->breaches.entries.count;
    calve_status st =
        key ? calve_map_put(&w->breaches, calve_bytes_of(key), NULL, err) : calve_error_nomem(err);
    calve_free(key);
    if (st != CALVE_OK || w->breaches.entries.count == known) return st;
    return calve_inspection_note(w->inspection, (calve_flaw){CALVE_FLAW_METADATA, rule, message, path}, err);
}

static bool is_head(const walk *w, const calve_snapshot *snapshot) {
    const calve_metadata *metadata = w->view->metadata;
    for (size_t i = 0; i < metadata->ref_count; i++)
        if (metadata->refs[i].snapshot_id == snapshot->id) return true;
    return false;
}

/* Heads are checked whole. Elsewhere it is enough to check what each commit changed. */
static calve_status check_metadata(walk *w, const calve_snapshot *snapshot, calve_error *err) {
    CALVE_TRY(calve_env_check(w->view->env, err));
    const calve_snapshot *parent = calve_map_get(&w->readable, CALVE_KEY(snapshot->parent_id));
    if (!parent || is_head(w, snapshot))
        CALVE_TRY(calve_check_snapshot_rules(w->view, snapshot, note_breach, w, err));
    if (!parent) return CALVE_OK;
    calve_diff diff = {0};
    calve_status st = calve_diff_snapshots(&diff, w->view, parent, snapshot, err);
    if (st == CALVE_OK) st = calve_check_commit_rules(w->view, snapshot, &diff, note_breach, w, err);
    calve_diff_free(&diff);
    return st;
}

static calve_status walk_table(walk *w, calve_error *err) {
    const calve_metadata *metadata = w->view->metadata;
    const calve_snapshot *chosen = w->inspection->subject.snapshot;
    bool only_chosen = w->inspection->is_current_only;
    if (chosen) CALVE_TRY(gather_snapshot(w, chosen, err));
    for (size_t i = 0; !only_chosen && i < metadata->snapshot_count; i++)
        if (&metadata->snapshots[i] != chosen) CALVE_TRY(gather_snapshot(w, &metadata->snapshots[i], err));
    for (size_t i = 0; i < metadata->statistics_count; i++)
        if (!only_chosen || (chosen && metadata->statistics[i].snapshot_id == chosen->id))
            CALVE_TRY(check_plain_file(w, metadata->statistics[i].path, -1, err));
    CALVE_TRY(check_files(w, err));
    for (size_t i = 0; i < w->readable.entries.count; i++) {
        const calve_snapshot *snapshot = w->readable.entries.items[i].value;
        calve_status st = check_metadata(w, snapshot, err);
        CALVE_TRY(calve_is_damage(st)
                      ? note_breach(w, "inconsistent", snapshot->manifest_list, err->message, err)
                      : st);
    }
    return CALVE_OK;
}

calve_status calve_inspect_integrity(calve_inspection *inspection, calve_error *err) {
    walk w = {inspection, &inspection->subject.view};
    calve_status st = walk_table(&w, err);
    for (size_t i = 0; i < w.files.count; i++) calve_free(w.files.items[i].message);
    CALVE_VEC_FREE(&w.files);
    calve_map *maps[] = {&w.manifests, &w.entries, &w.data_files, &w.breaches, &w.readable};
    for (size_t i = 0; i < CALVE_COUNT(maps); i++) calve_map_free(maps[i]);
    return st;
}
