/* mask_writer.c: a delete by position carries its target's path byte for byte, and its target's partition
 * whatever the table's spec is now. */
#include "commit/mask_writer.h"

#include "format/puffin/vector.h"

struct calve_mask_writer {
    calve_txn *txn;
    calve_change *change;
    pthread_mutex_t lock;
    calve_new_file puffin;
    calve_vector_writer *vectors;
    CALVE_VEC(calve_entry) entries; /* complete but for the Puffin file's size */
};

calve_status calve_mask_writer_new(calve_mask_writer **out, calve_txn *txn, calve_change *change,
                                   calve_error *err) {
    CALVE_TRY(calve_allocated(*out = CALVE_NEW(calve_mask_writer, 1), err));
    **out = (calve_mask_writer){txn, change};
    pthread_mutex_init(&(*out)->lock, NULL);
    return CALVE_OK;
}

void calve_mask_writer_free(calve_mask_writer *writer) {
    if (!writer) return;
    calve_vector_writer_free(writer->vectors);
    calve_new_file_discard(&writer->puffin);
    CALVE_VEC_FREE(&writer->entries);
    pthread_mutex_destroy(&writer->lock);
    calve_free(writer);
}

static calve_status add_vector(calve_mask_writer *w, const calve_entry *data, const calve_bitset *rows,
                               calve_error *err) {
    if (!w->vectors) {
        calve_new_file_discard(&w->puffin);
        CALVE_TRY(calve_new_file_open(&w->puffin, w->txn, CALVE_POSITION_DELETES, CALVE_PUFFIN, data, err));
        CALVE_TRY(calve_vector_writer_open(&w->vectors, w->puffin.sink, err));
    }
    calve_vector_place place;
    CALVE_TRY(calve_vector_writer_add(&place, w->vectors, data->path, rows, err));
    calve_entry entry = *w->puffin.entry;
    calve_entry_copy_partition(&entry, data);
    entry.referenced_data_file = data->path;
    entry.content_offset = place.offset;
    entry.content_size = place.size;
    entry.record_count = place.cardinality;
    return CALVE_VEC_PUSH(&w->entries, entry, err);
}

static calve_status write_positions(calve_writer *writer, const char *path, const calve_bitset *rows,
                                    calve_error *err) {
    calve_column batch = {0};
    calve_value name = calve_value_text(path);
    calve_status st;
    CALVE_CHECK(calve_column_init(&batch, &calve_position_delete_schema, err));
    for (uint64_t next = calve_bitset_next(rows, 0, true); next < rows->size;) {
        calve_column *positions = &batch.children[1];
        size_t count = 0;
        calve_column_clear(&batch);
        for (; next < rows->size && count < CALVE_BATCH_ROWS;
             next = calve_bitset_next(rows, next + 1, true), count++)
            CALVE_CHECK(calve_buf_append(&positions->values, &next, sizeof next, err));
        CALVE_CHECK(calve_column_extend(positions, NULL, count, err));
        CALVE_CHECK(calve_column_append_value(&batch.children[0], &name, count, err));
        CALVE_CHECK(calve_column_extend(&batch, NULL, count, err));
        CALVE_CHECK(calve_writer_write(writer, &batch, err));
    }
done:
    calve_column_free(&batch);
    return st;
}

static calve_status add_position_file(calve_mask_writer *w, const calve_entry *data, const calve_bitset *rows,
                                      calve_error *err) {
    calve_arena arena = {0};
    calve_write_options options;
    calve_new_file file = {0};
    calve_writer *writer = NULL;
    calve_written written;
    calve_status st;
    CALVE_CHECK(
        calve_table_write_options(&options, &arena, w->change->view.metadata, CALVE_POSITION_DELETES, err));
    CALVE_CHECK(calve_new_file_open(&file, w->txn, CALVE_POSITION_DELETES, options.format, data, err));
    file.entry->referenced_data_file = data->path;
    CALVE_CHECK(calve_writer_open(&writer, file.sink, &calve_position_delete_schema, &options, NULL, err));
    CALVE_CHECK(write_positions(writer, data->path, rows, err));
    st = calve_writer_finish(&written, &file.arena, writer, err);
done:
    calve_writer_free(writer);
    if (st == CALVE_OK) st = calve_new_file_add(&file, w->change, &written, err);
    calve_new_file_discard(&file);
    calve_arena_free(&arena);
    return st;
}

calve_status calve_mask_writer_add(calve_mask_writer *w, const calve_open_file *file,
                                   const calve_bitset *rows, calve_error *err) {
    int version = w->change->view.metadata->format_version;
    assert(version >= 2);
    const calve_planned_file *planned = file->planned;
    calve_bitset all = {0};
    calve_status st;
    CALVE_CHECK(calve_bitset_copy(&all, rows, err));
    CALVE_CHECK(calve_own_deleted_rows(&all, file, err));
    for (size_t i = 0; i < planned->own_deletes.count; i++)
        CALVE_CHECK(calve_change_remove_delete(w->change, planned->own_deletes.items[i], err));
    if (version >= 3 && planned->shared_dead.size) calve_bitset_or(&all, &planned->shared_dead);
    if (!calve_bitset_count(&all)) goto done;
    if (version == 2) {
        st = add_position_file(w, file->entry, &all, err);
    } else {
        pthread_mutex_lock(&w->lock);
        st = add_vector(w, file->entry, &all, err);
        pthread_mutex_unlock(&w->lock);
    }
done:
    calve_bitset_free(&all);
    return st;
}

calve_status calve_mask_writer_finish(calve_mask_writer *w, calve_error *err) {
    if (!w->vectors) return CALVE_OK;
    CALVE_TRY(calve_vector_writer_finish(w->vectors, err));
    calve_entry *entries =
        calve_arena_copy(&w->puffin.arena, w->entries.items, w->entries.count * sizeof *entries);
    CALVE_TRY(calve_allocated(entries, err));
    for (size_t i = 0; i < w->entries.count; i++) {
        entries[i].file_size = (int64_t)w->puffin.sink->size;
        CALVE_TRY(calve_change_add(w->change, &entries[i], &w->puffin.arena, err));
    }
    return CALVE_OK;
}
