/* splice.c: matches the new file's leaves to the source's, and builds each row group from spliced chunks and
 * supplied columns. */
#include "format/parquet/splice.h"

#include "format/parquet/assembler.h"
#include "format/parquet/column_writer.h"
#include "format/parquet/splice_chunk.h"
#include "format/parquet/witness.h"
#include "format/parquet/workload.h"

struct calve_splicer {
    calve_pqw_layout layout;
    calve_pqw_assembler file;
};

/* The splice of one source. */
typedef struct job {
    const calve_splice_request *request;
    const calve_pq_file *source;
    const calve_bitset *keep;
    calve_pqw_layout *layout;
    calve_pool *pool;
    calve_arena arena;
    const calve_pq_node **origins; /* for each leaf: the source's, or NULL if it is supplied */
    size_t spliced_count;

    calve_pqw_assembler *file;
    calve_pqw_chunk *chunks;
    calve_chunk_splicer **splicers; /* for each slot, made at its first use */
    size_t group;
    calve_pq_task *tasks;
    calve_range *ranges;

    calve_column batch;
    size_t *batch_positions; /* for each top-level field that is supplied */
    calve_pqw_column_writer *writers;
    calve_pqw_workspace space;
} job;

static bool is_supplied(const calve_splice_request *request, int32_t id) {
    return calve_ids_contain(&(calve_ids){(int32_t *)request->supplied, request->supplied_count}, id);
}

static calve_pq_shape shape_of(const calve_type *type) {
    if (type->kind == CALVE_LIST) return CALVE_PQ_SHAPE_LIST;
    if (type->kind == CALVE_MAP) return CALVE_PQ_SHAPE_MAP;
    return calve_type_is_nested(type) ? CALVE_PQ_SHAPE_STRUCT : CALVE_PQ_SHAPE_LEAF;
}

/* The source's leaf whose pages would mean the same under the new footer, or NULL. */
static const calve_pq_node *find_origin(const calve_pq_node *node, const calve_type *type,
                                        const calve_pqw_leaf *leaf) {
    for (size_t depth = 0; depth < leaf->depth; depth++) {
        const calve_field *field = &type->fields[leaf->steps[depth]];
        const calve_pq_node *child = type->kind == CALVE_VARIANT ? calve_pq_node_named(node, field->name)
                                                                 : calve_pq_node_child(node, field->id);
        if (!child || child->required != field->required || child->shape != shape_of(field->type))
            return NULL;
        if (type->kind == CALVE_MAP && child != &node->children[leaf->steps[depth]]) return NULL;
        node = child;
        type = field->type;
    }
    bool nanos = type->kind == CALVE_TIMESTAMP_NS || type->kind == CALVE_TIMESTAMPTZ_NS;
    bool same_unit = !node->logical.unit || node->logical.unit == (nanos ? CALVE_PQ_NANOS : CALVE_PQ_MICROS);
    bool same = node->type && calve_type_equal(node->type, type) && same_unit &&
                node->physical == leaf->physical && calve_pq_item_size(node) == leaf->item_size;
    return same ? node : NULL;
}

/* False unless the chunk's codec is one that the new file may have. */
static bool find_codec(calve_codec *out, const job *s, size_t group, const calve_pq_node *origin) {
    const calve_write_options *options = s->request->options;
    calve_error ignored;
    if (calve_pq_codec_from_file(out, calve_pq_file_chunk(s->source, group, origin)->meta->codec, &ignored) !=
        CALVE_OK)
        return false;
    return *out != CALVE_CODEC_LZ4_HADOOP && (*out == options->codec || options->codec_is_default);
}

static calve_status misfit(const char *why, const char *name, calve_error *err) {
    return calve_error_set(err, CALVE_UNSUPPORTED, "it cannot be spliced, as %s%s", why, name);
}

static calve_status match_leaves(job *s, const calve_datafile *source, calve_error *err) {
    const calve_splice_request *request = s->request;
    if (source->format != CALVE_PARQUET || request->options->format != CALVE_PARQUET)
        return misfit("only Parquet can", "", err);
    s->source = calve_pq_file_of(source);
    const calve_pq_node *root = &s->source->tree.root;
    CALVE_TRY(calve_allocated(
        s->origins = CALVE_ARENA_NEW(&s->arena, const calve_pq_node *, s->layout->leaves.count), err));
    for (size_t i = 0; i < s->layout->leaves.count; i++) {
        const calve_pqw_leaf *leaf = &s->layout->leaves.items[i];
        if (is_supplied(request, request->schema->fields[leaf->steps[0]].id)) continue;
        s->origins[i] = find_origin(root, request->schema, leaf);
        if (!s->origins[i]) return misfit("it has another layout for column ", leaf->name, err);
        s->spliced_count++;
        calve_codec codec;
        for (size_t group = 0; group < s->source->footer.row_group_count; group++)
            if (!find_codec(&codec, s, group, s->origins[i]))
                return misfit("it has another codec for column ", leaf->name, err);
    }
    size_t stored = 0;
    for (size_t i = 0; i < root->child_count; i++)
        stored += is_supplied(request, root->children[i].id) ? 0 : root->children[i].leaf_count;
    return stored == s->spliced_count ? CALVE_OK : misfit("it has columns that the table has not", "", err);
}

