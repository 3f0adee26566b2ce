/* From timings to findings: fits, growth verdicts, projections, the long pole and the sums by
 * name. The same input always gives the same result. docs/scale.md has the method. */
#pragma once

#include "base/error.h"
#include "result/result.h"
#include "scale/scale.h"
#include "scale/timings.h"

struct lp_scale_options {
    double at;        /* The scale to project to. */
    bool at_given;    /* Without it, a progression over concurrency is not projected. */
    double threshold; /* The least r of a candidate. */
    double min_rise;  /* The least rise over the measured range that counts as growth. */
    bool cpu;         /* Fit CPU time instead of wall time. */
    /* Names of no-ops, or shell patterns; with none, what is called just "control". */
    const char *const *controls;
    size_t control_count;
};

#define LP_SCALE_DEFAULTS                                                                          \
    ((struct lp_scale_options){.at = 100000, .threshold = 0.3, .min_rise = 0.2})

/* Makes the result one of kind "scale", fills it (copying the timings' accounts) and adds warnings.
 * An operation that cannot be fitted is "undecided", with the reason and no figures. If none can
 * be, the result is filled all the same, so that it can be saved, and -EDOM says why. A control
 * that does not exist, or CPU time that was not recorded, is -EINVAL and fills nothing. */
int lp_scale_analyse(const struct lp_timings *timings, const struct lp_scale_options *options,
                     struct lp_result *result, struct lp_error *err);
