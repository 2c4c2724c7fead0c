/* known.c: see known.h. Once it is full, further schemas are parsed for each file. */
#include "format/avro/known.h"

#include <pthread.h>

#include "base/map.h"

enum { MAX_KEPT_BYTES = 1 << 20 };

struct calve_avro_known {
    pthread_mutex_t lock;
    calve_arena arena;
    calve_map roots;
};

static void release(void *object) {
    calve_avro_known *known = object;
    pthread_mutex_destroy(&known->lock);
    calve_map_free(&known->roots);
    calve_arena_free(&known->arena);
}

calve_status calve_avro_known_new(calve_avro_known **out, calve_arena *arena, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_ARENA_NEW(arena, calve_avro_known, 1), err));
    **out = (calve_avro_known){.lock = PTHREAD_MUTEX_INITIALIZER};
    return calve_arena_own(arena, *out, release, err);
}

/* Leaves `*out` NULL if there is no room. */
static calve_status find_or_add(calve_avro_node **out, calve_avro_known *known, calve_bytes json,
                                calve_error *err) {
    *out = calve_map_get(&known->roots, json);
    if (*out || known->arena.size + known->roots.keys.size + json.size > MAX_KEPT_BYTES) return CALVE_OK;
    CALVE_TRY(calve_avro_schema_parse(out, &known->arena, json, err));
    return calve_map_put(&known->roots, json, *out, err);
}

calve_status calve_avro_known_parse(calve_avro_node **out, calve_avro_known *known, calve_arena *arena,
                                    calve_bytes json, calve_error *err) {
    if (known) {
        pthread_mutex_lock(&known->lock);
        calve_status st = find_or_add(out, known, json, err);
        pthread_mutex_unlock(&known->lock);
        if (st != CALVE_OK || *out) return st;
    }
    return calve_avro_schema_parse(out, arena, json, err);
}
