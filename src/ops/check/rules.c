/* rules.c: YAML to rules. A misspelt key would turn a rule off unseen, so every key must be one that is used.
 */
#include "ops/check/rules.h"

#include <stdarg.h>
#include <stdio.h>
#include <yaml.h>

#include "column/number.h"
#include "ops/command.h"
#include "storage/path.h"

static const char *const KIND_NAMES[] = {"unique",    "not_null",  "range",     "accepted_values", "absent",
                                         "condition", "row_count", "freshness", "health"};

enum { MOST_KEYS = 16 };

typedef struct {
    const yaml_node_t *key, *value;
    bool is_used;
} setting;

typedef struct {
    yaml_document_t document;
    calve_arena *arena;
    const char *folder;
    calve_error *err;
    CALVE_VEC(calve_rule) rules;

    const yaml_node_t *node; /* the rule being read */
    setting settings[MOST_KEYS];
    size_t setting_count;
} parser;

const char *calve_rule_kind_name(calve_rule_kind kind) {
    return KIND_NAMES[kind];
}

CALVE_PRINTF(3, 4) static calve_status fail(parser *p, const yaml_node_t *node, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    calve_error_set(p->err, CALVE_INVALID, "line %zu: %s", node->start_mark.line + 1, message);
    return CALVE_INVALID;
}

static const yaml_node_t *node_at(parser *p, int index) {
    return yaml_document_get_node(&p->document, index);
}

static const char *spelling(const yaml_node_t *node) {
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

static bool is_null(const yaml_node_t *node) {
    const char *text = spelling(node);
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!*text || strcmp(text, "~") == 0 || calve_text_is_word(calve_bytes_of(text), "null"));
}

/* Anything but a sequence is a list of itself. */
static size_t item_count(const yaml_node_t *node) {
    return node->type == YAML_SEQUENCE_NODE
               ? (size_t)(node->data.sequence.items.top - node->data.sequence.items.start)
               : 1;
}

static const yaml_node_t *item_at(parser *p, const yaml_node_t *node, size_t index) {
    return node->type == YAML_SEQUENCE_NODE ? node_at(p, node->data.sequence.items.start[index]) : node;
}

static calve_status text_of(const char **out, parser *p, const yaml_node_t *node) {
    *out = NULL;
    if (!node || is_null(node)) return CALVE_OK;
    if (node->type != YAML_SCALAR_NODE || strlen(spelling(node)) != node->data.scalar.length)
        return fail(p, node, "a single value is needed here");
    return calve_allocated(*out = calve_arena_strdup(p->arena, spelling(node)), p->err);
}

static calve_status add_settings(parser *p, const yaml_node_t *mapping) {
    for (const yaml_node_pair_t *pair = mapping->data.mapping.pairs.start;
         pair < mapping->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = node_at(p, pair->key);
        for (size_t i = 0; i < p->setting_count; i++)
            if (strcmp(spelling(p->settings[i].key), spelling(key)) == 0)
                return fail(p, key, "'%s' comes twice", spelling(key));
        if (p->setting_count == MOST_KEYS) return fail(p, key, "a rule has too many keys");
        p->settings[p->setting_count++] = (setting){key, node_at(p, pair->value)};
    }
    return CALVE_OK;
}

static const yaml_node_t *take(parser *p, const char *key) {
    for (setting *s = p->settings; s < p->settings + p->setting_count; s++) {
        if (strcmp(spelling(s->key), key) != 0) continue;
        s->is_used = true;
        return s->value;
    }
    return NULL;
}

