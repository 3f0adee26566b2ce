/* Units of time as people write them in a plan, a flag, a header or a log. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* The nanoseconds in "ms", "Seconds", "µs" or "min."; 0 if it is no such unit. "m" is none, since
 * only its context can tell minutes from metres or millions. */
int64_t lp_time_unit_ns(struct lp_slice unit);

static inline double lp_time_unit_seconds(struct lp_slice unit)
{
    return (double)lp_time_unit_ns(unit) / 1e9;
}
