#include "scale/view/view.h"

#include <math.h>
#include <string.h>

#include "report/inputs_table.h"
#include "scale/scale.h"
#include "scale/view/charts.h"
#include "scale/view/findings.h"
#include "scale/view/tables.h"

static char *method_of(const struct lp_scale *scale)
{
    const char *measure = scale->measure && strcmp(scale->measure, "cpu") == 0 ? "CPU " : "";
    LP_AUTO(lp_freep)
    char *filter = isnan(scale->threshold)
                       ? lp_strdup("")
                       : lp_format("; a candidate has r of %g or more", scale->threshold);
    return lp_words("Slope, r and doubling scale are plain least squares of %stime on %s%s. Growth "
                    "and projections come from a robust fit that allows for uneven drift.",
                    measure, scale->scale_name ? scale->scale_name : "scale", filter);
}

void lp_scale_view(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_scale *scale = lp_scale_of(result);
    LP_AUTO(lp_flat_tree_done) struct lp_flat_tree lineup = lp_flat_tree_of(scale);
    view->title = lineup.long_pole
                      ? lp_words("Scaling: the long pole is %s", lineup.long_pole->operation->name)
                      : lp_words("Scaling");
    view->method = method_of(scale);
    lp_scale_add_findings(&lineup, view);
    lp_scale_add_charts(&lineup, view);
    lp_scale_add_tables(&lineup, view);

    /* A warning already names what was left out for a fault. */
    size_t before = view->table_count;
    lp_inputs_add_table(view, &scale->inputs);
    if (view->table_count > before)
        view->tables[before].detail = true;
}
