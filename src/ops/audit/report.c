/* report.c: audits as one record, and as text. */
#include "column/text.h"
#include "ops/audit/wording.h"
#include "ops/inspect/ancestry.h"

#define WINDOW                                                                                               \
    "struct<from_snapshot_id string, to_snapshot_id string, from_time timestamptz, to_time timestamptz, "    \
    "commits long, history_expired boolean>"
#define FINDINGS                                                                                             \
    "list<struct<id string, table string, snapshot_id string, kind string, grade string, confidence "        \
    "string, "                                                                                               \
    "row_count long, rows list<$>, still_live boolean, "                                                     \
    "refs list<struct<name string, live_rows long, changed_rows long, missing_rows long>>, "                 \
    "operation string, committed_at timestamptz, writer string, cause string, "                              \
    "undone_deletes list<struct<path string, kind string, snapshot_id string>>, remedy string>>"
static const char COLUMNS[] =
    "table string, verdict string, window " WINDOW ", findings " FINDINGS ", repaired " FINDINGS
    ", accepted " FINDINGS ", at_risk list<struct<table string, snapshot_id string, operation string, "
    "writer string, reason string>>, tables list<struct<table string, verdict string, window " WINDOW ">>";

typedef CALVE_VEC(calve_value) values;

/* Values are put together in one expression, so running out of memory is noted and reported at the end. */
typedef struct {
    const calve_audits *audits;
    calve_arena arena;
    bool is_short;
    const calve_type *row_type; /* the tables' schema, or a map of text where they have several */
    values findings[3], risks, tables;
    calve_buf *text;
} builder;

static calve_value text_of(builder *b, const char *text) {
    b->is_short |= !text;
    return calve_value_text(text);
}

static calve_value id_of(builder *b, int64_t id) {
    return text_of(b, calve_arena_printf(&b->arena, "%" PRId64, id));
}

static calve_value items_of(builder *b, const calve_value *items, size_t count) {
    const calve_value *copy = count ? calve_arena_copy(&b->arena, items, count * sizeof *items) : NULL;
    b->is_short |= count && !copy;
    return calve_report_items(copy, count);
}
#define RECORD(b, ...)                                                                                       \
    items_of(b, (const calve_value[]){__VA_ARGS__},                                                          \
             sizeof((const calve_value[]){__VA_ARGS__}) / sizeof(calve_value))

static calve_value count_of(uint64_t count) {
    return calve_value_integer((int64_t)count);
}

static calve_status row_as_map(calve_value *out, builder *b, const calve_column *rows, size_t row,
                               calve_error *err) {
    calve_value *items = CALVE_ARENA_NEW(&b->arena, calve_value, 2 * rows->child_count);
    CALVE_TRY(calve_allocated(items, err));
    calve_buf text = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < rows->child_count; i++) {
        items[2 * i] = calve_value_text(rows->type->fields[i].name);
        if (calve_column_is_null(&rows->children[i], row)) continue;
        calve_buf_clear(&text);
        CALVE_CHECK(calve_column_format(&text, &rows->children[i], row, err));
        calve_value value = calve_value_bytes(calve_buf_view(&text));
        CALVE_CHECK(calve_value_copy(&items[2 * i + 1], &b->arena, calve_type_of(CALVE_STRING), &value, err));
    }
    *out = calve_report_items(items, 2 * rows->child_count);
done:
    calve_buf_free(&text);
    return st;
}

static calve_status sample_value(calve_value *out, builder *b, const calve_column *rows, calve_error *err) {
    calve_value *items = CALVE_ARENA_NEW(&b->arena, calve_value, rows->length), borrowed;
    CALVE_TRY(calve_allocated(items, err));
    *out = calve_report_items(items, rows->length);
    for (size_t row = 0; row < rows->length; row++) {
        if (b->row_type->kind == CALVE_MAP) {
            CALVE_TRY(row_as_map(&items[row], b, rows, row, err));
            continue;
        }
        CALVE_TRY(calve_column_get_nested(&borrowed, &b->arena, rows, row, err));
        CALVE_TRY(calve_value_copy(&items[row], &b->arena, rows->type, &borrowed, err));
    }
    return CALVE_OK;
}

