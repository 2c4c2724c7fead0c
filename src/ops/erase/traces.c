/* traces.c: data files are judged by their rows, delete files by what they name, and snapshots by their
 * files.
 *
 * A path is a trace too, since a partition's folder spells its value. */
#include "ops/erase/traces.h"

#include "base/cursor.h"
#include "format/parquet/file.h"

enum { PUFFIN_MAGIC = 4, PUFFIN_TRAILER = 12 };

typedef struct {
    calve_traces *traces;
    const calve_view *view;
    CALVE_VEC(calve_trace *) unjudged;
    calve_map manifests; /* to the kinds of trace in each */
    bool has_tainted;
} survey;

typedef struct {
    bool has_tainted, has_clean;
} partition;

const calve_trace *calve_traces_find(const calve_traces *traces, const char *path) {
    return calve_map_get(&traces->files, calve_bytes_of(path));
}

void calve_traces_free(calve_traces *traces) {
    for (size_t i = 0; i < traces->files.entries.count; i++) {
        calve_trace *trace = traces->files.entries.items[i].value;
        if (trace) calve_bitset_free(&trace->matches);
    }
    CALVE_VEC_FREE(&traces->columns);
    calve_map_free(&traces->files);
    calve_map_free(&traces->entries);
    calve_map_free(&traces->partitions);
    calve_arena_free(&traces->arena);
}

static calve_status note_entry(calve_traces *t, const calve_entry *entry, calve_error *err) {
    calve_map_entry *slot;
    CALVE_TRY(calve_map_add(&slot, &t->files, calve_bytes_of(entry->path), err));
    if (!slot->value)
        CALVE_TRY(calve_allocated(slot->value = CALVE_ARENA_NEW(&t->arena, calve_trace, 1), err));
    calve_trace *trace = slot->value;
    if (!trace->entry || (!trace->is_live && entry->status != CALVE_DELETED)) {
        trace->entry = entry;
        trace->is_live = entry->status != CALVE_DELETED;
        trace->is_judged = false;
    }
    if (entry->content != CALVE_POSITION_DELETES) return CALVE_OK;
    const int64_t identity[] = {(int64_t)(intptr_t)trace, entry->content_offset};
    CALVE_TRY(calve_map_add(&slot, &t->entries, CALVE_KEY(identity), err));
    if (!slot->value) trace->vector_bytes += entry->content_size;
    slot->value = (void *)entry;
    return CALVE_OK;
}

static calve_status gather(survey *s, calve_error *err) {
    const calve_metadata *metadata = s->view->metadata;
    for (size_t i = 0; i < metadata->snapshot_count; i++) {
        calve_manifest_list list;
        CALVE_TRY(calve_env_check(s->view->env, err));
        CALVE_TRY(calve_view_manifests(&list, s->view, &metadata->snapshots[i], err));
        for (size_t m = 0; m < list.count; m++) {
            calve_map_entry *seen;
            calve_entry_list entries;
            CALVE_TRY(calve_map_add(&seen, &s->manifests, calve_bytes_of(list.items[m].path), err));
            if (seen->value) continue;
            seen->value = (void *)&list.items[m];
            CALVE_TRY(calve_view_entries(&entries, s->view, &list.items[m], err));
            for (size_t e = 0; e < entries.count; e++)
                CALVE_TRY(note_entry(s->traces, &entries.items[e], err));
        }
    }
    return CALVE_OK;
}

static calve_status find_matches(calve_bitset *matches, const calve_traces *t, const calve_view *view,
                                 const calve_entry *entry, calve_datafile *datafile, calve_error *err) {
    calve_bitset candidates = {0};
    calve_read_request request = {entry, datafile, t->projection, &candidates};
    calve_status st;
    CALVE_CHECK(calve_bitset_init(&candidates, datafile->row_count, true, err));
    CALVE_CHECK(calve_bitset_init(matches, datafile->row_count, false, err));
    if (!t->reads_everything)
        CALVE_CHECK(
            calve_datafile_prune(&candidates, datafile, view->metadata->schema->type, t->condition, err));
    st = calve_read_matches(matches, view->env, &request, t->condition, err);
done:
    calve_bitset_free(&candidates);
    return st;
}

