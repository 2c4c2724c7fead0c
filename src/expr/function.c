/* function.c: finds a function by name and fits the arguments to its signature. */
#include "expr/function.h"

#include <strings.h>

#include "expr/coerce.h"

static const calve_function *const families[] = {calve_choice_functions, calve_math_functions,
                                                 calve_string_functions, calve_case_functions,
                                                 calve_time_functions,   calve_nested_functions};

static const calve_function *find(const char *name) {
    for (size_t i = 0; i < CALVE_COUNT(families); i++)
        for (const calve_function *f = families[i]; f->name; f++)
            if (strcasecmp(f->name, name) == 0) return f;
    return NULL;
}

static calve_status unknown_function(const char *name, calve_error *err) {
    CALVE_VEC(calve_field) names = {0};
    calve_status st;
    for (size_t i = 0; i < CALVE_COUNT(families); i++)
        for (const calve_function *f = families[i]; f->name; f++)
            CALVE_CHECK(CALVE_VEC_PUSH(&names, (calve_field){.name = f->name}, err));
    const char *nearest = calve_schema_nearest(
        &(calve_type){CALVE_STRUCT, .field_count = names.count, .fields = names.items}, name);
    st = calve_error_set(err, CALVE_INVALID, "unknown function %s", name);
    if (nearest) calve_error_append(err, "; did you mean %s?", nearest);
done:
    CALVE_VEC_FREE(&names);
    return st;
}

calve_status calve_coerce_argument(const calve_expr **arg, const calve_expr_builder *b, char letter,
                                   const char *user, calve_error *err) {
    const calve_type *type = (*arg)->type;
    bool loose = type->kind == CALVE_UNKNOWN || type->kind == CALVE_STRING,
         suits = loose || calve_is_numeric(type);
    const char *wanted = "a number";
    calve_kind kind = CALVE_DOUBLE;
    switch (letter) {
    case 's':
    case 'x':
        kind = letter == 'x' && (type->kind == CALVE_FIXED || type->kind == CALVE_BINARY) ? CALVE_BINARY
                                                                                          : CALVE_STRING;
        suits = type->kind <= CALVE_BINARY;
        wanted = "a string";
        break;
    case 'd':
    case 't':
        if (letter == 't' && calve_is_timestamp(type)) return CALVE_OK;
        kind = letter == 'd' ? CALVE_DATE : CALVE_TIMESTAMPTZ;
        suits = loose || calve_is_dated(type);
        wanted = "a date or a timestamp";
        break;
    case 'i': kind = CALVE_INT; break;
    case 'l': kind = CALVE_LONG; break;
    case 'n':
        if (calve_is_numeric(type)) return CALVE_OK;
        break;
    case 'f': break;
    default: return CALVE_OK;
    }
    if (!suits)
        return calve_error_set(err, CALVE_INVALID, "%s needs %s, not %s", user, wanted,
                               CALVE_TYPE_NAME(type));
    return calve_coerce(arg, b, calve_type_of(kind), err);
}

static calve_status fit_arguments(const calve_call *call, calve_error *err) {
    const char *name = call->function->name, *signature = call->function->signature;
    size_t fewest = strcspn(signature, "|*"), letters = strcspn(signature, "*") - (signature[fewest] == '|');
    bool repeats = strchr(signature, '*');
    if (call->count < fewest || (call->count > letters && !repeats)) {
        size_t limit = call->count < fewest ? fewest : letters;
        const char *bound = fewest == letters && !repeats ? ""
                            : call->count < fewest        ? "at least "
                                                          : "at most ";
        return calve_error_set(err, CALVE_INVALID, "%s takes %s%zu argument%s, not %zu", name, bound, limit,
                               limit == 1 ? "" : "s", call->count);
    }
    for (size_t i = 0; i < call->count; i++) {
        size_t at = CALVE_MIN(i, letters - 1);
        CALVE_TRY(calve_coerce_argument(&call->args[i], call->b, signature[at + (at >= fewest)], name, err));
    }
    return CALVE_OK;
}

calve_status calve_call_node(const calve_expr **out, const calve_call *call, const calve_type *type,
                             calve_kernel kernel, calve_error *err) {
    const calve_function *f = call->function;
    return calve_expr_node(out, call->b,
                           (calve_expr){CALVE_OP_CALL, type, call->count, call->args, .name = f->name},
                           (calve_routine){kernel, f->row, f->flags, f->variant}, err);
}

calve_status calve_expr_call(const calve_expr **out, const calve_expr_builder *b, const char *function,
                             const calve_expr *const *args, size_t count, calve_error *err) {
    const calve_function *f = find(function);
    if (!f) return unknown_function(function, err);
    calve_call call = {f, b, CALVE_NEW(const calve_expr *, count), count};
    calve_status st;
    CALVE_CHECK(calve_allocated(call.args, err));
    for (size_t i = 0; i < count; i++) call.args[i] = args[i];
    CALVE_CHECK(fit_arguments(&call, err));
    if (f->build)
        st = f->build(out, &call, err);
    else
        st =
            calve_call_node(out, &call, f->result ? calve_type_of(f->result) : call.args[0]->type, NULL, err);
done:
    calve_free(call.args);
    return st;
}
