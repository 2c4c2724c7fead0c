/* file.c: opens a Parquet file, checks its footer against its schema and its size, and reads its indexes. */
#include "format/parquet/file.h"

#include "base/mem.h"
#include "format/parquet/reader.h"

enum {
    MAGIC_SIZE = 4,
    TRAILER_SIZE = 8,      /* the footer's length, and the magic */
    TAIL_GUESS = 64 << 10, /* holds most footers, which then cost one read */
    BLOOM_HEADER_GUESS = 256
};

static calve_status encrypted(calve_error *err) {
    return calve_error_set(err, CALVE_UNSUPPORTED, "encrypted Parquet files are not supported");
}

static calve_status read_footer(calve_pq_file *f, calve_error *err) {
    calve_file *file = f->base.file;
    calve_buf *tail = &f->footer_bytes;
    if (file->size < MAGIC_SIZE + TRAILER_SIZE)
        return calve_error_set(err, CALVE_CORRUPT, "%" PRIu64 " bytes are too few for a Parquet file",
                               file->size);
    uint64_t size = CALVE_MIN(file->size, TAIL_GUESS);
    CALVE_TRY(calve_file_read_range(tail, file, (calve_range){file->size - size, size}, err));

    const uint8_t *trailer = tail->data + size - TRAILER_SIZE;
    if (memcmp(trailer + 4, "PARE", MAGIC_SIZE) == 0) return encrypted(err);
    if (memcmp(trailer + 4, "PAR1", MAGIC_SIZE) != 0)
        return calve_error_set(err, CALVE_CORRUPT,
                               "it does not end in PAR1, so it is truncated or not Parquet");
    uint64_t length = calve_load_le32(trailer), whole = length + TRAILER_SIZE;
    if (whole > file->size - MAGIC_SIZE)
        return calve_error_set(err, CALVE_CORRUPT, "a footer of %" PRIu64 " bytes does not fit the file",
                               length);
    if (whole > size)
        CALVE_TRY(calve_file_read_range(tail, file, (calve_range){file->size - whole, whole}, err));

    CALVE_TRY(calve_pq_footer_parse(&f->footer, &f->arena,
                                    (calve_bytes){tail->data + tail->size - whole, length}, err));
    return f->footer.encrypted ? encrypted(err) : CALVE_OK;
}

calve_range calve_pq_chunk_range(const calve_pq_chunk *chunk) {
    /* Some writers say 0 for no dictionary, or for no data page. */
    int64_t start = chunk->meta->data_page_offset, dictionary = chunk->meta->dictionary_page_offset;
    if (dictionary > 0 && (dictionary < start || start == 0)) start = dictionary;
    return (calve_range){(uint64_t)start, (uint64_t)chunk->meta->total_compressed_size};
}

static bool lies_within(calve_range inner, calve_range outer) {
    return inner.offset >= outer.offset && inner.size <= outer.size &&
           inner.offset - outer.offset <= outer.size - inner.size;
}

static calve_status check_chunk(const calve_pq_file *f, const calve_pq_chunk *chunk,
                                const calve_pq_node *leaf, int64_t rows, calve_error *err) {
    if (chunk->encrypted) return encrypted(err);
    if (chunk->file_path.size)
        return calve_error_set(err, CALVE_UNSUPPORTED, "its pages are in another file");
    if (!chunk->meta) return calve_error_set(err, CALVE_CORRUPT, "its metadata is missing");
    if (chunk->meta->type != leaf->physical)
        return calve_error_set(err, CALVE_CORRUPT, "its type differs from the schema's");
    if (rows == 0) return CALVE_OK;
    int64_t values = chunk->meta->num_values;
    if (leaf->depth.repetition ? values < rows : values != rows)
        return calve_error_set(err, CALVE_CORRUPT, "it has %" PRId64 " values for %" PRId64 " rows", values,
                               rows);
    if (!lies_within(calve_pq_chunk_range(chunk), (calve_range){MAGIC_SIZE, f->base.file->size - MAGIC_SIZE}))
        return calve_error_set(err, CALVE_CORRUPT, "its pages lie outside the file");
    return CALVE_OK;
}

