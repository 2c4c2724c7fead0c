/* present.c: an inspection as a record, as text for people, and in Prometheus's text format. */
#include "ops/check/inspection.h"

#include "column/scalar.h"

static const char *const KIND_NAMES[] = {"file", "metadata", "rule"};

static const char COLUMNS[] =
    "table string, snapshot_id string, ok boolean, snapshots_checked long, files_checked long, "
    "finding_count long, findings list<struct<kind string, name string, message string, path string, "
    "violations long, rows list<string>>>, rules list<struct<name string, kind string, passed boolean, "
    "violations long>>, health struct<data_files long, delete_files long, live_rows long, dead_rows long, "
    "dead_row_share double, deletes_per_file long, small_files long, dangling_deletes long>, "
    "advice list<struct<measure string, command string>>";

typedef struct {
    const calve_inspection *in;
    calve_arena *arena;
    calve_buf *text;
    int64_t flaw_count;
    const char *remedies[CALVE_SYMPTOMS]; /* whole command lines, where they are advised */
    calve_error *err;
} page;

static calve_status choose_remedies(page *p) {
    const char *table = calve_shell_word(p->arena, p->in->table);
    CALVE_TRY(calve_allocated(table, p->err));
    for (calve_symptom s = 0; p->in->has_health && s < CALVE_SYMPTOMS; s++) {
        if (calve_health_level(&p->in->health, s) <= calve_symptoms[s].tolerated) continue;
        p->remedies[s] = calve_arena_printf(p->arena, "calve %s %s", calve_symptoms[s].remedy, table);
        CALVE_TRY(calve_allocated(p->remedies[s], p->err));
    }
    return CALVE_OK;
}

static calve_status pack(calve_value *out, page *p, const calve_value *items, size_t count) {
    *out = calve_report_items(calve_arena_copy(p->arena, items, count * sizeof *items), count);
    return calve_allocated(out->nested.items, p->err);
}

static calve_status flaw_record(calve_value *out, page *p, const calve_flaw *flaw) {
    calve_value rows[CALVE_SAMPLE_ROWS];
    size_t row_count = flaw->trial ? flaw->trial->sample_count : 0;
    for (size_t i = 0; i < row_count; i++) rows[i] = calve_value_text(flaw->trial->samples[i]);
    calve_value fields[] = {calve_value_text(KIND_NAMES[flaw->kind]),
                            calve_value_text(flaw->name),
                            calve_value_text(flaw->message),
                            calve_value_text(flaw->path),
                            calve_report_count(flaw->trial ? flaw->trial->violations : 1),
                            {0}};
    CALVE_TRY(pack(&fields[CALVE_COUNT(fields) - 1], p, rows, row_count));
    return pack(out, p, fields, CALVE_COUNT(fields));
}

static calve_status make_record(calve_report *out, page *p) {
    const calve_inspection *in = p->in;
    const calve_health *h = &in->health;
    calve_value *flaws = CALVE_ARENA_NEW(p->arena, calve_value, in->flaws.count),
                *rules = CALVE_ARENA_NEW(p->arena, calve_value, in->trial_count);
    calve_value advice[CALVE_SYMPTOMS], snapshot;
    size_t advice_count = 0;
    if (!flaws || !rules) return calve_error_nomem(p->err);
    for (size_t i = 0; i < in->flaws.count; i++) CALVE_TRY(flaw_record(&flaws[i], p, &in->flaws.items[i]));
    for (size_t i = 0; i < in->trial_count; i++) {
        const calve_rule_trial *t = &in->trials[i];
        calve_value fields[] = {calve_value_text(t->rule->name),
                                calve_value_text(calve_rule_kind_name(t->rule->kind)),
                                calve_value_integer(!t->violations), calve_report_count(t->violations)};
        CALVE_TRY(pack(&rules[i], p, fields, CALVE_COUNT(fields)));
    }
    for (size_t s = 0; s < CALVE_SYMPTOMS; s++) {
        calve_value fields[] = {calve_value_text(calve_symptoms[s].name), calve_value_text(p->remedies[s])};
        if (p->remedies[s]) CALVE_TRY(pack(&advice[advice_count++], p, fields, CALVE_COUNT(fields)));
    }
    CALVE_TRY(calve_report_snapshot_id(
        &snapshot, p->arena, in->subject.snapshot ? in->subject.snapshot->id : CALVE_NO_SNAPSHOT, p->err));
    calve_value health[] = {calve_value_integer(h->data_files),
                            calve_value_integer(h->delete_files),
                            calve_value_integer(h->stored_rows - h->dead_rows),
                            calve_value_integer(h->dead_rows),
                            calve_value_real(calve_health_level(h, CALVE_DEAD_ROW_SHARE)),
                            calve_value_integer(h->most_deletes_per_file),
                            calve_value_integer(h->small_files),
                            calve_value_integer(h->dangling_deletes)};
    calve_value record[] = {calve_value_text(in->table),
                            snapshot,
                            calve_value_integer(!p->flaw_count),
                            calve_value_integer(in->snapshots_checked),
                            calve_value_integer(in->files_checked),
                            calve_value_integer(p->flaw_count),
                            calve_report_items(flaws, in->flaws.count),
                            calve_report_items(rules, in->trial_count),
                            in->has_health ? calve_report_items(health, CALVE_COUNT(health))
                                           : (calve_value){0},
                            calve_report_items(advice, advice_count)};
    return calve_report_record(out, COLUMNS, record, p->err);
}

