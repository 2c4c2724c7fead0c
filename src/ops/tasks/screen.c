/* screen.c: see screen.h. */
#include "ops/tasks/screen.h"

enum { COMMIT_BYTES = 256 << 10 };        /* what its manifests cost */
#define LARGEST_COMMIT (INT64_C(1) << 44) /* so that sums of claimed sizes cannot overflow */

static int64_t claimed(const calve_snapshot *commit, const char *key) {
    int64_t bytes;
    return calve_parse_int(&bytes, calve_props_get(&commit->summary, key, ""))
               ? CALVE_MIN(CALVE_MAX(bytes, 0), LARGEST_COMMIT)
               : 0;
}

int64_t calve_screening_bytes(const calve_metadata *metadata, const calve_snapshot *commit,
                              const calve_snapshot *since) {
    if (since && commit->timestamp_ms <= since->timestamp_ms) return 0;
    if (strcmp(commit->operation, "append") == 0 || !calve_metadata_snapshot(metadata, commit->parent_id))
        return COMMIT_BYTES;
    return COMMIT_BYTES + claimed(commit, "added-files-size") + claimed(commit, "removed-files-size");
}

calve_status calve_screen(calve_packer *verdicts, const calve_view *view, const calve_snapshot *first,
                          size_t count, calve_error *err) {
    calve_walk walk = {0};
    calve_buf assumed = {0};
    calve_status st;
    CALVE_CHECK(calve_walk_begin(&walk, view, err));
    for (size_t i = 0; i < count; i++) {
        bool is_clear;
        CALVE_CHECK(calve_walk_step(&walk, "audit", i, count, err));
        CALVE_CHECK(calve_audit_screen(&is_clear, &assumed, &walk.view, first + i, err));
        calve_pack_int(verdicts, is_clear);
        calve_pack_bytes(verdicts, calve_buf_view(&assumed));
        calve_buf_clear(&assumed);
    }
done:
    calve_buf_free(&assumed);
    calve_walk_free(&walk);
    return st;
}

calve_status calve_screen_read(calve_clearance *out, size_t count, calve_bytes verdicts, calve_error *err) {
    calve_unpacker u = {calve_cursor_of(verdicts)};
    for (size_t i = 0; i < count; i++) {
        out[i].is_clear = calve_unpack_int(&u);
        out[i].assumed = calve_unpack_bytes(&u);
    }
    return calve_unpacked(&u, err);
}
