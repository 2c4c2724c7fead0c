/* input.c: unpacks and recodes a text file. Each step that has work to do writes a temporary file, so memory
 * does not grow with the input, and the passes that follow can run in parallel. */
#include "format/text/input.h"

#include <errno.h>
#include <iconv.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/cursor.h"
#include "base/mem.h"
#include "column/scalar.h"
#include "storage/path.h"

enum { BLOCK = 1 << 17, REMOTE_BLOCK = 1 << 23, LONGEST_CHARACTER = 4 };

void calve_text_input_close(calve_text_input *input) {
    calve_file_close(input->file);
    calve_spill_close(input->copy);
    input->file = NULL;
    input->copy = NULL;
}

calve_status calve_text_input_read(calve_buf *out, const calve_text_input *input, uint64_t start,
                                   uint64_t end, calve_error *err) {
    CALVE_TRY(calve_buf_resize(out, (size_t)(end - start), err));
    CALVE_TRY(calve_file_read(input->file, out->data, start, out->size, err));
    memset(out->data + out->size, 0, CALVE_BUF_SLACK);
    out->data[out->size] = '\n';
    return CALVE_OK;
}

uint64_t calve_text_line(const calve_text_input *input, uint64_t offset) {
    uint8_t block[1 << 14];
    uint64_t feeds = 0, returns = 0;
    calve_error ignored;
    offset = CALVE_MIN(offset, input->file->size);
    for (uint64_t at = 0; at < offset; at += sizeof block) {
        size_t size = (size_t)CALVE_MIN(offset - at, sizeof block);
        if (calve_file_read(input->file, block, at, size, &ignored) != CALVE_OK) break;
        for (size_t i = 0; i < size; i++) {
            feeds += block[i] == '\n';
            returns += block[i] == '\r';
        }
    }
    return 1 + (feeds ? feeds : returns);
}

calve_status calve_text_blame(calve_error *err, calve_status status, const calve_text_input *input,
                              uint64_t offset, const char *column) {
    if (status == CALVE_OK) return status;
    uint64_t line = calve_text_line(input, offset);
    return column ? calve_error_wrap(err, status, "line %" PRIu64 ", column '%s'", line, column)
                  : calve_error_wrap(err, status, "line %" PRIu64, line);
}

/* One pass from the input's file to a new one. */
typedef struct {
    calve_text_input *input;
    const calve_env *env;
    const char *encoding;
    calve_spill *to;
    calve_buf in, out;
} pass;

static calve_status read_block(pass *p, uint64_t at, size_t size, calve_error *err) {
    CALVE_TRY(calve_env_check(p->env, err));
    return calve_text_input_read(&p->in, p->input, at, CALVE_MIN(at + size, p->input->file->size), err);
}

static calve_status fetch(pass *p, calve_error *err) {
    for (uint64_t at = 0; at < p->input->file->size; at += p->in.size) {
        CALVE_TRY(read_block(p, at, CALVE_MAX(CALVE_MIN(calve_mem_share(), REMOTE_BLOCK), BLOCK), err));
        CALVE_TRY(calve_spill_append(p->to, calve_buf_view(&p->in), err));
    }
    return CALVE_OK;
}

static void *zlib_allocate(void *self, unsigned count, unsigned size) {
    (void)self;
    return calve_calloc(count, size);
}

static void zlib_release(void *self, void *block) {
    (void)self;
    calve_free(block);
}

/* Members may follow one another, as cat and bgzip leave them. */
static calve_status gunzip(pass *p, calve_error *err) {
    enum { GZIP_WRAPPER = 16 };
    z_stream z = {.zalloc = zlib_allocate, .zfree = zlib_release};
    if (inflateInit2(&z, MAX_WBITS + GZIP_WRAPPER) != Z_OK) return calve_error_nomem(err);
    calve_status st = CALVE_OK;
    int result = Z_OK;
    for (uint64_t at = 0; result != Z_STREAM_END || z.avail_in || at < p->input->file->size;) {
        if (result == Z_STREAM_END) inflateReset(&z);
        if (!z.avail_in) {
            CALVE_CHECK(read_block(p, at, BLOCK, err));
            at += p->in.size;
            z.next_in = p->in.data;
            z.avail_in = (unsigned)p->in.size;
        }
        z.next_out = p->out.data;
        z.avail_out = BLOCK;
        result = inflate(&z, Z_NO_FLUSH);
        if (result == Z_MEM_ERROR) CALVE_CHECK(calve_error_nomem(err));
        if (result != Z_OK && result != Z_STREAM_END)
            CALVE_CHECK(calve_error_set(err, CALVE_CORRUPT, "its gzip data is damaged: %s",
                                        z.msg ? z.msg : "it is cut short"));
        CALVE_CHECK(calve_spill_append(p->to, (calve_bytes){p->out.data, BLOCK - z.avail_out}, err));
    }
done:
    inflateEnd(&z);
    return st;
}

