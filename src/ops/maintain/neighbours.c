/* neighbours.c: see neighbours.h. Places are compared with their symbolic links resolved. */
#include "ops/maintain/neighbours.h"

#include "ops/maintain/reach.h"
#include "ops/purge.h"
#include "storage/path.h"

/* What was read is trusted for a minute, or for ten times as long as the reading took. That keeps a long run
 * up to date, and spends at most a tenth of it on doing so. */
enum { LEAST_FRESH_MS = 60 * 1000, FRESH_FACTOR = 10, MAX_READS = 5 };

typedef struct {
    const char *name;
    const char *uses_it; /* the reason for keeping a file of its */
    const char *problem; /* why it cannot be read, or NULL */
    calve_status failure;
    bool overlaps; /* one of its locations is, holds or lies in another table's */
} neighbour;

typedef struct claim {
    const struct claim *next;
    neighbour *by;
} claim;

void calve_neighbours_free(calve_neighbours *n) {
    calve_map *maps[] = {&n->tables, &n->by_uuid, &n->by_location, &n->by_file, &n->unknown};
    for (size_t i = 0; i < CALVE_COUNT(maps); i++) calve_map_free(maps[i]);
    calve_arena_free(&n->arena);
    *n = (calve_neighbours){n->serves_many};
}

static calve_status add_claim(calve_neighbours *n, calve_map *map, calve_bytes key, neighbour *by,
                              calve_error *err) {
    calve_map_entry *slot;
    CALVE_TRY(calve_map_add(&slot, map, key, err));
    return calve_allocated(
        slot->value = calve_arena_copy(&n->arena, &(claim){slot->value, by}, sizeof(claim)), err);
}

static bool is_named(const calve_neighbours *n, const neighbour *one, const char *name) {
    return strcmp(one->name, name) == 0 || (n->alias && strcmp(one->name, n->alias) == 0);
}

static neighbour *other_than(const calve_neighbours *n, const claim *claims, const char *name) {
    while (claims && is_named(n, claims->by, name)) claims = claims->next;
    return claims ? claims->by : NULL;
}

/* The claims on the next folder above `path`, from the top. `*at` starts as `path`, and ends as NULL. */
static const claim *next_ground(const calve_neighbours *n, const char *path, const char **at) {
    *at = **at ? strchr(*at + 1, '/') : NULL;
    return *at ? calve_map_get(&n->by_location, (calve_bytes){(const uint8_t *)path, (size_t)(*at - path)})
               : NULL;
}

static calve_status add_neighbour(neighbour **out, calve_neighbours *n, const char *name, calve_error *err) {
    calve_map_entry *slot;
    CALVE_TRY(calve_map_add(&slot, &n->tables, calve_bytes_of(name), err));
    neighbour fresh = {(const char *)slot->key.data, calve_arena_printf(&n->arena, "table %s uses it", name)};
    CALVE_TRY(calve_allocated(fresh.uses_it, err));
    return calve_allocated(*out = slot->value = calve_arena_copy(&n->arena, &fresh, sizeof fresh), err);
}

/* A table that cannot be read may use any file. */
static calve_status note_failure(calve_status st, calve_neighbours *n, const calve_table *asker,
                                 neighbour *one, bool is_doubt, calve_error *err) {
    if (st == CALVE_OK || st == CALVE_NO_MEMORY || st == CALVE_CANCELLED) return st;
    one->failure = st == CALVE_NOT_FOUND ? CALVE_CORRUPT : st; /* it is not the asker that is missing */
    one->problem =
        calve_arena_printf(&n->arena, "cannot tell which files %s uses: %s", one->name, err->message);
    CALVE_TRY(calve_allocated(one->problem, err));
    if (is_doubt) return add_claim(n, &n->unknown, calve_bytes_of(""), one, err);
    calve_env_warn(asker->view.env, "%s", one->problem);
    return CALVE_OK;
}

static calve_status claim_ground(calve_neighbours *n, neighbour *one, const calve_metadata *metadata,
                                 calve_error *err) {
    calve_locations locations;
    CALVE_TRY(calve_locations_of(&locations, &n->arena, metadata, err));
    for (size_t i = 0; i < locations.count; i++) {
        const char *real;
        CALVE_TRY(calve_real_path(&real, &n->arena, locations.items[i], err));
        CALVE_TRY(add_claim(n, &n->by_location, calve_bytes_of(real), one, err));
    }
    return metadata->uuid ? add_claim(n, &n->by_uuid, calve_bytes_of(metadata->uuid), one, err) : CALVE_OK;
}

