/* simulate.c: several users on one table, on the production code, with everything else decided by a seed.
 *
 * Each user is a coroutine with its own connection, and may lose its turn at any storage call or sleep. The
 * catalog is a Hadoop folder on the simulated disk, so its swap is a publish, and the model takes a job's
 * effect at the moment that its publish lands.
 *
 * Faults: a call fails, tearing a write; the disk is full for a while; a publish loses its answer, whether
 * or not it landed; a process dies; the power fails, ending every process and what was not synced; the clock
 * jumps either way.
 *
 * Promises: after every commit and power cut the table equals the model; a read gives a version that was
 * current while it ran; a job lands at most once, and its status says whether it did; nothing leaks.
 *
 * Usage: simulate FIRST_SEED COUNT [SECONDS]      One seed alone prints its history. */
#include <time.h>
#include <ucontext.h>

#include "api/handles.h"
#include "base/hash.h"
#include "catalog/version.h"
#include "disk.h"
#include "json_memo.h"
#include "model.h"
#include "support/check.h"
#include "support/client.h"

enum { USERS = 4, JOBS_EACH = 6, MAX_VERSIONS = USERS * JOBS_EACH + 8, STACK_BYTES = 512 << 10 };
enum { HOUR_MS = 3600 * 1000, REPLAY_EVERY = 32 };

typedef struct {
    ucontext_t context;
    calve_connection *db;
    job work;
    int landings, blind_for; /* the latter counts reads that will fail */
    bool is_dead, met_fault, is_done;
    int64_t wakes_ms;
} user;

typedef struct {
    unsigned long commits, conflicts, unknown, failed_calls, deaths, power_cuts;
} totals;

static struct {
    uint64_t seed, chance, history; /* the last is a hash of all that happened */
    bool is_verbose, needs_check, has_expired;
    unsigned switch_odds, fault_odds, full_for;
    int64_t now_ms;
    ucontext_t scheduler;
    user users[USERS], *running; /* the latter is NULL while the judge works */
    model table;
    char *versions[MAX_VERSIONS];
    size_t version_count;
} world;
static totals total;

static bool one_in(unsigned odds) {
    return odds && test_random(&world.chance) % odds == 0;
}

static void note(const char *event, const char *detail) {
    for (const char *at = detail; *at; at++) world.history = calve_hash_word(world.history + (uint8_t)*at);
    if (!world.is_verbose) return;
    printf("%c %s %s\n", world.running ? (int)('A' + (world.running - world.users)) : '-', event, detail);
}

static _Noreturn void broken(const char *promise, const char *found, const char *wanted) {
    client_fail("seed %" PRIu64 ": %s\n%s\n%s", world.seed, promise, found, wanted);
}

static void give_way(void) {
    swapcontext(&world.running->context, &world.scheduler);
}

static calve_status inject(const char *what, const char *path, calve_status st, calve_error *err) {
    note(what, path);
    total.failed_calls++;
    world.running->met_fault = true;
    return calve_error_set(err, st, "%s: %s", path, what);
}

/* A dead process cannot be unwound without leaks, so it runs on while none of its calls has any effect. */
static calve_status before_call(disk_call call, const char *path, calve_error *err) {
    user *u = world.running;
    if (!u) return CALVE_OK;
    world.now_ms++;
    if (!u->is_dead && one_in(call == DISK_PUBLISH ? 2 : world.switch_odds)) give_way();
    if (!u->is_dead && one_in(world.fault_odds * 4)) {
        note("dies at", path);
        total.deaths++;
        u->is_dead = true;
    }
    if (u->is_dead) return calve_error_set(err, CALVE_IO, "the process is dead");
    if (u->blind_for && call == DISK_READ) {
        u->blind_for--;
        return inject("storage is out of reach", path, CALVE_IO, err);
    }
    if (one_in(world.fault_odds * 8)) world.full_for = 12;
    if (world.full_for && call != DISK_READ && call != DISK_REMOVE) {
        world.full_for--;
        return inject("the disk is full", path, CALVE_IO, err);
    }
    if (call == DISK_PUBLISH && one_in(world.fault_odds / 20))
        return inject("the request was lost", path, CALVE_COMMIT_UNKNOWN, err);
    return one_in(world.fault_odds) ? inject("the call failed", path, CALVE_IO, err) : CALVE_OK;
}

static void apply(const job *work) {
    if (world.version_count == MAX_VERSIONS) broken("there are more commits than jobs", "", "");
    job_apply(&world.table, work);
    world.versions[world.version_count++] = model_csv(&world.table);
}

/* A version that was retired leaves its name free, and a stale writer who takes it has not committed. */
static bool is_new_head(const char *path) {
    static int64_t head;
    int64_t number;
    if (calve_version_of(&number, path) == CALVE_NOT_A_VERSION || (number > 1 && number <= head))
        return false;
    head = number;
    return true;
}

