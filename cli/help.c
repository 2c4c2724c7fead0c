/* help.c: help and completion, both drawn from the library's own list of commands. */
#include <string.h>

#include "cli.h"

enum { SUMMARY_COLUMN = 30 };

static void print_entry(FILE *to, const char *dashes, const calve_help *help) {
    int width =
        fprintf(to, "  %s%s%s%s", dashes, help->name, help->takes ? " " : "", help->takes ? help->takes : "");
    if (width + 2 > SUMMARY_COLUMN) {
        fputc('\n', to);
        width = 0;
    }
    fprintf(to, "%*s%s\n", SUMMARY_COLUMN - width, "", help->summary);
}

static void print_options(FILE *to, const char *title, size_t command) {
    calve_help help;
    for (size_t i = 0; cli_option(&help, command, i); i++) {
        if (!i) fprintf(to, "\n%s:\n", title);
        print_entry(to, "--", &help);
    }
}

static void print_examples(FILE *to, const char *lines) {
    if (lines) fputs("\nExamples:\n", to);
    while (lines && *lines) {
        size_t length = strcspn(lines, "\n");
        fprintf(to, "  %.*s\n", (int)length, lines);
        lines += length + (lines[length] != '\0');
    }
}

void cli_help(FILE *to) {
    fputs("Calve reads, changes, checks and maintains Apache Iceberg tables. Deleted rows stay deleted.\n\n"
          "Usage: calve [OPTIONS] COMMAND [ARGUMENTS]\n\nCommands:\n",
          to);
    calve_help help;
    for (size_t i = 0; cli_command(&help, i); i++) print_entry(to, "", &help);
    print_options(to, "Options, before or after the command", CLI_GLOBAL);
    fputs("\nTABLE is namespace.name, or the path or URL of a table's folder or metadata file.\n", to);
    print_examples(to, "calve import db.events events.parquet\n"
                       "calve sql \"DELETE FROM db.events WHERE user_id = 42\"\n"
                       "calve sql \"SELECT count(*) FROM './warehouse/db/events'\" --format json\n"
                       "calve history db.events\n"
                       "calve rollback --help");
    fputs(
        "\nExit codes: 0 done; 1 failed, and the failing statement committed nothing; 2 wrong usage;\n"
        "3 audit or check has findings; 4 lost to a concurrent change; 5 the commit's outcome is unknown.\n",
        to);
}

void cli_command_help(FILE *to, size_t command) {
    calve_help help;
    cli_command(&help, command);
    fprintf(to, "%s.\n\nUsage: calve %s %s [OPTIONS]\n", help.summary, help.name, help.takes);
    print_options(to, "Options", command);
    print_examples(to, help.examples);
    fputs("\n`calve --help` lists the options that every command takes.\n", to);
}

static void offer_options(size_t command) {
    calve_help help;
    for (size_t i = 0; cli_option(&help, command, i); i++) printf("--%s\n", help.name);
}

void cli_complete(int count, char **words) {
    size_t command = CLI_GLOBAL;
    calve_help help;
    for (int i = 0; i + 1 < count; i++) {
        const char *word = words[i];
        size_t found;
        if (strncmp(word, "--", 2) != 0) {
            if (command == CLI_GLOBAL && cli_find_command(&found, word)) command = found;
        } else if ((cli_find_option(&help, CLI_GLOBAL, word + 2, strlen(word + 2)) ||
                    cli_find_option(&help, command, word + 2, strlen(word + 2))) &&
                   help.takes && ++i == count - 1) {
            if (!strchr(help.takes, '|')) return; /* the shell offers files */
            for (const char *at = help.takes; *at; at++) putchar(*at == '|' ? '\n' : *at);
            putchar('\n');
            return;
        }
    }
    if (count && words[count - 1][0] == '-') {
        if (command != CLI_GLOBAL) offer_options(command);
        offer_options(CLI_GLOBAL);
    } else if (command == CLI_GLOBAL) {
        for (size_t i = 0; cli_command(&help, i); i++) puts(help.name);
    }
}