/* Where a name is no more than a folder, the table in that folder is not a second one. */
static calve_status find_alias(calve_neighbours *n, const calve_table *asker, const neighbour *one,
                               const calve_metadata *metadata, calve_error *err) {
    const char *ours = asker->view.metadata->path, *theirs = metadata->path;
    if (!asker->owns_catalog || n->catalog->ops->register_table || !ours || !theirs) return CALVE_OK;
    CALVE_TRY(calve_real_path(&ours, &n->arena, ours, err));
    CALVE_TRY(calve_real_path(&theirs, &n->arena, theirs, err));
    size_t size = (size_t)(calve_path_name(ours) - ours);
    if (calve_path_name(theirs) == theirs + size && memcmp(ours, theirs, size) == 0) n->alias = one->name;
    return CALVE_OK;
}

/* `*is_gone` if the name was dropped or changed since it was listed. */
static calve_status meet_table(bool *is_gone, calve_neighbours *n, const calve_table *asker, const char *name,
                               calve_error *err) {
    calve_metadata *metadata = NULL;
    neighbour *one;
    CALVE_TRY(calve_env_check(asker->view.env, err));
    CALVE_TRY(add_neighbour(&one, n, name, err));
    calve_status st = calve_catalog_load(&metadata, NULL, n->catalog, name, err);
    *is_gone |= st == CALVE_NOT_FOUND;
    if (st == CALVE_NOT_FOUND) return CALVE_OK;
    CALVE_CHECK(st);
    CALVE_CHECK(find_alias(n, asker, one, metadata, err));
    st = claim_ground(n, one, metadata, err);
done:
    calve_metadata_free(metadata);
    return note_failure(st, n, asker, one, n->checks_all, err);
}

/* Meets the tables that it does not know yet. One that is renamed meanwhile shows up in the next listing. */
static calve_status meet_newcomers(calve_neighbours *n, const calve_table *asker, calve_error *err) {
    if (!n->catalog || (asker->owns_catalog && n->catalog->unavailable)) return CALVE_OK;
    calve_names names = {0};
    calve_status st;
    for (bool is_changed = true; is_changed; names.count = 0) {
        is_changed = false;
        CALVE_CHECK(calve_catalog_list_tables(&names, &n->arena, n->catalog, NULL, err));
        for (size_t i = 0; i < names.count; i++)
            if (!calve_map_find(&n->tables, calve_bytes_of(names.items[i])))
                CALVE_CHECK(meet_table(&is_changed, n, asker, names.items[i], err));
    }
done:
    CALVE_VEC_FREE(&names);
    if (st == CALVE_OK) return st;
    neighbour *all = calve_arena_copy(&n->arena, &(neighbour){"the rest of the catalog"}, sizeof *all);
    CALVE_TRY(calve_allocated(all, err));
    return note_failure(st, n, asker, all, n->checks_all && !asker->owns_catalog, err);
}

static void note_freshness(calve_neighbours *n, const calve_env *env, int64_t began_ms) {
    int64_t now = calve_env_now_ms(env);
    n->fresh_until_ms = CALVE_MAX(n->fresh_until_ms, now + LEAST_FRESH_MS + FRESH_FACTOR * (now - began_ms));
}

calve_status calve_neighbours_meet(calve_neighbours *n, calve_catalog *catalog, const calve_table *table,
                                   calve_error *err) {
    int64_t began = calve_env_now_ms(table->view.env);
    if (began < n->fresh_until_ms) return CALVE_OK;
    calve_neighbours_free(n);
    n->catalog = catalog;
    neighbour *self;
    if (catalog)
        CALVE_TRY(calve_props_bool(&n->checks_all, &catalog->settings, "gc.check-all-tables", true, err));
    CALVE_TRY(add_neighbour(&self, n, table->name, err));
    CALVE_TRY(claim_ground(n, self, table->view.metadata, err));
    CALVE_TRY(meet_newcomers(n, table, err));
    note_freshness(n, table->view.env, began);
    return CALVE_OK;
}

const char *calve_neighbours_twin(const calve_neighbours *n, const calve_table *table) {
    const char *uuid = table->view.metadata->uuid;
    const neighbour *twin =
        uuid ? other_than(n, calve_map_get(&n->by_uuid, calve_bytes_of(uuid)), table->name) : NULL;
    return twin ? twin->name : NULL;
}

calve_status calve_neighbours_owner(const char **out, const calve_neighbours *n, const calve_table *table,
                                    const char *path, calve_error *err) {
    calve_arena arena = {0};
    const neighbour *owner = NULL;
    calve_status st = calve_real_path(&path, &arena, path, err);
    for (const char *at = path; st == CALVE_OK && at && !owner;)
        owner = other_than(n, next_ground(n, path, &at), table->name);
    *out = owner ? owner->name : NULL;
    calve_arena_free(&arena);
    return st;
}

static void mark_overlaps(const claim *inner, const claim *outer) {
    for (const claim *a = inner; a; a = a->next)
        for (const claim *b = outer; b; b = b->next)
            if (a->by != b->by) a->by->overlaps = b->by->overlaps = true;
}