static calve_status tell_flaws(page *p, calve_flaw_kind kind, const char *when_sound) {
    enum { MOST_TOLD = 20 };
    int64_t count = p->in->flaw_counts[kind], told = 0;
    CALVE_TRY(
        calve_buf_printf(p->text, p->err, "%s\n", count ? CALVE_COUNT_TEXT(count, "finding") : when_sound));
    for (size_t i = 0; i < p->in->flaws.count && told < MOST_TOLD; i++) {
        const calve_flaw *flaw = &p->in->flaws.items[i];
        if (flaw->kind != kind) continue;
        CALVE_TRY(calve_buf_printf(p->text, p->err, "  FAIL  %s: %s\n", flaw->name, flaw->message));
        told++;
    }
    return told < count ? calve_buf_printf(p->text, p->err, "  and %" PRId64 " more\n", count - told)
                        : CALVE_OK;
}

static calve_status tell_rules(page *p) {
    const calve_inspection *in = p->in;
    if (!in->trial_count)
        return calve_buf_append_text(p->text, "Rules     none; --rules FILE gives some\n", p->err);
    CALVE_TRY(calve_buf_printf(p->text, p->err, "Rules     %" PRId64 " of %zu hold\n",
                               (int64_t)in->trial_count - in->flaw_counts[CALVE_FLAW_RULE], in->trial_count));
    for (const calve_rule_trial *t = in->trials; t && t < in->trials + in->trial_count; t++) {
        CALVE_TRY(t->violations
                      ? calve_buf_printf(p->text, p->err, "  FAIL  %s: %s\n", t->rule->name, t->message)
                      : calve_buf_printf(p->text, p->err, "  ok    %s\n", t->rule->name));
        for (size_t i = 0; i < t->sample_count; i++)
            CALVE_TRY(calve_buf_printf(p->text, p->err, "          %s\n", t->samples[i]));
    }
    return CALVE_OK;
}

static calve_status tell_health(page *p) {
    const calve_health *h = &p->in->health;
    if (!p->in->has_health)
        return calve_buf_append_text(p->text, "Health    not measured, because of the damage\n", p->err);
    CALVE_TRY(calve_buf_printf(p->text, p->err, "Health    %s in %s and %s\n",
                               CALVE_COUNT_TEXT(h->stored_rows - h->dead_rows, "live row"),
                               CALVE_COUNT_TEXT(h->data_files, "data file"),
                               CALVE_COUNT_TEXT(h->delete_files, "delete file")));
    for (calve_symptom s = 0; s < CALVE_SYMPTOMS; s++) {
        CALVE_TRY(calve_buf_printf(p->text, p->err, "  %-40s", calve_symptoms[s].meaning));
        CALVE_TRY(calve_health_format(p->text, calve_health_level(h, s), p->err));
        CALVE_TRY(calve_buf_printf(p->text, p->err, "%s%s\n", p->remedies[s] ? "  ->  " : "",
                                   p->remedies[s] ? p->remedies[s] : ""));
    }
    return CALVE_OK;
}

static calve_status tell_people(page *p) {
    const calve_inspection *in = p->in;
    CALVE_TRY(calve_buf_printf(p->text, p->err, "%s: %s\n\nFiles     %s of %s: ", in->table,
                               p->flaw_count ? CALVE_COUNT_TEXT(p->flaw_count, "finding") : "no findings",
                               CALVE_COUNT_TEXT(in->files_checked, "file"),
                               CALVE_COUNT_TEXT(in->snapshots_checked, "snapshot")));
    CALVE_TRY(tell_flaws(p, CALVE_FLAW_FILE,
                         in->is_deep ? "as recorded, bounds and partitions too" : "as recorded"));
    CALVE_TRY(calve_buf_append_text(p->text, "Metadata  ", p->err));
    CALVE_TRY(tell_flaws(p, CALVE_FLAW_METADATA, "consistent"));
    CALVE_TRY(tell_rules(p));
    return tell_health(p);
}

