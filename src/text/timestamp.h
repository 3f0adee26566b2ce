/* Timestamps, as nanoseconds since 1970 in UTC. One without a zone is taken to be in UTC.
 *
 *     2024-03-05T14:07:09.123456789Z    2024-03-05 14:07:09,123 +0100    20240305T140709Z
 *     2024/03/05 14:07                  05.03.2024 14:07:09              3/5/24 2:07:09 PM
 *     Tue, 5 Mar 2024 14:07:09 GMT      March 5, 2024 at 2:07 pm         05/Mar/2024:14:07:09 +0000
 *     Tue Mar  5 14:07:09 UTC 2024      Mar  5 14:07:09.123456           2024-03-05
 *
 * A year before 1678, which programs write for "never", gives 0 as the epoch does. */
#pragma once

#include <stdint.h>

#include "base/slice.h"
#include "text/locale.h"

struct lp_timestamp {
    int64_t ns;
    /* False for syslog's form, which is put in the year 2000, a leap year. */
    bool has_year;
    bool has_time, has_zone;
    /* The date has its year last and was read in this order; AUTO for any other date. */
    enum lp_date_order order;
    /* It reads as another date in the other order, and no order was given: do not use `ns`. */
    bool ambiguous;
};

/* The timestamp at the start of the text, as in a log. Gives the bytes it took, or 0 if none. */
size_t lp_timestamp_scan(struct lp_slice text, enum lp_date_order order, struct lp_timestamp *out);
/* The same, when the timestamp is all of the text. */
bool lp_timestamp_parse(struct lp_slice text, enum lp_date_order order, struct lp_timestamp *out);
/* A bare number as a time, in a unit told by its size: seconds below 10^11 (so also seconds from
 * any start), then milliseconds, microseconds and nanoseconds since 1970. */
bool lp_timestamp_parse_number(struct lp_slice text, int64_t *out_ns);

/* Ends a message about an ambiguous date. */
#define LP_TIMESTAMP_ADVICE                                                                        \
    "could have the day or the month first; say which with --date-order dmy or mdy"
