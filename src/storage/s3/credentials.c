/* credentials.c: the order in which sources are tried. A source that is configured but fails is an error, and
 * never gives way to the next, which could be someone else's identity. */
#include "storage/s3/credentials.h"

#include "storage/s3/issuers.h"
#include "storage/s3/profile.h"

enum { MAX_PROFILE_CHAIN = 8, RENEWAL_MARGIN_MS = 5 * 60 * 1000 };

int64_t calve_renewal_time(int64_t now_ms, int64_t expires_ms) {
    if (!expires_ms) return INT64_MAX;
    return expires_ms <= now_ms ? now_ms
                                : expires_ms - CALVE_MIN((expires_ms - now_ms) / 2, RENEWAL_MARGIN_MS);
}

static calve_status take_pair(calve_aws_keys *out, calve_aws_keys keys, const char *names, calve_error *err) {
    if (!keys.id != !keys.secret)
        return calve_error_set(err, CALVE_USAGE, "set both or neither of %s", names);
    if (keys.id) *out = keys;
    return CALVE_OK;
}

calve_status calve_aws_keys_of_settings(calve_aws_keys *out, const calve_props *settings, const char *service,
                                        calve_error *err) {
    calve_aws_keys keys = {calve_aws_setting(settings, service, "access-key-id"),
                           calve_aws_setting(settings, service, "secret-access-key"),
                           calve_aws_setting(settings, service, "session-token")};
    *out = (calve_aws_keys){0};
    return take_pair(out, keys, "the settings access-key-id and secret-access-key", err);
}

