/* tree.c: folds the footer's flat schema into a tree, gives its nodes ids, and then types.
 *
 * Lists and maps follow the "Backward-compatibility rules" of LogicalTypes.md. Ids follow Java's reader: the
 * stored ones if there are any, else the name mapping, else the positions of the top-level columns. */
#include "format/parquet/tree.h"

#include "column/field_index.h"
#include "format/parquet/convert.h"

typedef struct builder {
    calve_pq_tree *tree;
    calve_arena *arena;
    const calve_pq_element *next, *end;
    size_t leaf_count;
    calve_error *err;
} builder;

static calve_status malformed(const builder *b, const calve_pq_node *node, const char *fault) {
    return calve_error_set(b->err, CALVE_CORRUPT, "schema: %s %s", *node->path ? node->path : "the root",
                           fault);
}

static bool is_group(const calve_pq_element *e) {
    return e->num_children > 0 || e->type == CALVE_PQ_ABSENT;
}

static calve_pq_depth inside_repeated(calve_pq_depth around) {
    uint8_t level = around.definition + 1;
    return (calve_pq_depth){.place = level, .definition = level, .repetition = around.repetition + 1};
}

/* Names a node after the next element. */
static calve_status name_node(builder *b, calve_pq_node *node, const calve_pq_node *parent) {
    if (b->next == b->end) return malformed(b, parent, "has fewer fields than it declares");
    CALVE_TRY(calve_allocated(node->name = calve_arena_text(b->arena, b->next->name), b->err));
    node->path =
        *parent->path ? calve_arena_printf(b->arena, "%.200s.%.200s", parent->path, node->name) : node->name;
    node->id = b->next->field_id;
    b->tree->has_ids |= node->id != CALVE_NO_ID;
    return calve_allocated(node->path, b->err);
}

static calve_status make_children(builder *b, calve_pq_node *node, calve_pq_shape shape, int32_t count) {
    if (count > b->end - b->next) return malformed(b, node, "has fewer fields than it declares");
    node->shape = shape;
    node->child_count = (size_t)CALVE_MAX(count, 0);
    return calve_allocated(node->children = CALVE_ARENA_NEW(b->arena, calve_pq_node, node->child_count),
                           b->err);
}

static calve_status build_value(builder *b, calve_pq_node *node, unsigned nesting);

/* Makes `list` a list whose required elements are the next element itself. */
static calve_status build_bare_list(builder *b, calve_pq_node *list, unsigned nesting) {
    CALVE_TRY(make_children(b, list, CALVE_PQ_SHAPE_LIST, 1));
    calve_pq_node *element = list->children;
    CALVE_TRY(name_node(b, element, list));
    element->required = true;
    element->depth = inside_repeated(list->depth);
    return build_value(b, element, nesting + 1);
}

static calve_status build_field(builder *b, calve_pq_node *node, const calve_pq_node *parent,
                                calve_pq_depth around, unsigned nesting) {
    CALVE_TRY(name_node(b, node, parent));
    int32_t repetition = b->next->repetition_type;
    if (repetition < CALVE_PQ_REQUIRED || repetition > CALVE_PQ_REPEATED)
        return malformed(b, node, "is neither required, optional nor repeated");
    node->required = repetition != CALVE_PQ_OPTIONAL;
    node->depth = around;
    node->depth.definition += !node->required;
    if (repetition != CALVE_PQ_REPEATED) return build_value(b, node, nesting);

    node->first_leaf = b->leaf_count;
    CALVE_TRY(build_bare_list(b, node, nesting));
    node->children->id = CALVE_NO_ID;
    node->leaf_count = b->leaf_count - node->first_leaf;
    return CALVE_OK;
}

static calve_status build_fields(builder *b, calve_pq_node *node, calve_pq_shape shape, int32_t count,
                                 calve_pq_depth around, unsigned nesting) {
    CALVE_TRY(make_children(b, node, shape, count));
    for (size_t i = 0; i < node->child_count; i++)
        CALVE_TRY(build_field(b, &node->children[i], node, around, nesting + 1));
    return CALVE_OK;
}

/* Whether the repeated field of a LIST only wraps the element, as in the standard three levels. */
static bool wraps_element(const builder *b, const calve_pq_element *list, const calve_pq_element *repeated) {
    if (repeated->num_children != 1 || repeated + 1 == b->end) return false;
    if (repeated[1].repetition_type == CALVE_PQ_REPEATED) return false;
    calve_bytes name = repeated->name, stem = list->name;
    bool tuple = name.size == stem.size + 6 && calve_bytes_equal((calve_bytes){name.data, stem.size}, stem) &&
                 memcmp(name.data + stem.size, "_tuple", 6) == 0;
    return !tuple && !calve_bytes_equal(name, calve_bytes_of("array"));
}

