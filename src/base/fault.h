/* fault.h: named places where a test build can make the engine fail or misbehave.
 *
 * The product links fault.c, which always says no. Tests link their own answer in its place. */
#ifndef CALVE_BASE_FAULT_H
#define CALVE_BASE_FAULT_H

#include <stdbool.h>

bool calve_fault(const char *point);

#endif
