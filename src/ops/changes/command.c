/* command.c: `changes`, from its options to the commits that they mean. */
#include "ops/changes/changelog.h"
#include "ops/commands.h"
#include "verify/walk.h"

static calve_status choose_commits(calve_changelog_request *request, calve_arena *arena,
                                   const calve_view *view, const calve_snapshot *from,
                                   const calve_snapshot *to, calve_error *err) {
    const calve_metadata *metadata = view->metadata;
    calve_line line;
    CALVE_TRY(calve_line_of(&line, arena, metadata, to, err));
    size_t first = 0;
    if (from) {
        while (first < line.count && line.items[first] != from) first++;
        if (first++ == line.count)
            return calve_error_set(err, CALVE_INVALID,
                                   "no retained history leads from snapshot %" PRId64 " to snapshot %" PRId64,
                                   from->id, to ? to->id : CALVE_NO_SNAPSHOT);
    } else if (line.count && line.items[0]->parent_id != CALVE_NO_SNAPSHOT) {
        calve_env_warn(view->env,
                       "earlier history has expired, so these are the changes after snapshot %" PRId64,
                       line.items[first++]->id);
    }
    request->commits = line.items + first;
    request->commit_count = line.count - first;
    return CALVE_OK;
}

static calve_status add_key(calve_ids *ids, calve_arena *arena, const calve_type *schema, const char *text,
                            size_t length, calve_error *err) {
    size_t spaces = strspn(text, " ");
    const char *name =
        calve_arena_text(arena, (calve_bytes){(const uint8_t *)text + spaces, length - spaces});
    const calve_field *field;
    calve_field_path path;
    CALVE_TRY(calve_allocated(name, err));
    CALVE_TRY(calve_schema_lookup(&field, schema, name, err));
    calve_schema_find(schema, field->id, &path);
    if (path.repeated || calve_type_is_nested(field->type))
        return calve_error_set(err, CALVE_INVALID,
                               "%s cannot be a key: it is nested, or inside a list or map", name);
    return calve_ids_add(ids, field->id, err);
}

static calve_status choose_key(calve_changelog_request *request, calve_arena *arena,
                               const calve_schema_version *schema, const char *names, calve_error *err) {
    request->pairs_by_row_id = !names;
    if (!names)
        return schema->identifier_count
                   ? calve_schema_select(&request->key, arena, schema->type, schema->identifier_ids,
                                         schema->identifier_count, err)
                   : CALVE_OK;
    calve_ids ids = {0};
    calve_status st;
    do {
        size_t length = strcspn(names, ",");
        CALVE_CHECK(add_key(&ids, arena, schema->type, names, length, err));
        names += length;
    } while (*names++);
    st = calve_schema_select(&request->key, arena, schema->type, ids.items, ids.count, err);
done:
    CALVE_VEC_FREE(&ids);
    return st;
}

static calve_status run_changes(calve_report *out, calve_session *session, const calve_arguments *arguments,
                                calve_error *err) {
    const calve_props *options = &arguments->options;
    const calve_snapshot *from, *to;
    calve_view view;
    CALVE_TRY(calve_session_read(&view, &out->arena, session, arguments->operands[0], err));
    CALVE_TRY(calve_find_snapshot(&from, view.metadata, calve_props_get(options, "from", NULL), err));
    CALVE_TRY(calve_find_snapshot(&to, view.metadata, calve_props_get(options, "to", NULL), err));
    const calve_schema_version *schema = to ? calve_schema_at(view.metadata, to) : view.metadata->schema;
    calve_changelog_request request = {.schema = schema->type};
    CALVE_TRY(choose_commits(&request, &out->arena, &view, from, to ? to : view.metadata->current, err));
    CALVE_TRY(choose_key(&request, &out->arena, schema, calve_props_get(options, "key", NULL), err));
    return calve_changelog_open(&out->rows, &view, &request, err);
}

const calve_command calve_changes_command = {
    .name = "changes",
    .operands = "TABLE",
    .summary = "Print the rows that were inserted, deleted and updated between two snapshots",
    .examples = "calve changes db.events --from 5781947118336215154\n"
                "calve changes db.events --from release --to main --key id --format jsonl",
    .min_operands = 1,
    .max_operands = 1,
    .options =
        (const calve_option[]){
            {"from", "SNAPSHOT", "start after this snapshot, branch or tag; by default at the beginning"},
            {"to", "SNAPSHOT", "end with this one; by default the current one"},
            {"key", "COL[,COL]",
             "pair updates by these columns; by default by row id, then identifier fields"},
            {0}},
    .run = run_changes,
};
