/* check.h: cmocka, assertions on statuses, and the folders that tests use. */
#ifndef CALVE_TEST_CHECK_H
#define CALVE_TEST_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Pass `&test_error` to the call that CHECK_OK or CHECK_FAILS wraps. */
extern calve_error test_error;
#define CHECK_OK(call) check_status(call, CALVE_OK, "", __FILE__, __LINE__)
#define CHECK_FAILS(call, status, message_part) check_status(call, status, message_part, __FILE__, __LINE__)
void check_status(calve_status got, calve_status wanted, const char *message_part, const char *file,
                  int line);

/* Each path is valid until the next call of the same function. */
const char *test_scratch(const char *name); /* in a folder that goes when the program ends */
const char *test_data(const char *name);    /* a file that others wrote; skips the test if there are none */

/* The next number of a repeatable sequence. */
uint64_t test_random(uint64_t *seed);

#endif
