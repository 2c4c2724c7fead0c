/* vector.c: one deletion vector's bytes, and the Puffin file around any number of them.
 *
 * A blob is found by its manifest entry alone, as in Java, so reading never looks at the file's footer. */
#include "format/puffin/vector.h"

#include <roaring/roaring.h>

#include "base/mem.h"
#include "column/schema.h"
#include "column/text.h"
#include "format/codec.h"
#include "format/puffin/portable.h"

static const uint8_t file_magic[4] = {'P', 'F', 'A', '1'}, blob_magic[4] = {0xD1, 0xD3, 0x39, 0x64};

enum { LENGTH_BYTES = 4, CHECKSUM_BYTES = 4, COUNT_BYTES = 8, KEY_BYTES = 4 };

/* The most that CRoaring takes for positions below `end` whose containers hold `bytes`. It is charged to the
 * limit, since CRoaring's allocator, where it can be set at all, would be set for the host program too. */
static size_t roaring_weight(uint64_t end, uint64_t bytes) {
    enum { CONTAINER_OVERHEAD = 192, WORKING_BYTES = 32 << 10 };
    return (size_t)(((end >> 16) + 1) * CONTAINER_OVERHEAD + bytes + WORKING_BYTES);
}

static calve_status corrupt(const char *why, calve_error *err) {
    return calve_error_set(err, CALVE_CORRUPT, "%s", why);
}

typedef struct {
    calve_bitset *rows;
    uint64_t base;
} destination;

static bool set_position(uint32_t low, void *context) {
    const destination *to = context;
    calve_bitset_set(to->rows, to->base + low);
    return true;
}

static calve_status read_bitmap(uint64_t *cardinality, destination to, calve_cursor *c, calve_error *err) {
    const uint8_t *start = c->pos;
    calve_roaring_facts facts;
    if (!calve_roaring_check(&facts, c)) return corrupt("its Roaring bitmap is malformed", err);
    if (!facts.cardinality) return CALVE_OK;
    if (to.base + facts.highest >= to.rows->size)
        return calve_error_set(err, CALVE_CORRUPT,
                               "it deletes position %" PRIu64 " of a file with %" PRIu64 " rows",
                               to.base + facts.highest, to.rows->size);
    size_t size = (size_t)(c->pos - start), weight = roaring_weight(facts.highest, size);
    CALVE_TRY(calve_mem_charge(weight, err));
    roaring_bitmap_t *bitmap = roaring_bitmap_portable_deserialize_safe((const char *)start, size);
    calve_status st = calve_allocated(bitmap, err);
    if (bitmap) {
        roaring_iterate(bitmap, set_position, &to);
        roaring_bitmap_free(bitmap);
    }
    calve_mem_refund(weight);
    *cardinality += facts.cardinality;
    return st;
}

static calve_status read_blob(calve_bitset *rows, calve_bytes blob, int64_t cardinality, calve_error *err) {
    if (blob.size < LENGTH_BYTES + sizeof blob_magic + COUNT_BYTES + CHECKSUM_BYTES)
        return corrupt("it is too short", err);
    calve_bytes body = {blob.data + LENGTH_BYTES, blob.size - LENGTH_BYTES - CHECKSUM_BYTES};
    if (calve_load_be32(blob.data) != body.size)
        return corrupt("its length differs from its manifest entry's", err);
    if (memcmp(body.data, blob_magic, sizeof blob_magic) != 0)
        return corrupt("its magic number is wrong", err);
    if (calve_crc32(0, body) != calve_load_be32(body.data + body.size))
        return corrupt("its checksum is wrong", err);

    calve_cursor c = {body.data + sizeof blob_magic + COUNT_BYTES, body.data + body.size};
    uint64_t found = 0, least_key = 0;
    for (uint64_t left = calve_load_le64(body.data + sizeof blob_magic); left > 0; left--) {
        uint32_t key;
        if (!calve_cursor_read(&key, &c, sizeof key) || key < least_key)
            return corrupt("its keys are cut short or out of order", err);
        CALVE_TRY(read_bitmap(&found, (destination){rows, (uint64_t)key << 32}, &c, err));
        least_key = (uint64_t)key + 1;
    }
    if (calve_cursor_left(&c)) return corrupt("bytes follow its last bitmap", err);
    if (found == (uint64_t)cardinality) return CALVE_OK;
    return calve_error_set(err, CALVE_CORRUPT,
                           "it has %" PRIu64 " positions, but its manifest entry says %" PRId64, found,
                           cardinality);
}

