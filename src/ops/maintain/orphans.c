/* orphans.c: nothing records that an orphan was ever the table's, so its place and its age must show that. */
#include "ops/maintain/orphans.h"

#include "ops/commands.h"
#include "ops/maintain/strays.h"
#include "storage/path.h"

#define SAFE_AGE_MS (INT64_C(24) * 60 * 60 * 1000)
enum { LISTED_LINES = 20 };

static calve_status below_location(const char **out, calve_custody *c, const char *name, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = calve_arena_printf(&c->arena, "%s/%s", c->table->view.metadata->location,
                                                        name),
                              err));
    return calve_path_normal(out, &c->arena, *out, err);
}

/* A location is only text in a file, and may name a folder that has much else in it. The table's own metadata
 * must lie where that location puts it. */
static calve_status check_location(calve_custody *c, calve_error *err) {
    const calve_metadata *metadata = c->table->view.metadata;
    const char *moved = calve_props_get(&metadata->properties, "write.metadata.path", NULL), *usual, *current;
    CALVE_TRY(below_location(&usual, c, "metadata", err));
    CALVE_TRY(calve_path_normal(&moved, &c->arena, moved ? moved : usual, err));
    CALVE_TRY(calve_path_normal(&current, &c->arena, metadata->path ? metadata->path : "/", err));
    if (calve_path_is_inside(current, usual) || calve_path_is_inside(current, moved)) return CALVE_OK;
    return calve_error_set(err, CALVE_DENIED,
                           "the metadata of %s is not in %s, so that folder may not be the table's own",
                           c->table->name, usual);
}

static calve_status choose_root(const char **out, calve_custody *c, const char *folder, calve_error *err) {
    CALVE_TRY(calve_path_normal(out, &c->arena, folder ? folder : c->table->view.metadata->location, err));
    for (size_t i = 0; i < c->purge.locations.count; i++) {
        const char *location = c->purge.locations.items[i];
        if (strcmp(*out, location) == 0) return CALVE_OK;
    }
    const char *reason;
    CALVE_TRY(calve_purge_check(&reason, &c->purge, *out, err));
    if (!reason) return CALVE_OK;
    return calve_error_set(err, CALVE_DENIED, "%s is not swept for %s: %s", *out, c->table->name, reason);
}

static bool is_a_tables_kind(const calve_stray *stray) {
    static const char *const endings[] = {".parquet", ".avro", ".orc", ".puffin", ".stats"};
    const char *dot = strrchr(calve_path_name(stray->file.path), '.');
    for (size_t i = 0; dot && i < CALVE_COUNT(endings); i++)
        if (strcmp(dot, endings[i]) == 0) return true;
    return stray->file.role == CALVE_ROLE_VERSION;
}

static calve_status judge(calve_sweep *out, calve_custody *c, const calve_strays *strays, int64_t cutoff_ms,
                          calve_error *err) {
    const char *data, *metadata;
    CALVE_TRY(below_location(&data, c, "data", err));
    CALVE_TRY(below_location(&metadata, c, "metadata", err));
    for (size_t i = 0; i < strays->files.count; i++) {
        const calve_stray *stray = &strays->files.items[i];
        const char *path = stray->file.path, *doubt = stray->doubt;
        if (stray->is_hidden) continue;
        if (!doubt && !is_a_tables_kind(stray) && !calve_path_is_inside(path, data) &&
            !calve_path_is_inside(path, metadata))
            doubt = "no table writes such a file there";
        if (doubt)
            CALVE_TRY(calve_custody_spare(c, path, doubt, err));
        else if (stray->modified_ms >= cutoff_ms || stray->modified_ms <= 0)
            out->too_young++;
        else
            CALVE_TRY(calve_custody_propose(c, stray->file, err));
    }
    return CALVE_OK;
}

static calve_status check_alone(const calve_custody *c, const calve_strays *strays, const char *owner,
                                calve_error *err) {
    if (!owner && !strays->rival) return calve_strays_refuse_fork(strays, c->table, err);
    return calve_error_set(err, CALVE_DENIED, "%s shares its location with %s%s, so it is not swept%s",
                           c->table->name, owner ? "" : "the table that is described in ",
                           owner ? owner : strays->rival,
                           owner ? "" : ". If that table was dropped, delete its metadata files first");
}

static calve_status note_refusal(calve_sweep *out, calve_status st) {
    out->is_refused = st == CALVE_DENIED;
    return st;
}

calve_status calve_remove_orphans(calve_sweep *out, calve_custody *custody, const char *folder,
                                  int64_t cutoff_ms, calve_error *err) {
    *out = (calve_sweep){0};
    calve_strays strays = {0};
    const char *root, *owner;
    calve_status st;
    CALVE_CHECK(note_refusal(out, check_location(custody, err)));
    CALVE_CHECK(choose_root(&root, custody, folder, err));
    CALVE_CHECK(calve_strays_find(&strays, custody, root, true, err));
    const char *current = custody->table->view.metadata->path;
    CALVE_CHECK(calve_neighbours_owner(&owner, custody->neighbours, custody->table, current, err));
    CALVE_CHECK(note_refusal(out, check_alone(custody, &strays, owner, err)));
    out->before = strays.listed;
    CALVE_CHECK(judge(out, custody, &strays, cutoff_ms, err));
    st = calve_custody_execute(custody, err);
done:
    calve_strays_free(&strays);
    return st;
}

