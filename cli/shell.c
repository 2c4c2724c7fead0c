/* shell.c: the interactive shell. Its line editor is loaded only here, so that other starts do not pay for
 * it. Without libedit it reads plain lines. */
#include <ctype.h>
#include <dlfcn.h>
#include <histedit.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "cli.h"
#include "words.h"

enum { HISTORY_SIZE = 1000, MOST_LISTED = 100 };

/* clang-format off */
#define EDITOR_FUNCTIONS(X)                                                                                  \
    X(el_init) X(el_end) X(el_set) X(el_wset) X(el_source) X(el_gets) X(el_line) X(el_insertstr)             \
    X(el_deletestr) X(history_init) X(history_end) X(history)
/* clang-format on */
#define DECLARE(name) __typeof__(name) *(name);
#define LOAD(name) &&(*(void **)&shell.name = dlsym(library, #name))

/* libedit's callbacks carry no context. */
static struct {
    EDITOR_FUNCTIONS(DECLARE)
    EditLine *editor; /* or NULL */
    History *entries;
    char history_file[4096];
    cli_session *session;
    char *pending; /* the lines of a statement that is not yet whole */
    size_t pending_size;
    char *plain_line;
    size_t plain_capacity;
} shell;

static const char *prompt(EditLine *editor) {
    (void)editor;
    if (shell.pending_size) return "  ...> ";
    return calve_in_transaction(shell.session->db) ? "calve*> " : "calve> ";
}

static unsigned char complete(EditLine *editor, wint_t key) {
    (void)key;
    const LineInfo *line = shell.el_line(editor);
    const char *start = line->cursor;
    while (start > line->buffer && cli_is_name_byte(start[-1])) start--;
    int typed = (int)(line->cursor - start);
    char *context;
    if (!typed ||
        asprintf(&context, "%.*s%.*s", (int)shell.pending_size, shell.pending_size ? shell.pending : "",
                 (int)(line->lastchar - line->buffer), line->buffer) < 0)
        return CC_ERROR;
    cli_words words = {.prefix = start, .prefix_size = (size_t)typed};
    cli_find_words(&words, shell.session->db, context);
    free(context);

    unsigned char outcome = CC_ERROR;
    size_t shared = cli_words_shared(&words);
    if (shared > words.prefix_size || words.count == 1) {
        int characters = 0;
        for (int i = 0; i < typed; i++) characters += (start[i] & 0xC0) != 0x80;
        words.items[0][shared] = '\0';
        shell.el_deletestr(editor, characters);
        shell.el_insertstr(editor, words.items[0]);
        outcome = CC_REFRESH;
    } else if (words.count) {
        for (size_t i = 0; i < words.count && i < MOST_LISTED; i++)
            fprintf(stderr, "%s%s", i ? "  " : "\n", words.items[i]);
        fputs(words.count > MOST_LISTED ? "  ...\n" : "\n", stderr);
        outcome = CC_REDISPLAY;
    }
    cli_words_free(&words);
    return outcome;
}

/* CALVE_HISTORY names the file, and an empty one keeps statements, which may name people, off the disk. */
static void load_history(void) {
    const char *chosen = getenv("CALVE_HISTORY"), *home = getenv("HOME");
    HistEvent event;
    shell.history(shell.entries, &event, H_SETSIZE, HISTORY_SIZE);
    shell.history(shell.entries, &event, H_SETUNIQUE, 1);
    if (chosen || home)
        snprintf(shell.history_file, sizeof shell.history_file, "%s%s", chosen ? chosen : home,
                 chosen ? "" : "/.calve_history");
    if (*shell.history_file) shell.history(shell.entries, &event, H_LOAD, shell.history_file);
}

static void remember(char *text) {
    if (!shell.editor) return;
    HistEvent event;
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1])) text[--size] = '\0';
    shell.history(shell.entries, &event, H_ENTER, text);
    mode_t before = umask(077);
    if (*shell.history_file) shell.history(shell.entries, &event, H_SAVE, shell.history_file);
    umask(before);
}

