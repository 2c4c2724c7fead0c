/* delete_index.c: deletes chained by the one data file, the one partition or the whole table that they cover.
 */
#include "scan/delete_index.h"

typedef struct calve_indexed_delete {
    struct calve_indexed_delete *next;
    const calve_entry *entry;
    const calve_keys *keys;
    calve_range_facts *key_ranges;
} indexed_delete;

static calve_bytes listed_ids(const calve_entry *entry) {
    return (calve_bytes){(const uint8_t *)entry->equality_ids, entry->equality_id_count * sizeof(int32_t)};
}

const calve_keys *calve_delete_keys(const calve_delete_index *index, const calve_entry *entry) {
    return calve_map_get(&index->keys, listed_ids(entry));
}

bool calve_delete_is_global(const calve_metadata *metadata, const calve_entry *entry) {
    const calve_spec *spec = calve_metadata_spec(metadata, entry->spec_id);
    return entry->content == CALVE_EQUALITY_DELETES && spec && spec->unpartitioned;
}

static calve_status describe_keys(indexed_delete *item, calve_delete_index *index, calve_error *err) {
    const calve_entry *entry = item->entry;
    if (!(item->keys = calve_delete_keys(index, entry))) {
        calve_keys *keys = CALVE_ARENA_NEW(&index->arena, calve_keys, 1);
        CALVE_TRY(calve_allocated(item->keys = keys, err));
        calve_status st = calve_keys_init(keys, &index->arena, index->view, entry->equality_ids,
                                          entry->equality_id_count, err);
        CALVE_TRY(calve_error_wrap(err, st, "delete file %s", entry->path));
        CALVE_TRY(calve_map_put(&index->keys, listed_ids(entry), keys, err));
    }
    const calve_keys *keys = item->keys;
    CALVE_TRY(calve_allocated(
        item->key_ranges = CALVE_ARENA_NEW(&index->arena, calve_range_facts, keys->count), err));
    for (size_t i = 0; i < keys->count; i++) {
        /* Writers disagree on whether a NULL struct counts among its fields' NULLs, so only top-level keys
         * do. */
        calve_field_path path;
        calve_schema_find(keys->schema, keys->ids[i], &path);
        if (path.depth == 1)
            item->key_ranges[i] =
                calve_facts_of_metrics(keys->types[i], calve_entry_metrics(entry, keys->ids[i]));
    }
    return CALVE_OK;
}

static calve_status add(calve_delete_index *index, const calve_entry *entry, calve_error *err) {
    indexed_delete *item = CALVE_ARENA_NEW(&index->arena, indexed_delete, 1);
    CALVE_TRY(calve_allocated(item, err));
    item->entry = entry;
    calve_bytes target = {0};
    if (entry->content == CALVE_EQUALITY_DELETES)
        CALVE_TRY(describe_keys(item, index, err));
    else
        target = calve_entry_target(entry);
    if (calve_entry_is_vector(entry) && !target.data)
        return calve_error_set(err, CALVE_CORRUPT, "a deletion vector in %s names no data file", entry->path);

    if (calve_delete_is_global(index->view->metadata, entry)) {
        item->next = index->global;
        index->global = item;
        return CALVE_OK;
    }
    calve_map_entry *chain;
    if (target.data)
        CALVE_TRY(calve_map_add(&chain, &index->by_target, target, err));
    else
        CALVE_TRY(calve_map_add(&chain, &index->by_partition, entry->partition_key, err));
    item->next = chain->value;
    chain->value = item;
    return CALVE_OK;
}

calve_status calve_delete_index_build(calve_delete_index *index, const calve_view *view,
                                      const calve_entries *deletes, calve_error *err) {
    *index = (calve_delete_index){.view = view};
    for (size_t i = deletes->count; i-- > 0;) CALVE_TRY(add(index, deletes->items[i], err));
    return CALVE_OK;
}

void calve_delete_index_free(calve_delete_index *index) {
    calve_map_free(&index->by_target);
    calve_map_free(&index->by_partition);
    calve_map_free(&index->keys);
    calve_arena_free(&index->arena);
    *index = (calve_delete_index){0};
}

static bool may_share_a_key(const indexed_delete *item, const calve_entry *data) {
    const calve_keys *keys = item->keys;
    for (size_t i = 0; i < keys->count; i++) {
        calve_range_facts range =
            calve_facts_of_metrics(keys->types[i], calve_entry_metrics(data, keys->ids[i]));
        if (!calve_facts_overlap(keys->types[i], &range, &item->key_ranges[i])) return false;
    }
    return true;
}

static calve_status find_vector(const calve_entry **out, const indexed_delete *own, const calve_entry *data,
                                calve_error *err) {
    for (*out = NULL; own; own = own->next) {
        const calve_entry *entry = own->entry;
        const char *fault = NULL;
        if (!calve_bytes_equal(entry->partition_key, data->partition_key))
            fault = "is in another partition";
        else if (!calve_entry_is_vector(entry))
            continue;
        else if (*out)
            fault = "is its second deletion vector";
        else if (entry->sequence < data->sequence)
            fault = "has a lower sequence number";
        if (fault)
            return calve_error_set(err, CALVE_CORRUPT, "data file %s: the delete file %s names it, but %s",
                                   data->path, entry->path, fault);
        *out = entry;
    }
    return CALVE_OK;
}

calve_status calve_deletes_for(calve_entries *out, const calve_delete_index *index, const calve_entry *data,
                               calve_error *err) {
    out->count = 0;
    const indexed_delete *chains[] = {calve_map_get(&index->by_target, calve_bytes_of(data->path)),
                                      calve_map_get(&index->by_partition, data->partition_key),
                                      index->global};
    const calve_entry *vector;
    CALVE_TRY(find_vector(&vector, chains[0], data, err));
    if (vector) CALVE_TRY(CALVE_VEC_PUSH(out, vector, err));
    for (size_t i = 0; i < CALVE_COUNT(chains); i++) {
        for (const indexed_delete *item = chains[i]; item; item = item->next) {
            /* An equality delete spares the rows of its own commit. A position delete does not. */
            bool applies = item->keys ? data->sequence < item->entry->sequence && may_share_a_key(item, data)
                                      : data->sequence <= item->entry->sequence && !vector;
            if (applies) CALVE_TRY(CALVE_VEC_PUSH(out, item->entry, err));
        }
    }
    return CALVE_OK;
}
