/* schema.c: finding, choosing and numbering fields. */
#include "column/schema.h"

#include <wchar.h>

#include "column/field_index.h"

static const calve_type STRING = {CALVE_STRING}, LONG = {CALVE_LONG}, INT = {CALVE_INT};

static const calve_field METADATA_FIELDS[] = {
    {CALVE_ID_FILE, "_file", &STRING, true},
    {CALVE_ID_POS, "_pos", &LONG, true},
    {CALVE_ID_SPEC, "_spec_id", &INT, true},
    {CALVE_ID_ROW_ID, "_row_id", &LONG, false},
    {CALVE_ID_LAST_UPDATED, "_last_updated_sequence_number", &LONG, false},
};
static const calve_field POSITION_DELETE_FIELDS[] = {
    {CALVE_ID_DELETE_FILE_PATH, "file_path", &STRING, true},
    {CALVE_ID_DELETE_POS, "pos", &LONG, true},
};
const calve_type calve_metadata_columns = {CALVE_STRUCT, .field_count = 5, .fields = METADATA_FIELDS};
const calve_type calve_lineage_columns = {CALVE_STRUCT, .field_count = 2, .fields = METADATA_FIELDS + 3};
const calve_type calve_position_delete_schema = {CALVE_STRUCT, .field_count = 2,
                                                 .fields = POSITION_DELETE_FIELDS};

/* The C library compares many at a time. */
static bool contains(const int32_t *ids, size_t count, int32_t id) {
    static_assert(sizeof(wchar_t) == sizeof id, "ids are searched as wide characters");
    return count && wmemchr((const wchar_t *)ids, (wchar_t)id, count);
}

bool calve_ids_contain(const calve_ids *ids, int32_t id) {
    return contains(ids->items, ids->count, id);
}

calve_status calve_ids_add(calve_ids *ids, int32_t id, calve_error *err) {
    return calve_ids_contain(ids, id) ? CALVE_OK : CALVE_VEC_PUSH(ids, id, err);
}

static const calve_field *find(const calve_type *type, int32_t id, calve_field_path *path, unsigned depth) {
    if (type->kind < CALVE_STRUCT || depth == CALVE_MAX_DEPTH) return NULL;
    calve_field_span near = calve_fields_near_id(type, id);
    for (size_t i = near.first; i < near.end; i++) {
        const calve_field *field = &type->fields[i];
        const calve_field *found = field->id == id ? field : find(field->type, id, path, depth + 1);
        if (!found) continue;
        if (path) {
            if (found == field) path->depth = depth + 1;
            path->index[depth] = (uint32_t)i;
            path->repeated |= calve_type_is_repeated(type);
            path->nullable |= !field->required;
        }
        return found;
    }
    return NULL;
}

const calve_field *calve_schema_find(const calve_type *schema, int32_t id, calve_field_path *path) {
    if (path) *path = (calve_field_path){0};
    return find(schema, id, path, 0);
}

static const calve_field *child_named(const calve_type *schema, const char *name, size_t size) {
    const calve_field *loose = NULL;
    size_t loose_count = 0;
    calve_bytes wanted = {(const uint8_t *)name, size};
    for (const calve_field *field = NULL; (field = calve_next_namesake(schema, wanted, field));) {
        if (memcmp(field->name, name, size) == 0) return field;
        loose = field;
        loose_count++;
    }
    return loose_count == 1 ? loose : NULL;
}

const calve_field *calve_schema_child(const calve_type *schema, const char *name) {
    return child_named(schema, name, strlen(name));
}

/* The deepest point that a failed search reached. */
typedef struct {
    const calve_type *parent;
    const char *rest;
} dead_end;

/* Names may hold dots themselves, so every dot is tried as the separator. */
static const calve_field *resolve(const calve_type *type, const char *name, dead_end *end) {
    if (type->kind < CALVE_STRUCT) return NULL;
    if (name > end->rest) *end = (dead_end){type, name};
    const calve_field *found = calve_schema_child(type, name);
    for (const char *dot = name; !found && (dot = strchr(dot, '.')); dot++) {
        const calve_field *outer = child_named(type, name, (size_t)(dot - name));
        if (outer) found = resolve(outer->type, dot + 1, end);
    }
    return found;
}