static calve_status refuse_recoding(pass *p, calve_error *err) {
    calve_text_input so_far = {0};
    CALVE_TRY(calve_spill_as_file(&so_far.file, p->to, p->input->name, err));
    calve_error_set(err, CALVE_INVALID, "the text is not %s; name its encoding with --encoding", p->encoding);
    calve_text_blame(err, CALVE_INVALID, &so_far, UINT64_MAX, NULL);
    calve_text_input_close(&so_far);
    return CALVE_INVALID;
}

static calve_status recode(pass *p, calve_error *err) {
    iconv_t converter = iconv_open("UTF-8", p->encoding);
    if ((intptr_t)converter == -1)
        return calve_error_set(err, CALVE_USAGE, "--encoding: this system does not know '%s'", p->encoding);
    calve_status st = CALVE_OK;
    for (uint64_t at = 0; at < p->input->file->size;) {
        CALVE_CHECK(read_block(p, at, BLOCK / LONGEST_CHARACTER, err));
        char *from = (char *)p->in.data, *to = (char *)p->out.data;
        size_t left = p->in.size, room = BLOCK;
        /* A character that a block cuts in two starts the next block. Only a bad one makes no progress. */
        iconv(converter, &from, &left, &to, &room);
        at += p->in.size - left;
        if (at == p->input->file->size) iconv(converter, NULL, NULL, &to, &room);
        CALVE_CHECK(calve_spill_append(p->to, (calve_bytes){p->out.data, BLOCK - room}, err));
        if (left == p->in.size) CALVE_CHECK(refuse_recoding(p, err));
    }
done:
    iconv_close(converter);
    return st;
}

static calve_status rewrite(calve_text_input *input, const calve_env *env,
                            calve_status (*step)(pass *, calve_error *), const char *encoding,
                            calve_error *err) {
    pass p = {input, env, encoding};
    calve_status st;
    CALVE_CHECK(calve_spill_open(&p.to, env, err));
    CALVE_CHECK(calve_buf_resize(&p.out, BLOCK, err));
    CALVE_CHECK(step(&p, err));
    calve_text_input_close(input);
    input->copy = p.to;
    p.to = NULL;
    st = calve_spill_as_file(&input->file, input->copy, input->name, err);
done:
    calve_spill_close(p.to);
    calve_buf_free(&p.in);
    calve_buf_free(&p.out);
    return st;
}

/* Offsets of the first byte of each kind, or UINT64_MAX. */
typedef struct {
    uint64_t nul, invalid, multibyte;
    calve_buf block;
} census;

typedef struct {
    const calve_text_input *input;
    census *slots;
} census_job;

static bool is_plain_ascii(calve_bytes bytes) {
    uint64_t high = 0;
    for (size_t i = 0; i < bytes.size; i += 8) high |= calve_load_le64(bytes.data + i);
    return !(high & UINT64_C(0x8080808080808080));
}

/* Each block starts a little early, to fall in step with the characters. */
static calve_status count_block(void *context, size_t index, unsigned slot, calve_error *err) {
    const census_job *job = context;
    census *c = &job->slots[slot];
    uint64_t own = (uint64_t)index * BLOCK, start = index ? own - LONGEST_CHARACTER : 0;
    uint64_t size = job->input->file->size, end = CALVE_MIN(own + BLOCK, size);
    CALVE_TRY(
        calve_text_input_read(&c->block, job->input, start, CALVE_MIN(end + LONGEST_CHARACTER, size), err));
    const uint8_t *bytes = c->block.data, *nul = memchr(bytes, 0, c->block.size);
    if (nul) c->nul = CALVE_MIN(c->nul, start + (uint64_t)(nul - bytes));
    if (is_plain_ascii(calve_buf_view(&c->block))) return CALVE_OK;
    for (size_t i = 0, length; start + i < end; i += length) {
        uint32_t point;
        length = 1;
        if (bytes[i] < 0x80) continue;
        length = calve_utf8_load(&point, (calve_bytes){bytes + i, c->block.size - i});
        uint64_t *first = length == 1 ? &c->invalid : &c->multibyte;
        if (start + i >= own) *first = CALVE_MIN(*first, start + i);
    }
    return CALVE_OK;
}

static calve_status take_census(census *out, const calve_text_input *input, const calve_env *env,
                                calve_error *err) {
    unsigned slots = calve_pool_slots(env->pool);
    census_job job = {input, CALVE_NEW(census, slots)};
    *out = (census){UINT64_MAX, UINT64_MAX, UINT64_MAX};
    CALVE_TRY(calve_allocated(job.slots, err));
    for (unsigned i = 0; i < slots; i++) job.slots[i] = *out;
    size_t blocks = (size_t)((input->file->size + BLOCK - 1) / BLOCK);
    calve_status st = calve_env_run(env, NULL, blocks, count_block, &job, err);
    for (unsigned i = 0; i < slots; i++) {
        out->nul = CALVE_MIN(out->nul, job.slots[i].nul);
        out->invalid = CALVE_MIN(out->invalid, job.slots[i].invalid);
        out->multibyte = CALVE_MIN(out->multibyte, job.slots[i].multibyte);
        calve_buf_free(&job.slots[i].block);
    }
    calve_free(job.slots);
    return st;
}

typedef struct {
    const char *magic;
    size_t size;
    const char *meaning;
} signature;

