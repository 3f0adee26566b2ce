#include "analysis/scale/scale.h"

int lp_scale_analyse(const struct lp_timings *timings, const struct lp_scale_options *options,
                     struct lp_result *result, struct lp_error *err)
{
    (void)timings, (void)options;
    result->kind = LP_KIND_SCALE;
    return lp_error_set(err, -EDOM, "this build cannot fit timings");
}
