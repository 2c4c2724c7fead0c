/* bind_source.c: finds what follows FROM, and reads it with the condition and the columns pushed down. */
#include <strings.h>

#include "column/scalar.h"
#include "column/text.h"
#include "ops/inspect.h"
#include "ops/source.h"
#include "scan/scan.h"
#include "sql/binder.h"

calve_status calve_bind_joined(const char **out, calve_binder *b, const calve_ast_name *name,
                               size_t part_count) {
    const char *first = name->parts.items[0];
    if (name->is_path && (part_count > 1 || !*first))
        return calve_bind_fail(b, CALVE_NOT_FOUND, name->at, "'%s'%s%s names no table", first,
                               part_count > 1 ? "." : "", part_count > 1 ? name->parts.items[1] : "");
    *out = calve_arena_printf(b->arena, "%s%s", name->is_path && !strchr(first, '/') ? "./" : "", first);
    for (size_t i = 0; *out && part_count > 1 && i < part_count; i++) {
        const char *part = name->parts.items[i];
        if (strpbrk(part, "./"))
            return calve_bind_fail(b, CALVE_INVALID, name->at,
                                   "a part of a name cannot hold a dot or a slash; write a path as a string");
        if (i) *out = calve_arena_printf(b->arena, "%s.%s", *out, part);
    }
    return calve_allocated(*out, b->err);
}

calve_status calve_bind_table(const char **out, calve_binder *b, const calve_ast_name *name,
                              size_t part_count) {
    CALVE_TRY(calve_bind_joined(out, b, name, part_count));
    if (!b->session->space || strpbrk(*out, "./")) return CALVE_OK;
    return calve_allocated(*out = calve_arena_printf(b->arena, "%s.%s", b->session->space, *out), b->err);
}

