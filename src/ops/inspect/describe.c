/* describe.c: one table at a glance, as a record for programs and as text for people. */
#include "column/scalar.h"
#include "ops/commands.h"

#define DESCRIPTION_COLUMNS                                                                                  \
    "table string, location string, metadata_file string, uuid string, format_version int, "                 \
    "snapshot_id string, columns list<struct<id int, name string, type string, required boolean, "           \
    "doc string>>, partitioning list<string>, sort_order list<string>, identifier_fields list<string>, "     \
    "properties map<string, string>, data_files long, data_records long, position_delete_files long, "       \
    "position_delete_records long, equality_delete_files long, equality_delete_records long, bytes long"

typedef struct {
    const calve_metadata *metadata;
    calve_arena *arena;
    calve_value columns, partitioning, sort_order, identifier_fields;
    int64_t files[3], records[3], bytes; /* by calve_content */
} description;

/* Whole, where CALVE_TYPE_NAME would cut it short. */
static calve_status spell_type(calve_buf *out, const calve_type *type, calve_error *err) {
    if (type->kind < CALVE_STRUCT) return calve_buf_append_text(out, CALVE_TYPE_NAME(type), err);
    CALVE_TRY(calve_buf_printf(out, err, "%s<", calve_kind_name(type->kind)));
    for (size_t i = 0; i < type->field_count; i++) {
        if (i) CALVE_TRY(calve_buf_append_text(out, ", ", err));
        if (type->kind == CALVE_STRUCT) CALVE_TRY(calve_buf_printf(out, err, "%s: ", type->fields[i].name));
        CALVE_TRY(spell_type(out, type->fields[i].type, err));
    }
    return calve_buf_append_text(out, ">", err);
}

enum { ID, NAME, TYPE, REQUIRED, DOC, COLUMN_FACTS };

static calve_status describe_column(calve_value *out, calve_arena *arena, const calve_field *field,
                                    calve_error *err) {
    calve_buf type = {0};
    calve_status st = spell_type(&type, field->type, err);
    calve_value facts[COLUMN_FACTS] = {calve_value_integer(field->id), calve_value_text(field->name),
                                       calve_value_text(calve_arena_text(arena, calve_buf_view(&type))),
                                       calve_value_integer(field->required), calve_value_text(field->doc)};
    calve_buf_free(&type);
    *out = calve_report_items(calve_arena_copy(arena, facts, sizeof facts), COLUMN_FACTS);
    return st == CALVE_OK && !(facts[TYPE].valid && out->nested.items) ? calve_error_nomem(err) : st;
}

/* Such as "id", "day(at)" or "bucket[16](id) DESC NULLS LAST". */
static calve_status describe_term(calve_value *out, const description *d, int32_t id, const char *transform,
                                  const char *suffix, calve_error *err) {
    const calve_type *schema = calve_metadata_schema_with(d->metadata, id);
    const char *name = schema ? calve_schema_full_name(d->arena, schema, id) : "?";
    CALVE_TRY(calve_allocated(name, err));
    const char *text = strcmp(transform, "identity") == 0
                           ? calve_arena_printf(d->arena, "%s%s", name, suffix)
                           : calve_arena_printf(d->arena, "%s(%s)%s", transform, name, suffix);
    *out = calve_value_text(text);
    return calve_allocated(text, err);
}

static calve_status describe_layout(description *d, calve_error *err) {
    static const char *const directions[2][2] = {{" ASC NULLS FIRST", " ASC NULLS LAST"},
                                                 {" DESC NULLS FIRST", " DESC NULLS LAST"}};
    const calve_schema_version *schema = d->metadata->schema;
    const calve_spec *spec = d->metadata->spec;
    const calve_sort_order *order = d->metadata->sort_order;
    calve_value *at = CALVE_ARENA_NEW(d->arena, calve_value,
                                      schema->type->field_count + spec->field_count + order->field_count +
                                          schema->identifier_count);
    CALVE_TRY(calve_allocated(at, err));

    d->columns = calve_report_items(at, schema->type->field_count);
    for (size_t i = 0; i < schema->type->field_count; i++)
        CALVE_TRY(describe_column(at++, d->arena, &schema->type->fields[i], err));
    d->partitioning = calve_report_items(at, spec->field_count);
    for (size_t i = 0; i < spec->field_count; i++)
        CALVE_TRY(describe_term(at++, d, spec->fields[i].source_id, spec->fields[i].transform_text, "", err));
    d->sort_order = calve_report_items(at, order->field_count);
    for (size_t i = 0; i < order->field_count; i++) {
        const calve_sort_field *key = &order->fields[i];
        char transform[32];
        calve_transform_format(transform, key->transform);
        CALVE_TRY(describe_term(at++, d, key->source_id, transform,
                                directions[key->descending][key->nulls_last], err));
    }
    d->identifier_fields = calve_report_items(at, schema->identifier_count);
    for (size_t i = 0; i < schema->identifier_count; i++)
        CALVE_TRY(describe_term(at++, d, schema->identifier_ids[i], "identity", "", err));
    return CALVE_OK;
}

static void add(int64_t *total, int64_t more) {
    if (more > 0 && __builtin_add_overflow(*total, more, total)) *total = INT64_MAX;
}

/* From the manifests, since a snapshot's summary is only its writer's word. */
static calve_status count_files(description *d, const calve_view *view, calve_error *err) {
    calve_entries entries = {0};
    calve_status st = calve_view_files(&entries, NULL, view, d->metadata->current, err);
    if (st == CALVE_OK) st = calve_view_files(NULL, &entries, view, d->metadata->current, err);
    for (size_t i = 0; i < entries.count; i++) {
        const calve_entry *entry = entries.items[i];
        d->files[entry->content]++;
        add(&d->records[entry->content], entry->record_count);
        add(&d->bytes, calve_entry_is_vector(entry) ? entry->content_size : entry->file_size);
    }
    CALVE_VEC_FREE(&entries);
    return st;
}

