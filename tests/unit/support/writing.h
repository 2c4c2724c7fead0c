/* writing.h: short ways for tests to write a file. */
#ifndef CALVE_TEST_WRITING_H
#define CALVE_TEST_WRITING_H

#include "storage/io.h"

CALVE_MUST_USE calve_status calve_io_write_all(calve_io *io, const char *path, calve_bytes bytes,
                                               calve_error *err);
/* Appends to `buf`, which it borrows. */
CALVE_MUST_USE calve_status calve_sink_of_buf(calve_sink **out, const char *name, calve_buf *buf,
                                              calve_error *err);

#endif
