/* view.c: the cache of manifests, and opening the files that they list.
 *
 * A file is decoded outside the lock. If two threads race, the first to finish is kept and both get its copy,
 * so one entry has one address for as long as the cache lives. */
#include "table/view.h"

#include <pthread.h>

#include "format/puffin/vector.h"
#include "table/facts.h"

struct calve_cache {
    pthread_mutex_t lock;
    calve_arena arena;
    calve_map lists, manifests; /* to a calve_manifest_list, and to a calve_entry_list */
    calve_map warned;           /* the locations of tables whose wrong file sizes have been mentioned */
};

calve_status calve_cache_new(calve_cache **out, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_cache, 1), err));
    **out = (calve_cache){.lock = PTHREAD_MUTEX_INITIALIZER};
    return CALVE_OK;
}

void calve_cache_free(calve_cache *cache) {
    if (!cache) return;
    pthread_mutex_destroy(&cache->lock);
    calve_map_free(&cache->lists);
    calve_map_free(&cache->manifests);
    calve_map_free(&cache->warned);
    calve_arena_free(&cache->arena);
    calve_free(cache);
}

size_t calve_cache_size(calve_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    size_t size = cache->arena.size + cache->lists.keys.size + cache->manifests.keys.size;
    pthread_mutex_unlock(&cache->lock);
    return size;
}

static const void *recall(calve_cache *cache, const calve_map *map, const calve_buf *key) {
    pthread_mutex_lock(&cache->lock);
    const void *found = calve_map_get(map, calve_buf_view(key));
    pthread_mutex_unlock(&cache->lock);
    return found;
}

/* Takes the arena that `fresh` lives in, unless another thread was first. Gives the one that is kept. */
static calve_status remember(const void **out, calve_cache *cache, calve_map *map, const calve_buf *key,
                             void *fresh, calve_arena *arena, calve_error *err) {
    calve_map_entry *slot;
    pthread_mutex_lock(&cache->lock);
    calve_status st = calve_map_add(&slot, map, calve_buf_view(key), err);
    if (st == CALVE_OK && !slot->value) {
        slot->value = fresh;
        calve_arena_absorb(&cache->arena, arena);
    }
    if (st == CALVE_OK) *out = slot->value;
    pthread_mutex_unlock(&cache->lock);
    return st;
}

static calve_status list_key(calve_buf *key, const calve_metadata *metadata, const calve_snapshot *snapshot,
                             calve_error *err) {
    CALVE_TRY(calve_buf_append(key, &snapshot->id, sizeof snapshot->id, err));
    return calve_buf_append_text(key, snapshot->manifest_list ? snapshot->manifest_list : metadata->location,
                                 err);
}

calve_status calve_view_manifests(calve_manifest_list *out, const calve_view *view,
                                  const calve_snapshot *snapshot, calve_error *err) {
    *out = (calve_manifest_list){0};
    if (!snapshot) return CALVE_OK;
    calve_cache *cache = view->cache;
    calve_buf key = {0};
    calve_arena arena = {0};
    calve_status st;
    CALVE_CHECK(list_key(&key, view->metadata, snapshot, err));
    const void *list = recall(cache, &cache->lists, &key);
    if (!list) {
        calve_manifest_list *fresh = CALVE_ARENA_NEW(&arena, calve_manifest_list, 1);
        CALVE_CHECK(calve_allocated(fresh, err));
        CALVE_CHECK(calve_manifest_list_read(fresh, &arena, view->io, view->metadata, snapshot, err));
        CALVE_CHECK(remember(&list, cache, &cache->lists, &key, fresh, &arena, err));
    }
    *out = *(const calve_manifest_list *)list;
done:
    calve_arena_free(&arena);
    calve_buf_free(&key);
    return st;
}

/* Everything that the decoded entries depend on: the file, what they inherit, and their partitions' types. */
static calve_status manifest_key(calve_buf *key, const calve_metadata *metadata,
                                 const calve_manifest *manifest, calve_error *err) {
    const int64_t inherited[] = {manifest->spec_id, manifest->holds_deletes, manifest->sequence,
                                 manifest->added_snapshot_id, manifest->first_row_id};
    CALVE_TRY(calve_buf_append(key, manifest->path, strlen(manifest->path) + 1, err));
    CALVE_TRY(calve_buf_append(key, inherited, sizeof inherited, err));
    const calve_spec *spec = calve_metadata_spec(metadata, manifest->spec_id);
    for (size_t i = 0; spec && i < spec->field_count; i++) {
        const calve_field *field = &spec->type->fields[i];
        const int32_t shape[] = {field->id, (int32_t)field->type->kind, field->type->precision};
        CALVE_TRY(calve_buf_append(key, shape, sizeof shape, err));
    }
    return CALVE_OK;
}

