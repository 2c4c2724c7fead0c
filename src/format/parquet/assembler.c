/* assembler.c: everything in a Parquet file but the inside of its pages. */
#include "format/parquet/assembler.h"

enum { INDEX_BOUND_LENGTH = 64, CHUNK_BOUND_LENGTH = 1024, ENCODINGS = 32 };
static const calve_bytes magic = {(const uint8_t *)"PAR1", 4};

calve_status calve_pqw_assembler_init(calve_pqw_assembler *file, calve_sink *sink,
                                      const calve_pqw_layout *layout, const calve_write_options *options,
                                      calve_error *err) {
    *file = (calve_pqw_assembler){.sink = sink, .layout = layout, .options = options};
    if (calve_pq_codec_number(options->codec) == CALVE_PQ_ABSENT)
        return calve_error_set(err, CALVE_UNSUPPORTED, "%s: Parquet has no such codec", sink->path);
    CALVE_TRY(calve_allocated(
        file->totals = CALVE_ARENA_NEW(&file->arena, calve_pqw_summary, layout->leaves.count), err));
    return calve_sink_write(sink, magic, err);
}

void calve_pqw_assembler_free(calve_pqw_assembler *file) {
    CALVE_VEC_FREE(&file->groups);
    calve_buf_free(&file->column_indexes);
    calve_buf_free(&file->offset_indexes);
    calve_arena_free(&file->arena);
}

/* Pages that lie side by side go in one write or one copy. */
static calve_status write_pages(calve_sink *sink, const calve_pqw_chunk *chunk, calve_file *source,
                                calve_error *err) {
    const calve_pqw_page *first = &chunk->dictionary;
    calve_range run = first->range;
    for (size_t i = 0; i <= chunk->pages.count; i++) {
        const calve_pqw_page *page = i < chunk->pages.count ? &chunk->pages.items[i] : NULL;
        if (page && page->copied == first->copied && page->part == first->part &&
            page->range.offset == run.offset + run.size) {
            run.size += page->range.size;
            continue;
        }
        const uint8_t *bytes = first->part ? first->part : chunk->bytes.data;
        if (run.size)
            CALVE_TRY(first->copied
                          ? calve_sink_copy(sink, source, run, err)
                          : calve_sink_write(sink, (calve_bytes){bytes + run.offset, run.size}, err));
        if (!page) break;
        first = page;
        run = page->range;
    }
    return CALVE_OK;
}

static calve_status list_encodings(calve_pq_column_meta *meta, calve_arena *arena,
                                   const calve_pqw_chunk *chunk, calve_error *err) {
    calve_pq_encoding_stats stats[2 * ENCODINGS + 1];
    int32_t encodings[ENCODINGS];
    uint32_t used = 0;
    size_t count = 0;
    for (size_t i = chunk->dictionary.range.size ? 0 : 1; i <= chunk->pages.count; i++) {
        const calve_pqw_page *page = i ? &chunk->pages.items[i - 1] : &chunk->dictionary;
        assert(page->encoding >= 0 && page->encoding < ENCODINGS);
        used |= page->level_encodings | 1u << page->encoding;
        size_t at = 0;
        while (at < count && (stats[at].page_type != page->type || stats[at].encoding != page->encoding))
            at++;
        if (at == count) stats[count++] = (calve_pq_encoding_stats){page->type, page->encoding, 0};
        stats[at].count++;
    }
    for (int32_t encoding = 0; encoding < ENCODINGS; encoding++)
        if (used >> encoding & 1) encodings[meta->encoding_count++] = encoding;
    meta->encoding_stats_count = count;
    CALVE_TRY(
        calve_allocated(meta->encoding_stats = calve_arena_copy(arena, stats, count * sizeof *stats), err));
    return calve_allocated(
        meta->encodings = calve_arena_copy(arena, encodings, meta->encoding_count * sizeof *encodings), err);
}

/* Where there is a NaN there are no bounds: readers that rank NaN highest would prune by them wrongly. */
static calve_status add_statistics(calve_pq_column_meta *meta, calve_arena *arena, const calve_pqw_leaf *leaf,
                                   const calve_pqw_summary *summary, calve_error *err) {
    calve_pq_statistics *statistics = meta->statistics = CALVE_ARENA_NEW(arena, calve_pq_statistics, 1);
    CALVE_TRY(calve_allocated(statistics, err));
    *statistics = CALVE_PQ_NO_STATISTICS;
    statistics->null_count = summary->nulls;
    if (calve_type_is_floating(leaf->type)) statistics->nan_count = summary->nans;
    if (!leaf->statistics || summary->nans || !summary->min.data) return CALVE_OK;
    calve_pqw_summary shown;
    CALVE_TRY(calve_pqw_summary_publish(&shown, arena, leaf, summary, CHUNK_BOUND_LENGTH, err));
    CALVE_TRY(calve_pqw_summary_keep(&shown, arena, err));
    statistics->min_value = shown.min;
    statistics->max_value = shown.max;
    statistics->is_min_value_exact = statistics->is_max_value_exact = (int8_t)!shown.loose;
    return CALVE_OK;
}

