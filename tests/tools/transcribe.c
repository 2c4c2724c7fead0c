/* transcribe: decodes files and encodes them again, so that other implementations can judge both directions.
 *
 *     transcribe rows IN OUT CODEC             an Avro file
 *     transcribe table METADATA OUT [STRIDE]   the current snapshot's manifests, under the list
 * OUT/list.avro, and new vectors that delete every STRIDEth row transcribe data METADATA OUT             the
 * same, with its Avro data files transcribe vector FILE CARDINALITY ROWS  prints the positions of a file that
 * is one bare vector
 *
 * Any failure is one line on standard error and the exit status 1. */
#include <stdio.h>

#include "format/puffin/vector.h"
#include "format/writer.h"
#include "table/view.h"

static calve_error error, *const err = &error;
static calve_arena arena;
static calve_io *io;

static void must(calve_status st) {
    if (st == CALVE_OK) return;
    fprintf(stderr, "error: %s\n", error.message);
    _Exit(1);
}

static int64_t number(const char *text) {
    int64_t value;
    if (!calve_parse_int(&value, text)) must(calve_error_set(err, CALVE_USAGE, "%s is no number", text));
    return value;
}

/* Closes `from`, and gives the new file's size. */
static int64_t copy_rows(calve_datafile *from, const calve_type *schema, const char *path,
                         const calve_props *settings) {
    calve_write_options options;
    calve_reader *reader;
    calve_writer *writer;
    calve_sink *sink;
    calve_column batch = {0};
    calve_written written;
    must(calve_write_options_init(&options, settings, schema, false, err));
    must(calve_column_init(&batch, schema, err));
    must(calve_reader_open(&reader, from, schema, NULL, NULL, err));
    must(calve_reader_read(&batch, reader, 0, from->row_count, NULL, err));
    must(calve_io_create(&sink, io, path, err));
    must(calve_writer_open(&writer, sink, schema, &options, NULL, err));
    must(calve_writer_write(writer, &batch, err));
    must(calve_writer_finish(&written, &arena, writer, err));
    calve_writer_free(writer);
    calve_sink_free(sink);
    calve_reader_free(reader);
    calve_column_free(&batch);
    calve_datafile_close(from);
    return written.file_size;
}

static void transcribe_rows(const char *in, const char *out, const char *codec) {
    calve_prop settings[] = {{"write.format.default", "avro"}, {"write.avro.compression-codec", codec}};
    calve_file *file;
    calve_datafile *datafile;
    must(calve_io_open(&file, io, in, err));
    must(
        calve_datafile_open(&datafile, file, CALVE_AVRO, &(calve_datafile_options){.standalone = true}, err));
    copy_rows(datafile, datafile->schema, out, &(calve_props){settings, CALVE_COUNT(settings)});
}

static const char *fresh_path(const char *folder, const char *extension) {
    static unsigned count;
    return calve_arena_printf(&arena, "%s/%u.%s", folder, count++, extension);
}

static calve_manifest copy_manifest(const calve_view *view, const calve_manifest *from, const char *folder,
                                    bool with_data) {
    const calve_metadata *metadata = view->metadata;
    calve_entry_list list;
    must(calve_view_entries(&list, view, from, err));
    const calve_entry **entries = CALVE_ARENA_NEW(&arena, const calve_entry *, list.count);
    for (size_t i = 0; i < list.count; i++) {
        calve_entry *entry = calve_arena_copy(&arena, &list.items[i], sizeof *entry);
        entries[i] = entry;
        if (entry->format != CALVE_AVRO || entry->content != CALVE_DATA || !with_data) continue;
        calve_datafile *datafile;
        must(calve_view_open(&datafile, &arena, view, entry, metadata->schema->type, err));
        entry->path = fresh_path(folder, "avro");
        entry->file_size = copy_rows(datafile, metadata->schema->type, entry->path, &metadata->properties);
        entry->split_count = 0;
    }
    calve_manifest copy;
    must(calve_manifest_write(&copy, &arena, io, fresh_path(folder, "avro"), metadata,
                              from->added_snapshot_id, entries, list.count, err));
    copy.sequence = from->sequence;
    copy.first_row_id = from->first_row_id;
    return copy;
}

