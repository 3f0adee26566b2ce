/* The output of `journalctl -o json`: an object a line. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Whether the text's first line is such a record. */
bool lp_log_is_journal_record(struct lp_slice text);
/* Turns the record into the line that `journalctl -o short-unix` would print. The text is in
 * *buffer, which the caller frees. */
int lp_log_journal_line(struct lp_slice *line, char **buffer, struct lp_error *err);