calve_status calve_vector_read(calve_bitset *rows, calve_file *file, calve_vector_place place,
                               calve_error *err) {
    calve_buf blob = {0};
    calve_status st =
        calve_file_read_range(&blob, file, (calve_range){(uint64_t)place.offset, (uint64_t)place.size}, err);
    if (st == CALVE_OK)
        st = calve_error_wrap(err, read_blob(rows, calve_buf_view(&blob), place.cardinality, err),
                              "deletion vector at offset %" PRId64 " of %s", place.offset, file->path);
    calve_buf_free(&blob);
    return st;
}

calve_status calve_vector_check_end(calve_file *file, calve_error *err) {
    calve_buf end = {0};
    uint64_t size = CALVE_MIN(file->size, (uint64_t)sizeof file_magic);
    calve_status st = calve_file_read_range(&end, file, (calve_range){file->size - size, size}, err);
    if (st == CALVE_OK &&
        !calve_bytes_equal(calve_buf_view(&end), (calve_bytes){file_magic, sizeof file_magic}))
        st = calve_error_set(err, CALVE_CORRUPT, "%s: it does not end in PFA1, so it is truncated",
                             file->path);
    calve_buf_free(&end);
    return st;
}

struct calve_vector_writer {
    calve_sink *sink;
    calve_buf blob;
    calve_buf listed; /* the JSON of the blobs so far, for the footer */
};

calve_status calve_vector_writer_open(calve_vector_writer **out, calve_sink *sink, calve_error *err) {
    *out = NULL;
    CALVE_TRY(calve_sink_write(sink, (calve_bytes){file_magic, sizeof file_magic}, err));
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_vector_writer, 1), err));
    (*out)->sink = sink;
    return CALVE_OK;
}

/* The positions whose high 32 bits are `key`. */
static calve_status append_bitmap(calve_buf *blob, const calve_bitset *deleted, uint32_t key,
                                  calve_error *err) {
    roaring_bitmap_t *bitmap = roaring_bitmap_create();
    CALVE_TRY(calve_allocated(bitmap, err));
    uint64_t base = (uint64_t)key << 32, end = CALVE_MIN(deleted->size, base + ((uint64_t)1 << 32));
    uint32_t pending[1024];
    size_t count = 0;
    for (uint64_t first = base; first < end; first += 64) {
        for (uint64_t word = deleted->words[first / 64]; word; word &= word - 1)
            pending[count++] = (uint32_t)first + (uint32_t)__builtin_ctzll(word);
        if (count + 64 <= CALVE_COUNT(pending) && first + 64 < end) continue;
        roaring_bitmap_add_many(bitmap, count, pending);
        count = 0;
    }
    roaring_bitmap_run_optimize(bitmap);
    calve_status st = calve_buf_reserve(blob, KEY_BYTES + roaring_bitmap_portable_size_in_bytes(bitmap), err);
    if (st == CALVE_OK) {
        uint8_t *to = blob->data + blob->size;
        calve_store_le32(to, key);
        blob->size += KEY_BYTES + roaring_bitmap_portable_serialize(bitmap, (char *)to + KEY_BYTES);
    }
    roaring_bitmap_free(bitmap);
    return st;
}

