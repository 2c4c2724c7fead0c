/* location.c: paths as Java lays them out. Nothing reads a meaning into them, but people and lifecycle rules
 * do. */
#include "commit/location.h"

#include "base/hash.h"
#include "storage/path.h"

enum { LONGEST_FOLDER_NAME = 200, SMALLEST_ROW_GROUP = 1 << 20 };

static calve_status append_folder(calve_buf *path, const calve_metadata *metadata, const char *property,
                                  const char *usual, calve_error *err) {
    const char *folder = calve_props_get(&metadata->properties, property, NULL);
    if (folder)
        CALVE_TRY(calve_buf_append_text(path, folder, err));
    else
        CALVE_TRY(calve_buf_printf(path, err, "%s/%s", metadata->location, usual));
    while (path->size && path->data[path->size - 1] == '/') path->size--;
    return calve_buf_append_text(path, "/", err);
}

calve_status calve_data_folder(calve_buf *path, const calve_metadata *metadata, calve_error *err) {
    return append_folder(path, metadata, "write.data.path", "data", err);
}

calve_status calve_metadata_folder(calve_buf *path, const calve_metadata *metadata, calve_error *err) {
    return append_folder(path, metadata, "write.metadata.path", "metadata", err);
}

calve_status calve_partition_path(calve_buf *path, const calve_spec *spec, const calve_entry *entry,
                                  size_t longest, calve_error *err) {
    calve_buf label = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; !spec->unpartitioned && i < spec->field_count; i++) {
        size_t start = path->size;
        calve_buf_clear(&label);
        if (spec->fields[i].transform.kind == CALVE_UNKNOWN_TRANSFORM) continue;
        CALVE_CHECK(calve_transform_label(&label, spec->fields[i].transform,
                                          entry->partition_type->fields[i].type, &entry->partition[i], err));
        CALVE_CHECK(calve_path_escape(path, calve_bytes_of(spec->fields[i].name), err));
        CALVE_CHECK(calve_buf_append_text(path, "=", err));
        CALVE_CHECK(calve_path_escape(path, calve_buf_view(&label), err));
        if (path->size - start > longest) {
            path->size = start + longest;
            for (size_t back = 1; back <= 2; back++) /* never end inside an escape */
                if (path->data[path->size - back] == '%') path->size -= back;
        }
        CALVE_CHECK(calve_buf_append_text(path, "/", err));
    }
done:
    calve_buf_free(&label);
    return st;
}

/* Twenty bits in four folders, which spread the load over an object store's key space. */
static calve_status append_entropy(calve_buf *path, const char *name, calve_error *err) {
    uint64_t hash = calve_hash_bytes(calve_bytes_of(name));
    for (int bit = 0; bit < 20; bit++)
        CALVE_TRY(calve_buf_printf(path, err, "%d%s", (int)(hash >> bit & 1),
                                   bit == 3 || bit == 7 || bit == 11 || bit == 19 ? "/" : ""));
    return CALVE_OK;
}

/* Properties that place files by rules that Calve does not have. Java too refuses the two old names, unless
 * write.data.path has replaced them. */
static calve_status check_placement(const calve_props *properties, bool hashed, calve_error *err) {
    static const char *const providers[] = {"write.location-provider.impl",
                                            "write.py-location-provider.impl"};
    for (size_t i = 0; i < CALVE_COUNT(providers); i++)
        if (calve_props_get(properties, providers[i], NULL))
            return calve_error_set(
                err, CALVE_UNSUPPORTED,
                "property %s names code that Calve cannot run, so it cannot tell where new files go",
                providers[i]);
    const char *old_name = hashed && calve_props_get(properties, "write.object-storage.path", NULL)
                               ? "write.object-storage.path"
                               : "write.folder-storage.path";
    if (calve_props_get(properties, "write.data.path", NULL) || !calve_props_get(properties, old_name, NULL))
        return CALVE_OK;
    return calve_error_set(err, CALVE_UNSUPPORTED, "property %s is obsolete: set write.data.path", old_name);
}

static calve_status build_path(calve_buf *path, const calve_txn *txn, const calve_entry *entry,
                               calve_error *err) {
    static const char *const endings[] = {
        [CALVE_PARQUET] = "parquet", [CALVE_AVRO] = "avro", [CALVE_PUFFIN] = "puffin", [CALVE_ORC] = "orc"};
    const calve_metadata *metadata = txn->view.metadata;
    bool hashed, partitioned;
    char uuid[CALVE_UUID_TEXT];
    calve_env_uuid(uuid, txn->view.env);
    CALVE_TRY(calve_props_bool(&hashed, &metadata->properties, "write.object-storage.enabled", false, err));
    CALVE_TRY(calve_props_bool(&partitioned, &metadata->properties, "write.object-storage.partitioned-paths",
                               true, err));
    CALVE_TRY(check_placement(&metadata->properties, hashed, err));
    CALVE_TRY(calve_data_folder(path, metadata, err));
    if (hashed) CALVE_TRY(append_entropy(path, uuid, err));
    /* One Puffin file holds the vectors of any partitions. */
    if (entry->format != CALVE_PUFFIN && (partitioned || !hashed))
        CALVE_TRY(calve_partition_path(path, calve_metadata_spec(metadata, entry->spec_id), entry,
                                       LONGEST_FOLDER_NAME, err));
    return calve_buf_printf(path, err, "%s%s%s.%s", txn->file_prefix ? txn->file_prefix : "", uuid,
                            entry->content == CALVE_DATA ? "" : "-deletes", endings[entry->format]);
}

