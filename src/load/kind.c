/* Results of the kind "load". */
#include "load/load_json.h"
#include "load/metrics.h"
#include "load/view/view.h"

static void done(struct lp_result *result)
{
    lp_load_done(lp_load_of(result));
}

static bool held(const struct lp_result *result)
{
    return lp_load_any_held(lp_load_of(result));
}

static bool judged(const struct lp_result *result)
{
    return lp_load_any_judged(lp_load_of(result));
}

/* A merged result has none: its figures came from other files. */
static bool has_seed(const struct lp_result *result)
{
    return lp_load_of(result)->inputs.count == 0;
}

const struct lp_result_kind lp_load_kind = {
    .name = "load",
    .body_size = sizeof(struct lp_load),
    .done = done,
    .view = lp_load_view,
    .fields = lp_load_fields,
    .metrics = lp_load_metrics,
    .held = held,
    .judged = judged,
    .has_seed = has_seed,
};
