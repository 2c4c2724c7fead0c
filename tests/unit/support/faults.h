/* faults.h: switches on the engine's fault points.
 *
 * A program may also be started with CALVE_FAULT=point (every time) or CALVE_FAULT=point:N (the Nth time). */
#ifndef CALVE_TEST_FAULTS_H
#define CALVE_TEST_FAULTS_H

#include <stdbool.h>

/* Fires `point` the `nth` time that it is reached, or every time for 0. Call it while no work runs. */
void fault_arm(const char *point, unsigned long nth);
/* The same, and every time after that. */
void fault_arm_from(const char *point, unsigned long nth);
/* How often the point that was last armed has been reached. */
unsigned long fault_visits(void);
/* Switches faults off, and tells whether one fired. */
bool fault_disarm(void);

#endif
