/* tables.c: a catalog whose server keeps the metadata, and applies the updates that it is sent.
 *
 * A commit is sent again only after a refusal that a new token or a pause can cure. Otherwise a 409 could be
 * the answer to our own success, and its files would be removed. */
#include "base/fault.h"
#include "catalog/backoff.h"
#include "catalog/rest/protocol.h"
#include "catalog/rest/rest.h"
#include "catalog/rest/vended.h"
#include "storage/path.h"

static calve_status read_metadata(calve_metadata **out, const json_t *answer, calve_error *err) {
    json_t *json;
    const char *path;
    CALVE_TRY(calve_json_object(&json, answer, "metadata", true, err));
    CALVE_TRY(calve_json_text_or(&path, answer, "metadata-location", NULL, err));
    return calve_metadata_parse(out, json, path && path[0] ? path : NULL, err);
}

static calve_status read_table(calve_metadata **out, calve_io **io, calve_rest_catalog *self,
                               const char *name, json_t *answer, calve_error *err) {
    calve_rest_call own = {.cleans_up = true}; /* only for its path */
    const char *token = json_string_value(json_object_get(json_object_get(answer, "config"), "token"));
    calve_status st;
    CALVE_CHECK(read_metadata(out, answer, err));
    CALVE_CHECK(calve_json_put(self->tokens, name, err, "s?", token));
    if (!io) goto done;
    CALVE_CHECK(calve_rest_begin_table(&own, &self->catalog, name, err));
    st = calve_rest_storage(io, self->catalog.env, self->client, calve_buf_text(&own.path), answer, err);
done:
    calve_rest_call_free(&own);
    return calve_error_wrap(err, st, "table %s in catalog %s", name, self->catalog.name);
}

static calve_status load(calve_metadata **out, calve_io **io, calve_catalog *self, const char *name,
                         calve_error *err) {
    calve_rest_call call = {"GET"};
    calve_status st = calve_rest_begin_table(&call, self, name, err);
    if (st == CALVE_OK) st = calve_rest_ask(&call, self, "table", name, err);
    if (st == CALVE_OK) st = read_table(out, io, (calve_rest_catalog *)self, name, call.answer, err);
    calve_rest_call_free(&call);
    return st;
}

static const char *uuid_of(const calve_metadata *metadata) {
    return metadata->uuid ? metadata->uuid : metadata->location;
}

static calve_status send_drop(calve_catalog *self, const char *name, bool cleans_up, calve_error *err) {
    calve_rest_call call = {"DELETE", .changes = true, .cleans_up = cleans_up};
    calve_status st = calve_rest_begin_table(&call, self, name, err);
    if (st == CALVE_OK) st = calve_buf_append_text(&call.path, "?purgeRequested=false", err);
    if (st == CALVE_OK) st = calve_rest_ask(&call, self, "table", name, err);
    calve_rest_call_free(&call);
    return st;
}

static calve_status drop(calve_catalog *self, const char *name, calve_error *err) {
    return send_drop(self, name, false, err);
}

/* A load that outlasts a cancellation, since it decides what is cleaned up. */
static calve_status peek(calve_metadata **out, calve_catalog *self, const char *name, calve_error *err) {
    calve_rest_call call = {"GET", .cleans_up = true};
    calve_status st = calve_rest_begin_table(&call, self, name, err);
    if (st == CALVE_OK) st = calve_rest_ask(&call, self, "table", name, err);
    if (st == CALVE_OK) st = read_metadata(out, call.answer, err);
    calve_rest_call_free(&call);
    return st;
}

/* Whether the server has this very version of the table. */
static calve_status is_current(bool *out, calve_catalog *self, const char *name,
                               const calve_metadata *version, calve_error *err) {
    calve_metadata *head = NULL;
    calve_status st = peek(&head, self, name, err);
    *out = st == CALVE_OK && strcmp(uuid_of(head), uuid_of(version)) == 0 && head->path && version->path &&
           strcmp(head->path, version->path) == 0;
    calve_metadata_free(head);
    return st == CALVE_NOT_FOUND ? CALVE_OK : st;
}

