/* What is fitted, where it is not time, and how its figures are put.
 *
 * A unit is text: NULL for seconds, "B", "kB", "MiB" and so on for bytes, LP_MEASURE_RATE for a
 * throughput, and LP_MEASURE_COUNT for anything else. */
#pragma once

#include <stdbool.h>

#include "base/slice.h"
#include "base/units.h"

#define LP_MEASURE_RATE "1/s"
#define LP_MEASURE_COUNT "1"

static inline bool lp_measure_is_rate(const char *unit)
{
    return unit && strcmp(unit, LP_MEASURE_RATE) == 0;
}

/* The unit that a name such as "rss_bytes", "Memory (MiB)" or "req/s" states, as a static string;
 * NULL if it states neither bytes nor a throughput. */
const char *lp_measure_unit_of(const char *name);
/* How many bytes a unit is; 0 if it is no unit of bytes. */
double lp_measure_bytes(struct lp_slice unit);

/* "1.56 ms", "12 days", "20.5 GB", "1,200". */
struct lp_label lp_measure_label(const char *unit, double value);
/* "100,000", "289", "2.5". */
struct lp_label lp_scale_label(double scale);