static int32_t boundary_order(const calve_pqw_leaf *leaf, const calve_pq_column_index *index) {
    bool rises = false, falls = false;
    for (size_t i = 0, last = SIZE_MAX; i < index->page_count; i++) {
        if (index->null_pages[i]) continue;
        if (last != SIZE_MAX) {
            int low = calve_pqw_compare(leaf, index->min_values[i], index->min_values[last]);
            int high = calve_pqw_compare(leaf, index->max_values[i], index->max_values[last]);
            rises |= low > 0 || high > 0;
            falls |= low < 0 || high < 0;
        }
        last = i;
    }
    return !falls ? CALVE_PQ_ASCENDING : !rises ? CALVE_PQ_DESCENDING : CALVE_PQ_UNORDERED;
}

/* Until the file ends, the offsets of both indexes are relative to their buffers. */
static calve_status add_column_index(calve_pq_chunk *out, calve_buf *indexes, calve_pqw_chunk *chunk,
                                     calve_error *err) {
    size_t count = chunk->pages.count;
    calve_arena *arena = &chunk->bounds;
    calve_pq_column_index index = {
        .page_count = count,
        .null_pages = CALVE_ARENA_NEW(arena, int8_t, count),
        .min_values = CALVE_ARENA_NEW(arena, calve_bytes, count),
        .max_values = CALVE_ARENA_NEW(arena, calve_bytes, count),
        .null_counts = CALVE_ARENA_NEW(arena, int64_t, count),
    };
    if (!index.null_pages || !index.min_values || !index.max_values || !index.null_counts)
        return calve_error_nomem(err);
    if (calve_type_is_floating(chunk->leaf->type))
        CALVE_TRY(calve_allocated(index.nan_counts = CALVE_ARENA_NEW(arena, int64_t, count), err));
    for (size_t i = 0; i < count; i++) {
        calve_pqw_summary shown;
        CALVE_TRY(calve_pqw_summary_publish(&shown, arena, chunk->leaf, &chunk->pages.items[i].summary,
                                            INDEX_BOUND_LENGTH, err));
        index.null_counts[i] = shown.nulls;
        index.null_pages[i] = (int8_t)!shown.min.data;
        if (!shown.min.data) continue;
        index.min_values[i] = shown.min;
        index.max_values[i] = shown.max;
    }
    index.boundary_order = boundary_order(chunk->leaf, &index);
    out->column_index_offset = (int64_t)indexes->size;
    CALVE_TRY(calve_pq_column_index_write(indexes, &index, err));
    out->column_index_length = (int32_t)((int64_t)indexes->size - out->column_index_offset);
    return CALVE_OK;
}

static calve_status add_offset_index(calve_pq_chunk *out, calve_buf *indexes, calve_pqw_chunk *chunk,
                                     calve_error *err) {
    calve_pq_offset_index index = {
        CALVE_ARENA_NEW(&chunk->bounds, calve_pq_page_location, chunk->pages.count), chunk->pages.count};
    CALVE_TRY(calve_allocated(index.pages, err));
    int64_t offset = out->meta->data_page_offset, row = 0;
    for (size_t i = 0; i < index.page_count; i++) {
        const calve_pqw_page *page = &chunk->pages.items[i];
        index.pages[i] = (calve_pq_page_location){offset, row, (int32_t)page->range.size};
        offset += (int64_t)page->range.size;
        row += (int64_t)page->rows;
    }
    out->offset_index_offset = (int64_t)indexes->size;
    CALVE_TRY(calve_pq_offset_index_write(indexes, &index, err));
    out->offset_index_length = (int32_t)((int64_t)indexes->size - out->offset_index_offset);
    return CALVE_OK;
}

/* Copies only the bounds that are new, so a file of many row groups does not keep those of each. */
static calve_status add_to_total(calve_pqw_summary *total, calve_arena *arena, const calve_pqw_leaf *leaf,
                                 const calve_pqw_summary *summary, calve_error *err) {
    calve_pqw_summary_merge(total, leaf, summary);
    bool borrows = total->min.data == summary->min.data || total->max.data == summary->max.data;
    return borrows ? calve_pqw_summary_keep(total, arena, err) : CALVE_OK;
}

