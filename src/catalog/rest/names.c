/* names.c: names on the wire, namespaces and listings. */
#include "catalog/rest/rest.h"
#include "storage/http/url.h"

static calve_rest *client_of(calve_catalog *self) {
    return ((calve_rest_catalog *)self)->client;
}

calve_bytes calve_rest_namespace_of(const char *name) {
    const char *dot = strrchr(name, '.');
    return (calve_bytes){(const uint8_t *)name, dot ? (size_t)(dot - name) : 0};
}

calve_status calve_rest_begin(calve_rest_call *call, calve_catalog *self, calve_bytes space,
                              calve_error *err) {
    calve_rest **client = &((calve_rest_catalog *)self)->client;
    if (!call->cleans_up) CALVE_TRY(calve_env_check(self->env, err));
    if (!*client)
        CALVE_TRY(calve_error_wrap(err, calve_rest_connect(client, self->env, &self->settings, err),
                                   "catalog %s", self->name));
    if (!space.size) return CALVE_OK;
    CALVE_TRY(calve_buf_append_text(&call->path, "namespaces/", err));
    return calve_rest_escape_namespace(&call->path, *client, space, err);
}

calve_status calve_rest_begin_table(calve_rest_call *call, calve_catalog *self, const char *name,
                                    calve_error *err) {
    calve_bytes space = calve_rest_namespace_of(name);
    CALVE_TRY(calve_rest_begin(call, self, space, err));
    CALVE_TRY(calve_buf_append_text(&call->path, "/tables/", err));
    return calve_url_escape(&call->path, calve_bytes_of(name + space.size + 1), "", err);
}

calve_status calve_rest_ask(calve_rest_call *call, calve_catalog *self, const char *kind, const char *name,
                            calve_error *err) {
    calve_status st = calve_rest_send(call, client_of(self), err);
    if (st == CALVE_NOT_FOUND)
        return calve_error_wrap(err, st, "%s %s does not exist in catalog %s", kind, name, self->name);
    if (st == CALVE_CONFLICT) return calve_error_wrap(err, CALVE_EXISTS, "%s %s already exists", kind, name);
    if (st == CALVE_COMMIT_UNKNOWN)
        return calve_error_wrap(err, st, "cannot tell whether catalog %s changed %s %s", self->name, kind,
                                name);
    return calve_error_wrap(err, st, "%s %s in catalog %s", kind, name, self->name);
}

static calve_status put_levels(json_t *object, calve_bytes space, calve_error *err) {
    CALVE_TRY(calve_json_put(object, "namespace", err, "[]"));
    for (size_t start = 0, end = 0; end <= space.size; end++) {
        if (end < space.size && space.data[end] != '.') continue;
        CALVE_TRY(calve_json_push(json_object_get(object, "namespace"), err, "s%",
                                  (const char *)space.data + start, end - start));
        start = end + 1;
    }
    return CALVE_OK;
}

calve_status calve_rest_put_identifier(json_t *object, const char *key, const char *name, calve_error *err) {
    calve_bytes space = calve_rest_namespace_of(name);
    CALVE_TRY(calve_json_put(object, key, err, "{s:s}", "name", name + space.size + 1));
    return put_levels(json_object_get(object, key), space, err);
}

static calve_status ensure_namespace_of(calve_catalog *self, const char *name, calve_error *err) {
    char *space = calve_format("%.*s", CALVE_BYTES_ARG(calve_rest_namespace_of(name)));
    CALVE_TRY(calve_allocated(space, err));
    calve_status st = calve_rest_create_namespace(self, space, &(calve_props){0}, err);
    calve_free(space);
    return st == CALVE_EXISTS ? CALVE_OK : st == CALVE_COMMIT_UNKNOWN ? CALVE_IO : st;
}

calve_status calve_rest_provide_namespace(calve_catalog *self, const char *name, calve_error *err) {
    calve_rest_call call = {"GET"};
    calve_status st = calve_rest_begin(&call, self, calve_rest_namespace_of(name), err);
    if (st == CALVE_OK && calve_rest_send(&call, client_of(self), err) == CALVE_NOT_FOUND)
        st = ensure_namespace_of(self, name, err);
    calve_rest_call_free(&call);
    return st;
}

calve_status calve_rest_ask_in_namespace(calve_rest_call *call, calve_catalog *self, const char *name,
                                         calve_error *err) {
    calve_status st = calve_rest_ask(call, self, "table", name, err);
    if (st != CALVE_NOT_FOUND || strstr(call->error_type, "NoSuchTable")) return st;
    CALVE_TRY(ensure_namespace_of(self, name, err));
    return calve_rest_ask(call, self, "table", name, err);
}

calve_status calve_rest_create_namespace(calve_catalog *self, const char *space,
                                         const calve_props *properties, calve_error *err) {
    calve_rest_call call = {"POST", .changes = true};
    calve_status st;
    CALVE_CHECK(calve_rest_begin(&call, self, (calve_bytes){0}, err));
    CALVE_CHECK(calve_buf_append_text(&call.path, "namespaces", err));
    CALVE_CHECK(calve_json_pack(&call.body, err, "{s:{}}", "properties"));
    CALVE_CHECK(calve_json_put_props(json_object_get(call.body, "properties"), properties, err));
    CALVE_CHECK(put_levels(call.body, calve_bytes_of(space), err));
    st = calve_rest_ask(&call, self, "namespace", space, err);
    if (st != CALVE_NOT_FOUND || !strchr(space, '.')) goto done;
    CALVE_CHECK(ensure_namespace_of(self, space, err));
    st = calve_rest_ask(&call, self, "namespace", space, err);
done:
    calve_rest_call_free(&call);
    return st;
}

