/* Logs with entry and exit lines, or lines that state a duration. A record is one call, or one
 * line that is part of none. docs/input.md gives the syntax.
 *
 * A second entry for an open call replaces the first, whose exit is assumed lost. If that exit
 * does come, the calls overlapped, and those paired in the meantime are left out. A recursive
 * routine therefore needs a key or a level for each depth.
 *
 * A call's parent is the innermost enclosing call with the same key. Failing that, it is an
 * enclosing call of a lower level in the same process and request. If that choice is ever
 * ambiguous, the routine is shown at the top level throughout, with a warning. Where calls with
 * one key overlap without nesting, several threads share that key, so a routine keeps its parent
 * only if that is always the same one. A `took` line encloses the deeper lines just before it. */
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