static bool may_have_held(const calve_traces *t, const calve_entry *entry) {
    return calve_entry_outcomes(t->condition, t->metadata, entry, false) & CALVE_MAY_TRUE;
}

static calve_status judge_data_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    const survey *s = context;
    calve_trace *trace = s->unjudged.items[index];
    trace->is_judged = true;
    trace->is_tainted = may_have_held(s->traces, trace->entry);
    if (!trace->is_tainted && !s->traces->reads_everything) return CALVE_OK;
    calve_arena arena = {0};
    calve_datafile *datafile;
    calve_status st =
        calve_view_open(&datafile, &arena, s->view, trace->entry, s->view->metadata->schema->type, err);
    if (st == CALVE_OK) st = find_matches(&trace->matches, s->traces, s->view, trace->entry, datafile, err);
    if (st == CALVE_OK) trace->is_tainted = calve_bitset_count(&trace->matches) > 0;
    if (!trace->is_tainted) calve_bitset_free(&trace->matches);
    calve_datafile_close(datafile);
    calve_arena_free(&arena);
    return st == CALVE_NOT_FOUND ? CALVE_OK : st; /* then its bounds are all that is left to go by */
}

static calve_status judge_by_rows(survey *s, calve_error *err) {
    calve_traces *t = s->traces;
    for (size_t i = 0; i < t->files.entries.count; i++) {
        calve_trace *trace = t->files.entries.items[i].value;
        if (trace->is_judged) continue;
        if (trace->is_live) {
            if (trace->entry->content == CALVE_DATA) CALVE_TRY(CALVE_VEC_PUSH(&s->unjudged, trace, err));
            continue;
        }
        const calve_trace *known = t->earlier ? calve_traces_find(t->earlier, trace->entry->path) : NULL;
        trace->is_judged = known || trace->entry->content != CALVE_POSITION_DELETES;
        trace->is_tainted = known ? known->is_tainted : trace->is_judged && may_have_held(t, trace->entry);
    }
    CALVE_TRY(
        calve_env_run(s->view->env, "searching data files", s->unjudged.count, judge_data_file, s, err));
    CALVE_TRY(calve_traces_judge_keys(t, s->view, err));
    return calve_traces_judge_dictionaries(t, s->view, err);
}

static calve_status note_partitions(calve_traces *t, calve_error *err) {
    for (size_t i = 0; i < t->files.entries.count; i++) {
        const calve_trace *trace = t->files.entries.items[i].value;
        calve_map_entry *slot;
        if (trace->entry->content != CALVE_DATA) continue;
        CALVE_TRY(calve_map_add(&slot, &t->partitions, trace->entry->partition_key, err));
        if (!slot->value)
            CALVE_TRY(calve_allocated(slot->value = CALVE_ARENA_NEW(&t->arena, partition, 1), err));
        partition *p = slot->value;
        *(trace->is_tainted ? &p->has_tainted : &p->has_clean) = true;
    }
    return CALVE_OK;
}

/* Whether no row that stays is known to have this entry's partition value. */
static bool names_erased_partition(const calve_traces *t, const calve_entry *entry) {
    const calve_spec *spec = calve_metadata_spec(t->metadata, entry->spec_id);
    const partition *p = calve_map_get(&t->partitions, entry->partition_key);
    if (!spec || spec->unpartitioned) return false;
    return (p && p->has_tainted && !p->has_clean) ||
           calve_entry_outcomes(t->condition, t->metadata, entry, true) == CALVE_MAY_TRUE;
}

/* The spec lets a position delete file repeat the whole of each deleted row. */
static calve_status stores_rows(bool *out, const calve_view *view, const calve_entry *entry,
                                calve_error *err) {
    calve_arena arena = {0};
    calve_datafile *datafile;
    calve_status st = calve_view_open(&datafile, &arena, view, entry, NULL, err);
    *out = st == CALVE_OK && datafile->schema->field_count > calve_position_delete_schema.field_count;
    calve_datafile_close(datafile);
    calve_arena_free(&arena);
    return st == CALVE_NOT_FOUND ? CALVE_OK : st;
}

