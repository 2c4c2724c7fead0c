/* arguments.c: the command line's grammar. An option that is unknown or given twice is never ignored. */
#include <stdlib.h>
#include <string.h>

#include "cli.h"

static const calve_help global_options[] = {
    {"warehouse", "DIR", "the folder of the embedded catalog (CALVE_WAREHOUSE, else ./warehouse)"},
    {"catalog", "NAME", "a catalog from the configuration file or the environment"},
    {"format", "table|csv|json|jsonl", "how results are printed; table by default"},
    {"raw", NULL, "in CSV, leave text that looks like a formula as it is"},
    {"mode", "copy-on-write|merge-on-read|auto", "how rows are changed, whatever the table's properties say"},
    {"verify", "off|standard|full", "how a change is checked before it is published; standard by default"},
    {"dry-run", NULL, "show what would change, and change nothing"},
    {"record-condition", NULL, "keep each change's condition, literals and all, in its snapshot"},
    {"relocate", NULL, "read a table that was copied away from its recorded location"},
    {"threads", "N", "every core by default"},
    {"memory-limit", "SIZE", "such as 512MB; 60% of the machine's or container's memory by default"},
    {"temp-dir", "DIR", "for what does not fit in memory (TMPDIR, else /tmp)"},
    {"yes", NULL, "carry out a plan without asking"},
    {"quiet", NULL, "no progress and no summaries"},
    {"help", NULL, "show help, for a command if one is named"},
    {"version", NULL, "show the version"},
    {0}};

static const calve_help sql_command = {
    "sql", "[STATEMENTS]", "Run SQL from the argument, a file or standard input, or open a shell",
    "calve sql \"DELETE FROM db.events WHERE user_id = 42\"\n"
    "calve sql \"SELECT * FROM './db/events' VERSION AS OF 'main' LIMIT 10\"\n"
    "calve sql \"SELECT * FROM db.events\" --output events.parquet\n"
    "calve sql -f nightly.sql --dry-run"};

static const calve_help sql_options[] = {
    {"file", "FILE", "read the statements from a file, or - for standard input (also -f)"},
    {"output", "FILE", "write the last statement's rows to a .parquet, .csv or .jsonl file (also -o)"},
    {0}};

bool cli_command(calve_help *out, size_t command) {
    *out = sql_command;
    return command == 0 || calve_command_help(out, command - 1);
}

bool cli_option(calve_help *out, size_t command, size_t option) {
    if (command != CLI_GLOBAL && command != 0) return calve_option_help(out, command - 1, option);
    *out = (command ? global_options : sql_options)[option];
    return out->name != NULL;
}

bool cli_find_command(size_t *out, const char *name) {
    calve_help help;
    for (*out = 0; cli_command(&help, *out); ++*out)
        if (strcmp(help.name, name) == 0) return true;
    return false;
}

bool cli_find_option(calve_help *out, size_t command, const char *name, size_t length) {
    for (size_t i = 0; cli_option(out, command, i); i++)
        if (strlen(out->name) == length && memcmp(out->name, name, length) == 0) return true;
    return false;
}

const char *cli_get(const cli_pairs *pairs, const char *name) {
    for (size_t i = 0; i < pairs->count; i += 2)
        if (strcmp(pairs->items[i], name) == 0) return pairs->items[i + 1];
    return NULL;
}

bool cli_is_on(const cli_pairs *pairs, const char *name) {
    return cli_get(pairs, name) != NULL;
}

static const char *long_form(const char *word) {
    static const char *const forms[][2] = {
        {"-f", "--file"}, {"-o", "--output"}, {"-h", "--help"}, {"-q", "--quiet"}, {"-y", "--yes"}};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
        if (strcmp(word, forms[i][0]) == 0) return forms[i][1];
    return word;
}

/* SQL may open with a "--" comment, and "-" is standard input. */
static bool is_option(const char *word) {
    if (word[0] != '-' || !word[1]) return false;
    char after_name = word[strcspn(word, "= \t\r\n")];
    return after_name == '\0' || after_name == '=';
}

/* Takes the option at `**at`, and moves `*at` to its value if that is the next word. */
static bool take_option(cli_arguments *out, size_t command, char ***at) {
    const char *word = long_form(**at), *name = word + 2, *equals = strchr(word, '=');
    size_t length = strcspn(name, "=");
    calve_help help;
    cli_pairs *pairs = NULL;
    if (word[1] == '-' && cli_find_option(&help, CLI_GLOBAL, name, length))
        pairs = &out->globals;
    else if (word[1] == '-' && out->command && cli_find_option(&help, command, name, length))
        pairs = &out->options;
    if (!pairs) {
        cli_error("unknown option %.*s; see `calve %s%s--help`", (int)length + 2, word,
                  out->command ? out->command : "", out->command ? " " : "");
        return false;
    }

    const char *value = !help.takes ? "true" : equals ? equals + 1 : *++*at;
    /* In `--warehouse $UNSET --dry-run`, the dry run must not become a folder's name. */
    if (!value || (!equals && value[0] == '-' && value[1] == '-' && is_option(value)))
        cli_error("--%s needs a value: %s", help.name, help.takes);
    else if (!help.takes && equals)
        cli_error("--%s takes no value", help.name);
    else if (!*value && pairs == &out->globals)
        cli_error("--%s is empty", help.name);
    else if (cli_get(pairs, help.name) && strcmp(cli_get(pairs, help.name), value) != 0)
        cli_error("--%s is given twice", help.name);
    else {
        if (cli_get(pairs, help.name)) return true;
        pairs->items[pairs->count++] = help.name;
        pairs->items[pairs->count++] = value;
        return true;
    }
    return false;
}

static const char **new_list(size_t count) {
    return (const char **)calloc(count + 1, sizeof(const char *));
}

bool cli_parse(cli_arguments *out, int argc, char **argv) {
    *out = (cli_arguments){.operands = new_list((size_t)argc),
                           .globals.items = new_list(2 * (size_t)argc),
                           .options.items = new_list(2 * (size_t)argc)};
    if (!out->operands || !out->globals.items || !out->options.items) {
        cli_error("out of memory");
        return false;
    }
    size_t command = 0, operand_count = 0;
    bool options_ended = false;
    for (char **at = argv + (argc > 0); *at; at++) {
        if (!options_ended && strcmp(*at, "--") == 0) {
            options_ended = true;
        } else if (!options_ended && is_option(*at)) {
            if (!take_option(out, command, &at)) return false;
        } else if (out->command) {
            out->operands[operand_count++] = *at;
        } else if (strcmp(*at, "help") == 0) {
            out->globals.items[out->globals.count++] = "help";
            out->globals.items[out->globals.count++] = "true";
        } else if (cli_find_command(&command, *at)) {
            out->command = *at;
        } else {
            cli_error("unknown command '%s'; see `calve --help`", *at);
            return false;
        }
    }
    return true;
}

void cli_arguments_free(cli_arguments *arguments) {
    free((void *)arguments->operands);
    free((void *)arguments->globals.items);
    free((void *)arguments->options.items);
}
