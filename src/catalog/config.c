/* config.c: reads .pyiceberg.yaml and the PYICEBERG_* variables. Values may be secrets, so no message shows
 * one. */
#include "catalog/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <yaml.h>

/* An alias can make a small file a cycle, or a huge tree. */
enum { MAX_DEPTH = 16, MAX_NODES = 10000 };

typedef struct config_reader {
    calve_catalog_config *config;
    calve_arena *arena;
    yaml_document_t document;
    size_t nodes_read;
} config_reader;

static void lower(char *text) {
    for (; *text; text++)
        if (*text >= 'A' && *text <= 'Z') *text += 'a' - 'A';
}

static const char *text_of(const yaml_node_t *node) {
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

static calve_status refuse(const yaml_node_t *node, const char *problem, calve_error *err) {
    return calve_error_set(err, CALVE_USAGE, "line %zu: %s", node->start_mark.line + 1, problem);
}

/* NULL when absent. A `parent` that is absent or blank has no members. */
static calve_status member(yaml_node_t **out, config_reader *r, const yaml_node_t *parent, const char *key,
                           calve_error *err) {
    *out = NULL;
    if (!parent || (text_of(parent) && !text_of(parent)[0])) return CALVE_OK;
    if (parent->type != YAML_MAPPING_NODE)
        return refuse(parent, "expected lines of the form 'key: value'", err);
    for (yaml_node_pair_t *pair = parent->data.mapping.pairs.start; pair < parent->data.mapping.pairs.top;
         pair++) {
        const char *name = text_of(yaml_document_get_node(&r->document, pair->key));
        if (name && strcasecmp(name, key) == 0) *out = yaml_document_get_node(&r->document, pair->value);
    }
    return CALVE_OK;
}

static calve_status join_list(const char **out, config_reader *r, const yaml_node_t *list, calve_error *err) {
    *out = "";
    for (yaml_node_item_t *item = list->data.sequence.items.start; item < list->data.sequence.items.top;
         item++) {
        const char *text = text_of(yaml_document_get_node(&r->document, *item));
        if (!text) return refuse(list, "a list may hold only plain values", err);
        CALVE_TRY(calve_allocated(*out = calve_arena_printf(r->arena, "%s%s%s", *out, **out ? "," : "", text),
                                  err));
    }
    return CALVE_OK;
}

static calve_status flatten(config_reader *r, const yaml_node_t *node, const char *key, unsigned depth,
                            calve_error *err) {
    if (depth > MAX_DEPTH || ++r->nodes_read > MAX_NODES)
        return refuse(node, "the settings are nested too deeply", err);
    if (node->type != YAML_MAPPING_NODE) {
        const char *value = text_of(node);
        if (!key)
            return value && !value[0] ? CALVE_OK
                                      : refuse(node, "expected a catalog's settings, as 'key: value'", err);
        if (!value) CALVE_TRY(join_list(&value, r, node, err));
        return calve_props_set(&r->config->settings, r->arena, key, value, err);
    }
    for (yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top;
         pair++) {
        const yaml_node_t *name = yaml_document_get_node(&r->document, pair->key);
        if (!text_of(name)) return refuse(name, "a key must be plain text", err);
        if (strcmp(text_of(name), "<<") == 0) return refuse(name, "merge keys are not supported", err);
        char *inner = calve_arena_printf(r->arena, "%s%s%s", key ? key : "", key ? "." : "", text_of(name));
        CALVE_TRY(calve_allocated(inner, err));
        lower(inner);
        CALVE_TRY(flatten(r, yaml_document_get_node(&r->document, pair->value), inner, depth + 1, err));
    }
    return CALVE_OK;
}

static calve_status list_catalogs(config_reader *r, const yaml_node_t *catalogs, calve_error *err) {
    if (!catalogs || catalogs->type != YAML_MAPPING_NODE) return CALVE_OK;
    for (yaml_node_pair_t *pair = catalogs->data.mapping.pairs.start; pair < catalogs->data.mapping.pairs.top;
         pair++) {
        const char *name = text_of(yaml_document_get_node(&r->document, pair->key)),
                   *before = r->config->listed;
        if (name)
            CALVE_TRY(calve_allocated(r->config->listed = calve_arena_printf(
                                          r->arena, "%s%s%s", before ? before : "", before ? ", " : "", name),
                                      err));
    }
    return CALVE_OK;
}

static calve_status read_document(config_reader *r, calve_error *err) {
    yaml_node_t *root = yaml_document_get_root_node(&r->document), *chosen, *catalogs, *catalog;
    CALVE_TRY(member(&chosen, r, root, "default-catalog", err));
    if (chosen && !text_of(chosen)) return refuse(chosen, "default-catalog must be a name", err);
    if (!r->config->name)
        CALVE_TRY(calve_allocated(
            r->config->name = calve_arena_strdup(r->arena, chosen ? text_of(chosen) : "default"), err));
    CALVE_TRY(member(&catalogs, r, root, "catalog", err));
    CALVE_TRY(member(&catalog, r, catalogs, r->config->name, err));
    return catalog ? flatten(r, catalog, NULL, 0, err) : list_catalogs(r, catalogs, err);
}

static calve_status load_document(yaml_document_t *out, yaml_parser_t *parser, calve_error *err) {
    if (yaml_parser_load(parser, out)) return CALVE_OK;
    if (parser->error == YAML_MEMORY_ERROR) return calve_error_nomem(err);
    bool has_line = parser->error != YAML_READER_ERROR; /* which is one of reading or of the encoding */
    return calve_error_set(err, CALVE_USAGE, "%s %zu: %s", has_line ? "line" : "byte",
                           (has_line ? parser->problem_mark.line : parser->problem_offset) + 1,
                           parser->problem ? parser->problem : "not valid YAML");
}

/* libyaml stops at the end of a document. A bare "---" at the end of the file starts an empty one. */
static calve_status check_rest_is_blank(yaml_parser_t *parser, calve_error *err) {
    calve_status st = CALVE_OK;
    for (bool has_more = true; has_more && st == CALVE_OK;) {
        yaml_document_t next;
        CALVE_TRY(load_document(&next, parser, err));
        const yaml_node_t *root = yaml_document_get_root_node(&next);
        has_more = root != NULL;
        if (root && (!text_of(root) || root->data.scalar.length))
            st = refuse(root, "the file may hold only one document", err);
        yaml_document_delete(&next);
    }
    return st;
}

static calve_status check_no_nul(const yaml_document_t *document, calve_error *err) {
    for (const yaml_node_t *node = document->nodes.start; node < document->nodes.top; node++)
        if (text_of(node) && strlen(text_of(node)) != node->data.scalar.length)
            return refuse(node, "text may not hold a NUL", err);
    return CALVE_OK;
}

static calve_status read_file(config_reader *r, FILE *file, calve_error *err) {
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser)) return calve_error_nomem(err);
    yaml_parser_set_input_file(&parser, file);
    calve_status st = load_document(&r->document, &parser, err);
    if (st == CALVE_OK) {
        st = check_rest_is_blank(&parser, err);
        if (st == CALVE_OK) st = check_no_nul(&r->document, err);
        if (st == CALVE_OK) st = read_document(r, err);
        yaml_document_delete(&r->document);
    }
    yaml_parser_delete(&parser);
    return st;
}

