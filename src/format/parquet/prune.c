/* prune.c: rules rows out by row-group statistics, then bloom filters, then the page index, so that each is
 * read only where the one before left something.
 *
 * A wrong fact here loses rows, so whatever a known writer has got wrong is left unknown. */
#include <math.h>

#include "column/scalar.h"
#include "expr/prune.h"
#include "format/parquet/bloom.h"
#include "format/parquet/convert.h"
#include "format/parquet/provenance.h"
#include "format/parquet/reader.h"

typedef struct pruner pruner;

/* What is known of one column of the condition, over the rows being judged. */
typedef struct operand {
    int32_t field_id;
    const calve_type *type;
    calve_range_facts facts;

    /* The rest is for a column that one of the file's leaves supplies. */
    const calve_pq_node *leaf;
    calve_pq_conversion conversion;
    bool trusts_bounds, trusts_old_bounds;
    pruner *pruner;
    calve_bytes bloom;
    bool bloom_read;
    calve_pq_offset_index locations;
    calve_pq_column_index index;
    size_t page;
} operand;

struct pruner {
    const calve_pq_file *file;
    const calve_expr *condition;
    operand *operands;
    size_t count, group;
    bool asks_blooms;
    calve_arena arena; /* for one row group */
    calve_status bloom_status;
    calve_error *err;
};

/* Which bounds follow the order of the column's type (parquet.thrift, "ColumnOrder"). */
static void judge_bounds(operand *o, const calve_pq_file *file) {
    const calve_pq_node *leaf = o->leaf;
    int32_t logical = leaf->logical.kind;
    if (leaf->physical == CALVE_PQ_INT96 || logical >= CALVE_PQ_LOGICAL_UUID || o->type->kind == CALVE_UUID ||
        o->type->kind == CALVE_GEOMETRY || o->type->kind == CALVE_GEOGRAPHY)
        return;
    o->trusts_old_bounds = leaf->physical < CALVE_PQ_BYTE_ARRAY && !o->conversion.is_unsigned;
    int32_t order = calve_pq_bounds_order(file, leaf);
    o->trusts_bounds = order == CALVE_PQ_TYPE_ORDER || (order == CALVE_PQ_ABSENT && o->trusts_old_bounds) ||
                       (order == CALVE_PQ_IEEE_754_TOTAL_ORDER && calve_type_is_floating(o->type));
}

/* Follows a field down the file's tree as a reader would. Where a reader would fail, nothing is known. */
static void find_source(operand *o, const calve_pq_file *file, const calve_type *schema) {
    calve_field_path path;
    const calve_field *field = calve_schema_find(schema, o->field_id, &path);
    if (!field || path.repeated || calve_type_is_nested(field->type)) return;
    if (path.depth > 1 && file->tree.by_position) return;
    o->type = field->type;

    const calve_pq_node *node = &file->tree.root;
    for (unsigned step = 0; step < path.depth; step++) {
        const calve_field *at = &schema->fields[path.index[step]];
        const calve_value *value = calve_datafile_constant(&file->base, at->id);
        if (node->shape != CALVE_PQ_SHAPE_STRUCT) return;
        const calve_pq_node *child = calve_pq_node_child(node, at->id);
        if (value || !child) {
            if (!value) value = at->initial_default;
            if (value ? at != field : at->required) return;
            o->facts = calve_facts_of_value(field->type, value ? value : &(calve_value){0});
            if (node->depth.definition) o->facts.no_nulls = false; /* the struct around it may be NULL */
            return;
        }
        if (calve_pq_node_twin(node, child)) return;
        node = child;
        schema = at->type;
    }
    if (node->shape != CALVE_PQ_SHAPE_LEAF || !node->type || node->type->kind == CALVE_UNKNOWN) return;
    if (!calve_pq_conversion_find(&o->conversion, node, field->type, false)) return;
    o->leaf = node;
    judge_bounds(o, file);
}

