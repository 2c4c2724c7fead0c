/* faults.c: the test builds' twin of src/base/fault.c. */
#include "support/faults.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/fault.h"

static char armed[64];
static unsigned long firing_visit;
static bool persists;
static atomic_ulong visits;

void fault_arm(const char *point, unsigned long nth) {
    snprintf(armed, sizeof armed, "%.*s", (int)strcspn(point, ":"), point);
    firing_visit = nth;
    persists = nth == 0;
    visits = 0;
}

void fault_arm_from(const char *point, unsigned long nth) {
    fault_arm(point, nth);
    persists = true;
}

unsigned long fault_visits(void) {
    return visits;
}

bool fault_disarm(void) {
    armed[0] = '\0';
    return visits > 0 && visits >= firing_visit;
}

__attribute__((constructor)) static void arm_from_environment(void) {
    const char *setting = getenv("CALVE_FAULT");
    if (!setting) return;
    const char *colon = strchr(setting, ':');
    fault_arm(setting, colon ? strtoul(colon + 1, NULL, 10) : 0);
}

bool calve_fault(const char *point) {
    if (!armed[0] || strcmp(point, armed) != 0) return false;
    unsigned long visit = ++visits;
    return persists ? visit >= firing_visit : visit == firing_visit;
}
