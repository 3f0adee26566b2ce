/* Files of timings in any format that `longpole scale` reads, told apart by their content. */
#pragma once

#include "result/result.h"
#include "scale/readers/options.h"
#include "scale/timings.h"

/* Reads the files, "-" for standard input, into `timings`, with an account of each. What was left
 * out is also a warning. Files that give no sample at all are an error that says why. */
int lp_timings_read(const char *const *paths, size_t count,
                    const struct lp_timings_options *options, struct lp_timings *timings,
                    struct lp_warnings *warnings, struct lp_error *err);
