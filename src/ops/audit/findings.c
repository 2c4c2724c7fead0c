/* findings.c: making, naming and freeing findings. */
#include "ops/audit/findings.h"

#include <stdio.h>
#include <xxhash.h>

const char *calve_finding_kind_name(calve_finding_kind kind) {
    static const char *const names[] = {"resurrected", "lost",         "duplicated",   "altered",
                                        "appeared",    "lineage-lost", "stale-update", "ineffective-delete",
                                        "corrupt",     "unreadable"};
    return names[kind];
}

/* Tables store these ids, so how they are made may never change. */
calve_status calve_audit_add(calve_finding **out, calve_audit *audit, int64_t anchor, calve_finding_kind kind,
                             const char *variant, calve_error *err) {
    const char *name = calve_arena_printf(&audit->arena, "%" PRId64 " %s %s", anchor,
                                          calve_finding_kind_name(kind), variant);
    CALVE_TRY(calve_allocated(name, err));
    CALVE_TRY(calve_allocated(*out = CALVE_ARENA_NEW(&audit->arena, calve_finding, 1), err));
    (*out)->kind = kind;
    snprintf((*out)->id, sizeof(*out)->id, "%012" PRIx64, (uint64_t)XXH64(name, strlen(name), 0) >> 16);
    return CALVE_VEC_PUSH(&audit->findings, *out, err);
}

calve_status calve_audit_add_unreadable(calve_audit *audit, const calve_snapshot *snapshot,
                                        const char *variant, calve_error *err) {
    const char *cause = calve_arena_printf(&audit->arena, "It cannot be judged: %s", err->message);
    calve_finding *finding;
    CALVE_TRY(calve_allocated(cause, err));
    CALVE_TRY(calve_audit_add(&finding, audit, snapshot ? snapshot->id : CALVE_NO_SNAPSHOT, CALVE_UNREADABLE,
                              variant, err));
    finding->grade = CALVE_UNKNOWABLE;
    finding->is_doubtful = true;
    finding->snapshot = snapshot;
    finding->cause = cause;
    return CALVE_OK;
}

calve_status calve_audit_choose(bool *chosen, const calve_audit *audit, const char *ids, calve_error *err) {
    do {
        calve_bytes id = {(const uint8_t *)ids, strcspn(ids, ",")};
        size_t i = 0;
        while (i < audit->findings.count &&
               !calve_bytes_equal(id, calve_bytes_of(audit->findings.items[i]->id)))
            i++;
        if (i == audit->findings.count)
            return calve_error_set(err, CALVE_NOT_FOUND, "%s has no finding '%.*s'; `calve audit` lists them",
                                   audit->table, CALVE_BYTES_ARG(id));
        chosen[i] = true;
        ids += id.size;
    } while (*ids++);
    return CALVE_OK;
}

bool calve_finding_is_routine(const calve_finding *finding, bool with_suspects) {
    return finding->kind == CALVE_RESURRECTED && finding->is_exact && !finding->is_doubtful &&
           (finding->grade == CALVE_PROVEN || with_suspects);
}

static void free_finding(calve_finding *finding) {
    for (size_t i = 0; i < finding->trails.count; i++) {
        calve_row_set_free(&finding->trails.items[i].live);
        calve_row_set_free(&finding->trails.items[i].changed);
        calve_row_set_free(&finding->trails.items[i].missing);
    }
    calve_row_set_free(&finding->wrong);
    calve_row_set_free(&finding->missing);
    calve_column_free(&finding->sample);
    CALVE_VEC_FREE(&finding->trails);
    CALVE_VEC_FREE(&finding->undone);
}

void calve_audit_free(calve_audit *audit) {
    for (size_t i = 0; i < audit->findings.count; i++) free_finding(audit->findings.items[i]);
    CALVE_VEC_FREE(&audit->findings);
    CALVE_VEC_FREE(&audit->risks);
    CALVE_VEC_FREE(&audit->bars);
    CALVE_VEC_FREE(&audit->snapshots);
    calve_arena_free(&audit->arena);
}