calve_status calve_view_entries(calve_entry_list *out, const calve_view *view, const calve_manifest *manifest,
                                calve_error *err) {
    *out = (calve_entry_list){0};
    calve_cache *cache = view->cache;
    calve_buf key = {0};
    calve_arena arena = {0};
    calve_status st;
    CALVE_CHECK(manifest_key(&key, view->metadata, manifest, err));
    const void *list = recall(cache, &cache->manifests, &key);
    if (!list) {
        calve_entry_list *fresh = CALVE_ARENA_NEW(&arena, calve_entry_list, 1);
        CALVE_CHECK(calve_allocated(fresh, err));
        CALVE_CHECK(calve_manifest_read(fresh, &arena, view->io, view->metadata, manifest, err));
        CALVE_CHECK(remember(&list, cache, &cache->manifests, &key, fresh, &arena, err));
    }
    *out = *(const calve_entry_list *)list;
done:
    calve_arena_free(&arena);
    calve_buf_free(&key);
    return st;
}

calve_range calve_view_upcoming(const calve_view *view, size_t index, size_t count) {
    enum { WINDOW = 16 };
    size_t slots = calve_pool_slots(view->env->pool); /* so many start at once, and need no announcing */
    size_t first = index ? index + WINDOW : slots, size = !index ? WINDOW : index >= slots;
    return (calve_range){first, first < count ? CALVE_MIN(size, count - first) : 0};
}

void calve_view_expect(const calve_view *view, const calve_entries *files, size_t index) {
    calve_range next = calve_view_upcoming(view, index, files->count);
    for (size_t i = 0; i < next.size; i++) calve_io_expect(view->io, files->items[next.offset + i]->path);
}

calve_status calve_view_narrow(const calve_view *view, const calve_snapshot *snapshot, calve_entry_list data,
                               calve_entry_list deletes, calve_error *err) {
    calve_cache *cache = view->cache;
    struct {
        calve_manifest_list list;
        calve_manifest manifests[2];
        calve_entry_list entries[2];
    } *made = calve_arena_alloc(&cache->arena, 1, sizeof *made);
    CALVE_TRY(calve_allocated(made, err));
    made->list = (calve_manifest_list){made->manifests, 2};
    calve_buf key = {0};
    calve_status st;
    for (size_t i = 0; i < 2; i++) {
        made->entries[i] = i ? deletes : data;
        made->manifests[i] = (calve_manifest){.path = "",
                                              .spec_id = view->metadata->spec->id,
                                              .holds_deletes = i,
                                              .files = {-1, -1, -1},
                                              .rows = {-1, -1, -1}};
        CALVE_CHECK(manifest_key(&key, view->metadata, &made->manifests[i], err));
        CALVE_CHECK(calve_map_put(&cache->manifests, calve_buf_view(&key), &made->entries[i], err));
        calve_buf_clear(&key);
    }
    CALVE_CHECK(list_key(&key, view->metadata, snapshot, err));
    st = calve_map_put(&cache->lists, calve_buf_view(&key), &made->list, err);
done:
    calve_buf_free(&key);
    return st;
}

typedef struct {
    const calve_view *view;
    const calve_manifest *const *manifests;
    calve_entry_list *lists;
    size_t count;
} loading;

static bool has_live_files(const calve_manifest *manifest) {
    return manifest->files[CALVE_ADDED] != 0 || manifest->files[CALVE_EXISTING] != 0;
}

static void expect_unless_cached(const calve_view *view, const calve_manifest *manifest) {
    calve_buf key = {0};
    calve_error ignored;
    if (has_live_files(manifest) && manifest_key(&key, view->metadata, manifest, &ignored) == CALVE_OK &&
        !recall(view->cache, &view->cache->manifests, &key))
        calve_io_expect(view->io, manifest->path);
    calve_buf_free(&key);
}

