/* portable.h: checks a 32-bit Roaring bitmap in the portable format.
 *
 * CRoaring's "safe" reader checks lengths only, and trusts what the containers hold. */
#ifndef CALVE_FORMAT_PUFFIN_PORTABLE_H
#define CALVE_FORMAT_PUFFIN_PORTABLE_H

#include "base/cursor.h"

typedef struct calve_roaring_facts {
    uint64_t cardinality;
    uint32_t highest; /* unless it is empty */
} calve_roaring_facts;

/* Moves past one bitmap. False unless its keys and values ascend and each container has the cardinality
 * stated. */
CALVE_MUST_USE bool calve_roaring_check(calve_roaring_facts *out, calve_cursor *c);

#endif
