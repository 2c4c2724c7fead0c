/* contents.h: whether the new files of a change hold the rows that they should. */
#ifndef CALVE_VERIFY_CONTENTS_H
#define CALVE_VERIFY_CONTENTS_H

#include "verify/verify.h"

/* `kept[i]` is the rows of the file of touch i that must be in the new files, as the verifier found them. */
CALVE_MUST_USE calve_status calve_verify_contents(const calve_change *change, const calve_bitset *kept,
                                                  calve_verify_level level, calve_error *err);

/* One spliced file, row by row beside its sources, which are these touches. */
CALVE_MUST_USE calve_status calve_verify_spliced(const calve_change *change, const calve_bitset *kept,
                                                 const size_t *touches, size_t count,
                                                 calve_verify_level level, calve_error *err);

/* Visits the `rows` of a file, or all for NULL, in batches of `projection`. */
CALVE_MUST_USE calve_status calve_feed_file(const calve_view *view, const calve_entry *entry,
                                            const calve_type *projection, const calve_bitset *rows,
                                            calve_batch_fn visit, void *context, calve_error *err);

#endif
