/* driver.c: libFuzzer's way in. CALVE_FUZZ_TARGET names the target. */
#include <stdlib.h>

#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *target = getenv("CALVE_FUZZ_TARGET");
    calve_error err;
    fuzz_run(target ? target : "", (calve_bytes){data, size}, &err);
    return 0;
}
