/* arrow_import.c: an Arrow stream as rows.
 *
 * Arrow leaves undefined what lies under a NULL, so each step is told which rows count and looks at no other.
 * The interface gives no sizes for buffers. Everything that it does give is checked.
 *
 * Values that are already as Calve holds them are borrowed. Kernels read a little past the end of a buffer,
 * which a producer need not allow, so the last rows of each array are copied. */
#include <errno.h>
#include <math.h>

#include "base/cursor.h"
#include "base/mem.h"
#include "column/append.h"
#include "column/arrow.h"
#include "column/arrow_plan.h"
#include "column/number.h"
#include "column/scalar.h"
#include "column/schema.h"

enum { LAST_ROWS = CALVE_BUF_SLACK, FEWEST_LENT_ROWS = 1024 };

/* One of the stream's arrays. */
typedef struct {
    calve_loan loan;
    struct ArrowArray array;
    uint64_t number; /* from 1 */
} delivery;

/* Some rows of one array. */
typedef struct {
    calve_arrow_plan *plan;
    const struct ArrowArray *array;
    delivery *root;
    size_t first, count;
    const uint8_t *valid; /* NULL when every row counts */
} slice;

static calve_status append_slice(calve_column *column, slice s, calve_error *err);

static calve_status malformed(calve_error *err, const char *cause) {
    return calve_error_set(err, CALVE_INVALID, "malformed Arrow array: %s", cause);
}

static bool counts(const slice *s, size_t i) {
    return !s->valid || s->valid[i];
}

static bool bit_at(const void *bits, size_t index) {
    return ((const uint8_t *)bits)[index / 8] >> index % 8 & 1;
}

/* Buffers need not be aligned. */
static inline int64_t integer_at(const void *buffer, size_t index, const calve_arrow_plan *plan) {
    const uint8_t *at = (const uint8_t *)buffer + index * plan->width;
    if (plan->width == 8) return (int64_t)calve_load_le64(at);
    if (plan->width == 4)
        return plan->is_unsigned ? (int64_t)calve_load_le32(at) : (int32_t)calve_load_le32(at);
    int64_t value = plan->width == 2 ? at[0] | at[1] << 8 : at[0], sign = (int64_t)1 << (8 * plan->width - 1);
    return plan->is_unsigned ? value : (value ^ sign) - sign;
}

static calve_status unfit(const calve_type *type, calve_int128 value, calve_error *err) {
    char text[CALVE_NUMBER_TEXT];
    *calve_print_decimal(text, value, type->scale) = '\0';
    return calve_error_set(err, CALVE_INVALID, "the Arrow value %s is out of range or too precise for %s",
                           text, CALVE_TYPE_NAME(type));
}

static calve_status convert_decimals(calve_int128 *to, const calve_type *type, const slice *s,
                                     calve_error *err) {
    const uint8_t *from = s->array->buffers[1];
    calve_int128 limit = calve_pow10(type->precision);
    for (size_t i = 0; i < s->count; i++) {
        if (s->plan->width == sizeof *to)
            memcpy(&to[i], from + (s->first + i) * sizeof *to, sizeof *to);
        else if (s->plan->is_unsigned)
            to[i] = (uint64_t)integer_at(from, s->first + i, s->plan);
        else
            to[i] = integer_at(from, s->first + i, s->plan);
        if ((to[i] >= limit || to[i] <= -limit) && counts(s, i)) return unfit(type, to[i], err);
    }
    return CALVE_OK;
}

static calve_status convert_integers(void *to, const calve_type *type, const slice *s, calve_error *err) {
    const calve_arrow_plan *plan = s->plan;
    bool narrow = calve_type_width(type) == 4;
    for (size_t i = 0; i < s->count; i++) {
        int64_t raw = integer_at(s->array->buffers[1], s->first + i, plan), value;
        bool bad = __builtin_mul_overflow(raw, plan->factor, &value);
        if (plan->divisor > 1) {
            bad = raw % plan->divisor;
            value = raw / plan->divisor;
        }
        bad |= narrow ? value != (int32_t)value
                      : type->kind == CALVE_TIME && (value < 0 || value >= CALVE_MICROS_PER_DAY);
        if (bad && counts(s, i)) return unfit(type, raw, err);
        if (narrow)
            ((int32_t *)to)[i] = (int32_t)value;
        else
            ((int64_t *)to)[i] = value;
    }
    return CALVE_OK;
}

