/* receipt.c: see receipt.h. */
#include "ops/tasks/receipt.h"

enum { REMOVED = 1, EMPTIED = 2, SPLICED = 4 };
enum { ROW_COUNTS = 3, ALL_COUNTS = 10 };

typedef struct {
    int64_t *of[ALL_COUNTS];
} counts;

/* A task stages nothing, so it counts files only in a dry run. */
static counts counts_of(calve_outcome *o) {
    return (counts){{&o->rows_deleted, &o->rows_updated, &o->rows_inserted, &o->files_matched,
                     &o->delete_files_applied, &o->data_files_added, &o->data_files_removed,
                     &o->delete_files_added, &o->copy_on_write_bytes, &o->merge_on_read_bytes}};
}

calve_bytes calve_attempt_of(const char *name, const char *job) {
    size_t size = strlen(job);
    const char *end = strncmp(name, job, size) == 0 && name[size] ? strchr(name + size + 1, '-') : NULL;
    return end ? (calve_bytes){(const uint8_t *)name, (size_t)(end + 1 - name)} : (calve_bytes){0};
}

calve_status calve_receipt_pack(calve_packer *p, const calve_receipt *r, const calve_change *change,
                                calve_error *err) {
    static const calve_change nothing;
    if (!change) change = &nothing;
    calve_outcome outcome = r->outcome;
    calve_message_begin(p, "result");
    calve_pack_text(p, r->job);
    calve_pack_int(p, r->task);
    calve_pack_text(p, r->prefix);
    for (size_t i = 0; i < ALL_COUNTS; i++) calve_pack_int(p, *counts_of(&outcome).of[i]);
    calve_pack_int(p, r->part.retired);
    calve_pack_int(p, r->part.survivors);
    calve_pack_int(p, (int64_t)r->part.fingerprint);
    calve_pack_entries(p, change->view.metadata, &change->added);
    calve_pack_entries(p, change->view.metadata, &change->isolation.consulted);
    calve_pack_entries(p, change->view.metadata, &r->part.files);
    calve_pack_int(p, (int64_t)change->touches.count);
    for (size_t i = 0; i < change->touches.count; i++) {
        const calve_touch *touch = change->touches.items[i];
        calve_pack_int(p, (touch->removed ? REMOVED : 0) | (touch->emptied ? EMPTIED : 0) |
                              (touch->spliced ? SPLICED : 0));
    }
    calve_pack_int(p, (int64_t)r->part.deletes.entries.count);
    for (size_t i = 0; i < r->part.deletes.entries.count; i++) {
        const calve_map_entry *seen = &r->part.deletes.entries.items[i];
        calve_pack_int(p, (int64_t)calve_load_le64(seen->key.data));
        calve_pack_int(p, seen->value != NULL);
    }
    calve_pack_bytes(p, r->extra);
    calve_message_end(p);
    return calve_packed(p, err);
}

calve_status calve_receipt_open(calve_receipt *out, calve_unpacker *rest, calve_bytes message,
                                calve_error *err) {
    *out = (calve_receipt){0};
    if (message.data)
        CALVE_TRY(
            calve_allocated(message.data = calve_arena_copy(&out->arena, message.data, message.size), err));
    CALVE_TRY(calve_message_open(rest, &out->arena, message, "result", err));
    out->job = calve_unpack_name(rest);
    out->task = calve_unpack_int(rest);
    out->prefix = calve_unpack_name(rest);
    return calve_unpacked(rest, err);
}

calve_status calve_receipt_read(calve_receipt *r, calve_unpacker *u, const calve_metadata *metadata,
                                calve_error *err) {
    for (size_t i = 0; i < ALL_COUNTS; i++) *counts_of(&r->outcome).of[i] = calve_unpack_int(u);
    r->part.retired = calve_unpack_int(u);
    r->part.survivors = calve_unpack_int(u);
    r->part.fingerprint = (uint64_t)calve_unpack_int(u);
    r->added = calve_unpack_entries(u, metadata);
    for (size_t i = 0; i < r->added.count; i++) { /* or the sweep would take the file for a lost attempt's */
        const char *slash = strrchr(r->added.items[i].path, '/');
        calve_unpack_require(
            u, slash && calve_bytes_equal(calve_attempt_of(slash + 1, r->job), calve_bytes_of(r->prefix)));
    }
    r->consulted = calve_unpack_entries(u, metadata);
    calve_entry_list files = calve_unpack_entries(u, metadata);
    for (size_t i = 0; i < files.count; i++) CALVE_TRY(CALVE_VEC_PUSH(&r->part.files, &files.items[i], err));
    r->touches = calve_unpack_array(&r->touch_count, u, sizeof *r->touches);
    calve_unpack_require(u, r->touch_count <= files.count);
    CALVE_TRY(calve_unpacked(u, err));
    for (size_t i = 0; i < r->touch_count; i++) {
        int64_t flags = calve_unpack_int(u);
        r->touches[i] =
            (calve_touch){&files.items[i], .removed = flags & REMOVED, .emptied = flags & EMPTIED};
        r->files_spliced += (flags & SPLICED) != 0;
    }
    for (size_t left = calve_unpack_count(u); left > 0; left--) {
        uint64_t id = (uint64_t)calve_unpack_int(u);
        CALVE_TRY(calve_part_note(&r->part, id, calve_unpack_int(u), err));
    }
    r->extra = calve_unpack_bytes(u);
    return calve_unpacked(u, err);
}

void calve_receipt_free(calve_receipt *receipt) {
    calve_part_free(&receipt->part);
    calve_arena_free(&receipt->arena);
}

calve_status calve_receipt_apply(calve_change *change, calve_outcome *outcome, const calve_receipt *r,
                                 calve_error *err) {
    calve_outcome own = r->outcome;
    for (size_t i = ROW_COUNTS; outcome && i < ALL_COUNTS; i++)
        *counts_of(outcome).of[i] += *counts_of(&own).of[i];
    change->rows_deleted += own.rows_deleted;
    change->rows_updated += own.rows_updated;
    change->rows_inserted += own.rows_inserted;
    for (size_t i = 0; i < r->added.count; i++)
        CALVE_TRY(CALVE_VEC_PUSH(&change->added, &r->added.items[i], err));
    for (size_t i = 0; i < r->consulted.count; i++)
        CALVE_TRY(CALVE_VEC_PUSH(&change->isolation.consulted, &r->consulted.items[i], err));
    for (size_t i = 0; i < r->touch_count; i++) {
        calve_touch *touch;
        CALVE_TRY(calve_change_touch(&touch, change, r->touches[i].file, NULL, r->touches[i].removed, err));
        touch->emptied = r->touches[i].emptied;
    }
    return CALVE_OK;
}
