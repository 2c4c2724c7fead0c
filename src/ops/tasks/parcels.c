/* parcels.c: see parcels.h. */
#include "ops/tasks/parcels.h"

#include "base/hash.h"
#include "verify/tally.h"

enum { FULL_BYTES = 16 << 20, FULL_ROWS = 1 << 20 };

int calve_compare_words(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

bool calve_cargo_is_full(const calve_cargo *cargo) {
    return cargo->rows.length >= FULL_ROWS || calve_column_size(&cargo->rows) >= FULL_BYTES;
}

static uint64_t *digests_of(const calve_cargo *cargo) {
    return (uint64_t *)(void *)cargo->digests.data;
}

calve_status calve_cargo_seal(calve_cargo *cargo, calve_error *err) {
    CALVE_TRY(calve_row_hashes(&cargo->digests, &cargo->rows, err));
    uint64_t *digests = digests_of(cargo);
    for (size_t i = 0; i < cargo->ids.count; i++)
        digests[i] = calve_hash_word(digests[i] + cargo->ids.items[i]);
    return CALVE_OK;
}

void calve_cargo_clear(calve_cargo *cargo) {
    calve_column_clear(&cargo->rows);
    cargo->ids.count = 0;
}

void calve_cargo_free(calve_cargo *cargo) {
    calve_column_free(&cargo->rows);
    CALVE_VEC_FREE(&cargo->ids);
    calve_buf_free(&cargo->digests);
}

static uint64_t sum_of_hashes(calve_bytes hashes, uint64_t owner) {
    uint64_t sum = 0;
    for (size_t at = 0; at < hashes.size; at += sizeof(uint64_t))
        sum += calve_hash_word(calve_load_le64(hashes.data + at) + owner);
    return sum;
}

static calve_status dispatch(calve_sender *s, uint64_t address, uint64_t sum, calve_error *err) {
    while (s->sums.count <= address) CALVE_TRY(CALVE_VEC_PUSH(&s->sums, 0, err));
    s->sums.items[address] += sum;
    calve_message_end(&s->parcel);
    CALVE_TRY(calve_packed(&s->parcel, err));
    return s->post->send(s->post->self, address, calve_buf_view(&s->parcel.buf), err);
}

calve_status calve_send_rows(calve_sender *s, uint64_t address, const calve_cargo *cargo,
                             const uint32_t *rows, size_t count, calve_error *err) {
    if (!s->picked.type) CALVE_TRY(calve_column_init(&s->picked, cargo->rows.type, err));
    calve_column_clear(&s->picked);
    if (rows) CALVE_TRY(calve_column_append_taken(&s->picked, &cargo->rows, rows, count, err));
    calve_message_begin(&s->parcel, "parcel");
    calve_pack_bytes(&s->parcel, (calve_bytes){0});
    CALVE_TRY(calve_pack_column(&s->parcel, rows ? &s->picked : &cargo->rows, err));
    uint64_t sum = 0, last = 0;
    for (size_t i = 0; i < count; i++) {
        size_t row = rows ? rows[i] : i;
        calve_pack_int(&s->parcel, (int64_t)(cargo->ids.items[row] - last));
        last = cargo->ids.items[row];
        sum += digests_of(cargo)[row];
    }
    return dispatch(s, address, sum, err);
}

calve_status calve_send_labelled(calve_sender *s, const calve_cargo *cargo, calve_labels *labels,
                                 calve_error *err) {
    CALVE_VEC(uint32_t) rows = {0};
    calve_status st = CALVE_OK;
    CALVE_VEC_SORT(labels, calve_compare_words);
    for (size_t i = 0; i < labels->count; i++) {
        uint64_t address = labels->items[i] >> 32;
        CALVE_CHECK(CALVE_VEC_PUSH(&rows, (uint32_t)labels->items[i], err));
        if (i + 1 < labels->count && labels->items[i + 1] >> 32 == address) continue;
        CALVE_CHECK(calve_send_rows(s, address, cargo, rows.items, rows.count, err));
        rows.count = 0;
    }
done:
    labels->count = 0;
    CALVE_VEC_FREE(&rows);
    return st;
}

calve_status calve_send_hashes(calve_sender *s, uint64_t address, uint64_t owner, calve_bytes hashes,
                               calve_error *err) {
    calve_message_begin(&s->parcel, "parcel");
    calve_pack_bytes(&s->parcel, hashes);
    calve_pack_int(&s->parcel, (int64_t)owner);
    return dispatch(s, address, sum_of_hashes(hashes, owner), err);
}

void calve_sender_pack(calve_packer *p, const calve_sender *s) {
    size_t count = 0;
    for (size_t i = 0; i < s->sums.count; i++) count += s->sums.items[i] != 0;
    calve_pack_int(p, (int64_t)count);
    for (size_t i = 0; i < s->sums.count; i++) {
        if (!s->sums.items[i]) continue;
        calve_pack_int(p, (int64_t)i);
        calve_pack_int(p, (int64_t)s->sums.items[i]);
    }
}

void calve_sums_add(calve_sums *total, calve_unpacker *u) {
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        size_t address = calve_unpack_below(u, total->count);
        total->items[address] += (uint64_t)calve_unpack_int(u);
    }
}

void calve_sender_free(calve_sender *s) {
    CALVE_VEC_FREE(&s->sums);
    calve_column_free(&s->picked);
    calve_buf_free(&s->parcel.buf);
}

