/* show.h: adds the offending rows to the message of a failed check.
 *
 * The failure stands whatever happens here, so trouble in finding the rows only leaves them out. */
#ifndef CALVE_VERIFY_SHOW_H
#define CALVE_VERIFY_SHOW_H

#include "table/entry_reader.h"

void calve_show_row(calve_error *err, const calve_column *batch, size_t row);
/* "N rows would `fate`, in PATH", and the first few. Returns CALVE_VERIFY_FAILED. */
calve_status calve_refuse_rows(calve_error *err, const calve_view *view, const calve_entry *file,
                               const calve_bitset *rows, const char *fate);
/* The first few `rows` of the file from the position `first`. Nothing for a negative one. */
void calve_show_rows_from(calve_error *err, const calve_view *view, const calve_entry *file,
                          const calve_bitset *rows, int64_t first);

/* Feeds a multiset of rows to `visit`, in the same way each time. */
typedef calve_status (*calve_feed_fn)(void *source, calve_batch_fn visit, void *context, calve_error *err);
/* The rows that only one of the two has. */
void calve_show_difference(calve_error *err, calve_feed_fn expected, calve_feed_fn actual, void *source);

#endif
