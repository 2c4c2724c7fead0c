/* json_shape.c: see json_shape.h. The result does not depend on how the rows were shared among threads. */
#include "format/text/json_shape.h"

/* An object with more distinct keys than the first is a map. */
enum { MOST_FIELDS = 200, MOST_COLUMNS = 10000 };

static void free_shape(calve_shape *shape) {
    if (shape) calve_shape_clear(shape);
    calve_free(shape);
}

static void free_members(calve_shape *shape) {
    for (size_t i = 0; i < shape->members.entries.count; i++)
        free_shape(shape->members.entries.items[i].value);
    calve_map_free(&shape->members);
}

void calve_shape_clear(calve_shape *shape) {
    free_members(shape);
    free_shape(shape->element);
    free_shape(shape->value);
    *shape = (calve_shape){0};
}

static calve_status ensure(calve_shape **shape, calve_error *err) {
    return *shape ? CALVE_OK : calve_allocated(*shape = CALVE_NEW(calve_shape, 1), err);
}

static bool can_name_a_field(calve_bytes key) {
    return key.size && !memchr(key.data, 0, key.size);
}

/* Keys tend to come in the same order in every object. */
static calve_shape *find_member(const calve_shape *shape, calve_bytes key, size_t likely) {
    const calve_map *members = &shape->members;
    if (likely < members->entries.count && calve_bytes_equal(members->entries.items[likely].key, key))
        return members->entries.items[likely].value;
    return calve_map_get(members, key);
}

static calve_status add_member(calve_shape **out, calve_shape *shape, calve_bytes key, uint64_t offset,
                               calve_error *err) {
    calve_map_entry *entry;
    CALVE_TRY(calve_map_add(&entry, &shape->members, key, err));
    CALVE_TRY(calve_allocated(*out = entry->value = CALVE_NEW(calve_shape, 1), err));
    (*out)->first = offset;
    (*out)->has_plain_key = calve_json_is_plain(key);
    return CALVE_OK;
}

static calve_status merge(calve_shape *shape, const calve_shape *more, calve_error *err);

static calve_status become_map(calve_shape *shape, calve_error *err) {
    CALVE_TRY(ensure(&shape->value, err));
    for (size_t i = 0; i < shape->members.entries.count; i++)
        CALVE_TRY(merge(shape->value, shape->members.entries.items[i].value, err));
    free_members(shape);
    return CALVE_OK;
}

static calve_status nested_member(calve_shape **out, calve_shape *shape, calve_bytes key, size_t likely,
                                  uint64_t offset, calve_error *err) {
    if ((*out = shape->value ? shape->value : find_member(shape, key, likely))) return CALVE_OK;
    if (shape->members.entries.count < MOST_FIELDS && can_name_a_field(key))
        return add_member(out, shape, key, offset, err);
    CALVE_TRY(become_map(shape, err));
    *out = shape->value;
    return CALVE_OK;
}

static calve_status column_member(calve_shape **out, calve_shape *rows, calve_bytes key, size_t likely,
                                  uint64_t offset, calve_error *err) {
    if ((*out = find_member(rows, key, likely))) return CALVE_OK;
    if (!can_name_a_field(key))
        return calve_error_set(err, CALVE_INVALID,
                               "a key that is empty or holds \\u0000 cannot name a column");
    if (rows->members.entries.count == MOST_COLUMNS)
        return calve_error_set(err, CALVE_UNSUPPORTED, "the rows have more than %d different keys",
                               MOST_COLUMNS);
    return add_member(out, rows, key, offset, err);
}

static calve_status merge_members(calve_shape *shape, const calve_shape *more, bool are_columns,
                                  calve_error *err) {
    for (size_t i = 0; i < more->members.entries.count; i++) {
        const calve_map_entry *entry = &more->members.entries.items[i];
        const calve_shape *theirs = entry->value;
        calve_shape *ours;
        CALVE_TRY(
            (are_columns ? column_member : nested_member)(&ours, shape, entry->key, i, theirs->first, err));
        CALVE_TRY(merge(ours, theirs, err));
    }
    return CALVE_OK;
}

static calve_status merge(calve_shape *shape, const calve_shape *more, calve_error *err) {
    shape->kinds |= more->kinds;
    shape->first = CALVE_MIN(shape->first, more->first);
    calve_evidence_merge(&shape->evidence, &more->evidence);
    if (more->element) {
        CALVE_TRY(ensure(&shape->element, err));
        CALVE_TRY(merge(shape->element, more->element, err));
    }
    if (!more->value) return merge_members(shape, more, false, err);
    CALVE_TRY(become_map(shape, err));
    return merge(shape->value, more->value, err);
}

calve_status calve_shape_merge_rows(calve_shape *rows, const calve_shape *more, calve_error *err) {
    return merge_members(rows, more, true, err);
}

typedef struct {
    calve_json_lexer *lexer;
    const calve_text_settings *settings;
    const calve_text_chunk *chunk;
} surveyor;

static calve_status note(calve_shape *shape, const surveyor *s, calve_error *err) {
    calve_json_token token;
    CALVE_TRY(calve_json_value(&token, s->lexer, err));
    if (shape->is_typed) return calve_json_finish(&token, s->lexer, err);
    if (token.kind == CALVE_JSON_NULL ||
        (token.kind == CALVE_JSON_STRING && calve_text_is_null(s->settings, token.text)))
        return CALVE_OK;
    shape->kinds |= 1u << token.kind;
    if (token.kind == CALVE_JSON_BOOLEAN) shape->evidence.saw |= CALVE_SAW_BOOLEAN;
    if (token.kind == CALVE_JSON_NUMBER) calve_evidence_note_number(&shape->evidence, token.text);
    if (token.kind == CALVE_JSON_STRING)
        calve_evidence_note_string(&shape->evidence, token.text, &s->settings->reading);
    if (token.kind == CALVE_JSON_ARRAY) CALVE_TRY(ensure(&shape->element, err));
    for (size_t i = 0; token.kind >= CALVE_JSON_ARRAY; i++) {
        bool found, is_object = token.kind == CALVE_JSON_OBJECT;
        calve_bytes key;
        calve_shape *item = shape->element;
        CALVE_TRY(calve_json_item(&found, is_object ? &key : NULL, s->lexer, i, err));
        if (!found) break;
        if (is_object)
            CALVE_TRY(nested_member(&item, shape, key, i, calve_chunk_offset(s->chunk, key.data), err));
        CALVE_TRY(note(item, s, err));
    }
    return CALVE_OK;
}

