/* Drives the command's progress bar and its question, which real work would be too quick to show. Any
 * argument stands for --yes. It exits with 0 if the plan is agreed to. */
#include <time.h>

#include "../../cli/cli.h"

int main(int argc, char **argv) {
    (void)argv;
    cli_terminal terminal = {.yes = argc > 1};
    cli_progress(&terminal, "working", 0, 4);
    nanosleep(&(struct timespec){.tv_nsec = 320000000}, NULL);
    cli_progress(&terminal, "working", 1, 4);
    return !cli_confirm(&terminal, "the plan\033");
}
