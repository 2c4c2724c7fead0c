/* mem.h: the one allocator. It counts every byte against one limit for the whole process. */
#ifndef CALVE_BASE_MEM_H
#define CALVE_BASE_MEM_H

#include "base/error.h"

/* Each returns NULL when memory or the limit runs out, and never for a size of 0. Blocks are aligned to 16.
 */
CALVE_MUST_USE void *calve_malloc(size_t size);
CALVE_MUST_USE void *calve_calloc(size_t count, size_t size);
/* calve_calloc() for a hash table. A fresh page that is read before it is written faults twice, and the
 * second fault interrupts every other thread, so this writes each page first. */
CALVE_MUST_USE void *calve_calloc_table(size_t count, size_t size);
CALVE_MUST_USE void *calve_realloc(void *block, size_t size); /* a failure keeps `block` */
CALVE_MUST_USE char *calve_strdup(const char *text);
CALVE_MUST_USE CALVE_PRINTF(1, 2) char *calve_format(const char *format, ...);
void calve_free(void *block);

/* Room for several blocks that will live equally long, in one allocation that is large enough for huge pages.
 * Its blocks are freed or resized like any other, and its memory goes back with the last of them. */
typedef struct calve_slab calve_slab;
CALVE_MUST_USE calve_slab *calve_slab_new(size_t size);
/* Falls back on calve_malloc() if the slab is NULL or full. For one thread. */
CALVE_MUST_USE void *calve_slab_take(calve_slab *slab, size_t size);
/* No more will be taken. */
void calve_slab_close(calve_slab *slab);

/* `count` zeroed values. */
#define CALVE_NEW(type, count) ((type *)calve_calloc(count, sizeof(type)))

/* Counts memory that a library takes from malloc() on our behalf, until it is refunded. */
CALVE_MUST_USE calve_status calve_mem_charge(size_t bytes, calve_error *err);
void calve_mem_refund(size_t bytes);

void calve_mem_set_limit(size_t bytes); /* SIZE_MAX for none */
size_t calve_mem_limit(void);
size_t calve_mem_used(void);
/* What one structure that can spill may hold before it should. */
size_t calve_mem_share(void);
/* What one batch of rows should hold. */
size_t calve_mem_batch(void);

#endif
