/* Quantities as people write and read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum lp_unit {
    LP_UNIT_COUNT,    /* 100, 10k, 1M: powers of 1000 */
    LP_UNIT_BYTES,    /* 512, 4k, 4kB, 4KiB, 1.5G: powers of 1024 */
    LP_UNIT_DURATION, /* 250us, 1.5s, 2m, 1h, held in nanoseconds; only 0 needs no unit */
    LP_UNIT_RATE,     /* 0.5, 20k, 100/s: a count per second */
    LP_UNIT_FRACTION, /* 1% or 0.01 */
};

/* The value in the unit's base (bytes, nanoseconds): finite and not negative. */
int lp_units_parse(const char *text, enum lp_unit unit, double *out, struct lp_error *err);
/* The same, exact over all 64 bits. A count must be whole; a size or time is rounded. */
int lp_units_parse_integer(const char *text, enum lp_unit unit, uint64_t *out,
                           struct lp_error *err);

/* Text returned by value: lp_units_round(...).text lives to the end of the full expression. */
struct lp_label {
    char text[40];
};

/* Text that parses back to the same value: "4KiB", "1500ms", "0.5%". */
struct lp_label lp_units_exact(double value, enum lp_unit unit);
struct lp_label lp_units_exact_integer(uint64_t value, enum lp_unit unit);
/* Three significant digits, for reading: "41.2k", "1.2 ms", "3.5 GiB", "41.2k/s", "0.12%".
 * NAN, which stands for "not measured", is "-". */
struct lp_label lp_units_round(double value, enum lp_unit unit);
