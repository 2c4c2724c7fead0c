/* provenance.c: the known habits of writers, by the start of `created_by`. */
#include "format/parquet/provenance.h"

static bool is_by(const calve_pq_file *file, const char *program) {
    calve_bytes start = calve_bytes_of(program), writer = file->footer.created_by;
    writer.size = CALVE_MIN(writer.size, start.size);
    return calve_bytes_equal(writer, start);
}

int32_t calve_pq_bounds_order(const calve_pq_file *file, const calve_pq_node *leaf) {
    /* Writers may shorten byte arrays, and parquet-cpp compared negative decimals wrongly until it was
     * renamed parquet-cpp-arrow. */
    if (leaf->logical.kind == CALVE_PQ_LOGICAL_DECIMAL && leaf->physical >= CALVE_PQ_BYTE_ARRAY &&
        (leaf->width == 0 || is_by(file, "parquet-cpp version")))
        return CALVE_PQ_NO_ORDER;
    /* TYPE_ORDER is the annotation's, and the later ones have none, or one that Calve cannot know. */
    if (leaf->logical.kind > CALVE_PQ_LOGICAL_FLOAT16) return CALVE_PQ_NO_ORDER;
    const calve_pq_footer *footer = &file->footer;
    if (leaf->first_leaf >= footer->column_order_count) return CALVE_PQ_ABSENT;
    return footer->column_orders[leaf->first_leaf];
}

/* Arrow's dictionary arrays and DuckDB's enums are stored whole in every row group, but only if they are text
 * or bytes. A writer that is not named here might do that for any type. */
bool calve_pq_may_have_stray_entries(const calve_pq_file *file, const calve_pq_node *leaf) {
    if (is_by(file, "calve ") || is_by(file, "parquet-mr ")) return false;
    return leaf->physical == CALVE_PQ_BYTE_ARRAY || !(is_by(file, "parquet-cpp") || is_by(file, "DuckDB"));
}
