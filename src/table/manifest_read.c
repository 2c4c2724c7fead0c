/* manifest_read.c: decodes a manifest in one pass, and resolves what its entries inherit.
 *
 * A table may have a million files, so fields are matched once for the whole manifest, the six maps of
 * metrics merge into one array as they are read, and entries of one partition share its tuple and key. */
#include <strings.h>

#include "table/manifest_schema.h"

typedef struct {
    const calve_value *tuple;
    calve_bytes key;
} partition;

typedef struct {
    calve_arena *arena;
    const calve_manifest *manifest;
    const calve_type *partition_type;
    calve_record_layout entry_layout, file_layout;
    calve_avro_binding binding;
    calve_map partitions; /* by key */
    CALVE_VEC(calve_entry) entries;
    int64_t next_row_id;

    /* The record being read. Its bytes borrow from the block. */
    calve_value entry[ENTRY_FIELDS], file[FILE_FIELDS], *tuple;
    CALVE_VEC(calve_metrics) metrics;
    calve_buf splits, equality_ids, key;
} decoder;

static calve_status corrupt(const char *why, calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "%s", why);
}

static int by_field_id(const void *a, const void *b) {
    int32_t x = ((const calve_metrics *)a)->field_id, y = ((const calve_metrics *)b)->field_id;
    return (x > y) - (x < y);
}

/* `*at` is where the last search ended, and the next place is right when the maps list the same ids in
 * ascending order. The first `sorted` are searched. A new id goes at the end, in order or not. */
static calve_status find_metrics(size_t *at, decoder *d, size_t sorted, int32_t id, calve_error *err) {
    calve_metrics *items = d->metrics.items;
    if (++*at < sorted && items[*at].field_id == id) return CALVE_OK;
    calve_metrics fresh = {.field_id = id, .size = -1, .values = -1, .nulls = -1, .nans = -1};
    const calve_metrics *found = sorted ? bsearch(&fresh, items, sorted, sizeof fresh, by_field_id) : NULL;
    *at = found ? (size_t)(found - items) : d->metrics.count;
    return found ? CALVE_OK : CALVE_VEC_PUSH(&d->metrics, fresh, err);
}

/* Puts in their places those that a map added. Of an id that it listed twice, one stays. */
static void sort_metrics(decoder *d, size_t sorted) {
    calve_metrics *items = d->metrics.items;
    size_t count = d->metrics.count, i = CALVE_MAX(sorted, 1);
    while (i < count && items[i - 1].field_id < items[i].field_id) i++;
    if (i >= count) return;
    qsort(items, count, sizeof *items, by_field_id);
    d->metrics.count = 1;
    for (i = 1; i < count; i++)
        if (items[i].field_id != items[d->metrics.count - 1].field_id) items[d->metrics.count++] = items[i];
}

static inline bool get_item(calve_value *out, calve_cursor *c, const calve_avro_binding *item) {
    return calve_avro_get_presence(&out->valid, c, item->node) &&
           (!out->valid || calve_avro_get_value(out, c, item));
}

static void set_metric(calve_metrics *metrics, size_t number, const calve_value *value) {
    switch (number) {
    case FILE_COLUMN_SIZES: metrics->size = CALVE_MAX(value->integer, -1); break;
    case FILE_VALUE_COUNTS: metrics->values = CALVE_MAX(value->integer, -1); break;
    case FILE_NULL_COUNTS: metrics->nulls = CALVE_MAX(value->integer, -1); break;
    case FILE_NAN_COUNTS: metrics->nans = CALVE_MAX(value->integer, -1); break;
    case FILE_LOWER_BOUNDS: metrics->lower = value->bytes; break;
    default: metrics->upper = value->bytes; break;
    }
}

