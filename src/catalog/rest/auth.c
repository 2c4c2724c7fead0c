/* auth.c: a fixed token, Basic, or OAuth2's client credentials, and SigV4 over any of them. */
#include "catalog/rest/auth.h"

#include <strings.h>

#include "base/json_memory.h"
#include "base/mem.h"
#include "storage/http/digest.h"
#include "storage/http/url.h"
#include "storage/s3/profile.h"
#include "table/json.h"

enum { TRIES = 4, LONGEST_LIFE_SECONDS = 366 * 86400 };

struct calve_rest_auth {
    const calve_env *env;
    calve_http *http;
    const calve_props *settings;
    calve_arena arena;
    const char *scheme;
    const char *token_url, *client_id, *secret, *scope; /* a URL means that tokens can be fetched */
    const char *basic_client;                  /* the id and secret as a header, in place of the form */
    const char *signing_name, *signing_region; /* NULL without SigV4 */
    calve_aws_credentials aws;

    pthread_mutex_t lock; /* over the rest */
    char *token;
    int64_t renew_ms, expires_ms;
};

static const char *setting(const calve_rest_auth *auth, const char *key, const char *fallback) {
    const char *value = calve_props_get(auth->settings, key, "");
    return value[0] ? value : fallback;
}

/* PyIceberg's auth block spells its keys with underscores, which its variables turn into hyphens. */
static const char *oauth2_setting(const calve_rest_auth *auth, const char *key, const char *from_variable) {
    return setting(auth, from_variable, setting(auth, key, NULL));
}

static calve_status encode_pair(const char **out, calve_arena *arena, const char *user, const char *password,
                                calve_error *err) {
    const char *pair = calve_arena_printf(arena, "%s:%s", user, password);
    CALVE_TRY(calve_allocated(pair, err));
    return calve_base64(out, arena, calve_bytes_of(pair), err);
}

static calve_status use_basic(calve_rest_auth *auth, calve_error *err) {
    const char *user = setting(auth, "auth.basic.username", setting(auth, "rest.auth.basic.username", NULL)),
               *token;
    auth->secret = setting(auth, "auth.basic.password", setting(auth, "rest.auth.basic.password", NULL));
    if (!user || !auth->secret)
        return calve_error_set(err, CALVE_USAGE,
                               "basic authentication needs auth.basic.username and auth.basic.password");
    auth->scheme = "Basic";
    CALVE_TRY(encode_pair(&token, &auth->arena, user, auth->secret, err));
    return calve_allocated(auth->token = calve_strdup(token), err);
}

static calve_status use_oauth2_block(calve_rest_auth *auth, calve_error *err) {
    const char *id = oauth2_setting(auth, "auth.oauth2.client_id", "auth.oauth2.client-id");
    auth->secret = oauth2_setting(auth, "auth.oauth2.client_secret", "auth.oauth2.client-secret");
    auth->token_url = oauth2_setting(auth, "auth.oauth2.token_url", "auth.oauth2.token-url");
    auth->scope = setting(auth, "auth.oauth2.scope", NULL);
    if (!id || !auth->secret || !auth->token_url)
        return calve_error_set(err, CALVE_USAGE, "auth.oauth2 needs client_id, client_secret and token_url");
    CALVE_TRY(encode_pair(&auth->basic_client, &auth->arena, id, auth->secret, err));
    return calve_allocated(
        auth->basic_client = calve_arena_printf(&auth->arena, "Basic %s", auth->basic_client), err);
}

static calve_status use_token_or_credential(calve_rest_auth *auth, const char *base_url, calve_error *err) {
    const char *token = setting(auth, "token", NULL), *credential = setting(auth, "credential", NULL);
    if (token) CALVE_TRY(calve_allocated(auth->token = calve_strdup(token), err));
    if (!credential) return CALVE_OK;
    const char *colon = strchr(credential, ':');
    auth->secret = colon ? colon + 1 : credential;
    auth->scope = setting(auth, "scope", "catalog");
    if (colon)
        CALVE_TRY(calve_allocated(
            auth->client_id = calve_arena_printf(&auth->arena, "%.*s", (int)(colon - credential), credential),
            err));
    auth->token_url =
        setting(auth, "oauth2-server-uri", calve_arena_printf(&auth->arena, "%s/v1/oauth/tokens", base_url));
    return calve_allocated(auth->token_url, err);
}

static calve_status use_sigv4(calve_rest_auth *auth, calve_error *err) {
    auth->signing_name = setting(auth, "rest.signing-name", "execute-api");
    auth->signing_region = setting(auth, "rest.signing-region", NULL);
    return auth->signing_region
               ? CALVE_OK
               : calve_aws_region(&auth->signing_region, &auth->arena, auth->settings, "rest", err);
}

