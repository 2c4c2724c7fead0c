/* signals.c: a signal asks the engine to stop, so that it removes the files that it has not committed. */
#include <signal.h>
#include <stdatomic.h>

#include "cli.h"

static _Atomic(calve_connection *) watched;
static volatile sig_atomic_t interrupts, terminated;

/* The third Ctrl-C gives up on cleaning. A table is as safe then as after a crash. */
enum { INSISTENT = 3 };

static void on_signal(int number) {
    if (number != SIGINT) terminated = 1;
    if (++interrupts >= INSISTENT && number == SIGINT) {
        signal(SIGINT, SIG_DFL);
        raise(SIGINT);
    }
    calve_interrupt(watched);
}

void cli_watch_signals(calve_connection *db) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    watched = db;
    for (size_t i = 0; db && i < sizeof numbers / sizeof *numbers; i++) {
        /* Without SA_RESTART, so that a wait for input ends too. Whatever nohup ignores stays ignored. */
        struct sigaction action = {.sa_handler = on_signal}, before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

bool cli_interrupted(void) {
    return interrupts || terminated;
}

bool cli_terminated(void) {
    return terminated;
}

void cli_forget_interrupt(void) {
    interrupts = 0;
}
