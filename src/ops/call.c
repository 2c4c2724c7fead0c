/* call.c: Spark's procedures, as the commands that do their jobs. What has no counterpart is refused by name.
 */
#include <strings.h>

#include "column/text.h"
#include "ops/command.h"

typedef enum { OPTIONAL, REQUIRED } presence;

typedef struct {
    /* Spark's, in Spark's order. Names such as "options.KEY" come last, and are the keys of that map. */
    const char *name;
    /* The option that gets the value as text, a list's items joined with commas. Or one of the marks below,
     * or NULL if it is not supported. */
    const char *option;
    presence presence;
} parameter;

static const char TABLE[] = "table", OPERAND[] = "operand", MAP[] = "map";
static const char FOLDERS[] = "partition-filter"; /* an option that gets a map, as in a=1/b=2 */
static const char DRY_RUN[] = "dry run", ONLY_TRUE[] = "what Calve always does";
enum { MAX_PARAMETERS = 24, MAX_OPERANDS = 2 };

typedef struct {
    const char *name, *command;
    const char *always; /* a switch to turn on, or NULL */
    parameter parameters[MAX_PARAMETERS];
} procedure_form;

static const procedure_form procedures[] = {
    {"rollback_to_snapshot", "rollback", NULL, {{"table", TABLE, REQUIRED}, {"snapshot_id", "to", REQUIRED}}},
    {"rollback_to_timestamp",
     "rollback",
     NULL,
     {{"table", TABLE, REQUIRED}, {"timestamp", "to-time", REQUIRED}}},
    {"set_current_snapshot",
     "rollback",
     "any-snapshot",
     {{"table", TABLE, REQUIRED}, {"snapshot_id", "to"}, {"ref", "to-ref"}}},
    {"fast_forward",
     "fast-forward",
     NULL,
     {{"table", TABLE, REQUIRED}, {"branch", "branch", REQUIRED}, {"to", "to", REQUIRED}}},
    {"register_table", "register", NULL, {{"table", TABLE, REQUIRED}, {"metadata_file", OPERAND, REQUIRED}}},
    {"rewrite_data_files",
     "compact",
     NULL,
     {{"table", TABLE, REQUIRED},
      {"strategy", "strategy"},
      {"sort_order", "sort"},
      {"options", MAP},
      {"where", "where"},
      {"branch", "branch"},
      {"options.target-file-size-bytes", "target-size"},
      {"options.min-file-size-bytes", "min-file-size"},
      {"options.max-file-size-bytes", "max-file-size"},
      {"options.min-input-files", "min-input-files"},
      {"options.rewrite-all", "rewrite-all"},
      {"options.max-file-group-size-bytes", "max-group-size"},
      {"options.delete-file-threshold", "delete-file-threshold"},
      {"options.delete-ratio-threshold", "delete-ratio-threshold"},
      {"options.partial-progress.enabled", "partial-progress"},
      {"options.partial-progress.max-commits", "max-commits"},
      {"options.use-starting-sequence-number", ONLY_TRUE},
      {"options.remove-dangling-deletes", ONLY_TRUE}}},
    {"rewrite_position_delete_files",
     "convert-deletes",
     "positions-only",
     {{"table", TABLE, REQUIRED},
      {"options", MAP},
      {"where", "where"},
      {"options.rewrite-all", "rewrite-all"}}},
    {"rewrite_manifests",
     "rewrite-manifests",
     NULL,
     {{"table", TABLE, REQUIRED}, {"use_caching"}, {"spec_id"}}},
    {"expire_snapshots",
     "expire",
     NULL,
     {{"table", TABLE, REQUIRED},
      {"older_than", "before"},
      {"retain_last", "retain-last"},
      {"max_concurrent_deletes"},
      {"stream_results"},
      {"snapshot_ids", "snapshots"},
      {"clean_expired_metadata"}}},
    {"remove_orphan_files",
     "remove-orphans",
     NULL,
     {{"table", TABLE, REQUIRED},
      {"older_than", "before"},
      {"location", "location"},
      {"dry_run", DRY_RUN},
      {"max_concurrent_deletes"}}},
    {"add_files",
     "add-files",
     NULL,
     {{"table", TABLE, REQUIRED},
      {"source_table", OPERAND, REQUIRED},
      {"partition_filter", FOLDERS},
      {"check_duplicate_files", ONLY_TRUE},
      {"parallelism"}}},
};

typedef struct {
    const procedure_form *form;
    calve_arena *arena;
    const char *texts[MAX_PARAMETERS]; /* NULL until given */
    bool seen[MAX_PARAMETERS];
} binding;

static calve_status value_text(const char **out, calve_arena *arena, const calve_type *type,
                               const calve_value *value, calve_error *err) {
    calve_buf text = {0};
    calve_status st = CALVE_OK;
    if (type->kind != CALVE_LIST) CALVE_CHECK(calve_value_format(&text, type, value, err));
    for (size_t i = 0; type->kind == CALVE_LIST && i < value->nested.count; i++) {
        if (i) CALVE_CHECK(calve_buf_append_text(&text, ",", err));
        CALVE_CHECK(calve_value_format(&text, type->fields[0].type, &value->nested.items[i], err));
    }
    CALVE_CHECK(calve_allocated(*out = calve_arena_text(arena, calve_buf_view(&text)), err));
    if (strlen(*out) != text.size)
        st = calve_error_set(err, CALVE_INVALID, "an argument holds a NUL character");
done:
    calve_buf_free(&text);
    return st;
}