bool calve_splice_fits(const calve_datafile *source, const calve_type *schema,
                       const calve_write_options *options, const int32_t *supplied, size_t supplied_count) {
    calve_splice_request request = {schema, options, supplied, supplied_count};
    calve_pqw_layout layout = {0};
    job s = {&request, .layout = &layout};
    calve_error ignored;
    bool fits = source->format == CALVE_PARQUET &&
                calve_pqw_layout_init(&layout, schema, options, &ignored) == CALVE_OK &&
                match_leaves(&s, source, &ignored) == CALVE_OK;
    calve_arena_free(&s.arena);
    calve_pqw_layout_free(&layout);
    return fits;
}

static calve_status supply_rows(job *s, uint64_t first, size_t count, calve_error *err) {
    calve_column *batch = &s->batch;
    size_t kept = (size_t)calve_bitset_count_range(s->keep, first, count);
    if (!kept) return CALVE_OK;
    calve_column_clear(batch);
    CALVE_TRY(s->request->supply(batch, s->request->context, first, count, err));
    for (size_t i = 0; i < batch->child_count; i++)
        if (batch->children[i].length != kept)
            return calve_error_set(err, CALVE_VERIFY_FAILED,
                                   "column %s was given %zu values for the %zu rows kept from row %" PRIu64,
                                   batch->type->fields[i].name, batch->children[i].length, kept, first);
    batch->length = kept;
    CALVE_TRY(calve_column_check_required(batch, batch->type, err));
    for (size_t i = 0; i < s->layout->leaves.count; i++) {
        if (s->origins[i]) continue;
        const calve_column *top = &batch->children[s->batch_positions[s->layout->leaves.items[i].steps[0]]];
        CALVE_TRY(calve_pqw_column_write(&s->writers[i], &s->space, top, 0, kept, err));
    }
    return CALVE_OK;
}

static calve_status supply_group(job *s, calve_error *err) {
    if (s->spliced_count == s->layout->leaves.count) return CALVE_OK;
    uint64_t end = s->source->first_rows[s->group + 1];
    for (uint64_t row = s->source->first_rows[s->group], count; row < end; row += count) {
        count = CALVE_MIN(end - row, calve_batch_rows(&s->batch, CALVE_BATCH_ROWS));
        CALVE_TRY(supply_rows(s, row, (size_t)count, err));
    }
    for (size_t i = 0; i < s->layout->leaves.count; i++)
        if (!s->origins[i]) CALVE_TRY(calve_pqw_column_end_chunk(&s->writers[i], &s->space, err));
    return CALVE_OK;
}

/* Task 0 is all the supplied columns. */
static calve_status run_task(void *context, size_t index, unsigned slot, calve_error *err) {
    job *s = context;
    if (index == 0) return supply_group(s, err);
    size_t leaf = s->tasks[index - 1].column;
    if (!s->splicers[slot])
        CALVE_TRY(calve_chunk_splicer_new(&s->splicers[slot], s->source, s->keep, s->request->witness,
                                          s->pool, err));
    calve_status st =
        calve_chunk_splice(&s->chunks[leaf], s->splicers[slot], s->group, s->origins[leaf], err);
    return calve_error_wrap(err, st, "%s: column %s", s->source->base.file->path, s->chunks[leaf].leaf->name);
}

static calve_status splice_group(job *s, calve_error *err) {
    const calve_write_options *options = s->request->options;
    const uint64_t *first = &s->source->first_rows[s->group];
    uint64_t kept = calve_bitset_count_range(s->keep, first[0], first[1] - first[0]);
    if (!kept) return CALVE_OK;
    size_t count = 0;
    for (size_t i = 0; i < s->layout->leaves.count; i++) {
        if (!s->origins[i]) continue;
        const calve_pq_chunk *chunk = calve_pq_file_chunk(s->source, s->group, s->origins[i]);
        calve_pqw_chunk *out = &s->chunks[i];
        find_codec(&out->codec, s, s->group, s->origins[i]);
        out->level = out->codec == options->codec ? options->level : CALVE_DEFAULT_LEVEL;
        s->ranges[count] = calve_pq_chunk_range(chunk);
        s->tasks[count++] = (calve_pq_task){i, chunk->meta->total_uncompressed_size};
    }
    calve_pq_largest_first(s->tasks, count);
    calve_file_prefetch(s->source->base.file, s->ranges, count);
    CALVE_TRY(calve_pool_run(s->pool, count + 1, run_task, s, err));
    return calve_pqw_assembler_add(s->file, s->chunks, kept, s->source->base.file, err);
}

