/* arena.h: memory that shares a lifetime and is freed in one step. One thread allocates at a time. */
#ifndef CALVE_BASE_ARENA_H
#define CALVE_BASE_ARENA_H

#include "base/buf.h"

typedef struct calve_arena {
    struct calve_arena_block *blocks;
    struct calve_arena_cleanup *cleanups;
    size_t size; /* bytes held */
} calve_arena;

/* Zeroed and aligned to 16. Each of these returns NULL when memory runs out, and never for a size of 0. */
CALVE_MUST_USE void *calve_arena_alloc(calve_arena *arena, size_t count, size_t size);
#define CALVE_ARENA_NEW(arena, type, count) ((type *)calve_arena_alloc(arena, count, sizeof(type)))
CALVE_MUST_USE void *calve_arena_copy(calve_arena *arena, const void *data, size_t size);
CALVE_MUST_USE char *calve_arena_text(calve_arena *arena, calve_bytes text); /* adds a NUL; not aligned */
CALVE_MUST_USE char *calve_arena_strdup(calve_arena *arena, const char *text);
CALVE_MUST_USE CALVE_PRINTF(2, 3) char *calve_arena_printf(calve_arena *arena, const char *format, ...);

/* Has `release(object)` run when the arena is freed, newest first. On failure it runs at once. */
CALVE_MUST_USE calve_status calve_arena_own(calve_arena *arena, void *object, void (*release)(void *object),
                                            calve_error *err);
/* Hands everything in `from` to `arena`. No pointer moves. */
void calve_arena_absorb(calve_arena *arena, calve_arena *from);
void calve_arena_free(calve_arena *arena);

#endif
