/* container.c: see container.h. Opening checks every marker, so a file cut inside a block is refused at once.
 */
#include "format/avro/container.h"

#include "format/avro/decode.h"

enum { FIRST_READ = 16 << 10, MAX_HEADER_BYTES = 64 << 20, MAX_BLOCK_BYTES = 1 << 30 };
enum { MAX_HEADER_KEYS = 10000, MAX_VARINT = 10 };
enum { MAX_DEFLATE_RATIO = 1032, MAX_ZSTD_RATIO = 32768 }; /* snappy's is below both */

static const struct {
    const char *name;
    calve_codec codec;
} codecs[] = {{"null", CALVE_CODEC_NONE},
              {"deflate", CALVE_CODEC_DEFLATE},
              {"snappy", CALVE_CODEC_SNAPPY},
              {"zstandard", CALVE_CODEC_ZSTD}};

const char *calve_avro_codec_name(calve_codec codec) {
    for (size_t i = 0; i < CALVE_COUNT(codecs); i++)
        if (codecs[i].codec == codec) return codecs[i].name;
    return NULL;
}

static calve_status find_codec(calve_codec *out, const char *name, calve_error *err) {
    for (size_t i = 0; i < CALVE_COUNT(codecs); i++) {
        *out = codecs[i].codec;
        if (strcmp(codecs[i].name, name) == 0) return CALVE_OK;
    }
    return calve_error_set(err, CALVE_UNSUPPORTED, "the Avro codec \"%s\" is not supported", name);
}

static calve_avro_node metadata_pair[] = {{.kind = CALVE_AVRO_STRING}, {.kind = CALVE_AVRO_BYTES}};
static const calve_avro_node metadata_map = {.kind = CALVE_AVRO_MAP, .count = 2, .children = metadata_pair};

/* The header does not state its size, so read more until it is all there. */
static calve_status fetch_header(calve_buf *head, calve_file *file, calve_error *err) {
    for (uint64_t size = FIRST_READ;; size *= 4) {
        CALVE_TRY(calve_file_read_range(head, file, (calve_range){0, CALVE_MIN(size, file->size)}, err));
        if (head->size < 4 || memcmp(head->data, "Obj\1", 4) != 0)
            return calve_error_set(err, CALVE_CORRUPT, file->size ? "it is not an Avro file" : "it is empty");
        calve_cursor c = {head->data + 4, head->data + head->size};
        if (calve_avro_skip(&c, &metadata_map) && calve_cursor_left(&c) >= CALVE_AVRO_SYNC_BYTES) {
            head->size = (size_t)(c.pos - head->data) + CALVE_AVRO_SYNC_BYTES;
            return CALVE_OK;
        }
        if (size >= file->size)
            return calve_error_set(err, CALVE_CORRUPT, "its Avro header is cut short or malformed");
        if (size >= MAX_HEADER_BYTES)
            return calve_error_set(err, CALVE_CORRUPT,
                                   "its Avro header is malformed, or over the limit of %d MB",
                                   MAX_HEADER_BYTES >> 20);
    }
}

/* `head` has passed fetch_header(). */
static calve_status parse_header(calve_avro_file *avro, calve_arena *arena, calve_bytes head,
                                 calve_avro_known *known, calve_error *err) {
    calve_cursor c = {head.data + 4, head.data + head.size};
    calve_bytes key, value;
    for (size_t count, keys = 0; calve_avro_get_run(&count, &c, &metadata_map) && count > 0;) {
        if ((keys += count) > MAX_HEADER_KEYS)
            return calve_error_set(err, CALVE_UNSUPPORTED, "its Avro header has more than %d keys",
                                   MAX_HEADER_KEYS);
        while (count-- > 0 && calve_avro_get_bytes(&key, &c) && calve_avro_get_bytes(&value, &c)) {
            const char *key_text = calve_arena_text(arena, key), *value_text = calve_arena_text(arena, value);
            if (!key_text || !value_text) return calve_error_nomem(err);
            CALVE_TRY(calve_props_set(&avro->metadata, arena, key_text, value_text, err));
        }
    }
    memcpy(avro->sync, c.end - CALVE_AVRO_SYNC_BYTES, CALVE_AVRO_SYNC_BYTES);
    CALVE_TRY(find_codec(&avro->codec, calve_props_get(&avro->metadata, "avro.codec", "null"), err));
    const char *schema = calve_props_get(&avro->metadata, "avro.schema", NULL);
    if (!schema) return calve_error_set(err, CALVE_CORRUPT, "its Avro header has no schema");
    return calve_avro_known_parse(&avro->root, known, arena, calve_bytes_of(schema), err);
}