static calve_status read_columns(calve_rule *rule, parser *p, const yaml_node_t *subject) {
    if (!subject) subject = take(p, "columns");
    if (!subject) subject = take(p, "column");
    if (!subject && rule->kind == CALVE_RULE_FRESHNESS) return CALVE_OK;
    size_t count = subject ? item_count(subject) : 0;
    bool takes_one = rule->kind == CALVE_RULE_RANGE || rule->kind == CALVE_RULE_ACCEPTED_VALUES ||
                     rule->kind == CALVE_RULE_FRESHNESS;
    if (!count || (takes_one && count > 1))
        return fail(p, p->node, "%s needs %s", KIND_NAMES[rule->kind],
                    takes_one ? "one column" : "its columns");
    rule->columns = (calve_rule_texts){CALVE_ARENA_NEW(p->arena, const char *, count), count};
    CALVE_TRY(calve_allocated(rule->columns.items, p->err));
    for (size_t i = 0; i < count; i++) {
        CALVE_TRY(text_of(&rule->columns.items[i], p, item_at(p, subject, i)));
        if (!rule->columns.items[i]) return fail(p, subject, "a column's name is missing");
    }
    return CALVE_OK;
}

static calve_status read_values(calve_rule *rule, parser *p, const yaml_node_t *values) {
    if (!values || values->type != YAML_SEQUENCE_NODE)
        return fail(p, p->node, "%s needs a list of values%s", KIND_NAMES[rule->kind],
                    rule->kind == CALVE_RULE_ABSENT ? ", or a file" : "");
    size_t width = rule->columns.count, count = item_count(values) * width;
    rule->values = (calve_rule_texts){CALVE_ARENA_NEW(p->arena, const char *, count), count};
    CALVE_TRY(calve_allocated(rule->values.items, p->err));
    for (size_t i = 0; i < count; i++) {
        const yaml_node_t *row = item_at(p, values, i / width);
        if (item_count(row) != width)
            return fail(p, row, "each value needs %zu part%s, one for each column", width,
                        width == 1 ? "" : "s");
        CALVE_TRY(text_of(&rule->values.items[i], p, item_at(p, row, i % width)));
    }
    return CALVE_OK;
}

static calve_status read_keys(calve_rule *rule, parser *p) {
    CALVE_TRY(text_of(&rule->file, p, take(p, "file")));
    if (!rule->file) return read_values(rule, p, take(p, "values"));
    if (*rule->file == '/' || calve_path_scheme(rule->file).size) return CALVE_OK;
    if (!p->folder)
        return fail(p, p->node, "a stored rule needs an absolute path or a URL, not '%s'", rule->file);
    return calve_allocated(
        rule->file = calve_arena_printf(p->arena, "%s%s", *p->folder ? p->folder : "./", rule->file), p->err);
}

static calve_status read_bounds(calve_rule *rule, parser *p) {
    CALVE_TRY(text_of(&rule->min, p, take(p, "min")));
    CALVE_TRY(text_of(&rule->max, p, take(p, "max")));
    if (!rule->min && !rule->max) return fail(p, p->node, "%s needs a min or a max", KIND_NAMES[rule->kind]);
    rule->most_rows = INT64_MAX;
    if (rule->kind == CALVE_RULE_ROW_COUNT &&
        ((rule->min && !calve_parse_int(&rule->least_rows, rule->min)) ||
         (rule->max && !calve_parse_int(&rule->most_rows, rule->max))))
        return fail(p, p->node, "the min and max of row_count are whole numbers");
    return CALVE_OK;
}

static calve_status read_age(calve_rule *rule, parser *p) {
    CALVE_TRY(text_of(&rule->max, p, take(p, "max_age")));
    calve_prop age = {"max_age", rule->max ? rule->max : ""};
    if (calve_option_duration(&rule->max_age_ms, &(calve_arguments){.options = {&age, 1}}, age.key, 0,
                              p->err) == CALVE_OK)
        return CALVE_OK;
    return fail(p, p->node, "freshness needs a max_age such as 90m, 72h or 5d");
}

