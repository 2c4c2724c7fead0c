/* storage.h: what every storage back end must do. */
#ifndef CALVE_TEST_STORAGE_H
#define CALVE_TEST_STORAGE_H

#include "storage/io.h"

/* Fails the test where `io` breaks the contract of io.h. Nothing exists under `folder` beforehand. */
void storage_conformance(calve_io *io, const char *folder);

#endif
