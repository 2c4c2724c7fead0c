/* shares.c: see shares.h. Files are lined up by partition, in the order that the manifests have them, and the
 * line is cut. Neighbours so stay together, which keeps a share's key ranges narrow. */
#include "ops/tasks/shares.h"

#include "base/hash.h"
#include "scan/delete_index.h"

enum { OPENING_BYTES = 256 << 10 };     /* what a file costs however small it is */
#define LARGEST_FILE (INT64_C(1) << 40) /* so that sums of claimed sizes cannot overflow */
#define WHOLE_TABLE UINT64_C(0)

/* Paths and partitions go by their hashes. A collision only sends a task a delete that it has no use for. */
typedef struct calve_packed_file {
    calve_bytes packed;
    uint64_t path, partition;
    uint64_t scope; /* of a delete: its target's path, its partition, or WHOLE_TABLE */
    int64_t bytes;
    size_t rank;
} packed_file;

typedef struct calve_packed_deletes {
    const packed_file *items; /* by scope */
    size_t count;
} packed_deletes;

typedef struct {
    calve_packer packer; /* for one entry at a time */
    calve_arena arena;
    CALVE_VEC(packed_file) files;
} batch;

typedef struct {
    const calve_change *change;
    const calve_workload *work;
    const calve_map *covered;
    calve_arena *arena;
    calve_manifest_list manifests;
    batch *batches; /* one for each manifest */
    bool wants_deletes;
    packed_file *files;
    size_t file_count, unit_count, grouped_count;
    calve_unit *units;
    packed_deletes *deletes;
} planner;

static calve_status add_file(batch *to, const calve_metadata *metadata, const calve_entry *entry,
                             calve_error *err) {
    calve_buf_clear(&to->packer.buf);
    calve_pack_entry(&to->packer, metadata, entry);
    CALVE_TRY(calve_packed(&to->packer, err));
    const char *kept = calve_arena_text(&to->arena, calve_buf_view(&to->packer.buf));
    CALVE_TRY(calve_allocated(kept, err));
    packed_file file = {.packed = {(const uint8_t *)kept, to->packer.buf.size},
                        .path = calve_hash_bytes(calve_bytes_of(entry->path)),
                        .partition = calve_hash_bytes(entry->partition_key),
                        .bytes = CALVE_MIN(CALVE_MAX(entry->file_size, 0), LARGEST_FILE) + OPENING_BYTES};
    calve_bytes target = calve_entry_target(entry);
    file.scope = target.data                               ? calve_hash_bytes(target)
                 : calve_delete_is_global(metadata, entry) ? WHOLE_TABLE
                                                           : file.partition;
    return CALVE_VEC_PUSH(&to->files, file, err);
}

static bool is_covered(const planner *p, const calve_entry *entry) {
    return p->covered->entries.count && calve_map_find(p->covered, calve_bytes_of(entry->path));
}

static calve_status read_manifest(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    planner *p = context;
    const calve_view *view = &p->change->view;
    const calve_manifest *manifest = &p->manifests.items[index];
    const calve_expr *condition = p->wants_deletes ? NULL : p->work->condition;
    if (manifest->holds_deletes != p->wants_deletes ||
        (manifest->files[CALVE_ADDED] == 0 && manifest->files[CALVE_EXISTING] == 0) ||
        !(calve_manifest_outcomes(condition, view->metadata, manifest) & CALVE_MAY_TRUE))
        return CALVE_OK;
    calve_arena scratch = {0};
    calve_entry_list entries;
    calve_status st;
    CALVE_CHECK(calve_manifest_read(&entries, &scratch, view->io, view->metadata, manifest, err));
    for (size_t i = 0; i < entries.count; i++) {
        const calve_entry *entry = &entries.items[i];
        if (entry->status != CALVE_DELETED && !is_covered(p, entry) &&
            (calve_entry_outcomes(condition, view->metadata, entry, false) & CALVE_MAY_TRUE))
            CALVE_CHECK(add_file(&p->batches[index], view->metadata, entry, err));
    }
done:
    calve_arena_free(&scratch);
    return st;
}

