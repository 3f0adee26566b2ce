/* How a scale result's figures and verdicts are put, in every part of its view. */
#pragma once

#include "base/units.h"
#include "scale/scale.h"

/* "linear", "n log n", "undecided". */
const char *lp_growth_words(enum lp_growth growth);
/* Why an operation has no verdict of growth, as a clause: "the scatter is too wide". */
const char *lp_reason_words(enum lp_growth_reason reason);
/* "1.56 ms"; beyond a few days, "12 days" or "3.1 years". */
struct lp_label lp_seconds_label(double seconds);
/* "100,000", "289", "2.5". */
struct lp_label lp_scale_label(double scale);