static calve_status build_collection(builder *b, calve_pq_node *node, const calve_pq_element *group,
                                     unsigned nesting) {
    const calve_pq_element *repeated = b->next;
    if (group->num_children != 1 || repeated == b->end || repeated->repetition_type != CALVE_PQ_REPEATED)
        return malformed(b, node, "is a list or map without exactly one repeated field");
    if (node->logical.kind == CALVE_PQ_LOGICAL_LIST && !wraps_element(b, group, repeated))
        return build_bare_list(b, node, nesting);

    /* A map without values is the list of its keys. */
    int32_t count = repeated->num_children;
    if (count != 1 && count != 2) return malformed(b, node, "is a map whose entries are not keys and values");
    b->next++;
    return build_fields(b, node, count == 2 ? CALVE_PQ_SHAPE_MAP : CALVE_PQ_SHAPE_LIST, count,
                        inside_repeated(node->depth), nesting);
}

static calve_status build_leaf(builder *b, calve_pq_node *node, const calve_pq_element *e) {
    static const uint8_t widths[] = {1, 4, 8, 12, 4, 8, 0};
    if (e->type < CALVE_PQ_BOOLEAN || e->type > CALVE_PQ_FIXED_LEN_BYTE_ARRAY)
        return malformed(b, node, "has an unknown physical type");
    bool fixed = e->type == CALVE_PQ_FIXED_LEN_BYTE_ARRAY;
    if (fixed && e->type_length <= 0) return malformed(b, node, "has no length");
    node->physical = e->type;
    node->width = fixed ? (size_t)e->type_length : widths[e->type];
    b->tree->leaves[b->leaf_count++] = node;
    return CALVE_OK;
}

/* Takes the next element, whose repetition the caller has dealt with. Each step of nesting adds at most two
 * to the levels, so they fit a byte. */
static calve_status build_value(builder *b, calve_pq_node *node, unsigned nesting) {
    if (nesting >= CALVE_MAX_DEPTH)
        return calve_error_set(b->err, CALVE_UNSUPPORTED, "schema: fields nest over %d deep",
                               CALVE_MAX_DEPTH);
    const calve_pq_element *e = b->next++;
    node->logical = calve_pq_logical_of(e);
    node->first_leaf = b->leaf_count;
    if (!is_group(e))
        CALVE_TRY(build_leaf(b, node, e));
    else if (node->logical.kind == CALVE_PQ_LOGICAL_LIST || node->logical.kind == CALVE_PQ_LOGICAL_MAP)
        CALVE_TRY(build_collection(b, node, e, nesting));
    else
        CALVE_TRY(build_fields(b, node, CALVE_PQ_SHAPE_STRUCT, e->num_children, node->depth, nesting));
    node->leaf_count = b->leaf_count - node->first_leaf;
    return CALVE_OK;
}

/* What Iceberg calls a child, whatever the file does. */
static const char *field_name(const calve_pq_node *parent, size_t index) {
    if (parent->shape == CALVE_PQ_SHAPE_LIST) return "element";
    if (parent->shape == CALVE_PQ_SHAPE_MAP) return index ? "value" : "key";
    return parent->children[index].name;
}

static void map_ids(calve_pq_node *node, const calve_mapping *mapping) {
    for (size_t i = 0; i < node->child_count; i++) {
        const calve_mapping *child = calve_mapping_child(mapping, field_name(node, i));
        node->children[i].id = child ? child->id : CALVE_NO_ID;
        map_ids(&node->children[i], child);
    }
}

static bool is_variant(const calve_pq_node *node) {
    return node->shape == CALVE_PQ_SHAPE_STRUCT && node->logical.kind == CALVE_PQ_LOGICAL_VARIANT;
}

/* A level at a time, as Java numbers a new table's fields. */
static void number_afresh(calve_pq_node *node, int32_t *last_id) {
    for (size_t i = 0; i < node->child_count; i++)
        node->children[i].id = is_variant(node) ? CALVE_NO_ID : ++*last_id;
    for (size_t i = 0; i < node->child_count; i++) number_afresh(&node->children[i], last_id);
}

static calve_status refuse(builder *b, calve_pq_node *node, const char *reason) {
    node->refusal = calve_arena_printf(b->arena, "column %s %s", node->path, reason);
    return calve_allocated(node->refusal, b->err);
}

static calve_status assign_type(builder *b, calve_pq_node *node);

