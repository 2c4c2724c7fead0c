/* field_index.c: two hash tables beside a struct's fields: names are chained, and ids are probed for. */
#include "column/field_index.h"

#include "base/hash.h"

enum { NARROWEST_INDEXED = 32 };

/* A place is a direct field's position plus 1, so that 0 is none. */
typedef struct {
    int32_t id;
    uint32_t place;
} id_slot;

typedef struct calve_field_index {
    const calve_field *fields; /* a copy of the type that is given other fields cannot use the index */
    size_t field_count;
    uint32_t *chains, *next; /* places: the first for each hash of a name, and the one after each field */
    id_slot *ids;            /* NULL if two fields share an id */
    size_t id_mask;
} field_index;

static const field_index *index_of(const calve_type *type) {
    const field_index *index = type->index;
    return index && index->fields == type->fields && index->field_count == type->field_count ? index : NULL;
}

static uint8_t fold(uint8_t c) {
    return c >= 'A' && c <= 'Z' ? c | 0x20 : c;
}

static uint32_t *chain_of(const field_index *index, calve_bytes name) {
    uint64_t hash = 0;
    for (size_t i = 0; i < name.size; i++) hash = (hash + fold(name.data[i])) * CALVE_HASH_MULTIPLIER;
    return &index->chains[calve_hash_word(hash) % index->field_count];
}

/* The slot that has the id, or the empty one where it belongs. */
static id_slot *slot_of(const field_index *index, int32_t id) {
    size_t at = calve_hash_word((uint32_t)id) & index->id_mask;
    while (index->ids[at].place && index->ids[at].id != id) at = (at + 1) & index->id_mask;
    return &index->ids[at];
}

static size_t count_fields(const calve_type *type) {
    size_t count = type->field_count;
    for (size_t i = 0; i < type->field_count; i++) count += count_fields(type->fields[i].type);
    return count;
}

/* False if an id is already there. */
static bool add_ids(field_index *index, const calve_field *field, uint32_t place) {
    if (field->id != CALVE_NO_ID) {
        id_slot *slot = slot_of(index, field->id);
        if (slot->place) return false;
        *slot = (id_slot){field->id, place};
    }
    for (size_t i = 0; i < field->type->field_count; i++)
        if (!add_ids(index, &field->type->fields[i], place)) return false;
    return true;
}

const calve_type *calve_type_indexed(calve_type *type, calve_arena *arena) {
    if (!type) return NULL;
    type->index = NULL;
    size_t count = type->field_count, slots = 1;
    if (count < NARROWEST_INDEXED) return type;
    for (size_t all = count_fields(type); slots < 2 * all;) slots *= 2;
    field_index *index = CALVE_ARENA_NEW(arena, field_index, 1);
    uint32_t *links = CALVE_ARENA_NEW(arena, uint32_t, 2 * count);
    id_slot *ids = CALVE_ARENA_NEW(arena, id_slot, slots);
    if (!index || !links || !ids) return NULL;
    *index = (field_index){type->fields, count, links, links + count, ids, slots - 1};
    for (uint32_t place = (uint32_t)count; place > 0; place--) {
        const calve_field *field = &type->fields[place - 1];
        uint32_t *chain = chain_of(index, calve_bytes_of(field->name ? field->name : ""));
        index->next[place - 1] = *chain;
        *chain = place;
        if (index->ids && !add_ids(index, field, place)) index->ids = NULL;
    }
    type->index = index;
    return type;
}

calve_field_span calve_fields_near_id(const calve_type *type, int32_t id) {
    const field_index *index = index_of(type);
    if (!index || !index->ids || id == CALVE_NO_ID) return (calve_field_span){0, type->field_count};
    size_t place = slot_of(index, id)->place;
    return (calve_field_span){place - (place > 0), place};
}

static bool is_namesake(const char *candidate, calve_bytes name) {
    size_t same = 0;
    while (same < name.size && candidate[same] && fold((uint8_t)candidate[same]) == fold(name.data[same]))
        same++;
    return same == name.size && !candidate[same];
}

const calve_field *calve_next_namesake(const calve_type *type, calve_bytes name, const calve_field *after) {
    const field_index *index = index_of(type);
    for (size_t place = after ? (size_t)(after - type->fields) + 1 : 0;;) {
        place = !index ? place + 1 : place ? index->next[place - 1] : *chain_of(index, name);
        if (!place || place > type->field_count) return NULL;
        if (is_namesake(type->fields[place - 1].name, name)) return &type->fields[place - 1];
    }
}

bool calve_field_has_twin(const calve_type *type, const calve_field *field) {
    calve_bytes name = calve_bytes_of(field->name);
    for (const calve_field *other = NULL; (other = calve_next_namesake(type, name, other));)
        if (other != field && strcmp(other->name, field->name) == 0) return true;
    return false;
}