typedef struct {
    uint8_t bytes[64];
    size_t size;
} file_head;

static calve_status read_head(file_head *out, const calve_text_input *input, calve_error *err) {
    *out = (file_head){.size = (size_t)CALVE_MIN(input->file->size, sizeof out->bytes)};
    return calve_file_read(input->file, out->bytes, 0, out->size, err);
}

static const char *recognise(const file_head *head, const signature *signatures, size_t count) {
    for (const signature *s = signatures; s < signatures + count; s++)
        if (head->size >= s->size && memcmp(head->bytes, s->magic, s->size) == 0) return s->meaning;
    return NULL;
}

static const signature NOT_TEXT[] = {
    {"PK\3\4", 4, "a zip archive or a workbook: unpack it, or save it as CSV"},
    {"\xD0\xCF\x11\xE0", 4, "an Excel workbook: save it as CSV"},
    {"\x28\xB5\x2F\xFD", 4, "compressed with zstd: pipe it through zstd -dc"},
    {"\xFD\x37zXZ", 5, "compressed with xz: pipe it through xz -dc"},
    {"BZh91AY", 7, "compressed with bzip2: pipe it through bzip2 -dc"},
    {"PAR1\x15", 5, "a Parquet file, which cannot be read gzipped or as text"}};

static const signature ORDER_MARKS[] = {{"\xEF\xBB\xBF", 3, "UTF-8"},
                                        {"\xFF\xFE\0\0", 4, "UTF-32LE"},
                                        {"\0\0\xFE\xFF", 4, "UTF-32BE"},
                                        {"\xFF\xFE", 2, "UTF-16LE"},
                                        {"\xFE\xFF", 2, "UTF-16BE"}};

/* Without a mark, UTF-16 shows in the zero that it puts beside each ASCII letter. */
static const char *unmarked_utf16(const file_head *head) {
    size_t zeros[2] = {0};
    for (size_t i = 0; i < head->size; i++) zeros[i % 2] += !head->bytes[i];
    if (zeros[1] > head->size / 4 && !zeros[0]) return "UTF-16LE";
    return zeros[0] > head->size / 4 && !zeros[1] ? "UTF-16BE" : NULL;
}

static bool is_utf8(const char *encoding) {
    return strcasecmp(encoding, "utf-8") == 0 || strcasecmp(encoding, "utf8") == 0;
}

static calve_status make_utf8(calve_text_input *input, const calve_env *env, const char *encoding,
                              calve_error *err) {
    if (encoding && !is_utf8(encoding)) return rewrite(input, env, recode, encoding, err);
    census found;
    CALVE_TRY(take_census(&found, input, env, err));
    if (found.nul != UINT64_MAX && !encoding) {
        calve_error_set(err, CALVE_INVALID,
                        "it holds a zero byte; if it is text, name its encoding with --encoding");
        return calve_text_blame(err, CALVE_INVALID, input, found.nul, NULL);
    }
    if (found.invalid == UINT64_MAX) return CALVE_OK;
    if (encoding || found.multibyte != UINT64_MAX) {
        calve_error_set(err, CALVE_INVALID, "the text is not UTF-8%s; name its encoding with --encoding",
                        encoding ? "" : ", though other parts of the file are");
        return calve_text_blame(err, CALVE_INVALID, input, found.invalid, NULL);
    }
    calve_env_warn(env,
                   "%s: line %" PRIu64
                   " is not UTF-8, so the file is read as Windows-1252; --encoding names another",
                   input->name, calve_text_line(input, found.invalid));
    return rewrite(input, env, recode, "WINDOWS-1252", err);
}

calve_status calve_text_input_prepare(calve_text_input *input, const calve_env *env, const char *encoding,
                                      calve_error *err) {
    enum { DOS_END_OF_FILE = 0x1A };
    file_head head;
    if (!calve_path_local(input->name)) CALVE_TRY(rewrite(input, env, fetch, NULL, err));
    CALVE_TRY(read_head(&head, input, err));
    if (head.bytes[0] == 0x1F && head.bytes[1] == 0x8B) {
        CALVE_TRY(rewrite(input, env, gunzip, NULL, err));
        CALVE_TRY(read_head(&head, input, err));
    }
    const char *other = recognise(&head, NOT_TEXT, CALVE_COUNT(NOT_TEXT));
    if (other) return calve_error_set(err, CALVE_UNSUPPORTED, "it is %s", other);
    if (!encoding) encoding = recognise(&head, ORDER_MARKS, CALVE_COUNT(ORDER_MARKS));
    CALVE_TRY(make_utf8(input, env, encoding ? encoding : unmarked_utf16(&head), err));

    CALVE_TRY(read_head(&head, input, err));
    while (input->start + 3 <= head.size && memcmp(head.bytes + input->start, ORDER_MARKS[0].magic, 3) == 0)
        input->start += 3;
    input->end = input->file->size;
    uint8_t last = 0;
    if (input->end) CALVE_TRY(calve_file_read(input->file, &last, input->end - 1, 1, err));
    input->end -= last == DOS_END_OF_FILE;
    return CALVE_OK;
}