static calve_status read_metrics(decoder *d, calve_cursor *c, const calve_avro_binding *map,
                                 calve_error *err) {
    size_t sorted = d->metrics.count, at = SIZE_MAX;
    for (size_t count; calve_avro_get_run(&count, c, map->node);) {
        if (count == 0) {
            sort_metrics(d, sorted);
            return CALVE_OK;
        }
        while (count-- > 0) {
            calve_value id, value;
            if (!get_item(&id, c, &map->children[0]) || !id.valid || !get_item(&value, c, &map->children[1]))
                return calve_avro_bad_value(map->node, err);
            if (!value.valid) continue;
            CALVE_TRY(find_metrics(&at, d, sorted, (int32_t)id.integer, err));
            set_metric(&d->metrics.items[at], map->index, &value);
        }
    }
    return calve_avro_bad_value(map->node, err);
}

/* Keeps the low `width` bytes of each. */
static calve_status read_numbers(calve_buf *out, size_t width, calve_cursor *c,
                                 const calve_avro_binding *list, calve_error *err) {
    for (size_t count; calve_avro_get_run(&count, c, list->node);) {
        if (count == 0) return CALVE_OK;
        while (count-- > 0) {
            calve_value number;
            if (!get_item(&number, c, list->children) || !number.valid)
                return calve_avro_bad_value(list->node, err);
            CALVE_TRY(calve_buf_append(out, &number.integer, width, err));
        }
    }
    return calve_avro_bad_value(list->node, err);
}

static calve_status read_file_part(void *context, calve_cursor *c, const calve_avro_binding *part,
                                   calve_error *err) {
    decoder *d = context;
    switch (part->index) {
    case FILE_PARTITION: return calve_avro_get_record(d->tuple, c, part, NULL, NULL, err);
    case FILE_SPLIT_OFFSETS: return read_numbers(&d->splits, sizeof(int64_t), c, part, err);
    case FILE_EQUALITY_IDS: return read_numbers(&d->equality_ids, sizeof(int32_t), c, part, err);
    default: return read_metrics(d, c, part, err);
    }
}

static calve_status read_file(void *context, calve_cursor *c, const calve_avro_binding *file,
                              calve_error *err) {
    return calve_avro_get_record(((decoder *)context)->file, c, file, read_file_part, context, err);
}

static calve_status keep_partition(calve_entry *entry, decoder *d, calve_error *err) {
    const calve_type *type = d->partition_type;
    calve_map_entry *slot;
    CALVE_TRY(calve_partition_key(&d->key, entry->spec_id, type, d->tuple, err));
    CALVE_TRY(calve_map_add(&slot, &d->partitions, calve_buf_view(&d->key), err));
    if (!slot->value) {
        partition *fresh = CALVE_ARENA_NEW(d->arena, partition, 1);
        calve_value *tuple = CALVE_ARENA_NEW(d->arena, calve_value, type->field_count);
        if (!fresh || !tuple) return calve_error_nomem(err);
        for (size_t i = 0; i < type->field_count; i++)
            if (d->tuple[i].valid)
                CALVE_TRY(calve_value_copy(&tuple[i], d->arena, type->fields[i].type, &d->tuple[i], err));
        calve_value key = calve_value_bytes(slot->key);
        CALVE_TRY(calve_keep_bytes(&fresh->key, d->arena, &key, err));
        fresh->tuple = tuple;
        slot->value = fresh;
    }
    entry->partition_type = type;
    entry->partition = ((const partition *)slot->value)->tuple;
    entry->partition_key = ((const partition *)slot->value)->key;
    return CALVE_OK;
}

static uint8_t *move_bound(calve_bytes *bound, uint8_t *to) {
    if (bound->data) bound->data = memcpy(to, bound->data, bound->size);
    return to + bound->size;
}