static calve_status add_chunk(calve_pq_chunk *out, calve_pqw_assembler *file, calve_pqw_chunk *chunk,
                              uint64_t rows, calve_file *source, calve_error *err) {
    const calve_pqw_leaf *leaf = chunk->leaf;
    int64_t start = (int64_t)file->sink->size;
    CALVE_TRY(write_pages(file->sink, chunk, source, err));

    calve_pqw_summary summary = {0};
    uint64_t uncompressed = chunk->dictionary.uncompressed_size, page_rows = 0;
    bool indexable = true; /* a page index needs pages that start with rows */
    for (size_t i = 0; i < chunk->pages.count; i++) {
        const calve_pqw_page *page = &chunk->pages.items[i];
        calve_pqw_summary_merge(&summary, leaf, &page->summary);
        uncompressed += page->uncompressed_size;
        page_rows += page->rows;
        indexable &= !page->continues_row;
    }
    if (page_rows != rows)
        return calve_error_set(err, CALVE_VERIFY_FAILED,
                               "%s: column %s has %" PRIu64 " rows in a row group of %" PRIu64,
                               file->sink->path, leaf->name, page_rows, rows);

    const int32_t absent = CALVE_PQ_ABSENT;
    calve_pq_column_meta meta = {
        .type = leaf->physical,
        .codec = calve_pq_codec_number(chunk->codec),
        .path_in_schema = leaf->path,
        .path_length = leaf->path_length,
        .num_values = summary.levels,
        .total_uncompressed_size = (int64_t)uncompressed,
        .total_compressed_size = (int64_t)file->sink->size - start,
        .data_page_offset = start + (int64_t)chunk->dictionary.range.size,
        .dictionary_page_offset = chunk->dictionary.range.size ? start : absent,
        .bloom_filter_offset = absent,
        .bloom_filter_length = absent,
    };
    CALVE_TRY(list_encodings(&meta, &file->arena, chunk, err));
    CALVE_TRY(add_statistics(&meta, &file->arena, leaf, &summary, err));
    *out = (calve_pq_chunk){.meta = calve_arena_copy(&file->arena, &meta, sizeof meta),
                            .offset_index_offset = absent,
                            .offset_index_length = absent,
                            .column_index_offset = absent,
                            .column_index_length = absent};
    CALVE_TRY(calve_allocated(out->meta, err));
    if (indexable) CALVE_TRY(add_offset_index(out, &file->offset_indexes, chunk, err));
    if (indexable && leaf->statistics && !summary.nans)
        CALVE_TRY(add_column_index(out, &file->column_indexes, chunk, err));
    if (!leaf->metrics.counts) return CALVE_OK;
    return add_to_total(&file->totals[leaf - file->layout->leaves.items], &file->arena, leaf, &summary, err);
}

static calve_status add_bloom(calve_pq_column_meta *meta, calve_sink *sink, calve_pqw_chunk *chunk,
                              calve_error *err) {
    if (!chunk->bloom.size) return CALVE_OK;
    calve_pqw_chunk_fit_bloom(chunk);
    calve_buf_clear(&chunk->bytes);
    CALVE_TRY(calve_pq_bloom_header_write(&chunk->bytes, (int32_t)chunk->bloom.size, err));
    meta->bloom_filter_offset = (int64_t)sink->size;
    meta->bloom_filter_length = (int32_t)(chunk->bytes.size + chunk->bloom.size);
    CALVE_TRY(calve_sink_write(sink, calve_buf_view(&chunk->bytes), err));
    return calve_sink_write(sink, calve_buf_view(&chunk->bloom), err);
}

calve_status calve_pqw_assembler_add(calve_pqw_assembler *file, calve_pqw_chunk *chunks, uint64_t rows,
                                     calve_file *source, calve_error *err) {
    size_t count = file->layout->leaves.count;
    calve_pq_row_group group = {.columns = CALVE_ARENA_NEW(&file->arena, calve_pq_chunk, count),
                                .column_count = count,
                                .num_rows = (int64_t)rows,
                                .file_offset = (int64_t)file->sink->size};
    CALVE_TRY(calve_allocated(group.columns, err));
    for (size_t i = 0; i < count; i++) {
        CALVE_TRY(add_chunk(&group.columns[i], file, &chunks[i], rows, source, err));
        group.total_byte_size += group.columns[i].meta->total_uncompressed_size;
        group.total_compressed_size += group.columns[i].meta->total_compressed_size;
    }
    for (size_t i = 0; i < count; i++) {
        CALVE_TRY(add_bloom(group.columns[i].meta, file->sink, &chunks[i], err));
        calve_pqw_chunk_reset(&chunks[i]);
    }
    file->rows += group.num_rows;
    return CALVE_VEC_PUSH(&file->groups, group, err);
}