static calve_status prepare_supply(job *s, calve_error *err) {
    const calve_type *schema = s->request->schema;
    calve_arena *arena = &s->arena;
    calve_field *fields = CALVE_ARENA_NEW(arena, calve_field, schema->field_count);
    s->batch_positions = CALVE_ARENA_NEW(arena, size_t, schema->field_count);
    if (!fields || !s->batch_positions) return calve_error_nomem(err);
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!is_supplied(s->request, schema->fields[i].id)) continue;
        s->batch_positions[i] = count;
        fields[count++] = schema->fields[i];
    }
    const calve_type *type = calve_type_nested(arena, CALVE_STRUCT, fields, count);
    CALVE_TRY(calve_allocated(type, err));
    return calve_column_init(&s->batch, type, err);
}

static calve_status prepare(job *s, calve_error *err) {
    const calve_splice_request *request = s->request;
    calve_arena *arena = &s->arena;
    size_t count = s->layout->leaves.count;
    s->chunks = CALVE_ARENA_NEW(arena, calve_pqw_chunk, count);
    s->writers = CALVE_ARENA_NEW(arena, calve_pqw_column_writer, count);
    s->tasks = CALVE_ARENA_NEW(arena, calve_pq_task, count);
    s->ranges = CALVE_ARENA_NEW(arena, calve_range, count);
    s->splicers = CALVE_ARENA_NEW(arena, calve_chunk_splicer *, calve_pool_slots(s->pool));
    if (!s->chunks || !s->writers || !s->tasks || !s->ranges || !s->splicers) return calve_error_nomem(err);
    /* Supplied columns take the codec of their neighbours, where the table leaves that open. */
    calve_codec codec = request->options->codec;
    for (size_t i = 0; i < count && s->source->footer.row_group_count; i++)
        if (s->origins[i]) find_codec(&codec, s, 0, s->origins[i]);
    int level = codec == request->options->codec ? request->options->level : CALVE_DEFAULT_LEVEL;
    for (size_t i = 0; i < count; i++) {
        s->chunks[i] = (calve_pqw_chunk){&s->layout->leaves.items[i], codec, level};
        s->writers[i] = (calve_pqw_column_writer){&s->chunks[i], request->schema, request->options};
    }
    if (request->witness)
        CALVE_TRY(calve_witness_begin(request->witness, s->source, s->keep, request->supplied,
                                      request->supplied_count, err));
    return prepare_supply(s, err);
}

calve_status calve_splicer_open(calve_splicer **out, calve_sink *sink, const calve_type *schema,
                                const calve_write_options *options, calve_error *err) {
    calve_splicer *splicer = CALVE_NEW(calve_splicer, 1);
    CALVE_TRY(calve_allocated(*out = splicer, err));
    calve_status st = calve_pqw_layout_init(&splicer->layout, schema, options, err);
    if (st == CALVE_OK) st = calve_pqw_assembler_init(&splicer->file, sink, &splicer->layout, options, err);
    if (st != CALVE_OK) {
        calve_splicer_free(splicer);
        *out = NULL;
    }
    return st;
}

calve_status calve_splicer_add(calve_splicer *splicer, calve_datafile *source, const calve_bitset *keep,
                               const calve_splice_request *request, calve_pool *pool, calve_error *err) {
    assert(keep->size == source->row_count);
    job s = {
        .request = request, .keep = keep, .layout = &splicer->layout, .pool = pool, .file = &splicer->file};
    calve_status st;
    CALVE_CHECK(calve_error_wrap(err, match_leaves(&s, source, err), "%s", source->file->path));
    CALVE_CHECK(prepare(&s, err));
    for (; s.group < s.source->footer.row_group_count; s.group++) CALVE_CHECK(splice_group(&s, err));
done:
    for (size_t i = 0; s.chunks && i < s.layout->leaves.count; i++) calve_pqw_chunk_reset(&s.chunks[i]);
    for (size_t i = 0; s.writers && i < s.layout->leaves.count; i++) calve_pqw_column_free(&s.writers[i]);
    for (size_t i = 0; s.splicers && i < calve_pool_slots(pool); i++) calve_chunk_splicer_free(s.splicers[i]);
    calve_pqw_workspace_free(&s.space);
    calve_column_free(&s.batch);
    calve_arena_free(&s.arena);
    return st;
}

calve_status calve_splicer_finish(calve_written *out, calve_arena *arena, calve_splicer *splicer,
                                  calve_error *err) {
    *out = (calve_written){0};
    return calve_pqw_assembler_finish(out, arena, &splicer->file, err);
}

void calve_splicer_free(calve_splicer *splicer) {
    if (!splicer) return;
    calve_pqw_assembler_free(&splicer->file);
    calve_pqw_layout_free(&splicer->layout);
    calve_free(splicer);
}
