/* HdrHistogram's compressed V2 encoding, as base64 ("HISTF..."). It holds the slots' counts and
 * nothing else: the exact extremes and sum must travel beside it. */
#pragma once

#include "base/error.h"
#include "stats/histogram.h"

/* A new string. The histogram holds fewer than 2^63 samples. */
char *lp_hdr_encode(const struct lp_histogram *histogram);
/* Takes V0 and V1 too, and any range and precision: each slot's count goes to that slot's lowest
 * value, which loses nothing when the layout is ours. The extremes and the sum are estimates from
 * the slots. */
int lp_hdr_decode(const char *text, struct lp_histogram *out, struct lp_error *err);
/* The same for values that count units of `unit_ns`. */
int lp_hdr_decode_in(const char *text, uint64_t unit_ns, struct lp_histogram *out,
                     struct lp_error *err);
