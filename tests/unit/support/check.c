/* check.c: see check.h. */
#include "support/check.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"

calve_error test_error;

void check_status(calve_status got, calve_status wanted, const char *message_part, const char *file,
                  int line) {
    if (got == wanted && (got == CALVE_OK || strstr(test_error.message, message_part))) return;
    print_error("wanted status %d \"%s\", got %d \"%s\"\n", wanted, message_part, got,
                got == CALVE_OK ? "" : test_error.message);
    _fail(file, line);
}

static char scratch[] = "/tmp/calve-test-XXXXXX";

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info, (void)kind, (void)place;
    return remove(path);
}

static void remove_scratch(void) {
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *test_scratch(const char *name) {
    static char path[4096];
    if (!path[0]) {
        assert_non_null(mkdtemp(scratch));
        atexit(remove_scratch);
    }
    snprintf(path, sizeof path, "%s/%s", scratch, name);
    return path;
}

const char *test_data(const char *name) {
    static char path[4096];
    const char *folder = getenv("CALVE_TEST_DATA");
    if (!folder) folder = CALVE_SOURCE_DIR "/../shared/data";
    if (access(folder, R_OK) != 0) {
        print_message("skipped: no test data in %s\n", folder);
        skip();
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

uint64_t test_random(uint64_t *seed) {
    return calve_hash_word(*seed += 0x9E3779B97F4A7C15u);
}