static calve_status read_settings(calve_rest_auth *auth, const char *base_url, calve_error *err) {
    const char *key = setting(auth, "auth.type", NULL) ? "auth.type" : "rest.auth.type";
    const char *type = setting(auth, key, "oauth2");
    bool is_sigv4 = strcasecmp(type, "sigv4") == 0, signs;
    CALVE_TRY(calve_props_bool(&signs, auth->settings, "rest.sigv4-enabled", false, err));
    if (signs || is_sigv4) CALVE_TRY(use_sigv4(auth, err));
    if (is_sigv4) type = setting(auth, key = "rest.auth.sigv4.delegate-auth-type", "oauth2");
    if (strcasecmp(type, "none") == 0 || strcasecmp(type, "noop") == 0) return CALVE_OK;
    if (strcasecmp(type, "basic") == 0) return use_basic(auth, err);
    if (strcasecmp(type, "oauth2") != 0 && strcasecmp(type, "legacyoauth2") != 0)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "%s %s is not supported; use a token, oauth2, basic or sigv4", key, type);
    bool has_block = strcmp(key, "auth.type") == 0 && strcasecmp(type, "oauth2") == 0;
    CALVE_TRY(has_block ? use_oauth2_block(auth, err) : use_token_or_credential(auth, base_url, err));
    calve_url url;
    return auth->token_url
               ? calve_url_parse(&url, auth->token_url, has_block ? "token_url" : "oauth2-server-uri", err)
               : CALVE_OK;
}

calve_status calve_rest_auth_new(calve_rest_auth **out, const calve_env *env, calve_http *http,
                                 const calve_props *settings, const char *base_url, calve_error *err) {
    calve_rest_auth *auth = *out = CALVE_NEW(calve_rest_auth, 1);
    CALVE_TRY(calve_allocated(auth, err));
    *auth = (calve_rest_auth){env,
                              http,
                              settings,
                              .scheme = "Bearer",
                              .aws = {env, settings, "rest", PTHREAD_MUTEX_INITIALIZER},
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .renew_ms = INT64_MAX};
    calve_status st = read_settings(auth, base_url, err);
    if (st == CALVE_OK) return st;
    calve_rest_auth_free(auth);
    *out = NULL;
    return st;
}

void calve_rest_auth_free(calve_rest_auth *auth) {
    if (!auth) return;
    calve_aws_credentials_free(&auth->aws);
    pthread_mutex_destroy(&auth->lock);
    calve_arena_free(&auth->arena);
    calve_free(auth->token);
    calve_free(auth);
}

static const char *text_of(const json_t *json, const char *key, const char *fallback) {
    const char *text = json_string_value(json_object_get(json, key));
    return text ? text : fallback;
}

static calve_status take_token(calve_rest_auth *auth, const json_t *json, const calve_http_response *response,
                               int64_t asked_ms, calve_error *err) {
    const char *token = text_of(json, "access_token", NULL);
    if (response->status != 200 || !token)
        return calve_error_set(err, response->is_passing ? CALVE_IO : CALVE_DENIED,
                               "the server answered %d %s: %s", response->status,
                               text_of(json, "error", "without one"),
                               text_of(json, "error_description", "no reason given"));
    char *copy = calve_strdup(token);
    CALVE_TRY(calve_allocated(copy, err));
    calve_free(auth->token);
    auth->token = copy;
    /* Some servers give it a fraction, and some quote it. */
    double seconds = json_number_value(json_object_get(json, "expires_in"));
    int64_t quoted;
    if (calve_parse_int(&quoted, text_of(json, "expires_in", ""))) seconds = (double)quoted;
    auth->expires_ms =
        seconds > 0 ? asked_ms + (int64_t)(CALVE_MIN(seconds, (double)LONGEST_LIFE_SECONDS) * 1000) : 0;
    auth->renew_ms = calve_renewal_time(asked_ms, auth->expires_ms);
    return CALVE_OK;
}

static calve_status fetch_token(calve_rest_auth *auth, int64_t now_ms, calve_error *err) {
    const calve_prop fields[] = {{"grant_type", "client_credentials"},
                                 {"client_id", auth->client_id},
                                 {"client_secret", auth->basic_client ? NULL : auth->secret},
                                 {"scope", auth->scope},
                                 {"audience", setting(auth, "audience", NULL)},
                                 {"resource", setting(auth, "resource", NULL)}};
    calve_arena arena = {0};
    calve_buf form = {0};
    calve_http_request request = {"POST", auth->token_url};
    calve_http_response response = {0};
    json_t *json = NULL;
    calve_status st;
    for (size_t i = 0; i < CALVE_COUNT(fields); i++)
        CALVE_CHECK(calve_url_parameter(&form, fields[i].key, fields[i].value, err));
    request.body = calve_buf_view(&form);
    CALVE_CHECK(calve_rest_user_headers(&request.headers, &arena, auth->settings, err));
    CALVE_CHECK(
        calve_props_set(&request.headers, &arena, "content-type", "application/x-www-form-urlencoded", err));
    if (auth->basic_client)
        CALVE_CHECK(calve_props_set(&request.headers, &arena, "authorization", auth->basic_client, err));
    CALVE_CHECK(calve_http_fetch(&response, auth->http, &request, TRIES, err));
    CALVE_CHECK(calve_json_load(&json, NULL, calve_buf_view(&response.body), 0, err));
    st = take_token(auth, json, &response, now_ms, err);
done:
    json_decref(json);
    calve_http_response_free(&response);
    calve_buf_free(&form);
    calve_arena_free(&arena);
    return calve_error_wrap(err, st, "cannot get an OAuth2 token");
}

