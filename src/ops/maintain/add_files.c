/* add_files.c: makes existing Parquet or Avro files part of a table, where they are and as they are.
 *
 * Each is read once, to prove that it fits the schema and lies in one partition, and to measure it. A folder
 * such as day=2025-03-01 gives an identity partition's value to a file that does not store the column. */
#include "commit/partitioner.h"
#include "ops/commands.h"
#include "ops/maintain/hive.h"
#include "ops/maintain/measure.h"
#include "ops/maintain/reach.h"
#include "ops/maintain/upkeep.h"
#include "storage/path.h"
#include "table/entry_reader.h"
#include "table/json.h"

#define MAPPING_KEY "schema.name-mapping.default"

typedef struct {
    const char *source, *filter;

    /* Of one attempt. */
    calve_change *change;
    const char *root;
    calve_format_kind format; /* CALVE_PUFFIN until the source or a file's name says */
    CALVE_VEC(calve_entry) files;
} adoption;

static calve_status map_fields(json_t *entries, const calve_type *type, calve_error *err) {
    for (size_t i = 0; type->kind != CALVE_VARIANT && i < type->field_count; i++) {
        const calve_field *field = &type->fields[i];
        CALVE_TRY(calve_json_push(entries, err, "{s:i,s:[s]}", "field-id", field->id, "names", field->name));
        if (field->type->kind <= CALVE_VARIANT) continue;
        json_t *entry = json_array_get(entries, i);
        CALVE_TRY(calve_json_put(entry, "fields", err, "[]"));
        CALVE_TRY(map_fields(json_object_get(entry, "fields"), field->type, err));
    }
    return CALVE_OK;
}

/* Files from outside have no field ids, so readers need the names that go with them. */
static calve_status ensure_mapping(json_t *updates, const calve_metadata *base, void *context,
                                   calve_error *err) {
    (void)context;
    if (calve_props_get(&base->properties, MAPPING_KEY, NULL)) return CALVE_OK;
    json_t *mapping = json_array();
    calve_buf text = {0};
    calve_status st;
    CALVE_CHECK(calve_allocated(mapping, err));
    CALVE_CHECK(map_fields(mapping, base->schema->type, err));
    CALVE_CHECK(calve_json_write(&text, mapping, err));
    st = calve_update_property(updates, MAPPING_KEY, calve_buf_text(&text), err);
done:
    json_decref(mapping);
    calve_buf_free(&text);
    return st;
}

static calve_status note_file(void *context, const calve_listed *listed, calve_error *err) {
    adoption *a = context;
    const char *rest = listed->path + strlen(a->root), *ending = strrchr(calve_path_name(listed->path), '.');
    if (listed->is_folder || calve_path_is_hidden(rest)) return CALVE_OK;
    calve_entry entry = {.status = CALVE_ADDED,
                         .format = a->format,
                         .spec_id = CALVE_NO_ID,
                         .snapshot_id = CALVE_UNASSIGNED,
                         .sequence = CALVE_UNASSIGNED,
                         .file_sequence = CALVE_UNASSIGNED,
                         .first_row_id = CALVE_UNASSIGNED};
    if (entry.format == CALVE_PUFFIN)
        entry.format = ending && !strcmp(ending, ".avro") ? CALVE_AVRO : CALVE_PARQUET;
    CALVE_TRY(calve_allocated(entry.path = calve_arena_strdup(&a->change->arena, listed->path), err));
    return CALVE_VEC_PUSH(&a->files, entry, err);
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(((const calve_entry *)left)->path, ((const calve_entry *)right)->path);
}

/* The source is a path, or one of Spark's `parquet`.`PATH` and `avro`.`PATH`. */
static calve_status list_source(adoption *a, calve_error *err) {
    static const char *const prefixes[] = {[CALVE_PARQUET] = "`parquet`.`", [CALVE_AVRO] = "`avro`.`"};
    calve_arena *arena = &a->change->arena;
    calve_bytes path = calve_bytes_of(a->source);
    a->format = CALVE_PUFFIN;
    for (size_t i = 0; i < CALVE_COUNT(prefixes); i++) {
        size_t size = strlen(prefixes[i]);
        if (path.size <= size || strncmp(a->source, prefixes[i], size) != 0 ||
            path.data[path.size - 1] != '`')
            continue;
        path = (calve_bytes){path.data + size, path.size - size - 1};
        a->format = (calve_format_kind)i;
        break;
    }
    if (!path.size || *path.data == '`')
        return calve_error_set(err, CALVE_UNSUPPORTED, "'%s' is not a path to Parquet or Avro files",
                               a->source);
    CALVE_TRY(calve_allocated(a->root = calve_arena_text(arena, path), err));
    CALVE_TRY(calve_path_absolute(&a->root, arena, a->root, err));
    CALVE_TRY(calve_io_list(a->change->view.io, a->root, true, note_file, a, err));
    CALVE_VEC_SORT(&a->files, compare_paths);
    return a->files.count ? CALVE_OK : note_file(a, &(calve_listed){a->root}, err);
}