/* One allocation holds the metrics, the two lists and the bounds, in order of alignment. */
static calve_status keep_arrays(calve_entry *entry, decoder *d, calve_error *err) {
    size_t count = d->metrics.count,
           size = count * sizeof(calve_metrics) + d->splits.size + d->equality_ids.size;
    for (size_t i = 0; i < count; i++)
        size += d->metrics.items[i].lower.size + d->metrics.items[i].upper.size;
    if (size == 0) return CALVE_OK;
    calve_metrics *metrics = calve_arena_alloc(d->arena, size, 1);
    CALVE_TRY(calve_allocated(metrics, err));
    uint8_t *next = (uint8_t *)(metrics + count);
    if (d->splits.size) entry->split_offsets = memcpy(next, d->splits.data, d->splits.size);
    next += d->splits.size;
    if (d->equality_ids.size) entry->equality_ids = memcpy(next, d->equality_ids.data, d->equality_ids.size);
    next += d->equality_ids.size;
    for (size_t i = 0; i < count; i++) {
        metrics[i] = d->metrics.items[i];
        next = move_bound(&metrics[i].upper, move_bound(&metrics[i].lower, next));
    }
    entry->metrics = metrics;
    entry->metrics_count = (uint32_t)count;
    entry->split_count = (uint32_t)(d->splits.size / sizeof(int64_t));
    entry->equality_id_count = (uint32_t)(d->equality_ids.size / sizeof(int32_t));
    return CALVE_OK;
}

static calve_status find_format(calve_format_kind *out, calve_bytes name, calve_error *err) {
    for (size_t i = 0; i < CALVE_COUNT(calve_format_names); i++) {
        *out = (calve_format_kind)i;
        if (strlen(calve_format_names[i]) == name.size &&
            strncasecmp(calve_format_names[i], (const char *)name.data, name.size) == 0)
            return CALVE_OK;
    }
    return calve_error_set(err, CALVE_UNSUPPORTED, "the file format \"%.*s\" is not supported",
                           CALVE_BYTES_ARG(name));
}

static calve_status classify(calve_entry *entry, const decoder *d, calve_error *err) {
    int64_t status = d->entry[ENTRY_STATUS].integer,
            content = calve_integer_or(&d->file[FILE_CONTENT], CALVE_DATA);
    if (status < CALVE_EXISTING || status > CALVE_DELETED) return corrupt("its status is unknown", err);
    if (content < CALVE_DATA || content > CALVE_EQUALITY_DELETES)
        return corrupt("its content is unknown", err);
    if ((content != CALVE_DATA) != d->manifest->holds_deletes)
        return corrupt(content == CALVE_DATA ? "it is a data file in a manifest of deletes"
                                             : "it is a delete file in a manifest of data",
                       err);
    entry->status = (calve_entry_status)status;
    entry->content = (calve_content)content;
    CALVE_TRY(find_format(&entry->format, d->file[FILE_FORMAT].bytes, err));
    if (content == CALVE_EQUALITY_DELETES && !entry->equality_id_count && status != CALVE_DELETED)
        return corrupt("it is an equality delete file with no equality_ids", err);
    if (!calve_entry_is_vector(entry)) return CALVE_OK;
    entry->content_offset = calve_integer_or(&d->file[FILE_CONTENT_OFFSET], -1);
    entry->content_size = calve_integer_or(&d->file[FILE_CONTENT_SIZE], -1);
    if (content != CALVE_POSITION_DELETES)
        return corrupt("it is a Puffin file that is no deletion vector", err);
    if (!entry->referenced_data_file || entry->content_offset < 0 || entry->content_size < 0)
        return corrupt(
            "a deletion vector needs referenced_data_file, content_offset and content_size_in_bytes", err);
    return CALVE_OK;
}

/* The spec's "Sequence Number Inheritance". Old writers left the number off DELETED entries, where it decides
 * nothing. */
static calve_status inherit_numbers(calve_entry *entry, const decoder *d, calve_error *err) {
    const calve_manifest *manifest = d->manifest;
    bool inherits = entry->status == CALVE_ADDED || manifest->sequence == 0;
    int64_t inherited = inherits ? manifest->sequence : CALVE_UNASSIGNED;
    entry->snapshot_id = calve_integer_or(&d->entry[ENTRY_SNAPSHOT_ID], manifest->added_snapshot_id);
    entry->sequence = calve_integer_or(&d->entry[ENTRY_SEQUENCE], inherited);
    entry->file_sequence = calve_integer_or(&d->entry[ENTRY_FILE_SEQUENCE], inherited);
    if (entry->sequence >= 0 || entry->status == CALVE_DELETED) return CALVE_OK;
    if (inherits && manifest->sequence == CALVE_UNASSIGNED) return CALVE_OK; /* not in a snapshot yet */
    return corrupt("it has no sequence number, and may not inherit one", err);
}

