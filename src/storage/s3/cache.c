/* cache.c: an object is a sorted list of blocks that do not overlap, each of them one request.
 *
 *     planned  --room in the budget-->  ahead  --first read-->  used  --room needed-->  gone
 *
 * A planned block holds no memory. Blocks that are ahead take at most half of the budget and are not evicted,
 * so a hint for a whole file becomes a window that slides. A read never depends on the cache: where no block
 * serves it, or a block's request failed, it makes its own request straight into the caller's memory. */
#include "storage/s3/cache.h"

#include <stdio.h>

#include "base/vec.h"

enum {
    MAX_BLOCK_BYTES = 4 << 20,
    LEAST_BLOCK_BYTES = 64 << 10,
    MAX_GAP_BYTES = 256 << 10,  /* cheaper to fetch than to make another request */
    OVERSHOOT_BYTES = 32 << 10, /* a reader of pages takes in the next one's header too */
    MAX_STRIDE_BYTES = 1 << 20, /* a miss this close after the last one counts as sequential */
};

typedef struct block {
    calve_job job;
    calve_s3_object *object;
    calve_range range;
    uint8_t *data;         /* NULL while planned */
    uint64_t streak_bytes; /* how much the miss that planned it read ahead; 0 for a hint */
    bool is_ahead, is_good;
    size_t readers;
    TAILQ_ENTRY(block) by_age;
} block;

struct calve_s3_object {
    calve_s3_cache *cache;
    char *path, *etag;
    uint64_t size, end;
    size_t holders;
    CALVE_VEC(block *) blocks;
    TAILQ_ENTRY(calve_s3_object) link;
};

struct calve_s3_cache {
    calve_s3 *s3;
    pthread_mutex_t lock; /* over everything here but a block's `data` and `is_good`, which its job fills */
    TAILQ_HEAD(, calve_s3_object) objects;
    TAILQ_HEAD(, block) blocks; /* those with memory, least recently used first */
    size_t bytes, ahead_bytes;
};

static uint64_t end_of(calve_range range) {
    return range.offset + range.size;
}

calve_status calve_s3_content_range(calve_range *out, uint64_t *size, const calve_http_response *response,
                                    calve_error *err) {
    const char *header = calve_http_header(response, "content-range");
    char first[20], last[20], total[20];
    int64_t from, to, whole;
    if (response->status != 206 || !header ||
        sscanf(header, "bytes %19[0-9]-%19[0-9]/%19[0-9]", first, last, total) != 3 ||
        !calve_parse_int(&from, first) || !calve_parse_int(&to, last) || !calve_parse_int(&whole, total) ||
        from > to || to >= whole)
        return calve_error_set(err, CALVE_IO, "the store did not answer with a range");
    *out = (calve_range){(uint64_t)from, (uint64_t)(to - from) + 1};
    *size = (uint64_t)whole;
    return CALVE_OK;
}

static calve_status fetch(const calve_s3_object *object, uint8_t *to, calve_range range,
                          const atomic_bool *unwanted, calve_error *err) {
    calve_s3 *s3 = object->cache->s3;
    calve_s3_call call = {object->path, {"GET", .into = to, .into_size = range.size, .unwanted = unwanted}};
    char text[64];
    snprintf(text, sizeof text, "bytes=%" PRIu64 "-%" PRIu64, range.offset, end_of(range) - 1);
    calve_range given = {0};
    uint64_t size = 0;
    calve_status st;
    CALVE_CHECK(calve_props_set(&call.request.headers, &call.arena, "range", text, err));
    CALVE_CHECK(calve_s3_add_headers(&call, &s3->options.key_headers, err));
    CALVE_CHECK(calve_s3_send(&call, s3, err));
    CALVE_CHECK(calve_s3_content_range(&given, &size, &call.response, err));
    const char *etag = calve_http_header(&call.response, "etag");
    if (size != object->size || strcmp(etag ? etag : "", object->etag) != 0)
        st = calve_error_set(err, CALVE_IO, "it was replaced while it was being read");
    else if (given.offset != range.offset)
        st = calve_error_set(err, CALVE_IO, "the store answered with another range");
done:
    calve_s3_call_free(&call);
    return calve_error_wrap(err, st, "cannot read %s", object->path);
}

static void fetch_block(calve_job *job) {
    block *b = (block *)job;
    calve_error ignored;
    b->is_good = fetch(b->object, b->data, b->range, &job->unwanted, &ignored) == CALVE_OK;
}

