/* stream.c: cuts a text file into chunks of whole records, surveys them all, then turns each into a batch.
 *
 * Only the cutting is sequential, and it looks at little but quotes. Memory is a few chunks for each thread.
 */
#include "base/vec.h"
#include "column/schema.h"
#include "format/text/syntax.h"

enum { SMALLEST_CHUNK = 1 << 14, LARGEST_CHUNK = 1 << 20, LONGEST_RECORD = 1 << 28 };

typedef struct {
    calve_text_chunk chunk;
    calve_column batch;
} worker;

typedef struct {
    calve_rows base;
    calve_text_file file;
    const calve_text_syntax *syntax;
    const char *option_hint;
    CALVE_VEC(uint64_t) cuts; /* chunk i lies between cuts i and i + 1 */

    worker *workers; /* one for each slot or, when rows are read in order, for each chunk of a wave */
    size_t worker_count;
    size_t wave_start, wave_size, handed_out;

    calve_batch_fn consume;
    void *consumer;
} stream;

static size_t chunk_count(const stream *s) {
    return s->cuts.count - 1;
}

static calve_status name_file(const stream *s, calve_status st, calve_error *err) {
    if (st != CALVE_OK && s->option_hint && strstr(err->message, " --"))
        calve_error_append(err, " (%s)", s->option_hint);
    return calve_error_wrap(err, st, "%s", s->file.input.name);
}

static calve_status cut_chunks(stream *s, calve_error *err) {
    enum { GROWTH_IN_MEMORY = 8 };
    const calve_text_file *file = &s->file;
    calve_buf *window = &s->workers[0].chunk.bytes;
    size_t share = calve_mem_share() / s->worker_count / GROWTH_IN_MEMORY;
    size_t usual = CALVE_MAX(CALVE_MIN(share, LARGEST_CHUNK), SMALLEST_CHUNK), size = usual;
    uint64_t at = file->start;
    CALVE_TRY(CALVE_VEC_PUSH(&s->cuts, at, err));
    while (file->end - at > size) {
        CALVE_TRY(calve_env_check(file->env, err));
        calve_status st = size > LONGEST_RECORD
                              ? calve_error_set(err, CALVE_INVALID, "it is over 256 MB long")
                              : calve_text_input_read(window, &file->input, at, at + size, err);
        if (st != CALVE_OK && size > usual) {
            calve_error_wrap(err, st, "a row does not end, as if a quote were never closed");
            return calve_text_blame(err, st, &file->input, at, NULL);
        }
        CALVE_TRY(st);
        size_t whole = s->syntax->cut(file, calve_buf_view(window));
        size = whole ? usual : 2 * size;
        at += whole;
        if (whole) CALVE_TRY(CALVE_VEC_PUSH(&s->cuts, at, err));
    }
    return at < file->end ? CALVE_VEC_PUSH(&s->cuts, file->end, err) : CALVE_OK;
}

static calve_status load(calve_text_chunk *chunk, const stream *s, size_t index, calve_error *err) {
    chunk->offset = s->cuts.items[index];
    return calve_text_input_read(&chunk->bytes, &s->file.input, chunk->offset, s->cuts.items[index + 1], err);
}

static calve_status survey_chunk(void *context, size_t index, unsigned slot, calve_error *err) {
    stream *s = context;
    CALVE_TRY(load(&s->workers[slot].chunk, s, index, err));
    return s->syntax->survey(&s->file, &s->workers[slot].chunk, slot, err);
}

static calve_status read_chunk(worker *w, const stream *s, size_t index, calve_error *err) {
    if (!w->batch.type) CALVE_TRY(calve_column_init(&w->batch, s->base.schema, err));
    calve_column_clear(&w->batch);
    CALVE_TRY(load(&w->chunk, s, index, err));
    return name_file(s, s->syntax->read(&w->batch, &s->file, &w->chunk, err), err);
}

static calve_status read_in_wave(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    stream *s = context;
    return read_chunk(&s->workers[index], s, s->wave_start + index, err);
}

static calve_status next(calve_column **batch, calve_rows *rows, calve_error *err) {
    stream *s = (stream *)rows;
    for (;;) {
        while (s->handed_out < s->wave_size)
            if ((*batch = &s->workers[s->handed_out++].batch)->length) return CALVE_OK;
        *batch = NULL;
        s->wave_start += s->wave_size;
        s->wave_size = s->handed_out = 0;
        size_t size = CALVE_MIN(s->worker_count, chunk_count(s) - s->wave_start);
        if (!size) return CALVE_OK;
        CALVE_TRY(calve_env_run(s->file.env, NULL, size, read_in_wave, s, err));
        s->wave_size = size;
    }
}

static calve_status read_and_consume(void *context, size_t index, unsigned slot, calve_error *err) {
    stream *s = context;
    worker *w = &s->workers[slot];
    CALVE_TRY(read_chunk(w, s, index, err));
    return w->batch.length ? s->consume(s->consumer, &w->batch, slot, err) : CALVE_OK;
}