static calve_status folders_text(const char **out, calve_arena *arena, const calve_type *type,
                                 const calve_value *map, calve_error *err) {
    calve_buf text = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < map->nested.count; i++) {
        const char *part = "__HIVE_DEFAULT_PARTITION__";
        if (map->nested.items[i].valid)
            CALVE_CHECK(value_text(&part, arena, type->fields[i % 2].type, &map->nested.items[i], err));
        if (i) CALVE_CHECK(calve_buf_append_text(&text, i % 2 ? "=" : "/", err));
        for (; *part; part++)
            CALVE_CHECK(calve_buf_printf(&text, err, strchr("%/=", *part) ? "%%%02X" : "%c", *part));
    }
    st = calve_allocated(*out = calve_arena_text(arena, calve_buf_view(&text)), err);
done:
    calve_buf_free(&text);
    return st;
}

static calve_status bind(binding *b, const char *name, const calve_type *type, const calve_value *value,
                         calve_error *err) {
    const parameter *p = b->form->parameters;
    while (p->name && strcasecmp(p->name, name) != 0) p++;
    if (!p->name) return calve_error_set(err, CALVE_USAGE, "'%s' is unknown or not supported", name);
    size_t index = (size_t)(p - b->form->parameters);
    if (b->seen[index]) return calve_error_set(err, CALVE_USAGE, "'%s' is given twice", name);
    b->seen[index] = true;
    if (!value->valid) return CALVE_OK;
    if (!p->option) return calve_error_set(err, CALVE_USAGE, "'%s' is not supported", name);
    if ((p->option == MAP || p->option == FOLDERS) != (type->kind == CALVE_MAP))
        return calve_error_set(err, CALVE_INVALID, "'%s' cannot be a %s", name, CALVE_TYPE_NAME(type));
    if (p->option == FOLDERS) return folders_text(&b->texts[index], b->arena, type, value, err);
    if (p->option != MAP) return value_text(&b->texts[index], b->arena, type, value, err);

    for (size_t i = 0; i < value->nested.count; i += 2) {
        const char *key;
        CALVE_TRY(value_text(&key, b->arena, type->fields[0].type, &value->nested.items[i], err));
        CALVE_TRY(calve_allocated(key = calve_arena_printf(b->arena, "%s.%s", p->name, key), err));
        CALVE_TRY(bind(b, key, type->fields[1].type, &value->nested.items[i + 1], err));
    }
    return CALVE_OK;
}

static calve_status bind_all(binding *b, const calve_call_argument *arguments, size_t count,
                             calve_error *err) {
    bool named = false;
    for (size_t i = 0; i < count; i++) {
        const char *name = arguments[i].name;
        if (name) {
            named = true;
        } else {
            if (named) return calve_error_set(err, CALVE_USAGE, "a positional argument follows a named one");
            name = b->form->parameters[i].name;
            if (!name || strchr(name, '.')) return calve_error_set(err, CALVE_USAGE, "too many arguments");
        }
        CALVE_TRY(bind(b, name, arguments[i].type, &arguments[i].value, err));
    }
    for (size_t i = 0; b->form->parameters[i].name; i++)
        if (b->form->parameters[i].presence == REQUIRED && !b->texts[i])
            return calve_error_set(err, CALVE_USAGE, "'%s' is required", b->form->parameters[i].name);
    return CALVE_OK;
}

static calve_status run(calve_report *out, calve_session *session, const binding *b, calve_error *err) {
    const char *operands[MAX_OPERANDS];
    calve_arguments arguments = {.operands = operands};
    bool was_dry = session->dry_run, is_dry = was_dry;
    if (b->form->always)
        CALVE_TRY(calve_props_set(&arguments.options, b->arena, b->form->always, "true", err));
    for (size_t i = 0; b->form->parameters[i].name; i++) {
        const char *text = b->texts[i], *option = b->form->parameters[i].option;
        if (!text) continue;
        if (option == DRY_RUN || option == ONLY_TRUE) {
            bool is_true = strcasecmp(text, "true") == 0;
            if (!is_true && (option == ONLY_TRUE || strcasecmp(text, "false") != 0))
                return calve_error_set(err, CALVE_USAGE, "'%s' cannot be '%s'", b->form->parameters[i].name,
                                       text);
            is_dry |= is_true && option == DRY_RUN;
            continue;
        }
        if (option == TABLE && session->space && !strpbrk(text, "./"))
            CALVE_TRY(
                calve_allocated(text = calve_arena_printf(b->arena, "%s.%s", session->space, text), err));
        if (option == TABLE || option == OPERAND)
            operands[arguments.operand_count++] = text;
        else
            CALVE_TRY(calve_props_set(&arguments.options, b->arena, option, text, err));
    }
    session->dry_run = is_dry;
    calve_status st = calve_command_run(out, session, b->form->command, &arguments, err);
    session->dry_run = was_dry;
    return st;
}

calve_status calve_call(calve_report *out, calve_session *session, const char *procedure,
                        const calve_call_argument *arguments, size_t count, calve_error *err) {
    const char *dot = strrchr(procedure, '.'), *name = dot ? dot + 1 : procedure;
    calve_arena arena = {0};
    binding b = {.arena = &arena};
    for (size_t i = 0; i < CALVE_COUNT(procedures); i++)
        if (strcasecmp(procedures[i].name, name) == 0) b.form = &procedures[i];
    if (!b.form) {
        calve_error_set(err, CALVE_UNSUPPORTED, "the procedure %s is not supported; Calve has", name);
        for (size_t i = 0; i < CALVE_COUNT(procedures); i++)
            calve_error_append(err, "%s %s", i ? "," : "", procedures[i].name);
        return CALVE_UNSUPPORTED;
    }
    calve_status st = bind_all(&b, arguments, count, err);
    if (st == CALVE_OK) st = run(out, session, &b, err);
    calve_arena_absorb(&out->arena, &arena); /* the report's rows may borrow the arguments */
    return calve_error_wrap(err, st, "%s", b.form->name);
}