/* Unless it has a name, such as "unique(id, region)". */
static calve_status add_rule(parser *p, calve_rule rule, const char *subject) {
    for (size_t i = 0; i < rule.columns.count; i++)
        CALVE_TRY(calve_allocated(
            subject = i ? calve_arena_printf(p->arena, "%s, %s", subject, rule.columns.items[i])
                        : rule.columns.items[0],
            p->err));
    if (!rule.name) {
        rule.name = calve_arena_printf(p->arena, "%s%s%s%s%s%s", KIND_NAMES[rule.kind], subject ? "(" : "",
                                       subject ? subject : "", subject ? ")" : "",
                                       rule.where ? " where " : "", rule.where ? rule.where : "");
        CALVE_TRY(calve_allocated(rule.name, p->err));
    }
    for (size_t i = 0; i < p->rules.count; i++)
        if (strcmp(p->rules.items[i].name, rule.name) == 0)
            return fail(p, p->node, "two rules are called '%s'; give one of them another name", rule.name);
    return CALVE_VEC_PUSH(&p->rules, rule, p->err);
}

/* A rule for each limit. */
static calve_status read_health(calve_rule rule, parser *p) {
    size_t before = p->rules.count;
    for (rule.symptom = 0; rule.symptom < CALVE_SYMPTOMS; rule.symptom++) {
        const char *name = calve_symptoms[rule.symptom].name;
        const yaml_node_t *limit = take(p, name);
        if (!limit) continue;
        bool is_share = rule.symptom == CALVE_DEAD_ROW_SHARE;
        if (!calve_scan_real(&rule.limit, calve_bytes_of(spelling(limit)), false) || !(rule.limit >= 0) ||
            (is_share && rule.limit >= 1))
            return fail(p, limit, "%s is a number from 0%s", name, is_share ? " and below 1" : "");
        CALVE_TRY(add_rule(p, rule, name));
    }
    if (p->rules.count > before) return CALVE_OK;
    return fail(p, p->node, "health needs dead_row_share, deletes_per_file, small_files or dangling_deletes");
}

static calve_status read_details(calve_rule rule, parser *p, const yaml_node_t *subject) {
    CALVE_TRY(text_of(&rule.name, p, take(p, "name")));
    if (subject && (rule.kind == CALVE_RULE_HEALTH || rule.kind == CALVE_RULE_ROW_COUNT))
        return fail(p, subject, "%s takes its limits by name", KIND_NAMES[rule.kind]);
    if (rule.kind == CALVE_RULE_HEALTH) return read_health(rule, p);
    if (rule.kind != CALVE_RULE_CONDITION && rule.kind != CALVE_RULE_ROW_COUNT)
        CALVE_TRY(read_columns(&rule, p, subject));
    if (rule.kind != CALVE_RULE_FRESHNESS || rule.columns.count)
        CALVE_TRY(text_of(&rule.where, p, take(p, "where")));
    switch (rule.kind) {
    case CALVE_RULE_RANGE:
    case CALVE_RULE_ROW_COUNT: CALVE_TRY(read_bounds(&rule, p)); break;
    case CALVE_RULE_ACCEPTED_VALUES: CALVE_TRY(read_values(&rule, p, take(p, "values"))); break;
    case CALVE_RULE_ABSENT: CALVE_TRY(read_keys(&rule, p)); break;
    case CALVE_RULE_FRESHNESS: CALVE_TRY(read_age(&rule, p)); break;
    case CALVE_RULE_CONDITION:
        CALVE_TRY(text_of(&rule.condition, p, subject));
        if (!rule.condition) return fail(p, p->node, "condition needs a SQL expression");
        break;
    default: break;
    }
    return add_rule(p, rule, rule.condition);
}

