/* issuers.c: see issuers.h. */
#include "storage/s3/issuers.h"

#include <arpa/inet.h>
#include <jansson.h>
#include <stdio.h>
#include <strings.h>

#include "base/json_memory.h"
#include "storage/http/url.h"
#include "storage/s3/command.h"
#include "storage/s3/profile.h"
#include "storage/s3/xml.h"

enum { TRIES = 3, NEARBY_CONNECT_MS = 1000, NEARBY_STALL_MS = 5000 };

static calve_status take_keys(calve_aws_keys *out, calve_arena *arena, calve_aws_keys keys,
                              const char *expiry, calve_error *err) {
    if (!keys.id || !keys.secret) return calve_error_set(err, CALVE_DENIED, "the answer holds no keys");
    if (keys.token && !keys.token[0]) keys.token = NULL;
    if (expiry) CALVE_TRY(calve_instant_read(&keys.expires_ms, expiry, err));
    return calve_aws_keys_copy(out, arena, keys, err);
}

static const char *member(const json_t *json, const char *key) {
    return json_string_value(json_object_get(json, key));
}

static calve_status keys_of_json(calve_aws_keys *out, calve_arena *arena, calve_buf *text,
                                 const char *token_key, calve_error *err) {
    json_t *json;
    CALVE_TRY(calve_json_load(&json, NULL, calve_buf_view(text), 0, err));
    calve_aws_keys keys = {member(json, "AccessKeyId"), member(json, "SecretAccessKey"),
                           member(json, token_key)};
    calve_status st = take_keys(out, arena, keys, member(json, "Expiration"), err);
    json_decref(json);
    return st;
}

static calve_status sts_address(const char **out, const calve_aws_search *search, const char *region,
                                calve_error *err) {
    const char *url =
        calve_props_get(search->settings, "sts.endpoint", calve_aws_variable("AWS_ENDPOINT_URL_STS"));
    if (!url) url = calve_aws_variable("AWS_ENDPOINT_URL");
    if (url) return calve_url_base(out, search->arena, url, "the STS endpoint", err);
    *out = calve_arena_printf(search->arena, "https://sts.%s.%s", region, calve_aws_domain(region));
    return calve_allocated(*out, err);
}

/* One request to STS, over its attempts. */
typedef struct sts_call {
    const calve_aws_search *search;
    calve_aws_role role;
    calve_aws_keys source; /* the caller proves who it is by these or, failing that, by `web_token` */
    const char *web_token;
    calve_http *http;
    calve_buf form;
    calve_http_request request;
    calve_http_response response;
    const char *code; /* STS's name for the error, or "" */
} sts_call;

static calve_status read_sts_answer(calve_aws_keys *out, sts_call *call, calve_error *err) {
    calve_http_response *response = &call->response;
    const calve_xml *xml;
    calve_status st = calve_xml_read(&xml, call->search->arena, calve_buf_view(&response->body), err);
    if (response->status != 200) {
        call->code = calve_xml_text(xml, "Code", "");
        /* Both come as a 400. */
        response->is_passing |=
            strcmp(call->code, "Throttling") == 0 || strcmp(call->code, "IDPCommunicationError") == 0;
        return calve_error_set(err, response->is_passing ? CALVE_IO : CALVE_DENIED, "STS answered %d %s: %s",
                               response->status, call->code,
                               calve_xml_text(xml, "Message", "no reason given"));
    }
    CALVE_TRY(st);
    calve_aws_keys keys = {calve_xml_text(xml, "AccessKeyId", NULL),
                           calve_xml_text(xml, "SecretAccessKey", NULL),
                           calve_xml_text(xml, "SessionToken", NULL)};
    return take_keys(out, call->search->arena, keys, calve_xml_text(xml, "Expiration", NULL), err);
}

static calve_status write_sts_request(sts_call *call, calve_error *err) {
    const calve_aws_search *search = call->search;
    const calve_prop fields[] = {{"Action", call->web_token ? "AssumeRoleWithWebIdentity" : "AssumeRole"},
                                 {"Version", "2011-06-15"},
                                 {"RoleArn", call->role.arn},
                                 {"RoleSessionName", call->role.session_name},
                                 {"ExternalId", call->web_token ? NULL : call->role.external_id},
                                 {"DurationSeconds", call->role.seconds},
                                 {"WebIdentityToken", call->web_token}};
    calve_buf_clear(&call->form);
    for (size_t i = 0; i < CALVE_COUNT(fields); i++)
        CALVE_TRY(calve_url_parameter(&call->form, fields[i].key, fields[i].value, err));
    call->request = (calve_http_request){"POST", .body = calve_buf_view(&call->form)};
    const char *region;
    CALVE_TRY(calve_aws_region(&region, search->arena, search->settings, search->service, err));
    CALVE_TRY(sts_address(&call->request.url, search, region, err));
    CALVE_TRY(calve_props_set(&call->request.headers, search->arena, "content-type",
                              "application/x-www-form-urlencoded", err));
    if (!call->source.id) return CALVE_OK;
    return calve_sigv4_sign(&call->request, search->arena, &call->source, region, "sts",
                            calve_env_now_ms(search->env), err);
}

