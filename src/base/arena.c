/* arena.c: bump allocation from blocks that double. Under ASan the gaps are poisoned, so overruns show. */
#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/mem.h"

#ifndef __has_feature /* clang's way to say what GCC says with a macro */
#define __has_feature(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
enum { GAP = 8 };
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
enum { GAP = 0 };
#endif

enum { SMALLEST_BLOCK = 1024, LARGEST_BLOCK = 1 << 20 };

typedef struct calve_arena_block {
    struct calve_arena_block *next;
    size_t used, capacity;
    _Alignas(16) uint8_t bytes[];
} block;

typedef struct calve_arena_cleanup {
    struct calve_arena_cleanup *next;
    void *object;
    void (*release)(void *object);
} cleanup;

static block *add_block(calve_arena *arena, size_t size) {
    size_t usual = CALVE_MIN(CALVE_MAX(arena->size / 2, (size_t)SMALLEST_BLOCK), (size_t)LARGEST_BLOCK);
    size_t capacity = CALVE_MAX(size, usual);
    block *fresh = calve_malloc(sizeof *fresh + capacity);
    if (!fresh) return NULL;
    /* An outsized value takes a block of its own, and the current one stays in use. */
    block **link = size > usual && arena->blocks ? &arena->blocks->next : &arena->blocks;
    *fresh = (block){.next = *link, .capacity = capacity};
    *link = fresh;
    arena->size += capacity;
    ASAN_POISON_MEMORY_REGION(fresh->bytes, capacity);
    return fresh;
}

static void *take(calve_arena *arena, size_t size, size_t alignment) {
    if (size > SIZE_MAX / 4) return NULL;
    if (GAP) alignment = 16;
    block *from = arena->blocks;
    size_t start = from ? (from->used + GAP + alignment - 1) & ~(alignment - 1) : 0;
    if (!from || start + size > from->capacity) {
        if (!(from = add_block(arena, size))) return NULL;
        start = 0;
    }
    from->used = start + size;
    ASAN_UNPOISON_MEMORY_REGION(from->bytes + start, size);
    return from->bytes + start;
}

void *calve_arena_alloc(calve_arena *arena, size_t count, size_t size) {
    size_t total;
    void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : take(arena, total, 16);
    return memory ? memset(memory, 0, total) : NULL;
}

void *calve_arena_copy(calve_arena *arena, const void *data, size_t size) {
    void *copy = take(arena, size, 16);
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *calve_arena_text(calve_arena *arena, calve_bytes text) {
    char *copy = take(arena, text.size + 1, 1);
    if (!copy) return NULL;
    if (text.size) memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    return copy;
}

char *calve_arena_strdup(calve_arena *arena, const char *text) {
    return calve_arena_text(arena, calve_bytes_of(text));
}

char *calve_arena_printf(calve_arena *arena, const char *format, ...) {
    va_list args;
    va_start(args, format);
    int length = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = length < 0 ? NULL : take(arena, (size_t)length + 1, 1);
    if (!text) return NULL;
    va_start(args, format);
    vsnprintf(text, (size_t)length + 1, format, args);
    va_end(args);
    return text;
}

calve_status calve_arena_own(calve_arena *arena, void *object, void (*release)(void *object),
                             calve_error *err) {
    cleanup *entry = CALVE_ARENA_NEW(arena, cleanup, 1);
    if (!entry) {
        release(object);
        return calve_error_nomem(err);
    }
    *entry = (cleanup){arena->cleanups, object, release};
    arena->cleanups = entry;
    return CALVE_OK;
}

void calve_arena_absorb(calve_arena *arena, calve_arena *from) {
    block **last_block = &from->blocks;
    while (*last_block) last_block = &(*last_block)->next;
    *last_block = arena->blocks;
    cleanup **last_cleanup = &from->cleanups;
    while (*last_cleanup) last_cleanup = &(*last_cleanup)->next;
    *last_cleanup = arena->cleanups;
    *arena = (calve_arena){from->blocks, from->cleanups, arena->size + from->size};
    *from = (calve_arena){0};
}

void calve_arena_free(calve_arena *arena) {
    calve_arena held = *arena; /* the arena may live inside one of its own blocks */
    *arena = (calve_arena){0};
    for (cleanup *entry = held.cleanups; entry; entry = entry->next) entry->release(entry->object);
    while (held.blocks) {
        block *next = held.blocks->next;
        ASAN_UNPOISON_MEMORY_REGION(held.blocks->bytes, held.blocks->capacity);
        calve_free(held.blocks);
        held.blocks = next;
    }
}