static calve_status after_publish(const char *path, calve_error *err) {
    user *u = world.running;
    if (!is_new_head(path) || !u) return CALVE_OK;
    note("commits", path);
    total.commits++;
    if (++u->landings > 1) broken("a job landed twice", u->work.line, "");
    apply(&u->work);
    world.needs_check = true;
    give_way();
    if (!one_in(world.fault_odds / 30)) return CALVE_OK;
    u->blind_for = one_in(2) ? 0 : 3; /* or else the writer would always find out */
    return inject("the answer was lost", path, CALVE_COMMIT_UNKNOWN, err);
}

static int64_t disk_time(void) {
    return world.now_ms;
}

static int64_t now_ms(void *self) {
    (void)self;
    return world.now_ms;
}

static void sleep_ms(void *self, int64_t duration) {
    (void)self;
    if (!world.running) return;
    world.running->wakes_ms = world.now_ms + duration;
    give_way();
}

static uint64_t random_word(void *self) {
    (void)self;
    return test_random(&world.chance);
}

static bool agree(void *context, const char *plan) {
    (void)context, (void)plan;
    return true;
}

static calve_connection *connect(const char *verify) {
    static const char *const settings[] = {"type", "hadoop", NULL};
    calve_options options = {sizeof options,   "sim://disk", .catalog_settings = settings,
                             .verify = verify, .threads = 1, .confirm = agree};
    calve_connection *db;
    calve_error err;
    if (calve_connect(&db, &options, &err) != CALVE_OK) broken("cannot connect", err.message, "");
    db->env.now_ms = now_ms;
    db->env.sleep_ms = sleep_ms;
    db->env.random = random_word;
    return db;
}

static void judge_status(const user *u, calve_status st, const calve_error *err) {
    bool is_explained = st == CALVE_OK || st == CALVE_CONFLICT || st == CALVE_COMMIT_UNKNOWN ||
                        (st == CALVE_IO && u->met_fault) ||
                        (st == CALVE_NOT_FOUND && world.has_expired); /* its snapshot expired under it */
    if (!is_explained) broken("a job failed without cause", u->work.line, err->message);
    if (st != CALVE_OK && st != CALVE_COMMIT_UNKNOWN && u->landings)
        broken("a job failed, but landed", u->work.line, err->message);
    total.conflicts += st == CALVE_CONFLICT;
    total.unknown += st == CALVE_COMMIT_UNKNOWN;
}

/* A job that succeeds without a commit must have had nothing to do, on some version that it could see. */
static void judge_idle_job(const user *u, const model *seen, size_t first_version) {
    if (world.version_count != first_version + 1) return;
    model after = *seen;
    job_apply(&after, &u->work);
    char *csv = model_csv(&after);
    if (strcmp(csv, world.versions[first_version]) != 0)
        broken("a job succeeded, but did not land", u->work.line, "");
    free(csv);
}

static void judge_read(const char *rows, size_t first_version) {
    for (size_t i = first_version; i < world.version_count; i++)
        if (strcmp(rows, world.versions[i]) == 0) return;
    broken("a read gave no version of the table", rows, world.versions[first_version]);
}

static void do_job(user *u) {
    char input[32], *rows;
    size_t size, first_version = world.version_count - 1;
    snprintf(input, sizeof input, "sim://input/%d.jsonl", (int)(u - world.users));
    bool maintains = u == world.users && !one_in(4);
    job_kind kind = !maintains  ? (job_kind)(test_random(&world.chance) % JOB_UPKEEP)
                    : one_in(4) ? JOB_EXPIRE
                                : JOB_UPKEEP;
    job_draw(&u->work, kind, input, &world.chance);
    disk_put(input, u->work.input);
    world.has_expired |= kind == JOB_EXPIRE;
    u->landings = u->blind_for = 0;
    u->is_dead = u->met_fault = false;
    note("starts", u->work.line);
    if (kind == JOB_UPSERT || kind == JOB_DELETE_KEYS) note("with", u->work.input);

    calve_error err;
    model seen = world.table;
    FILE *out = open_memstream(&rows, &size);
    calve_status st = client_run(out, u->db, u->work.line, &err);
    fclose(out);
    note("ends", st == CALVE_OK ? "" : err.message);
    if (!u->is_dead) judge_status(u, st, &err);
    if (!u->is_dead && st == CALVE_OK && !u->landings) judge_idle_job(u, &seen, first_version);
    if (!u->is_dead && st == CALVE_OK && kind == JOB_READ) judge_read(rows, first_version);
    if (st != CALVE_OK) (void)client_run(NULL, u->db, "ROLLBACK", &err);
    free(rows);
}

static void live(void) {
    for (int i = 0; i < JOBS_EACH; i++) do_job(world.running);
    world.running->is_done = true;
}

static void must(calve_connection *judge, FILE *out, const char *line) {
    calve_error err;
    note("runs", line);
    if (client_run(out, judge, line, &err) != CALVE_OK) broken("the table is unusable", line, err.message);
}