static calve_status read_first_file(calve_catalog_config *config, calve_arena *arena, calve_error *err) {
    const char *folders[] = {getenv("PYICEBERG_HOME"), getenv("HOME"), "."};
    for (size_t i = 0; i < CALVE_COUNT(folders); i++) {
        if (!folders[i] || !folders[i][0]) continue;
        const char *path = calve_arena_printf(arena, "%s/.pyiceberg.yaml", folders[i]);
        CALVE_TRY(calve_allocated(path, err));
        if (access(path, F_OK) != 0) continue;
        FILE *file = fopen(path, "re");
        if (!file) return calve_error_errno(err, errno, "%s", path);
        config->file = path;
        calve_status st = read_file(&(config_reader){.config = config, .arena = arena}, file, err);
        fclose(file);
        return calve_error_wrap(err, st, "%s", path);
    }
    return CALVE_OK;
}

/* S3__ACCESS_KEY_ID is s3.access-key-id. */
static void respell(char *text) {
    lower(text);
    char *to = text;
    for (const char *from = text; *from; from++) {
        if (from[0] == '_' && from[1] == '_') {
            *to++ = '.';
            from++;
        } else {
            *to++ = *from == '_' ? '-' : *from;
        }
    }
    *to = '\0';
}

static calve_status read_environment(calve_catalog_config *config, calve_arena *arena, calve_error *err) {
    static const char prefix[] = "PYICEBERG_CATALOG__";
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncasecmp(*entry, prefix, sizeof prefix - 1) != 0) continue;
        char *name = calve_arena_strdup(arena, *entry + sizeof prefix - 1);
        CALVE_TRY(calve_allocated(name, err));
        char *value = strchr(name, '=');
        if (!value) continue;
        *value++ = '\0';
        respell(name);
        char *key = strchr(name, '.');
        if (!key) continue;
        *key++ = '\0';
        if (strcasecmp(name, config->name) == 0)
            CALVE_TRY(calve_props_set(&config->settings, arena, key, value, err));
    }
    return CALVE_OK;
}

calve_status calve_catalog_config_read(calve_catalog_config *out, calve_arena *arena, const char *name,
                                       calve_error *err) {
    *out = (calve_catalog_config){.name = name ? name : getenv("PYICEBERG_DEFAULT_CATALOG")};
    CALVE_TRY(read_first_file(out, arena, err));
    if (!out->name) out->name = "default";
    return read_environment(out, arena, err);
}
