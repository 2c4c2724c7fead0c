/* order.c: sorts rows by columns, or along a z-order curve through them.
 *
 * For the curve each column's range within the group is first stretched over 64 bits. Interleaving raw values
 * would let the column with the widest range decide the whole order. */
#include "ops/maintain/order.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "storage/sorter.h"

#define TOP_BIT (UINT64_C(1) << 63)
enum { CURVE_WORDS = 2 };

static bool accept(const char **at, const char *token) {
    size_t size = strlen(token);
    *at += strspn(*at, " \t\n");
    if (strncasecmp(*at, token, size) != 0) return false;
    if (isalpha((unsigned char)*token) && (isalnum((unsigned char)(*at)[size]) || (*at)[size] == '_'))
        return false;
    *at += size;
    return true;
}

static calve_status read_name(calve_buf *name, const char **at, calve_error *err) {
    *at += strspn(*at, " \t\n");
    for (bool quoted = false; **at && (quoted || !strchr(" \t\n,()", **at)); ++*at) {
        if (**at == '`' && !(quoted && (*at)[1] == '`')) {
            quoted = !quoted;
            continue;
        }
        *at += **at == '`';
        CALVE_TRY(calve_buf_append(name, *at, 1, err));
    }
    return CALVE_OK;
}

static calve_status read_column(const calve_field **out, const char **at, const calve_type *schema,
                                calve_error *err) {
    calve_buf name = {0};
    calve_field_path path;
    calve_status st;
    CALVE_CHECK(read_name(&name, at, err));
    if (!name.size || **at == '(')
        CALVE_CHECK(calve_error_set(err, CALVE_USAGE, "a sort order lists plain columns"));
    CALVE_CHECK(calve_schema_lookup(out, schema, calve_buf_text(&name), err));
    calve_schema_find(schema, (*out)->id, &path);
    calve_kind kind = (*out)->type->kind;
    if (path.repeated || kind == CALVE_UNKNOWN || kind >= CALVE_GEOMETRY)
        st = calve_error_set(err, CALVE_INVALID, "rows cannot be sorted by %s", calve_buf_text(&name));
done:
    calve_buf_free(&name);
    return st;
}

calve_status calve_order_parse(calve_order *out, const calve_type *schema, const char *text,
                               calve_error *err) {
    const char *at = text;
    *out = (calve_order){.interleaves = accept(&at, "zorder") && accept(&at, "(")};
    if (!out->interleaves) at = text;
    bool sound = true;
    do {
        if (out->count == CALVE_MAX_ORDER_COLUMNS)
            return calve_error_set(err, CALVE_UNSUPPORTED, "a sort order has at most %d columns",
                                   CALVE_MAX_ORDER_COLUMNS);
        size_t i = out->count++;
        CALVE_TRY(read_column(&out->terms[i].field, &at, schema, err));
        if (out->interleaves) continue;
        out->terms[i].descending = out->terms[i].nulls_last = !accept(&at, "asc") && accept(&at, "desc");
        if (accept(&at, "nulls"))
            sound = (out->terms[i].nulls_last = accept(&at, "last")) || accept(&at, "first");
    } while (sound && accept(&at, ","));
    if (sound && (!out->interleaves || accept(&at, ")")) && !at[strspn(at, " \t\n")]) return CALVE_OK;
    return calve_error_set(
        err, CALVE_USAGE, "'%s' is no sort order: write one such as 'a DESC NULLS LAST, b' or 'zorder(a, b)'",
        text);
}

/* How one column's values become places on an axis. */
typedef struct {
    calve_value low, high; /* NULL if unknown */
    size_t shared_prefix;
    uint64_t origin, span;
} axis;

struct calve_orderer {
    const calve_order *order;
    calve_arena arena;
    calve_sorter *sorter;
    const calve_type *type; /* the row, then its keys */
    calve_column curve[CURVE_WORDS];
    axis axes[CALVE_MAX_ORDER_COLUMNS];
};

static double as_real(const calve_type *type, const calve_value *value) {
    return type->kind == CALVE_DECIMAL ? (double)value->decimal : value->real;
}

/* A number that never falls as the value rises. */
static uint64_t rank_of(const axis *a, const calve_type *type, const calve_value *value) {
    uint64_t rank = 0;
    if (calve_type_value_is_bytes(type)) {
        for (size_t i = a->shared_prefix; i < a->shared_prefix + sizeof rank; i++)
            rank = rank << 8 | (i < value->bytes.size ? value->bytes.data[i] : 0);
        return rank;
    }
    if (type->kind != CALVE_DECIMAL && !calve_type_is_floating(type))
        return (uint64_t)value->integer ^ TOP_BIT;
    double real = as_real(type, value);
    if (isnan(real)) return UINT64_MAX;
    double width = a->low.valid ? as_real(type, &a->high) - as_real(type, &a->low) : 0;
    if (width > 0 && isfinite(width)) {
        double share = (real - as_real(type, &a->low)) / width;
        return share <= 0 ? 0 : share >= 1 ? UINT64_MAX : (uint64_t)(share * 0x1p64);
    }
    memcpy(&rank, &real, sizeof rank);
    return rank & TOP_BIT ? ~rank : rank | TOP_BIT;
}

