/* main.c: the calve command, from its arguments to its exit code. */
#include <signal.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cli.h"

/* By default glibc maps each large buffer afresh and soon gives it back, so every batch faults its pages in
 * again. Keeping freed memory avoids that; what may be kept is a small share of the limit. */
static void tune_allocator(uint64_t limit) {
#ifdef __GLIBC__
    const uint64_t largest_threshold = 32 << 20, largest_reserve = 256 << 20;
    uint64_t threshold = limit / 64, reserve = limit / 16;
    mallopt(M_MMAP_THRESHOLD, (int)(threshold < largest_threshold ? threshold : largest_threshold));
    mallopt(M_TRIM_THRESHOLD, (int)(reserve < largest_reserve ? reserve : largest_reserve));
    mallopt(M_TOP_PAD, 1 << 20);
#else
    (void)limit;
#endif
}

static int start(cli_session *session, const cli_pairs *globals) {
    static const char *const settings[] = {"verify",           "mode",    "dry-run",      "relocate",
                                           "record-condition", "threads", "memory-limit", "temp-dir"};
    const char *format = cli_get(globals, "format");
    session->terminal =
        (cli_terminal){.quiet = cli_is_on(globals, "quiet"), .yes = cli_is_on(globals, "yes")};
    session->output = (calve_output_options){.struct_size = sizeof session->output,
                                             .raw = cli_is_on(globals, "raw"),
                                             .color = cli_wants_color(STDOUT_FILENO)};
    if (format && !cli_parse_format(&session->output.format, format)) return EXIT_USAGE;

    calve_options options = {.struct_size = sizeof options,
                             .warehouse = cli_get(globals, "warehouse"),
                             .catalog = cli_get(globals, "catalog"),
                             .context = &session->terminal,
                             .warn = cli_warn,
                             .progress =
                                 !session->terminal.quiet && isatty(STDERR_FILENO) ? cli_progress : NULL,
                             .confirm = cli_confirm};
    calve_error err;
    calve_status st = calve_connect(&session->db, &options, &err);
    for (size_t i = 0; st == CALVE_OK && i < sizeof settings / sizeof *settings; i++) {
        const char *value = cli_get(globals, settings[i]);
        if (value) st = calve_set(session->db, settings[i], value, &err);
    }
    if (st != CALVE_OK) return cli_fail(st, &err);
    tune_allocator(calve_memory_limit());
    return EXIT_DONE;
}

/* Checked before any statement runs, as well as when the file is written. */
static bool is_output_name(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && (strcasecmp(dot, ".parquet") == 0 || strcasecmp(dot, ".csv") == 0 ||
                   strcasecmp(dot, ".jsonl") == 0 || strcasecmp(dot, ".json") == 0);
}

static int run_sql(cli_session *session, const cli_arguments *arguments) {
    const char *text = arguments->operands[0], *file = cli_get(&arguments->options, "file");
    bool is_shell = !text && !file && isatty(STDIN_FILENO);
    session->output_file = cli_get(&arguments->options, "output");
    if (text && (file || arguments->operands[1])) {
        cli_error("sql takes its statements as one quoted argument, or from -f FILE");
        return EXIT_USAGE;
    }
    if (session->output_file && (is_shell || !is_output_name(session->output_file))) {
        cli_error("--output needs a query, and a name that ends in .parquet, .csv, .jsonl or .json");
        return EXIT_USAGE;
    }
    int code = is_shell ? cli_shell(session)
               : text   ? cli_run_script(session, text)
                        : cli_run_file(session, file ? file : "-");
    if (!calve_in_transaction(session->db)) return code;
    cli_error("the transaction was not committed, so it is rolled back");
    return code == EXIT_DONE || code == EXIT_FINDINGS ? EXIT_FAILED : code;
}

static int run(const cli_arguments *arguments) {
    size_t command;
    if (cli_is_on(&arguments->globals, "version")) {
        const char *format = cli_get(&arguments->globals, "format");
        bool is_json = format && (strcmp(format, "json") == 0 || strcmp(format, "jsonl") == 0);
        printf(is_json ? "{\"version\":\"%s\"}\n" : "calve %s\n", calve_version());
        return EXIT_DONE;
    }
    if (cli_is_on(&arguments->globals, "help")) {
        if (arguments->command && cli_find_command(&command, arguments->command))
            cli_command_help(stdout, command);
        else
            cli_help(stdout);
        return EXIT_DONE;
    }
    if (!arguments->command) {
        cli_help(stderr);
        return EXIT_USAGE;
    }

    if (cli_is_on(&arguments->options, "prometheus") && cli_get(&arguments->globals, "format")) {
        cli_error("--prometheus is a format of its own, so it cannot go with --format");
        return EXIT_USAGE;
    }

    cli_session session = {0};
    int code = start(&session, &arguments->globals);
    if (code == EXIT_DONE) {
        cli_watch_signals(session.db);
        code = strcmp(arguments->command, "sql") == 0
                   ? run_sql(&session, arguments)
                   : cli_run_command(&session, arguments->command, arguments->operands,
                                     arguments->options.items);
        cli_watch_signals(NULL);
    }
    calve_close(session.db);
    return code;
}

int main(int argc, char **argv) {
    static char messages[4096];
    setvbuf(stderr, messages, _IOLBF, sizeof messages);
    /* Both become errors from write(), which leave time to clean up. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (argc > 1 && strcmp(argv[1], "__complete") == 0) {
        cli_complete(argc - 2, argv + 2);
        return EXIT_DONE;
    }
    cli_arguments arguments;
    int code = cli_parse(&arguments, argc, argv) ? run(&arguments) : EXIT_USAGE;
    cli_arguments_free(&arguments);
    return code;
}