static calve_status apply_filter(adoption *a, calve_error *err) {
    calve_arena *arena = &a->change->arena;
    calve_hive_filter filter;
    size_t kept = 0;
    CALVE_TRY(calve_hive_filter_parse(&filter, arena, a->filter, a->change->view.metadata, err));
    for (size_t i = 0; i < a->files.count; i++) {
        const char *path = a->files.items[i].path;
        bool passes;
        calve_status st = calve_hive_filter_test(&passes, arena, &filter, path, err);
        CALVE_TRY(calve_error_wrap(err, st, "cannot add %s", path));
        if (passes) a->files.items[kept++] = a->files.items[i];
    }
    a->files.count = kept;
    return kept ? CALVE_OK
                : calve_error_set(err, CALVE_NOT_FOUND, "%s has no partition %s", a->root, a->filter);
}

static calve_status refuse_duplicates(const adoption *a, calve_error *err) {
    calve_entries live = {0};
    calve_map paths = {0};
    const char *real;
    calve_status st;
    CALVE_CHECK(calve_view_files(&live, NULL, &a->change->view, a->change->read, err));
    for (size_t i = 0; i < live.count; i++) {
        CALVE_CHECK(calve_real_path(&real, &paths.keys, live.items[i]->path, err));
        CALVE_CHECK(calve_map_put(&paths, calve_bytes_of(real), NULL, err));
    }
    for (size_t i = 0; i < a->files.count; i++) {
        const char *path = a->files.items[i].path;
        CALVE_CHECK(calve_real_path(&real, &paths.keys, path, err));
        const calve_map_entry *twin = calve_map_find(&paths, calve_bytes_of(real));
        if (twin && twin->value)
            CALVE_CHECK(calve_error_set(err, CALVE_INVALID, "%s and %s are one file",
                                        (const char *)twin->value, path));
        if (twin) CALVE_CHECK(calve_error_set(err, CALVE_EXISTS, "%s is already in the table", path));
        CALVE_CHECK(calve_map_put(&paths, calve_bytes_of(real), path, err));
    }
done:
    calve_map_free(&paths);
    CALVE_VEC_FREE(&live);
    return st;
}

/* The reading of one file. */
typedef struct {
    calve_entry *entry;
    calve_arena arena;
    calve_datafile_options options;
    calve_partitioner partitioner;
    calve_measure measure;
    calve_tally tally;
} reading;

static calve_status find_constants(reading *r, const calve_metadata *metadata, const calve_type *stored,
                                   calve_error *err) {
    const calve_spec *spec = metadata->spec;
    calve_constant *constants = CALVE_ARENA_NEW(&r->arena, calve_constant, spec->field_count);
    CALVE_TRY(calve_allocated(r->options.constants = constants, err));
    for (const calve_partition_field *field = spec->fields; field && field < spec->fields + spec->field_count;
         field++) {
        const calve_field *source = calve_schema_find(metadata->schema->type, field->source_id, NULL);
        if (!source || field->transform.kind != CALVE_IDENTITY || calve_schema_find(stored, source->id, NULL))
            continue;
        calve_constant *constant = &constants[r->options.constant_count++];
        bool is_given;
        constant->field_id = source->id;
        CALVE_TRY(calve_hive_value(&constant->value, &is_given, &r->arena, r->entry->path, source, err));
        if (!is_given)
            return calve_error_set(err, CALVE_INVALID, "neither a column nor a folder gives its %s",
                                   source->name);
    }
    return CALVE_OK;
}

/* A file's own ids win over names, so those of another table would put its values in the wrong columns. */
static calve_status check_ids(const calve_type *stored, const calve_mapping *mapping, calve_error *err) {
    for (size_t i = 0; stored->kind != CALVE_VARIANT && i < stored->field_count; i++) {
        const calve_field *field = &stored->fields[i];
        const calve_mapping *mapped = calve_mapping_child(mapping, field->name);
        if (field->id >= CALVE_ID_FIRST_RESERVED)
            return calve_error_set(err, CALVE_INVALID, "it has the reserved column %s", field->name);
        if (field->id != (mapped ? mapped->id : CALVE_NO_ID))
            return calve_error_set(err, CALVE_INVALID,
                                   "its column %s has the field id %" PRId32 ", which is not the table's for "
                                   "that name: use `calve import`, which copies the rows",
                                   field->name, field->id);
        CALVE_TRY(check_ids(field->type, mapped, err));
    }
    return CALVE_OK;
}

static calve_status check_columns(const calve_type *stored, const calve_metadata *metadata,
                                  calve_error *err) {
    CALVE_TRY(check_ids(stored, metadata->mapping, err));
    for (size_t i = 0; i < stored->field_count; i++)
        if (calve_schema_find(metadata->schema->type, stored->fields[i].id, NULL)) return CALVE_OK;
    return calve_error_set(err, CALVE_INVALID, "it has none of the table's columns");
}

