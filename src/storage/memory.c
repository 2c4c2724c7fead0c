/* memory.c: a file over bytes that are in memory. */
#include "base/mem.h"
#include "storage/io.h"

typedef struct {
    calve_file base;
    const uint8_t *data;
    char name[];
} memory_file;

static calve_status memory_read(calve_file *file, void *to, uint64_t offset, size_t size, calve_error *err) {
    (void)err;
    memcpy(to, ((memory_file *)file)->data + offset, size);
    return CALVE_OK;
}

static void memory_close(calve_file *file) {
    calve_free(file);
}

calve_status calve_file_of_bytes(calve_file **out, const char *name, calve_bytes bytes, calve_error *err) {
    static const calve_file_ops ops = {.read = memory_read, .close = memory_close};
    *out = NULL;
    size_t name_size = strlen(name) + 1;
    memory_file *file = calve_malloc(sizeof *file + name_size);
    CALVE_TRY(calve_allocated(file, err));
    file->base = (calve_file){&ops, memcpy(file->name, name, name_size), bytes.size};
    file->data = bytes.data;
    *out = &file->base;
    return CALVE_OK;
}