calve_status calve_rest_drop_namespace(calve_catalog *self, const char *space, calve_error *err) {
    calve_rest_call call = {"DELETE", .changes = true};
    calve_status st = calve_rest_begin(&call, self, calve_bytes_of(space), err);
    if (st == CALVE_OK) st = calve_rest_ask(&call, self, "namespace", space, err);
    if (call.status == 409) st = calve_error_set(err, CALVE_INVALID, "namespace %s is not empty", space);
    calve_rest_call_free(&call);
    return st;
}

typedef struct listing {
    calve_names *out;
    calve_arena *arena;
    calve_catalog *catalog;
    const char *space; /* empty for the top level */
    bool of_tables;
} listing;

/* Jansson takes whatever is not an array for an empty one, and a listing that seems whole when it is not
 * would hide tables from those who check them before removing files. */
static calve_status malformed(const listing *l, const char *what, calve_error *err) {
    return calve_error_set(err, CALVE_IO, "catalog %s gives a listing with %s", l->catalog->name, what);
}

/* `item` is a namespace's levels, or a table's identifier. */
static calve_status add_name(const listing *l, const json_t *item, calve_error *err) {
    if (!l->of_tables && !json_is_array(item)) return malformed(l, "a namespace that is not a list", err);
    const char *name = l->space;
    size_t count = l->of_tables ? 1 : json_array_size(item);
    if (!l->of_tables) name = "";
    for (size_t i = 0; i < count; i++) {
        const char *part =
            calve_rest_text(l->of_tables ? json_object_get(item, "name") : json_array_get(item, i));
        if (!part)
            return calve_error_set(err, CALVE_IO, "catalog %s lists a name that is not text",
                                   l->catalog->name);
        CALVE_TRY(calve_allocated(
            name = calve_arena_printf(l->arena, "%s%s%s", name, name[0] ? "." : "", part), err));
    }
    /* A server without nested namespaces may ignore the parent, and list the top level again. */
    size_t size = strlen(l->space);
    bool is_inside = size ? strncmp(name, l->space, size) == 0 && name[size] == '.' : name[0];
    return is_inside ? CALVE_VEC_PUSH(l->out, name, err) : CALVE_OK;
}

static calve_status ask_for_page(calve_rest_call *call, const listing *l, const char *token,
                                 calve_error *err) {
    calve_bytes space = calve_bytes_of(l->space);
    calve_buf_clear(&call->path);
    CALVE_TRY(calve_rest_begin(call, l->catalog, l->of_tables ? space : (calve_bytes){0}, err));
    calve_rest *client = client_of(l->catalog);
    /* An empty token tells the server that we can page. */
    CALVE_TRY(calve_buf_printf(&call->path, err, "%s?pageToken=", l->of_tables ? "/tables" : "namespaces"));
    CALVE_TRY(calve_url_escape(&call->path, calve_bytes_of(token), "", err));
    CALVE_TRY(calve_url_parameter(&call->path, "pageSize",
                                  calve_props_get(calve_rest_settings(client), "rest-page-size", NULL), err));
    if (!l->of_tables && space.size) {
        CALVE_TRY(calve_buf_append_text(&call->path, "&parent=", err));
        CALVE_TRY(calve_rest_escape_namespace(&call->path, client, space, err));
    }
    return space.size
               ? calve_rest_ask(call, l->catalog, "namespace", l->space, err)
               : calve_error_wrap(err, calve_rest_send(call, client, err), "catalog %s", l->catalog->name);
}

static calve_status list(const listing *l, calve_error *err) {
    calve_rest_call call = {"GET"};
    calve_status st;
    for (const char *token = "";;) {
        CALVE_CHECK(ask_for_page(&call, l, token, err));
        const json_t *items = calve_json_member(call.answer, l->of_tables ? "identifiers" : "namespaces");
        if (items && !json_is_array(items)) CALVE_CHECK(malformed(l, "names that are not in a list", err));
        for (size_t i = 0; i < json_array_size(items); i++)
            CALVE_CHECK(add_name(l, json_array_get(items, i), err));
        const json_t *given = calve_json_member(call.answer, "next-page-token");
        const char *next = calve_rest_text(given);
        if (given && !next) CALVE_CHECK(malformed(l, "a next-page-token that is not text", err));
        if (!next || !next[0]) break;
        if (strcmp(next, token) == 0)
            CALVE_CHECK(
                calve_error_set(err, CALVE_IO, "catalog %s gives the same page again", l->catalog->name));
        CALVE_CHECK(calve_allocated(token = calve_arena_strdup(l->arena, next), err));
    }
done:
    calve_rest_call_free(&call);
    return st;
}

calve_status calve_rest_list_tables(calve_names *out, calve_arena *arena, calve_catalog *self,
                                    const char *space, calve_error *err) {
    size_t first = out->count;
    CALVE_TRY(list(&(listing){out, arena, self, space, true}, err));
    calve_names_sort(out, first);
    return CALVE_OK;
}

calve_status calve_rest_list_namespaces(calve_names *out, calve_arena *arena, calve_catalog *self,
                                        calve_error *err) {
    size_t first = out->count;
    CALVE_TRY(list(&(listing){out, arena, self, ""}, err));
    /* Children join the list as it is walked. A namespace may have gone, or its server may have only one
     * level. */
    for (size_t i = first; i < out->count; i++) {
        calve_status st = list(&(listing){out, arena, self, out->items[i]}, err);
        if (st != CALVE_OK && st != CALVE_NOT_FOUND && st != CALVE_INVALID && st != CALVE_UNSUPPORTED)
            return st;
    }
    calve_names_sort(out, first);
    return CALVE_OK;
}