calve_status calve_schema_lookup(const calve_field **out, const calve_type *schema, const char *name,
                                 calve_error *err) {
    dead_end end = {schema, name};
    if ((*out = resolve(schema, name, &end))) return CALVE_OK;
    calve_error_set(err, CALVE_NOT_FOUND, "no column named %s", name);
    const char *nearest = calve_schema_nearest(end.parent, end.rest);
    if (nearest) calve_error_append(err, "; did you mean %.*s%s?", (int)(end.rest - name), name, nearest);
    return CALVE_NOT_FOUND;
}

enum { LONGEST_COMPARED = 64 };

static int fold(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Insertions, deletions, changes and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b) {
    size_t n = strlen(a), m = strlen(b);
    if (n > LONGEST_COMPARED || m > LONGEST_COMPARED) return SIZE_MAX;
    uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= n; i++) {
        for (size_t j = 0; j <= m; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best = CALVE_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = CALVE_MIN(best, cost[i - 1][j - 1] + (fold(a[i - 1]) != fold(b[j - 1])));
            }
            if (i > 1 && j > 1 && fold(a[i - 1]) == fold(b[j - 2]) && fold(a[i - 2]) == fold(b[j - 1]))
                best = CALVE_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[n][m];
}

const char *calve_schema_nearest(const calve_type *schema, const char *name) {
    const char *nearest = NULL;
    size_t least = strlen(name) / 3 + 2;
    for (size_t i = 0; i < schema->field_count; i++) {
        size_t distance = edit_distance(name, schema->fields[i].name);
        if (distance >= least || distance >= CALVE_MAX(strlen(name), strlen(schema->fields[i].name)))
            continue;
        least = distance;
        nearest = schema->fields[i].name;
    }
    return nearest;
}

const char *calve_schema_full_name(calve_arena *arena, const calve_type *schema, int32_t id) {
    calve_field_path path;
    if (!calve_schema_find(schema, id, &path)) return NULL;
    const char *name = "";
    for (unsigned i = 0; name && i < path.depth; i++) {
        const calve_field *field = &schema->fields[path.index[i]];
        name = calve_arena_printf(arena, "%s%s%s", name, i ? "." : "", field->name);
        schema = field->type;
    }
    return name;
}

/* A struct type with room for `capacity` fields, and none yet. */
static calve_type *new_struct(calve_field **fields, calve_arena *arena, size_t capacity) {
    if (!(*fields = CALVE_ARENA_NEW(arena, calve_field, capacity))) return NULL;
    return calve_arena_copy(arena, &(calve_type){CALVE_STRUCT, .fields = *fields}, sizeof(calve_type));
}

static bool encloses(const calve_type *type, const int32_t *ids, size_t count) {
    for (size_t i = 0; type->kind >= CALVE_STRUCT && i < type->field_count; i++)
        if (contains(ids, count, type->fields[i].id) || encloses(type->fields[i].type, ids, count))
            return true;
    return false;
}

/* A struct's default holds a value for each field, so it must change shape with the struct. */
static calve_status reshape_default(const calve_value **value, calve_arena *arena, const calve_type *from,
                                    const calve_type *to, bool initial, calve_error *err) {
    if (!*value || !(*value)->valid || from == to || to->kind != CALVE_STRUCT) return CALVE_OK;
    calve_value *shaped = CALVE_ARENA_NEW(arena, calve_value, to->field_count + 1);
    CALVE_TRY(calve_allocated(shaped, err));
    shaped[0] = (calve_value){.valid = true, .nested = {shaped + 1, to->field_count}};
    for (size_t i = 0; i < to->field_count; i++) {
        const calve_field *field = &to->fields[i];
        const calve_value *item = initial ? field->initial_default : field->write_default;
        for (size_t j = 0; j < (*value)->nested.count; j++) {
            if (from->fields[j].id != field->id) continue;
            item = &(*value)->nested.items[j];
            CALVE_TRY(reshape_default(&item, arena, from->fields[j].type, field->type, initial, err));
        }
        if (item) shaped[i + 1] = *item;
    }
    *value = shaped;
    return CALVE_OK;
}

