/* parts.c: see parts.h. */
#include "verify/parts.h"

#include "base/hash.h"

static uint64_t fold(uint64_t hash, const void *data, size_t size) {
    return data ? XXH3_64bits_withSeed(data, size, hash) : calve_hash_word(hash);
}

uint64_t calve_delete_id(const calve_entry *delete) {
    return fold((uint64_t) delete->content_offset, delete->path, strlen(delete->path));
}

static uint64_t entry_fingerprint(const calve_entry *e) {
    const int64_t numbers[] = {e->content,      e->format,    e->spec_id,      e->sort_order_id, e->sequence,
                               e->first_row_id, e->file_size, e->record_count, e->content_size};
    calve_bytes target = calve_entry_target(e);
    uint64_t hash = fold(calve_delete_id(e), numbers, sizeof numbers);
    hash = fold(fold(hash, e->partition_key.data, e->partition_key.size), target.data, target.size);
    if (e->split_count) hash = fold(hash, e->split_offsets, e->split_count * sizeof *e->split_offsets);
    for (const calve_metrics *m = e->metrics; m && m < e->metrics + e->metrics_count; m++) {
        const int64_t counts[] = {m->field_id, m->size, m->values, m->nulls, m->nans};
        hash = fold(fold(hash, m->lower.data, m->lower.size), m->upper.data, m->upper.size);
        hash = fold(hash, counts, sizeof counts);
    }
    return hash;
}

uint64_t calve_change_fingerprint(const calve_change *change) {
    uint64_t sum = 0;
    for (size_t i = 0; i < change->added.count; i++) sum += entry_fingerprint(change->added.items[i]);
    for (size_t i = 0; i < change->isolation.consulted.count; i++)
        sum += calve_hash_word(entry_fingerprint(change->isolation.consulted.items[i]));
    for (size_t i = 0; i < change->touches.count; i++) {
        const calve_touch *touch = change->touches.items[i];
        const bool fate[] = {touch->removed, touch->emptied};
        sum += fold(entry_fingerprint(touch->file), fate, sizeof fate);
    }
    return sum;
}

calve_status calve_part_note(calve_part *part, uint64_t delete_id, bool removed, calve_error *err) {
    return calve_map_put(&part->deletes, CALVE_KEY(delete_id), removed ? "" : NULL, err);
}

void calve_part_free(calve_part *part) {
    CALVE_VEC_FREE(&part->files);
    calve_map_free(&part->deletes);
}

static calve_status index_files(calve_map *by_path, const calve_parts *parts, calve_error *err) {
    for (size_t p = 0; p < parts->count; p++) {
        for (size_t i = 0; i < parts->items[p]->files.count; i++) {
            const char *path = parts->items[p]->files.items[i]->path;
            calve_map_entry *slot;
            CALVE_TRY(calve_map_add(&slot, by_path, calve_bytes_of(path), err));
            if (slot->value) return calve_error_set(err, CALVE_VERIFY_FAILED, "two tasks worked on %s", path);
            slot->value = (void *)parts->items[p];
        }
    }
    return CALVE_OK;
}

/* The data files that these deletes may reach. A DELETE's own masks name theirs, and then need no manifest.
 */
static calve_status list_suspects(calve_entries *out, const calve_change *change, const calve_map *by_path,
                                  const calve_entries *deletes, calve_error *err) {
    for (size_t i = 0; i < deletes->count; i++) {
        calve_bytes target = calve_entry_target(deletes->items[i]);
        if (!target.data || !calve_map_get(by_path, target))
            return calve_view_files(out, NULL, &change->view, change->read, err);
    }
    for (size_t p = 0; deletes->count && p < change->parts->count; p++)
        for (size_t i = 0; i < change->parts->items[p]->files.count; i++)
            CALVE_TRY(CALVE_VEC_PUSH(out, change->parts->items[p]->files.items[i], err));
    return CALVE_OK;
}