static calve_status from_variables(calve_aws_keys *out, calve_error *err) {
    calve_aws_keys keys = {calve_aws_variable("AWS_ACCESS_KEY_ID"),
                           calve_aws_variable("AWS_SECRET_ACCESS_KEY"),
                           calve_aws_variable("AWS_SESSION_TOKEN")};
    return take_pair(out, keys, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY", err);
}

static calve_status from_named_source(calve_aws_keys *out, const calve_aws_search *search, const char *source,
                                      calve_error *err) {
    if (strcmp(source, "Environment") == 0) return from_variables(out, err);
    if (strcmp(source, "EcsContainer") == 0) return calve_aws_container_keys(out, search, err);
    if (strcmp(source, "Ec2InstanceMetadata") == 0) return calve_aws_instance_keys(out, search, err);
    return calve_error_set(err, CALVE_USAGE, "credential_source %s is unknown", source);
}

static calve_status from_profile(calve_aws_keys *out, const calve_aws_search *search, const char *name,
                                 int depth, calve_error *err);

static calve_status from_profile_role(calve_aws_keys *out, const calve_aws_search *search,
                                      const calve_props *profile, int depth, calve_error *err) {
    calve_aws_role role = {
        calve_props_get(profile, "role_arn", NULL), calve_props_get(profile, "role_session_name", NULL),
        calve_props_get(profile, "external_id", NULL), calve_props_get(profile, "duration_seconds", NULL)};
    const char *token_file = calve_props_get(profile, "web_identity_token_file", NULL);
    const char *parent = calve_props_get(profile, "source_profile", NULL);
    const char *named = calve_props_get(profile, "credential_source", NULL);
    if (token_file) return calve_aws_web_identity(out, search, &role, token_file, err);
    if (calve_props_get(profile, "mfa_serial", NULL))
        return calve_error_set(err, CALVE_UNSUPPORTED, "mfa_serial is not supported");
    calve_aws_keys source = {0};
    if (parent) CALVE_TRY(from_profile(&source, search, parent, depth + 1, err));
    if (!parent && named) CALVE_TRY(from_named_source(&source, search, named, err));
    return calve_aws_assume_role(out, search, &role, source, err);
}

static calve_status from_profile_lines(calve_aws_keys *out, const calve_aws_search *search,
                                       const calve_props *profile, int depth, calve_error *err) {
    calve_aws_keys keys = {calve_props_get(profile, "aws_access_key_id", NULL),
                           calve_props_get(profile, "aws_secret_access_key", NULL),
                           calve_props_get(profile, "aws_session_token", NULL)};
    /* As another's source a profile gives its keys first, which lets it be its own. */
    if (calve_props_get(profile, "role_arn", NULL) && !(depth && keys.id))
        return from_profile_role(out, search, profile, depth, err);
    CALVE_TRY(take_pair(out, keys, "aws_access_key_id and aws_secret_access_key", err));
    if (out->id) return CALVE_OK;
    const char *command = calve_props_get(profile, "credential_process", NULL);
    if (command) return calve_aws_process_keys(out, search, command, err);
    static const char *const lacking[] = {"sso_session", "sso_start_url", "login_session"};
    for (size_t i = 0; i < CALVE_COUNT(lacking); i++)
        if (calve_props_get(profile, lacking[i], NULL))
            return calve_error_set(err, CALVE_UNSUPPORTED,
                                   "%s is not supported; use a profile whose credential_process is "
                                   "'aws configure export-credentials --profile NAME'",
                                   lacking[i]);
    return CALVE_OK;
}

/* A NULL `name` is the default profile, which may be absent. */
static calve_status from_profile(calve_aws_keys *out, const calve_aws_search *search, const char *name,
                                 int depth, calve_error *err) {
    if (depth > MAX_PROFILE_CHAIN)
        return calve_error_set(err, CALVE_USAGE, "source_profile goes in a circle");
    calve_props profile;
    CALVE_TRY(calve_aws_profile(&profile, search->arena, name, err));
    if (name && !profile.count)
        return calve_error_set(err, CALVE_USAGE, "the AWS profile %s does not exist", name);
    return calve_error_wrap(err, from_profile_lines(out, search, &profile, depth, err), "AWS profile %s",
                            name ? name : "default");
}

static calve_status from_first_source(calve_aws_keys *out, const calve_aws_search *search, calve_error *err) {
    const char *profile = calve_aws_setting(search->settings, search->service, "profile-name");
    const char *token_file = calve_aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    calve_aws_role role = {calve_aws_variable("AWS_ROLE_ARN"), calve_aws_variable("AWS_ROLE_SESSION_NAME")};
    CALVE_TRY(calve_aws_keys_of_settings(out, search->settings, search->service, err));
    if (!out->id && !profile) CALVE_TRY(from_variables(out, err));
    if (!out->id && !profile && token_file)
        CALVE_TRY(calve_aws_web_identity(out, search, &role, token_file, err));
    if (!out->id)
        CALVE_TRY(from_profile(out, search, profile ? profile : calve_aws_variable("AWS_PROFILE"), 0, err));
    if (!out->id) CALVE_TRY(calve_aws_container_keys(out, search, err));
    if (!out->id) CALVE_TRY(calve_aws_instance_keys(out, search, err));
    return CALVE_OK;
}

static calve_status find_keys(calve_aws_keys *out, const calve_aws_search *search, calve_error *err) {
    const calve_props *settings = search->settings;
    CALVE_TRY(from_first_source(out, search, err));
    if (!out->id)
        return calve_error_set(
            err, CALVE_DENIED,
            "found no AWS credentials: set %s.access-key-id and %s.secret-access-key, the AWS_* "
            "variables or a profile%s",
            search->service, search->service,
            strcmp(search->service, "s3") == 0 ? ", or s3.anonymous for a public bucket" : "");
    calve_aws_role role = {calve_aws_setting(settings, search->service, "role-arn"),
                           calve_aws_setting(settings, search->service, "role-session-name"),
                           calve_props_get(settings, "client.assume-role.external-id", NULL),
                           calve_props_get(settings, "client.assume-role.timeout-sec", NULL)};
    if (!role.arn) role.arn = calve_props_get(settings, "client.assume-role.arn", NULL);
    if (!role.session_name)
        role.session_name = calve_props_get(settings, "client.assume-role.session-name", NULL);
    if (role.arn) return calve_aws_assume_role(out, search, &role, *out, err);
    return calve_aws_keys_copy(out, search->arena, *out, err); /* the environment's text may change */
}

static calve_status renew(calve_aws_credentials *c, const calve_aws_keys *rejected, calve_error *err) {
    int64_t now_ms = calve_env_now_ms(c->env);
    bool is_usable = c->keys.id && !(rejected && calve_aws_keys_equal(rejected, &c->keys));
    if (is_usable && now_ms < c->renew_ms) return CALVE_OK;
    calve_arena arena = {0};
    calve_aws_keys keys;
    calve_status st = find_keys(&keys, &(calve_aws_search){c->env, c->settings, c->service, &arena}, err);
    if (st == CALVE_OK) {
        calve_arena_free(&c->arena);
        c->arena = arena;
        c->keys = keys;
    } else {
        calve_arena_free(&arena);
        /* Callers take CALVE_NOT_FOUND to speak of what they asked for, not of a token's file. */
        if (!is_usable || now_ms >= c->keys.expires_ms) return st == CALVE_NOT_FOUND ? CALVE_DENIED : st;
    }
    c->renew_ms = calve_renewal_time(now_ms, c->keys.expires_ms);
    return CALVE_OK;
}

calve_status calve_aws_credentials_get(calve_aws_keys *out, calve_arena *arena,
                                       calve_aws_credentials *credentials, const calve_aws_keys *rejected,
                                       calve_error *err) {
    pthread_mutex_lock(&credentials->lock);
    calve_status st = renew(credentials, rejected, err);
    if (st == CALVE_OK) st = calve_aws_keys_copy(out, arena, credentials->keys, err);
    pthread_mutex_unlock(&credentials->lock);
    return st;
}

void calve_aws_credentials_free(calve_aws_credentials *credentials) {
    pthread_mutex_destroy(&credentials->lock);
    calve_arena_free(&credentials->arena);
}
