/* exchange.c: see exchange.h. */
#include "ops/tasks/exchange.h"

#include "scan/plan.h"
#include "storage/spill.h"

enum { MOST_WAITING = 1 << 22 }; /* hashes or labels, before they are sent */

typedef CALVE_VEC(uint64_t) words;

static uint64_t bucket_of(uint64_t hash, calve_bucket_range buckets) {
    return (hash >> 32) * buckets.count >> 32;
}

static calve_status hash_source(words *out, const calve_join_terms *terms, const calve_column *rows,
                                calve_error *err) {
    calve_join_range unused = {0};
    out->count = 0;
    CALVE_TRY(CALVE_VEC_RESERVE(out, rows->length, err));
    out->count = rows->length;
    calve_status st = calve_join_hash_source(out->items, &unused, terms, rows, err);
    calve_join_range_free(&unused);
    return st;
}

calve_status calve_exchange_rows(calve_sender *sender, calve_bucket_range buckets,
                                 const calve_join_terms *terms, const calve_cargo *cargo, calve_error *err) {
    words hashes = {0};
    calve_labels labels = {0};
    calve_status st;
    CALVE_CHECK(hash_source(&hashes, terms, &cargo->rows, err));
    for (size_t i = 0; i < hashes.count; i++)
        if (hashes.items[i] != CALVE_JOIN_NO_HASH)
            CALVE_CHECK(CALVE_VEC_PUSH(&labels,
                                       (buckets.first + bucket_of(hashes.items[i], buckets)) << 32 | i, err));
    st = calve_send_labelled(sender, cargo, &labels, err);
done:
    CALVE_VEC_FREE(&hashes);
    CALVE_VEC_FREE(&labels);
    return st;
}

typedef struct {
    calve_sender *sender;
    calve_bucket_range buckets;
    uint64_t owner;
    const calve_join_terms *terms;
    words hashes, *waiting; /* of a batch, and for each bucket */
    size_t waiting_count;
} key_sender;

static calve_status flush_keys(key_sender *k, calve_error *err) {
    for (size_t b = 0; b < k->buckets.count; b++) {
        calve_bytes hashes = {(const uint8_t *)k->waiting[b].items, k->waiting[b].count * sizeof(uint64_t)};
        if (hashes.size) CALVE_TRY(calve_send_hashes(k->sender, k->buckets.first + b, k->owner, hashes, err));
        k->waiting[b].count = 0;
    }
    k->waiting_count = 0;
    return CALVE_OK;
}

static calve_status add_keys(void *context, calve_entry_reader *reader, calve_error *err) {
    key_sender *k = context;
    size_t length = reader->batch.length;
    CALVE_TRY(CALVE_VEC_RESERVE(&k->hashes, length, err));
    CALVE_TRY(calve_join_hash_target(k->hashes.items, k->terms, &reader->batch, err));
    for (size_t i = 0; i < length; i++) {
        uint64_t hash = k->hashes.items[i];
        if (hash != CALVE_JOIN_NO_HASH)
            CALVE_TRY(CALVE_VEC_PUSH(&k->waiting[bucket_of(hash, k->buckets)], hash, err));
    }
    k->waiting_count += length;
    return k->waiting_count < MOST_WAITING ? CALVE_OK : flush_keys(k, err);
}

static calve_status read_keys(key_sender *k, const calve_plan *plan, size_t index, calve_error *err) {
    calve_open_file file;
    calve_bitset rows = {0};
    calve_status st;
    CALVE_CHECK(calve_plan_open(&file, plan, index, err));
    CALVE_CHECK(calve_bitset_init(&rows, file.datafile->row_count, true, err));
    CALVE_CHECK(calve_matching_rows(&rows, &file, k->terms->target_only, err));
    calve_read_request request = {file.entry, file.datafile, k->terms->key_inputs, &rows};
    st = calve_read_each(plan->view.env, &request, add_keys, k, err);
done:
    calve_bitset_free(&rows);
    calve_plan_close(&file);
    return st;
}

