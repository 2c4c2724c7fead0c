/* binding.c: the Iceberg spec's "Column Projection". A field takes the first there is of its partition value,
 * the node with its id, its initial default, and NULL. */
#include "format/parquet/binding.h"

typedef struct binder {
    const calve_pq_file *file;
    calve_arena *arena;
    calve_pq_leaf_list *leaves;
    calve_error *err;
} binder;

static void release_reader(void *reader) {
    calve_pq_leaf_reader_free(reader);
}

static calve_status add_reader(binder *b, calve_pq_binding *out, const calve_pq_node *leaf) {
    calve_pq_leaf_reader *reader = CALVE_ARENA_NEW(b->arena, calve_pq_leaf_reader, 1);
    CALVE_TRY(calve_allocated(reader, b->err));
    reader->file = b->file;
    reader->leaf = leaf;
    reader->levels_only = leaf != out->node;
    out->reader = out->guide = reader;
    CALVE_TRY(calve_arena_own(b->arena, reader, release_reader, b->err));
    return CALVE_VEC_PUSH(b->leaves, leaf, b->err);
}

static calve_status mismatch(const binder *b, const calve_pq_node *node, const calve_type *type) {
    return calve_error_set(b->err, CALVE_CORRUPT, "column %s is stored as %s, which cannot be read as %s",
                           node->path, CALVE_TYPE_NAME(node->type), CALVE_TYPE_NAME(type));
}

static calve_status make_children(binder *b, calve_pq_binding *out, const calve_type *type) {
    out->child_count = type->field_count;
    return calve_allocated(out->children = CALVE_ARENA_NEW(b->arena, calve_pq_binding, type->field_count),
                           b->err);
}

static calve_status bind_absent(binder *b, calve_pq_binding *out, const calve_field *field) {
    const calve_value *value = calve_datafile_constant(&b->file->base, field->id);
    if (!value) value = field->initial_default;
    if (value) out->constant = *value;
    if (!value && field->required)
        return calve_error_set(b->err, CALVE_CORRUPT, "the required column %s (id %" PRId32 ") is missing",
                               field->name, field->id);
    if (field->type->kind != CALVE_STRUCT || !out->constant.valid) return CALVE_OK;

    /* A struct's default only says that it is there. Its fields have defaults of their own. */
    CALVE_TRY(make_children(b, out, field->type));
    for (size_t i = 0; i < out->child_count; i++)
        CALVE_TRY(bind_absent(b, &out->children[i], &field->type->fields[i]));
    return CALVE_OK;
}

static calve_status bind_node(binder *b, calve_pq_binding *out, const calve_pq_node *node,
                              const calve_type *type);

static calve_status bind_struct_field(binder *b, calve_pq_binding *out, const calve_pq_node *parent,
                                      const calve_field *field) {
    const calve_pq_node *node = calve_pq_node_child(parent, field->id);
    if (!node || calve_datafile_constant(&b->file->base, field->id)) return bind_absent(b, out, field);
    const calve_pq_node *twin = calve_pq_node_twin(parent, node);
    if (twin)
        return calve_error_set(b->err, CALVE_CORRUPT, "columns %s and %s have the same id", node->path,
                               twin->path);
    return bind_node(b, out, node, field->type);
}

static calve_status check_group(const binder *b, const calve_pq_node *node, const calve_type *type) {
    if (type->kind == CALVE_VARIANT && node->shape == CALVE_PQ_SHAPE_STRUCT) {
        /* Early writers did not annotate variants, so the names decide. */
        if (calve_pq_node_named(node, "typed_value"))
            return calve_error_set(b->err, CALVE_UNSUPPORTED,
                                   "column %s is a shredded variant, which Calve cannot read", node->path);
        if (calve_pq_node_named(node, "metadata") && calve_pq_node_named(node, "value")) return CALVE_OK;
        return calve_error_set(b->err, CALVE_CORRUPT, "the variant %s lacks its metadata or its value",
                               node->path);
    }
    if (node->type->kind != type->kind) return mismatch(b, node, type);
    if (type->kind == CALVE_STRUCT && b->file->tree.by_position && node != &b->file->tree.root)
        return calve_error_set(b->err, CALVE_UNSUPPORTED,
                               "the fields of %s have no ids, and the table has no name mapping", node->path);
    return CALVE_OK;
}

static calve_status bind_group(binder *b, calve_pq_binding *out, const calve_type *type) {
    const calve_pq_node *node = out->node;
    CALVE_TRY(check_group(b, node, type));
    CALVE_TRY(make_children(b, out, type));
    for (size_t i = 0; i < out->child_count; i++) {
        calve_pq_binding *child = &out->children[i];
        const calve_field *field = &type->fields[i];
        /* Elements, keys and values cannot be dropped or replaced, so their places identify them. */
        if (type->kind == CALVE_STRUCT)
            CALVE_TRY(bind_struct_field(b, child, node, field));
        else if (type->kind == CALVE_VARIANT)
            CALVE_TRY(bind_node(b, child, calve_pq_node_named(node, field->name), field->type));
        else
            CALVE_TRY(bind_node(b, child, &node->children[i], field->type));
        if (!out->guide) out->guide = child->guide;
    }

    if (node->shape == CALVE_PQ_SHAPE_STRUCT && node->depth.definition == 0) return CALVE_OK;
    if (!out->guide) CALVE_TRY(add_reader(b, out, b->file->tree.leaves[node->first_leaf]));
    out->guide->keeps_levels = true;
    return CALVE_OK;
}

static calve_status bind_node(binder *b, calve_pq_binding *out, const calve_pq_node *node,
                              const calve_type *type) {
    if (type->kind == CALVE_UNKNOWN) return CALVE_OK; /* always NULL, whatever the file holds (Appendix A) */
    if (!node->type) return calve_error_set(b->err, CALVE_UNSUPPORTED, "%s", node->refusal);
    if (node->type->kind == CALVE_UNKNOWN) return CALVE_OK;
    out->node = node;
    if (calve_type_is_nested(type)) return bind_group(b, out, type);

    calve_pq_conversion conversion;
    if (node->shape != CALVE_PQ_SHAPE_LEAF ||
        !calve_pq_conversion_find(&conversion, node, type, b->file->base.options.standalone))
        return mismatch(b, node, type);
    CALVE_TRY(add_reader(b, out, node));
    out->reader->filler.conversion = conversion;
    return CALVE_OK;
}

calve_status calve_pq_bind(calve_pq_binding *out, calve_pq_leaf_list *leaves, calve_arena *arena,
                           const calve_pq_file *file, const calve_type *projection, calve_error *err) {
    *out = (calve_pq_binding){0};
    return bind_node(&(binder){file, arena, leaves, err}, out, &file->tree.root, projection);
}