static calve_manifest add_vectors(const calve_view *view, const char *folder, int64_t stride) {
    calve_entries data = {0};
    calve_sink *sink;
    calve_vector_writer *writer;
    calve_bitset deleted = {0};
    must(calve_view_files(&data, NULL, view, view->metadata->current, err));
    const char *path = fresh_path(folder, "puffin");
    must(calve_io_create(&sink, io, path, err));
    must(calve_vector_writer_open(&writer, sink, err));
    calve_entry *vectors = CALVE_ARENA_NEW(&arena, calve_entry, data.count);
    for (size_t i = 0; i < data.count; i++) {
        const calve_entry *target = data.items[i];
        calve_vector_place place;
        must(calve_bitset_init(&deleted, (uint64_t)target->record_count, false, err));
        for (uint64_t row = 0; row < deleted.size; row += (uint64_t)stride) calve_bitset_set(&deleted, row);
        must(calve_vector_writer_add(&place, writer, target->path, &deleted, err));
        vectors[i] = (calve_entry){CALVE_ADDED,
                                   CALVE_POSITION_DELETES,
                                   CALVE_PUFFIN,
                                   target->spec_id,
                                   -1,
                                   path,
                                   CALVE_UNASSIGNED,
                                   CALVE_UNASSIGNED,
                                   CALVE_UNASSIGNED,
                                   CALVE_UNASSIGNED,
                                   place.cardinality,
                                   .partition_type = target->partition_type,
                                   .partition = target->partition,
                                   .referenced_data_file = target->path,
                                   .content_offset = place.offset,
                                   .content_size = place.size};
        data.items[i] = &vectors[i];
    }
    must(calve_vector_writer_finish(writer, err));
    for (size_t i = 0; i < data.count; i++) vectors[i].file_size = (int64_t)sink->size;
    calve_manifest manifest;
    must(calve_manifest_write(&manifest, &arena, io, fresh_path(folder, "avro"), view->metadata,
                              view->metadata->current->id, data.items, data.count, err));
    calve_vector_writer_free(writer);
    calve_sink_free(sink);
    calve_bitset_free(&deleted);
    CALVE_VEC_FREE(&data);
    return manifest;
}

static void transcribe_table(const calve_env *env, const char *path, const char *folder, bool with_data,
                             int64_t stride) {
    calve_metadata *metadata;
    must(calve_metadata_load(&metadata, io, path, err));
    calve_view view = {env, io, .metadata = metadata};
    must(calve_cache_new(&view.cache, err));
    calve_manifest_list list;
    must(calve_view_manifests(&list, &view, metadata->current, err));
    calve_manifest *copies = CALVE_ARENA_NEW(&arena, calve_manifest, list.count + 1);
    for (size_t i = 0; i < list.count; i++)
        copies[i] = copy_manifest(&view, &list.items[i], folder, with_data);
    if (stride) copies[list.count++] = add_vectors(&view, folder, stride);
    calve_snapshot snapshot = *metadata->current;
    snapshot.manifest_list = calve_arena_printf(&arena, "%s/list.avro", folder);
    snapshot.first_row_id = metadata->next_row_id;
    must(calve_manifest_list_write(&(int64_t){0}, io, metadata, &snapshot, copies, list.count, err));
    calve_cache_free(view.cache);
    calve_metadata_free(metadata);
}

static void print_vector(const char *path, int64_t cardinality, int64_t size) {
    calve_file *file;
    calve_bitset rows = {0};
    must(calve_io_open(&file, io, path, err));
    must(calve_bitset_init(&rows, (uint64_t)size, false, err));
    must(calve_vector_read(&rows, file, (calve_vector_place){0, (int64_t)file->size, cardinality}, err));
    for (uint64_t row = 0; row < rows.size; row++)
        if (calve_bitset_get(&rows, row)) printf("%" PRIu64 "\n", row);
    calve_bitset_free(&rows);
    calve_file_close(file);
}

int main(int argc, char **argv) {
    calve_env env = {0};
    must(calve_io_new(&io, &env, NULL, err));
    if (argc == 5 && strcmp(argv[1], "rows") == 0)
        transcribe_rows(argv[2], argv[3], argv[4]);
    else if ((argc == 4 || argc == 5) && strcmp(argv[1], "table") == 0)
        transcribe_table(&env, argv[2], argv[3], false, argc == 5 ? number(argv[4]) : 0);
    else if (argc == 4 && strcmp(argv[1], "data") == 0)
        transcribe_table(&env, argv[2], argv[3], true, 0);
    else if (argc == 5 && strcmp(argv[1], "vector") == 0)
        print_vector(argv[2], number(argv[3]), number(argv[4]));
    else
        must(calve_error_set(err, CALVE_USAGE, "see the top of transcribe.c"));
    calve_io_free(io);
    calve_arena_free(&arena);
    return 0;
}
