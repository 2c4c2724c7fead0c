/* json.h: strict reading and checked building of the JSON that metadata is made of.
 *
 * A member that is null counts as absent. One that is missing or of the wrong kind is CALVE_CORRUPT, under
 * its name. Text is borrowed from the document. */
#ifndef CALVE_TABLE_JSON_H
#define CALVE_TABLE_JSON_H

#include <jansson.h>

#include "base/props.h"

json_t *calve_json_member(const json_t *object, const char *key); /* or NULL */

CALVE_MUST_USE calve_status calve_json_long(int64_t *out, const json_t *object, const char *key,
                                            calve_error *err);
CALVE_MUST_USE calve_status calve_json_long_or(int64_t *out, const json_t *object, const char *key,
                                               int64_t fallback, calve_error *err);
CALVE_MUST_USE calve_status calve_json_int(int32_t *out, const json_t *object, const char *key,
                                           calve_error *err);
CALVE_MUST_USE calve_status calve_json_int_or(int32_t *out, const json_t *object, const char *key,
                                              int32_t fallback, calve_error *err);
CALVE_MUST_USE calve_status calve_json_text(const char **out, const json_t *object, const char *key,
                                            calve_error *err);
CALVE_MUST_USE calve_status calve_json_text_or(const char **out, const json_t *object, const char *key,
                                               const char *fallback, calve_error *err);
/* An absent one that is not required is NULL, which jansson takes as empty. */
CALVE_MUST_USE calve_status calve_json_array(json_t **out, const json_t *object, const char *key,
                                             bool required, calve_error *err);
CALVE_MUST_USE calve_status calve_json_object(json_t **out, const json_t *object, const char *key,
                                              bool required, calve_error *err);

/* The same for a value itself, which `what` names. */
CALVE_MUST_USE calve_status calve_json_as_long(int64_t *out, const json_t *value, const char *what,
                                               calve_error *err);
CALVE_MUST_USE calve_status calve_json_as_int(int32_t *out, const json_t *value, const char *what,
                                              calve_error *err);
CALVE_MUST_USE calve_status calve_json_as_text(const char **out, const json_t *value, const char *what,
                                               calve_error *err);
/* An object of strings, less the member `except` unless that is NULL. */
CALVE_MUST_USE calve_status calve_json_as_props(calve_props *out, calve_arena *arena, json_t *object,
                                                const char *except, calve_error *err);

/* Each builds a value from a json_pack() format, then gives, stores or appends it. Text that is not UTF-8 is
 * CALVE_INVALID. */
CALVE_MUST_USE calve_status calve_json_pack(json_t **out, calve_error *err, const char *format, ...);
CALVE_MUST_USE calve_status calve_json_put(json_t *object, const char *key, calve_error *err,
                                           const char *format, ...);
CALVE_MUST_USE calve_status calve_json_push(json_t *array, calve_error *err, const char *format, ...);
CALVE_MUST_USE calve_status calve_json_put_props(json_t *object, const calve_props *props, calve_error *err);
/* For the format "I". */
#define CALVE_JSON_LONG(value) ((json_int_t)(value))

/* A shallow copy of a list or an object, or NULL when memory runs out. jansson's own may come back short. */
CALVE_MUST_USE json_t *calve_json_copy(json_t *json);
/* Hands a reference to `arena`. A NULL `json` is an allocation that failed. */
CALVE_MUST_USE calve_status calve_json_keep(calve_arena *arena, json_t *json, calve_error *err);
/* Appends compact text. */
CALVE_MUST_USE calve_status calve_json_write(calve_buf *out, const json_t *json, calve_error *err);
/* Takes whole numbers exactly, and refuses one beyond 64 bits, a key that is repeated, or a text whose tree
 * alone would pass the memory limit. */
CALVE_MUST_USE calve_status calve_json_read(json_t **out, calve_bytes text, calve_error *err);

#endif
