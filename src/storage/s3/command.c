/* command.c: see command.h. popen() would wait out a cancellation, and would pass on the blocked signals of
 * Calve's threads, so that Ctrl-C could not end the command either. */
#include "storage/s3/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_OUTPUT_BYTES = 1 << 20, STEP_BYTES = 4096 };

/* Gives errno, or 0. */
static int start(pid_t *child, int output, const char *command) {
    posix_spawn_file_actions_t files;
    int number = posix_spawn_file_actions_init(&files);
    if (number) return number;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    char *const words[] = {(char *)"sh", (char *)"-c", (char *)command, NULL};
    number = posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (!number) number = posix_spawn(child, "/bin/sh", &files, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return number;
}

static calve_status read_to_end(calve_buf *out, const calve_env *env, int input, calve_error *err) {
    while (out->size <= MAX_OUTPUT_BYTES) {
        CALVE_TRY(calve_env_check(env, err));
        if (poll(&(struct pollfd){input, POLLIN}, 1, CALVE_NAP_MS) <= 0) continue;
        CALVE_TRY(calve_buf_reserve(out, STEP_BYTES, err));
        ssize_t size = read(input, out->data + out->size, STEP_BYTES);
        if (size == 0) return CALVE_OK;
        if (size < 0 && errno != EINTR) return calve_error_errno(err, errno, "cannot read its output");
        if (size > 0) out->size += (size_t)size;
    }
    return calve_error_set(err, CALVE_DENIED, "it printed more than %d bytes", MAX_OUTPUT_BYTES);
}

/* Kills the child unless `st` is CALVE_OK. A host that reaps every child itself leaves no ending to find. */
static calve_status reap(pid_t child, const calve_env *env, calve_status st, calve_error *err) {
    int ending = 0;
    while (waitpid(child, &ending, WNOHANG) == 0) {
        if (st == CALVE_OK) st = calve_env_check(env, err);
        if (st != CALVE_OK) kill(child, SIGKILL);
        poll(NULL, 0, 1);
    }
    if (st != CALVE_OK || !ending) return st;
    CALVE_TRY(calve_env_check(env, err)); /* a terminal's Ctrl-C reaches the child too */
    return calve_error_set(err, CALVE_DENIED, "it ended with %s %d",
                           WIFEXITED(ending) ? "exit code" : "signal",
                           WIFEXITED(ending) ? WEXITSTATUS(ending) : WTERMSIG(ending));
}

calve_status calve_command_output(calve_buf *out, const calve_env *env, const char *command,
                                  calve_error *err) {
    CALVE_TRY(calve_env_check(env, err));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) return calve_error_errno(err, errno, "cannot start it");
    pid_t child = 0;
    int number = start(&child, ends[1], command);
    close(ends[1]);
    calve_status st =
        number ? calve_error_errno(err, number, "cannot start it") : read_to_end(out, env, ends[0], err);
    close(ends[0]);
    return number ? st : reap(child, env, st, err);
}