static float widen_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float magnitude = ldexpf((float)(exponent ? fraction + 1024 : 2 * fraction), exponent - 25);
    if (exponent == 31) magnitude = fraction ? NAN : INFINITY;
    return bits >> 15 ? -magnitude : magnitude;
}

/* The row after the array's last. */
static size_t end_of(const struct ArrowArray *array) {
    return (size_t)array->offset + (size_t)array->length;
}

static bool all_fit(const void *values, const calve_type *type, size_t count) {
    bool fit = true;
    if (type->kind == CALVE_TIME)
        for (const int64_t *at = values; count--; at++) fit &= *at >= 0 && *at < CALVE_MICROS_PER_DAY;
    else if (type->kind == CALVE_DECIMAL)
        for (const calve_int128 *at = values, limit = calve_pow10(type->precision); count--; at++)
            fit &= *at > -limit && *at < limit;
    return fit;
}

static bool can_borrow(const calve_column *column, const slice *s, size_t width) {
    const calve_arrow_plan *plan = s->plan;
    bool same_unit = plan->layout == CALVE_ARROW_INTEGER && plan->factor == 1 && plan->divisor == 1;
    if (column->length || plan->width != width || !(same_unit || plan->layout == CALVE_ARROW_SAME))
        return false;
    const uint8_t *values = (const uint8_t *)s->array->buffers[1] + s->first * width;
    bool is_text = column->type->kind == CALVE_FIXED || column->type->kind == CALVE_UUID;
    if ((!is_text && (uintptr_t)values % width) ||
        (end_of(s->array) - s->first - s->count) * width < CALVE_BUF_SLACK)
        return false;
    uint8_t under_nulls = 0;
    for (size_t i = 0; s->valid && i < s->count && !under_nulls; i++)
        for (size_t k = 0; !s->valid[i] && k < width; k++) under_nulls |= values[i * width + k];
    return !under_nulls && all_fit(values, column->type, s->count);
}

static calve_status append_fixed(calve_column *column, const slice *s, calve_error *err) {
    size_t width = calve_type_width(column->type);
    const uint8_t *from = s->array->buffers[1];
    if (can_borrow(column, s, width)) {
        calve_buf_borrow(&column->values, (calve_bytes){from + s->first * width, s->count * width},
                         &s->root->loan);
        return CALVE_OK;
    }
    void *to = calve_buf_claim(&column->values, s->count * width, err);
    if (!to) return CALVE_NO_MEMORY;
    switch (s->plan->layout) {
    case CALVE_ARROW_SAME: memcpy(to, from + s->first * width, s->count * width); break;
    case CALVE_ARROW_BITS:
        for (size_t i = 0; i < s->count; i++) ((uint8_t *)to)[i] = bit_at(from, s->first + i);
        break;
    case CALVE_ARROW_HALF:
        for (size_t i = 0; i < s->count; i++)
            ((float *)to)[i] = widen_half((uint16_t)integer_at(from, s->first + i, s->plan));
        break;
    default:
        CALVE_TRY(column->type->kind == CALVE_DECIMAL ? convert_decimals(to, column->type, s, err)
                                                      : convert_integers(to, column->type, s, err));
    }
    for (size_t i = 0; s->valid && i < s->count; i++)
        if (!s->valid[i]) memset((uint8_t *)to + i * width, 0, width);
    return CALVE_OK;
}

static calve_status append_child(calve_column *column, size_t index, slice s, calve_error *err) {
    s.plan = &s.plan->children[index];
    s.array = s.array->children[index];
    return calve_error_wrap(err, append_slice(&column->children[index], s, err), "column %s", s.plan->name);
}