/* Moves the batches into the arena as one list, and empties them. */
static calve_status join_batches(packed_file **out, size_t *count, planner *p, calve_error *err) {
    size_t total = 0;
    for (size_t b = 0; b <= p->manifests.count; b++) total += p->batches[b].files.count;
    CALVE_TRY(calve_allocated(*out = CALVE_ARENA_NEW(p->arena, packed_file, total), err));
    *count = 0;
    for (batch *b = p->batches; b <= p->batches + p->manifests.count; b++) {
        for (size_t i = 0; i < b->files.count; i++) (*out)[(*count)++] = b->files.items[i];
        calve_arena_absorb(p->arena, &b->arena);
        CALVE_VEC_FREE(&b->files);
    }
    return CALVE_OK;
}

static calve_status add_listed(planner *p, calve_error *err) {
    const calve_workload *work = p->work;
    batch *listed = &p->batches[p->manifests.count];
    CALVE_TRY(calve_allocated(p->units = CALVE_ARENA_NEW(p->arena, calve_unit, work->unit_count), err));
    for (size_t u = 0, next = 0; u <= work->unit_count; u++) {
        size_t before = listed->files.count;
        size_t end = u < work->unit_count ? next + work->units[u].count : work->files->count;
        for (; next < end; next++)
            if (!is_covered(p, work->files->items[next]))
                CALVE_TRY(add_file(listed, p->change->view.metadata, work->files->items[next], err));
        if (u == work->unit_count || listed->files.count == before) continue;
        p->units[p->unit_count++] = (calve_unit){listed->files.count - before, work->units[u].bytes};
        p->grouped_count = listed->files.count;
    }
    return CALVE_OK;
}

static int compare_ranks(const void *left, const void *right) {
    const packed_file *a = left, *b = right;
    if (a->rank != b->rank) return a->rank < b->rank ? -1 : 1;
    return (a->scope > b->scope) - (a->scope < b->scope);
}

/* A data file has no scope, so that member holds its place among its partition's. */
static calve_status line_up(packed_file *files, size_t count, calve_error *err) {
    calve_map ranks = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < count; i++) {
        calve_map_entry *seen;
        CALVE_CHECK(calve_map_add(&seen, &ranks, CALVE_KEY(files[i].partition), err));
        files[i].rank = (size_t)(seen - ranks.entries.items);
        files[i].scope = i;
    }
    qsort(files, count, sizeof *files, compare_ranks);
done:
    calve_map_free(&ranks);
    return st;
}

