#include "scale/view/view.h"

#include <math.h>
#include <string.h>

#include "report/report.h"
#include "report/words.h"
#include "scale/measure.h"
#include "scale/view/parts.h"
#include "scale/view/throughput.h"

static char *method_of(const struct lp_scale *scale)
{
    const char *measure = scale->measure && strcmp(scale->measure, "cpu") == 0 ? "CPU " : "";
    LP_AUTO(lp_freep)
    char *filter = isnan(scale->threshold)
                       ? lp_strdup("")
                       : lp_format("; a candidate has r of %g or more", scale->threshold);
    return lp_words("Slope, r and doubling scale are plain least squares of %s%s on %s%s. Growth "
                    "and projections come from a robust fit that allows for uneven drift.",
                    measure, lp_scale_measure_words(scale),
                    scale->scale_name ? scale->scale_name : "scale", filter);
}

static bool has_warning(const struct lp_result *result, const char *code)
{
    for (size_t i = 0; i < result->warnings.count; i++)
        if (strcmp(result->warnings.items[i].code, code) == 0)
            return true;
    return false;
}

void lp_scale_view(const struct lp_result *result, struct lp_view *view)
{
    const struct lp_scale *scale = lp_scale_of(result);
    LP_AUTO(lp_flat_tree_done) struct lp_flat_tree tree = lp_flat_tree_of(scale);
    view->title = tree.long_pole
                      ? lp_words("Scaling: the long pole is %s", tree.long_pole->operation->name)
                      : lp_words("Scaling");
    if (has_warning(result, "crossed_calls"))
        lp_view_add_finding(
            view, LP_TONE_DOUBT,
            "Calls overlap without nesting, so what follows may put one under the "
            "wrong parent, and name the wrong long pole. --key tells threads apart.");
    lp_scale_view_throughput(scale, view);
    if (!lp_measure_is_rate(scale->unit)) {
        view->method = method_of(scale);
        lp_scale_add_findings(&tree, view);
        lp_scale_add_charts(&tree, view);
        lp_scale_add_tables(&tree, view);
    }

    /* A warning already names what was left out for a fault. */
    size_t before = view->table_count;
    lp_inputs_add_table(view, &scale->inputs);
    if (view->table_count > before)
        view->tables[before].detail = true;
}