static void start_editor(void) {
    static const char *const names[] = {
#ifdef CALVE_CARRIED_PREFIX
        CALVE_CARRIED_PREFIX "libedit.so.2",
#endif
        "libedit.so.2", "libedit.so.0", "libedit.dylib"};
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof names / sizeof *names; i++)
        library = dlopen(names[i], RTLD_NOW);
    if (!(library EDITOR_FUNCTIONS(LOAD))) return;
    const char *locale = setlocale(LC_CTYPE, "");
    if (!locale || strcmp(locale, "C") == 0) setlocale(LC_CTYPE, "C.UTF-8"); /* or it drops all but ASCII */
    if (!(shell.entries = shell.history_init())) return;
    if (!(shell.editor = shell.el_init("calve", stdin, stderr, stderr))) return;
    load_history();
    shell.el_set(shell.editor, EL_EDITOR, "emacs");
    shell.el_set(shell.editor, EL_SIGNAL, 1);
    shell.el_set(shell.editor, EL_PROMPT, prompt);
    shell.el_set(shell.editor, EL_HIST, shell.history, shell.entries);
    /* The narrow form leaks its copies of the two texts. */
    shell.el_wset(shell.editor, EL_ADDFN, L"calve-complete", L"complete a name", complete);
    shell.el_set(shell.editor, EL_BIND, "^I", "calve-complete", NULL);
    shell.el_set(shell.editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    shell.el_set(shell.editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    shell.el_source(shell.editor, NULL);
}

/* NULL at the end of input, or after a signal. */
static const char *read_line(void) {
    int size;
    if (shell.editor) {
        /* libedit shows its prompt before it takes the terminal over, and would lose a Ctrl-D in between. */
        if (isatty(STDERR_FILENO)) shell.el_set(shell.editor, EL_PREP_TERM, 1);
        return shell.el_gets(shell.editor, &size);
    }
    fputs(prompt(NULL), stderr);
    fflush(stderr);
    clearerr(stdin);
    return getline(&shell.plain_line, &shell.plain_capacity, stdin) < 0 ? NULL : shell.plain_line;
}

static bool append(const char *line) {
    size_t size = strlen(line);
    char *larger = realloc(shell.pending, shell.pending_size + size + 1);
    if (!larger) return false;
    memcpy(larger + shell.pending_size, line, size + 1);
    shell.pending = larger;
    shell.pending_size += size;
    return true;
}

/* Returns false to leave. */
static bool run_dot_command(char *line) {
    static const char blanks[] = " \t\r\n;";
    char *rest;
    const char *name = strtok_r(line, blanks, &rest) + 1;
    const char *operands[] = {strtok_r(NULL, blanks, &rest), NULL};
    if (strcmp(name, "quit") == 0 || strcmp(name, "exit") == 0) return false;
    if (strcmp(name, "list") == 0 || strcmp(name, "describe") == 0 || strcmp(name, "history") == 0)
        cli_run_command(shell.session, name, operands, NULL);
    else if (strcmp(name, "format") == 0 && operands[0])
        cli_parse_format(&shell.session->output.format, operands[0]);
    else
        fputs("SQL ends with a semicolon and may span lines. Tab completes tables and columns.\n"
              "Ctrl-C cancels a statement, and Ctrl-D leaves.\n\n"
              "  .list [NAMESPACE]    .describe TABLE    .history TABLE\n"
              "  .format table|csv|json|jsonl            .quit\n",
              stderr);
    return true;
}

static void run_statements(void) {
    calve_connection *db = shell.session->db;
    bool was_open = calve_in_transaction(db);
    int code = cli_run_script(shell.session, shell.pending);
    if (code == EXIT_DONE || !(was_open || calve_in_transaction(db))) return;
    /* The rest of a pasted transaction would otherwise be committed without the statement that failed. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    cli_warn(&shell.session->terminal, calve_in_transaction(db)
                                           ? "the transaction is still open, and input typed ahead is dropped"
                                           : "the transaction is over, and input typed ahead is dropped");
}

int cli_shell(cli_session *session) {
    shell.session = session;
    start_editor();
    if (!session->terminal.quiet)
        fprintf(stderr, "Calve %s. End statements with ; or type .help\n", calve_version());
    for (bool go_on = true; go_on && !cli_terminated();) {
        cli_forget_interrupt();
        const char *line = read_line();
        if (!line) {
            fputc('\n', stderr);
            go_on = cli_interrupted();
            shell.pending_size = 0;
            continue;
        }
        if (!shell.pending_size) line += strspn(line, " \t\r\n");
        if (!append(line)) {
            cli_error("out of memory");
            break;
        }
        bool is_dot_command = shell.pending[0] == '.';
        if (!is_dot_command && !calve_sql_complete(shell.pending)) continue;
        remember(shell.pending);
        if (is_dot_command)
            go_on = run_dot_command(shell.pending);
        else
            run_statements();
        shell.pending_size = 0;
    }
    if (shell.editor) shell.el_end(shell.editor);
    if (shell.entries) shell.history_end(shell.entries);
    free(shell.pending);
    free(shell.plain_line);
    return EXIT_DONE;
}
