/* Results of the kind "scale". */
#include "scale/json.h"
#include "scale/metrics.h"
#include "scale/scale.h"
#include "scale/view/view.h"

static void done(struct lp_result *result)
{
    lp_scale_done(lp_scale_of(result));
}

const struct lp_result_kind lp_scale_kind = {
    .name = "scale",
    .body_size = sizeof(struct lp_scale),
    .done = done,
    .view = lp_scale_view,
    .fields = lp_scale_fields,
    .metrics = lp_scale_metrics,
};
