/* json_memo.h: Jansson's parser, answering from memory for text that it has seen.
 *
 * Every statement loads the table's metadata afresh, so without this half of a simulation's time goes to
 * parsing the same few files. The engine still reads each file, and checks each document. It takes
 * --wrap=json_loadb. One thread uses it. */
#ifndef CALVE_TEST_JSON_MEMO_H
#define CALVE_TEST_JSON_MEMO_H

#include <stdbool.h>

/* Forgets every document. */
void json_memo_reset(bool is_on);

#endif
