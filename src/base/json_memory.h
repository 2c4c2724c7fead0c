/* json_memory.h: counts Jansson's memory against the limit, by an estimate that errs high.
 *
 * Jansson takes an allocator only for the whole process. A program that embeds Calve may use Jansson too, and
 * would then free through ours the blocks that it had from malloc(), or see its own work refused under our
 * limit. So Jansson's allocator is left alone. */
#ifndef CALVE_BASE_JSON_MEMORY_H
#define CALVE_BASE_JSON_MEMORY_H

#include <jansson.h>

#include "base/buf.h"

/* What Jansson holds for a document, and what it would for this text. */
size_t calve_json_weight(const json_t *json);
size_t calve_json_text_weight(calve_bytes text);

/* json_loadb(), refused beforehand if the document might not fit. Malformed text gives CALVE_OK and NULL.
 * `problem` may be NULL. A caller that keeps the document puts it on an account. */
CALVE_MUST_USE calve_status calve_json_load(json_t **out, json_error_t *problem, calve_bytes text,
                                            size_t flags, calve_error *err);

/* The charge for documents that share their nodes, which is given back when the last of them leaves. */
typedef struct calve_json_account calve_json_account;

/* Joins `other`, or a new account if that is NULL, and adds `weight` to it. Threads may share one. */
CALVE_MUST_USE calve_status calve_json_account_join(calve_json_account **out, calve_json_account *other,
                                                    size_t weight, calve_error *err);
void calve_json_account_leave(calve_json_account *account);

#endif