/* The counts are negative, and the bounds have no data, where they are unknown. */
static calve_range_facts facts_of(const operand *o, int64_t rows, int64_t nulls, int64_t nans,
                                  calve_bytes min, calve_bytes max) {
    bool nullable = o->leaf->depth.definition > 0, floating = calve_type_is_floating(o->type);
    if (nullable && nulls == rows) return calve_facts_of_value(o->type, &(calve_value){0});

    calve_range_facts facts = {.no_nulls = !nullable || nulls == 0, .no_nans = !floating || nans == 0};
    calve_value lower = calve_pq_convert_value(&o->conversion, min),
                upper = calve_pq_convert_value(&o->conversion, max);
    if (!lower.valid || !upper.valid || (floating && (isnan(lower.real) || isnan(upper.real))) ||
        calve_value_compare(o->type, &lower, &upper) > 0)
        return facts;
    facts.lower = lower;
    facts.upper = upper;
    return facts;
}

static calve_range_facts chunk_facts(const pruner *p, const operand *o) {
    const calve_pq_column_meta *meta = calve_pq_file_chunk(p->file, p->group, o->leaf)->meta;
    calve_pq_statistics s = meta->statistics ? *meta->statistics : CALVE_PQ_NO_STATISTICS;
    if (!o->trusts_bounds || !s.min_value.data) {
        s.min_value = o->trusts_old_bounds ? s.min : (calve_bytes){0};
        s.max_value = o->trusts_old_bounds ? s.max : (calve_bytes){0};
    }
    return facts_of(o, meta->num_values, s.null_count, s.nan_count, s.min_value, s.max_value);
}

static int64_t page_end(const pruner *p, const operand *o) {
    if (o->page + 1 < o->locations.page_count) return o->locations.pages[o->page + 1].first_row_index;
    return p->file->footer.row_groups[p->group].num_rows;
}

static calve_range_facts page_facts(const pruner *p, const operand *o) {
    const calve_pq_column_index *index = &o->index;
    size_t i = o->page;
    int64_t rows = page_end(p, o) - o->locations.pages[i].first_row_index;
    int64_t nulls = index->null_counts ? index->null_counts[i] : -1;
    /* parquet-java has called a page all NULL when it had no statistics for it, so the count must agree. */
    if (index->null_pages[i])
        return facts_of(o, rows, nulls == rows ? rows : -1, -1, (calve_bytes){0}, (calve_bytes){0});
    calve_bytes min = o->trusts_bounds ? index->min_values[i] : (calve_bytes){0};
    return facts_of(o, rows, nulls < rows ? nulls : -1, index->nan_counts ? index->nan_counts[i] : -1, min,
                    index->max_values[i]);
}

/* The one way in which the file would store a value. False if there are several, or it takes converting. */
static bool stored_form(calve_bytes *out, uint8_t room[16], const operand *o, const calve_value *value) {
    const calve_pq_conversion *c = &o->conversion;
    calve_kind kind = o->type->kind;
    *out = (calve_bytes){room, c->from_width};
    if (calve_type_has_bytes(o->type) || kind == CALVE_UUID || kind == CALVE_FIXED) {
        *out = value->bytes;
    } else if (calve_type_is_floating(o->type)) {
        if (value->real == 0 || isnan(value->real)) return false;
        float narrow = (float)value->real;
        memcpy(room, c->from_width == 4 ? (const void *)&narrow : &value->real, c->from_width);
    } else if (c->method == CALVE_PQ_BIG_ENDIAN_DECIMAL) {
        if (c->from_width > 16 || c->from_width < calve_decimal_minimal_bytes(value->decimal)) return false;
        calve_decimal_store_be(room, c->from_width, value->decimal);
    } else if (kind != CALVE_BOOLEAN &&
               (c->method == CALVE_PQ_AS_STORED || c->method == CALVE_PQ_WIDEN_INTEGER)) {
        /* A value that is cut short here is too large for the file, so any answer is right. */
        calve_store_le64(room, kind == CALVE_DECIMAL ? (uint64_t)value->decimal : (uint64_t)value->integer);
    } else {
        return false;
    }
    return true;
}

static bool may_contain(void *filter, const calve_type *type, const calve_value *value) {
    operand *o = filter;
    pruner *p = o->pruner;
    uint8_t room[16];
    calve_bytes stored;
    if (!value->valid || !calve_type_equal(type, o->type) || !stored_form(&stored, room, o, value))
        return true;
    if (!o->bloom_read && p->bloom_status == CALVE_OK) {
        p->bloom_status = calve_pq_file_bloom(&o->bloom, &p->arena, p->file, p->group, o->leaf, p->err);
        o->bloom_read = true;
    }
    return o->bloom.size == 0 || calve_pq_bloom_may_contain(o->bloom, calve_pq_bloom_hash(stored));
}

