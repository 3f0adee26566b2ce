#include "report/view/figure.h"

#include <math.h>
#include <time.h>

const char lp_figure_at_least_legend[] =
    ">= at least: some requests were given up on, or too slow to record.";
const char lp_figure_scarce_legend[] = "* too few samples beyond it to trust.";

static struct lp_label between(const char *before, struct lp_label middle, const char *after)
{
    struct lp_label label;
    snprintf(label.text, sizeof label.text, "%.9s%.16s%.14s", before, middle.text, after);
    return label;
}

static struct lp_label time_label(double since_1970_s)
{
    struct lp_label label = {"-"};
    time_t whole_s = fabs(since_1970_s) < 1e12 ? (time_t)since_1970_s : -1;
    struct tm parts;
    if (whole_s >= 0 && gmtime_r(&whole_s, &parts))
        strftime(label.text, sizeof label.text, "%Y-%m-%d %H:%M", &parts);
    return label;
}

struct lp_label lp_quantity_label(double value, enum lp_quantity quantity)
{
    if (quantity == LP_QUANTITY_TIME)
        return time_label(value);
    static const enum lp_unit units[] = {
        [LP_QUANTITY_NUMBER] = LP_UNIT_COUNT,      [LP_QUANTITY_DURATION] = LP_UNIT_DURATION,
        [LP_QUANTITY_RATE] = LP_UNIT_RATE,         [LP_QUANTITY_BANDWIDTH] = LP_UNIT_BYTES,
        [LP_QUANTITY_FRACTION] = LP_UNIT_FRACTION,
    };
    bool per_second = quantity == LP_QUANTITY_BANDWIDTH && isfinite(value);
    return between("", lp_units_round(value, units[quantity]), per_second ? "/s" : "");
}

struct lp_label lp_figure_label(struct lp_figure figure)
{
    return between(figure.at_least ? ">=" : "", lp_quantity_label(figure.value, figure.quantity),
                   figure.scarce ? "*" : "");
}

struct lp_label lp_figure_words(struct lp_figure figure)
{
    return between(figure.at_least ? "at least " : "",
                   lp_quantity_label(figure.value, figure.quantity),
                   figure.scarce ? " (few samples)" : "");
}