/* NULL where the rows were not followed, or not all the way. */
static calve_value still_live(const calve_finding *finding) {
    bool is_known = finding->trails.count > 0;
    for (size_t i = 0; i < finding->trails.count; i++) {
        const calve_trail *trail = &finding->trails.items[i];
        if (!trail->ref->is_tag && trail->count.live) return calve_value_integer(true);
        is_known &= !trail->problem;
    }
    return is_known ? calve_value_integer(false) : (calve_value){0};
}

static calve_status add_finding(builder *b, const calve_audit *audit, const calve_finding *f,
                                const calve_column *rows, calve_error *err) {
    calve_value sample, *refs = CALVE_ARENA_NEW(&b->arena, calve_value, f->trails.count),
                        *undone = CALVE_ARENA_NEW(&b->arena, calve_value, f->undone.count);
    CALVE_TRY(calve_allocated(refs ? undone : NULL, err));
    CALVE_TRY(sample_value(&sample, b, rows, err));
    for (size_t i = 0; i < f->trails.count; i++) {
        const calve_trail *t = &f->trails.items[i];
        refs[i] = RECORD(b, text_of(b, t->ref->name), calve_report_count(t->problem ? -1 : t->count.live),
                         calve_report_count(t->problem ? -1 : t->count.changed),
                         calve_report_count(t->problem ? -1 : t->count.missing));
    }
    for (size_t i = 0; i < f->undone.count; i++) {
        const calve_undone_delete *d = &f->undone.items[i];
        undone[i] = RECORD(b, text_of(b, d->path), text_of(b, d->kind), id_of(b, d->snapshot_id));
    }
    const calve_snapshot *at = f->snapshot;
    const calve_value none = {0};
    calve_value record =
        RECORD(b, text_of(b, f->id), text_of(b, audit->table), at ? id_of(b, at->id) : none,
               text_of(b, calve_finding_kind_name(f->kind)), text_of(b, calve_grade_name(f->grade)),
               text_of(b, f->is_doubtful ? "low" : "high"), count_of(f->row_count), sample, still_live(f),
               calve_report_items(refs, f->trails.count), at ? text_of(b, at->operation) : none,
               at ? calve_instant_of_ms(at->timestamp_ms) : none,
               at ? text_of(b, calve_say_writer(&b->arena, at)) : none, text_of(b, f->cause),
               calve_report_items(undone, f->undone.count),
               f->state == CALVE_OPEN ? text_of(b, calve_say_remedy(&b->arena, audit, f)) : none);
    return CALVE_VEC_PUSH(&b->findings[f->state], record, err);
}

enum { LABEL_WIDTH = 10, TEXT_WIDTH = 88 };

/* Prose is wrapped. Anything else keeps its lines, so that paths and commands can be copied. */
static calve_status print_fact(calve_buf *out, const char *label, const char *value, bool wraps,
                               calve_error *err) {
    for (; *value; label = "") {
        size_t length = strcspn(value, "\n");
        const char *space = wraps && length > TEXT_WIDTH ? memrchr(value, ' ', TEXT_WIDTH) : NULL;
        if (space) length = (size_t)(space - value);
        CALVE_TRY(calve_buf_printf(out, err, "  %-*s%.*s\n", LABEL_WIDTH, label, (int)length, value));
        value += length + (value[length] != '\0');
    }
    return CALVE_OK;
}