/* The format has three escapes. Other control characters have none, and become spaces. */
static calve_status put_label(page *p, const char *name, const char *value) {
    CALVE_TRY(calve_buf_printf(p->text, p->err, "%s=\"", name));
    for (calve_bytes rest = calve_bytes_of(value); rest.size;) {
        uint32_t c;
        uint8_t bytes[4];
        size_t size = calve_utf8_load(&c, rest);
        rest = (calve_bytes){rest.data + size, rest.size - size};
        const char *escape = c == '\\'                            ? "\\\\"
                             : c == '"'                           ? "\\\""
                             : c == '\n'                          ? "\\n"
                             : c < ' ' || (c >= 0x7F && c < 0xA0) ? " "
                                                                  : NULL;
        CALVE_TRY(escape ? calve_buf_append_text(p->text, escape, p->err)
                         : calve_buf_append(p->text, bytes, calve_utf8_store(bytes, c), p->err));
    }
    return calve_buf_append_text(p->text, "\"", p->err);
}

static calve_status put_family(page *p, const char *name, const char *help) {
    return calve_buf_printf(p->text, p->err, "# HELP calve_%s %s\n# TYPE calve_%s gauge\n", name, help, name);
}

/* `label` may be NULL. */
static calve_status put_sample(page *p, const char *name, const char *label, const char *label_value,
                               double value) {
    CALVE_TRY(calve_buf_printf(p->text, p->err, "calve_%s{", name));
    CALVE_TRY(put_label(p, "table", p->in->table));
    if (label) {
        CALVE_TRY(calve_buf_append_text(p->text, ",", p->err));
        CALVE_TRY(put_label(p, label, label_value));
    }
    CALVE_TRY(calve_buf_append_text(p->text, "} ", p->err));
    CALVE_TRY(calve_health_format(p->text, value, p->err));
    return calve_buf_append_text(p->text, "\n", p->err);
}

static calve_status put_gauge(page *p, const char *name, const char *help, double value) {
    CALVE_TRY(put_family(p, name, help));
    return put_sample(p, name, NULL, NULL, value);
}

static calve_status tell_prometheus(page *p) {
    const calve_inspection *in = p->in;
    const calve_health *h = &in->health;
    int64_t now_seconds = calve_env_now_ms(in->subject.view.env) / 1000;
    CALVE_TRY(put_gauge(p, "check_ok", "1 if the check found nothing", !p->flaw_count));
    CALVE_TRY(put_gauge(p, "check_timestamp_seconds", "when the check ran", (double)now_seconds));
    CALVE_TRY(put_family(p, "check_findings", "findings of each kind"));
    for (size_t i = 0; i < CALVE_FLAW_KINDS; i++)
        CALVE_TRY(put_sample(p, "check_findings", "kind", KIND_NAMES[i], (double)in->flaw_counts[i]));
    if (in->trial_count)
        CALVE_TRY(put_family(p, "check_rule_violations",
                             "rows that break a rule, or -1 if damage kept it from being tried"));
    for (const calve_rule_trial *t = in->trials; t && t < in->trials + in->trial_count; t++)
        CALVE_TRY(put_sample(p, "check_rule_violations", "rule", t->rule->name, (double)t->violations));
    if (!in->has_health) return CALVE_OK;
    CALVE_TRY(
        put_gauge(p, "live_rows", "rows that are not deleted", (double)(h->stored_rows - h->dead_rows)));
    CALVE_TRY(put_gauge(p, "data_files", "data files", (double)h->data_files));
    CALVE_TRY(put_gauge(p, "delete_files", "delete files and deletion vectors", (double)h->delete_files));
    for (calve_symptom s = 0; s < CALVE_SYMPTOMS; s++)
        CALVE_TRY(put_gauge(p, calve_symptoms[s].name, calve_symptoms[s].meaning, calve_health_level(h, s)));
    return CALVE_OK;
}

calve_status calve_inspection_present(calve_report *out, const calve_inspection *inspection,
                                      bool for_prometheus, calve_error *err) {
    page p = {inspection, &out->arena, &out->text, .err = err};
    for (size_t i = 0; i < CALVE_FLAW_KINDS; i++) p.flaw_count += inspection->flaw_counts[i];
    out->has_findings = p.flaw_count > 0;
    CALVE_TRY(choose_remedies(&p));
    CALVE_TRY(make_record(out, &p));
    return for_prometheus ? tell_prometheus(&p) : tell_people(&p);
}
