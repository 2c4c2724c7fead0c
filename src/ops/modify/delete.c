/* delete.c: DELETE and UPDATE, which act on the live rows for which their condition is TRUE. */
#include "ops/edit.h"
#include "ops/modify.h"

calve_status calve_delete(calve_job *job, const calve_expr *condition, calve_error *err) {
    calve_edit edit;
    calve_status st;
    CALVE_CHECK(calve_edit_begin(&edit, job, "delete", "delete", err));
    CALVE_CHECK(calve_edit_matches(&edit, condition, calve_edit_delete, err));
    st = calve_edit_finish(&edit, err);
done:
    calve_edit_free(&edit);
    return st;
}

static calve_status update_matches(calve_edit *edit, const calve_open_file *file, calve_bitset *rows,
                                   bool whole, calve_error *err) {
    (void)whole;
    uint64_t count = calve_bitset_count(rows);
    edit->updated += (int64_t)count;
    return count ? calve_edit_update(edit, file, rows, err) : CALVE_OK;
}

calve_status calve_update(calve_job *job, const calve_expr *condition, const calve_expr *const *values,
                          calve_error *err) {
    calve_edit edit;
    calve_status st;
    CALVE_CHECK(calve_edit_begin(&edit, job, "update", "update", err));
    edit.change->values = values;
    edit.change->isolation.against_deletes = true;
    CALVE_CHECK(calve_edit_matches(&edit, condition, update_matches, err));
    st = calve_edit_finish(&edit, err);
done:
    calve_edit_free(&edit);
    return st;
}