/* Settings may stand beside the kind, or under it. */
static calve_status read_rule(parser *p, const yaml_node_t *node) {
    p->node = node;
    p->setting_count = 0;
    if (node->type == YAML_MAPPING_NODE) CALVE_TRY(add_settings(p, node));
    calve_rule rule = {0};
    const yaml_node_t *subject;
    while (!(subject = take(p, KIND_NAMES[rule.kind]))) {
        if (rule.kind++ < CALVE_RULE_HEALTH) continue;
        return fail(p, node,
                    "'%s' is no rule: there are unique, not_null, range, accepted_values, absent, condition, "
                    "row_count, freshness and health",
                    spelling(p->setting_count ? p->settings[0].key : node));
    }
    if (subject->type == YAML_MAPPING_NODE) CALVE_TRY(add_settings(p, subject));
    CALVE_TRY(read_details(rule, p, subject->type == YAML_MAPPING_NODE || is_null(subject) ? NULL : subject));
    for (const setting *s = p->settings; s < p->settings + p->setting_count; s++)
        if (!s->is_used)
            return fail(p, s->key, "this %s rule has no use for '%s'", KIND_NAMES[rule.kind],
                        spelling(s->key));
    return CALVE_OK;
}

static calve_status read_document(parser *p) {
    const yaml_node_t *root = yaml_document_get_root_node(&p->document), *list = root;
    if (!root) return calve_error_set(p->err, CALVE_INVALID, "it is empty; write 'rules: []' to have none");
    if (root->type == YAML_MAPPING_NODE) {
        CALVE_TRY(add_settings(p, root));
        list = p->setting_count == 1 ? take(p, "rules") : NULL;
    }
    if (!list || list->type != YAML_SEQUENCE_NODE)
        return fail(p, root, "the one key at the top is 'rules', and it holds a list");
    for (size_t i = 0; i < item_count(list); i++) CALVE_TRY(read_rule(p, item_at(p, list, i)));
    return CALVE_OK;
}

static calve_status load(yaml_document_t *document, yaml_parser_t *yaml, calve_error *err) {
    if (yaml_parser_load(yaml, document)) return CALVE_OK;
    if (yaml->error == YAML_MEMORY_ERROR) return calve_error_nomem(err);
    if (yaml->error == YAML_READER_ERROR)
        return calve_error_set(err, CALVE_INVALID, "byte %zu: %s", yaml->problem_offset + 1, yaml->problem);
    return calve_error_set(err, CALVE_INVALID, "line %zu: %s", yaml->problem_mark.line + 1, yaml->problem);
}

calve_status calve_rules_parse(calve_rules *out, calve_arena *arena, calve_bytes text, const char *folder,
                               calve_error *err) {
    *out = (calve_rules){0};
    yaml_parser_t yaml;
    yaml_document_t second = {0};
    parser p = {.arena = arena, .folder = folder, .err = err};
    if (!yaml_parser_initialize(&yaml)) return calve_error_nomem(err);
    yaml_parser_set_input_string(&yaml, text.size ? text.data : (const uint8_t *)"", text.size);
    calve_status st;
    CALVE_CHECK(load(&p.document, &yaml, err));
    CALVE_CHECK(read_document(&p));
    CALVE_CHECK(load(&second, &yaml, err));
    const yaml_node_t *more = yaml_document_get_root_node(&second);
    if (more && !is_null(more)) CALVE_CHECK(fail(&p, more, "rules go in one document, and this is a second"));
    CALVE_CHECK(calve_allocated(
        out->items = calve_arena_copy(arena, p.rules.items, p.rules.count * sizeof *out->items), err));
    out->count = p.rules.count;
done:
    CALVE_VEC_FREE(&p.rules);
    yaml_document_delete(&second);
    yaml_document_delete(&p.document);
    yaml_parser_delete(&yaml);
    return st;
}

calve_status calve_rules_stored(calve_rules *out, calve_arena *arena, const calve_metadata *metadata,
                                calve_error *err) {
    const char *text = calve_props_get(&metadata->properties, CALVE_RULES_PROPERTY, "[]");
    return calve_error_wrap(err, calve_rules_parse(out, arena, calve_bytes_of(text), NULL, err),
                            "property %s", CALVE_RULES_PROPERTY);
}