static const char *after_prefix(const char *text, const char *prefix) {
    return text && strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

calve_status calve_bind_table_name(calve_table_name *out, calve_binder *b, const calve_ast_name *name) {
    size_t count = name->parts.count;
    const char *last = name->parts.items[count - 1];
    bool may_split =
        count > (name->is_path || b->session->space ? 1 : 2) &&
        (after_prefix(last, "branch_") || after_prefix(last, "tag_") || calve_is_metadata_table(last));
    *out = (calve_table_name){0};
    if (!may_split || !name->is_path) CALVE_TRY(calve_bind_table(&out->table, b, name, count));
    if (!may_split) return CALVE_OK;
    if (!name->is_path) {
        calve_arena scratch = {0};
        calve_view view;
        calve_status st = calve_session_read(&view, &scratch, b->session, out->table, b->err);
        calve_arena_free(&scratch);
        if (st != CALVE_NOT_FOUND) return st;
    }
    CALVE_TRY(calve_allocated(out->suffix = calve_arena_strdup(b->arena, last), b->err));
    return calve_bind_table(&out->table, b, name, count - 1);
}

/* As in Spark, a branch is read with the current schema, and any other version with its own. */
static void use_snapshot(calve_relation *r, const calve_snapshot *snapshot, bool is_branch) {
    const calve_schema_version *schema = calve_metadata_schema(r->view.metadata, snapshot->schema_id);
    r->snapshot = snapshot;
    if (schema && !is_branch) r->stored = schema->type;
}

static bool use_ref(calve_relation *r, const char *name) {
    const calve_ref *ref = calve_metadata_ref(r->view.metadata, name);
    const calve_snapshot *snapshot = ref ? calve_metadata_snapshot(r->view.metadata, ref->snapshot_id) : NULL;
    if (snapshot) use_snapshot(r, snapshot, !ref->is_tag);
    return snapshot || strcmp(name, "main") == 0;
}

static calve_status travel_to_version(calve_relation *r, calve_binder *b, const calve_ast_expr *tree) {
    const calve_type *type = NULL;
    calve_value value;
    CALVE_TRY(calve_bind_constant(&value, &type, b, tree, "VERSION AS OF"));
    if (!value.valid || (type->kind != CALVE_STRING && type->kind != CALVE_INT && type->kind != CALVE_LONG))
        return calve_bind_fail(b, CALVE_INVALID, tree->at,
                               "VERSION AS OF takes a snapshot id, or a branch or tag in quotes");
    const char *text = type->kind == CALVE_STRING ? calve_arena_text(b->arena, value.bytes)
                                                  : calve_arena_printf(b->arena, "%" PRId64, value.integer);
    CALVE_TRY(calve_allocated(text, b->err));
    int64_t id;
    const calve_snapshot *snapshot =
        calve_parse_int(&id, text) ? calve_metadata_snapshot(r->view.metadata, id) : NULL;
    if (snapshot) use_snapshot(r, snapshot, false);
    if (snapshot || use_ref(r, text)) return CALVE_OK;
    return calve_bind_fail(b, CALVE_NOT_FOUND, tree->at, "the table has no snapshot, branch or tag %s", text);
}

static calve_status travel_to_time(calve_relation *r, calve_binder *b, const calve_ast_expr *tree) {
    const calve_type *type = calve_type_of(CALVE_TIMESTAMPTZ);
    const calve_ast_expr cast = {.kind = CALVE_AST_CAST, .at = tree->at, .args = {&tree, 1}, .type = type};
    calve_value value;
    CALVE_TRY(calve_bind_constant(&value, &type, b, &cast, "TIMESTAMP AS OF"));
    const calve_snapshot *snapshot =
        value.valid ? calve_metadata_snapshot_at(r->view.metadata, calve_floor_div(value.integer, 1000))
                    : NULL;
    if (snapshot) {
        use_snapshot(r, snapshot, false);
        return CALVE_OK;
    }
    calve_buf shown = {0};
    calve_status st = calve_value_format(&shown, type, &value, b->err);
    if (st == CALVE_OK)
        st = calve_bind_fail(b, CALVE_NOT_FOUND, tree->at, "the table has no snapshot as old as %s",
                             calve_buf_text(&shown));
    calve_buf_free(&shown);
    return st;
}

typedef struct calve_table_read {
    const char *name;
    calve_view view;
    const struct calve_table_read *earlier;
} table_read;

/* A statement sees one version of a table, however often it names it. */
static calve_status read_once(calve_view *out, calve_binder *b, const char *name) {
    for (const table_read *read = b->tables_read; read; read = read->earlier) {
        if (strcmp(read->name, name) != 0) continue;
        *out = read->view;
        return CALVE_OK;
    }
    CALVE_TRY(calve_session_read(out, b->arena, b->session, name, b->err));
    const table_read read = {name, *out, b->tables_read};
    return calve_allocated(b->tables_read = calve_arena_copy(b->arena, &read, sizeof read), b->err);
}

static calve_status open_table(calve_relation *r, calve_binder *b, const calve_ast_source *source) {
    calve_table_name name;
    CALVE_TRY(calve_bind_table_name(&name, b, &source->name));
    CALVE_TRY(read_once(&r->view, b, name.table));
    r->snapshot = r->view.metadata->current;
    r->stored = r->view.metadata->schema->type;
    const char *branch = after_prefix(name.suffix, "branch_"), *tag = after_prefix(name.suffix, "tag_");
    if (branch || tag) {
        if (source->version || source->timestamp)
            return calve_error_set(b->err, CALVE_INVALID, "AS OF cannot follow a branch or a tag");
        if (!use_ref(r, branch ? branch : tag))
            return calve_error_set(b->err, CALVE_NOT_FOUND, "table %s has no %s %s", name.table,
                                   branch ? "branch" : "tag", branch ? branch : tag);
        calve_relation_qualify(r, source, true);
    }
    if (source->version) CALVE_TRY(travel_to_version(r, b, source->version));
    if (source->timestamp) CALVE_TRY(travel_to_time(r, b, source->timestamp));
    const char *step = r->snapshot ? calve_arena_printf(b->arena, "scan %s at snapshot %" PRId64, name.table,
                                                        r->snapshot->id)
                                   : calve_arena_printf(b->arena, "scan %s, which is empty", name.table);
    CALVE_TRY(calve_allocated(step, b->err));
    CALVE_TRY(calve_bind_note(b, step, NULL, 0));
    if (!name.suffix || branch || tag) return CALVE_OK;
    calve_view *view = calve_arena_copy(b->arena, &r->view, sizeof r->view);
    CALVE_TRY(calve_allocated(view, b->err));
    return calve_metadata_table(&r->rows, view, r->snapshot, name.suffix, b->err);
}

static calve_status rename_columns(const calve_type **schema, calve_binder *b,
                                   const calve_ast_source *source) {
    size_t count = (*schema)->field_count;
    if (source->columns.count && source->columns.count != count)
        return calve_bind_fail(b, CALVE_INVALID, source->name.at,
                               "%s has %zu columns, but %zu names are given", source->alias, count,
                               source->columns.count);
    calve_field *fields;
    CALVE_TRY(CALVE_BIND_NEW(b, fields, count));
    for (size_t i = 0; i < count; i++) {
        fields[i] = (*schema)->fields[i];
        if (source->columns.count) fields[i].name = source->columns.items[i];
    }
    return calve_bind_schema(schema, b, fields, count);
}

/* A query that WITH named is run anew at each use, and sees only the names before it. */
static calve_status open_named_query(calve_rows **out, calve_binder *b, const char *name) {
    enum { MOST_USES = 10000 }; /* a chain in which each uses the last twice doubles them at every link */
    const calve_named_queries *all = b->with;
    for (const calve_named_queries *level = all; level; level = level->outer) {
        for (size_t i = level->count; i-- > 0;) {
            if (strcasecmp(level->items[i].alias, name) != 0) continue;
            if (++b->named_uses > MOST_USES)
                return calve_error_set(b->err, CALVE_UNSUPPORTED,
                                       "the queries that WITH names would run more than %d times", MOST_USES);
            b->with = &(calve_named_queries){level->items, i, level->outer};
            calve_status st = calve_bind_query(out, b, level->items[i].query);
            b->with = all;
            CALVE_TRY(st);
            const calve_type *schema = (*out)->schema;
            CALVE_TRY(rename_columns(&schema, b, &level->items[i]));
            return calve_query_relabel(out, b->session->env, schema, b->err);
        }
    }
    return CALVE_OK;
}

static calve_status open_name(calve_relation *r, calve_binder *b, const calve_ast_source *source) {
    const calve_ast_name *name = &source->name;
    const char *first = name->parts.items[0];
    if (name->parts.count == 1 && !name->is_path) {
        CALVE_TRY(open_named_query(&r->rows, b, first));
        if (!r->rows && b->inputs && b->inputs->open_rows)
            CALVE_TRY(b->inputs->open_rows(&r->rows, b->inputs->self, first, b->err));
    } else if (name->parts.count == 1 && calve_is_plain_file(first)) {
        CALVE_TRY(calve_bind_file(&r->rows, b, first, NULL));
    }
    if (!r->rows) return open_table(r, b, source);
    if (!source->version && !source->timestamp) return CALVE_OK;
    return calve_error_set(b->err, CALVE_INVALID, "%s is no table, so it takes no AS OF", first);
}

/* range(end), range(start, end) or range(start, end, step). */
static calve_status open_range(calve_rows **out, calve_binder *b, const calve_ast_exprs *args) {
    int64_t numbers[3] = {0, 0, 1};
    for (size_t i = 0; i < args->count; i++)
        CALVE_TRY(calve_bind_integer(&numbers[args->count == 1 ? 1 : i], b, args->items[i], "range()"));
    if (!numbers[2]) return calve_error_set(b->err, CALVE_INVALID, "the step of range() cannot be 0");
    int sign = numbers[2] > 0 ? 1 : -1;
    calve_int128 span = ((calve_int128)numbers[1] - numbers[0]) * sign,
                 step = (calve_int128)numbers[2] * sign;
    const calve_field id = {.name = "id", .type = calve_type_of(CALVE_LONG), .required = true};
    const calve_type *schema;
    CALVE_TRY(calve_bind_schema(&schema, b, &id, 1));
    CALVE_TRY(calve_bind_note(b, "range", NULL, 0));
    return calve_query_range(out, b->session->env, schema, numbers[0], numbers[2],
                             span > 0 ? (uint64_t)((span + step - 1) / step) : 0, b->err);
}

void calve_relation_qualify(calve_relation *relation, const calve_ast_source *source, bool has_suffix) {
    if (source->alias) {
        relation->qualifier = (calve_ast_words){(const char **)&source->alias, 1};
    } else if (!source->name.is_path) {
        relation->qualifier = source->name.parts;
        relation->qualifier.count -= has_suffix;
    }
}

static calve_status open_source(calve_relation *r, calve_binder *b, const calve_ast_source *source) {
    static const calve_type no_columns = {.kind = CALVE_STRUCT};
    switch (source->kind) {
    case CALVE_FROM_NAME: return open_name(r, b, source);
    case CALVE_FROM_QUERY: return calve_bind_query(&r->rows, b, source->query);
    case CALVE_FROM_RANGE: return open_range(&r->rows, b, &source->args);
    case CALVE_FROM_FILE: return calve_bind_read_file(&r->rows, b, source);
    default: return calve_query_range(&r->rows, b->session->env, &no_columns, 0, 0, 1, b->err);
    }
}

calve_status calve_bind_source(calve_relation *out, calve_binder *b, const calve_ast_source *source,
                               bool renumber) {
    *out = (calve_relation){0};
    calve_relation_qualify(out, source, false);
    CALVE_TRY(calve_bind_place(b, open_source(out, b, source), source->name.at));
    out->schema = out->rows ? out->rows->schema : out->stored;
    if (out->rows || renumber || source->columns.count) CALVE_TRY(rename_columns(&out->schema, b, source));
    return out->rows ? calve_query_relabel(&out->rows, b->session->env, out->schema, b->err) : CALVE_OK;
}

static calve_status scan(calve_rows **out, calve_binder *b, const calve_relation *r,
                         const calve_type *projection, const calve_expr *condition) {
    struct {
        calve_view view;
        calve_scan_request request;
    } * kept;
    CALVE_TRY(CALVE_BIND_NEW(b, kept, 1));
    kept->view = r->view;
    kept->request = (calve_scan_request){r->snapshot, r->stored, projection, condition,
                                         .is_lazy = b->session->division != NULL};
    if (condition) CALVE_TRY(calve_bind_note(b, "prune and filter by", &condition, 1));
    return calve_scan_open(out, &kept->view, &kept->request, b->err);
}

/* Scans whole columns under their stored ids, and gives them the ids that expressions know. */
static calve_status scan_renumbered(calve_rows **out, calve_binder *b, const calve_relation *r,
                                    const calve_ids *needed) {
    const calve_type *wanted, *projection, *schema;
    CALVE_TRY(calve_schema_select(&wanted, b->arena, r->schema, needed->items, needed->count, b->err));
    int32_t *stored_ids, *ids;
    size_t count = 0;
    CALVE_TRY(CALVE_BIND_NEW(b, stored_ids, wanted->field_count));
    CALVE_TRY(CALVE_BIND_NEW(b, ids, wanted->field_count));
    for (size_t i = 0; count < wanted->field_count; i++) {
        if (r->schema->fields[i].id != wanted->fields[count].id) continue;
        stored_ids[count] = r->stored->fields[i].id;
        ids[count++] = r->schema->fields[i].id;
    }
    CALVE_TRY(calve_schema_select(&projection, b->arena, r->stored, stored_ids, count, b->err));
    CALVE_TRY(calve_schema_select(&schema, b->arena, r->schema, ids, count, b->err));
    CALVE_TRY(scan(out, b, r, projection, NULL));
    return calve_query_relabel(out, b->session->env, schema, b->err);
}

calve_status calve_relation_read(calve_rows **out, calve_binder *b, calve_relation *relation,
                                 calve_ids *needed, const calve_expr *condition) {
    if (relation->schema == relation->stored) {
        const calve_type *all, *projection;
        CALVE_TRY(calve_schema_union(&all, b->arena, relation->stored, &calve_metadata_columns, b->err));
        CALVE_TRY(calve_schema_select(&projection, b->arena, all, needed->items, needed->count, b->err));
        return scan(out, b, relation, projection, condition);
    }
    *out = relation->rows;
    relation->rows = NULL;
    if (!*out) {
        CALVE_TRY(calve_expr_columns(needed, condition, b->err));
        CALVE_TRY(scan_renumbered(out, b, relation, needed));
    }
    if (!condition) return CALVE_OK;
    CALVE_TRY(calve_bind_note(b, "filter by", &condition, 1));
    return calve_query_filter(out, b->session->env, condition, b->err);
}