static void find_overlaps(const calve_neighbours *n) {
    for (size_t i = 0; i < n->by_location.entries.count; i++) {
        const calve_map_entry *ground = &n->by_location.entries.items[i];
        const char *path = (const char *)ground->key.data;
        mark_overlaps(ground->value, ground->value);
        for (const char *at = path; at;) mark_overlaps(ground->value, next_ground(n, path, &at));
    }
}

/* What all spellings of a file share: its inode, or its key in a bucket that may have several names. */
static calve_bytes identity_of(calve_inode *inode, const char *real) {
    if (calve_inode_of(inode, real)) return CALVE_KEY(*inode);
    const char *authority = strstr(real, "://"), *key = authority ? strchr(authority + 3, '/') : NULL;
    return calve_bytes_of(key ? key : real);
}

static calve_status claim_file(calve_neighbours *n, neighbour *one, const char *path, calve_error *err) {
    calve_arena arena = {0};
    calve_inode inode;
    bool is_home = false, is_contested = false;
    calve_status st;
    CALVE_CHECK(calve_real_path(&path, &arena, path, err));
    for (const char *at = path; at;)
        for (const claim *c = next_ground(n, path, &at); c && !is_contested; c = c->next)
            *(c->by == one ? &is_home : &is_contested) = true;
    if (!is_home || is_contested) st = add_claim(n, &n->by_file, identity_of(&inode, path), one, err);
done:
    calve_arena_free(&arena);
    return st;
}

static calve_status claim_files(calve_neighbours *n, neighbour *one, const calve_view *view,
                                calve_error *err) {
    calve_reach reach = {.needs_no_sizes = true};
    calve_status st;
    CALVE_CHECK(calve_reach_snapshots(&reach, view, NULL, true, err));
    CALVE_CHECK(calve_reach_versions(&reach, view->metadata, true, err));
    for (size_t i = 0; i < reach.files.entries.count; i++)
        CALVE_CHECK(claim_file(n, one, ((calve_reached *)reach.files.entries.items[i].value)->path, err));
done:
    calve_reach_free(&reach);
    return st;
}

/* The table's own expiry may take a manifest away while it is read, so a missing one means starting over. */
static calve_status read_table(bool *is_gone, calve_neighbours *n, const calve_table *asker, neighbour *one,
                               calve_error *err) {
    calve_status st = CALVE_NOT_FOUND;
    for (int i = 0; i < MAX_READS && st == CALVE_NOT_FOUND; i++) {
        calve_metadata *metadata = NULL;
        calve_io *io = NULL;
        st = calve_catalog_load(&metadata, &io, n->catalog, one->name, err);
        bool is_absent = st == CALVE_NOT_FOUND;
        if (st == CALVE_OK) st = claim_files(n, one, &(calve_view){asker->view.env, io, NULL, metadata}, err);
        calve_metadata_free(metadata);
        calve_io_free(io);
        *is_gone |= is_absent;
        if (is_absent) return CALVE_OK;
    }
    return note_failure(st, n, asker, one, true, err);
}

static calve_status read_tables(calve_neighbours *n, const calve_table *asker, calve_error *err) {
    const calve_env *env = asker->view.env;
    int64_t began = calve_env_now_ms(env);
    for (size_t next = 0; next < n->tables.entries.count;) {
        bool is_gone = false;
        if (!n->checks_all) find_overlaps(n);
        for (; next < n->tables.entries.count; next++) {
            neighbour *one = n->tables.entries.items[next].value;
            CALVE_TRY(calve_env_check(env, err));
            if (one->problem || !(n->checks_all || one->overlaps)) continue;
            if (n->serves_many || !is_named(n, one, asker->name))
                CALVE_TRY(read_table(&is_gone, n, asker, one, err));
        }
        if (is_gone) CALVE_TRY(meet_newcomers(n, asker, err));
    }
    n->knows_files = true;
    note_freshness(n, env, began);
    return CALVE_OK;
}

calve_status calve_neighbours_user(const char **reason, calve_neighbours *n, const calve_table *table,
                                   const char *path, calve_error *err) {
    CALVE_TRY(calve_neighbours_meet(n, n->catalog, table, err));
    if (!n->knows_files) CALVE_TRY(read_tables(n, table, err));
    *reason = NULL;
    if (!n->by_file.entries.count) return CALVE_OK;
    calve_arena arena = {0};
    calve_inode inode;
    calve_status st = calve_path_normal(&path, &arena, path, err);
    const neighbour *user =
        st == CALVE_OK ? other_than(n, calve_map_get(&n->by_file, identity_of(&inode, path)), table->name)
                       : NULL;
    if (user) *reason = user->uses_it;
    calve_arena_free(&arena);
    return st;
}

calve_status calve_neighbours_blind_spot(const char **reason, const calve_neighbours *n,
                                         const calve_table *table) {
    const neighbour *one = other_than(n, calve_map_get(&n->unknown, calve_bytes_of("")), table->name);
    *reason = one ? one->problem : NULL;
    return one ? one->failure : CALVE_OK;
}