static calve_status current_token(const char **out, calve_arena *arena, calve_rest_auth *auth,
                                  const char *rejected, calve_error *err) {
    int64_t now_ms = calve_env_now_ms(auth->env);
    bool is_usable = auth->token && !(rejected && strcmp(rejected, auth->token) == 0);
    if (auth->token_url && (!is_usable || now_ms >= auth->renew_ms)) {
        calve_status st = fetch_token(auth, now_ms, err);
        if (st != CALVE_OK && (!is_usable || now_ms >= auth->expires_ms)) return st;
    }
    return auth->token ? calve_allocated(*out = calve_arena_strdup(arena, auth->token), err) : CALVE_OK;
}

calve_status calve_rest_auth_prove(calve_rest_proof *out, calve_arena *arena, calve_rest_auth *auth,
                                   const calve_rest_proof *rejected, calve_error *err) {
    *out = (calve_rest_proof){0};
    pthread_mutex_lock(&auth->lock);
    calve_status st = current_token(&out->token, arena, auth, rejected ? rejected->token : NULL, err);
    pthread_mutex_unlock(&auth->lock);
    if (st != CALVE_OK || !auth->signing_name) return st;
    return calve_aws_credentials_get(&out->keys, arena, &auth->aws, rejected ? &rejected->keys : NULL, err);
}

calve_status calve_rest_auth_apply(calve_http_request *request, calve_arena *arena,
                                   const calve_rest_auth *auth, const calve_rest_proof *proof,
                                   calve_error *err) {
    calve_props *headers = &request->headers;
    if (proof->token) {
        const char *value = calve_arena_printf(arena, "%s %s", auth->scheme, proof->token);
        CALVE_TRY(calve_allocated(value, err));
        CALVE_TRY(calve_props_set(headers, arena, "authorization", value, err));
    }
    if (!auth->signing_name) return CALVE_OK;
    /* The signature takes that header, so the token moves to where Java's and PyIceberg's clients put it. */
    calve_props given = *headers;
    *headers = (calve_props){0};
    for (size_t i = 0; i < given.count; i++) {
        const char *name = given.items[i].key;
        if (strcmp(name, "authorization") == 0) name = "original-authorization";
        CALVE_TRY(calve_props_set(headers, arena, name, given.items[i].value, err));
    }
    return calve_sigv4_sign(request, arena, &proof->keys, auth->signing_region, auth->signing_name,
                            calve_env_now_ms(auth->env), err);
}

static const char header_prefix[] = "header.";

static const char *header_name(const calve_prop *setting) {
    return strncmp(setting->key, header_prefix, strlen(header_prefix)) == 0
               ? setting->key + strlen(header_prefix)
               : NULL;
}

calve_status calve_rest_user_headers(calve_props *headers, calve_arena *arena, const calve_props *settings,
                                     calve_error *err) {
    for (size_t i = 0; i < settings->count; i++) {
        if (!header_name(&settings->items[i])) continue;
        char *name = calve_arena_strdup(arena, header_name(&settings->items[i]));
        CALVE_TRY(calve_allocated(name, err));
        for (char *at = name; *at; at++)
            if (*at >= 'A' && *at <= 'Z') *at += 'a' - 'A';
        if (strcmp(name, "content-length") == 0 || strcmp(name, "transfer-encoding") == 0)
            return calve_error_set(err, CALVE_USAGE, "the header %s may not be set", name);
        CALVE_TRY(calve_props_set(headers, arena, name, settings->items[i].value, err));
    }
    return CALVE_OK;
}

void calve_rest_auth_redact(calve_error *err, const calve_rest_auth *auth, const calve_rest_proof *proof) {
    calve_http_redact(err, auth->secret);
    calve_http_redact(err, proof->token);
    calve_aws_keys_redact(err, &proof->keys);
    for (size_t i = 0; i < auth->settings->count; i++) {
        const char *name = header_name(&auth->settings->items[i]), *value = auth->settings->items[i].value;
        if (name && (strcasestr(name, "auth") || strcasestr(name, "key") || strcasestr(name, "token") ||
                     strcasestr(name, "secret")))
            calve_http_redact(err, strrchr(value, ' ') ? strrchr(value, ' ') + 1 : value);
    }
}