static calve_status judge_positions(calve_trace *trace, const survey *s, const calve_entry *entry,
                                    calve_error *err) {
    const calve_traces *t = s->traces;
    const calve_trace *target = calve_map_get(&t->files, calve_entry_target(entry));
    if (!target && t->earlier) target = calve_map_get(&t->earlier->files, calve_entry_target(entry));
    const partition *p = calve_map_get(&t->partitions, entry->partition_key);
    trace->is_tainted =
        target ? target->is_tainted : (p && p->has_tainted) || names_erased_partition(t, entry);
    if (trace->is_tainted || target || !trace->is_live || calve_entry_is_vector(entry)) return CALVE_OK;
    return stores_rows(&trace->is_tainted, s->view, entry, err);
}

static bool reads_a_partition_source(const calve_traces *t) {
    for (const calve_spec *spec = t->metadata->specs; spec < t->metadata->specs + t->metadata->spec_count;
         spec++)
        for (size_t i = 0; i < spec->field_count; i++)
            if (calve_ids_contain(&t->columns, spec->fields[i].source_id)) return true;
    return false;
}

/* A Puffin file's footer has the path of each vector's data file, also for vectors that nothing lists any
 * more. */
static calve_status has_unknown_vectors(bool *out, const calve_view *view, const calve_trace *trace,
                                        calve_error *err) {
    calve_file *file;
    uint8_t length[4];
    calve_status st = calve_io_open(&file, view->io, trace->entry->path, err);
    if (st != CALVE_OK) return st == CALVE_NOT_FOUND ? CALVE_OK : st;
    uint64_t size = file->size;
    st = calve_file_read(file, length, size - CALVE_MIN(size, PUFFIN_TRAILER), sizeof length, err);
    calve_file_close(file);
    CALVE_TRY(st);
    *out =
        2 * PUFFIN_MAGIC + (uint64_t)trace->vector_bytes + calve_load_le32(length) + PUFFIN_TRAILER != size;
    return CALVE_OK;
}

static calve_status judge_by_names(survey *s, calve_error *err) {
    calve_traces *t = s->traces;
    CALVE_TRY(note_partitions(t, err));
    for (size_t i = 0; i < t->entries.entries.count; i++) {
        const calve_entry *entry = t->entries.entries.items[i].value;
        calve_trace *trace = calve_map_get(&t->files, calve_bytes_of(entry->path));
        if (!trace->is_judged && !trace->is_tainted) CALVE_TRY(judge_positions(trace, s, entry, err));
    }
    bool paths_tell = reads_a_partition_source(t);
    t->rows = t->data_files = t->delete_files = 0;
    for (size_t i = 0; i < t->files.entries.count; i++) {
        calve_trace *trace = t->files.entries.items[i].value;
        const calve_entry *entry = trace->entry;
        if (entry->content == CALVE_EQUALITY_DELETES) trace->is_tainted |= names_erased_partition(t, entry);
        const calve_trace *known = t->earlier ? calve_traces_find(t->earlier, entry->path) : NULL;
        if (paths_tell && calve_entry_is_vector(entry) && trace->is_live && !trace->is_judged &&
            !trace->is_tainted && !(known && !known->is_tainted))
            CALVE_TRY(has_unknown_vectors(&trace->is_tainted, s->view, trace, err));
        trace->is_judged = true;
        s->has_tainted |= trace->is_tainted;
        if (!trace->is_tainted || !trace->is_live) continue;
        ++*(entry->content == CALVE_DATA ? &t->data_files : &t->delete_files);
        t->rows += (int64_t)calve_bitset_count(&trace->matches);
    }
    return CALVE_OK;
}

