/* sweep.c: fails the Nth allocation, storage call, catalog call or disk write of each scenario, once or from
 * then on, and checks what is left.
 *
 *   - The warehouse is wholly as it was or wholly as it should become, and the status says which.
 *   - The status and the message give the true cause.
 *   - No file of a refused change stays, unless removal failed too and a warning said so.
 *   - No memory or descriptor leaks, and the connection can then do the work.
 *
 * Usage: fault_sweep SAMPLES [FILTER [THREADS]]
 * SAMPLES values of N are spread over each run, on one variant of the table; 0 means every N on every
 * variant. FILTER is a pattern for scenario/variant/point. */
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <limits.h>
#include <unistd.h>

#include "image.h"
#include "scenarios.h"
#include "support/client.h"
#include "support/faults.h"

enum { RETRY_EVERY = 16, MAX_COMPLAINTS = 3, SMALL_MEMORY = 16 << 20, AMPLE_MEMORY = 1 << 30 };

/* How a failure after the commit opens its message. */
static const char COMMITTED[] = "was committed, but";
/* A folder's commit is settled by a look after its publish, so a fault in that look hides the outcome. */
static const char UNCONFIRMED[] = "was written, but cannot be confirmed";

typedef struct {
    const char *name;
    calve_status status;
    const char *causes[2]; /* the message holds one of them */
    bool may_hide_outcome, stops_removal;
} fault_point;

static const fault_point POINTS[] = {
    {"alloc", CALVE_NO_MEMORY, {"memory", "memory"}},
    {"io", CALVE_IO, {"injected fault", "injected fault"}, .stops_removal = true},
    {"catalog", CALVE_IO, {"injected fault", "injected fault"}},
    {"catalog-lost-answer", CALVE_COMMIT_UNKNOWN, {"injected fault", "injected fault"}, true},
    {"full-disk", CALVE_IO, {"No space left", "disk is full"}, true},
};

typedef struct {
    unsigned long samples, trials, failures;
    unsigned threads;
    const char *filter;

    const variant *variant;
    const scenario *scenario;
    image start;
    char *before, *after;
    size_t files_added; /* when nothing fails */
    bool warned;
} sweep;

static void note_warning(void *context, const char *message) {
    (void)message;
    ((sweep *)context)->warned = true;
}

static bool agree(void *context, const char *plan) {
    (void)context, (void)plan;
    return true;
}

static calve_connection *connect(sweep *s, bool is_trial) {
    static const char *const hadoop[] = {"type", "hadoop", NULL};
    calve_options options = {sizeof options,
                             .warehouse = "warehouse",
                             .catalog_settings = s->variant->is_hadoop ? hadoop : NULL,
                             .temp_dir = ".",
                             .memory_limit = is_trial && s->scenario->spills ? SMALL_MEMORY : AMPLE_MEMORY,
                             .threads = s->threads,
                             .context = s,
                             .warn = is_trial ? note_warning : NULL,
                             .confirm = agree};
    calve_connection *db;
    calve_error err;
    if (calve_connect(&db, &options, &err) != CALVE_OK) client_fail("cannot connect: %s", err.message);
    return db;
}

static char *observe(sweep *s) {
    char *text;
    size_t size;
    calve_error err;
    FILE *out = open_memstream(&text, &size);
    calve_connection *db = connect(s, false);
    for (const char *const *line = OBSERVATIONS; *line; line++) {
        if (s->scenario->has_steps && strcmp(*line, ROWS_QUERY) != 0) continue;
        calve_status st = client_run(out, db, *line, &err);
        fprintf(out, "status %d\n", st);
    }
    calve_close(db);
    fclose(out);
    return text;
}

