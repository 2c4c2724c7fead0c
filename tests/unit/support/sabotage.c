/* sabotage.c: makes the planner and the writer go wrong, to show that the verifier notices.
 *
 * Test programs are linked with --wrap for the functions below, so the product has none of this. */
#include "base/fault.h"
#include "format/parquet/splice.h"
#include "scan/delete_index.h"

#define WRAP(name, parameters)                                                                               \
    calve_status __real_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                          \
    calve_status __wrap_##name parameters; /* NOLINT(bugprone-macro-parentheses) */                          \
    calve_status __wrap_##name parameters

/* apache/iceberg#12467: equality deletes that apply are left out of the plan. */
WRAP(calve_deletes_for,
     (calve_entries * out, const calve_delete_index *index, const calve_entry *data, calve_error *err)) {
    CALVE_TRY(__real_calve_deletes_for(out, index, data, err));
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++) {
        bool by_key = out->items[i]->content == CALVE_EQUALITY_DELETES;
        if (!calve_fault(by_key ? "plan-drop-equality-delete" : "plan-drop-position-delete"))
            out->items[kept++] = out->items[i];
    }
    out->count = kept;
    return CALVE_OK;
}

typedef enum { HONEST, DROP, REPEAT, ALTER, SHIFT } damage;

static damage choose_damage(void) {
    if (calve_fault("write-drop-row")) return DROP;
    if (calve_fault("write-repeat-row")) return REPEAT;
    if (calve_fault("write-alter-row")) return ALTER;
    return calve_fault("write-shift-column") ? SHIFT : HONEST;
}

/* Only the second column is altered or shifted, or the only one. */
static calve_status damage_rows(calve_column *out, const calve_column *batch, damage kind, calve_error *err) {
    size_t length = batch->length, victim = batch->child_count > 1;
    CALVE_TRY(calve_column_init(out, batch->type, err));
    CALVE_TRY(calve_column_append_range(out, batch, kind == DROP, length - (kind == DROP), err));
    if (kind == REPEAT) return calve_column_append_range(out, batch, 0, 1, err);
    calve_column *column = &out->children[victim];
    if (kind == ALTER && column->values.size) column->values.data[0] ^= 0x10;
    if (kind != SHIFT) return CALVE_OK;
    calve_column_clear(column);
    CALVE_TRY(calve_column_append_range(column, &batch->children[victim], 1, length - 1, err));
    return calve_column_append_range(column, &batch->children[victim], 0, 1, err);
}

WRAP(calve_writer_write, (calve_writer * writer, const calve_column *batch, calve_error *err)) {
    damage kind = batch->length ? choose_damage() : HONEST;
    if (kind == HONEST) return __real_calve_writer_write(writer, batch, err);
    calve_column damaged = {0};
    calve_status st = damage_rows(&damaged, batch, kind, err);
    if (st == CALVE_OK) st = __real_calve_writer_write(writer, &damaged, err);
    calve_column_free(&damaged);
    return st;
}

static calve_status misdescribe(calve_status st, calve_written *file) {
    if (st != CALVE_OK || !file->metrics_count) return st;
    calve_metrics *first = (calve_metrics *)file->metrics;
    if (calve_fault("write-wrong-bound")) first->upper = first->lower;
    if (calve_fault("write-wrong-null-count")) first->nulls = first->values;
    return st;
}

WRAP(calve_writer_finish, (calve_written * out, calve_arena *arena, calve_writer *writer, calve_error *err)) {
    return misdescribe(__real_calve_writer_finish(out, arena, writer, err), out);
}

WRAP(calve_splicer_finish,
     (calve_written * out, calve_arena *arena, calve_splicer *splicer, calve_error *err)) {
    return misdescribe(__real_calve_splicer_finish(out, arena, splicer, err), out);
}