static calve_status keep_asking_sts(calve_aws_keys *out, sts_call *call, calve_error *err) {
    CALVE_TRY(write_sts_request(call, err));
    for (int attempt = 1;; attempt++) {
        call->code = "";
        calve_status st = calve_http_send(&call->response, call->http, &call->request, err);
        if (st == CALVE_OK) st = read_sts_answer(out, call, err);
        if (st == CALVE_OK || !call->response.is_passing || attempt >= TRIES) return st;
        CALVE_TRY(calve_http_pause(call->http, &call->request, &call->response, attempt, err));
    }
}

/* A web identity's token may name the session, and STS then refuses any other name. Should that not be the
 * trouble, the first refusal is the one to tell. */
static calve_status ask_sts_without_name(calve_aws_keys *out, sts_call *call, calve_error *err) {
    calve_error second;
    call->role.session_name = NULL;
    calve_status st = keep_asking_sts(out, call, &second);
    if (st != CALVE_OK && strcmp(call->code, "ValidationError") != 0) *err = second;
    return st;
}

static calve_status ask_sts(calve_aws_keys *out, const calve_aws_search *search, const calve_aws_role *role,
                            calve_aws_keys source, const char *web_token, calve_error *err) {
    sts_call call = {search, *role, source, web_token, .code = ""};
    if (!role->session_name) call.role.session_name = "calve";
    calve_http_options options = {.proxy = calve_props_get(search->settings, "s3.proxy-uri", NULL)};
    calve_status st;
    CALVE_CHECK(calve_http_read_tls(&options, search->settings, "AWS_CA_BUNDLE", err));
    CALVE_CHECK(calve_http_new(&call.http, search->env, &options, err));
    st = keep_asking_sts(out, &call, err);
    if (web_token && !role->session_name && strcmp(call.code, "ValidationError") == 0)
        st = ask_sts_without_name(out, &call, err);
done:
    if (st != CALVE_OK) {
        calve_aws_keys_redact(err, &source);
        calve_http_redact(err, web_token);
    }
    calve_http_response_free(&call.response);
    calve_http_free(call.http);
    calve_buf_free(&call.form);
    return calve_error_wrap(err, st, "cannot assume the role %s", role->arn);
}

calve_status calve_aws_assume_role(calve_aws_keys *out, const calve_aws_search *search,
                                   const calve_aws_role *role, calve_aws_keys source, calve_error *err) {
    if (source.id) return ask_sts(out, search, role, source, NULL, err);
    return calve_error_set(err, CALVE_DENIED, "there are no credentials to assume the role %s with",
                           role->arn);
}

calve_status calve_aws_web_identity(calve_aws_keys *out, const calve_aws_search *search,
                                    const calve_aws_role *role, const char *token_file, calve_error *err) {
    if (!role->arn)
        return calve_error_set(err, CALVE_USAGE, "a web identity needs AWS_ROLE_ARN, or role_arn");
    char *token;
    CALVE_TRY(
        calve_error_wrap(err, calve_aws_read_file(&token, search->arena, token_file, err), "web identity"));
    return ask_sts(out, search, role, (calve_aws_keys){0}, token, err);
}

calve_status calve_aws_process_keys(calve_aws_keys *out, const calve_aws_search *search, const char *command,
                                    calve_error *err) {
    calve_buf text = {0};
    calve_status st = calve_command_output(&text, search->env, command, err);
    if (st == CALVE_OK) st = keys_of_json(out, search->arena, &text, "SessionToken", err);
    calve_buf_free(&text);
    return calve_error_wrap(err, st, "credential_process");
}

