/* input.h: a text file as valid UTF-8 that can be read at any offset, whatever it was saved as. */
#ifndef CALVE_FORMAT_TEXT_INPUT_H
#define CALVE_FORMAT_TEXT_INPUT_H

#include "storage/spill.h"

typedef struct calve_text_input {
    const char *name; /* borrowed */
    calve_file *file;
    calve_spill *copy;   /* behind `file`, if it had to be unpacked, recoded or fetched */
    uint64_t start, end; /* without byte order marks or DOS's end-of-file mark */
} calve_text_input;

/* Turns `input->file` into such a file, and sets the rest. `encoding` may be NULL. */
CALVE_MUST_USE calve_status calve_text_input_prepare(calve_text_input *input, const calve_env *env,
                                                     const char *encoding, calve_error *err);
void calve_text_input_close(calve_text_input *input);

/* Replaces `out` with a range, followed in its slack by a line feed and zeros, at which any scan stops. */
CALVE_MUST_USE calve_status calve_text_input_read(calve_buf *out, const calve_text_input *input,
                                                  uint64_t start, uint64_t end, calve_error *err);

/* The line, from 1, that holds a byte. It reads the file up to there, so that nothing else need count lines.
 */
uint64_t calve_text_line(const calve_text_input *input, uint64_t offset);
/* Puts the line, and the column unless it is NULL, before the message of a failure. */
calve_status calve_text_blame(calve_error *err, calve_status status, const calve_text_input *input,
                              uint64_t offset, const char *column);

#endif
