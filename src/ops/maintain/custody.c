/* custody.c: see custody.h. */
#include "ops/maintain/custody.h"

#include "catalog/version.h"
#include "column/text.h"
#include "ops/maintain/ground.h"

enum { SPARED_LINES = 20 };

static calve_status guard_locations(calve_custody *c, calve_error *err) {
    calve_purge_free(&c->purge);
    CALVE_TRY(calve_purge_init(&c->purge, c->table, err));
    return calve_ground_check(c->session->catalog, c->table->name, c->table->view.metadata, err);
}

calve_status calve_custody_open(calve_custody *c, calve_session *session, const char *table,
                                const char *command, calve_neighbours *neighbours, calve_error *err) {
    *c = (calve_custody){session, .neighbours = neighbours ? neighbours : &c->own_neighbours};
    CALVE_TRY(calve_refuse_in_transaction(session, command, err));
    CALVE_TRY(calve_table_open(&c->table, session->env, session->catalog, table, session->relocate, err));
    CALVE_TRY(guard_locations(c, err));
    CALVE_TRY(calve_neighbours_meet(c->neighbours, session->catalog, c->table, err));
    const char *twin = calve_neighbours_twin(c->neighbours, c->table);
    if (!twin) return CALVE_OK;
    return calve_error_set(
        err, CALVE_DENIED,
        "%s and %s are one table registered twice, so neither may delete its files: drop one "
        "of the names first, without PURGE",
        table, twin);
}

void calve_custody_close(calve_custody *c) {
    calve_purge_free(&c->purge);
    calve_table_close(c->table);
    calve_neighbours_free(&c->own_neighbours);
    calve_reach_free(&c->needed);
    CALVE_VEC_FREE(&c->doomed);
    CALVE_VEC_FREE(&c->spared);
    calve_arena_free(&c->arena);
    *c = (calve_custody){0};
}

calve_status calve_custody_refresh(calve_custody *c, bool logged, calve_error *err) {
    CALVE_TRY(calve_table_reload(c->table, err));
    CALVE_TRY(guard_locations(c, err));
    calve_status st = calve_reach_snapshots(&c->needed, &c->table->view, NULL, true, err);
    CALVE_TRY(calve_error_wrap(err, st, "no file is deleted, since a snapshot that stays cannot be read"));
    return calve_reach_versions(&c->needed, c->table->view.metadata, logged, err);
}

void calve_custody_forget(calve_custody *c) {
    calve_reach_free(&c->needed);
    c->doomed.count = c->spared.count = c->roles_done = 0;
    c->is_blind = false;
}

calve_status calve_custody_spare(calve_custody *c, const char *path, const char *reason, calve_error *err) {
    calve_spared spared = {calve_arena_strdup(&c->arena, path), calve_arena_strdup(&c->arena, reason)};
    CALVE_TRY(calve_allocated(spared.path ? spared.reason : NULL, err));
    return CALVE_VEC_PUSH(&c->spared, spared, err);
}

static calve_status ask_neighbours(const char **reason, calve_custody *c, const char *path,
                                   calve_error *err) {
    CALVE_TRY(calve_neighbours_user(reason, c->neighbours, c->table, path, err));
    if (!*reason) c->is_blind |= calve_neighbours_blind_spot(reason, c->neighbours, c->table) != CALVE_OK;
    return CALVE_OK;
}

calve_status calve_custody_propose(calve_custody *c, calve_reached file, calve_error *err) {
    bool is_needed;
    const char *reason;
    CALVE_TRY(calve_reach_has(&is_needed, &c->needed, file.path, err));
    if (is_needed) return CALVE_OK;
    CALVE_TRY(calve_purge_check(&reason, &c->purge, file.path, err));
    if (!reason) CALVE_TRY(calve_reach_doubt(&reason, &c->needed, file.path, err));
    if (!reason) CALVE_TRY(ask_neighbours(&reason, c, file.path, err));
    if (reason) return calve_custody_spare(c, file.path, reason, err);
    CALVE_TRY(calve_allocated(file.path = calve_arena_strdup(&c->arena, file.path), err));
    return CALVE_VEC_PUSH(&c->doomed, file, err);
}

