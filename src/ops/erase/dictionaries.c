/* dictionaries.c: a file without a matching row is still a trace if a dictionary entry that no row uses may
 * meet the condition, or is a value of an erased row.
 *
 * Those values are kept in a Bloom filter of one size, so more of them only means more doubt. */
#include "column/compare.h"
#include "format/parquet/unused.h"
#include "ops/erase/traces.h"

enum { FILTER_WORDS = 1 << 17, HASH_STEP = 1024 };

static uint64_t *filter_word(const calve_traces *t, uint64_t hash) {
    return &t->values[(hash >> 32) % FILTER_WORDS];
}

static uint64_t filter_bits(uint64_t hash) {
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 30; shift += 6) bits |= UINT64_C(1) << (hash >> shift & 63);
    return bits;
}

static calve_status hash_step(uint64_t *hashes, size_t *count, int32_t field_id, const calve_column *column,
                              size_t first, calve_error *err) {
    *count = CALVE_MIN(column->length - first, HASH_STEP);
    for (size_t i = 0; i < *count; i++) hashes[i] = (uint64_t)field_id;
    return calve_column_hash_range(hashes, column, first, *count, err);
}

static calve_status note_column(calve_traces *t, int32_t field_id, const calve_column *column,
                                calve_error *err) {
    for (size_t i = 0; i < column->child_count; i++)
        CALVE_TRY(note_column(t, column->type->fields[i].id, &column->children[i], err));
    for (size_t first = 0, count; !calve_type_is_nested(column->type) && first < column->length;
         first += count) {
        uint64_t hashes[HASH_STEP];
        CALVE_TRY(hash_step(hashes, &count, field_id, column, first, err));
        for (size_t i = 0; i < count; i++) *filter_word(t, hashes[i]) |= filter_bits(hashes[i]);
    }
    return CALVE_OK;
}

static calve_status note_batch(void *traces, calve_entry_reader *reader, calve_error *err) {
    return note_column(traces, CALVE_NO_ID, &reader->batch, err);
}

static calve_status note_values(calve_traces *t, const calve_view *view, const calve_trace *data,
                                calve_error *err) {
    if (!t->values)
        CALVE_TRY(calve_allocated(t->values = CALVE_ARENA_NEW(&t->arena, uint64_t, FILTER_WORDS), err));
    const calve_type *schema = view->metadata->schema->type;
    calve_arena arena = {0};
    calve_read_request request = {data->entry, NULL, schema, &data->matches, .pool = view->env->pool};
    calve_status st = calve_view_open(&request.datafile, &arena, view, data->entry, schema, err);
    if (st == CALVE_OK) st = calve_read_each(view->env, &request, note_batch, t, err);
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    if (st != CALVE_UNSUPPORTED && st != CALVE_CORRUPT) return st;
    memset(t->values, 0xFF, FILTER_WORDS * sizeof *t->values); /* they may be anything */
    return CALVE_OK;
}

typedef struct {
    int32_t field_id;
    calve_value value;
} one_entry;

static void facts_of_entry(calve_facts *facts, void *context, int32_t field_id, const calve_type *type) {
    const one_entry *entry = context;
    if (field_id == entry->field_id) facts->range = calve_facts_of_value(type, &entry->value);
}

/* Whether the condition reads the field, by itself or as part of another. */
static bool is_tested(const calve_traces *t, int32_t field_id) {
    return calve_schema_find(t->projection, field_id, NULL) != NULL;
}

typedef struct {
    const calve_traces *traces;
    bool is_suspect;
} seeker;

static calve_status seek(uint8_t *sought, void *context, int32_t field_id, const calve_column *entries,
                         calve_error *err) {
    const seeker *s = context;
    const calve_traces *t = s->traces;
    bool tests = is_tested(t, field_id);
    if (s->is_suspect && !tests) memset(sought, 1, entries->length);
    for (size_t i = 0; tests && i < entries->length; i++) {
        one_entry entry = {field_id, calve_column_get(entries, i)};
        sought[i] = (calve_outcomes(t->condition, facts_of_entry, &entry) & CALVE_MAY_TRUE) != 0;
    }
    for (size_t first = 0, count; t->values && first < entries->length; first += count) {
        uint64_t hashes[HASH_STEP];
        CALVE_TRY(hash_step(hashes, &count, field_id, entries, first, err));
        for (size_t i = 0; i < count; i++)
            sought[first + i] |= !(filter_bits(hashes[i]) & ~*filter_word(t, hashes[i]));
    }
    return CALVE_OK;
}

calve_status calve_traces_in_dictionaries(bool *out, const calve_traces *t, const calve_datafile *datafile,
                                          bool is_suspect, calve_error *err) {
    return calve_pq_find_unused(out, datafile, t->metadata->schema->type, seek, &(seeker){t, is_suspect},
                                err);
}

typedef struct {
    const calve_traces *traces;
    const calve_view *view;
    CALVE_VEC(calve_trace *) files;
} inquiry;

static calve_status judge_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const inquiry *q = context;
    calve_trace *trace = q->files.items[index];
    calve_arena arena = {0};
    calve_datafile *datafile;
    calve_status st = calve_view_open(&datafile, &arena, q->view, trace->entry, NULL, err);
    if (st == CALVE_OK)
        st = calve_traces_in_dictionaries(&trace->has_unused_entry, q->traces, datafile, false, err);
    trace->is_tainted = trace->has_unused_entry;
    calve_datafile_close(datafile);
    calve_arena_free(&arena);
    return st == CALVE_NOT_FOUND ? CALVE_OK : st;
}

calve_status calve_traces_judge_dictionaries(calve_traces *t, const calve_view *view, calve_error *err) {
    inquiry q = {t, view};
    calve_status st;
    for (size_t i = 0; i < t->files.entries.count; i++) {
        calve_trace *trace = t->files.entries.items[i].value;
        if (!trace->is_live || trace->is_weighed || trace->entry->content == CALVE_POSITION_DELETES) continue;
        trace->is_weighed = true;
        if (trace->matches.words) CALVE_CHECK(note_values(t, view, trace, err));
        if (!trace->is_tainted && trace->entry->format == CALVE_PARQUET)
            CALVE_CHECK(CALVE_VEC_PUSH(&q.files, trace, err));
    }
    st = calve_env_run(view->env, "searching dictionaries", q.files.count, judge_file, &q, err);
done:
    CALVE_VEC_FREE(&q.files);
    return st;
}