static bool has_children(const struct ArrowArray *array, size_t count) {
    if (array->n_children != (int64_t)count || (count && !array->children)) return false;
    for (size_t i = 0; i < count; i++)
        if (!array->children[i]) return false;
    return true;
}

/* Appends a stretch of the bytes or elements that the array's offsets point into. */
static calve_status append_contents(calve_column *column, const slice *s, calve_span span, calve_error *err) {
    if (!span.count) return CALVE_OK;
    if (calve_type_has_bytes(column->type)) {
        const uint8_t *bytes = s->array->buffers[2];
        int64_t size = integer_at(s->array->buffers[1], end_of(s->array), s->plan);
        if (!bytes) return malformed(err, "a buffer is missing");
        if (size < 0 || span.first + span.count > (uint64_t)size)
            return malformed(err, "offsets are negative or decrease");
        if (column->values.size || (uint64_t)size - span.first - span.count < CALVE_BUF_SLACK)
            return calve_buf_append(&column->values, bytes + span.first, span.count, err);
        calve_buf_borrow(&column->values, (calve_bytes){bytes + span.first, span.count}, &s->root->loan);
        return CALVE_OK;
    }
    slice inner = {s->plan, s->array, s->root, span.first, span.count};
    if (column->type->kind == CALVE_MAP) {
        inner.array = s->array->children[0];
        if (!has_children(inner.array, 2) || inner.array->offset < 0)
            return malformed(err, "a map's entries are not pairs");
        inner.first += (size_t)inner.array->offset;
    }
    for (size_t k = 0; k < column->child_count; k++) CALVE_TRY(append_child(column, k, inner, err));
    return CALVE_OK;
}

static inline bool span_at(calve_span *out, const slice *s, size_t row) {
    const calve_arrow_plan *plan = s->plan;
    if (plan->layout == CALVE_ARROW_FIXED_LIST) {
        *out = (calve_span){row * plan->width, plan->width};
        return true;
    }
    bool view = plan->layout == CALVE_ARROW_LIST_VIEW; /* sizes in place of ends */
    int64_t start = integer_at(s->array->buffers[1], row, plan);
    int64_t other =
        view ? integer_at(s->array->buffers[2], row, plan) : integer_at(s->array->buffers[1], row + 1, plan);
    *out = (calve_span){(size_t)start, (size_t)other - (view ? 0 : (size_t)start)};
    return start >= 0 && other >= (view ? 0 : start);
}

/* Strings, lists and maps. Rows whose contents lie end to end are copied together. */
static calve_status append_spans(calve_column *column, const slice *s, calve_error *err) {
    int32_t *ends = calve_column_claim_offsets(column, s->count, err);
    if (!ends) return CALVE_NO_MEMORY;
    uint64_t end = (uint64_t)ends[-1];
    calve_span pending = {0}, span;
    for (size_t i = 0; i < s->count; ends[i++] = (int32_t)end) {
        if (!counts(s, i)) continue;
        if (!span_at(&span, s, s->first + i)) return malformed(err, "offsets are negative or decrease");
        if ((end += span.count) > INT32_MAX) return calve_column_check_extent(end, err);
        if (span.count && span.first != pending.first + pending.count) {
            CALVE_TRY(append_contents(column, s, pending, err));
            pending = (calve_span){span.first, 0};
        }
        pending.count += span.count;
    }
    return append_contents(column, s, pending, err);
}