/* Dates are surveyed even when their type is known, for the order of their parts. */
static bool needs_no_survey(const calve_text_settings *settings, calve_bytes key) {
    const calve_field *field = calve_text_match(settings->types, key);
    if (!field) field = calve_text_names_find(&settings->expected_names, key);
    return field && (field->type->kind < CALVE_DATE || field->type->kind > CALVE_TIMESTAMPTZ_NS);
}

calve_status calve_shape_note_row(calve_shape *rows, calve_json_lexer *lexer, const calve_text_file *file,
                                  const calve_text_chunk *chunk, calve_error *err) {
    surveyor s = {lexer, &file->settings, chunk};
    for (size_t i = 0;; i++) {
        bool found;
        calve_bytes key;
        calve_shape *column;
        size_t known = rows->members.entries.count;
        if (i && i < known && (column = rows->members.entries.items[i].value)->has_plain_key &&
            calve_json_take_key(lexer, rows->members.entries.items[i].key)) {
            CALVE_TRY(note(column, &s, err));
            continue;
        }
        CALVE_TRY(calve_json_item(&found, &key, lexer, i, err));
        if (!found) return CALVE_OK;
        CALVE_TRY(column_member(&column, rows, key, i, calve_chunk_offset(chunk, key.data), err));
        if (rows->members.entries.count > known) column->is_typed = needs_no_survey(s.settings, key);
        CALVE_TRY(note(column, &s, err));
    }
}

static int by_first_seen(const void *a, const void *b) {
    const calve_shape *x = ((const calve_map_entry *)a)->value, *y = ((const calve_map_entry *)b)->value;
    return (x->first > y->first) - (x->first < y->first);
}

static calve_status infer(const calve_type **out, calve_text_file *file, const calve_shape *shape,
                          const char *name, calve_error *err);

static calve_status infer_struct(const calve_type **out, calve_text_file *file, const calve_shape *shape,
                                 bool are_columns, calve_error *err) {
    size_t count = shape->members.entries.count, kept = 0;
    calve_map_entry *members =
        calve_arena_copy(&file->arena, shape->members.entries.items, count * sizeof *members);
    calve_field *fields = CALVE_ARENA_NEW(&file->arena, calve_field, count);
    if (!members || !fields) return calve_error_nomem(err);
    qsort(members, count, sizeof *members, by_first_seen);
    calve_map named = {0};
    calve_status st;
    for (size_t i = 0; i < count; i++) {
        calve_field field = {.name = (const char *)members[i].key.data};
        if (are_columns)
            CALVE_CHECK(calve_text_column(&field, &file->arena, &file->settings, members[i].key, err));
        CALVE_CHECK(calve_map_put(&named, calve_bytes_of(field.name), NULL, err));
        if (named.entries.count == kept) continue; /* another spelling of one column */
        if (!field.type) CALVE_CHECK(infer(&field.type, file, members[i].value, field.name, err));
        fields[kept++] = field;
    }
    st = calve_allocated(*out = calve_type_nested(&file->arena, CALVE_STRUCT, fields, kept), err);
done:
    calve_map_free(&named);
    return st;
}

static calve_status infer(const calve_type **out, calve_text_file *file, const calve_shape *shape,
                          const char *name, calve_error *err) {
    static const calve_shape NOTHING = {0};
    calve_field fields[] = {{.name = "key", .type = calve_type_of(CALVE_STRING), .required = true},
                            {.name = "value"}};
    if (shape->kinds == 1u << CALVE_JSON_ARRAY) {
        fields[1].name = "element";
        CALVE_TRY(infer(&fields[1].type, file, shape->element, name, err));
        return calve_allocated(*out = calve_type_nested(&file->arena, CALVE_LIST, &fields[1], 1), err);
    }
    if (shape->kinds == 1u << CALVE_JSON_OBJECT) {
        if (shape->members.entries.count) return infer_struct(out, file, shape, false, err);
        CALVE_TRY(infer(&fields[1].type, file, shape->value ? shape->value : &NOTHING, name, err));
        return calve_allocated(*out = calve_type_nested(&file->arena, CALVE_MAP, fields, 2), err);
    }
    calve_reading reading = file->settings.reading;
    reading.marks = CALVE_DECIMAL_POINT;
    reading.mark_was_given = true;
    *out = shape->kinds >= 1u << CALVE_JSON_ARRAY ? calve_type_of(CALVE_STRING) : NULL;
    CALVE_TRY(calve_evidence_settle(out, &reading, &file->arena, &shape->evidence, (calve_custom){0}, err));
    if ((*out)->kind == CALVE_STRING && shape->kinds & ~(1u << CALVE_JSON_STRING))
        calve_env_warn(
            file->env,
            "%s: no one type holds every value of '%s', so they are read as text; --types sets a type",
            file->input.name, name);
    return CALVE_OK;
}

calve_status calve_shape_columns(const calve_type **out, calve_text_file *file, const calve_shape *rows,
                                 calve_error *err) {
    return infer_struct(out, file, rows, true, err);
}