/* The spec's "First Row ID Inheritance". As in Java, a committed manifest with no first row id gives out
 * none. */
static calve_status inherit_row_id(calve_entry *entry, decoder *d, calve_error *err) {
    bool has_ids = d->manifest->first_row_id != CALVE_UNASSIGNED;
    entry->first_row_id = CALVE_UNASSIGNED;
    if (entry->content != CALVE_DATA || (!has_ids && d->manifest->sequence != CALVE_UNASSIGNED))
        return CALVE_OK;
    entry->first_row_id = calve_integer_or(&d->file[FILE_FIRST_ROW_ID], CALVE_UNASSIGNED);
    if (!has_ids || d->file[FILE_FIRST_ROW_ID].valid || entry->status == CALVE_DELETED) return CALVE_OK;
    entry->first_row_id = d->next_row_id;
    if (entry->record_count < 0 ||
        __builtin_add_overflow(d->next_row_id, entry->record_count, &d->next_row_id))
        return corrupt("row ids cannot be assigned from its record count", err);
    return CALVE_OK;
}

static calve_status read_entry(void *context, calve_cursor *c, calve_error *err) {
    decoder *d = context;
    d->metrics.count = d->splits.size = d->equality_ids.size = 0;
    CALVE_TRY(calve_avro_get_record(d->entry, c, &d->binding, read_file, d, err));
    calve_entry entry = {.spec_id = d->manifest->spec_id,
                         .sort_order_id = (int32_t)calve_integer_or(&d->file[FILE_SORT_ORDER_ID], -1),
                         .record_count = d->file[FILE_RECORD_COUNT].integer,
                         .file_size = d->file[FILE_SIZE].integer};
    CALVE_TRY(calve_keep_path(&entry.path, d->arena, &d->file[FILE_PATH], err));
    CALVE_TRY(calve_keep_path(&entry.referenced_data_file, d->arena, &d->file[FILE_REFERENCED], err));
    CALVE_TRY(calve_keep_bytes(&entry.key_metadata, d->arena, &d->file[FILE_KEY_METADATA], err));
    CALVE_TRY(keep_partition(&entry, d, err));
    CALVE_TRY(keep_arrays(&entry, d, err));
    calve_status st = classify(&entry, d, err);
    if (st == CALVE_OK) st = inherit_numbers(&entry, d, err);
    if (st == CALVE_OK) st = inherit_row_id(&entry, d, err);
    return st == CALVE_OK ? CALVE_VEC_PUSH(&d->entries, entry, err)
                          : calve_error_wrap(err, st, "%s", entry.path);
}

static const calve_avro_node *child_of(const calve_avro_node *record, const calve_field *field) {
    for (size_t i = 0; record && record->kind == CALVE_AVRO_RECORD && i < record->count; i++) {
        const calve_avro_node *child = &record->children[i];
        if (child->id == CALVE_NO_ID ? strcmp(child->name, field->name) == 0 : child->id == field->id)
            return child;
    }
    return NULL;
}