static void check_table(calve_connection *judge) {
    char *rows;
    size_t size;
    FILE *out = open_memstream(&rows, &size);
    must(judge, out, MODEL_QUERY);
    fclose(out);
    const char *wanted = world.versions[world.version_count - 1];
    if (strcmp(rows, wanted) != 0) broken("the table differs from the model", rows, wanted);
    free(rows);
    world.needs_check = false;
}

static void cut_power(void) {
    note("the power fails", "");
    total.power_cuts++;
    for (int i = 0; i < USERS; i++) world.users[i].is_dead = true;
    disk_cut_power(&world.chance);
    world.needs_check = true;
}

/* Someone who is awake, or else whoever wakes first. NULL when all are done. */
static user *choose_user(void) {
    user *first = NULL;
    for (uint64_t i = 0, start = test_random(&world.chance) % USERS; i < USERS; i++) {
        user *u = &world.users[(start + i) % USERS];
        if (u->is_done) continue;
        if (u->wakes_ms <= world.now_ms) return u;
        if (!first || u->wakes_ms < first->wakes_ms) first = u;
    }
    if (first) world.now_ms = first->wakes_ms;
    return first;
}

static void schedule(calve_connection *judge) {
    for (user *u; (u = choose_user());) {
        world.running = u;
        swapcontext(&world.scheduler, &u->context);
        world.running = NULL;
        if (one_in(world.fault_odds / (world.needs_check ? 10 : 1))) cut_power();
        if (world.needs_check) check_table(judge);
        if (one_in(world.fault_odds / 4)) world.now_ms += one_in(2) ? HOUR_MS : -HOUR_MS;
    }
}

static void start_user(user *u, void *stack, const char *verify) {
    u->db = connect(verify);
    getcontext(&u->context);
    u->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    u->context.uc_link = &world.scheduler;
    makecontext(&u->context, live, 0);
}

static void create_table(calve_connection *judge) {
    char create[JOB_TEXT];
    model_draw_table(create, &world.chance);
    must(judge, NULL, create);
    for (int i = 0; i < 2; i++) {
        job fill;
        job_draw(&fill, JOB_INSERT, "", &world.chance);
        must(judge, NULL, fill.line);
        apply(&fill);
    }
}

static uint64_t play(uint64_t seed, bool is_verbose, bool is_replay) {
    static const unsigned switch_odds[] = {2, 10, 50}, fault_odds[] = {0, 150, 600};
    static const char *const levels[] = {"standard", "off", "standard", "full"};
    static _Alignas(16) char stacks[USERS][STACK_BYTES];
    memset(&world, 0, sizeof world);
    world.seed = seed;
    world.chance = calve_hash_word(seed);
    world.is_verbose = is_verbose;
    world.now_ms = INT64_C(1700000000000);
    world.switch_odds = switch_odds[test_random(&world.chance) % CALVE_COUNT(switch_odds)];
    world.fault_odds = fault_odds[test_random(&world.chance) % CALVE_COUNT(fault_odds)];
    const char *verify = levels[test_random(&world.chance) % CALVE_COUNT(levels)];
    size_t memory = calve_mem_used();
    disk_reset(&(disk_hooks){before_call, after_publish, disk_time});
    json_memo_reset(!is_replay); /* so that replays also show that the memo changes nothing */

    calve_connection *judge = connect("standard");
    create_table(judge);
    for (int i = 0; i < USERS; i++) start_user(&world.users[i], stacks[i], verify);
    schedule(judge);
    cut_power();
    world.now_ms += 24 * 10 * HOUR_MS;
    must(judge, NULL, "$remove-orphans|db.t");
    check_table(judge);

    calve_close(judge);
    for (int i = 0; i < USERS; i++) calve_close(world.users[i].db);
    for (size_t i = 0; i < world.version_count; i++) free(world.versions[i]);
    disk_reset(NULL);
    json_memo_reset(false);
    if (calve_mem_used() != memory) broken("memory leaked", "", "");
    return world.history;
}

int main(int argc, char **argv) {
    if (argc < 3) client_fail("usage: simulate FIRST_SEED COUNT [SECONDS]");
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10), played = 0;
    time_t end = argc > 3 ? time(NULL) + strtol(argv[3], NULL, 10) : 0;
    for (; played < count && (!end || time(NULL) < end); played++) {
        uint64_t history = play(first + played, count == 1, false);
        totals once = total;
        if (played % REPLAY_EVERY == 1 && play(first + played, false, true) != history)
            broken("the same seed gave two histories", "", "");
        total = once;
    }
    printf("%" PRIu64 " seeds from %" PRIu64 ": %lu commits, %lu lost races, %lu unknown outcomes, "
           "%lu failed calls, %lu deaths, %lu power cuts\n",
           played, first, total.commits, total.conflicts, total.unknown, total.failed_calls, total.deaths,
           total.power_cuts);
    return 0;
}