static calve_status judge_manifest(calve_map_entry *slot, const survey *s, calve_error *err) {
    calve_entry_list entries;
    CALVE_TRY(calve_view_entries(&entries, s->view, slot->value, err));
    unsigned *kinds = slot->value = CALVE_ARENA_NEW(&s->traces->arena, unsigned, 1);
    CALVE_TRY(calve_allocated(kinds, err));
    for (size_t i = 0; i < entries.count; i++) {
        const calve_entry *entry = &entries.items[i];
        if (!calve_traces_find(s->traces, entry->path)->is_tainted) continue;
        *kinds |= entry->status == CALVE_DELETED ? CALVE_TRACE_METADATA
                  : entry->content == CALVE_DATA ? CALVE_TRACE_DATA
                                                 : CALVE_TRACE_DELETES;
    }
    return CALVE_OK;
}

static calve_status judge_snapshot(unsigned *kinds, const survey *s, const calve_snapshot *snapshot,
                                   calve_error *err) {
    calve_manifest_list list;
    CALVE_TRY(calve_view_manifests(&list, s->view, snapshot, err));
    for (size_t i = 0; i < list.count; i++)
        *kinds |= *(unsigned *)calve_map_get(&s->manifests, calve_bytes_of(list.items[i].path));
    const char *recorded = calve_props_get(&snapshot->summary, "calve.condition", NULL);
    /* It may name the rows by any of their columns, so where there are such rows it goes unread. */
    bool tells = recorded && s->has_tainted;
    if (recorded && !tells) CALVE_TRY(calve_traces_quoted(&tells, s->traces, recorded, err));
    if (tells) *kinds |= CALVE_TRACE_METADATA;
    return CALVE_OK;
}

calve_status calve_traces_survey(calve_traces *t, const calve_view *view, calve_error *err) {
    const calve_metadata *metadata = t->metadata = view->metadata;
    if (!t->projection) {
        CALVE_TRY(calve_expr_columns(&t->columns, t->condition, err));
        CALVE_TRY(
            calve_columns_read(&t->projection, &t->arena, metadata->schema->type, &t->condition, 1, err));
    }
    CALVE_TRY(
        calve_allocated(t->snapshots = CALVE_ARENA_NEW(&t->arena, unsigned, metadata->snapshot_count), err));
    survey s = {t, view};
    calve_status st;
    CALVE_CHECK(gather(&s, err));
    CALVE_CHECK(judge_by_rows(&s, err));
    CALVE_CHECK(judge_by_names(&s, err));
    for (size_t i = 0; i < s.manifests.entries.count; i++)
        CALVE_CHECK(judge_manifest(&s.manifests.entries.items[i], &s, err));
    for (size_t i = 0; i < metadata->snapshot_count; i++)
        CALVE_CHECK(judge_snapshot(&t->snapshots[i], &s, &metadata->snapshots[i], err));
done:
    CALVE_VEC_FREE(&s.unjudged);
    calve_map_free(&s.manifests);
    return st;
}

calve_status calve_traces_search(int64_t *rows, const calve_traces *t, const calve_view *view,
                                 const char *path, int64_t size, bool is_suspect, calve_error *err) {
    calve_entry entry = {
        .format = CALVE_PARQUET, .spec_id = -1, .path = path, .record_count = -1, .file_size = size};
    calve_arena arena = {0};
    calve_bitset matches = {0};
    calve_datafile *datafile;
    bool is_listed = false;
    calve_status st;
    *rows = -1;
    CALVE_CHECK(calve_view_open(&datafile, &arena, view, &entry, NULL, err));
    if (calve_pq_file_of(datafile)->tree.by_position) goto done; /* its columns may be in any order */
    for (size_t i = 0; i < t->columns.count; i++)
        if (!calve_schema_find(datafile->schema, t->columns.items[i], NULL)) goto done;
    CALVE_CHECK(find_matches(&matches, t, view, &entry, datafile, err));
    size_t count = calve_bitset_count(&matches);
    if (!count) CALVE_CHECK(calve_traces_in_dictionaries(&is_listed, t, datafile, is_suspect, err));
    if (!is_listed) *rows = (int64_t)count;
done:
    calve_bitset_free(&matches);
    calve_datafile_close(datafile);
    calve_arena_free(&arena);
    if (st == CALVE_NOT_FOUND) *rows = 0;
    return st == CALVE_NO_MEMORY || st == CALVE_CANCELLED || st == CALVE_IO ? st : CALVE_OK;
}