static calve_status print_finding(builder *b, const calve_audit *audit, const calve_finding *f,
                                  const calve_column *rows, calve_error *err) {
    const char *title = calve_say_finding(&b->arena, f);
    calve_props facts = {0};
    CALVE_TRY(calve_allocated(title, err));
    if (f->state != CALVE_OPEN)
        return calve_buf_printf(b->text, err, "\n%s  %s in snapshot %" PRId64 " (%s)\n", f->id, title,
                                f->snapshot->id, f->state == CALVE_REPAIRED ? "repaired" : "accepted");
    CALVE_TRY(calve_buf_printf(b->text, err, "\n%s  %s (%s%s)\n", f->id, title, calve_grade_name(f->grade),
                               f->grade != CALVE_SUSPECT ? ""
                               : f->is_doubtful          ? ", low confidence"
                                                         : ", high confidence"));
    CALVE_TRY(calve_say_facts(&facts, &b->arena, audit, f, err));
    for (const calve_prop *fact = facts.items; fact && fact < facts.items + facts.count; fact++)
        CALVE_TRY(print_fact(b->text, fact->key, fact->value, strcmp(fact->key, "cause") == 0, err));
    for (size_t row = 0; row < rows->length; row++) {
        CALVE_TRY(calve_buf_printf(b->text, err, "  %-*s", LABEL_WIDTH, row ? "" : "rows"));
        CALVE_TRY(calve_column_format_json(b->text, rows, row, err));
        CALVE_TRY(calve_buf_append_text(b->text, "\n", err));
    }
    if (!rows->length || rows->length >= f->row_count) return CALVE_OK;
    return calve_buf_printf(b->text, err, "  %-*sand %" PRIu64 " more\n", LABEL_WIDTH, "",
                            f->row_count - rows->length);
}

/* Snapshot ids mean nothing across tables. */
static calve_value window_of(builder *b, const calve_audit *audits, size_t count) {
    const calve_snapshot *first = NULL, *last = NULL;
    calve_value none = {0};
    uint64_t commits = 0;
    bool expired = false;
    for (const calve_audit *audit = audits; audit && audit < audits + count; audit++) {
        if (!audit->snapshots.count) continue;
        const calve_snapshot *from = audit->snapshots.items[0],
                             *to = audit->snapshots.items[audit->snapshots.count - 1];
        if (!first || from->timestamp_ms < first->timestamp_ms) first = from;
        if (!last || to->timestamp_ms > last->timestamp_ms) last = to;
        commits += audit->commit_count;
        expired |= audit->history_expired;
    }
    return RECORD(b, first && count == 1 ? id_of(b, first->id) : none,
                  last && count == 1 ? id_of(b, last->id) : none,
                  first ? calve_instant_of_ms(first->timestamp_ms) : none,
                  last ? calve_instant_of_ms(last->timestamp_ms) : none, count_of(commits),
                  calve_value_integer(expired));
}

static calve_status add_risks(builder *b, const calve_audit *audit, calve_error *err) {
    for (size_t i = 0; i < audit->risks.count; i++) {
        const calve_risk *risk = &audit->risks.items[i];
        const char *writer = calve_say_writer(&b->arena, risk->snapshot);
        CALVE_TRY(calve_allocated(writer, err));
        calve_value record =
            RECORD(b, text_of(b, audit->table), id_of(b, risk->snapshot->id),
                   text_of(b, risk->snapshot->operation), text_of(b, writer), text_of(b, risk->reason));
        CALVE_TRY(CALVE_VEC_PUSH(&b->risks, record, err));
        if (audit->options.metadata_only)
            CALVE_TRY(calve_buf_printf(b->text, err, "  %" PRId64 " (%s, by %s): %s\n", risk->snapshot->id,
                                       risk->snapshot->operation, writer, risk->reason));
    }
    return CALVE_OK;
}

