/* tables.c: the targets that need a table. It lives on the simulated disk, so no path that an input names
 * can reach a real file or the network. */
#include <signal.h>
#include <sys/time.h>

#include "disk.h"
#include "support/client.h"
#include "support/writing.h"
#include "table/manifest.h"
#include "targets.h"

enum { CPU_MICROSECONDS = 300000 };

#define VERSION_PATH "sim://disk/db/t/metadata/v1.metadata.json"

/* The table of seeds.py. */
static const char METADATA[] =
    "{\"format-version\":3,\"table-uuid\":\"00000000-0000-4000-8000-000000000000\",\"next-row-id\":0,"
    "\"location\":\"sim://disk/db/t\",\"last-sequence-number\":0,\"last-updated-ms\":1,\"last-column-id\":3,"
    "\"current-schema-id\":0,\"schemas\":[{\"type\":\"struct\",\"schema-id\":0,\"fields\":["
    "{\"id\":1,\"name\":\"id\",\"required\":false,\"type\":\"long\"},"
    "{\"id\":2,\"name\":\"s\",\"required\":false,\"type\":\"string\"},"
    "{\"id\":3,\"name\":\"d\",\"required\":false,\"type\":\"date\"}]}],"
    "\"default-spec-id\":0,\"last-partition-id\":1000,\"partition-specs\":[{\"spec-id\":0,\"fields\":["
    "{\"name\":\"s\",\"transform\":\"identity\",\"source-id\":2,\"field-id\":1000}]}],"
    "\"default-sort-order-id\":0,\"sort-orders\":[{\"order-id\":0,\"fields\":[]}]}";

static calve_status put_input(calve_io **io, const char *path, calve_bytes input, calve_error *err) {
    CALVE_TRY(calve_io_new(io, NULL, NULL, err));
    return calve_io_write_all(*io, path, input, err);
}

static calve_status read_manifest_file(calve_bytes input, bool is_list, calve_error *err) {
    calve_io *io;
    calve_metadata *metadata;
    calve_arena arena = {0};
    disk_put(VERSION_PATH, METADATA);
    CALVE_TRY(put_input(&io, "input", input, err));
    CALVE_TRY(calve_metadata_load(&metadata, io, VERSION_PATH, err));
    calve_snapshot snapshot = {.id = 1, .sequence = 9, .manifest_list = "input"};
    calve_manifest manifest = {"input",       (int64_t)input.size,   .holds_deletes = input.size % 2,
                               .sequence = 9, .files = {-1, -1, -1}, .rows = {-1, -1, -1}};
    calve_status st =
        is_list ? calve_manifest_list_read(&(calve_manifest_list){0}, &arena, io, metadata, &snapshot, err)
                : calve_manifest_read(&(calve_entry_list){0}, &arena, io, metadata, &manifest, err);
    calve_arena_free(&arena);
    calve_metadata_free(metadata);
    return st;
}

calve_status fuzz_manifest(calve_bytes input, calve_error *err) {
    return read_manifest_file(input, false, err);
}

calve_status fuzz_manifest_list(calve_bytes input, calve_error *err) {
    return read_manifest_file(input, true, err);
}

/* A table's properties say how long a commit pauses between its attempts. */
int __wrap_nanosleep(const struct timespec *duration, struct timespec *left);
int __wrap_nanosleep(const struct timespec *duration, struct timespec *left) {
    (void)duration, (void)left;
    return 0;
}

static calve_connection *volatile busy;

static void interrupt(int signal) {
    (void)signal;
    calve_interrupt(busy); /* NOLINT(bugprone-signal-handler,cert-sig30-c): made for this */
}

/* A valid statement may ask for endless work, which must stop when told to. */
static calve_status run_lines(const char *const *lines, calve_error *err) {
    static const char *const settings[] = {"type", "hadoop", NULL};
    calve_options options = {sizeof options, "sim://disk", .catalog_settings = settings, .threads = 1};
    calve_connection *db;
    CALVE_TRY(calve_connect(&db, &options, err));
    busy = db;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){{0, CPU_MICROSECONDS}, {0, CPU_MICROSECONDS}}, NULL);
    FILE *nowhere = fopen("/dev/null", "w");
    calve_status st = CALVE_OK;
    for (; *lines && st == CALVE_OK; lines++) st = client_run(nowhere, db, *lines, err);
    fclose(nowhere);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    busy = NULL;
    calve_close(db);
    return st;
}

/* What parses must also bear being used. The last lines need manifests, which only an empty table has. */
calve_status fuzz_metadata(calve_bytes input, calve_error *err) {
    calve_io *io;
    CALVE_TRY(put_input(&io, VERSION_PATH, input, err));
    return run_lines((const char *const[]){"$history|db.t", "SELECT * FROM db.t.history",
                                           "ALTER TABLE db.t ADD COLUMNS (added INT)",
                                           "INSERT INTO db.t (added) VALUES (1)", "SELECT * FROM db.t", NULL},
                     err);
}

calve_status fuzz_sql(calve_bytes input, calve_error *err) {
    char *text = calloc(1, input.size + 2);
    CALVE_TRY(calve_allocated(text, err));
    text[0] = ' '; /* so that it is never taken for a command */
    if (input.size) memcpy(text + 1, input.data, input.size);
    disk_put(VERSION_PATH, METADATA);
    calve_status st = run_lines((const char *const[]){text, NULL}, err);
    free(text);
    return st;
}
