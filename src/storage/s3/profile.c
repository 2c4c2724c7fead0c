/* profile.c: see profile.h. The files hold secrets, so no message shows a line of them. */
#include "storage/s3/profile.h"

#include <stdio.h>
#include <stdlib.h>

#include "storage/local.h"

static const char *unless_empty(const char *text) {
    return text && text[0] ? text : NULL;
}

const char *calve_aws_setting(const calve_props *settings, const char *service, const char *name) {
    char key[64];
    snprintf(key, sizeof key, "%s.%s", service, name);
    const char *own = unless_empty(calve_props_get(settings, key, NULL));
    snprintf(key, sizeof key, "client.%s", name);
    return own ? own : unless_empty(calve_props_get(settings, key, NULL));
}

const char *calve_aws_variable(const char *name) {
    return unless_empty(getenv(name));
}

static char *trim(char *text) {
    size_t size = strlen(text);
    while (size && (unsigned char)text[size - 1] <= ' ') text[--size] = '\0';
    return text + strspn(text, " \t");
}

calve_status calve_aws_read_file(char **out, calve_arena *arena, const char *path, calve_error *err) {
    calve_file *file = NULL;
    CALVE_TRY(calve_local_file_open(&file, path, err));
    calve_status st = calve_allocated(*out = CALVE_ARENA_NEW(arena, char, file->size + 1), err);
    if (st == CALVE_OK) st = calve_file_read(file, *out, 0, file->size, err);
    if (st == CALVE_OK) *out = trim(*out);
    calve_file_close(file);
    return st;
}

/* The configuration file writes [profile NAME], and the credentials file [NAME]. */
static bool opens_profile(char *line, const char *name, bool is_config) {
    line[strcspn(line, "]")] = '\0';
    line = trim(line + 1);
    if (is_config && strncmp(line, "profile ", strlen("profile ")) == 0)
        return strcmp(trim(line + strlen("profile ")), name) == 0;
    return strcmp(line, name) == 0 && (!is_config || strcmp(name, "default") == 0);
}

static calve_status read_profile(calve_props *out, calve_arena *arena, const char *name, bool is_config,
                                 calve_error *err) {
    const char *path = calve_aws_variable(is_config ? "AWS_CONFIG_FILE" : "AWS_SHARED_CREDENTIALS_FILE");
    const char *home = calve_aws_variable("HOME");
    if (!path) path = is_config ? "~/.aws/config" : "~/.aws/credentials";
    if (path[0] == '~' && path[1] == '/') {
        if (!home) return CALVE_OK;
        CALVE_TRY(calve_allocated(path = calve_arena_printf(arena, "%s%s", home, path + 1), err));
    }
    char *text;
    calve_status st = calve_aws_read_file(&text, arena, path, err);
    if (st != CALVE_OK) return st == CALVE_NOT_FOUND ? CALVE_OK : st;

    bool is_ours = false;
    size_t group_indent = SIZE_MAX; /* a key with no value opens a group of deeper lines, for one service */
    for (char *line; (line = strsep(&text, "\n"));) {
        size_t indent = strspn(line, " \t");
        line = trim(line);
        char *equals = strchr(line, '=');
        if (line[0] == '[') {
            is_ours = opens_profile(line, name, is_config);
            group_indent = SIZE_MAX;
        } else if (is_ours && equals && !strchr("#;", line[0]) && indent <= group_indent) {
            *equals = '\0';
            const char *value = trim(equals + 1);
            for (char *at = line; *at; at++)
                if (*at >= 'A' && *at <= 'Z') *at += 'a' - 'A';
            group_indent = value[0] ? SIZE_MAX : indent;
            if (value[0]) CALVE_TRY(calve_props_set(out, arena, trim(line), value, err));
        }
    }
    return CALVE_OK;
}

calve_status calve_aws_profile(calve_props *out, calve_arena *arena, const char *name, calve_error *err) {
    *out = (calve_props){0};
    if (!name) name = calve_aws_variable("AWS_PROFILE");
    if (!name) name = "default";
    CALVE_TRY(read_profile(out, arena, name, true, err));
    return read_profile(out, arena, name, false, err);
}

bool calve_aws_is_label(calve_bytes text) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        if (!((c | 0x20) >= 'a' && (c | 0x20) <= 'z') && !(c >= '0' && c <= '9') && c != '-' && c != '_' &&
            c != '.')
            return false;
    }
    return text.size > 0;
}

const char *calve_aws_domain(const char *region) {
    static const calve_prop partitions[] = {{"cn-", "amazonaws.com.cn"},    {"eusc-", "amazonaws.eu"},
                                            {"us-iso-", "c2s.ic.gov"},      {"us-isob-", "sc2s.sgov.gov"},
                                            {"eu-isoe-", "cloud.adc-e.uk"}, {"us-isof-", "csp.hci.ic.gov"}};
    for (size_t i = 0; i < CALVE_COUNT(partitions); i++)
        if (strncmp(region, partitions[i].key, strlen(partitions[i].key)) == 0) return partitions[i].value;
    return "amazonaws.com";
}

calve_status calve_aws_region(const char **out, calve_arena *arena, const calve_props *settings,
                              const char *service, calve_error *err) {
    const char *region = calve_aws_setting(settings, service, "region");
    if (!region) region = calve_aws_variable("AWS_REGION");
    if (!region) region = calve_aws_variable("AWS_DEFAULT_REGION");
    if (!region) {
        calve_props profile;
        CALVE_TRY(
            calve_aws_profile(&profile, arena, calve_aws_setting(settings, service, "profile-name"), err));
        region = calve_props_get(&profile, "region", "us-east-1");
    }
    if (!calve_aws_is_label(calve_bytes_of(region)))
        return calve_error_set(err, CALVE_USAGE, "'%s' is not the name of a region", region);
    return calve_allocated(*out = calve_arena_strdup(arena, region), err);
}
