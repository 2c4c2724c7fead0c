/* fn_case.c: upper and lower. The C library's UTF-8 locale maps single letters, whatever the process's own
 * locale is; the letters that expand, and the final sigma, are handled here. */
#include <locale.h>
#include <wctype.h>

#include "column/scalar.h"
#include "expr/function.h"

enum { UPPER, LOWER, CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2 };

/* From Unicode's SpecialCasing, but for polytonic Greek and the Armenian ligatures. */
static const struct {
    int direction;
    uint32_t letter;
    const char *text;
} expansions[] = {
    {UPPER, 0xDF, "SS"},
    {UPPER, 0x149, "\u02BCN"},
    {UPPER, 0x1F0, "J\u030C"},
    {UPPER, 0x390, "\u0399\u0308\u0301"},
    {UPPER, 0x3B0, "\u03A5\u0308\u0301"},
    {UPPER, 0x587, "\u0535\u0552"},
    {UPPER, 0x1E96, "H\u0331"},
    {UPPER, 0x1E97, "T\u0308"},
    {UPPER, 0x1E98, "W\u030A"},
    {UPPER, 0x1E99, "Y\u030A"},
    {UPPER, 0x1E9A, "A\u02BE"},
    {UPPER, 0xFB00, "FF"},
    {UPPER, 0xFB01, "FI"},
    {UPPER, 0xFB02, "FL"},
    {UPPER, 0xFB03, "FFI"},
    {UPPER, 0xFB04, "FFL"},
    {UPPER, 0xFB05, "ST"},
    {UPPER, 0xFB06, "ST"},
    {LOWER, 0x130, "i\u0307"},
};

static bool has_case(uint32_t letter, locale_t locale) {
    return iswupper_l((wint_t)letter, locale) || iswlower_l((wint_t)letter, locale);
}

static calve_status append_mapped(const calve_row_call *call, uint32_t before, uint32_t letter,
                                  calve_bytes rest, calve_error *err) {
    locale_t locale = (locale_t)call->routine->state;
    int direction = call->routine->variant;
    if (!locale)
        return calve_error_set(err, CALVE_UNSUPPORTED,
                               "letters beyond ASCII need the system's C.UTF-8 locale");
    for (size_t i = 0; i < CALVE_COUNT(expansions); i++)
        if (expansions[i].letter == letter && expansions[i].direction == direction)
            return calve_buf_append_text(call->text, expansions[i].text, err);
    uint32_t next = 0;
    uint32_t mapped = (uint32_t)(direction == UPPER ? towupper_l((wint_t)letter, locale)
                                                    : towlower_l((wint_t)letter, locale));
    if (direction == LOWER && letter == CAPITAL_SIGMA) {
        if (rest.size) calve_utf8_load(&next, rest);
        if (has_case(before, locale) && !has_case(next, locale)) mapped = FINAL_SIGMA;
    }
    uint8_t bytes[4];
    return calve_buf_append(call->text, bytes, calve_utf8_store(bytes, mapped), err);
}

static calve_status case_row(calve_value *out, const calve_row_call *call, calve_error *err) {
    calve_bytes rest = call->args[0].bytes;
    uint32_t first = call->routine->variant == UPPER ? 'a' : 'A', before = 0;
    CALVE_TRY(calve_buf_reserve(call->text, rest.size, err));
    while (rest.size) {
        uint32_t letter = rest.data[0];
        size_t size = letter < 0x80 ? 1 : calve_utf8_load(&letter, rest);
        uint8_t ascii = (uint8_t)(letter - first < 26 ? letter ^ 0x20 : letter);
        rest = (calve_bytes){rest.data + size, rest.size - size};
        CALVE_TRY(letter < 0x80 ? calve_buf_append(call->text, &ascii, 1, err)
                                : append_mapped(call, before, letter, rest, err));
        before = letter;
    }
    *out = calve_value_bytes(calve_buf_view(call->text));
    return CALVE_OK;
}

static void release_locale(void *locale) {
    freelocale(locale);
}

static calve_status build_case(const calve_expr **out, const calve_call *call, calve_error *err) {
    locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!locale) locale = newlocale(LC_CTYPE_MASK, "en_US.UTF-8", (locale_t)0);
    if (locale) CALVE_TRY(calve_arena_own(call->b->arena, locale, release_locale, err));
    calve_expr shape = {CALVE_OP_CALL, call->args[0]->type, 1, call->args, .name = call->function->name};
    calve_routine routine = {.row = case_row,
                             .flags = locale ? 0 : CALVE_FALLIBLE,
                             .variant = call->function->variant,
                             .state = locale};
    return calve_expr_node(out, call->b, shape, routine, err);
}

const calve_function calve_case_functions[] = {
    {"upper", "s", .variant = UPPER, .build = build_case},
    {"ucase", "s", .variant = UPPER, .build = build_case},
    {"lower", "s", .variant = LOWER, .build = build_case},
    {"lcase", "s", .variant = LOWER, .build = build_case},
    {0},
};