calve_status calve_parcels_unpack(calve_parcels *p, calve_bytes parcel, calve_error *err) {
    calve_unpacker u;
    CALVE_TRY(calve_message_open(&u, NULL, parcel, "parcel", err));
    calve_cargo_clear(&p->cargo);
    p->hashes = calve_unpack_bytes(&u);
    calve_unpack_require(&u, p->hashes.size % sizeof(uint64_t) == 0);
    if (p->hashes.data)
        p->owner = calve_unpack_below(&u, UINT32_MAX);
    else
        CALVE_TRY(calve_unpack_column(&p->cargo.rows, &u, err));
    for (uint64_t id = 0; p->cargo.ids.count < p->cargo.rows.length;) {
        id += (uint64_t)calve_unpack_int(&u);
        CALVE_TRY(CALVE_VEC_PUSH(&p->cargo.ids, id, err));
    }
    return calve_unpacked(&u, err);
}

calve_status calve_parcels_next(calve_bytes *parcel, calve_parcels *p, calve_error *err) {
    CALVE_TRY(p->post->receive(parcel, p->post->self, err));
    if (!parcel->data && !p->sum) return CALVE_OK;
    if (!parcel->data)
        return calve_error_set(
            err, CALVE_VERIFY_FAILED,
            "MERGE: a task did not get the rows that were sent to it: a parcel was lost or "
            "doubled, or the source gave other rows when it was read again");
    CALVE_TRY(calve_parcels_unpack(p, *parcel, err));
    p->sum -= sum_of_hashes(p->hashes, p->owner);
    if (p->cargo.ids.count) CALVE_TRY(calve_cargo_seal(&p->cargo, err));
    for (size_t i = 0; i < p->cargo.ids.count; i++) p->sum -= digests_of(&p->cargo)[i];
    return CALVE_OK;
}

static uint64_t place_of(uint64_t id) {
    return id & ((UINT64_C(1) << CALVE_PLACE_BITS) - 1);
}

static calve_status next_batch(calve_column **batch, calve_rows *rows, calve_error *err) {
    calve_parcels *p = (calve_parcels *)rows;
    for (calve_column_clear(&p->batch); !p->batch.length;) {
        calve_bytes parcel;
        CALVE_TRY(calve_parcels_next(&parcel, p, err));
        if (!parcel.data) return CALVE_OK;
        CALVE_TRY(calve_buf_resize(&p->mask, p->cargo.ids.count, err));
        for (size_t i = 0; i < p->cargo.ids.count; i++) {
            uint64_t id = p->cargo.ids.items[i], place = place_of(id);
            p->mask.data[i] = place / 8 >= p->skipped.size || !(p->skipped.data[place / 8] >> place % 8 & 1);
            if (!p->skipped.data) CALVE_TRY(CALVE_VEC_PUSH(&p->pending, id, err));
        }
        CALVE_TRY(calve_column_append_masked(&p->batch, &p->cargo.rows, p->mask.data, err));
    }
    *batch = &p->batch;
    return CALVE_OK;
}

calve_status calve_parcels_open(calve_parcels *p, const calve_type *schema, calve_error *err) {
    static const calve_rows_ops ops = {.next = next_batch};
    p->rows = (calve_rows){&ops, schema};
    CALVE_TRY(calve_column_init(&p->cargo.rows, schema, err));
    return calve_column_init(&p->batch, schema, err);
}

calve_status calve_parcels_note(calve_parcels *p, const calve_bitset *matched, calve_error *err) {
    if (p->skipped.data) return CALVE_OK;
    assert(matched->size == p->pending.count);
    for (size_t i = 0; i < p->pending.count; i++)
        if (calve_bitset_get(matched, i)) CALVE_TRY(CALVE_VEC_PUSH(&p->matched, p->pending.items[i], err));
    p->pending.count = 0;
    return CALVE_OK;
}

/* As runs, each a gap and a length. */
void calve_parcels_pack_matches(calve_packer *extra, calve_parcels *p) {
    CALVE_VEC_SORT(&p->matched, calve_compare_words);
    const uint64_t *rows = p->matched.items;
    for (size_t first = 0, end = 0; first < p->matched.count; first = end) {
        do end++;
        while (end < p->matched.count && rows[end] == rows[end - 1] + 1);
        calve_pack_int(extra, (int64_t)(rows[first] - (first ? rows[first - 1] + 1 : 0)));
        calve_pack_int(extra, (int64_t)(end - first));
    }
}

calve_status calve_matches_read(calve_bitset *pieces, size_t count, calve_bytes extra, calve_error *err) {
    calve_unpacker u = {calve_cursor_of(extra)};
    for (uint64_t row = 0, length; calve_cursor_left(&u.cursor); row += length) {
        row += (uint64_t)calve_unpack_int(&u);
        length = calve_unpack_below(&u, UINT64_C(1) << CALVE_PLACE_BITS);
        uint64_t piece = row >> CALVE_PLACE_BITS;
        calve_unpack_require(&u, piece < count && place_of(row) + length <= pieces[piece].size);
        if (u.status == CALVE_OK) calve_bitset_fill(&pieces[piece], place_of(row), length, true);
    }
    return calve_unpacked(&u, err);
}

void calve_parcels_free(calve_parcels *p) {
    calve_cargo_free(&p->cargo);
    calve_column_free(&p->batch);
    calve_buf_free(&p->mask);
    CALVE_VEC_FREE(&p->pending);
    CALVE_VEC_FREE(&p->matched);
}