/* A service on this machine or its link, which no proxy may see. */
static calve_status ask_nearby(calve_http_response *out, const calve_aws_search *search, const char *method,
                               const char *url, calve_prop header, int tries, calve_error *err) {
    calve_http_options options = {
        .proxy = "", .connect_timeout_ms = NEARBY_CONNECT_MS, .stall_timeout_ms = NEARBY_STALL_MS};
    calve_http_request request = {method, url, {&header, header.value != NULL}};
    calve_http *http;
    CALVE_TRY(calve_allocated(url, err));
    CALVE_TRY(calve_http_new(&http, search->env, &options, err));
    calve_status st = calve_http_fetch(out, http, &request, tries, err);
    calve_http_free(http);
    if (st != CALVE_OK || out->status == 200) return st;
    return calve_error_set(err, CALVE_DENIED, "the service answered %d", out->status);
}

/* Without TLS, the token may go only to this machine or to the agents of ECS and EKS. */
static calve_status check_container_address(const char *address, calve_error *err) {
    static const char *const allowed[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                          "[fd00:ec2::23]"};
    calve_url url;
    CALVE_TRY(calve_url_parse(&url, address, "its address", err));
    char host[64];
    snprintf(host, sizeof host, "%.*s", CALVE_BYTES_ARG(url.host));
    char *port = strrchr(host, ':');
    if (port && !strchr(port, ']')) *port = '\0';
    uint8_t numbers[4];
    if (url.is_secure || (inet_pton(AF_INET, host, numbers) == 1 && numbers[0] == 127)) return CALVE_OK;
    for (size_t i = 0; i < CALVE_COUNT(allowed); i++)
        if (strcasecmp(host, allowed[i]) == 0) return CALVE_OK;
    return calve_error_set(err, CALVE_USAGE, "%s is not on this machine, so it needs https", host);
}

calve_status calve_aws_container_keys(calve_aws_keys *out, const calve_aws_search *search, calve_error *err) {
    const char *path = calve_aws_variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url = calve_aws_variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *token_file = calve_aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    if (!path && !url) return CALVE_OK;
    calve_prop header = {"authorization", calve_aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN")};
    calve_http_response response = {0};
    calve_status st;
    if (path)
        CALVE_CHECK(
            calve_allocated(url = calve_arena_printf(search->arena, "http://169.254.170.2%s", path), err));
    CALVE_CHECK(check_container_address(url, err));
    if (token_file) {
        char *token;
        CALVE_CHECK(calve_aws_read_file(&token, search->arena, token_file, err));
        header.value = token;
    }
    CALVE_CHECK(ask_nearby(&response, search, "GET", url, header, TRIES, err));
    st = keys_of_json(out, search->arena, &response.body, "Token", err);
done:
    calve_http_response_free(&response);
    return calve_error_wrap(err, st, "the container's role");
}

calve_status calve_aws_instance_keys(calve_aws_keys *out, const calve_aws_search *search, calve_error *err) {
    const char *disabled = calve_aws_variable("AWS_EC2_METADATA_DISABLED");
    if (disabled && strcasecmp(disabled, "true") == 0) return CALVE_OK;
    calve_arena *arena = search->arena;
    const char *base = calve_aws_variable("AWS_EC2_METADATA_SERVICE_ENDPOINT"), *url;
    CALVE_TRY(calve_url_base(&base, arena, base ? base : "http://169.254.169.254",
                             "AWS_EC2_METADATA_SERVICE_ENDPOINT", err));

    calve_http_response response = {0};
    calve_prop header = {"x-aws-ec2-metadata-token-ttl-seconds", "60"};
    url = calve_arena_printf(arena, "%s/latest/api/token", base);
    calve_status st = ask_nearby(&response, search, "PUT", url, header, 1, err);
    if (st != CALVE_OK) { /* most machines are not instances */
        if (st == CALVE_IO || st == CALVE_DENIED) st = CALVE_OK;
        goto done;
    }
    header =
        (calve_prop){"x-aws-ec2-metadata-token", calve_arena_strdup(arena, calve_buf_text(&response.body))};
    CALVE_CHECK(calve_allocated(header.value, err));
    url = calve_arena_printf(arena, "%s/latest/meta-data/iam/security-credentials/", base);
    st = ask_nearby(&response, search, "GET", url, header, TRIES, err);
    if (st != CALVE_OK) {
        if (response.status == 404) st = CALVE_OK; /* it has no role */
        goto done;
    }
    const char *roles = calve_buf_text(&response.body);
    url = calve_arena_printf(arena, "%s%.*s", url, (int)strcspn(roles, "\r\n"), roles);
    CALVE_CHECK(ask_nearby(&response, search, "GET", url, header, TRIES, err));
    st = keys_of_json(out, arena, &response.body, "Token", err);
done:
    calve_http_response_free(&response);
    return calve_error_wrap(err, st, "the instance's role");
}
