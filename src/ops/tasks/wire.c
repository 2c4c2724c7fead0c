/* wire.c: see wire.h. Numbers are zigzag varints, and text keeps its NUL so that a reader need not copy it.
 */
#include "ops/tasks/wire.h"

#include "base/hash.h"
#include "column/serial.h"

enum { LONGEST_INT = 10 };

static bool make_room(calve_packer *p, size_t size) {
    calve_error unused;
    if (!p->failed) p->failed = calve_buf_reserve(&p->buf, size, &unused) != CALVE_OK;
    return !p->failed;
}

void calve_pack_int(calve_packer *p, int64_t value) {
    if (make_room(p, LONGEST_INT))
        p->buf.size =
            (size_t)(calve_store_varint(p->buf.data + p->buf.size, calve_zigzag(value)) - p->buf.data);
}

void calve_pack_raw(calve_packer *p, calve_bytes bytes) {
    if (!bytes.size || !make_room(p, bytes.size)) return;
    memcpy(p->buf.data + p->buf.size, bytes.data, bytes.size);
    p->buf.size += bytes.size;
}

void calve_pack_bytes(calve_packer *p, calve_bytes bytes) {
    calve_pack_int(p, bytes.data ? (int64_t)bytes.size : -1);
    if (bytes.data) calve_pack_raw(p, bytes);
}

void calve_pack_text(calve_packer *p, const char *text) {
    calve_pack_bytes(p, (calve_bytes){(const uint8_t *)text, text ? strlen(text) + 1 : 0});
}

void calve_pack_value(calve_packer *p, const calve_type *type, const calve_value *value) {
    calve_pack_int(p, value->valid);
    if (!value->valid) return;
    if (calve_type_value_is_bytes(type))
        calve_pack_bytes(p, value->bytes.data ? value->bytes : calve_bytes_of(""));
    else if (type->kind == CALVE_DECIMAL)
        calve_pack_raw(p, CALVE_KEY(value->decimal));
    else
        calve_pack_int(p, value->integer); /* a float's bits, too */
}

/* A manifest's own type stands in for one that the table no longer explains, so it may have to travel. */
static void pack_partition(calve_packer *p, const calve_spec *spec, const calve_entry *entry) {
    const calve_type *tuple = entry->partition_type;
    bool is_usual = calve_type_equal(tuple, spec->type);
    calve_pack_bytes(p, entry->partition_key);
    calve_pack_int(p, is_usual);
    for (size_t i = 0; !is_usual && i < tuple->field_count; i++) {
        const calve_type *type = tuple->fields[i].type;
        const int32_t shape[] = {(int32_t)type->kind, type->precision, type->scale, type->length};
        for (size_t k = 0; k < CALVE_COUNT(shape); k++) calve_pack_int(p, shape[k]);
    }
    for (size_t i = 0; i < tuple->field_count; i++)
        calve_pack_value(p, tuple->fields[i].type, &entry->partition[i]);
}

static uint8_t *store_int(uint8_t *at, int64_t value) {
    return calve_store_varint(at, calve_zigzag(value));
}

static uint8_t *store_bytes(uint8_t *at, calve_bytes bytes) {
    at = store_int(at, bytes.data ? (int64_t)bytes.size : -1);
    return bytes.data ? mempcpy(at, bytes.data, bytes.size) : at;
}

/* These are most of an entry, so each takes its room at once. Values are usually as many as the rows. */
static void pack_metrics(calve_packer *p, const calve_metrics *m, int64_t rows) {
    if (!make_room(p, 7 * LONGEST_INT + m->lower.size + m->upper.size)) return;
    const int64_t counts[] = {m->field_id, m->size, m->values ^ rows, m->nulls, m->nans};
    uint8_t *at = p->buf.data + p->buf.size;
    for (size_t k = 0; k < CALVE_COUNT(counts); k++) at = store_int(at, counts[k]);
    p->buf.size = (size_t)(store_bytes(store_bytes(at, m->lower), m->upper) - p->buf.data);
}