static calve_status retype(calve_field *field, calve_arena *arena, const calve_type *type, calve_error *err) {
    CALVE_TRY(reshape_default(&field->initial_default, arena, field->type, type, true, err));
    CALVE_TRY(reshape_default(&field->write_default, arena, field->type, type, false, err));
    field->type = type;
    return CALVE_OK;
}

calve_status calve_schema_select(const calve_type **out, calve_arena *arena, const calve_type *schema,
                                 const int32_t *ids, size_t count, calve_error *err) {
    calve_field *fields;
    calve_type *chosen = new_struct(&fields, arena, schema->field_count);
    CALVE_TRY(calve_allocated(chosen, err));
    for (size_t i = 0; i < schema->field_count; i++) {
        calve_field field = schema->fields[i];
        bool whole = contains(ids, count, field.id);
        if (!whole && !encloses(field.type, ids, count)) continue;
        if (!whole && field.type->kind == CALVE_STRUCT) {
            const calve_type *inner;
            CALVE_TRY(calve_schema_select(&inner, arena, field.type, ids, count, err));
            CALVE_TRY(retype(&field, arena, inner, err));
        }
        fields[chosen->field_count++] = field;
    }
    return calve_allocated(*out = calve_type_indexed(chosen, arena), err);
}

calve_status calve_schema_union(const calve_type **out, calve_arena *arena, const calve_type *a,
                                const calve_type *b, calve_error *err) {
    calve_field *fields;
    calve_type *both = new_struct(&fields, arena, a->field_count + b->field_count);
    CALVE_TRY(calve_allocated(both, err));
    for (size_t i = 0; i < a->field_count; i++) fields[both->field_count++] = a->fields[i];
    for (size_t j = 0; j < b->field_count; j++) {
        const calve_field *other = &b->fields[j];
        calve_field_span near = calve_fields_near_id(a, other->id);
        size_t i = near.first;
        while (i < near.end && fields[i].id != other->id) i++;
        if (i == near.end) {
            fields[both->field_count++] = *other;
        } else if (fields[i].type->kind == CALVE_STRUCT && other->type->kind == CALVE_STRUCT) {
            const calve_type *inner;
            CALVE_TRY(calve_schema_union(&inner, arena, fields[i].type, other->type, err));
            CALVE_TRY(retype(&fields[i], arena, inner, err));
        }
    }
    return calve_allocated(*out = calve_type_indexed(both, arena), err);
}

/* `type` is a fresh copy that nobody shares yet. */
static calve_status number(const calve_type *type, calve_arena *arena, int32_t *last_id, calve_error *err) {
    if (type->kind < CALVE_STRUCT) return CALVE_OK;
    if ((int64_t)*last_id + (int64_t)type->field_count >= CALVE_ID_FIRST_RESERVED)
        return calve_error_set(err, CALVE_UNSUPPORTED, "no field ids are left after %d", *last_id);
    for (size_t i = 0; i < type->field_count; i++) ((calve_field *)type->fields)[i].id = ++*last_id;
    for (size_t i = 0; i < type->field_count; i++)
        CALVE_TRY(number(type->fields[i].type, arena, last_id, err));
    return calve_allocated(calve_type_indexed((calve_type *)type, arena), err);
}

calve_status calve_schema_assign_ids(const calve_type **out, calve_arena *arena, const calve_type *type,
                                     int32_t *last_id, calve_error *err) {
    CALVE_TRY(calve_allocated(*out = calve_type_copy(arena, type), err));
    return number(*out, arena, last_id, err);
}