/* The footer's own row count is not used, since old writers left it 0. */
static calve_status index_row_groups(calve_pq_file *f, calve_error *err) {
    size_t count = f->footer.row_group_count;
    uint64_t *splits = CALVE_ARENA_NEW(&f->arena, uint64_t, count), rows = 0;
    f->first_rows = CALVE_ARENA_NEW(&f->arena, uint64_t, count + 1);
    if (!splits || !f->first_rows) return calve_error_nomem(err);

    for (size_t g = 0; g < count; g++) {
        const calve_pq_row_group *group = &f->footer.row_groups[g];
        if (group->num_rows < 0 || (uint64_t)group->num_rows > INT64_MAX - rows)
            return calve_error_set(err, CALVE_CORRUPT, "row group %zu has %" PRId64 " rows", g,
                                   group->num_rows);
        if (group->column_count != f->tree.root.leaf_count)
            return calve_error_set(err, CALVE_CORRUPT, "row group %zu has %zu columns, and the schema %zu", g,
                                   group->column_count, f->tree.root.leaf_count);
        if (group->num_rows && group->column_count == 0)
            return calve_error_set(err, CALVE_CORRUPT, "row group %zu has rows but no columns", g);
        for (size_t i = 0; i < group->column_count; i++) {
            const calve_pq_node *leaf = f->tree.leaves[i];
            calve_status st = check_chunk(f, &group->columns[i], leaf, group->num_rows, err);
            if (st != CALVE_OK) return calve_error_wrap(err, st, "row group %zu, column %s", g, leaf->path);
        }
        if (group->num_rows) splits[f->base.split_count++] = rows;
        f->first_rows[g + 1] = rows += (uint64_t)group->num_rows;
    }
    f->base.splits = splits;
    f->base.row_count = rows;
    return CALVE_OK;
}

static void close_file(calve_datafile *datafile) {
    calve_pq_file *f = (calve_pq_file *)datafile;
    calve_arena_free(&f->arena);
    calve_buf_free(&f->footer_bytes);
    calve_free(f);
}

static const calve_datafile_ops parquet_ops = {.open_reader = calve_pq_reader_open,
                                               .read = calve_pq_reader_read,
                                               .free_reader = calve_pq_reader_free,
                                               .stretch = calve_pq_reader_stretch,
                                               .read_indices = calve_pq_reader_indices,
                                               .announce = calve_pq_reader_announce,
                                               .prune = calve_pq_prune,
                                               .close = close_file};

calve_status calve_parquet_open(calve_datafile **out, calve_file *file, const calve_datafile_options *options,
                                calve_error *err) {
    *out = NULL;
    calve_pq_file *f = CALVE_NEW(calve_pq_file, 1);
    CALVE_TRY(calve_allocated(f, err));
    f->base =
        (calve_datafile){.ops = &parquet_ops, .format = CALVE_PARQUET, .file = file, .options = *options};

    calve_status st;
    CALVE_CHECK(read_footer(f, err));
    CALVE_CHECK(calve_pq_tree_build(&f->tree, &f->arena, &f->footer, options, err));
    CALVE_CHECK(index_row_groups(f, err));
    f->base.schema = f->tree.root.type;
    f->base.refusal = f->tree.refusal;
    *out = &f->base;
done:
    if (st != CALVE_OK) close_file(&f->base);
    return st;
}

size_t calve_pq_file_group(const calve_pq_file *file, uint64_t row) {
    assert(row < file->base.row_count);
    size_t low = 0, high = file->footer.row_group_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(file->first_rows[middle] <= row ? &low : &high) = middle;
    }
    return low;
}