static calve_status encode_blob(calve_buf *blob, const calve_bitset *deleted, calve_error *err) {
    CALVE_TRY(calve_buf_resize(blob, LENGTH_BYTES + sizeof blob_magic + COUNT_BYTES, err));
    uint32_t keys = 0;
    uint64_t span = CALVE_MIN(deleted->size, (uint64_t)1 << 32);
    size_t weight = roaring_weight(span, span / 6); /* an array may outgrow a bitmap's 8 KB by a quarter */
    calve_status st = CALVE_OK;
    CALVE_TRY(calve_mem_charge(weight, err));
    while (st == CALVE_OK &&
           calve_bitset_next(deleted, CALVE_MIN((uint64_t)keys << 32, deleted->size), true) < deleted->size)
        st = append_bitmap(blob, deleted, keys++, err);
    calve_mem_refund(weight);
    CALVE_TRY(st);
    if (blob->size > INT32_MAX - CHECKSUM_BYTES)
        return calve_error_set(err, CALVE_UNSUPPORTED, "a deletion vector would exceed 2 GB");
    CALVE_TRY(calve_buf_fill(blob, 0, CHECKSUM_BYTES, err));
    calve_bytes body = {blob->data + LENGTH_BYTES, blob->size - LENGTH_BYTES - CHECKSUM_BYTES};
    calve_store_be32(blob->data, (uint32_t)body.size);
    memcpy(blob->data + LENGTH_BYTES, blob_magic, sizeof blob_magic);
    calve_store_le64(blob->data + LENGTH_BYTES + sizeof blob_magic, keys);
    calve_store_be32(blob->data + blob->size - CHECKSUM_BYTES, calve_crc32(0, body));
    return CALVE_OK;
}

calve_status calve_vector_writer_add(calve_vector_place *out, calve_vector_writer *writer,
                                     const char *data_file, const calve_bitset *deleted, calve_error *err) {
    CALVE_TRY(encode_blob(&writer->blob, deleted, err));
    *out = (calve_vector_place){(int64_t)writer->sink->size, (int64_t)writer->blob.size,
                                (int64_t)calve_bitset_count(deleted)};
    CALVE_TRY(calve_buf_printf(&writer->listed, err,
                               "%s{\"type\":\"deletion-vector-v1\",\"fields\":[%d],\"snapshot-id\":-1,"
                               "\"sequence-number\":-1,\"offset\":%" PRId64 ",\"length\":%" PRId64 ","
                               "\"properties\":{\"cardinality\":\"%" PRId64 "\",\"referenced-data-file\":",
                               writer->listed.size ? "," : "", CALVE_ID_POS, out->offset, out->size,
                               out->cardinality));
    CALVE_TRY(calve_json_quote(&writer->listed, calve_bytes_of(data_file), err));
    CALVE_TRY(calve_buf_append_text(&writer->listed, "}}", err));
    return calve_sink_write(writer->sink, calve_buf_view(&writer->blob), err);
}

calve_status calve_vector_writer_finish(calve_vector_writer *writer, calve_error *err) {
    calve_buf *footer = &writer->blob;
    calve_buf_clear(footer);
    CALVE_TRY(calve_buf_append(footer, file_magic, sizeof file_magic, err));
    CALVE_TRY(calve_buf_printf(footer, err,
                               "{\"blobs\":[%s],\"properties\":{\"created-by\":\"Calve " CALVE_VERSION "\"}}",
                               calve_buf_text(&writer->listed)));
    const uint32_t size_and_flags[] = {(uint32_t)(footer->size - sizeof file_magic), 0};
    CALVE_TRY(calve_buf_append(footer, size_and_flags, sizeof size_and_flags, err));
    CALVE_TRY(calve_buf_append(footer, file_magic, sizeof file_magic, err));
    CALVE_TRY(calve_sink_write(writer->sink, calve_buf_view(footer), err));
    return calve_sink_finish(writer->sink, err);
}

void calve_vector_writer_free(calve_vector_writer *writer) {
    if (!writer) return;
    calve_buf_free(&writer->blob);
    calve_buf_free(&writer->listed);
    calve_free(writer);
}
