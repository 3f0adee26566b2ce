/* How a scale result's figures and verdicts are put, in every part of its view. */
#include <math.h>

#include "report/report.h"
#include "report/words.h"
#include "scale/measure.h"
#include "scale/view/parts.h"

const char *lp_scale_growth_words(enum lp_growth growth)
{
    return growth == LP_GROWTH_NLOGN ? "n log n" : lp_growth_names[growth];
}

struct lp_label lp_scale_verdict_words(const struct lp_scale_operation *operation)
{
    struct lp_label label;
    const char *named = lp_scale_growth_words(operation->growth);
    if (!lp_growth_grows(operation->alternative) || operation->growth == LP_GROWTH_STEP)
        snprintf(label.text, sizeof(label.text), "%s", named);
    else if (operation->alternative == LP_GROWTH_POWER)
        snprintf(label.text, sizeof(label.text), "%s or n^%.2f", named,
                 operation->alternative_exponent);
    else
        snprintf(label.text, sizeof(label.text), "%s or %s", named,
                 lp_scale_growth_words(operation->alternative));
    return label;
}

const char *lp_scale_reason_words(enum lp_growth_reason reason)
{
    static const char *const words[] = {
        [LP_REASON_GROWS] = "it rises beyond noise and drift",
        [LP_REASON_NO_RISE] = "any rise is too small to matter",
        [LP_REASON_FALLS] = "it gets quicker",
        [LP_REASON_NO_SAMPLES] = "it was not timed itself",
        [LP_REASON_ONE_SCALE] = "there is only one scale",
        [LP_REASON_FEW_POINTS] = "there are too few points",
        [LP_REASON_NOISE] = "the scatter is too wide",
        [LP_REASON_DRIFT] = "the times wander as a machine's drift does",
        [LP_REASON_SMALL_RISE] = "the rise is too small to tell from drift",
        [LP_REASON_ONE_END] = "the rise is all at one end, like a warm-up or a stall",
        [LP_REASON_CONTROL] = "it is a no-op",
        [LP_REASON_ONE_SWEEP] = "a modest rise in one ordered sweep could be the machine's drift",
        [LP_REASON_THROUGHPUT] = "it is a throughput",
    };
    return words[reason];
}

struct lp_label lp_scale_amount(const struct lp_scale *scale, double value)
{
    return lp_measure_label(scale->unit, value);
}

double lp_scale_axis_factor(const struct lp_scale *scale)
{
    return scale->unit ? 1 : 1e9;
}

enum lp_quantity lp_scale_axis_quantity(const struct lp_scale *scale)
{
    return scale->unit ? LP_QUANTITY_NUMBER : LP_QUANTITY_DURATION;
}

const char *lp_scale_measure_words(const struct lp_scale *scale)
{
    return scale->unit && scale->measure ? scale->measure : "time";
}