static calve_status each(calve_rows *rows, calve_batch_fn consume, void *context, calve_error *err) {
    stream *s = (stream *)rows;
    s->consume = consume;
    s->consumer = context;
    return calve_env_run(s->file.env, "reading", chunk_count(s), read_and_consume, s, err);
}

static void free_stream(calve_rows *rows) {
    stream *s = (stream *)rows;
    for (size_t i = 0; s->workers && i < s->worker_count; i++) {
        calve_text_chunk *chunk = &s->workers[i].chunk;
        calve_buf_free(&chunk->bytes);
        for (size_t j = 0; j < CALVE_COUNT(chunk->scratch); j++) calve_buf_free(&chunk->scratch[j]);
        calve_column_free(&s->workers[i].batch);
    }
    CALVE_VEC_FREE(&s->cuts);
    calve_text_input_close(&s->file.input);
    calve_arena_free(&s->file.arena);
    calve_free(s);
}

static calve_status choose_syntax(stream *s, calve_error *err) {
    enum { PEEK = 4096 };
    calve_text_file *file = &s->file;
    if (file->format == CALVE_TEXT_ANY && !file->settings.csv_option) {
        calve_buf *head = &s->workers[0].chunk.bytes;
        CALVE_TRY(calve_text_input_read(head, &file->input, file->start,
                                        CALVE_MIN(file->start + PEEK, file->end), err));
        const char *text = (const char *)head->data;
        text += strspn(text, " \t\r\n");
        if (*text == '[') text += 1 + strspn(text + 1, " \t\r\n");
        if (*text == '{' || *text == ']') file->format = CALVE_TEXT_JSON;
    }
    s->syntax = file->format == CALVE_TEXT_JSON ? &calve_json_syntax : &calve_csv_syntax;
    if (file->format != CALVE_TEXT_JSON || !file->settings.csv_option) return CALVE_OK;
    return calve_error_set(err, CALVE_USAGE, "--%s is for CSV, and this is JSON", file->settings.csv_option);
}

static calve_status settle(stream *s, calve_error *err) {
    calve_text_file *file = &s->file;
    const calve_type *columns, *given = file->settings.types;
    CALVE_TRY(s->syntax->settle(&columns, file, err));
    /* JSON Lines with no rows is empty. CSV would still have a header, so this is more likely a failed
     * export. */
    bool may_be_empty = file->format == CALVE_TEXT_ANY || file->format == CALVE_TEXT_JSON;
    if (!columns->field_count) {
        if (!may_be_empty || !file->settings.expected->field_count)
            return calve_error_set(err, CALVE_INVALID, "it is empty, so it has no columns");
        calve_env_warn(file->env, "%s is empty", file->input.name);
        columns = file->settings.expected;
    }
    for (size_t i = 0; i < given->field_count; i++)
        if (!calve_text_match(columns, calve_bytes_of(given->fields[i].name)))
            return calve_error_set(err, CALVE_USAGE, "--types names '%s', which is not one of its columns",
                                   given->fields[i].name);
    int32_t last_id = 0;
    return calve_schema_assign_ids(&s->base.schema, &file->arena, columns, &last_id, err);
}

static calve_status prepare(stream *s, calve_error *err) {
    calve_text_file *file = &s->file;
    s->worker_count = 2 * (size_t)calve_pool_slots(file->env->pool);
    CALVE_TRY(calve_allocated(s->workers = CALVE_ARENA_NEW(&file->arena, worker, s->worker_count), err));
    CALVE_TRY(calve_text_input_prepare(&file->input, file->env, file->settings.encoding, err));
    file->start = file->input.start;
    file->end = file->input.end;
    CALVE_TRY(choose_syntax(s, err));
    CALVE_TRY(s->syntax->begin(file, err));
    CALVE_TRY(cut_chunks(s, err));
    CALVE_TRY(calve_env_run(file->env, "finding types", chunk_count(s), survey_chunk, s, err));
    return settle(s, err);
}

calve_status calve_text_open(calve_rows **out, calve_file *file, const calve_env *env,
                             const calve_text_request *request, calve_error *err) {
    static const calve_rows_ops OPS = {next, each, free_stream};
    *out = NULL;
    stream *s = CALVE_NEW(stream, 1);
    if (!s) {
        calve_file_close(file);
        return calve_error_nomem(err);
    }
    s->base.ops = &OPS;
    s->option_hint = request->option_hint;
    s->file = (calve_text_file){env, .format = request->format, .input.file = file};
    calve_status st;
    CALVE_CHECK(calve_allocated(s->file.input.name = calve_arena_strdup(&s->file.arena, file->path), err));
    CALVE_CHECK(calve_text_settings_parse(&s->file.settings, &s->file.arena, request, err));
    CALVE_CHECK(name_file(s, prepare(s, err), err));
    *out = &s->base;
done:
    if (st != CALVE_OK) free_stream(&s->base);
    return st;
}