static unsigned open_descriptors(void) {
    unsigned count = 0;
    for (int fd = 0; fd < 24; fd++) count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* Each of these gives what is wrong, or NULL. */
static const char *judge_status(const sweep *s, const fault_point *point, calve_status st,
                                const char *message) {
    if (st == CALVE_OK) return NULL;
    bool may_be_unknown = point->may_hide_outcome || s->scenario->has_steps || strstr(message, COMMITTED) ||
                          (s->variant->is_hadoop && strstr(message, UNCONFIRMED));
    if (st != point->status && !(st == CALVE_COMMIT_UNKNOWN && may_be_unknown))
        return "the status is not that of the fault";
    if (!strstr(message, point->causes[0]) && !strstr(message, point->causes[1]))
        return "the message does not give the cause";
    return NULL;
}

static const char *judge_state(sweep *s, calve_status st, const char *message, const image_changes *files) {
    bool untouched = !files->added && !files->altered && !files->removed;
    char *seen = untouched ? NULL : observe(s);
    bool is_before = strcmp(seen ? seen : s->before, s->before) == 0;
    bool is_after = strcmp(seen ? seen : s->before, s->after) == 0;
    if (!is_before && !is_after) printf("found:\n%swanted:\n%s", seen, st == CALVE_OK ? s->after : s->before);
    free(seen);
    if (!is_before && !is_after) return "the warehouse is neither as it was nor as it should become";
    bool claims_all = st == CALVE_OK || (strstr(message, COMMITTED) && !s->scenario->has_steps);
    if (claims_all && !is_after) return "it claims a change that it did not make";
    if (st != CALVE_OK && st != CALVE_COMMIT_UNKNOWN && !is_before) return "it failed, but made its change";
    return NULL;
}

static const char *judge_files(const sweep *s, bool removal_fails, calve_status st,
                               const image_changes *files) {
    if (s->scenario->has_steps && st == CALVE_OK) return NULL; /* maintain reports a step that failed */
    if (st == CALVE_OK)
        return files->added > s->files_added && !s->warned ? "it left more files than usual in silence"
                                                           : NULL;
    if (st == CALVE_COMMIT_UNKNOWN || !files->added) return NULL;
    return removal_fails && s->warned ? NULL : "a file of the refused change stays";
}

static const char *judge_retry(sweep *s, calve_connection *db) {
    static calve_error err;
    calve_status st = client_run(NULL, db, "ROLLBACK", &err); /* fails if no transaction was aborted */
    if (st == CALVE_OK || st == CALVE_INVALID) st = client_run(NULL, db, s->scenario->line, &err);
    if (st != CALVE_OK) return err.message;
    char *seen = observe(s);
    bool is_after = strcmp(seen, s->after) == 0;
    free(seen);
    return is_after ? NULL : "a second attempt made another change";
}

static bool trial(sweep *s, const fault_point *point, unsigned long nth, bool persists) {
    size_t memory = calve_mem_used();
    unsigned descriptors = open_descriptors();
    calve_connection *db = connect(s, true);
    calve_error err = {{0}};
    s->warned = false;
    (persists ? fault_arm_from : fault_arm)(point->name, nth);
    calve_status st = client_run(NULL, db, s->scenario->line, &err);
    fault_disarm();

    image_changes files = image_compare(&s->start);
    const char *wrong = judge_state(s, st, err.message, &files);
    if (!wrong) wrong = judge_status(s, point, st, err.message);
    if (!wrong) wrong = judge_files(s, persists && point->stops_removal, st, &files);
    bool retries = ++s->trials % RETRY_EVERY == 0 && st != CALVE_OK && st != CALVE_COMMIT_UNKNOWN;
    if (!wrong && retries) wrong = judge_retry(s, db);
    calve_close(db);
    if (!wrong && calve_mem_used() != memory) wrong = "memory leaked";
    if (!wrong && open_descriptors() != descriptors) wrong = "a descriptor leaked";
    if (wrong)
        printf("%s/%s/%s, call %lu%s: %s\n    status %d: %s\n    %zu files added %s\n", s->scenario->name,
               s->variant->name, point->name, nth, persists ? " and later" : "", wrong, st,
               st == CALVE_OK ? "" : err.message, files.added, files.example);
    if (retries || files.added || files.altered || files.removed) image_restore(&s->start);
    return !wrong;
}

/* Runs the scenario without a fault, and counts its visits to the point. */
static unsigned long rehearse(sweep *s, const char *point) {
    calve_error err;
    calve_connection *db = connect(s, true);
    fault_arm(point, ULONG_MAX);
    calve_status st = client_run(NULL, db, s->scenario->line, &err);
    fault_disarm();
    calve_close(db);
    if (st != CALVE_OK) client_fail("%s/%s: %s", s->scenario->name, s->variant->name, err.message);
    if (!s->after) {
        s->after = observe(s);
        image_changes files = image_compare(&s->start);
        s->files_added = files.added;
        if (s->scenario->keeps_what_is_observed ? !files.removed && !files.added
                                                : strcmp(s->before, s->after) == 0)
            client_fail("%s/%s does nothing that can be observed", s->scenario->name, s->variant->name);
    }
    image_restore(&s->start);
    return fault_visits();
}

static bool is_chosen(const sweep *s, const fault_point *point) {
    char name[256];
    snprintf(name, sizeof name, "%s/%s/%s", s->scenario->name, s->variant->name, point->name);
    return fnmatch(s->filter, name, 0) == 0;
}

static void sweep_point(sweep *s, const fault_point *point) {
    unsigned long visits = rehearse(s, point->name), complaints = 0;
    unsigned long stride = s->samples ? visits / s->samples + 1 : 1;
    /* Downwards, so that a sample always has the last call, which is the nearest to the commit. */
    for (int persists = 0; persists < 2; persists++)
        for (long nth = (long)(visits - persists * (stride / 2)); nth > 0 && complaints < MAX_COMPLAINTS;
             nth -= (long)stride)
            complaints += !trial(s, point, (unsigned long)nth, persists);
    s->failures += complaints;
}

static void sweep_scenario(sweep *s) {
    if (s->scenario->before) {
        calve_connection *db = connect(s, false);
        if (s->scenario->sabotage) {
            calve_error err;
            if (calve_set(db, "verify", "off", &err) || calve_set(db, "mode", "copy-on-write", &err))
                client_fail("%s", err.message);
            fault_arm(s->scenario->sabotage, 0);
        }
        client_must(db, s->scenario->before);
        fault_disarm();
        calve_close(db);
    }
    image_take(&s->start);
    s->before = observe(s);
    s->after = NULL;
    for (size_t i = 0; i < CALVE_COUNT(POINTS); i++)
        if (is_chosen(s, &POINTS[i])) sweep_point(s, &POINTS[i]);
    free(s->before);
    free(s->after);
    image_free(&s->start);
}

static void make_table(sweep *s) {
    for (size_t i = 0; INPUT_FILES[i][0]; i++) {
        FILE *file = fopen(INPUT_FILES[i][0], "w");
        if (!file || fputs(INPUT_FILES[i][1], file) < 0 || fclose(file))
            client_fail("cannot write the inputs");
    }
    char create[1024];
    snprintf(create, sizeof create, "CREATE TABLE db.t %s TBLPROPERTIES (%s)", TABLE_DEFINITION,
             s->variant->properties);
    calve_connection *db = connect(s, false);
    client_must(db, create);
    for (const char *const *line = TABLE_HISTORY; *line; line++) client_must(db, *line);
    calve_result *rows;
    calve_error err;
    if (calve_sql(&rows, db, "SELECT id FROM range(3)", NULL, &err) != CALVE_OK ||
        calve_result_save(rows, "plain.parquet", NULL, &err) != CALVE_OK)
        client_fail("%s", err.message);
    calve_result_free(rows);
    calve_close(db);
    glob_t versions;
    if (glob("warehouse/db*/t/metadata/*.metadata.json", 0, NULL, &versions) != 0 ||
        link(versions.gl_pathv[versions.gl_pathc - 1], "registered.metadata.json") != 0 ||
        link("plain.parquet", "warehouse/db/t/data/orphan.parquet") != 0)
        client_fail("cannot find the table's metadata");
    globfree(&versions);
}

static void sweep_variant(sweep *s, size_t index, size_t variant_count) {
    image table;
    s->variant = &VARIANTS[index];
    make_table(s);
    image_take(&table);
    for (size_t i = 0; SCENARIOS[i].name; i++) {
        s->scenario = &SCENARIOS[i];
        size_t sampled = s->scenario->needs_database ? 0 : i % variant_count;
        bool chosen = false;
        for (size_t k = 0; k < CALVE_COUNT(POINTS); k++) chosen |= is_chosen(s, &POINTS[k]);
        if (!chosen || (s->samples && index != sampled)) continue;
        if (s->scenario->needs_database && s->variant->is_hadoop) continue;
        unsigned long trials = s->trials;
        sweep_scenario(s);
        image_restore(&table);
        if (!s->samples)
            printf("%s/%s: %lu faults\n", s->scenario->name, s->variant->name, s->trials - trials);
    }
    image_free(&table);
    image_restore(&(image){0});
}

static void check_every_command_is_covered(void) {
    calve_help command;
    for (size_t i = 0; calve_command_help(&command, i); i++) {
        bool covered = false;
        for (const char *const *name = READING_COMMANDS; *name; name++)
            covered |= !strcmp(*name, command.name);
        for (const scenario *s = SCENARIOS; s->name; s++)
            covered |= strncmp(s->name, command.name, strlen(command.name)) == 0;
        if (!covered) client_fail("the command %s needs a line in tests/faults/scenarios.c", command.name);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) client_fail("usage: fault_sweep SAMPLES [FILTER [THREADS]]");
    sweep s = {.samples = strtoul(argv[1], NULL, 10),
               .filter = argc > 2 ? argv[2] : "*",
               .threads = argc > 3 ? (unsigned)strtoul(argv[3], NULL, 10) : 1};
    setvbuf(stdout, NULL, _IOLBF, 0);
    check_every_command_is_covered();
    char in_memory[] = "/dev/shm/calve-faults-XXXXXX", on_disk[] = "/tmp/calve-faults-XXXXXX";
    const char *folder = mkdtemp(in_memory) ? in_memory : mkdtemp(on_disk); /* syncing a disk is slow */
    if (!folder || chdir(folder) != 0) client_fail("cannot make a folder to work in");

    size_t variant_count = 0;
    while (VARIANTS[variant_count].name) variant_count++;
    for (size_t i = 0; i < variant_count; i++) sweep_variant(&s, i, variant_count);
    rmdir(folder);
    printf("%lu faults, %lu handled wrongly\n", s.trials, s.failures);
    return s.failures || !s.trials;
}
