/* xml.c: see xml.h. */
#include "storage/s3/xml.h"

#include <expat.h>
#include <limits.h>

#include "base/dynlib.h"
#include "column/text.h"

/* clang-format off */
#define FUNCTIONS(X)                                                                                         \
    X(XML_ParserCreate) X(XML_SetUserData) X(XML_SetElementHandler) X(XML_SetCharacterDataHandler)           \
    X(XML_Parse) X(XML_ParserFree)
/* clang-format on */

static struct { FUNCTIONS(CALVE_DYNLIB_POINTER) } lib;

static calve_dynlib library = {"S3",
                               "libexpat1",
                               {"libexpat.so.1", "libexpat.1.dylib"},
                               (const char *const[]){FUNCTIONS(CALVE_DYNLIB_NAME) NULL},
                               &lib};

enum { MAX_DEPTH = 16 };

typedef struct xml_reader {
    calve_arena *arena;
    calve_xml *open[MAX_DEPTH];
    calve_xml **tails[MAX_DEPTH + 1]; /* where the next element of each depth is linked */
    size_t depth;
    calve_buf text;
    calve_status status;
    calve_error *err;
} xml_reader;

static calve_status malformed(calve_error *err) {
    return calve_error_set(err, CALVE_IO, "the answer is not the XML that was expected");
}

static calve_status open_element(xml_reader *r, const char *name) {
    if (r->depth == MAX_DEPTH) return malformed(r->err);
    calve_xml *element = CALVE_ARENA_NEW(r->arena, calve_xml, 1);
    CALVE_TRY(calve_allocated(element, r->err));
    CALVE_TRY(calve_allocated(element->name = calve_arena_strdup(r->arena, name), r->err));
    *r->tails[r->depth] = element;
    r->tails[r->depth] = &element->next;
    r->open[r->depth++] = element;
    r->tails[r->depth] = &element->children;
    calve_buf_clear(&r->text);
    return CALVE_OK;
}

static void on_start(void *context, const char *name, const char **attributes) {
    (void)attributes;
    xml_reader *r = context;
    if (r->status == CALVE_OK) r->status = open_element(r, name);
}

static void on_text(void *context, const char *text, int size) {
    xml_reader *r = context;
    if (r->status == CALVE_OK) r->status = calve_buf_append(&r->text, text, (size_t)size, r->err);
}

static void on_end(void *context, const char *name) {
    (void)name;
    xml_reader *r = context;
    if (r->status != CALVE_OK) return;
    calve_xml *element = r->open[--r->depth];
    element->text = element->children ? "" : calve_arena_strdup(r->arena, calve_buf_text(&r->text));
    r->status = calve_allocated(element->text, r->err);
}

calve_status calve_xml_read(const calve_xml **out, calve_arena *arena, calve_bytes bytes, calve_error *err) {
    *out = NULL;
    CALVE_TRY(calve_dynlib_load(&library, err));
    /* S3 keeps a slow answer alive with blanks, which may come before the declaration. */
    while (bytes.size && bytes.data[0] <= ' ') bytes = (calve_bytes){bytes.data + 1, bytes.size - 1};
    if (!bytes.size || bytes.size > INT_MAX) return malformed(err);
    XML_Parser parser = lib.XML_ParserCreate(NULL);
    CALVE_TRY(calve_allocated(parser, err));
    calve_xml *root = NULL;
    xml_reader r = {arena, .tails = {&root}, .err = err};
    lib.XML_SetUserData(parser, &r);
    lib.XML_SetElementHandler(parser, on_start, on_end);
    lib.XML_SetCharacterDataHandler(parser, on_text);
    bool parsed = lib.XML_Parse(parser, (const char *)bytes.data, (int)bytes.size, 1) == XML_STATUS_OK;
    lib.XML_ParserFree(parser);
    calve_buf_free(&r.text);
    CALVE_TRY(r.status);
    if (!parsed) return malformed(err);
    *out = root;
    return CALVE_OK;
}

const char *calve_xml_text(const calve_xml *element, const char *name, const char *fallback) {
    for (const calve_xml *child = element ? element->children : NULL; child; child = child->next) {
        const char *text = strcmp(child->name, name) == 0 ? child->text : calve_xml_text(child, name, NULL);
        if (text) return text;
    }
    return fallback;
}

calve_status calve_xml_write(calve_buf *out, const char *name, const char *text, calve_error *err) {
    CALVE_TRY(calve_buf_printf(out, err, "<%s>", name));
    for (; *text; text++) {
        bool is_plain = (unsigned char)*text >= ' ' && !strchr("<>&", *text);
        CALVE_TRY(is_plain ? calve_buf_append(out, text, 1, err)
                           : calve_buf_printf(out, err, "&#%d;", *text));
    }
    return calve_buf_printf(out, err, "</%s>", name);
}

calve_status calve_instant_read(int64_t *out_ms, const char *text, calve_error *err) {
    calve_arena arena = {0};
    calve_value value;
    /* Nanoseconds keep every digit that a server may send, but end in 2262, and "never" is often 9999. */
    bool is_fine = calve_value_parse(&value, &arena, calve_type_of(CALVE_TIMESTAMPTZ_NS),
                                     calve_bytes_of(text), err) == CALVE_OK;
    calve_status st = is_fine ? CALVE_OK
                              : calve_value_parse(&value, &arena, calve_type_of(CALVE_TIMESTAMPTZ),
                                                  calve_bytes_of(text), err);
    calve_arena_free(&arena);
    if (st != CALVE_OK) return st == CALVE_INVALID ? CALVE_IO : st;
    *out_ms = value.integer / (is_fine ? 1000000 : 1000);
    return CALVE_OK;
}