calve_status calve_custody_propose_all(calve_custody *c, const calve_reach *files, calve_error *err) {
    for (size_t i = 0; i < files->files.entries.count; i++)
        CALVE_TRY(calve_custody_propose(c, *(calve_reached *)files->files.entries.items[i].value, err));
    return CALVE_OK;
}

/* A table in a folder counts on its versions going oldest first: a name that is free again can be won twice.
 */
static int compare_doomed(const void *left, const void *right) {
    const calve_reached *a = left, *b = right;
    if (a->role != b->role) return a->role < b->role ? -1 : 1;
    int64_t x, y;
    calve_version_of(&x, a->path);
    calve_version_of(&y, b->path);
    return x != y ? (x > y) - (x < y) : strcmp(a->path, b->path);
}

calve_status calve_custody_execute_role(calve_custody *c, calve_role role, calve_error *err) {
    if (c->roles_done & 1U << role) return CALVE_OK;
    if (!c->roles_done) CALVE_VEC_SORT(&c->doomed, compare_doomed);
    const char **paths = CALVE_ARENA_NEW(&c->arena, const char *, c->doomed.count);
    CALVE_TRY(calve_allocated((void *)paths, err));
    size_t count = 0;
    uint64_t bytes = 0;
    for (size_t i = 0; i < c->doomed.count; i++) {
        if (c->doomed.items[i].role != role) continue;
        paths[count++] = c->doomed.items[i].path;
        bytes += (uint64_t)c->doomed.items[i].size;
    }
    if (!c->session->dry_run) CALVE_TRY(calve_purge_remove(&c->purge, paths, count, err));
    c->roles_done |= 1U << role;
    c->deleted.files += (int64_t)count;
    c->deleted.bytes = (int64_t)((uint64_t)c->deleted.bytes + bytes);
    return CALVE_OK;
}

calve_status calve_custody_execute(calve_custody *c, calve_error *err) {
    for (calve_role role = CALVE_ROLE_CONTENT; role <= CALVE_ROLE_VERSION; role++)
        CALVE_TRY(calve_custody_execute_role(c, role, err));
    return CALVE_OK;
}

calve_status calve_custody_report(calve_value *list, calve_report *report, const calve_custody *c,
                                  const char *verb, calve_error *err) {
    size_t count = c->spared.count;
    calve_value *items = CALVE_ARENA_NEW(&report->arena, calve_value, 3 * count);
    CALVE_TRY(calve_allocated(items, err));
    for (size_t i = 0; i < count; i++) {
        const calve_spared *file = &c->spared.items[i];
        calve_value *pair = items + count + 2 * i;
        pair[0] = calve_value_text(file->path);
        pair[1] = calve_value_text(file->reason);
        items[i] = calve_report_items(pair, 2);
        if (i < SPARED_LINES)
            CALVE_TRY(calve_buf_printf(&report->text, err, "%s %s: %s\n", verb, file->path, file->reason));
    }
    *list = calve_report_items(items, count);
    if (count <= SPARED_LINES) return CALVE_OK;
    return calve_buf_printf(&report->text, err, "and %s, which --format json lists\n",
                            CALVE_COUNT_TEXT((int64_t)count - SPARED_LINES, "more file"));
}

calve_status calve_option_cutoff(int64_t *ms, const calve_env *env, const calve_arguments *arguments,
                                 calve_error *err) {
    const char *time = calve_props_get(&arguments->options, "before", NULL);
    int64_t age;
    CALVE_TRY(calve_option_duration(&age, arguments, "older-than", -1, err));
    *ms = age < 0 ? INT64_MIN : calve_env_now_ms(env) + 1 - age;
    if (!time) return CALVE_OK;
    if (age >= 0) return calve_error_set(err, CALVE_USAGE, "give --older-than or --before, not both");
    calve_arena arena = {0};
    calve_value instant;
    calve_status st =
        calve_value_parse(&instant, &arena, calve_type_of(CALVE_TIMESTAMPTZ), calve_bytes_of(time), err);
    calve_arena_free(&arena);
    if (st != CALVE_OK) return calve_error_wrap(err, CALVE_USAGE, "--before");
    *ms = instant.integer / 1000;
    return CALVE_OK;
}
