/* image.h: a copy of every file below the working folder, to compare with and to go back to. */
#ifndef CALVE_TEST_IMAGE_H
#define CALVE_TEST_IMAGE_H

#include "base/map.h"

typedef struct image {
    calve_map files; /* path to calve_bytes */
    calve_arena arena;
} image;

typedef struct image_changes {
    size_t added, altered, removed;
    char example[512]; /* one that was added */
} image_changes;

void image_take(image *out);
image_changes image_compare(const image *then);
void image_restore(const image *then);
void image_free(image *files);

#endif
