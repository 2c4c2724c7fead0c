/* targets.c: see targets.h. */
#include "targets.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"
#include "disk.h"

enum { MEMORY_LIMIT = 128 << 20 };

static const struct {
    const char *name;
    fuzz_fn *run;
} TARGETS[] = {
    {"parquet", fuzz_parquet},   {"splice", fuzz_splice},     {"avro", fuzz_avro},
    {"vector", fuzz_vector},     {"csv", fuzz_csv},           {"jsonl", fuzz_jsonl},
    {"metadata", fuzz_metadata}, {"manifest", fuzz_manifest}, {"manifest-list", fuzz_manifest_list},
    {"sql", fuzz_sql},           {"rest", fuzz_rest},         {"s3", fuzz_s3},
};

static void require(bool holds, const char *promise) {
    if (holds) return;
    fprintf(stderr, "broken: %s\n", promise);
    abort();
}

calve_status fuzz_run(const char *target, calve_bytes input, calve_error *err) {
    size_t i = 0;
    while (i < CALVE_COUNT(TARGETS) && strcmp(TARGETS[i].name, target) != 0) i++;
    require(i < CALVE_COUNT(TARGETS), "the target exists");
    calve_mem_set_limit(MEMORY_LIMIT);
    err->message[0] = '\0';
    calve_status st = TARGETS[i].run(input, err);
    disk_reset(NULL);
    require(st == CALVE_OK || err->message[0], "a failure has a message");
    require(calve_mem_used() == 0, "all memory is given back");
    return st;
}
