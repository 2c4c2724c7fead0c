/* exhibits.c: reads what a report shows beside the verdicts, so that writing one reads nothing. */
#include "ops/audit/findings.h"

enum { BARS = 40 };

/* A file that has gone since, or that a proof never had to open, only costs the sample. */
static calve_status take_sample(calve_finding *finding, const calve_audit *audit, calve_error *err) {
    const calve_type *schema = audit->view.metadata->schema->type;
    size_t limit = audit->options.sample_rows;
    calve_column *out = &finding->sample, *batch;
    calve_rows *rows = NULL;
    calve_status st;
    CALVE_TRY(calve_column_init(out, schema, err));
    CALVE_CHECK(calve_row_set_open(&rows, finding->wrong.count ? &finding->wrong : &finding->missing,
                                   &audit->view, schema, err));
    while (out->length < limit && (st = calve_rows_next(&batch, rows, err)) == CALVE_OK && batch)
        CALVE_CHECK(
            calve_column_append_range(out, batch, 0, CALVE_MIN(batch->length, limit - out->length), err));
done:
    calve_rows_free(rows);
    return calve_is_lost_evidence(st) ? CALVE_OK : st;
}

const calve_finding *calve_finding_at(const calve_audit *audit, const calve_snapshot *snapshot) {
    const calve_finding *found = NULL;
    for (size_t i = 0; i < audit->findings.count; i++)
        if (audit->findings.items[i]->snapshot == snapshot && (!found || found->state != CALVE_OPEN))
            found = audit->findings.items[i];
    return found;
}

/* -1 where the files are gone. */
static calve_status count_live(int64_t *out, const calve_view *view, const calve_snapshot *snapshot,
                               calve_error *err) {
    calve_entries data = {0}, deletes = {0};
    calve_row_set live = {0};
    calve_status st = calve_view_files(&data, &deletes, view, snapshot, err);
    if (st == CALVE_OK) st = calve_row_set_of_files(&live, NULL, view, &data, &deletes, err);
    *out = st == CALVE_OK ? (int64_t)calve_row_set_count(&live) : -1;
    CALVE_VEC_FREE(&data);
    CALVE_VEC_FREE(&deletes);
    calve_row_set_free(&live);
    return calve_is_lost_evidence(st) ? CALVE_OK : st;
}

/* A long history is thinned evenly, but for its ends and the snapshots on either side of a finding. */
static calve_status measure_bars(calve_audit *audit, calve_error *err) {
    const calve_snapshot *const *all = audit->snapshots.items;
    size_t count = audit->snapshots.count, stride = (count + BARS - 1) / BARS;
    calve_walk walk;
    calve_status st;
    CALVE_CHECK(calve_walk_begin(&walk, &audit->view, err));
    for (size_t i = 0; i < count; i++) {
        if (i % stride && i + 1 < count && !calve_finding_at(audit, all[i]) &&
            !calve_finding_at(audit, all[i + 1]))
            continue;
        calve_bar one = {all[i]};
        CALVE_CHECK(calve_walk_step(&walk, "count rows", i, count, err));
        CALVE_CHECK(count_live(&one.live, &walk.view, all[i], err));
        CALVE_CHECK(CALVE_VEC_PUSH(&audit->bars, one, err));
    }
done:
    calve_walk_free(&walk);
    return st;
}

calve_status calve_audit_exhibit(calve_audit *audit, calve_error *err) {
    for (size_t i = 0; i < audit->findings.count; i++)
        CALVE_TRY(take_sample(audit->findings.items[i], audit, err));
    return audit->options.has_bars && !audit->options.metadata_only ? measure_bars(audit, err) : CALVE_OK;
}
