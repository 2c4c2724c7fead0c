/* row_set.c: see row_set.h. */
#include "verify/row_set.h"

#include "verify/liveness.h"

void calve_row_set_free(calve_row_set *set) {
    for (size_t i = 0; i < set->count; i++) calve_bitset_free(&set->items[i].rows);
    CALVE_VEC_FREE(set);
}

uint64_t calve_row_set_count(const calve_row_set *set) {
    uint64_t count = 0;
    for (size_t i = 0; i < set->count; i++) count += calve_bitset_count(&set->items[i].rows);
    return count;
}

static bool has_any(const calve_bitset *rows) {
    return rows->size && calve_bitset_next(rows, 0, true) < rows->size;
}

calve_status calve_row_set_take(calve_row_set *set, const calve_entry *file, calve_bitset *rows,
                                calve_error *err) {
    bool wanted = has_any(rows);
    calve_status st = wanted ? CALVE_VEC_PUSH(set, ((calve_file_rows){file, *rows}), err) : CALVE_OK;
    if (!wanted || st != CALVE_OK) calve_bitset_free(rows);
    *rows = (calve_bitset){0};
    return st;
}

void calve_row_set_trim(calve_row_set *set) {
    size_t kept = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (has_any(&set->items[i].rows))
            set->items[kept++] = set->items[i];
        else
            calve_bitset_free(&set->items[i].rows);
    }
    set->count = kept;
}

calve_status calve_row_set_files(calve_entries *out, const calve_row_set *set, calve_error *err) {
    for (size_t i = 0; i < set->count; i++) CALVE_TRY(CALVE_VEC_PUSH(out, set->items[i].file, err));
    return CALVE_OK;
}

typedef enum { UNITE, SUBTRACT, INTERSECT } combination;

static calve_status combine_file(calve_file_rows *own, const calve_file_rows *theirs, combination how,
                                 calve_error *err) {
    if (!theirs) {
        if (how == INTERSECT) calve_bitset_free(&own->rows);
        return CALVE_OK;
    }
    if (own->rows.size != theirs->rows.size)
        return calve_error_set(err, CALVE_CORRUPT, "%s is listed with both %" PRIu64 " and %" PRIu64 " rows",
                               own->file->path, own->rows.size, theirs->rows.size);
    (how == UNITE      ? calve_bitset_or
     : how == SUBTRACT ? calve_bitset_subtract
                       : calve_bitset_and)(&own->rows, &theirs->rows);
    return CALVE_OK;
}

static calve_status combine(calve_row_set *set, const calve_row_set *other, combination how,
                            calve_error *err) {
    calve_map unseen = {0};
    calve_status st = CALVE_OK;
    for (size_t i = 0; i < other->count; i++)
        CALVE_CHECK(
            calve_map_put(&unseen, calve_bytes_of(other->items[i].file->path), &other->items[i], err));
    for (size_t i = 0; i < set->count; i++) {
        calve_map_entry *found = calve_map_find(&unseen, calve_bytes_of(set->items[i].file->path));
        CALVE_CHECK(combine_file(&set->items[i], found ? found->value : NULL, how, err));
        if (found) found->value = NULL;
    }
    for (size_t i = 0; how == UNITE && i < unseen.entries.count; i++) {
        const calve_file_rows *theirs = unseen.entries.items[i].value;
        calve_bitset copy = {0};
        if (!theirs) continue;
        CALVE_CHECK(calve_bitset_copy(&copy, &theirs->rows, err));
        CALVE_CHECK(calve_row_set_take(set, theirs->file, &copy, err));
    }
done:
    calve_row_set_trim(set);
    calve_map_free(&unseen);
    return st;
}

calve_status calve_row_set_unite(calve_row_set *set, const calve_row_set *other, calve_error *err) {
    return combine(set, other, UNITE, err);
}

calve_status calve_row_set_subtract(calve_row_set *set, const calve_row_set *other, calve_error *err) {
    return combine(set, other, SUBTRACT, err);
}

calve_status calve_row_set_intersect(calve_row_set *set, const calve_row_set *other, calve_error *err) {
    return combine(set, other, INTERSECT, err);
}

calve_status calve_row_set_of_files(calve_row_set *live, calve_row_set *dead, const calve_view *view,
                                    const calve_entries *files, const calve_entries *deletes,
                                    calve_error *err) {
    if (!files->count) return CALVE_OK;
    calve_bitset *rows = CALVE_NEW(calve_bitset, files->count);
    CALVE_TRY(calve_allocated(rows, err));
    calve_status st;
    CALVE_CHECK(calve_find_live(rows, view, files->items, files->count, deletes, err));
    for (size_t i = 0; i < files->count; i++) {
        if (dead) {
            calve_bitset rest = {0};
            CALVE_CHECK(calve_bitset_copy(&rest, &rows[i], err));
            calve_bitset_invert(&rest);
            CALVE_CHECK(calve_row_set_take(dead, files->items[i], &rest, err));
        }
        if (live) CALVE_CHECK(calve_row_set_take(live, files->items[i], &rows[i], err));
    }
done:
    for (size_t i = 0; i < files->count; i++) calve_bitset_free(&rows[i]);
    calve_free(rows);
    return st;
}

