/* terminal.c: messages, progress and questions. Text from tables and files never drives the terminal. */
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli.h"

static const double QUIET_SECONDS = 0.3, REDRAW_SECONDS = 0.1;

static bool is_capable_terminal(int descriptor) {
    const char *kind = getenv("TERM");
    return isatty(descriptor) && !(kind && strcmp(kind, "dumb") == 0);
}

bool cli_wants_color(int descriptor) {
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && is_capable_terminal(descriptor);
}

/* The size of the control code, or of the mark that reorders text, that starts here. Else 0. */
static size_t control_size(const unsigned char *at) {
    if (at[0] < 0x80) return (at[0] < ' ' && at[0] != '\n' && at[0] != '\t') || at[0] == 0x7F;
    if (at[0] == 0xC2) return at[1] >= 0x80 && at[1] <= 0x9F ? 2 : 0;
    if (at[0] == 0xD8) return at[1] == 0x9C ? 2 : 0;
    if (at[0] == 0xE2 && at[1] == 0x80)
        return at[2] == 0x8E || at[2] == 0x8F || (at[2] >= 0xA8 && at[2] <= 0xAE) ? 3 : 0;
    if (at[0] == 0xE2 && at[1] == 0x81) return at[2] >= 0xA6 && at[2] <= 0xA9 ? 3 : 0;
    return 0;
}

static void say(const char *label, int color, const char *text) {
    if (*label && cli_wants_color(STDERR_FILENO))
        fprintf(stderr, "\033[1;%dm%s\033[0m", color, label);
    else
        fputs(label, stderr);
    const unsigned char *at = (const unsigned char *)text;
    while (*at && !(at[0] == '\n' && !at[1])) {
        size_t size = control_size(at);
        if (!size) fputc(*at++, stderr);
        for (; size; size--) fprintf(stderr, "\\x%02x", *at++);
    }
    fputc('\n', stderr);
    fflush(stderr);
}

enum { RED = 31, YELLOW = 33 };

void cli_error(const char *format, ...) {
    char text[2 * sizeof(calve_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    say("error: ", RED, text);
}

void cli_clear_progress(cli_terminal *terminal) {
    if (!terminal->bar_shown) return;
    fputs("\r\033[K", stderr);
    fflush(stderr);
    terminal->bar_shown = false;
}

void cli_remark(cli_terminal *terminal, const char *text) {
    cli_clear_progress(terminal);
    if (!terminal->quiet && *text) say("", 0, text);
}

void cli_warn(void *self, const char *message) {
    cli_clear_progress(self);
    say("warning: ", YELLOW, message);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void draw_bar(cli_terminal *terminal, double share, double elapsed) {
    enum { BAR = 24 };
    char bar[BAR + 1] = {0}, left[40] = "", line[200];
    for (int i = 0; i < BAR; i++) bar[i] = i < (int)(share * BAR) ? '=' : ' ';
    if (share > 0) {
        long long seconds = (long long)(elapsed * (1 - share) / share) + 1;
        snprintf(left, sizeof left, "  %lld:%02lld left", seconds / 60, seconds % 60);
    }
    snprintf(line, sizeof line, "%s [%s] %3d%%%s", terminal->step, bar, (int)(share * 100), left);
    struct winsize size;
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
    fflush(stderr);
    terminal->bar_shown = true;
}

void cli_progress(void *self, const char *step, uint64_t done, uint64_t total) {
    cli_terminal *terminal = self;
    double time = now();
    if (!done || strncmp(terminal->step, step, sizeof terminal->step - 1) != 0) {
        snprintf(terminal->step, sizeof terminal->step, "%s", step);
        for (char *at = terminal->step; *at; at++)
            if (control_size((unsigned char *)at) || *at == '\n') *at = '?';
        terminal->step_started = time;
    }
    if (done >= total) {
        cli_clear_progress(terminal);
    } else if (time - terminal->step_started >= QUIET_SECONDS &&
               time - terminal->last_drawn >= REDRAW_SECONDS) {
        terminal->last_drawn = time;
        if (is_capable_terminal(STDERR_FILENO))
            draw_bar(terminal, (double)done / (double)total, time - terminal->step_started);
    }
}

bool cli_confirm(void *self, const char *plan) {
    cli_terminal *terminal = self;
    if (terminal->yes) {
        cli_remark(terminal, plan);
        return true;
    }
    cli_clear_progress(terminal);
    say("", 0, plan);
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO)) {
        say("", 0, "There is no terminal to ask on. Pass --yes to go ahead.");
        return false;
    }
    fputs("Go ahead? [y/N] ", stderr);
    fflush(stderr);
    char answer[256] = "";
    if (read(STDIN_FILENO, answer, sizeof answer - 1) <= 0) say("", 0, "");
    return strcasecmp(answer, "y\n") == 0 || strcasecmp(answer, "yes\n") == 0;
}