static calve_status read_into_arena(calve_bytes *out, calve_arena *arena, calve_file *file, int64_t offset,
                                    int64_t size, calve_error *err) {
    if (!lies_within((calve_range){(uint64_t)offset, (uint64_t)size}, (calve_range){0, file->size}))
        return calve_error_set(err, CALVE_CORRUPT, "an index or filter lies outside the file");
    uint8_t *bytes = calve_arena_alloc(arena, (size_t)size, 1);
    CALVE_TRY(calve_allocated(bytes, err));
    *out = (calve_bytes){bytes, (size_t)size};
    return calve_file_read(file, bytes, (uint64_t)offset, (size_t)size, err);
}

calve_status calve_pq_file_offset_index(calve_pq_offset_index *out, calve_arena *arena,
                                        const calve_pq_file *file, size_t group, const calve_pq_node *leaf,
                                        calve_error *err) {
    *out = (calve_pq_offset_index){0};
    const calve_pq_chunk *chunk = calve_pq_file_chunk(file, group, leaf);
    int64_t rows = file->footer.row_groups[group].num_rows;
    if (chunk->offset_index_offset <= 0 || chunk->offset_index_length <= 0 || rows == 0) return CALVE_OK;
    calve_bytes bytes = {0};
    calve_pq_offset_index index;
    CALVE_TRY(read_into_arena(&bytes, arena, file->base.file, chunk->offset_index_offset,
                              chunk->offset_index_length, err));
    CALVE_TRY(calve_pq_offset_index_parse(&index, arena, bytes, err));

    calve_range rest = calve_pq_chunk_range(chunk);
    uint64_t end = rest.offset + rest.size;
    for (size_t i = 0; i < index.page_count; i++) {
        const calve_pq_page_location *page = &index.pages[i];
        calve_range range = {(uint64_t)page->offset, (uint64_t)page->compressed_page_size};
        bool in_order = i ? page->first_row_index >= page[-1].first_row_index : page->first_row_index == 0;
        if (!in_order || page->first_row_index > rows || range.size == 0 || !lies_within(range, rest))
            return calve_error_set(err, CALVE_CORRUPT, "the offset index misplaces page %zu", i);
        rest = (calve_range){range.offset + range.size, end - range.offset - range.size};
    }
    *out = index;
    return CALVE_OK;
}

calve_status calve_pq_file_column_index(calve_pq_column_index *out, calve_arena *arena,
                                        const calve_pq_file *file, size_t group, const calve_pq_node *leaf,
                                        calve_error *err) {
    *out = (calve_pq_column_index){0};
    const calve_pq_chunk *chunk = calve_pq_file_chunk(file, group, leaf);
    if (chunk->column_index_offset <= 0 || chunk->column_index_length <= 0) return CALVE_OK;
    calve_bytes bytes = {0};
    CALVE_TRY(read_into_arena(&bytes, arena, file->base.file, chunk->column_index_offset,
                              chunk->column_index_length, err));
    return calve_pq_column_index_parse(out, arena, bytes, err);
}

calve_status calve_pq_file_bloom(calve_bytes *out, calve_arena *arena, const calve_pq_file *file,
                                 size_t group, const calve_pq_node *leaf, calve_error *err) {
    *out = (calve_bytes){0};
    calve_file *stored = file->base.file;
    int64_t offset = calve_pq_file_chunk(file, group, leaf)->meta->bloom_filter_offset;
    if (offset <= 0) return CALVE_OK;

    calve_bytes header = {0};
    int64_t guess = CALVE_MIN((int64_t)stored->size - offset, BLOOM_HEADER_GUESS);
    CALVE_TRY(read_into_arena(&header, arena, stored, offset, guess, err));
    calve_cursor cursor = calve_cursor_of(header);
    int32_t size;
    calve_status st = calve_pq_bloom_header_parse(&size, &cursor, err);
    if (st != CALVE_OK) return st == CALVE_UNSUPPORTED ? CALVE_OK : st;
    return read_into_arena(out, arena, stored, offset + (cursor.pos - header.data), size, err);
}