static calve_status load_one(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const loading *load = context;
    const calve_manifest *manifest = load->manifests[index];
    calve_range next = calve_view_upcoming(load->view, index, load->count);
    for (size_t i = 0; i < next.size; i++) expect_unless_cached(load->view, load->manifests[next.offset + i]);
    if (!has_live_files(manifest)) return CALVE_OK;
    return calve_view_entries(&load->lists[index], load->view, manifest, err);
}

calve_status calve_view_live(calve_entries *out, const calve_view *view,
                             const calve_manifest *const *manifests, size_t count, calve_error *err) {
    loading load = {view, manifests, CALVE_NEW(calve_entry_list, count), count};
    CALVE_TRY(calve_allocated(load.lists, err));
    calve_status st;
    CALVE_CHECK(calve_env_run(view->env, NULL, count, load_one, &load, err));
    for (const calve_entry_list *list = load.lists; list < load.lists + count; list++)
        for (size_t i = 0; i < list->count; i++)
            if (list->items[i].status != CALVE_DELETED)
                CALVE_CHECK(CALVE_VEC_PUSH(out, &list->items[i], err));
done:
    calve_free(load.lists);
    return st;
}

static calve_status live_of_kind(calve_entries *out, const calve_view *view, calve_manifest_list list,
                                 bool deletes, calve_error *err) {
    const calve_manifest **chosen = CALVE_NEW(const calve_manifest *, list.count);
    CALVE_TRY(calve_allocated(chosen, err));
    size_t count = 0;
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].holds_deletes == deletes) chosen[count++] = &list.items[i];
    calve_status st = calve_view_live(out, view, chosen, count, err);
    calve_free(chosen);
    return st;
}

calve_status calve_view_files(calve_entries *data, calve_entries *deletes, const calve_view *view,
                              const calve_snapshot *snapshot, calve_error *err) {
    calve_manifest_list list;
    CALVE_TRY(calve_view_manifests(&list, view, snapshot, err));
    if (data) CALVE_TRY(live_of_kind(data, view, list, false, err));
    return deletes ? live_of_kind(deletes, view, list, true, err) : CALVE_OK;
}

static calve_status warn_of_size(const calve_view *view, const calve_entry *entry, uint64_t size,
                                 calve_error *err) {
    calve_cache *cache = view->cache;
    pthread_mutex_lock(&cache->lock);
    size_t before = cache->warned.entries.count;
    calve_status st = calve_map_put(&cache->warned, calve_bytes_of(view->metadata->location), NULL, err);
    bool first = cache->warned.entries.count > before;
    pthread_mutex_unlock(&cache->lock);
    if (first)
        calve_env_warn(view->env,
                       "%s has %" PRIu64 " bytes, but its manifest says %" PRId64
                       "; reading this table's files by their real sizes",
                       entry->path, size, entry->file_size);
    return st;
}

static calve_status open_file(calve_file **out, const calve_view *view, const calve_entry *entry,
                              calve_error *err) {
    *out = NULL;
    if (entry->format == CALVE_ORC)
        return calve_error_set(err, CALVE_UNSUPPORTED, "%s: ORC files are not supported", entry->path);
    if (entry->key_metadata.size)
        return calve_error_set(err, CALVE_UNSUPPORTED, "%s: encrypted files are not supported", entry->path);
    calve_io_expect(view->io, entry->path); /* the verifier will open it again */
    return calve_io_open(out, view->io, entry->path, err);
}

static calve_status find_constants(calve_datafile_options *options, calve_arena *arena,
                                   const calve_metadata *metadata, const calve_entry *entry,
                                   const calve_type *schema, calve_error *err) {
    const calve_spec *spec = calve_metadata_spec(metadata, entry->spec_id);
    if (!spec || !schema || entry->content != CALVE_DATA) return CALVE_OK;
    calve_constant *constants = CALVE_ARENA_NEW(arena, calve_constant, spec->field_count);
    CALVE_TRY(calve_allocated(options->constants = constants, err));
    for (size_t i = 0; i < spec->field_count; i++) {
        if (spec->fields[i].transform.kind != CALVE_IDENTITY) continue;
        /* A column that was dropped is still read, in its last type, as the key of an equality delete. */
        const calve_field *source = calve_schema_find(schema, spec->fields[i].source_id, NULL);
        const calve_type *type = source ? source->type : spec->type->fields[i].type;
        calve_constant constant = {spec->fields[i].source_id, entry->partition[i]};
        if (calve_partition_value_as(&constant.value, entry->partition_type->fields[i].type, type))
            constants[options->constant_count++] = constant;
    }
    return CALVE_OK;
}