/* Takes back a table that could not be staged, unless anyone has committed to it since. */
static void take_back(calve_catalog *self, const char *name, const calve_metadata *created) {
    bool is_untouched;
    calve_error err;
    calve_status st = is_current(&is_untouched, self, name, created, &err);
    if (st == CALVE_OK && is_untouched) st = send_drop(self, name, true, &err);
    if (st != CALVE_OK) calve_env_warn(self->env, "the empty table %s may remain: %s", name, err.message);
}

static void abandon(calve_catalog *self, const char *name, const calve_metadata *staged) {
    json_t *creations = ((calve_rest_catalog *)self)->creations;
    if (json_is_object(json_object_get(creations, uuid_of(staged)))) take_back(self, name, staged);
    json_object_del(creations, uuid_of(staged));
}

/* Servers that lack stage-create, such as S3 Tables, refuse it as a bad request or as unsupported. */
static calve_status create_at_once(calve_rest_call *call, calve_catalog *self, const char *name,
                                   const calve_table_definition *definition, calve_error *err) {
    if (definition->is_rehearsal)
        return calve_error_wrap(err, CALVE_UNSUPPORTED, "a dry run needs the server to stage the table");
    CALVE_TRY(calve_json_put(call->body, "stage-create", err, "b", false));
    call->changes = true;
    return calve_rest_ask_in_namespace(call, self, name, err);
}

static calve_status stage(calve_metadata **out, calve_io **io, calve_catalog *self, const char *name,
                          const calve_table_definition *definition, calve_error *err) {
    calve_rest_catalog *catalog = (calve_rest_catalog *)self;
    calve_rest_call call = {"POST"};
    json_t *creation = NULL;
    bool exists = false;
    calve_status st;
    CALVE_CHECK(calve_rest_stage_request(&call.body, self->env, strrchr(name, '.') + 1, definition, err));
    CALVE_CHECK(calve_rest_begin(&call, self, calve_rest_namespace_of(name), err));
    CALVE_CHECK(calve_buf_append_text(&call.path, "/tables", err));
    call.cleans_up = true; /* the answer may tell of a table that must be taken back */
    st = calve_rest_ask_in_namespace(&call, self, name, err);
    if ((st == CALVE_INVALID || st == CALVE_UNSUPPORTED) && call.status >= 400) {
        st = create_at_once(&call, self, name, definition, err);
        exists = st == CALVE_OK;
    }
    if (st != CALVE_OK) goto done;
    CALVE_CHECK(read_table(out, io, catalog, name, call.answer, err));
    /* Others ignore it. A table that is only staged should have no metadata file. */
    if (!exists && (*out)->path) CALVE_CHECK(is_current(&exists, self, name, *out, err));
    if (!exists) CALVE_CHECK(calve_rest_creation(&creation, *out, err));
    st = calve_json_put(catalog->creations, uuid_of(*out), err, "O", exists ? (*out)->json : creation);
done:
    if (st != CALVE_OK && exists && *out) take_back(self, name, *out);
    json_decref(creation);
    calve_rest_call_free(&call);
    return st;
}

static calve_status write_commit(json_t **out, const calve_rest_catalog *self, const char *name,
                                 const calve_metadata *base, const calve_metadata *next,
                                 const json_t *updates, calve_error *err) {
    const json_t *lists[] = {base ? NULL : json_object_get(self->creations, uuid_of(next)), updates};
    if (!base && !lists[0])
        return calve_error_set(err, CALVE_INVALID, "table %s was not staged in this catalog", name);
    json_t *requirements = NULL;
    calve_status st;
    CALVE_CHECK(calve_rest_requirements(&requirements, base, updates, err));
    CALVE_CHECK(calve_json_pack(out, err, "{s:O,s:[]}", "requirements", requirements, "updates"));
    CALVE_CHECK(calve_rest_put_identifier(*out, "identifier", name, err));
    for (size_t list = 0; list < CALVE_COUNT(lists); list++)
        for (size_t i = 0; i < json_array_size(lists[list]); i++)
            CALVE_CHECK(
                calve_json_push(json_object_get(*out, "updates"), err, "O", json_array_get(lists[list], i)));
done:
    json_decref(requirements);
    return st;
}

typedef struct {
    calve_metadata **out;
    calve_catalog *catalog;
    const char *name;
} look;

