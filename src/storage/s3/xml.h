/* xml.h: the flat documents that S3 and STS speak, read with expat. */
#ifndef CALVE_STORAGE_S3_XML_H
#define CALVE_STORAGE_S3_XML_H

#include "base/arena.h"

typedef struct calve_xml {
    const char *name, *text; /* the text is empty in an element that has children */
    struct calve_xml *children, *next;
} calve_xml;

/* The root element. CALVE_IO if the bytes are not XML. */
CALVE_MUST_USE calve_status calve_xml_read(const calve_xml **out, calve_arena *arena, calve_bytes bytes,
                                           calve_error *err);
/* The text of the first element of that name at any depth, or `fallback`. `element` may be NULL. */
const char *calve_xml_text(const calve_xml *element, const char *name, const char *fallback);
/* Appends <name>text</name>. */
CALVE_MUST_USE calve_status calve_xml_write(calve_buf *out, const char *name, const char *text,
                                            calve_error *err);

/* An ISO 8601 instant, as milliseconds since 1970. */
CALVE_MUST_USE calve_status calve_instant_read(int64_t *out_ms, const char *text, calve_error *err);

#endif
