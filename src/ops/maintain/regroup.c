/* regroup.c: decides whether a rewrite of the manifests is worth a snapshot. The commit path does the rest.
 */
#include "ops/maintain/regroup.h"

#include "ops/commands.h"

/* A manifest holds either data or deletes, of one spec. */
static calve_status foresee(calve_heap *out, const calve_metadata *metadata, calve_manifest_list list,
                            calve_error *err) {
    int64_t target;
    CALVE_TRY(
        calve_props_int(&target, &metadata->properties, "commit.manifest.target-size-bytes", 8 << 20, err));
    for (size_t kind = 0; kind < 2 * metadata->spec_count; kind++) {
        int64_t bytes = 0;
        for (const calve_manifest *m = list.items; m && m < list.items + list.count; m++)
            if (m->spec_id == metadata->specs[kind / 2].id && m->holds_deletes == kind % 2 &&
                (m->files[CALVE_ADDED] || m->files[CALVE_EXISTING]))
                bytes += m->length;
        out->files += bytes > 0 ? (bytes - 1) / CALVE_MAX(target, 1) + 1 : 0;
        out->bytes += bytes;
    }
    return CALVE_OK;
}

static calve_status regroup(calve_chore *chore, void *context, calve_error *err) {
    calve_change *change = chore->change;
    calve_manifest_list list;
    CALVE_TRY(calve_view_manifests(&list, &change->view, change->read, err));
    if (list.count) CALVE_TRY(foresee(&chore->foreseen.manifests, change->view.metadata, list, err));
    change->rewrites_manifests = (int64_t)list.count - chore->foreseen.manifests.files >= *(int64_t *)context;
    return CALVE_OK;
}

calve_status calve_rewrite_manifests(calve_upkeep *out, const calve_target *target, int64_t least_gain,
                                     calve_error *err) {
    return calve_upkeep_run(out, target, "rewrite-manifests", regroup, &least_gain, err);
}

static calve_status run(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err) {
    calve_target target = calve_target_of(session, arguments);
    calve_upkeep upkeep = {0};
    int64_t least_gain = calve_option_is_on(arguments, "rewrite-all") ? INT64_MIN : 1;
    CALVE_TRY(calve_rewrite_manifests(&upkeep, &target, least_gain, err));
    return calve_upkeep_report(out, session, &upkeep, err);
}

const calve_command calve_rewrite_manifests_command = {
    .name = "rewrite-manifests",
    .operands = "TABLE",
    .summary = "Merge manifests and order them by partition, so that planning reads less",
    .examples = "calve rewrite-manifests db.events",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){
            {"rewrite-all", NULL, "rewrite them even if there would be no fewer"},
            {"branch", "NAME", "the branch to change; default main"},
            {0},
        },
    .run = run,
};