calve_status calve_sweep_describe(calve_buf *out, const calve_sweep *sweep, const calve_custody *custody,
                                  const char *separator, calve_error *err) {
    calve_heap before = sweep->before, gone = custody->deleted;
    if (gone.files)
        CALVE_TRY(calve_buf_printf(out, err, "%s (%s) -> %s (%s)", CALVE_COUNT_TEXT(before.files, "file"),
                                   CALVE_SIZE_TEXT(before.bytes),
                                   CALVE_COUNT_TEXT(before.files - gone.files, "file"),
                                   CALVE_SIZE_TEXT(before.bytes - gone.bytes)));
    else
        CALVE_TRY(calve_buf_printf(out, err, "No orphan to delete among %s (%s)",
                                   CALVE_COUNT_TEXT(before.files, "file"), CALVE_SIZE_TEXT(before.bytes)));
    if (!sweep->too_young) return CALVE_OK;
    return calve_buf_printf(out, err, "%sKept %s that a running write may still commit", separator,
                            CALVE_COUNT_TEXT(sweep->too_young, "young file"));
}

static calve_status list_orphans(calve_value *list, calve_report *out, const calve_custody *custody,
                                 calve_error *err) {
    size_t count = custody->doomed.count;
    calve_value *items = CALVE_ARENA_NEW(&out->arena, calve_value, count);
    CALVE_TRY(calve_allocated(items, err));
    const char *verb = custody->session->dry_run ? "Would delete" : "Deleted";
    for (size_t i = 0; i < count; i++) {
        items[i] = calve_value_text(custody->doomed.items[i].path);
        if (i < LISTED_LINES)
            CALVE_TRY(calve_buf_printf(&out->text, err, "%s %s\n", verb, custody->doomed.items[i].path));
    }
    *list = calve_report_items(items, count);
    if (count <= LISTED_LINES) return CALVE_OK;
    return calve_buf_printf(&out->text, err, "and %s, which --format json lists\n",
                            CALVE_COUNT_TEXT((int64_t)count - LISTED_LINES, "more file"));
}

static calve_status report(calve_report *out, const calve_sweep *sweep, const calve_custody *custody,
                           calve_error *err) {
    static const char columns[] =
        "dry_run boolean, files_before long, files_after long, bytes_before long, bytes_after long, "
        "files_deleted long, bytes_deleted long, files_too_young long, orphans list<string>, "
        "kept list<struct<path string, reason string>>";
    calve_heap before = sweep->before, gone = custody->deleted;
    bool dry_run = custody->session->dry_run;
    const int64_t numbers[] = {
        dry_run,    before.files, before.files - gone.files, before.bytes, before.bytes - gone.bytes,
        gone.files, gone.bytes,   sweep->too_young};
    calve_value values[CALVE_COUNT(numbers) + 2];
    for (size_t i = 0; i < CALVE_COUNT(numbers); i++) values[i] = calve_value_integer(numbers[i]);
    CALVE_TRY(list_orphans(&values[CALVE_COUNT(numbers)], out, custody, err));
    CALVE_TRY(calve_custody_report(&values[CALVE_COUNT(numbers) + 1], out, custody, "Kept", err));
    CALVE_TRY(calve_sweep_describe(&out->text, sweep, custody, "\n", err));
    CALVE_TRY(calve_buf_append_text(&out->text, "\n", err));
    out->has_findings = custody->is_blind;
    if (dry_run) CALVE_TRY(calve_buf_append_text(&out->summary, "Dry run: nothing was changed", err));
    return calve_report_record(out, columns, values, err);
}

static calve_status run(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err) {
    int64_t cutoff;
    CALVE_TRY(calve_option_cutoff(&cutoff, session->env, arguments, err));
    int64_t now = calve_env_now_ms(session->env);
    if (cutoff == INT64_MIN) cutoff = now - CALVE_ORPHAN_AGE_MS;
    if (cutoff > now + 1 - SAFE_AGE_MS && !calve_option_is_on(arguments, "force"))
        return calve_error_set(
            err, CALVE_USAGE,
            "an age under 24 hours could delete the files of a write that is still running. "
            "If nothing is writing, use `calve remove-orphans` with --force");
    calve_custody custody;
    calve_sweep sweep;
    calve_status st;
    CALVE_CHECK(calve_custody_open(&custody, session, arguments->operands[0], "remove-orphans", NULL, err));
    CALVE_CHECK(calve_remove_orphans(&sweep, &custody, calve_props_get(&arguments->options, "location", NULL),
                                     cutoff, err));
    st = report(out, &sweep, &custody, err);
done:
    calve_custody_close(&custody);
    return st;
}

const calve_command calve_remove_orphans_command = {
    .name = "remove-orphans",
    .operands = "TABLE",
    .summary = "Delete old files in the table's folder that no snapshot needs",
    .examples = "calve remove-orphans db.events --dry-run\n"
                "calve remove-orphans db.events --older-than 7d",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){{"older-than", "AGE", "longer than any write takes; default 3d"},
                               {"before", "TIME", "the same as a moment; UTC if it has no offset"},
                               {"location", "FOLDER", "sweep this folder, within the table's locations"},
                               {"force", NULL, "allow an age under 24 hours"},
                               {0}},
    .run = run,
};