/* A view is a size and then up to 12 bytes, or a prefix, a buffer's number and an offset into it. */
static calve_status append_views(calve_column *column, const slice *s, calve_error *err) {
    enum { VIEW = 16, LONGEST_INLINE = 12 };
    const void **buffers = s->array->buffers;
    size_t data_count = (size_t)s->array->n_buffers - 3;
    const uint8_t *view = (const uint8_t *)buffers[1] + s->first * VIEW, *sizes = buffers[2 + data_count];
    int32_t *ends = calve_column_claim_offsets(column, s->count, err);
    if (!ends) return CALVE_NO_MEMORY;
    for (size_t i = 0; i < s->count; ends[i++] = (int32_t)column->values.size, view += VIEW) {
        if (!counts(s, i)) continue;
        uint64_t size = calve_load_le32(view), buffer = calve_load_le32(view + 8),
                 offset = calve_load_le32(view + 12);
        const uint8_t *bytes = view + 4;
        if (size > LONGEST_INLINE) {
            if (buffer >= data_count || !sizes || !buffers[2 + buffer] ||
                offset + size > calve_load_le64(sizes + 8 * buffer))
                return malformed(err, "a view lies outside its buffers");
            bytes = (const uint8_t *)buffers[2 + buffer] + offset;
        }
        CALVE_TRY(calve_column_check_extent(column->values.size + size, err));
        CALVE_TRY(calve_buf_append(&column->values, bytes, size, err));
    }
    return CALVE_OK;
}

/* Valid as a whole, and no string starts inside a character. */
static calve_status check_utf8(const calve_column *column, size_t count, calve_error *err) {
    const int32_t *offsets = calve_column_offsets(column) + column->length;
    const uint8_t *bytes = column->values.data;
    bool valid = calve_utf8_valid((calve_bytes){bytes + offsets[0], (size_t)(offsets[count] - offsets[0])});
    for (size_t i = 0; i < count && offsets[i] < offsets[count]; i++)
        valid &= (bytes[offsets[i]] & 0xC0) != 0x80;
    return valid ? CALVE_OK : calve_error_set(err, CALVE_INVALID, "a string is not UTF-8");
}

static calve_status decode_values(const slice *s, const struct ArrowArray *values, calve_span span,
                                  calve_error *err) {
    calve_column_clear(&s->plan->decoded);
    return append_slice(&s->plan->decoded,
                        (slice){s->plan->children, values, s->root, span.first, span.count}, err);
}

static calve_status look_up_indices(uint32_t *rows, const slice *s, calve_error *err) {
    const struct ArrowArray *values = s->array->dictionary;
    if (!values || values->length < 0 || values->length >= CALVE_NO_ROW)
        return malformed(err, "a dictionary is missing or too long");
    if (s->plan->decoded_for != s->root->number)
        CALVE_TRY(decode_values(s, values, (calve_span){0, (size_t)values->length}, err));
    s->plan->decoded_for = s->root->number;
    for (size_t i = 0; i < s->count; i++) {
        int64_t index = integer_at(s->array->buffers[1], s->first + i, s->plan);
        if (counts(s, i) && (index < 0 || index >= values->length))
            return malformed(err, "an index lies outside the dictionary");
        rows[i] = counts(s, i) ? (uint32_t)index : CALVE_NO_ROW;
    }
    return CALVE_OK;
}

static calve_status look_up_runs(uint32_t *rows, const slice *s, calve_error *err) {
    const struct ArrowArray *ends = s->array->children[0];
    if (ends->n_buffers != 2 || !ends->buffers || !ends->buffers[1] || ends->offset < 0 || ends->length < 0)
        return malformed(err, "the ends of runs are missing");
    size_t base = (size_t)ends->offset, first = 0, run_count = (size_t)ends->length;
    for (size_t high = run_count; first < high;) {
        size_t middle = first + (high - first) / 2;
        if (integer_at(ends->buffers[1], base + middle, s->plan) > (int64_t)s->first)
            high = middle;
        else
            first = middle + 1;
    }
    size_t run = first;
    for (size_t i = 0; i < s->count; run++) {
        int64_t end = run < run_count ? integer_at(ends->buffers[1], base + run, s->plan) : 0;
        if (end <= (int64_t)(s->first + i)) return malformed(err, "the runs do not cover the rows");
        for (; i < s->count && (int64_t)(s->first + i) < end; i++)
            rows[i] = counts(s, i) ? (uint32_t)(run - first) : CALVE_NO_ROW;
    }
    return decode_values(s, s->array->children[1], (calve_span){first, run - first}, err);
}