calve_status calve_find_needed(calve_map *out, const calve_change *change, const calve_entries *deletes,
                               calve_error *err) {
    calve_map by_path = {0};
    calve_delete_scopes reach = {0};
    calve_entries data = {0}, reaching = {0};
    calve_status st;
    CALVE_CHECK(index_files(&by_path, change->parts, err));
    CALVE_CHECK(calve_delete_scopes_init(&reach, change->view.metadata, deletes, err));
    CALVE_CHECK(list_suspects(&data, change, &by_path, deletes, err));
    for (size_t i = 0; i < data.count; i++) {
        const calve_part *part = calve_map_get(&by_path, calve_bytes_of(data.items[i]->path));
        CALVE_CHECK(calve_deletes_reaching(&reaching, &reach, data.items[i], err));
        for (size_t k = 0; k < reaching.count; k++) {
            uint64_t id = calve_delete_id(reaching.items[k]);
            if (!part || !calve_map_get(&part->deletes, CALVE_KEY(id)))
                CALVE_CHECK(calve_map_put(out, CALVE_KEY(id), reaching.items[k], err));
        }
    }
done:
    calve_map_free(&by_path);
    calve_delete_scopes_free(&reach);
    CALVE_VEC_FREE(&data);
    CALVE_VEC_FREE(&reaching);
    return st;
}

static calve_status check_removed_deletes(const calve_change *change, calve_error *err) {
    calve_map needed = {0};
    calve_status st = calve_find_needed(&needed, change, &change->removed_deletes, err);
    if (st == CALVE_OK && needed.entries.count)
        st = calve_error_set(err, CALVE_VERIFY_FAILED,
                             "%s would go, but no task checked every file without it",
                             ((const calve_entry *)needed.entries.items[0].value)->path);
    calve_map_free(&needed);
    return st;
}

/* The planner chose which deletes to send, so this is what keeps its mistakes from being the verifier's. */
static calve_status check_deletes_seen(const calve_change *change, calve_error *err) {
    const calve_snapshot *indexed = NULL;
    calve_delete_scopes reach = {0};
    calve_entries deletes = {0}, reaching = {0};
    calve_status st = CALVE_OK;
    for (size_t p = 0; p < change->parts->count; p++) {
        const calve_part *part = change->parts->items[p];
        if (part->files.count && part->read != indexed) {
            calve_delete_scopes_free(&reach);
            deletes.count = 0;
            CALVE_CHECK(calve_view_files(NULL, &deletes, &change->view, indexed = part->read, err));
            CALVE_CHECK(calve_delete_scopes_init(&reach, change->view.metadata, &deletes, err));
        }
        for (size_t i = 0; i < part->files.count; i++) {
            CALVE_CHECK(calve_deletes_reaching(&reaching, &reach, part->files.items[i], err));
            for (size_t k = 0; k < reaching.count; k++) {
                uint64_t id = calve_delete_id(reaching.items[k]);
                if (!calve_map_find(&part->deletes, CALVE_KEY(id)))
                    CALVE_CHECK(calve_error_set(err, CALVE_VERIFY_FAILED,
                                                "the task for %s did not see the delete file %s",
                                                part->files.items[i]->path, reaching.items[k]->path));
            }
        }
    }
done:
    calve_delete_scopes_free(&reach);
    CALVE_VEC_FREE(&deletes);
    CALVE_VEC_FREE(&reaching);
    return st;
}

static calve_status check_totals(const calve_change *change, calve_error *err) {
    int64_t retired = 0, expected = change->rows_updated + change->rows_inserted, written = 0;
    uint64_t fingerprint = 0;
    for (size_t p = 0; p < change->parts->count; p++) {
        retired += change->parts->items[p]->retired;
        expected += change->parts->items[p]->survivors;
        fingerprint += change->parts->items[p]->fingerprint;
    }
    for (size_t i = 0; i < change->added.count; i++)
        if (change->added.items[i]->content == CALVE_DATA) written += change->added.items[i]->record_count;
    if (retired != change->rows_deleted + change->rows_updated || written != expected)
        return calve_error_set(err, CALVE_VERIFY_FAILED,
                               "the tasks verified that %" PRId64 " rows go and %" PRId64
                               " are written, but the change has %" PRId64 " and %" PRId64,
                               retired, expected, change->rows_deleted + change->rows_updated, written);
    if (fingerprint == calve_change_fingerprint(change)) return CALVE_OK;
    return calve_error_set(err, CALVE_VERIFY_FAILED,
                           "the files that come and go are not those that the tasks verified");
}

calve_status calve_verify_parts(const calve_change *change, calve_error *err) {
    CALVE_TRY(check_totals(change, err));
    CALVE_TRY(check_deletes_seen(change, err));
    return check_removed_deletes(change, err);
}