void calve_pack_entry(calve_packer *p, const calve_metadata *metadata, const calve_entry *e) {
    const int64_t numbers[] = {e->status,        e->content,      e->format,    e->spec_id,
                               e->sort_order_id, e->snapshot_id,  e->sequence,  e->file_sequence,
                               e->first_row_id,  e->record_count, e->file_size, e->content_offset,
                               e->content_size};
    calve_pack_text(p, e->path);
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) calve_pack_int(p, numbers[i]);
    calve_pack_text(p, e->referenced_data_file);
    calve_pack_bytes(p, e->key_metadata);
    pack_partition(p, calve_metadata_spec(metadata, e->spec_id), e);
    calve_pack_int(p, e->split_count);
    for (size_t i = 0; i < e->split_count; i++) calve_pack_int(p, e->split_offsets[i]);
    calve_pack_int(p, e->equality_id_count);
    for (size_t i = 0; i < e->equality_id_count; i++) calve_pack_int(p, e->equality_ids[i]);
    calve_pack_int(p, e->metrics_count);
    for (size_t i = 0; i < e->metrics_count; i++) pack_metrics(p, &e->metrics[i], e->record_count);
}

void calve_pack_entries(calve_packer *p, const calve_metadata *metadata, const calve_entries *entries) {
    calve_pack_int(p, (int64_t)entries->count);
    for (size_t i = 0; i < entries->count; i++) calve_pack_entry(p, metadata, entries->items[i]);
}

/* Its length has a fixed width, so that it can be filled in afterwards. */
calve_status calve_pack_column(calve_packer *p, const calve_column *column, calve_error *err) {
    uint64_t size = 0;
    size_t start = p->buf.size;
    calve_pack_raw(p, CALVE_KEY(size));
    CALVE_TRY(calve_packed(p, err));
    CALVE_TRY(calve_column_serialize(&p->buf, column, err));
    size = p->buf.size - start - sizeof size;
    memcpy(p->buf.data + start, &size, sizeof size);
    return CALVE_OK;
}

calve_status calve_packed(const calve_packer *p, calve_error *err) {
    return p->failed ? calve_error_nomem(err) : CALVE_OK;
}

static void fail(calve_unpacker *u, calve_status status) {
    if (u->status == CALVE_OK) u->status = status;
    u->cursor.pos = u->cursor.end;
}

void calve_unpack_require(calve_unpacker *u, bool is_sound) {
    if (!is_sound) fail(u, CALVE_CORRUPT);
}

int64_t calve_unpack_int(calve_unpacker *u) {
    int64_t value = 0;
    calve_unpack_require(u, calve_cursor_zigzag(&value, &u->cursor));
    return value;
}

size_t calve_unpack_below(calve_unpacker *u, size_t limit) {
    uint64_t value = (uint64_t)calve_unpack_int(u);
    calve_unpack_require(u, value < limit);
    return value < limit ? (size_t)value : 0;
}

size_t calve_unpack_count(calve_unpacker *u) {
    return calve_unpack_below(u, calve_cursor_left(&u->cursor)); /* which includes the count itself */
}

calve_bytes calve_unpack_bytes(calve_unpacker *u) {
    int64_t size = calve_unpack_int(u);
    calve_bytes bytes = {0};
    if (size != -1 && u->status == CALVE_OK)
        calve_unpack_require(u, calve_cursor_take(&bytes, &u->cursor, (uint64_t)size));
    return bytes;
}

const char *calve_unpack_text(calve_unpacker *u) {
    calve_bytes text = calve_unpack_bytes(u);
    calve_unpack_require(u, !text.data || (text.size && !text.data[text.size - 1]));
    return u->status == CALVE_OK ? (const char *)text.data : NULL;
}

const char *calve_unpack_name(calve_unpacker *u) {
    const char *text = calve_unpack_text(u);
    calve_unpack_require(u, text != NULL);
    return text ? text : "";
}