static void tell_facts(calve_facts *facts, void *context, int32_t field_id, const calve_type *type) {
    pruner *p = context;
    for (operand *o = p->operands; o < p->operands + p->count; o++) {
        if (o->field_id != field_id || !o->type || !calve_type_equal(type, o->type)) continue;
        facts->range = o->facts;
        if (p->asks_blooms && o->leaf) {
            facts->may_contain = may_contain;
            facts->filter = o;
        }
    }
}

static unsigned outcomes(pruner *p, bool with_blooms) {
    p->asks_blooms = with_blooms;
    return calve_outcomes(p->condition, tell_facts, p);
}

/* Columns break their pages at different rows, so it judges each run of rows between any two breaks. */
static calve_status prune_pages(calve_bitset *rows, pruner *p) {
    bool indexed = false;
    for (operand *o = p->operands; o < p->operands + p->count; o++) {
        if (!o->leaf) continue;
        CALVE_TRY(calve_pq_file_column_index(&o->index, &p->arena, p->file, p->group, o->leaf, p->err));
        if (o->index.page_count == 0) continue;
        CALVE_TRY(calve_pq_file_offset_index(&o->locations, &p->arena, p->file, p->group, o->leaf, p->err));
        if (o->locations.page_count != o->index.page_count) o->index.page_count = 0;
        o->page = 0;
        indexed |= o->index.page_count > 0;
    }

    int64_t group_rows = p->file->footer.row_groups[p->group].num_rows;
    for (int64_t row = 0, end; indexed && row < group_rows; row = end) {
        end = group_rows;
        for (operand *o = p->operands; o < p->operands + p->count; o++) {
            if (o->index.page_count == 0) continue;
            while (page_end(p, o) <= row) o->page++;
            o->facts = page_facts(p, o);
            end = CALVE_MIN(end, page_end(p, o));
        }
        if (!(outcomes(p, false) & CALVE_MAY_TRUE))
            calve_bitset_fill(rows, p->file->first_rows[p->group] + (uint64_t)row, (uint64_t)(end - row),
                              false);
    }
    return CALVE_OK;
}

static calve_status prune_group(calve_bitset *rows, pruner *p) {
    uint64_t first = p->file->first_rows[p->group], count = p->file->first_rows[p->group + 1] - first;
    if (calve_bitset_count_range(rows, first, count) == 0) return CALVE_OK;
    bool has_blooms = false;
    for (operand *o = p->operands; o < p->operands + p->count; o++) {
        if (!o->leaf) continue;
        o->facts = chunk_facts(p, o);
        o->bloom = (calve_bytes){0};
        o->bloom_read = false;
        has_blooms |= calve_pq_file_chunk(p->file, p->group, o->leaf)->meta->bloom_filter_offset > 0;
    }

    unsigned possible = outcomes(p, false);
    if (possible == CALVE_MAY_TRUE) return CALVE_OK;
    if (possible & CALVE_MAY_TRUE && has_blooms) possible = outcomes(p, true);
    CALVE_TRY(p->bloom_status);
    if (possible & CALVE_MAY_TRUE) return prune_pages(rows, p);
    calve_bitset_fill(rows, first, count, false);
    return CALVE_OK;
}

calve_status calve_pq_prune(calve_bitset *rows, calve_datafile *datafile, const calve_type *schema,
                            const calve_expr *condition, calve_error *err) {
    pruner p = {.file = calve_pq_file_of(datafile), .condition = condition, .err = err};
    calve_ids ids = {0};
    calve_status st;
    CALVE_CHECK(calve_expr_columns(&ids, condition, err));
    CALVE_CHECK(calve_allocated(p.operands = CALVE_NEW(operand, ids.count), err));
    for (; p.count < ids.count; p.count++) {
        p.operands[p.count] = (operand){.field_id = ids.items[p.count], .pruner = &p};
        find_source(&p.operands[p.count], p.file, schema);
    }
    for (; st == CALVE_OK && p.group < p.file->footer.row_group_count; p.group++) {
        st = prune_group(rows, &p);
        if (st != CALVE_OK) calve_error_wrap(err, st, "row group %zu", p.group);
        calve_arena_free(&p.arena);
    }
done:
    calve_free(p.operands);
    CALVE_VEC_FREE(&ids);
    return st;
}