static calve_status append_encoded(calve_column *column, const slice *s, calve_error *err) {
    uint32_t *rows = calve_malloc(s->count * sizeof *rows);
    CALVE_TRY(calve_allocated(rows, err));
    calve_status st =
        s->plan->layout == CALVE_ARROW_RUNS ? look_up_runs(rows, s, err) : look_up_indices(rows, s, err);
    if (st == CALVE_OK) st = calve_column_append_taken(column, &s->plan->decoded, rows, s->count, err);
    calve_free(rows);
    return st;
}

static calve_status append_layout(calve_column *column, const slice *s, calve_error *err) {
    switch (s->plan->layout) {
    case CALVE_ARROW_DICTIONARY:
    case CALVE_ARROW_RUNS: return append_encoded(column, s, err);
    case CALVE_ARROW_STRUCT:
        for (size_t k = 0; k < column->child_count; k++) CALVE_TRY(append_child(column, k, *s, err));
        break;
    case CALVE_ARROW_BYTES_VIEW: CALVE_TRY(append_views(column, s, err)); break;
    default:
        CALVE_TRY(calve_type_has_offsets(column->type) ? append_spans(column, s, err)
                                                       : append_fixed(column, s, err));
    }
    if (column->type->kind == CALVE_STRING) CALVE_TRY(check_utf8(column, s->count, err));
    return calve_column_extend(column, s->valid, s->count, err);
}

static bool has_shape(const struct ArrowArray *array, const calve_arrow_plan *plan) {
    int64_t buffers = 2, needed = 2; /* those from 1 and below `needed` may not be NULL */
    size_t children = 0;
    switch (plan->layout) {
    case CALVE_ARROW_BYTES: buffers = 3; break;
    case CALVE_ARROW_BYTES_VIEW: buffers = CALVE_MAX(array->n_buffers, 3); break;
    case CALVE_ARROW_STRUCT: buffers = needed = 1, children = plan->type->field_count; break;
    case CALVE_ARROW_LIST: children = 1; break;
    case CALVE_ARROW_LIST_VIEW: buffers = needed = 3, children = 1; break;
    case CALVE_ARROW_FIXED_LIST: buffers = needed = 1, children = 1; break;
    case CALVE_ARROW_RUNS: return has_children(array, 2);
    default: break;
    }
    if (array->n_buffers != buffers || !array->buffers) return false;
    if (array->null_count > 0 && !array->buffers[0]) return false;
    for (int64_t i = 1; i < needed; i++)
        if (!array->buffers[i]) return false;
    return has_children(array, children);
}

/* `first` comes without the array's own offset, and `valid` without its own NULLs. */
static calve_status append_slice(calve_column *column, slice s, calve_error *err) {
    const struct ArrowArray *array = s.array;
    if (!s.count || s.plan->layout == CALVE_ARROW_NULL)
        return calve_column_append_nulls(column, s.count, err);
    if (array->offset < 0 || array->length < 0 || s.first + s.count > (size_t)array->length)
        return malformed(err, "a child is shorter than its parent needs");
    if (!has_shape(array, s.plan)) return malformed(err, "its buffers or children do not match the schema");
    s.first += (size_t)array->offset;
    if (s.plan->layout == CALVE_ARROW_RUNS || !array->null_count || !array->buffers[0])
        return append_layout(column, &s, err);
    uint8_t *valid = calve_malloc(s.count);
    CALVE_TRY(calve_allocated(valid, err));
    for (size_t i = 0; i < s.count; i++) valid[i] = counts(&s, i) && bit_at(array->buffers[0], s.first + i);
    s.valid = valid;
    calve_status st = append_layout(column, &s, err);
    calve_free(valid);
    return st;
}

typedef struct {
    calve_rows base;
    calve_arena arena;
    calve_arrow_plan plan;
    struct ArrowArrayStream stream;
    delivery *current;
    uint64_t number;
    int64_t next_row;
    bool ended;
    calve_column batch;
} importer;

