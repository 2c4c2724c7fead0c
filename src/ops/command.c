/* command.c: the registry of commands. No command runs with an option or operand that it does not know. */
#include "ops/commands.h"

#include <strings.h>

/* In the order that help shows them, one to a line. */
/* clang-format off */
static const calve_command *const commands[] = {
    &calve_import_command,
    &calve_upsert_command,
    &calve_delete_keys_command,

    &calve_list_command,
    &calve_describe_command,
    &calve_history_command,
    &calve_changes_command,

    &calve_audit_command,
    &calve_repair_command,
    &calve_check_command,

    &calve_compact_command,
    &calve_convert_deletes_command,
    &calve_rewrite_manifests_command,
    &calve_expire_command,
    &calve_remove_orphans_command,
    &calve_maintain_command,
    &calve_erase_command,
    &calve_add_files_command,

    &calve_rollback_command,
    &calve_fast_forward_command,
    &calve_register_command,
};
/* clang-format on */

const calve_command *calve_command_at(size_t index) {
    return index < CALVE_COUNT(commands) ? commands[index] : NULL;
}

static calve_status check_option(const calve_command *command, const calve_prop *given, calve_error *err) {
    for (const calve_option *option = command->options; option && option->name; option++) {
        if (strcmp(option->name, given->key) != 0) continue;
        if (option->value || strcmp(given->value, "true") == 0 || strcmp(given->value, "false") == 0)
            return CALVE_OK;
        return calve_error_set(err, CALVE_USAGE, "--%s is true or false, not '%s'", given->key, given->value);
    }
    return calve_error_set(err, CALVE_USAGE, "%s has no option --%s", command->name, given->key);
}

calve_status calve_command_run(calve_report *out, calve_session *session, const char *name,
                               const calve_arguments *arguments, calve_error *err) {
    const calve_command *command = NULL;
    for (size_t i = 0; i < CALVE_COUNT(commands); i++)
        if (strcmp(commands[i]->name, name) == 0) command = commands[i];
    if (!command) return calve_error_set(err, CALVE_USAGE, "unknown command '%s'", name);

    if (arguments->open_input && (!strstr(command->operands, " FILE") || arguments->operand_count != 1))
        return calve_error_set(err, CALVE_USAGE, "%s takes %s, and rows can only stand in for FILE", name,
                               command->operands);
    size_t count = arguments->operand_count + (arguments->open_input != NULL);
    if (count < command->min_operands || count > command->max_operands)
        return calve_error_set(err, CALVE_USAGE, "%s takes %s, but got %s", name, command->operands,
                               CALVE_COUNT_TEXT((int64_t)count, "operand"));
    for (size_t i = 0; i < arguments->options.count; i++)
        CALVE_TRY(check_option(command, &arguments->options.items[i], err));
    return calve_report_failure(out, command->run(out, session, arguments, err), err);
}

typedef struct {
    const char *suffix;
    int64_t factor;
} unit;

/* Digits, then one of the units, which end at a NULL suffix. */
static bool parse_measure(int64_t *out, const char *text, const unit *units) {
    const char *at = text;
    int64_t number = 0;
    for (; *at >= '0' && *at <= '9'; at++)
        if (__builtin_mul_overflow(number, 10, &number) || __builtin_add_overflow(number, *at - '0', &number))
            return false;
    if (at == text) return false;
    for (; units->suffix; units++)
        if (strcasecmp(at, units->suffix) == 0) return !__builtin_mul_overflow(number, units->factor, out);
    return false;
}

bool calve_parse_size(int64_t *bytes, const char *text) {
    enum { K = 1 << 10, M = 1 << 20, G = 1 << 30 };
    static const unit units[] = {{"", 1},           {"b", 1},           {"k", K},   {"kb", K},
                                 {"kib", K},        {"m", M},           {"mb", M},  {"mib", M},
                                 {"g", G},          {"gb", G},          {"gib", G}, {"t", 1LL << 40},
                                 {"tb", 1LL << 40}, {"tib", 1LL << 40}, {0}};
    return parse_measure(bytes, text, units);
}

static calve_status malformed(const char *name, const char *text, const char *wanted, calve_error *err) {
    return calve_error_set(err, CALVE_USAGE, "--%s takes %s, not '%s'", name, wanted, text);
}

calve_status calve_option_int(int64_t *out, const calve_arguments *arguments, const char *name,
                              int64_t fallback, calve_error *err) {
    const char *text = calve_props_get(&arguments->options, name, NULL);
    *out = fallback;
    return !text || calve_parse_int(out, text) ? CALVE_OK : malformed(name, text, "a whole number", err);
}

calve_status calve_option_size(int64_t *bytes, const calve_arguments *arguments, const char *name,
                               int64_t fallback, calve_error *err) {
    const char *text = calve_props_get(&arguments->options, name, NULL);
    *bytes = fallback;
    if (!text || calve_parse_size(bytes, text)) return CALVE_OK;
    return malformed(name, text, "a size such as 512MB", err);
}

calve_status calve_option_duration(int64_t *ms, const calve_arguments *arguments, const char *name,
                                   int64_t fallback, calve_error *err) {
    static const unit units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}, {0}};
    const char *text = calve_props_get(&arguments->options, name, NULL);
    *ms = fallback;
    /* Whoever writes "6M" may mean months, and must not get minutes. */
    if (!text || (!strchr(text, 'M') && parse_measure(ms, text, units))) return CALVE_OK;
    return malformed(name, text, "a duration such as 0s, 90m, 72h or 5d", err);
}

bool calve_option_is_on(const calve_arguments *arguments, const char *name) {
    return strcmp(calve_props_get(&arguments->options, name, "false"), "true") == 0;
}