static calve_status load_head(void *context, calve_error *err) {
    const look *at = context;
    return load(at->out, NULL, at->catalog, at->name, err);
}

/* Not finding the change proves nothing, since the request may still be on its way. */
static calve_status look_for_commit(calve_metadata **out, calve_catalog *self, const char *name,
                                    const calve_metadata *base, const calve_metadata *next) {
    bool landed = calve_check_status(self->env, &next->properties, load_head, &(look){out, self, name}) &&
                  calve_rest_has_landed(*out, base, next);
    return landed ? CALVE_OK : CALVE_COMMIT_UNKNOWN;
}

static bool adds_snapshot(const calve_metadata *base, const calve_metadata *next) {
    for (size_t i = 0; i < next->snapshot_count; i++)
        if (!calve_metadata_snapshot(base, next->snapshots[i].id)) return true;
    return false;
}

/* A gateway that sends a commit twice passes on the refusal of the second copy, and believing it would remove
 * the files of the first. Only a new table or snapshot has files, and an id that no rival shares. */
static calve_status check_refusal(calve_metadata **out, calve_catalog *self, const char *name,
                                  const calve_metadata *base, const calve_metadata *next,
                                  calve_status refusal, calve_error *err) {
    if (base && !adds_snapshot(base, next)) return refusal;
    calve_error cause;
    calve_status st = peek(out, self, name, &cause);
    if (st == CALVE_OK && calve_rest_has_landed(*out, base, next)) return CALVE_OK;
    calve_metadata_free(*out);
    *out = NULL;
    if (st == CALVE_OK || st == CALVE_NOT_FOUND) return refusal;
    return calve_error_set(err, CALVE_COMMIT_UNKNOWN,
                           "the commit to table %s was refused, but a copy of it may have landed: %s", name,
                           cause.message);
}

static calve_status send_commit(calve_metadata **out, calve_catalog *self, const char *name,
                                const calve_metadata *base, const calve_metadata *next, const json_t *updates,
                                calve_error *err) {
    calve_rest_catalog *catalog = (calve_rest_catalog *)self;
    calve_rest_call call = {"POST", .changes = true,
                            .table_token = json_string_value(json_object_get(catalog->tokens, name))};
    calve_error late;
    calve_status st;
    CALVE_CHECK(write_commit(&call.body, catalog, name, base, next, updates, err));
    CALVE_CHECK(calve_rest_begin_table(&call, self, name, err));
    /* Some servers stage a table without its namespace, and then fail the commit with a 500. */
    if (!base) CALVE_CHECK(calve_rest_provide_namespace(self, name, err));
    st = calve_rest_ask(&call, self, "table", name, err);
    if (base && st == CALVE_EXISTS)
        st = calve_error_set(err, CALVE_CONFLICT, "table %s was changed by another writer", name);
    if (st == CALVE_OK && calve_fault("catalog-lost-answer"))
        st = calve_error_set(err, CALVE_COMMIT_UNKNOWN,
                             "cannot tell whether table %s changed: injected fault", name);
    if (st == CALVE_COMMIT_UNKNOWN)
        st = look_for_commit(out, self, name, base, next);
    else if (st != CALVE_OK && call.status == 409)
        st = check_refusal(out, self, name, base, next, st, err);
    else if (st == CALVE_OK && read_metadata(out, call.answer, &late) != CALVE_OK)
        *out = NULL;
done:
    calve_rest_call_free(&call);
    return st;
}

static calve_status commit(calve_metadata **out, calve_catalog *self, calve_io *io, const char *name,
                           const calve_metadata *base, const calve_metadata *next, const json_t *updates,
                           calve_error *err) {
    (void)io;
    if (base) return send_commit(out, self, name, base, next, updates, err);
    json_t *creations = ((calve_rest_catalog *)self)->creations,
           *creation = json_object_get(creations, uuid_of(next));
    calve_metadata *created = NULL;
    if (json_is_object(creation)) CALVE_TRY(calve_metadata_parse(&created, creation, NULL, err));
    calve_status st = created && !json_array_size(updates)
                          ? CALVE_OK
                          : send_commit(out, self, name, created, next, updates, err);
    if (st == CALVE_OK || st == CALVE_COMMIT_UNKNOWN) json_object_del(creations, uuid_of(next));
    calve_metadata_free(created);
    return st;
}