calve_status calve_exchange_keys(calve_sender *sender, calve_bucket_range buckets, uint64_t owner,
                                 const calve_join_terms *terms, const calve_view *view,
                                 const calve_snapshot *snapshot, calve_error *err) {
    key_sender k = {sender, buckets, owner, terms, .waiting = CALVE_NEW(words, buckets.count)};
    calve_plan *plan = NULL;
    calve_status st;
    CALVE_TRY(calve_allocated(k.waiting, err));
    CALVE_CHECK(
        calve_plan_scan(&plan, view, snapshot, view->metadata->schema->type, terms->target_only, err));
    for (size_t i = 0; i < plan->file_count; i++) CALVE_CHECK(read_keys(&k, plan, i, err));
    st = flush_keys(&k, err);
done:
    calve_plan_free(plan);
    for (size_t b = 0; b < buckets.count; b++) CALVE_VEC_FREE(&k.waiting[b]);
    calve_free(k.waiting);
    CALVE_VEC_FREE(&k.hashes);
    return st;
}

typedef struct {
    calve_sender *sender;
    calve_parcels *parcels;
    const calve_join_terms *terms;
    const calve_env *env;
    calve_spill *of_rows, *of_hashes; /* parcels come in any order, and are needed in this one */
    calve_column parcel, hash_column;
    words hashes;
    calve_keyset *keys; /* the source's hashes */
    CALVE_VEC(uint32_t) numbers, last_owners;
    words claims; /* each key's number << 32 | a share that has it, in order */
    calve_cargo cargo;
    calve_labels labels;
} bucket;

/* Leaves in `numbers` that of each hash, or CALVE_NO_ROW. */
static calve_status look_up(bucket *b, calve_bytes hashes, bool adds, calve_error *err) {
    size_t count = hashes.size / sizeof(uint64_t);
    const calve_column *column = &b->hash_column;
    calve_column_clear(&b->hash_column);
    CALVE_TRY(calve_buf_append(&b->hash_column.values, hashes.data, hashes.size, err));
    CALVE_TRY(calve_column_extend(&b->hash_column, NULL, count, err));
    CALVE_TRY(CALVE_VEC_RESERVE(&b->numbers, count, err));
    return adds ? calve_keyset_add(b->numbers.items, b->keys, &column, err)
                : calve_keyset_find(b->numbers.items, b->keys, &column, err);
}

static calve_status look_up_rows(bucket *b, const calve_column *rows, calve_error *err) {
    CALVE_TRY(hash_source(&b->hashes, b->terms, rows, err));
    return look_up(b, (calve_bytes){(const uint8_t *)b->hashes.items, rows->length * sizeof(uint64_t)}, true,
                   err);
}

static calve_status receive_all(bucket *b, calve_error *err) {
    for (calve_bytes parcel;;) {
        CALVE_TRY(calve_env_check(b->env, err));
        CALVE_TRY(calve_parcels_next(&parcel, b->parcels, err));
        if (!parcel.data) return CALVE_OK;
        bool has_rows = !b->parcels->hashes.data;
        if (has_rows) CALVE_TRY(look_up_rows(b, &b->parcels->cargo.rows, err));
        calve_value value = calve_value_bytes(parcel);
        calve_column_clear(&b->parcel);
        CALVE_TRY(calve_column_append_value(&b->parcel, &value, 1, err));
        CALVE_TRY(calve_spill_write(NULL, has_rows ? b->of_rows : b->of_hashes, &b->parcel, err));
    }
}

static calve_status replay(bucket *b, calve_spill *spill, calve_status (*take)(bucket *, calve_error *),
                           calve_error *err) {
    for (uint64_t position = 0; position < calve_spill_size(spill);) {
        CALVE_TRY(calve_env_check(b->env, err));
        CALVE_TRY(calve_spill_read(&b->parcel, spill, &position, err));
        CALVE_TRY(calve_parcels_unpack(b->parcels, calve_column_get(&b->parcel, 0).bytes, err));
        CALVE_TRY(take(b, err));
    }
    return CALVE_OK;
}