calve_status calve_new_file_open(calve_new_file *file, calve_txn *txn, calve_content content,
                                 calve_format_kind format, const calve_entry *partition, calve_error *err) {
    *file = (calve_new_file){0};
    CALVE_TRY(calve_allocated(file->entry = CALVE_ARENA_NEW(&file->arena, calve_entry, 1), err));
    *file->entry = (calve_entry){
        .status = CALVE_ADDED,
        .content = content,
        .format = format,
        .sort_order_id = -1,
        .snapshot_id = CALVE_UNASSIGNED,
        .sequence = CALVE_UNASSIGNED,
        .file_sequence = CALVE_UNASSIGNED,
        .first_row_id = CALVE_UNASSIGNED,
    };
    calve_entry_copy_partition(file->entry, partition);
    calve_buf path = {0};
    calve_status st = build_path(&path, txn, file->entry, err);
    if (st == CALVE_OK)
        st = calve_allocated(file->entry->path = calve_arena_text(&file->arena, calve_buf_view(&path)), err);
    calve_buf_free(&path);
    return st == CALVE_OK ? calve_txn_create_file(&file->sink, txn, file->entry->path, err) : st;
}

calve_status calve_new_file_add(calve_new_file *file, calve_change *change, const calve_written *written,
                                calve_error *err) {
    calve_entry *entry = file->entry;
    entry->record_count = written->record_count;
    entry->file_size = written->file_size;
    entry->metrics = written->metrics;
    entry->metrics_count = (uint32_t)written->metrics_count;
    entry->split_offsets = written->split_offsets;
    entry->split_count = (uint32_t)written->split_count;
    calve_status st = calve_change_add(change, entry, &file->arena, err);
    calve_new_file_discard(file);
    return st;
}

void calve_new_file_discard(calve_new_file *file) {
    calve_sink_free(file->sink);
    calve_arena_free(&file->arena);
    *file = (calve_new_file){0};
}

/* Sorting is for pruning, which needs bounds. A bucket or a void keeps no order, so it earns none. */
static calve_status list_sort_columns(calve_write_options *out, calve_arena *arena,
                                      const calve_sort_order *order, calve_error *err) {
    if (!order || !order->field_count) return CALVE_OK;
    int32_t *ids = CALVE_ARENA_NEW(arena, int32_t, order->field_count);
    CALVE_TRY(calve_allocated(out->sort_ids = ids, err));
    for (size_t i = 0; i < order->field_count; i++) {
        calve_transform_kind kind = order->fields[i].transform.kind;
        if (kind != CALVE_BUCKET && kind != CALVE_VOID && kind != CALVE_UNKNOWN_TRANSFORM)
            ids[out->sort_id_count++] = order->fields[i].source_id;
    }
    return CALVE_OK;
}

calve_status calve_table_write_options(calve_write_options *out, calve_arena *arena,
                                       const calve_metadata *metadata, calve_content content,
                                       calve_error *err) {
    CALVE_TRY(calve_write_options_init(out, &metadata->properties, metadata->schema->type,
                                       content != CALVE_DATA, err));
    out->row_group_bytes = CALVE_MIN(out->row_group_bytes,
                                     (int64_t)CALVE_MAX(calve_mem_share() / 3, (size_t)SMALLEST_ROW_GROUP));
    CALVE_TRY(list_sort_columns(out, arena, metadata->sort_order, err));
    out->full_metrics = content == CALVE_POSITION_DELETES;
    if (content == CALVE_DATA) return CALVE_OK;
    return calve_props_set(&out->metadata, arena, "delete-type",
                           content == CALVE_POSITION_DELETES ? "position" : "equality", err);
}

calve_status calve_new_manifest_path(const char **out, calve_arena *arena, const calve_view *view,
                                     const char *prefix, const char *suffix, calve_error *err) {
    char uuid[CALVE_UUID_TEXT];
    calve_env_uuid(uuid, view->env);
    calve_buf folder = {0};
    calve_status st = calve_metadata_folder(&folder, view->metadata, err);
    if (st == CALVE_OK)
        st = calve_allocated(*out = calve_arena_printf(arena, "%s%s%s%s.avro", calve_buf_text(&folder),
                                                       prefix, uuid, suffix),
                             err);
    calve_buf_free(&folder);
    return st;
}