/* A 404 that names none of the protocol's exceptions comes from a server without the endpoint. */
static calve_status unless_lacking(calve_status st, const calve_rest_call *call, const calve_catalog *self,
                                   const char *verb, calve_error *err) {
    if (st != CALVE_NOT_FOUND || call->status != 404 || strstr(call->error_type, "NoSuch") ||
        strstr(call->error_type, "Exception"))
        return st;
    return calve_error_set(err, CALVE_UNSUPPORTED, "the server of catalog %s cannot %s a table", self->name,
                           verb);
}

static calve_status rename_table(calve_catalog *self, const char *name, const char *new_name,
                                 calve_error *err) {
    calve_rest_call call = {"POST", .changes = true};
    calve_status st;
    CALVE_CHECK(calve_rest_begin(&call, self, (calve_bytes){0}, err));
    CALVE_CHECK(calve_buf_append_text(&call.path, "tables/rename", err));
    CALVE_CHECK(calve_json_pack(&call.body, err, "{}"));
    CALVE_CHECK(calve_rest_put_identifier(call.body, "source", name, err));
    CALVE_CHECK(calve_rest_put_identifier(call.body, "destination", new_name, err));
    st = calve_rest_ask(&call, self, "table", name, err);
    if (st == CALVE_NOT_FOUND && strstr(call.error_type, "NoSuchNamespace")) {
        calve_metadata *source = NULL; /* a mistyped source must not leave a new namespace behind */
        st = load(&source, NULL, self, name, err);
        calve_metadata_free(source);
        if (st == CALVE_OK) st = calve_rest_ask_in_namespace(&call, self, new_name, err);
    }
    if (st == CALVE_EXISTS) calve_error_set(err, st, "table %s already exists", new_name);
    st = unless_lacking(st, &call, self, "rename", err);
done:
    calve_rest_call_free(&call);
    return st;
}

static calve_status register_table(calve_catalog *self, const char *name, const char *metadata_path,
                                   calve_error *err) {
    calve_rest_call call = {"POST", .changes = true};
    calve_arena arena = {0};
    calve_status st;
    CALVE_CHECK(calve_path_absolute(&metadata_path, &arena, metadata_path, err));
    CALVE_CHECK(calve_rest_begin(&call, self, calve_rest_namespace_of(name), err));
    CALVE_CHECK(calve_buf_append_text(&call.path, "/register", err));
    CALVE_CHECK(calve_json_pack(&call.body, err, "{s:s,s:s}", "name", strrchr(name, '.') + 1,
                                "metadata-location", metadata_path));
    st = unless_lacking(calve_rest_ask_in_namespace(&call, self, name, err), &call, self, "register", err);
done:
    calve_arena_free(&arena);
    calve_rest_call_free(&call);
    return st;
}

static void free_catalog(calve_catalog *self) {
    calve_rest_catalog *catalog = (calve_rest_catalog *)self;
    calve_rest_release(catalog->client);
    json_decref(catalog->creations);
    json_decref(catalog->tokens);
}

calve_status calve_rest_catalog_new(calve_catalog **out, const calve_env *env, const char *name,
                                    const calve_props *settings, calve_error *err) {
    static const calve_catalog_ops ops = {
        .load = load,
        .stage = stage,
        .commit = commit,
        .abandon = abandon,
        .drop = drop,
        .rename = rename_table,
        .register_table = register_table,
        .list_tables = calve_rest_list_tables,
        .list_namespaces = calve_rest_list_namespaces,
        .create_namespace = calve_rest_create_namespace,
        .drop_namespace = calve_rest_drop_namespace,
        .free = free_catalog,
    };
    CALVE_TRY(calve_catalog_new(out, sizeof(calve_rest_catalog), &ops, env, name, settings, err));
    calve_rest_catalog *catalog = (calve_rest_catalog *)*out;
    CALVE_TRY(calve_allocated(catalog->creations = json_object(), err));
    return calve_allocated(catalog->tokens = json_object(), err);
}