/* Appends the indexes and the footer to the buffer of column indexes, which makes it the file's tail. */
static calve_status build_tail(calve_pqw_assembler *file, calve_error *err) {
    const calve_pqw_layout *layout = file->layout;
    const calve_props *metadata = &file->options->metadata;
    calve_buf *tail = &file->column_indexes;
    for (size_t g = 0; g < file->groups.count; g++)
        for (size_t i = 0; i < layout->leaves.count; i++) {
            calve_pq_chunk *chunk = &file->groups.items[g].columns[i];
            if (chunk->column_index_length > 0) chunk->column_index_offset += (int64_t)file->sink->size;
            if (chunk->offset_index_length > 0)
                chunk->offset_index_offset += (int64_t)(file->sink->size + tail->size);
        }
    CALVE_TRY(calve_buf_append(tail, file->offset_indexes.data, file->offset_indexes.size, err));

    calve_pq_footer footer = {
        .version = 1,
        .schema = layout->elements.items,
        .schema_count = layout->elements.count,
        .num_rows = file->rows,
        .row_groups = file->groups.items,
        .row_group_count = file->groups.count,
        .key_value_count = metadata->count,
        .created_by = calve_bytes_of("calve version " CALVE_VERSION),
        .column_orders = CALVE_ARENA_NEW(&file->arena, int32_t, layout->leaves.count),
        .column_order_count = layout->leaves.count,
    };
    CALVE_TRY(calve_allocated(footer.column_orders, err));
    for (size_t i = 0; i < layout->leaves.count; i++) footer.column_orders[i] = CALVE_PQ_TYPE_ORDER;
    if (metadata->count)
        CALVE_TRY(calve_allocated(
            footer.key_values = CALVE_ARENA_NEW(&file->arena, calve_pq_key_value, metadata->count), err));
    for (size_t i = 0; i < metadata->count; i++)
        footer.key_values[i] = (calve_pq_key_value){calve_bytes_of(metadata->items[i].key),
                                                    calve_bytes_of(metadata->items[i].value)};

    size_t start = tail->size;
    CALVE_TRY(calve_pq_footer_write(tail, &footer, err));
    if (tail->size - start > INT32_MAX)
        return calve_error_set(err, CALVE_UNSUPPORTED, "%s: the footer would be over 2 GB", file->sink->path);
    uint32_t size = (uint32_t)(tail->size - start);
    CALVE_TRY(calve_buf_append(tail, &size, sizeof size, err));
    return calve_buf_append(tail, magic.data, magic.size, err);
}

static int by_field_id(const void *a, const void *b) {
    int32_t x = ((const calve_metrics *)a)->field_id, y = ((const calve_metrics *)b)->field_id;
    return (x > y) - (x < y);
}

static calve_status describe(calve_written *out, calve_arena *arena, const calve_pqw_assembler *file,
                             calve_error *err) {
    const calve_pqw_layout *layout = file->layout;
    calve_metrics *metrics = CALVE_ARENA_NEW(arena, calve_metrics, layout->leaves.count);
    int64_t *splits = CALVE_ARENA_NEW(arena, int64_t, file->groups.count);
    if (!metrics || !splits) return calve_error_nomem(err);
    size_t count = 0;
    for (size_t i = 0; i < layout->leaves.count; i++) {
        if (!layout->leaves.items[i].metrics.counts) continue;
        calve_metrics *column = &metrics[count++];
        CALVE_TRY(calve_pqw_summary_metrics(column, arena, &layout->leaves.items[i], &file->totals[i], err));
        for (size_t g = 0; g < file->groups.count; g++)
            column->size += file->groups.items[g].columns[i].meta->total_compressed_size;
    }
    qsort(metrics, count, sizeof *metrics, by_field_id);
    for (size_t g = 0; g < file->groups.count; g++) splits[g] = file->groups.items[g].file_offset;
    *out = (calve_written){file->rows, (int64_t)file->sink->size, metrics, count, splits, file->groups.count};
    return CALVE_OK;
}

calve_status calve_pqw_assembler_finish(calve_written *out, calve_arena *arena, calve_pqw_assembler *file,
                                        calve_error *err) {
    CALVE_TRY(build_tail(file, err));
    CALVE_TRY(calve_sink_write(file->sink, calve_buf_view(&file->column_indexes), err));
    CALVE_TRY(describe(out, arena, file, err));
    return calve_sink_finish(file->sink, err);
}
