/* words.h: what a word in the shell may be completed to. */
#ifndef CALVE_CLI_WORDS_H
#define CALVE_CLI_WORDS_H

#include "calve/calve.h"

typedef struct cli_words {
    const char *prefix; /* what was typed, in any case */
    size_t prefix_size;
    char **items;
    size_t count;
} cli_words;

bool cli_is_name_byte(char byte);
/* Adds the tables, the columns of the tables that `statement` names, and failing those the keywords, that
 * start with the prefix. Whatever cannot be found out is left out. */
void cli_find_words(cli_words *words, calve_connection *db, const char *statement);
/* The size of the start that they all share. */
size_t cli_words_shared(const cli_words *words);
void cli_words_free(cli_words *words);

#endif