/* A key that fills a share is claimed once for each parcel, at most. */
static calve_status claim(bucket *b, calve_error *err) {
    const calve_parcels *p = b->parcels;
    CALVE_TRY(look_up(b, p->hashes, false, err));
    for (size_t i = 0; i < b->hash_column.length; i++) {
        uint32_t key = b->numbers.items[i];
        if (key == CALVE_NO_ROW || b->last_owners.items[key] == p->owner) continue;
        b->last_owners.items[key] = (uint32_t)p->owner;
        CALVE_TRY(CALVE_VEC_PUSH(&b->claims, (uint64_t)key << 32 | p->owner, err));
    }
    return CALVE_OK;
}

static size_t first_claim(const words *claims, uint64_t key) {
    size_t low = 0;
    for (size_t high = claims->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (claims->items[middle] >> 32 < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static calve_status forward(bucket *b, calve_error *err) {
    const uint64_t *claims = b->claims.items;
    if (!b->cargo.rows.length) return CALVE_OK;
    CALVE_TRY(calve_cargo_seal(&b->cargo, err));
    CALVE_TRY(look_up_rows(b, &b->cargo.rows, err));
    for (size_t row = 0; row < b->cargo.rows.length; row++) {
        uint64_t key = b->numbers.items[row];
        for (size_t i = first_claim(&b->claims, key); i < b->claims.count && claims[i] >> 32 == key; i++)
            if (!i || claims[i] != claims[i - 1])
                CALVE_TRY(CALVE_VEC_PUSH(&b->labels, claims[i] << 32 | row, err));
        if (b->labels.count >= MOST_WAITING)
            CALVE_TRY(calve_send_labelled(b->sender, &b->cargo, &b->labels, err));
    }
    CALVE_TRY(calve_send_labelled(b->sender, &b->cargo, &b->labels, err));
    calve_cargo_clear(&b->cargo);
    return CALVE_OK;
}

static calve_status load(bucket *b, calve_error *err) {
    const calve_cargo *came = &b->parcels->cargo;
    CALVE_TRY(calve_column_append_range(&b->cargo.rows, &came->rows, 0, came->rows.length, err));
    for (size_t i = 0; i < came->ids.count; i++)
        CALVE_TRY(CALVE_VEC_PUSH(&b->cargo.ids, came->ids.items[i], err));
    return calve_cargo_is_full(&b->cargo) ? forward(b, err) : CALVE_OK;
}

static calve_status match(bucket *b, calve_error *err) {
    const calve_type *hash_type = calve_type_of(CALVE_LONG);
    CALVE_TRY(calve_spill_open(&b->of_rows, b->env, err));
    CALVE_TRY(calve_spill_open(&b->of_hashes, b->env, err));
    CALVE_TRY(calve_column_init(&b->parcel, calve_type_of(CALVE_BINARY), err));
    CALVE_TRY(calve_column_init(&b->hash_column, hash_type, err));
    CALVE_TRY(calve_column_init(&b->cargo.rows, b->parcels->rows.schema, err));
    CALVE_TRY(calve_keyset_new(&b->keys, &b->hash_column.type, 1, err));
    CALVE_TRY(receive_all(b, err));
    while (b->last_owners.count < calve_keyset_count(b->keys))
        CALVE_TRY(CALVE_VEC_PUSH(&b->last_owners, UINT32_MAX, err));
    CALVE_TRY(replay(b, b->of_hashes, claim, err));
    CALVE_VEC_SORT(&b->claims, calve_compare_words);
    CALVE_TRY(replay(b, b->of_rows, load, err));
    return forward(b, err);
}

calve_status calve_exchange_match(calve_sender *sender, calve_parcels *parcels, const calve_join_terms *terms,
                                  const calve_env *env, calve_error *err) {
    bucket b = {sender, parcels, terms, env};
    calve_status st = match(&b, err);
    calve_spill_close(b.of_rows);
    calve_spill_close(b.of_hashes);
    calve_keyset_free(b.keys);
    calve_column_free(&b.parcel);
    calve_column_free(&b.hash_column);
    calve_cargo_free(&b.cargo);
    CALVE_VEC_FREE(&b.hashes);
    CALVE_VEC_FREE(&b.numbers);
    CALVE_VEC_FREE(&b.last_owners);
    CALVE_VEC_FREE(&b.claims);
    CALVE_VEC_FREE(&b.labels);
    return st;
}
