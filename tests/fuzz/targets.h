/* targets.h: each parser, driven as far as its bytes let it go. A refusal is fine; a crash, a leak, a hang or
 * undefined behaviour is not. */
#ifndef CALVE_TEST_FUZZ_TARGETS_H
#define CALVE_TEST_FUZZ_TARGETS_H

#include "base/buf.h"

typedef calve_status fuzz_fn(calve_bytes input, calve_error *err);

fuzz_fn fuzz_parquet, fuzz_splice, fuzz_avro, fuzz_vector, fuzz_csv, fuzz_jsonl; /* files.c */
fuzz_fn fuzz_metadata, fuzz_manifest, fuzz_manifest_list, fuzz_sql;              /* tables.c */
fuzz_fn fuzz_rest, fuzz_s3;                                                      /* answers.c */

/* Runs the target of that name under a memory limit, and aborts if it leaks or fails without a message. */
calve_status fuzz_run(const char *target, calve_bytes input, calve_error *err);

#endif
