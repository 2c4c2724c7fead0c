/* fault.c: the product has no faults to switch on. */
#include "base/fault.h"

bool calve_fault(const char *point) {
    (void)point;
    return false;
}