static axis measure_axis(const calve_field *field, const calve_entry *const *files, size_t count) {
    axis a = {.span = UINT64_MAX};
    for (size_t i = 0; i < count; i++) {
        calve_range_facts range =
            calve_facts_of_metrics(field->type, calve_entry_metrics(files[i], field->id));
        if (range.no_ordinary) continue;
        if (!range.lower.valid || !range.upper.valid) return (axis){.span = UINT64_MAX};
        if (!a.low.valid || calve_value_compare(field->type, &range.lower, &a.low) < 0) a.low = range.lower;
        if (!a.high.valid || calve_value_compare(field->type, &range.upper, &a.high) > 0)
            a.high = range.upper;
    }
    if (!a.low.valid) return a;
    if (calve_type_value_is_bytes(field->type))
        while (a.shared_prefix < CALVE_MIN(a.low.bytes.size, a.high.bytes.size) &&
               a.low.bytes.data[a.shared_prefix] == a.high.bytes.data[a.shared_prefix])
            a.shared_prefix++;
    a.origin = rank_of(&a, field->type, &a.low);
    a.span = CALVE_MAX(rank_of(&a, field->type, &a.high) - a.origin, 1);
    return a;
}

static uint64_t place_of(const axis *a, const calve_column *column, size_t row) {
    calve_value value = calve_column_get(column, row);
    uint64_t rank = value.valid ? rank_of(a, column->type, &value) : 0;
    return rank <= a->origin ? 0 : CALVE_MIN(rank - a->origin, a->span) * (UINT64_MAX / a->span);
}

static calve_status trace_curve(calve_orderer *o, const calve_column *const *columns, size_t length,
                                calve_error *err) {
    for (size_t w = 0; w < CURVE_WORDS; w++) {
        calve_column_clear(&o->curve[w]);
        CALVE_TRY(calve_buf_resize(&o->curve[w].values, length * sizeof(uint64_t), err));
        CALVE_TRY(calve_column_extend(&o->curve[w], NULL, length, err));
    }
    for (size_t row = 0; row < length; row++) {
        uint64_t places[CALVE_MAX_ORDER_COLUMNS] = {0};
        for (size_t i = 0; i < o->order->count; i++) places[i] = place_of(&o->axes[i], columns[i], row);
        for (size_t w = 0, turn = 0; w < CURVE_WORDS; w++) {
            uint64_t word = 0;
            for (int bit = 0; bit < 64; bit++) {
                word = word << 1 | places[turn] >> 63;
                places[turn] <<= 1;
                if (++turn == o->order->count) turn = 0;
            }
            CALVE_VALUES(&o->curve[w], uint64_t)[row] = word ^ TOP_BIT; /* it is sorted as a signed number */
        }
    }
    return CALVE_OK;
}

calve_status calve_orderer_new(calve_orderer **out, const calve_change *change, const calve_order *order,
                               const calve_entry *const *files, size_t file_count, calve_error *err) {
    calve_orderer *o = *out = CALVE_NEW(calve_orderer, 1);
    CALVE_TRY(calve_allocated(o, err));
    o->order = order;
    size_t count = order->interleaves ? CURVE_WORDS : order->count;
    calve_field fields[1 + CALVE_MAX_ORDER_COLUMNS] = {{CALVE_NO_ID, "row", change->stored}};
    calve_sorter_key keys[CALVE_MAX_ORDER_COLUMNS];
    for (size_t i = 0; i < count; i++) {
        const calve_type *type = order->interleaves ? calve_type_of(CALVE_LONG) : order->terms[i].field->type;
        fields[1 + i] = (calve_field){CALVE_NO_ID, "key", type};
        keys[i] = (calve_sorter_key){1 + i, order->terms[i].descending, order->terms[i].nulls_last};
        if (order->interleaves) CALVE_TRY(calve_column_init(&o->curve[i], type, err));
    }
    for (size_t i = 0; order->interleaves && i < order->count; i++)
        o->axes[i] = measure_axis(order->terms[i].field, files, file_count);
    CALVE_TRY(calve_allocated(o->type = calve_type_nested(&o->arena, CALVE_STRUCT, fields, 1 + count), err));
    const calve_env *env = change->view.env;
    calve_sorter_options options = {keys, count, .budget = calve_mem_share() / calve_pool_slots(env->pool)};
    return calve_sorter_new(&o->sorter, env, o->type, &options, err);
}

calve_status calve_orderer_add(calve_orderer *o, const calve_column *batch, calve_error *err) {
    const calve_column *columns[CALVE_MAX_ORDER_COLUMNS];
    for (size_t i = 0; i < o->order->count; i++)
        columns[i] = calve_column_find(batch, o->order->terms[i].field->id);
    if (o->order->interleaves) CALVE_TRY(trace_curve(o, columns, batch->length, err));
    calve_column lent[1 + CALVE_MAX_ORDER_COLUMNS] = {*batch};
    for (size_t i = 1; i < o->type->field_count; i++)
        lent[i] = o->order->interleaves ? o->curve[i - 1] : *columns[i - 1];
    calve_column keyed = {o->type, batch->length, .children = lent, .child_count = o->type->field_count};
    return calve_sorter_add(o->sorter, &keyed, NULL, err);
}

calve_status calve_orderer_drain(calve_orderer *o, calve_table_writer *writer, calve_error *err) {
    calve_rows *sorted = NULL;
    calve_column *batch = NULL;
    calve_status st = calve_sorter_finish(&sorted, o->sorter, err);
    o->sorter = NULL;
    while (st == CALVE_OK && (st = calve_rows_next(&batch, sorted, err)) == CALVE_OK && batch)
        st = calve_table_writer_write(writer, &batch->children[0], err);
    calve_rows_free(sorted);
    return st;
}

void calve_orderer_free(calve_orderer *o) {
    if (!o) return;
    calve_sorter_free(o->sorter);
    for (size_t w = 0; w < CURVE_WORDS; w++) calve_column_free(&o->curve[w]);
    calve_arena_free(&o->arena);
    calve_free(o);
}
