/* parts.h: a change whose rows were verified elsewhere, a part at a time.
 *
 * Each task verifies its own files, against the deletes that it was sent. What is left for the whole is that
 * the parts fit: no file is in two, each saw every delete that reaches its files, no delete goes unless every
 * file within its reach was checked without it, and the counts and fingerprints add up. */
#ifndef CALVE_VERIFY_PARTS_H
#define CALVE_VERIFY_PARTS_H

#include "verify/reach.h"
#include "verify/verify.h"

/* What one run of the verifier vouches for. */
typedef struct calve_part {
    const calve_snapshot *read;
    calve_entries files; /* those that it touches, in order, and then those that it found unharmed */
    calve_map deletes; /* from the id of each that it saw; the value is NULL unless it checked its removal */
    int64_t retired, survivors; /* rows; the latter of the files that it removes */
    uint64_t fingerprint;
} calve_part;

typedef struct calve_parts {
    const calve_part *const *items;
    size_t count;
} calve_parts;

/* calve_verify_rows() for a task. With CALVE_VERIFY_OFF it only lists. Safe to free after a failure. */
CALVE_MUST_USE calve_status calve_verify_part(calve_part *out, const calve_change *change,
                                              calve_verify_level level, calve_error *err);
CALVE_MUST_USE calve_status calve_part_note(calve_part *part, uint64_t delete_id, bool removed,
                                            calve_error *err);
void calve_part_free(calve_part *part);

/* calve_verify_rows() for a change that has `parts`. It reads only manifests. */
CALVE_MUST_USE calve_status calve_verify_parts(const calve_change *change, calve_error *err);
/* Adds to `out`, by id, those of `deletes` that reach a data file which no part checked without them. */
CALVE_MUST_USE calve_status calve_find_needed(calve_map *out, const calve_change *change,
                                              const calve_entries *deletes, calve_error *err);

uint64_t calve_delete_id(const calve_entry *delete);
/* Of the files that come, go, are masked or were consulted. Those of parts add up to that of the whole. */
uint64_t calve_change_fingerprint(const calve_change *change);

#endif