calve_value calve_unpack_value(calve_unpacker *u, const calve_type *type) {
    calve_value value = {.valid = calve_unpack_int(u) != 0};
    if (!value.valid) return value;
    if (calve_type_value_is_bytes(type))
        value.bytes = calve_unpack_bytes(u);
    else if (type->kind == CALVE_DECIMAL)
        calve_unpack_require(u, calve_cursor_read(&value.decimal, &u->cursor, sizeof value.decimal));
    else
        value.integer = calve_unpack_int(u);
    return value;
}

static void *allocate(calve_unpacker *u, size_t count, size_t size) {
    void *items = calve_arena_alloc(u->arena, count, size);
    if (!items) fail(u, CALVE_NO_MEMORY);
    return items;
}

void *calve_unpack_array(size_t *count, calve_unpacker *u, size_t item_size) {
    *count = calve_unpack_count(u);
    void *items = *count ? allocate(u, *count, item_size) : NULL;
    if (!items) *count = 0;
    return items;
}

static const calve_type *unpack_tuple_type(calve_unpacker *u, const calve_type *usual) {
    calve_type *types = allocate(u, usual->field_count + 1, sizeof *types);
    calve_field *fields = allocate(u, usual->field_count, sizeof *fields);
    if (!types || !fields) return usual;
    for (size_t i = 0; i < usual->field_count; i++) {
        types[i + 1].kind = (calve_kind)calve_unpack_below(u, CALVE_VARIANT);
        types[i + 1].precision = (int32_t)calve_unpack_int(u);
        types[i + 1].scale = (int32_t)calve_unpack_int(u);
        types[i + 1].length = (int32_t)calve_unpack_int(u);
        fields[i] = usual->fields[i];
        fields[i].type = &types[i + 1];
    }
    types[0] = *usual;
    types[0].fields = fields;
    return types;
}

static void unpack_partition(calve_entry *entry, calve_unpacker *u, const calve_spec *spec) {
    entry->partition_key = calve_unpack_bytes(u);
    entry->partition_type = calve_unpack_int(u) ? spec->type : unpack_tuple_type(u, spec->type);
    calve_value *tuple = allocate(u, spec->field_count, sizeof *tuple);
    for (size_t i = 0; tuple && i < spec->field_count; i++)
        tuple[i] = calve_unpack_value(u, entry->partition_type->fields[i].type);
    entry->partition = tuple;
}

static void unpack_lists(calve_entry *e, calve_unpacker *u) {
    size_t count;
    int64_t *splits = calve_unpack_array(&count, u, sizeof *splits);
    for (size_t i = 0; i < count; i++) splits[i] = calve_unpack_int(u);
    e->split_offsets = splits;
    e->split_count = (uint32_t)count;
    int32_t *ids = calve_unpack_array(&count, u, sizeof *ids);
    for (size_t i = 0; i < count; i++) ids[i] = (int32_t)calve_unpack_int(u);
    e->equality_ids = ids;
    e->equality_id_count = (uint32_t)count;
    calve_metrics *metrics = calve_unpack_array(&count, u, sizeof *metrics);
    for (size_t i = 0; i < count; i++) {
        calve_metrics *m = &metrics[i];
        m->field_id = (int32_t)calve_unpack_int(u);
        int64_t *const counts[] = {&m->size, &m->values, &m->nulls, &m->nans};
        for (size_t k = 0; k < CALVE_COUNT(counts); k++) *counts[k] = calve_unpack_int(u);
        m->values ^= e->record_count;
        m->lower = calve_unpack_bytes(u);
        m->upper = calve_unpack_bytes(u);
    }
    e->metrics = metrics;
    e->metrics_count = (uint32_t)count;
}

void calve_unpack_entry(calve_entry *e, calve_unpacker *u, const calve_metadata *metadata) {
    *e = (calve_entry){.path = calve_unpack_name(u)};
    e->status = (calve_entry_status)calve_unpack_below(u, CALVE_DELETED);
    e->content = (calve_content)calve_unpack_below(u, CALVE_EQUALITY_DELETES + 1);
    e->format = (calve_format_kind)calve_unpack_below(u, CALVE_MAX(CALVE_ORC, CALVE_PUFFIN) + 1);
    e->spec_id = (int32_t)calve_unpack_int(u);
    e->sort_order_id = (int32_t)calve_unpack_int(u);
    int64_t *const numbers[] = {&e->snapshot_id,  &e->sequence,  &e->file_sequence,  &e->first_row_id,
                                &e->record_count, &e->file_size, &e->content_offset, &e->content_size};
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) *numbers[i] = calve_unpack_int(u);
    e->referenced_data_file = calve_unpack_text(u);
    e->key_metadata = calve_unpack_bytes(u);
    const calve_spec *spec = calve_metadata_spec(metadata, e->spec_id);
    calve_unpack_require(u, spec != NULL);
    if (spec) unpack_partition(e, u, spec);
    unpack_lists(e, u);
}