static calve_status assign_nested_type(builder *b, calve_pq_node *node) {
    calve_type *type = CALVE_ARENA_NEW(b->arena, calve_type, 1);
    calve_field *fields = CALVE_ARENA_NEW(b->arena, calve_field, node->child_count);
    if (!type || !fields) return calve_error_nomem(b->err);
    bool is_map = node->shape == CALVE_PQ_SHAPE_MAP, is_struct = node->shape == CALVE_PQ_SHAPE_STRUCT;
    *type = (calve_type){.kind = is_struct ? CALVE_STRUCT
                                 : is_map  ? CALVE_MAP
                                           : CALVE_LIST,
                         .fields = fields};

    for (size_t i = 0; i < node->child_count; i++) {
        calve_pq_node *child = &node->children[i];
        CALVE_TRY(assign_type(b, child));
        if (child->type)
            fields[type->field_count++] = (calve_field){.id = child->id,
                                                        .name = field_name(node, i),
                                                        .type = child->type,
                                                        .required = child->type->kind != CALVE_UNKNOWN &&
                                                                    (child->required || (is_map && i == 0))};
        else if (!is_struct)
            node->refusal = child->refusal;
    }
    return node->refusal ? CALVE_OK
                         : calve_allocated(node->type = calve_type_indexed(type, b->arena), b->err);
}

static calve_status assign_type(builder *b, calve_pq_node *node) {
    if (node->shape == CALVE_PQ_SHAPE_LEAF) {
        CALVE_TRY(calve_pq_leaf_assign_type(node, b->arena, b->err));
    } else if (node->leaf_count == 0 && node != &b->tree->root) {
        CALVE_TRY(refuse(b, node, "is a group without columns"));
    } else if (is_variant(node) && node->logical.specification_version > CALVE_PQ_VARIANT_VERSION) {
        CALVE_TRY(refuse(b, node, "is a variant in a later encoding than Calve can read"));
    } else if (is_variant(node) && calve_pq_node_named(node, "typed_value")) {
        CALVE_TRY(refuse(b, node, "is a shredded variant, which Calve cannot read"));
    } else {
        CALVE_TRY(assign_nested_type(b, node));
        if (is_variant(node)) node->type = calve_type_of(CALVE_VARIANT);
    }
    if (!b->tree->refusal) b->tree->refusal = node->refusal;
    return CALVE_OK;
}

calve_status calve_pq_tree_build(calve_pq_tree *out, calve_arena *arena, const calve_pq_footer *footer,
                                 const calve_datafile_options *options, calve_error *err) {
    *out = (calve_pq_tree){.root = {.name = "", .path = "", .id = CALVE_NO_ID, .required = true}};
    if (footer->schema_count == 0) return calve_error_set(err, CALVE_CORRUPT, "the schema is empty");
    CALVE_TRY(calve_allocated(
        out->leaves = CALVE_ARENA_NEW(arena, const calve_pq_node *, footer->schema_count), err));

    calve_pq_node *root = &out->root;
    builder b = {out, arena, footer->schema + 1, footer->schema + footer->schema_count, 0, err};
    CALVE_TRY(build_fields(&b, root, CALVE_PQ_SHAPE_STRUCT, footer->schema->num_children, root->depth, 0));
    if (b.next != b.end) return malformed(&b, root, "has more fields than it declares");
    root->leaf_count = b.leaf_count;

    if (options->standalone) {
        number_afresh(root, &(int32_t){0});
    } else if (!out->has_ids && options->mapping) {
        map_ids(root, options->mapping);
    } else if (!out->has_ids) {
        out->by_position = true;
        for (size_t i = 0; i < root->child_count; i++) root->children[i].id = (int32_t)i + 1;
    }
    return assign_type(&b, root);
}

/* The first child with this id, from position `first` on. The type's index serves unless it lacks a child. */
static const calve_pq_node *find_child(const calve_pq_node *parent, int32_t id, size_t first) {
    bool mirrors = parent->type && parent->type->field_count == parent->child_count;
    calve_field_span near =
        mirrors ? calve_fields_near_id(parent->type, id) : (calve_field_span){0, parent->child_count};
    for (size_t i = CALVE_MAX(near.first, first); id != CALVE_NO_ID && i < near.end; i++)
        if (parent->children[i].id == id) return &parent->children[i];
    return NULL;
}

const calve_pq_node *calve_pq_node_child(const calve_pq_node *parent, int32_t id) {
    return find_child(parent, id, 0);
}

const calve_pq_node *calve_pq_node_twin(const calve_pq_node *parent, const calve_pq_node *child) {
    return find_child(parent, child->id, (size_t)(child - parent->children) + 1);
}

const calve_pq_node *calve_pq_node_named(const calve_pq_node *parent, const char *name) {
    for (size_t i = 0; i < parent->child_count; i++)
        if (strcmp(parent->children[i].name, name) == 0) return &parent->children[i];
    return NULL;
}
