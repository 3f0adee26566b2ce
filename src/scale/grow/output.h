/* What `grow` takes from a command's output. */
#pragma once

#include "base/process.h"
#include "scale/readers/reading.h"

/* Adds the calls that its "instrument:" lines give, under `call`. Gives whether any line was timed
 * by its arrival. */
bool lp_grow_output_read_calls(const struct lp_process_outcome *outcome,
                               struct lp_timings_reading *reading, uint32_t call);
/* A new string: standard output without those lines, and without space around it. It is an error
 * if nothing is left, or it could not be an argument. */
int lp_grow_output_value(const struct lp_process_outcome *outcome, char **out,
                         struct lp_error *err);
/* A new string with the last few lines of standard error; NULL if it is empty. */
char *lp_grow_output_last_words(const struct lp_process_outcome *outcome);