static calve_status add_audit(builder *b, const calve_audit *audit, calve_error *err) {
    const char *verdict = calve_say_verdict(&b->arena, audit), *window = calve_say_window(&b->arena, audit);
    calve_value record =
        RECORD(b, text_of(b, audit->table), text_of(b, calve_verdict_name(calve_audit_verdict(audit))),
               window_of(b, audit, 1));
    CALVE_TRY(calve_allocated(verdict ? window : NULL, err));
    CALVE_TRY(CALVE_VEC_PUSH(&b->tables, record, err));
    CALVE_TRY(calve_buf_printf(b->text, err, "%s%s: %s\n%s\n", b->text->size ? "\n" : "", audit->table,
                               verdict, window));
    CALVE_TRY(add_risks(b, audit, err));
    for (size_t i = 0; i < audit->findings.count; i++) {
        const calve_finding *finding = audit->findings.items[i];
        CALVE_TRY(add_finding(b, audit, finding, &finding->sample, err));
        CALVE_TRY(print_finding(b, audit, finding, &finding->sample, err));
    }
    return CALVE_OK;
}

static bool is_same_shape(const calve_type *a, const calve_type *b) {
    if (!calve_type_equal(a, b)) return false;
    for (size_t i = 0; i < a->field_count; i++)
        if (strcmp(a->fields[i].name, b->fields[i].name) != 0 ||
            a->fields[i].required != b->fields[i].required ||
            !is_same_shape(a->fields[i].type, b->fields[i].type))
            return false;
    return true;
}

static const calve_type *choose_row_type(builder *b) {
    const calve_type *shared = NULL, *text = calve_type_of(CALVE_STRING);
    bool is_shared = true;
    for (const calve_audit *audit = b->audits->items; audit && audit < b->audits->items + b->audits->count;
         audit++) {
        if (!audit->view.metadata || (!audit->findings.count && b->audits->count > 1)) continue;
        const calve_type *schema = audit->view.metadata->schema->type;
        is_shared &= !shared || is_same_shape(shared, schema);
        shared = schema;
    }
    if (shared && is_shared) return shared;
    return calve_type_nested(&b->arena, CALVE_MAP,
                             (const calve_field[]){{1, "key", text, true}, {2, "value", text}}, 2);
}

static calve_value list_of(const values *list) {
    return calve_report_items(list->items, list->count);
}

calve_status calve_audit_report(calve_report *out, const calve_audits *audits, calve_error *err) {
    builder b = {audits, .text = &out->text};
    calve_column batch = {0};
    calve_verdict verdict = CALVE_VERDICT_CLEAN;
    calve_status st;
    CALVE_CHECK(calve_allocated(b.row_type = choose_row_type(&b), err));
    for (size_t i = 0; i < audits->count; i++) {
        CALVE_CHECK(add_audit(&b, &audits->items[i], err));
        verdict = CALVE_MAX(verdict, calve_audit_verdict(&audits->items[i]));
    }
    if (!audits->count) CALVE_CHECK(calve_buf_printf(&out->text, err, "%s has no tables\n", audits->subject));
    calve_defuse_text(&out->text);
    const calve_value record[] = {text_of(&b, audits->subject),
                                  text_of(&b, calve_verdict_name(verdict)),
                                  window_of(&b, audits->items, audits->count),
                                  list_of(&b.findings[CALVE_OPEN]),
                                  list_of(&b.findings[CALVE_REPAIRED]),
                                  list_of(&b.findings[CALVE_ACCEPTED]),
                                  list_of(&b.risks),
                                  list_of(&b.tables)};
    CALVE_CHECK(b.is_short ? calve_error_nomem(err) : CALVE_OK);
    CALVE_CHECK(calve_report_columns_with(&batch, &out->arena, COLUMNS, b.row_type, err));
    CALVE_CHECK(calve_column_append_row(&batch, record, err));
    out->is_record = true;
    out->has_findings = b.findings[CALVE_OPEN].count > 0;
    st = calve_rows_of_batch(&out->rows, &batch, err);
done:
    for (size_t i = 0; i < CALVE_COUNT(b.findings); i++) CALVE_VEC_FREE(&b.findings[i]);
    CALVE_VEC_FREE(&b.risks);
    CALVE_VEC_FREE(&b.tables);
    calve_column_free(&batch);
    calve_arena_free(&b.arena);
    return st;
}