calve_status calve_view_open(calve_datafile **out, calve_arena *arena, const calve_view *view,
                             const calve_entry *entry, const calve_type *schema, calve_error *err) {
    *out = NULL;
    calve_datafile_options *options = CALVE_ARENA_NEW(arena, calve_datafile_options, 1);
    CALVE_TRY(calve_allocated(options, err));
    if (view->metadata->mapping_problem && entry->content == CALVE_DATA)
        return calve_error_set(err, CALVE_CORRUPT, "cannot read %s: property schema.name-mapping.default: %s",
                               entry->path, view->metadata->mapping_problem);
    options->mapping = view->metadata->mapping;
    CALVE_TRY(find_constants(options, arena, view->metadata, entry, schema, err));
    calve_file *file;
    calve_datafile *datafile;
    CALVE_TRY(open_file(&file, view, entry, err));
    uint64_t size = file->size;
    CALVE_TRY(calve_datafile_open(&datafile, file, entry->format, options, err));
    calve_status st = CALVE_OK;
    /* An imported Avro file may have been given no count. */
    if (entry->record_count >= 0 && datafile->row_count != (uint64_t)entry->record_count)
        st = calve_error_set(err, CALVE_CORRUPT, "%s has %" PRIu64 " rows, but its manifest says %" PRId64,
                             entry->path, datafile->row_count, entry->record_count);
    else if (size != (uint64_t)entry->file_size)
        st = warn_of_size(view, entry, size, err);
    if (st == CALVE_OK)
        *out = datafile;
    else
        calve_datafile_close(datafile);
    return st;
}

calve_status calve_view_read_vector(calve_bitset *rows, const calve_view *view, const calve_entry *entry,
                                    calve_error *err) {
    calve_file *file;
    CALVE_TRY(open_file(&file, view, entry, err));
    calve_vector_place place = {entry->content_offset, entry->content_size, entry->record_count};
    calve_status st = calve_vector_read(rows, file, place, err);
    if (st == CALVE_OK && (int64_t)file->size < entry->file_size) st = calve_vector_check_end(file, err);
    calve_file_close(file);
    return st;
}

/* Files written after a field was dropped do not have it. */
static calve_status relax_dropped(const calve_type **type, calve_arena *arena, const calve_type *current,
                                  calve_error *err) {
    if ((*type)->kind != CALVE_STRUCT) return CALVE_OK;
    size_t count = (*type)->field_count;
    calve_field *fields = calve_arena_copy(arena, (*type)->fields, count * sizeof *fields);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < count; i++) {
        fields[i].required &= calve_schema_find(current, fields[i].id, NULL) != NULL;
        CALVE_TRY(relax_dropped(&fields[i].type, arena, current, err));
    }
    return calve_allocated(*type = calve_type_nested(arena, CALVE_STRUCT, fields, count), err);
}

static calve_status select_key(const calve_type **out, calve_arena *arena, const calve_metadata *metadata,
                               int32_t id, calve_error *err) {
    const calve_type *const reserved[] = {&calve_metadata_columns, &calve_position_delete_schema};
    for (size_t i = 0; i < CALVE_COUNT(reserved); i++)
        if (calve_schema_find(reserved[i], id, NULL))
            return calve_schema_select(out, arena, reserved[i], &id, 1, err);
    const calve_type *schema = calve_metadata_schema_with(metadata, id);
    if (!schema)
        return calve_error_set(err, CALVE_CORRUPT,
                               "no schema of the table at %s has a field with id %" PRId32,
                               metadata->location, id);
    CALVE_TRY(calve_schema_select(out, arena, schema, &id, 1, err));
    return schema == metadata->schema->type ? CALVE_OK
                                            : relax_dropped(out, arena, metadata->schema->type, err);
}

calve_status calve_view_key_schema(const calve_type **out, calve_arena *arena, const calve_view *view,
                                   const int32_t *ids, size_t count, calve_error *err) {
    CALVE_TRY(calve_schema_select(out, arena, view->metadata->schema->type, ids, count, err));
    for (size_t i = 0; i < count; i++) {
        if (calve_schema_find(*out, ids[i], NULL)) continue;
        const calve_type *key = NULL;
        CALVE_TRY(select_key(&key, arena, view->metadata, ids[i], err));
        CALVE_TRY(calve_schema_union(out, arena, *out, key, err));
    }
    return CALVE_OK;
}