static size_t first_in_scope(const packed_deletes *deletes, uint64_t scope) {
    size_t low = 0;
    for (size_t high = deletes->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (deletes->items[middle].scope < scope)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static size_t count_in_scope(const packed_deletes *deletes, size_t first, uint64_t scope) {
    size_t end = first;
    while (end < deletes->count && deletes->items[end].scope == scope) end++;
    return end - first;
}

static int64_t bytes_of(const packed_file *files, size_t count) {
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += files[i].bytes;
    return bytes;
}

/* How many files from `first` should not be parted: a whole partition, if they share deletes and fit. */
static size_t inseparable(const planner *p, size_t first, int64_t room) {
    uint64_t partition = p->files[first].partition;
    if (first > p->grouped_count && p->files[first - 1].partition == partition) return 1;
    if (!count_in_scope(p->deletes, first_in_scope(p->deletes, partition), partition)) return 1;
    size_t end = first;
    while (end < p->file_count && p->files[end].partition == partition) end++;
    return bytes_of(p->files + first, end - first) <= room ? end - first : 1;
}

static calve_status cut(calve_shares *out, const planner *p, calve_share_limits limits, calve_error *err) {
    int64_t left = bytes_of(p->files, p->file_count);
    int64_t wanted = CALVE_MAX((int64_t)((uint64_t)(left - 1) / limits.bytes) + 1, (int64_t)limits.slots);
    for (size_t next = 0, unit = 0; next < p->file_count; wanted = CALVE_MAX(wanted - 1, 1)) {
        int64_t target = left / wanted;
        calve_share share = {p->files + next, .units = p->units ? p->units + unit : NULL,
                             .deletes = p->deletes};
        while (next < p->file_count) {
            bool is_unit = p->units && unit < p->unit_count;
            size_t count = is_unit ? p->units[unit].count : inseparable(p, next, target + target / 2);
            int64_t bytes = bytes_of(p->files + next, count);
            if (share.file_count && share.bytes + bytes / 2 > target) break;
            share.file_count += count;
            share.bytes += bytes;
            share.unit_count += is_unit;
            unit += is_unit;
            next += count;
        }
        left -= share.bytes;
        CALVE_TRY(CALVE_VEC_PUSH(out, share, err));
    }
    return CALVE_OK;
}

calve_status calve_shares_plan(calve_shares *out, calve_arena *arena, const calve_change *change,
                               const calve_workload *work, const calve_map *covered,
                               calve_share_limits limits, calve_error *err) {
    const calve_env *env = change->view.env;
    planner p = {change, work, covered, arena};
    packed_file *deletes;
    CALVE_TRY(calve_view_manifests(&p.manifests, &change->view, change->read, err));
    CALVE_TRY(calve_allocated(p.deletes = CALVE_ARENA_NEW(arena, packed_deletes, 1), err));
    CALVE_TRY(calve_allocated(p.batches = CALVE_NEW(batch, p.manifests.count + 1), err));
    calve_status st;
    CALVE_CHECK(work->files ? add_listed(&p, err)
                            : calve_env_run(env, "planning", p.manifests.count, read_manifest, &p, err));
    CALVE_CHECK(join_batches(&p.files, &p.file_count, &p, err));
    if (!p.file_count) goto done;
    CALVE_CHECK(line_up(p.files + p.grouped_count, p.file_count - p.grouped_count, err));
    p.wants_deletes = true;
    CALVE_CHECK(calve_env_run(env, NULL, p.manifests.count, read_manifest, &p, err));
    CALVE_CHECK(join_batches(&deletes, &p.deletes->count, &p, err));
    qsort(deletes, p.deletes->count, sizeof *deletes, compare_ranks);
    p.deletes->items = deletes;
    st = cut(out, &p, limits, err);
done:
    for (size_t b = 0; b <= p.manifests.count; b++) {
        calve_buf_free(&p.batches[b].packer.buf);
        calve_arena_free(&p.batches[b].arena);
        CALVE_VEC_FREE(&p.batches[b].files);
    }
    calve_free(p.batches);
    return st;
}

static void pack_deletes(calve_packer *p, const calve_share *share) {
    calve_map scopes = {0};
    calve_error unused;
    for (size_t i = 0; share->deletes && share->deletes->count && i < share->file_count; i++) {
        const uint64_t own[] = {WHOLE_TABLE, share->files[i].partition, share->files[i].path};
        for (size_t k = 0; k < CALVE_COUNT(own); k++)
            p->failed |= calve_map_put(&scopes, CALVE_KEY(own[k]), NULL, &unused) != CALVE_OK;
    }
    size_t total = 0;
    for (int pass = 0; pass < 2; pass++) {
        if (pass) calve_pack_int(p, (int64_t)total);
        for (size_t i = 0; i < scopes.entries.count; i++) {
            uint64_t scope = calve_load_le64(scopes.entries.items[i].key.data);
            size_t first = first_in_scope(share->deletes, scope),
                   count = count_in_scope(share->deletes, first, scope);
            total += count;
            for (size_t k = 0; pass && k < count; k++)
                calve_pack_raw(p, share->deletes->items[first + k].packed);
        }
    }
    calve_map_free(&scopes);
}

void calve_share_pack(calve_packer *p, const calve_share *share) {
    calve_pack_int(p, (int64_t)share->file_count);
    for (size_t i = 0; i < share->file_count; i++) calve_pack_raw(p, share->files[i].packed);
    pack_deletes(p, share);
    calve_pack_int(p, (int64_t)share->unit_count);
    for (size_t i = 0; i < share->unit_count; i++) {
        calve_pack_int(p, (int64_t)share->units[i].count);
        calve_pack_int(p, share->units[i].bytes);
    }
}

calve_status calve_share_files(calve_entry_list *out, calve_arena *arena, const calve_share *share,
                               const calve_metadata *metadata, calve_error *err) {
    calve_entry *entries = CALVE_ARENA_NEW(arena, calve_entry, share->file_count);
    CALVE_TRY(calve_allocated(entries, err));
    for (size_t i = 0; i < share->file_count; i++) {
        calve_unpacker u = {calve_cursor_of(share->files[i].packed), arena};
        calve_unpack_entry(&entries[i], &u, metadata);
        CALVE_TRY(calve_unpacked(&u, err));
    }
    *out = (calve_entry_list){entries, share->file_count};
    return CALVE_OK;
}