static calve_status take_batch(void *context, calve_entry_reader *reader, calve_error *err) {
    reading *r = context;
    CALVE_TRY(calve_column_check_required(&reader->batch, reader->batch.type, err));
    CALVE_TRY(calve_partitioner_assign(&r->partitioner, &reader->batch, err));
    if (calve_partitioner_count(&r->partitioner) > 1)
        return calve_error_set(err, CALVE_INVALID,
                               "its rows are of several partitions: use `calve import`, which copies them");
    CALVE_TRY(calve_measure_add(&r->measure, &reader->batch, err));
    return calve_tally_add(&r->tally, &reader->batch, err);
}

static calve_status open_file(calve_datafile **out, reading *r, const calve_view *view, calve_error *err) {
    calve_file *file;
    calve_datafile_close(*out);
    *out = NULL;
    CALVE_TRY(calve_io_open(&file, view->io, r->entry->path, err));
    r->entry->file_size = (int64_t)file->size;
    return calve_datafile_open(out, file, r->entry->format, &r->options, err);
}

static calve_status adopt_file(void *context, size_t index, unsigned slot, calve_error *err) {
    (void)slot;
    adoption *a = context;
    calve_change *change = a->change;
    const calve_metadata *metadata = change->view.metadata;
    reading r = {.options.mapping = metadata->mapping};
    calve_read_request request = {.projection = change->stored};
    calve_status st;
    CALVE_CHECK(
        calve_allocated(r.entry = calve_arena_copy(&r.arena, &a->files.items[index], sizeof *r.entry), err));
    request.entry = r.entry;
    CALVE_CHECK(open_file(&request.datafile, &r, &change->view, err));
    CALVE_CHECK(check_columns(request.datafile->schema, metadata, err));
    if (!(r.entry->record_count = (int64_t)request.datafile->row_count)) goto done;
    CALVE_CHECK(find_constants(&r, metadata, request.datafile->schema, err));
    if (r.options.constant_count) CALVE_CHECK(open_file(&request.datafile, &r, &change->view, err));
    CALVE_CHECK(calve_partitioner_init(&r.partitioner, metadata->spec, err));
    CALVE_CHECK(calve_read_each(change->view.env, &request, take_batch, &r, err));
    CALVE_CHECK(calve_partitioner_describe(r.entry, &r.arena, &r.partitioner, 0, err));
    CALVE_CHECK(calve_measure_finish(r.entry, &r.arena, &r.measure, metadata, err));
    pthread_mutex_lock(&change->lock);
    st = calve_tally_merge(&change->new_rows, &r.tally, err);
    pthread_mutex_unlock(&change->lock);
    if (st == CALVE_OK) st = calve_change_add(change, r.entry, &r.arena, err);
done:
    calve_datafile_close(request.datafile);
    calve_partitioner_free(&r.partitioner);
    calve_measure_free(&r.measure);
    calve_tally_free(&r.tally);
    calve_arena_free(&r.arena);
    return calve_error_wrap(err, st, "cannot add %s", a->files.items[index].path);
}

static calve_status adopt(calve_job *job, void *context, calve_error *err) {
    adoption a = *(adoption *)context;
    calve_outcome *outcome = job->outcome;
    const calve_snapshot *staged;
    calve_status st;
    job->txn->pinned = true; /* or a concurrent run could add the same files */
    CALVE_CHECK(calve_txn_alter(job->txn, ensure_mapping, NULL, err));
    CALVE_CHECK(calve_change_new(&a.change, &job->txn->view, job->branch, "add-files", err));
    a.change->new_rows.keeps_sample = false;
    CALVE_CHECK(list_source(&a, err));
    if (a.filter && *a.filter) CALVE_CHECK(apply_filter(&a, err));
    CALVE_CHECK(refuse_duplicates(&a, err));
    CALVE_CHECK(calve_env_run(job->session->env, "reading files", a.files.count, adopt_file, &a, err));
    outcome->rows_inserted = a.change->rows_inserted = (int64_t)a.change->new_rows.count;
    outcome->data_files_added = (int64_t)a.change->added.count;
    if (job->session->dry_run || !a.change->added.count) goto done;
    st = calve_txn_stage(&staged, job->txn, a.change, err);
    a.change = NULL;
    if (st == CALVE_OK) outcome->snapshot_id = staged->id;
done:
    calve_change_free(a.change);
    CALVE_VEC_FREE(&a.files);
    return st;
}

static calve_status run(calve_report *out, calve_session *session, const calve_arguments *arguments,
                        calve_error *err) {
    adoption a = {arguments->operands[1], calve_props_get(&arguments->options, "partition-filter", NULL)};
    calve_outcome outcome;
    CALVE_TRY(calve_session_change(&outcome, session, arguments->operands[0], adopt, &a, err));
    return calve_report_outcome(out, &outcome, err);
}

const calve_command calve_add_files_command = {
    .name = "add-files",
    .operands = "TABLE PATH",
    .summary = "Make existing Parquet or Avro files part of a table, without copying them",
    .examples = "calve add-files db.events /data/hive/events\n"
                "calve add-files db.events /data/hive/events --partition-filter day=2025-03-01/region=eu",
    .min_operands = 2,
    .max_operands = 2,
    .options =
        (const calve_option[]){{"partition-filter", "COL=VALUE[/...]", "only the files in such folders"},
                               {0}},
    .run = run,
};