static calve_status check_producer(importer *self, int code, calve_error *err) {
    if (code == 0) return CALVE_OK;
    const char *message = self->stream.get_last_error(&self->stream);
    if (!message) return calve_error_errno(err, code, "the Arrow stream failed");
    calve_status st = code == ENOMEM ? CALVE_NO_MEMORY : code == EINVAL ? CALVE_INVALID : CALVE_IO;
    return calve_error_set(err, st, "the Arrow stream failed: %s", message);
}

static void end_delivery(calve_loan *loan) {
    delivery *d = (delivery *)loan;
    if (d->array.release) d->array.release(&d->array);
    calve_free(d);
}

static calve_status take_delivery(importer *self, calve_error *err) {
    if (self->current) calve_loan_release(&self->current->loan);
    CALVE_TRY(calve_allocated(self->current = CALVE_NEW(delivery, 1), err));
    *self->current = (delivery){{1, end_delivery}, .number = ++self->number};
    self->next_row = 0;
    struct ArrowArray next = {0};
    CALVE_TRY(check_producer(self, self->stream.get_next(&self->stream, &next), err));
    self->ended = !next.release;
    if (next.release) self->current->array = next;
    return CALVE_OK;
}

static calve_status import_next(calve_column **batch, calve_rows *rows, calve_error *err) {
    importer *self = (importer *)rows;
    while (!self->current || self->next_row == self->current->array.length) {
        if (self->ended) return CALVE_OK;
        CALVE_TRY(take_delivery(self, err));
    }
    const struct ArrowArray *array = &self->current->array;
    size_t left = (size_t)(array->length - self->next_row);
    size_t count = left < FEWEST_LENT_ROWS ? left : CALVE_MIN(left - LAST_ROWS, (size_t)CALVE_BATCH_ROWS);
    calve_status st;
    do { /* fewer rows may fit where these exceed what a column's offsets can address */
        calve_column_clear(&self->batch);
        st = append_slice(&self->batch,
                          (slice){&self->plan, array, self->current, (size_t)self->next_row, count}, err);
    } while (st == CALVE_UNSUPPORTED && (count /= 2));
    CALVE_TRY(st);
    if (self->batch.valid.size)
        return calve_error_set(err, CALVE_INVALID, "a whole row of the Arrow stream is NULL");
    CALVE_TRY(calve_column_check_required(&self->batch, rows->schema, err));
    self->next_row += (int64_t)count;
    *batch = &self->batch;
    return CALVE_OK;
}

static void import_free(calve_rows *rows) {
    importer *self = (importer *)rows;
    if (self->current) calve_loan_release(&self->current->loan);
    calve_column_free(&self->batch);
    calve_arena_free(&self->arena);
    self->stream.release(&self->stream);
    calve_free(self);
}

calve_status calve_arrow_import_rows(calve_rows **out, struct ArrowArrayStream *stream, calve_error *err) {
    static const calve_rows_ops OPS = {.next = import_next, .free = import_free};
    *out = NULL;
    if (!stream->release)
        return calve_error_set(err, CALVE_INVALID, "the Arrow stream has already been consumed");
    importer *self = CALVE_NEW(importer, 1);
    if (!self) {
        stream->release(stream);
        return calve_error_nomem(err);
    }
    self->base.ops = &OPS;
    self->stream = *stream;
    stream->release = NULL;
    struct ArrowSchema schema = {0};
    calve_status st;
    CALVE_CHECK(check_producer(self, self->stream.get_schema(&self->stream, &schema), err));
    st = calve_arrow_plan_of(&self->plan, &self->arena, &schema, err);
    if (schema.release) schema.release(&schema);
    if (st != CALVE_OK) goto done;
    CALVE_CHECK(
        calve_schema_assign_ids(&self->base.schema, &self->arena, self->plan.type, &(int32_t){0}, err));
    CALVE_CHECK(calve_column_init(&self->batch, self->base.schema, err));
    *out = &self->base;
done:
    if (st != CALVE_OK) import_free(&self->base);
    return st;
}
