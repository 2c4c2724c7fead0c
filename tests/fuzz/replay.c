/* replay.c: runs files through a target without libFuzzer, and prints each one's status and message.
 *
 * Usage: fuzz_replay TARGET FILE... */
#include <stdlib.h>

#include "support/client.h"
#include "targets.h"

int main(int argc, char **argv) {
    if (argc < 3) client_fail("usage: fuzz_replay TARGET FILE...");
    for (int i = 2; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file || fseek(file, 0, SEEK_END) != 0) client_fail("cannot open %s", argv[i]);
        size_t size = (size_t)ftell(file);
        uint8_t *data = malloc(size); /* exactly, so that ASan sees a read past the end */
        if (fseek(file, 0, SEEK_SET) != 0 || fread(data, 1, size, file) != size)
            client_fail("cannot read %s", argv[i]);
        fclose(file);
        calve_error err;
        calve_status st = fuzz_run(argv[1], (calve_bytes){data, size}, &err);
        printf("%d %s %.*s\n", st, argv[i], st == CALVE_OK ? 0 : (int)strcspn(err.message, "\n"),
               err.message);
        fflush(stdout); /* the next file may be the one that crashes */
        free(data);
    }
    return 0;
}