/* The spec's type, with the manifest's own for a field that the table's schemas no longer explain. */
static calve_status settle_partition_type(decoder *d, const calve_spec *spec, const calve_avro_node *root,
                                          calve_error *err) {
    calve_entry_layout(&d->entry_layout, &d->file_layout, spec->type, CALVE_ANY_VERSION);
    const calve_avro_node *file = child_of(root, &d->entry_layout.fields[ENTRY_FILE]);
    const calve_avro_node *tuple = child_of(file, &d->file_layout.fields[FILE_PARTITION]);
    if (!tuple) return corrupt("its records are not manifest entries", err);
    calve_type type = *spec->type;
    calve_field *fields = calve_arena_copy(d->arena, type.fields, type.field_count * sizeof *fields);
    CALVE_TRY(calve_allocated(type.fields = fields, err));
    for (size_t i = 0; i < type.field_count; i++) {
        const calve_avro_node *stored = child_of(tuple, &fields[i]);
        bool unknown = fields[i].type->kind == CALVE_UNKNOWN,
             is_void = spec->fields[i].transform.kind == CALVE_VOID;
        fields[i].required = false;
        if (!stored && !unknown && !is_void)
            return calve_error_set(err, CALVE_CORRUPT,
                                   "it lacks the partition field \"%s\" (id %" PRId32 ") of spec %" PRId32,
                                   fields[i].name, fields[i].id, spec->id);
        if (stored && stored->type && (unknown || (is_void && !calve_avro_can_read(stored, fields[i].type))))
            fields[i].type = stored->type;
        if (calve_type_is_nested(fields[i].type)) fields[i].type = calve_type_of(CALVE_UNKNOWN);
    }
    CALVE_TRY(calve_allocated(d->partition_type = calve_type_copy(d->arena, &type), err));
    d->file_layout.fields[FILE_PARTITION].type = d->partition_type;
    return CALVE_OK;
}

/* Avro cannot tell that a file was cut between two blocks, but the manifest list can. */
static calve_status check_whole(const calve_avro_file *avro, const calve_manifest *manifest,
                                calve_error *err) {
    if ((int64_t)avro->file->size >= manifest->length) return CALVE_OK;
    const int64_t *files = manifest->files;
    bool counted = files[0] >= 0 && files[1] >= 0 && files[2] >= 0;
    if (counted && (int64_t)avro->row_count >= files[0] + files[1] + files[2]) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "it is cut short: it has %" PRIu64 " of its %" PRId64 " bytes",
                           avro->file->size, manifest->length);
}

static calve_status decode(decoder *d, calve_arena *scratch, const calve_avro_file *avro,
                           const calve_metadata *metadata, calve_error *err) {
    const calve_spec *spec = calve_metadata_spec(metadata, d->manifest->spec_id);
    if (!spec)
        return calve_error_set(err, CALVE_CORRUPT, "the table has no partition spec %" PRId32,
                               d->manifest->spec_id);
    CALVE_TRY(check_whole(avro, d->manifest, err));
    CALVE_TRY(settle_partition_type(d, spec, avro->root, err));
    CALVE_TRY(calve_avro_bind(&d->binding, scratch, avro->root, &d->entry_layout.type, true, err));
    CALVE_TRY(calve_allocated(d->tuple = CALVE_ARENA_NEW(scratch, calve_value, spec->field_count), err));
    return calve_avro_each_record(avro, read_entry, d, err);
}

calve_status calve_manifest_read(calve_entry_list *out, calve_arena *arena, calve_io *io,
                                 const calve_metadata *metadata, const calve_manifest *manifest,
                                 calve_error *err) {
    *out = (calve_entry_list){0};
    if (manifest->key_metadata.size)
        return calve_error_set(err, CALVE_UNSUPPORTED, "manifest %s is encrypted", manifest->path);
    decoder d = {.arena = arena, .manifest = manifest, .next_row_id = manifest->first_row_id};
    calve_arena scratch = {0};
    calve_avro_file avro;
    calve_status st;
    CALVE_CHECK(calve_manifest_file_load(&avro, &scratch, io, metadata, manifest->path, err));
    CALVE_CHECK(
        calve_error_wrap(err, decode(&d, &scratch, &avro, metadata, err), "manifest %s", manifest->path));
    const calve_entry *items = calve_arena_copy(arena, d.entries.items, d.entries.count * sizeof *items);
    CALVE_CHECK(calve_allocated(items, err));
    *out = (calve_entry_list){items, d.entries.count};
done:
    CALVE_VEC_FREE(&d.entries);
    CALVE_VEC_FREE(&d.metrics);
    calve_buf_free(&d.splits);
    calve_buf_free(&d.equality_ids);
    calve_buf_free(&d.key);
    calve_map_free(&d.partitions);
    calve_arena_free(&scratch);
    return st;
}