/* Checks the marker at `offset`, and reads the frame after it. Past the last marker `*more` is false. */
static calve_status read_frame(calve_avro_block *block, bool *more, const calve_avro_file *avro,
                               uint64_t offset, calve_error *err) {
    uint8_t frame[CALVE_AVRO_SYNC_BYTES + 2 * MAX_VARINT];
    uint64_t left = avro->file->size - offset;
    size_t size = CALVE_MIN(left, sizeof frame);
    CALVE_TRY(calve_file_read(avro->file, frame, offset, size, err));
    if (memcmp(frame, avro->sync, CALVE_AVRO_SYNC_BYTES) != 0)
        return calve_error_set(err, CALVE_CORRUPT, "the sync marker at offset %" PRIu64 " is wrong", offset);
    *more = left > CALVE_AVRO_SYNC_BYTES;
    if (!*more) return CALVE_OK;

    calve_cursor c = {frame + CALVE_AVRO_SYNC_BYTES, frame + size};
    int64_t rows = -1, bytes = -1;
    bool whole = calve_cursor_zigzag(&rows, &c) && calve_cursor_zigzag(&bytes, &c);
    uint64_t used = (uint64_t)(c.pos - frame);
    if (!whole || bytes < 0 || (uint64_t)bytes + CALVE_AVRO_SYNC_BYTES > left - used)
        return calve_error_set(err, CALVE_CORRUPT, "the block at offset %" PRIu64 " is cut short", offset);
    /* A record takes a byte at least, which bounds what a count can make us allocate. */
    int64_t most = MAX_BLOCK_BYTES;
    int ratio = avro->codec == CALVE_CODEC_NONE   ? 1
                : avro->codec == CALVE_CODEC_ZSTD ? MAX_ZSTD_RATIO
                                                  : MAX_DEFLATE_RATIO;
    if (!avro->root->is_empty && bytes < most) most = CALVE_MIN(most, bytes * ratio);
    if (rows < 0 || rows > most)
        return calve_error_set(err, CALVE_CORRUPT,
                               "the block at offset %" PRIu64 " claims %" PRId64 " records", offset, rows);
    *block = (calve_avro_block){{offset + used, (uint64_t)bytes}, avro->row_count, (uint64_t)rows};
    return CALVE_OK;
}

calve_status calve_avro_file_open(calve_avro_file *out, calve_arena *arena, calve_file *file,
                                  calve_avro_known *known, calve_error *err) {
    *out = (calve_avro_file){.file = file};
    calve_buf head = {0};
    CALVE_VEC(calve_avro_block) blocks = {0};
    calve_status st;
    CALVE_CHECK(fetch_header(&head, file, err));
    CALVE_CHECK(parse_header(out, arena, calve_buf_view(&head), known, err));
    for (uint64_t marker = head.size - CALVE_AVRO_SYNC_BYTES;;) {
        calve_avro_block block = {0};
        bool more = false;
        CALVE_CHECK(read_frame(&block, &more, out, marker, err));
        if (!more) break;
        if (block.row_count) CALVE_CHECK(CALVE_VEC_PUSH(&blocks, block, err));
        out->row_count += block.row_count;
        marker = block.range.offset + block.range.size;
    }
    out->block_count = blocks.count;
    st = calve_allocated(
        out->blocks = calve_arena_copy(arena, blocks.items, blocks.count * sizeof *blocks.items), err);
done:
    CALVE_VEC_FREE(&blocks);
    calve_buf_free(&head);
    return st;
}

static calve_status unpack(calve_buf *plain, calve_codec codec, calve_bytes packed, calve_error *err) {
    calve_buf_clear(plain);
    if (codec != CALVE_CODEC_SNAPPY)
        return calve_decompress_unsized(plain, MAX_BLOCK_BYTES, codec, packed, err);
    if (packed.size < 4) return calve_error_set(err, CALVE_CORRUPT, "it has no checksum");
    packed.size -= 4;
    CALVE_TRY(calve_decompress_unsized(plain, MAX_BLOCK_BYTES, codec, packed, err));
    if (calve_crc32(0, calve_buf_view(plain)) == calve_load_be32(packed.data + packed.size)) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "its checksum is wrong");
}

calve_status calve_avro_load_block(calve_cursor *out, calve_avro_scratch *scratch,
                                   const calve_avro_file *avro, size_t index, calve_error *err) {
    CALVE_TRY(calve_file_read_range(&scratch->packed, avro->file, avro->blocks[index].range, err));
    calve_bytes bytes = calve_buf_view(&scratch->packed);
    if (avro->codec != CALVE_CODEC_NONE) {
        CALVE_TRY(
            calve_error_wrap(err, unpack(&scratch->plain, avro->codec, bytes, err), "block %zu", index));
        bytes = calve_buf_view(&scratch->plain);
    }
    *out = calve_cursor_of(bytes);
    return CALVE_OK;
}

calve_status calve_avro_end_block(const calve_cursor *c, calve_error *err) {
    if (!calve_cursor_left(c)) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT, "%zu bytes follow the last record of a block",
                           calve_cursor_left(c));
}

void calve_avro_scratch_free(calve_avro_scratch *scratch) {
    calve_buf_free(&scratch->packed);
    calve_buf_free(&scratch->plain);
}

calve_status calve_avro_each_record(const calve_avro_file *avro, calve_avro_record_fn visit, void *context,
                                    calve_error *err) {
    calve_avro_scratch scratch = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < avro->block_count; i++) {
        calve_cursor c;
        CALVE_CHECK(calve_avro_load_block(&c, &scratch, avro, i, err));
        const calve_avro_block *block = &avro->blocks[i];
        for (uint64_t row = block->first_row; row < block->first_row + block->row_count; row++)
            CALVE_CHECK(calve_error_wrap(err, visit(context, &c, err), "record %" PRIu64, row));
        CALVE_CHECK(calve_avro_end_block(&c, err));
    }
done:
    calve_avro_scratch_free(&scratch);
    return st;
}
