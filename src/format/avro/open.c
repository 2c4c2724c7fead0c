/* open.c: opens an Avro data file: settles each field's id, and says what the file stores in Iceberg's terms.
 */
#include "format/avro/reader.h"

enum { SPLIT_BYTES = 8 << 20 };

static size_t child_count(const calve_avro_node *node) {
    bool has_ids = node->kind >= CALVE_AVRO_RECORD && node->kind != CALVE_AVRO_UNION && !node->is_variant;
    return has_ids ? node->count : 0;
}

/* A level at a time, as a new table's are. */
static void number_afresh(calve_avro_node *node, int32_t *last_id) {
    for (size_t i = 0; i < child_count(node); i++) node->children[i].id = ++*last_id;
    for (size_t i = 0; i < child_count(node); i++) number_afresh(&node->children[i], last_id);
}

static void apply_mapping(calve_avro_node *node, const calve_mapping *mapping) {
    for (size_t i = 0; i < child_count(node); i++) {
        calve_avro_node *child = &node->children[i];
        const calve_mapping *mapped = calve_mapping_child(mapping, child->name);
        if (mapped && child->id == CALVE_NO_ID) child->id = mapped->id;
        apply_mapping(child, mapped);
    }
}

static calve_status settle_ids(calve_avro_node *root, const calve_datafile_options *options,
                               calve_error *err) {
    bool has_ids = root->count == 0;
    for (size_t i = 0; i < root->count; i++) has_ids |= root->children[i].id != CALVE_NO_ID;
    if (options->standalone)
        number_afresh(root, &(int32_t){0});
    else if (!has_ids && options->mapping)
        apply_mapping(root, options->mapping);
    else if (!has_ids)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "it has no field ids, and the table has no schema.name-mapping.default");
    return CALVE_OK;
}

static calve_status refuse(calve_avro_datafile *self, const calve_avro_node *node, const char *why,
                           calve_error *err) {
    if (self->base.refusal) return CALVE_OK;
    self->base.refusal = calve_arena_printf(&self->arena, "field \"%s\" %s", node->name, why);
    return calve_allocated(self->base.refusal, err);
}

/* Gives NULL where Iceberg has no such type. Fields without ids stay, so that a caller can object to them. */
static calve_status stored_type(const calve_type **out, calve_avro_datafile *self,
                                const calve_avro_node *node, unsigned depth, calve_error *err) {
    *out = node->is_variant ? calve_type_of(CALVE_VARIANT) : node->type;
    if (*out) return CALVE_OK;
    if (node->kind == CALVE_AVRO_UNION)
        return refuse(self, node, "is a union, which Iceberg has no type for", err);
    if (node->kind < CALVE_AVRO_RECORD)
        return refuse(self, node, "has a size or precision that Iceberg lacks", err);
    if (depth >= CALVE_MAX_DEPTH) return refuse(self, node, "nests too deeply", err);

    calve_field *fields = CALVE_ARENA_NEW(&self->arena, calve_field, node->count);
    CALVE_TRY(calve_allocated(fields, err));
    size_t count = 0;
    for (size_t i = 0; i < node->count; i++) {
        const calve_avro_node *child = &node->children[i];
        fields[count] = (calve_field){.id = child->id,
                                      .name = child->name,
                                      .required = child->branches < 2 && child->kind != CALVE_AVRO_NULL};
        CALVE_TRY(stored_type(&fields[count].type, self, child, depth + 1, err));
        count += fields[count].type != NULL;
    }
    if (node->kind != CALVE_AVRO_RECORD && count < node->count) return CALVE_OK;
    calve_kind kind = node->kind == CALVE_AVRO_RECORD ? CALVE_STRUCT
                      : node->kind == CALVE_AVRO_MAP  ? CALVE_MAP
                                                      : CALVE_LIST;
    return calve_allocated(*out = calve_type_nested(&self->arena, kind, fields, count), err);
}

static calve_status find_splits(calve_avro_datafile *self, calve_error *err) {
    uint64_t *splits = CALVE_ARENA_NEW(&self->arena, uint64_t, self->avro.file->size / SPLIT_BYTES + 1);
    CALVE_TRY(calve_allocated(self->base.splits = splits, err));
    for (uint64_t i = 0, next = 0; i < self->avro.block_count; i++) {
        const calve_avro_block *block = &self->avro.blocks[i];
        if (block->range.offset < next) continue;
        splits[self->base.split_count++] = block->first_row;
        next = block->range.offset + SPLIT_BYTES;
    }
    return CALVE_OK;
}

static void close_datafile(calve_datafile *datafile) {
    calve_arena_free(&((calve_avro_datafile *)datafile)->arena);
    calve_free(datafile);
}

calve_status calve_avro_open(calve_datafile **out, calve_file *file, const calve_datafile_options *options,
                             calve_error *err) {
    static const calve_datafile_ops ops = {.open_reader = calve_avro_reader_open,
                                           .read = calve_avro_reader_read,
                                           .free_reader = calve_avro_reader_free,
                                           .close = close_datafile};
    *out = NULL;
    calve_avro_datafile *self = CALVE_NEW(calve_avro_datafile, 1);
    CALVE_TRY(calve_allocated(self, err));
    self->base = (calve_datafile){.ops = &ops, .format = CALVE_AVRO, .file = file, .options = *options};
    calve_status st;
    CALVE_CHECK(calve_avro_file_open(&self->avro, &self->arena, file, NULL, err));
    self->base.row_count = self->avro.row_count;
    self->avro.root->is_variant = false;
    CALVE_CHECK(settle_ids(self->avro.root, options, err));
    CALVE_CHECK(stored_type(&self->base.schema, self, self->avro.root, 0, err));
    CALVE_CHECK(find_splits(self, err));
    *out = &self->base;
done:
    if (st != CALVE_OK) close_datafile(&self->base);
    return st;
}