calve_status calve_row_set_apply(calve_row_set *set, calve_row_set *hidden, const calve_view *view,
                                 const calve_entries *deletes, calve_error *err) {
    if (!set->count || !deletes->count) return CALVE_OK;
    calve_entries files = {0};
    calve_row_set dead = {0};
    calve_status st;
    CALVE_CHECK(calve_row_set_files(&files, set, err));
    CALVE_CHECK(calve_row_set_of_files(NULL, &dead, view, &files, deletes, err));
    CALVE_CHECK(calve_row_set_intersect(&dead, set, err));
    CALVE_CHECK(calve_row_set_subtract(set, &dead, err));
    if (hidden) st = calve_row_set_unite(hidden, &dead, err);
done:
    CALVE_VEC_FREE(&files);
    calve_row_set_free(&dead);
    return st;
}

const calve_entry *calve_entry_detach(calve_arena *arena, const calve_entry *file) {
    calve_entry *copy = calve_arena_copy(arena, file, sizeof *file);
    if (!copy) return NULL;
    const calve_type *type = copy->partition_type = calve_type_copy(arena, file->partition_type);
    calve_value *tuple = CALVE_ARENA_NEW(arena, calve_value, file->partition_type->field_count);
    copy->partition = tuple;
    copy->path = calve_arena_strdup(arena, file->path);
    copy->partition_key.data = (const uint8_t *)calve_arena_text(arena, file->partition_key);
    copy->key_metadata.data = (const uint8_t *)calve_arena_text(arena, file->key_metadata);
    copy->metrics_count = copy->split_count = copy->equality_id_count = 0;
    copy->referenced_data_file = NULL;
    if (!type || !tuple || !copy->path || !copy->partition_key.data || !copy->key_metadata.data) return NULL;
    calve_error ignored;
    for (size_t i = 0; i < type->field_count; i++)
        if (calve_value_copy(&tuple[i], arena, type->fields[i].type, &file->partition[i], &ignored))
            return NULL;
    return copy;
}

calve_status calve_row_set_detach(calve_row_set *set, calve_arena *arena, calve_error *err) {
    for (size_t i = 0; i < set->count; i++) {
        const calve_entry *copy = calve_entry_detach(arena, set->items[i].file);
        CALVE_TRY(calve_allocated(copy, err));
        set->items[i].file = copy;
    }
    return CALVE_OK;
}

calve_status calve_file_rows_visit(const calve_file_rows *part, const calve_view *view,
                                   const calve_type *columns, calve_pool *pool, calve_visit_fn visit,
                                   void *context, calve_error *err) {
    calve_arena arena = {0};
    calve_read_request request = {part->file, .projection = columns, .rows = &part->rows, .positions = true,
                                  .pool = pool};
    calve_status st = calve_view_open(&request.datafile, &arena, view, part->file, columns, err);
    if (st == CALVE_OK) st = calve_read_each(view->env, &request, visit, context, err);
    calve_datafile_close(request.datafile);
    calve_arena_free(&arena);
    return st;
}

typedef struct {
    calve_rows rows;
    const calve_row_set *set;
    calve_view view;
    size_t next;
    calve_arena arena; /* these three belong to the file being read */
    calve_datafile *datafile;
    calve_entry_reader reader;
} stream;

static void close_file(stream *s) {
    calve_entry_reader_free(&s->reader);
    calve_datafile_close(s->datafile);
    s->datafile = NULL;
    calve_arena_free(&s->arena);
}

static calve_status next_batch(calve_column **batch, calve_rows *rows, calve_error *err) {
    stream *s = (stream *)rows;
    while (s->datafile || s->next < s->set->count) {
        CALVE_TRY(calve_env_check(s->view.env, err));
        if (!s->datafile) {
            const calve_file_rows *part = &s->set->items[s->next++];
            CALVE_TRY(calve_view_open(&s->datafile, &s->arena, &s->view, part->file, rows->schema, err));
            calve_read_request request = {part->file, s->datafile, rows->schema, &part->rows,
                                          .pool = s->view.env->pool};
            CALVE_TRY(calve_entry_reader_open(&s->reader, &request, err));
        }
        CALVE_TRY(calve_entry_reader_next(&s->reader, err));
        if (s->reader.batch.length) {
            *batch = &s->reader.batch;
            return CALVE_OK;
        }
        close_file(s);
    }
    return CALVE_OK;
}

static void free_stream(calve_rows *rows) {
    close_file((stream *)rows);
    calve_free(rows);
}

calve_status calve_row_set_open(calve_rows **out, const calve_row_set *set, const calve_view *view,
                                const calve_type *columns, calve_error *err) {
    static const calve_rows_ops ops = {.next = next_batch, .free = free_stream};
    stream *s = CALVE_NEW(stream, 1);
    *out = NULL;
    CALVE_TRY(calve_allocated(s, err));
    *s = (stream){{&ops, columns}, set, *view};
    *out = &s->rows;
    return CALVE_OK;
}

calve_status calve_row_set_read(const calve_row_set *set, const calve_view *view, const calve_type *columns,
                                calve_batch_fn consume, void *context, calve_error *err) {
    calve_rows *rows;
    CALVE_TRY(calve_row_set_open(&rows, set, view, columns, err));
    calve_status st = calve_rows_each(rows, consume, context, err);
    calve_rows_free(rows);
    return st;
}
