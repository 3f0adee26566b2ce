/* Logs with entry and exit lines, or lines that state a duration. A record is one call, or one
 * line that is part of none. docs/input.md gives the syntax. */
#pragma once

#include "scale/readers/reading.h"

/* When the output of a command had reached a size, in nanoseconds from any start. */
typedef int64_t lp_log_arrival(size_t size, const void *context);

/* Adds the calls that the "instrument:" lines of a command's output give, under the call `parent`.
 * A line without a timestamp is timed by its arrival; gives whether any needed to be. */
bool lp_log_read_output(struct lp_timings_reading *reading, struct lp_slice output, uint32_t parent,
                        lp_log_arrival *arrival, const void *context);
/* Whether the line is one of those. */
bool lp_log_is_instrument_line(struct lp_slice line);
