/* mem.c: malloc with a size prefix, so that freeing knows what to give back to the count. */
#include "base/mem.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/fault.h"

typedef struct {
    _Alignas(16) size_t size;
    calve_slab *slab; /* that it was taken from, or NULL */
} prefix;

struct calve_slab {
    atomic_size_t holders;
    size_t size, taken;
    prefix blocks[];
};

enum { HUGE_PAGE = 2 << 20 };

static atomic_size_t used, limit = SIZE_MAX;

static void release(size_t size) {
    atomic_fetch_sub_explicit(&used, size, memory_order_relaxed);
}

static bool claim(size_t size) {
    if (size > SIZE_MAX / 4 || calve_fault("alloc")) return false;
    if (atomic_fetch_add_explicit(&used, size, memory_order_relaxed) + size <= calve_mem_limit()) return true;
    release(size);
    return false;
}

/* Faulting in small pages, and missing them in the TLB, costs as much as decoding what goes in them. */
static void prefer_huge_pages(uint8_t *block, size_t size) {
#ifdef MADV_HUGEPAGE
    size_t before = (0 - (uintptr_t)block) % HUGE_PAGE;
    if (size >= 2 * HUGE_PAGE)
        madvise(block + before, (size - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
#else
    (void)block, (void)size;
#endif
}

static void *adopt(prefix *block, size_t size, size_t claimed) {
    if (!block) {
        release(claimed);
        return NULL;
    }
    *block = (prefix){size};
    return block + 1;
}

void *calve_malloc(size_t size) {
    return claim(size) ? adopt(malloc(sizeof(prefix) + size), size, size) : NULL;
}

void *calve_calloc(size_t count, size_t size) {
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || !claim(total)) return NULL;
    return adopt(calloc(1, sizeof(prefix) + total), total, total);
}

void *calve_calloc_table(size_t count, size_t size) {
    size_t total;
    void *block = __builtin_mul_overflow(count, size, &total) ? NULL : calve_malloc(total);
    return block ? memset(block, 0, total) : NULL;
}

static void *move_out(void *block, size_t size) {
    void *moved = calve_malloc(size);
    if (!moved) return NULL;
    memcpy(moved, block, CALVE_MIN(size, ((prefix *)block - 1)->size));
    calve_free(block);
    return moved;
}

void *calve_realloc(void *block, size_t size) {
    if (!block) return calve_malloc(size);
    prefix *old = (prefix *)block - 1;
    if (old->slab) return move_out(block, size);
    size_t before = old->size, growth = size > before ? size - before : 0;
    if (!claim(growth)) return NULL;
    void *moved = adopt(realloc(old, sizeof(prefix) + size), size, growth);
    if (moved && size < before) release(before - size);
    return moved;
}

void calve_free(void *block) {
    if (!block) return;
    prefix *start = (prefix *)block - 1;
    if (start->slab) {
        calve_slab_close(start->slab);
        return;
    }
    release(start->size);
    free(start);
}

calve_slab *calve_slab_new(size_t size) {
    calve_slab *slab = calve_malloc(sizeof *slab + size);
    if (!slab) return NULL;
    prefer_huge_pages((uint8_t *)slab, size);
    *slab = (calve_slab){1, size / sizeof(prefix)};
    return slab;
}

void *calve_slab_take(calve_slab *slab, size_t size) {
    size_t units = size / sizeof(prefix) + 2;
    if (!slab || units > slab->size - slab->taken) return calve_malloc(size);
    prefix *block = &slab->blocks[slab->taken];
    *block = (prefix){size, slab};
    slab->taken += units;
    slab->holders++;
    return block + 1;
}

void calve_slab_close(calve_slab *slab) {
    if (slab && --slab->holders == 0) calve_free(slab);
}

char *calve_strdup(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = calve_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

char *calve_format(const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = length < 0 ? NULL : calve_malloc((size_t)length + 1);
    if (!text) return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}

calve_status calve_mem_charge(size_t bytes, calve_error *err) {
    return claim(bytes) ? CALVE_OK : calve_error_nomem(err);
}

void calve_mem_refund(size_t bytes) {
    release(bytes);
}

void calve_mem_set_limit(size_t bytes) {
    atomic_store(&limit, bytes);
}
size_t calve_mem_limit(void) {
    return atomic_load_explicit(&limit, memory_order_relaxed);
}
size_t calve_mem_used(void) {
    return atomic_load_explicit(&used, memory_order_relaxed);
}

/* A statement may hold a join, a delete index and a sort at once, beside its readers and writers. */
size_t calve_mem_share(void) {
    return calve_mem_limit() / 5;
}

/* Each thread has a batch at every step between a reader and a writer. */
size_t calve_mem_batch(void) {
    enum { SMALLEST = 64 << 10, LARGEST = 256 << 20 };
    return CALVE_MAX(CALVE_MIN(calve_mem_limit() / 128, (size_t)LARGEST), (size_t)SMALLEST);
}
