/* reach.c: see reach.h. Deletes are chained by the data file or the partition that they are confined to. */
#include "verify/reach.h"

bool calve_reaches_every_partition(const calve_metadata *metadata, const calve_entry *delete) {
    const calve_spec *spec = calve_metadata_spec(metadata, delete->spec_id);
    return delete->content == CALVE_EQUALITY_DELETES && spec && spec->unpartitioned;
}

bool calve_delete_reaches(const calve_metadata *metadata, const calve_entry *delete,
                          const calve_entry *data) {
    bool same_partition = calve_bytes_equal(delete->partition_key, data->partition_key);
    if (delete->content == CALVE_EQUALITY_DELETES)
        return data->sequence < delete->sequence &&
               (same_partition || calve_reaches_every_partition(metadata, delete));
    if (!same_partition || data->sequence > delete->sequence) return false;
    calve_bytes target = calve_entry_target(delete);
    return !target.data || calve_bytes_equal(target, calve_bytes_of(data->path));
}

typedef struct calve_scope_link {
    const struct calve_scope_link *next;
    const calve_entry *delete;
} scope_link;

calve_status calve_delete_scopes_init(calve_delete_scopes *reach, const calve_metadata *metadata,
                                      const calve_entries *deletes, calve_error *err) {
    *reach = (calve_delete_scopes){metadata};
    scope_link *links = CALVE_ARENA_NEW(&reach->arena, scope_link, deletes->count);
    CALVE_TRY(calve_allocated(links, err));
    for (size_t i = 0; i < deletes->count; i++) {
        const calve_entry *delete = deletes->items[i];
        const calve_spec *spec = calve_metadata_spec(metadata, delete->spec_id);
        calve_bytes target = calve_entry_target(delete);
        if (!target.data && spec && spec->unpartitioned) {
            links[i] = (scope_link){reach->anywhere, delete};
            reach->anywhere = &links[i];
            continue;
        }
        calve_map_entry *chain;
        CALVE_TRY(target.data ? calve_map_add(&chain, &reach->by_target, target, err)
                              : calve_map_add(&chain, &reach->by_partition, delete->partition_key, err));
        links[i] = (scope_link){chain->value, delete};
        chain->value = &links[i];
    }
    return CALVE_OK;
}

enum { CHAINS = 3 };

static void find_chains(const scope_link *chains[CHAINS], const calve_delete_scopes *reach,
                        const calve_entry *data) {
    chains[0] = calve_map_get(&reach->by_target, calve_bytes_of(data->path));
    chains[1] = calve_map_get(&reach->by_partition, data->partition_key);
    chains[2] = reach->anywhere;
}

calve_status calve_deletes_reaching(calve_entries *out, const calve_delete_scopes *reach,
                                    const calve_entry *data, calve_error *err) {
    const scope_link *chains[CHAINS];
    find_chains(chains, reach, data);
    out->count = 0;
    for (size_t i = 0; i < CHAINS; i++)
        for (const scope_link *link = chains[i]; link; link = link->next)
            if (calve_delete_reaches(reach->metadata, link->delete, data))
                CALVE_TRY(CALVE_VEC_PUSH(out, link->delete, err));
    return CALVE_OK;
}

const calve_entry *calve_any_delete_reaching(const calve_delete_scopes *reach, const calve_entry *data) {
    const scope_link *chains[CHAINS];
    find_chains(chains, reach, data);
    for (size_t i = 0; i < CHAINS; i++)
        for (const scope_link *link = chains[i]; link; link = link->next)
            if (calve_delete_reaches(reach->metadata, link->delete, data)) return link->delete;
    return NULL;
}

void calve_delete_scopes_free(calve_delete_scopes *reach) {
    calve_map_free(&reach->by_target);
    calve_map_free(&reach->by_partition);
    calve_arena_free(&reach->arena);
    *reach = (calve_delete_scopes){0};
}
