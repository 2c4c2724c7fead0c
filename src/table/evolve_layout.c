/* evolve_layout.c: changes to how new files are partitioned and sorted. */
#include "table/evolve_plan.h"
#include "table/layout.h"

typedef struct spec_edit {
    calve_alter_planner *planner;
    calve_partition_field *fields; /* with room for one more */
    size_t count;
} spec_edit;

static calve_status bind_term(calve_partition_field *out, const calve_metadata *base, const calve_term *term,
                              calve_error *err) {
    const calve_field *source;
    CALVE_TRY(calve_alter_find_column(&source, base->schema->type, term->column, err));
    *out = (calve_partition_field){.source_id = source->id, .transform = term->transform};
    return CALVE_OK;
}

static calve_status find_field(size_t *out, const spec_edit *e, const calve_term *term, calve_error *err) {
    bool may_be_a_name = term->transform.kind == CALVE_IDENTITY && term->column.count == 1;
    for (*out = 0; may_be_a_name && *out < e->count; ++*out)
        if (strcmp(e->fields[*out].name, term->column.parts[0]) == 0) return CALVE_OK;

    calve_partition_field wanted;
    calve_status st = bind_term(&wanted, e->planner->base, term, err);
    for (*out = 0; st == CALVE_OK && *out < e->count; ++*out)
        if (calve_partition_same_term(&e->fields[*out], &wanted)) return CALVE_OK;
    if (st != CALVE_OK && !may_be_a_name) return st;
    calve_error_set(err, CALVE_NOT_FOUND, "the table has no such partition field");
    for (size_t i = 0; i < e->count; i++)
        calve_error_append(err, "%s%s", i ? ", " : "; it has ", e->fields[i].name);
    return CALVE_NOT_FOUND;
}

/* v1 numbers partition fields by their place, so there a dropped one stays, as void. */
static void drop_field(spec_edit *e, size_t index) {
    if (e->planner->base->format_version == 1)
        e->fields[index].transform = (calve_transform){CALVE_VOID};
    else
        memmove(&e->fields[index], &e->fields[index + 1], (--e->count - index) * sizeof *e->fields);
}

/* A void field gives up its name. */
static calve_status free_name(spec_edit *e, const char *name, calve_error *err) {
    for (size_t i = 0; i < e->count; i++) {
        calve_partition_field *field = &e->fields[i];
        if (field->transform.kind == CALVE_VOID && strcmp(field->name, name) == 0)
            CALVE_TRY(calve_allocated(
                field->name = calve_arena_printf(&e->planner->arena, "%s_%d", name, field->id), err));
    }
    return CALVE_OK;
}

static calve_status add_field(spec_edit *e, calve_partition_field field, calve_error *err) {
    for (size_t i = 0; i < e->count; i++)
        if (calve_partition_same_term(&e->fields[i], &field))
            return calve_error_set(err, CALVE_EXISTS, "the table is already partitioned that way, by %s",
                                   e->fields[i].name);
    const char *name = field.name;
    if (!name)
        CALVE_TRY(calve_partition_default_name(&name, &e->planner->arena, e->planner->base->schema->type,
                                               &field, true, err));
    CALVE_TRY(free_name(e, name, err));
    e->fields[e->count++] = field;
    return CALVE_OK;
}

static calve_status edit_spec(spec_edit *e, calve_error *err) {
    const calve_alter *action = e->planner->action;
    bool drops = action->kind != CALVE_ALTER_ADD_PARTITION_FIELD,
         adds = action->kind != CALVE_ALTER_DROP_PARTITION_FIELD;
    size_t old = 0;
    calve_partition_field fresh = {0};
    if (drops) CALVE_TRY(find_field(&old, e, &action->old_term, err));
    if (adds) CALVE_TRY(bind_term(&fresh, e->planner->base, &action->term, err));
    fresh.name = action->name;
    if (drops && adds && calve_partition_same_term(&e->fields[old], &fresh)) {
        if (!fresh.name) return CALVE_OK;
        CALVE_TRY(free_name(e, fresh.name, err));
        e->fields[old].name = fresh.name;
        return CALVE_OK;
    }
    if (drops) drop_field(e, old);
    return adds ? add_field(e, fresh, err) : CALVE_OK;
}

calve_status calve_alter_plan_partitions(calve_alter_planner *p, calve_error *err) {
    const calve_spec *spec = p->base->spec;
    spec_edit e = {p, CALVE_ARENA_NEW(&p->arena, calve_partition_field, spec->field_count + 1),
                   spec->field_count};
    CALVE_TRY(calve_allocated(e.fields, err));
    memcpy(e.fields, spec->fields, e.count * sizeof *e.fields);
    CALVE_TRY(edit_spec(&e, err));
    return calve_update_spec(p->updates, p->base, e.fields, e.count, err);
}

calve_status calve_alter_plan_sort_order(calve_alter_planner *p, calve_error *err) {
    calve_sort_field *fields = CALVE_ARENA_NEW(&p->arena, calve_sort_field, p->action->count);
    CALVE_TRY(calve_allocated(fields, err));
    for (size_t i = 0; i < p->action->count; i++) {
        const calve_term *term = &p->action->terms[i];
        const calve_field *source;
        CALVE_TRY(calve_alter_find_column(&source, p->base->schema->type, term->column, err));
        fields[i] = (calve_sort_field){source->id, term->transform, term->descending, term->nulls_last};
    }
    return calve_update_sort_order(p->updates, p->base, fields, p->action->count, err);
}