calve_entry_list calve_unpack_entries(calve_unpacker *u, const calve_metadata *metadata) {
    size_t count;
    calve_entry *entries = calve_unpack_array(&count, u, sizeof *entries);
    for (size_t i = 0; i < count; i++) calve_unpack_entry(&entries[i], u, metadata);
    return (calve_entry_list){entries, count};
}

calve_status calve_unpack_column(calve_column *column, calve_unpacker *u, calve_error *err) {
    uint64_t size;
    calve_bytes bytes = {0};
    calve_unpack_require(u, calve_cursor_read(&size, &u->cursor, sizeof size) &&
                                calve_cursor_take(&bytes, &u->cursor, size));
    CALVE_TRY(calve_unpacked(u, err));
    return calve_column_deserialize(column, bytes, err);
}

uint64_t calve_shape_of(const calve_type *type) {
    const int32_t traits[] = {(int32_t)type->kind, type->precision, type->scale, type->length};
    uint64_t shape = calve_hash_bytes(CALVE_KEY(traits));
    for (size_t i = 0; i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        if (type->kind == CALVE_STRUCT) shape += calve_hash_bytes(calve_bytes_of(field->name));
        shape = calve_hash_word(calve_hash_word(shape) + calve_shape_of(field->type));
    }
    return shape;
}

calve_status calve_require_shape(const calve_type *type, uint64_t expected, const char *what,
                                 calve_error *err) {
    if (calve_shape_of(type) == expected) return CALVE_OK;
    return calve_error_set(
        err, CALVE_INVALID,
        "%s has other columns in a task than in the plan: give every step sources with the "
        "same names and types, in the same order",
        what);
}

calve_status calve_unpacked(const calve_unpacker *u, calve_error *err) {
    if (u->status == CALVE_NO_MEMORY) return calve_error_nomem(err);
    return u->status == CALVE_OK ? CALVE_OK
                                 : calve_error_set(err, u->status, "a task's message is malformed");
}

void calve_message_begin(calve_packer *p, const char *kind) {
    calve_buf_clear(&p->buf);
    p->failed = false;
    calve_pack_text(p, kind);
    calve_pack_text(p, CALVE_VERSION);
}

void calve_message_end(calve_packer *p) {
    uint64_t checksum = calve_hash_bytes(calve_buf_view(&p->buf));
    calve_pack_raw(p, CALVE_KEY(checksum));
}

calve_status calve_message_open(calve_unpacker *out, calve_arena *arena, calve_bytes message,
                                const char *kind, calve_error *err) {
    calve_bytes body = {message.data, message.size - CALVE_MIN(message.size, sizeof(uint64_t))};
    if (!message.data || !body.size || calve_hash_bytes(body) != calve_load_le64(body.data + body.size))
        return calve_error_set(err, CALVE_CORRUPT, "a %s of %zu bytes is damaged: its checksum is wrong",
                               kind, message.size);
    *out = (calve_unpacker){calve_cursor_of(body), arena};
    const char *found = calve_unpack_name(out), *release = calve_unpack_name(out);
    CALVE_TRY(calve_unpacked(out, err));
    if (strcmp(found, kind) != 0)
        return calve_error_set(err, CALVE_USAGE, "a %s was given in place of a %s", found, kind);
    if (strcmp(release, CALVE_VERSION) == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_UNSUPPORTED,
                           "Calve %s cannot read a %s of Calve %s: install one release everywhere",
                           CALVE_VERSION, kind, release);
}
