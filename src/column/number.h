/* number.h: numbers to and from decimal digits, in any locale. */
#ifndef CALVE_COLUMN_NUMBER_H
#define CALVE_COLUMN_NUMBER_H

#include "column/type.h"

enum { CALVE_NUMBER_TEXT = 48 }; /* room for any of them */

/* Each returns the end of what it wrote, and adds no NUL. */
char *calve_print_digits(char *to, uint64_t value, int least_digits);
char *calve_print_integer(char *to, int64_t value);
char *calve_print_decimal(char *to, calve_int128 unscaled, int scale); /* a scale of 0 to 38 */
/* The fewest digits that read back as the same double, or as the same float if `narrow`. */
char *calve_print_real(char *to, double value, bool narrow);

/* Each is false for text that is not wholly such a number, or is out of range. Only reals are rounded. */
CALVE_MUST_USE bool calve_scan_integer(int64_t *out, calve_bytes text);
CALVE_MUST_USE bool calve_scan_decimal(calve_int128 *out, calve_bytes text, int precision, int scale);
CALVE_MUST_USE bool calve_scan_real(double *out, calve_bytes text, bool narrow);

/* `word` is in lower case. */
bool calve_text_is_word(calve_bytes text, const char *word);

#endif