/* The place of the first block that ends after `offset`. */
static size_t place_of(const calve_s3_object *object, uint64_t offset) {
    size_t low = 0, high = object->blocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (end_of(object->blocks.items[middle]->range) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void mark_used(block *b) {
    if (b->is_ahead) b->object->cache->ahead_bytes -= b->range.size;
    b->is_ahead = false;
}

static void drop_block(block *b) {
    calve_s3_object *object = b->object;
    calve_s3_cache *cache = object->cache;
    if (b->data) {
        calve_job_stop(cache->s3->crew, &b->job);
        mark_used(b);
        TAILQ_REMOVE(&cache->blocks, b, by_age);
        cache->bytes -= b->range.size;
    }
    size_t place = place_of(object, b->range.offset);
    block **slot = object->blocks.items + place;
    memmove((void *)slot, (void *)(slot + 1), (--object->blocks.count - place) * sizeof *slot);
    calve_free(b->data);
    calve_free(b);
}

static void free_object(calve_s3_object *object) {
    CALVE_VEC_FREE(&object->blocks);
    calve_free(object->path);
    calve_free(object->etag);
    calve_free(object);
}

static void drop_object_if_empty(calve_s3_object *object) {
    if (object->holders || object->blocks.count) return;
    TAILQ_REMOVE(&object->cache->objects, object, link);
    free_object(object);
}

static bool make_room(calve_s3_cache *cache, size_t bytes) {
    size_t budget = calve_s3_budget();
    for (block *b = TAILQ_FIRST(&cache->blocks), *next; b && cache->bytes + bytes > budget; b = next) {
        next = TAILQ_NEXT(b, by_age);
        if (b->is_ahead || b->readers || !calve_job_is_idle(cache->s3->crew, &b->job)) continue;
        calve_s3_object *object = b->object;
        drop_block(b);
        drop_object_if_empty(object);
    }
    return cache->bytes + bytes <= budget;
}

static bool start_block(block *b) {
    calve_s3_cache *cache = b->object->cache;
    if (!make_room(cache, b->range.size) || !(b->data = calve_malloc(b->range.size))) return false;
    b->is_ahead = true;
    cache->bytes += b->range.size;
    cache->ahead_bytes += b->range.size;
    TAILQ_INSERT_TAIL(&cache->blocks, b, by_age);
    calve_job_start(cache->s3->crew, &b->job);
    return true;
}

/* Starts the planned blocks from `offset` on, as far as the budget goes. */
static void slide(calve_s3_object *object, uint64_t offset) {
    for (size_t place; (place = place_of(object, offset)) < object->blocks.count;) {
        block *b = object->blocks.items[place];
        offset = end_of(b->range);
        if (b->data) continue;
        if (object->cache->ahead_bytes + b->range.size > calve_s3_budget() / 2 || !start_block(b)) return;
    }
}

static uint64_t block_bytes(void) {
    return CALVE_MAX(CALVE_MIN(calve_s3_budget() / 32, (size_t)MAX_BLOCK_BYTES), (size_t)LEAST_BLOCK_BYTES);
}

/* Plans blocks for the parts of [offset, end) that have none. It is only a hint, so it may give up. */
static void plan(calve_s3_object *object, uint64_t offset, uint64_t end, uint64_t streak_bytes) {
    calve_error ignored;
    for (end = CALVE_MIN(end, object->end); offset < end;) {
        size_t place = place_of(object, offset);
        const block *next = place < object->blocks.count ? object->blocks.items[place] : NULL;
        if (next && next->range.offset <= offset) {
            offset = end_of(next->range);
            continue;
        }
        uint64_t gap = (next ? CALVE_MIN(end, next->range.offset) : end) - offset;
        uint64_t pieces = (gap - 1) / block_bytes() + 1;
        block *b = CALVE_VEC_RESERVE(&object->blocks, 1, &ignored) == CALVE_OK ? CALVE_NEW(block, 1) : NULL;
        if (!b) return;
        *b = (block){{fetch_block}, object, {offset, gap / pieces}, .streak_bytes = streak_bytes};
        block **slot = object->blocks.items + place;
        memmove((void *)(slot + 1), (void *)slot, (object->blocks.count++ - place) * sizeof *slot);
        *slot = b;
        offset = end_of(b->range);
    }
}

static int by_offset(const void *a, const void *b) {
    const calve_range *x = a, *y = b;
    return (x->offset > y->offset) - (x->offset < y->offset);
}

void calve_s3_object_prefetch(calve_s3_object *object, const calve_range *ranges, size_t count) {
    calve_range *sorted = CALVE_NEW(calve_range, count);
    if (!sorted) return;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) /* they come from a file, which may be corrupt */
        if (ranges[i].size && ranges[i].offset < object->end)
            sorted[kept++] =
                (calve_range){ranges[i].offset, CALVE_MIN(ranges[i].size, object->end - ranges[i].offset)};
    qsort(sorted, kept, sizeof *sorted, by_offset);
    pthread_mutex_lock(&object->cache->lock);
    for (size_t i = 0; i < kept;) {
        uint64_t offset = sorted[i].offset, end = offset;
        for (; i < kept && sorted[i].offset <= end + MAX_GAP_BYTES; i++)
            end = CALVE_MAX(end, end_of(sorted[i]));
        plan(object, offset, end + OVERSHOOT_BYTES, 0);
    }
    if (kept) slide(object, sorted[0].offset);
    pthread_mutex_unlock(&object->cache->lock);
    calve_free(sorted);
}

/* Small reads that move forward, as a walk over Avro's blocks does, fetch twice as much each time. The streak
 * is kept in the block before, so that several walks over one object do not disturb each other. */
static void plan_for_miss(calve_s3_object *object, calve_range range) {
    size_t place = place_of(object, range.offset);
    const block *before = place ? object->blocks.items[place - 1] : NULL;
    bool follows = before && range.offset - end_of(before->range) <= MAX_STRIDE_BYTES;
    uint64_t bytes = follows ? CALVE_MIN(2 * before->streak_bytes, 4 * block_bytes()) : 0;
    bytes = CALVE_MAX(CALVE_MAX(bytes, range.size), (uint64_t)LEAST_BLOCK_BYTES);
    plan(object, range.offset, range.offset + bytes, bytes);
}

static block *block_at(const calve_s3_object *object, uint64_t offset) {
    size_t place = place_of(object, offset);
    block *b = place < object->blocks.count ? object->blocks.items[place] : NULL;
    return b && b->range.offset <= offset ? b : NULL;
}

/* The block that will hold the start of `range`, kept from eviction, or NULL. */
static block *pin_block(calve_s3_object *object, calve_range range) {
    calve_s3_cache *cache = object->cache;
    pthread_mutex_lock(&cache->lock);
    if (!block_at(object, range.offset)) plan_for_miss(object, range);
    block *b = block_at(object, range.offset);
    if (b && !b->data && !start_block(b)) b = NULL;
    if (b) {
        bool was_ahead = b->is_ahead;
        b->readers++;
        mark_used(b);
        TAILQ_REMOVE(&cache->blocks, b, by_age);
        TAILQ_INSERT_TAIL(&cache->blocks, b, by_age);
        if (was_ahead) slide(object, end_of(b->range));
    }
    pthread_mutex_unlock(&cache->lock);
    return b;
}

calve_status calve_s3_object_read(calve_s3_object *object, uint8_t *to, calve_range range, calve_error *err) {
    calve_s3_cache *cache = object->cache;
    for (block *b; range.size && (b = pin_block(object, range));) {
        calve_job_wait(cache->s3->crew, &b->job);
        uint64_t size = b->is_good ? CALVE_MIN(end_of(range), end_of(b->range)) - range.offset : 0;
        memcpy(to, b->data + (range.offset - b->range.offset), size);
        pthread_mutex_lock(&cache->lock);
        if (!--b->readers && !size) drop_block(b);
        pthread_mutex_unlock(&cache->lock);
        if (!size) break;
        to += size;
        range = (calve_range){range.offset + size, range.size - size};
    }
    return range.size ? fetch(object, to, range, NULL, err) : CALVE_OK;
}

static calve_status find_object(calve_s3_object **out, calve_s3_cache *cache, const char *path,
                                const char *etag, uint64_t size, uint64_t end, calve_error *err) {
    TAILQ_FOREACH(*out, &cache->objects, link) {
        if (etag[0] && (*out)->size == size && (*out)->end == end && strcmp((*out)->etag, etag) == 0 &&
            strcmp((*out)->path, path) == 0)
            return CALVE_OK;
    }
    calve_s3_object *object = CALVE_NEW(calve_s3_object, 1);
    CALVE_TRY(calve_allocated(object, err));
    *object = (calve_s3_object){cache, calve_strdup(path), calve_strdup(etag), size, end};
    if (!object->path || !object->etag) {
        free_object(object);
        return calve_error_nomem(err);
    }
    TAILQ_INSERT_HEAD(&cache->objects, object, link);
    *out = object;
    return CALVE_OK;
}

calve_status calve_s3_object_hold(calve_s3_object **out, calve_s3_cache *cache, const char *path,
                                  const char *etag, uint64_t size, uint64_t end, calve_error *err) {
    pthread_mutex_lock(&cache->lock);
    calve_status st = find_object(out, cache, path, etag, size, end, err);
    if (*out) (*out)->holders++;
    pthread_mutex_unlock(&cache->lock);
    return st;
}

void calve_s3_object_release(calve_s3_object *object) {
    if (!object) return;
    calve_s3_cache *cache = object->cache;
    pthread_mutex_lock(&cache->lock);
    /* What is on its way is left to arrive, since stopping it would cost its connection. */
    if (!--object->holders)
        for (size_t i = object->blocks.count; i--;) {
            block *b = object->blocks.items[i];
            mark_used(b);
            if (!b->data) drop_block(b);
        }
    drop_object_if_empty(object);
    pthread_mutex_unlock(&cache->lock);
}

calve_status calve_s3_cache_new(calve_s3_cache **out, calve_s3 *s3, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_s3_cache, 1), err));
    **out = (calve_s3_cache){s3, PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&(*out)->objects);
    TAILQ_INIT(&(*out)->blocks);
    return CALVE_OK;
}

void calve_s3_cache_free(calve_s3_cache *cache) {
    if (!cache) return;
    block *b;
    TAILQ_FOREACH(b, &cache->blocks, by_age) b->job.unwanted = true;
    while ((b = TAILQ_FIRST(&cache->blocks))) {
        calve_s3_object *object = b->object;
        drop_block(b);
        drop_object_if_empty(object);
    }
    assert(TAILQ_EMPTY(&cache->objects));
    pthread_mutex_destroy(&cache->lock);
    calve_free(cache);
}