static calve_status print_terms(calve_buf *out, const char *label, const calve_value *terms,
                                calve_error *err) {
    for (size_t i = 0; i < terms->nested.count; i++) {
        CALVE_TRY(i ? calve_buf_append_text(out, ", ", err) : calve_buf_printf(out, err, "%-18s", label));
        CALVE_TRY(calve_buf_printf(out, err, "%.*s", CALVE_BYTES_ARG(terms->nested.items[i].bytes)));
    }
    return terms->nested.count ? calve_buf_append_text(out, "\n", err) : CALVE_OK;
}

static calve_status print_columns(calve_buf *out, const calve_value *columns, calve_error *err) {
    size_t widest = 0;
    for (size_t i = 0; i < columns->nested.count; i++)
        widest = CALVE_MAX(widest, calve_utf8_length(columns->nested.items[i].nested.items[NAME].bytes));
    CALVE_TRY(calve_buf_append_text(out, "\nColumns\n", err));
    for (size_t i = 0; i < columns->nested.count; i++) {
        const calve_value *facts = columns->nested.items[i].nested.items;
        CALVE_TRY(calve_buf_printf(out, err, "  %.*s", CALVE_BYTES_ARG(facts[NAME].bytes)));
        CALVE_TRY(calve_buf_fill(out, ' ', widest + 2 - calve_utf8_length(facts[NAME].bytes), err));
        CALVE_TRY(calve_buf_printf(out, err, "%.*s%s%s%.*s\n", CALVE_BYTES_ARG(facts[TYPE].bytes),
                                   facts[REQUIRED].integer ? " not null" : "",
                                   facts[DOC].valid ? "  -- " : "", CALVE_BYTES_ARG(facts[DOC].bytes)));
    }
    return CALVE_OK;
}

static calve_status print(calve_buf *out, const char *name, const description *d, calve_error *err) {
    static const char *const labels[] = {"Data", "Position deletes", "Equality deletes"};
    const calve_metadata *m = d->metadata;
    CALVE_TRY(calve_buf_printf(out, err, "%-18s%s\n%-18s%s\n%-18s%d\n", "Table", name, "Location",
                               m->location, "Format version", m->format_version));
    if (m->current)
        CALVE_TRY(calve_buf_printf(out, err, "%-18s%" PRId64 " (of %s)\n", "Snapshot", m->current->id,
                                   CALVE_COUNT_TEXT((int64_t)m->snapshot_count, "snapshot")));
    for (size_t i = 0; i < CALVE_COUNT(labels); i++)
        if (i == CALVE_DATA || d->files[i])
            CALVE_TRY(calve_buf_printf(out, err, "%-18s%s in %s\n", labels[i],
                                       CALVE_COUNT_TEXT(d->records[i], "record"),
                                       CALVE_COUNT_TEXT(d->files[i], "file")));
    CALVE_TRY(calve_buf_printf(out, err, "%-18s%s\n", "Size", CALVE_SIZE_TEXT(d->bytes)));
    CALVE_TRY(print_terms(out, "Partitioned by", &d->partitioning, err));
    CALVE_TRY(print_terms(out, "Ordered by", &d->sort_order, err));
    CALVE_TRY(print_terms(out, "Identified by", &d->identifier_fields, err));
    CALVE_TRY(print_columns(out, &d->columns, err));
    for (size_t i = 0; i < m->properties.count; i++)
        CALVE_TRY(calve_buf_printf(out, err, "%s  %s = %s\n", i ? "" : "\nProperties\n",
                                   m->properties.items[i].key, m->properties.items[i].value));
    return CALVE_OK;
}

static calve_status run_describe(calve_report *out, calve_session *session, const calve_arguments *arguments,
                                 calve_error *err) {
    const char *name = arguments->operands[0];
    calve_view view;
    CALVE_TRY(calve_session_read(&view, &out->arena, session, name, err));
    const calve_metadata *m = view.metadata;
    description d = {.metadata = m, .arena = &out->arena};
    CALVE_TRY(describe_layout(&d, err));
    CALVE_TRY(count_files(&d, &view, err));

    calve_value snapshot_id, properties;
    CALVE_TRY(calve_report_snapshot_id(&snapshot_id, d.arena, m->current ? m->current->id : -1, err));
    CALVE_TRY(calve_report_props(&properties, d.arena, &m->properties, err));
    calve_value row[18] = {calve_value_text(name),
                           calve_value_text(m->location),
                           calve_value_text(m->path),
                           calve_value_text(m->uuid),
                           calve_value_integer(m->format_version),
                           snapshot_id,
                           d.columns,
                           d.partitioning,
                           d.sort_order,
                           d.identifier_fields,
                           properties,
                           [17] = calve_value_integer(d.bytes)};
    for (size_t i = 0; i < CALVE_COUNT(d.files); i++) {
        row[11 + 2 * i] = calve_value_integer(d.files[i]);
        row[12 + 2 * i] = calve_value_integer(d.records[i]);
    }
    CALVE_TRY(calve_report_record(out, DESCRIPTION_COLUMNS, row, err));
    return print(&out->text, name, &d, err);
}

const calve_command calve_describe_command = {
    .name = "describe",
    .operands = "TABLE",
    .summary = "Show a table's columns, layout, size and properties",
    .examples = "calve describe db.events\ncalve describe ./warehouse/db/events --format json",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_describe,
};
