/* disk.h: storage in memory that knows what a power cut would lose.
 *
 * A program that is linked with --wrap=calve_io_new gets it for every path of every scheme, so the engine
 * reaches neither the real disk nor the network. One thread uses it. */
#ifndef CALVE_TEST_DISK_H
#define CALVE_TEST_DISK_H

#include "storage/io.h"

typedef enum disk_call { DISK_READ, DISK_WRITE, DISK_SYNC, DISK_PUBLISH, DISK_REMOVE } disk_call;

/* Each may be NULL. */
typedef struct disk_hooks {
    /* Before a call takes effect. Other work may run in here. A failure fails the call, and tears a write. */
    calve_status (*before)(disk_call call, const char *path, calve_error *err);
    /* Once a file is published. Its status is what the caller hears. */
    calve_status (*published)(const char *path, calve_error *err);
    int64_t (*now_ms)(void);
} disk_hooks;

/* Empties the disk. No file may be open. */
void disk_reset(const disk_hooks *hooks);
/* Writes a durable file, without the hooks. */
void disk_put(const char *path, const char *text);
/* Each file that was not synced vanishes, is cut short or survives. */
void disk_cut_power(uint64_t *seed);

#endif
