#include "scale/analysis/control.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "stats/median.h"

bool lp_control_matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool lp_control_is_named(const struct lp_scale_options *options, const char *name)
{
    for (size_t i = 0; i < options->control_count; i++)
        if (lp_control_matches(options->controls[i], name))
            return true;
    return options->control_count == 0 && strcmp(name, "control") == 0;
}

static int by_scale(const void *left, const void *right, void *scales)
{
    uint32_t i = *(const uint32_t *)left, j = *(const uint32_t *)right;
    double a = ((const double *)scales)[i], b = ((const double *)scales)[j];
    return a != b ? (a > b) - (a < b) : (i > j) - (i < j);
}

bool lp_controls_add(struct lp_controls *controls, const struct lp_scale_series *series)
{
    if (series->count < 3)
        return false;
    LP_AUTO(lp_freep) double *copy = lp_resize(NULL, series->count, sizeof(*copy));
    memcpy(copy, series->seconds, series->count * sizeof(*copy));
    struct lp_control control = {*series, lp_median(copy, series->count), NULL};
    if (control.typical_s == 0)
        return false;

    /* In a file sorted by operation the order says nothing of time, and only scales can pair. */
    if (series->order[series->count - 1] - series->order[0] < series->count) {
        control.by_scale = lp_resize(NULL, series->count, sizeof(*control.by_scale));
        for (size_t i = 0; i < series->count; i++)
            control.by_scale[i] = (uint32_t)i;
        qsort_r(control.by_scale, series->count, sizeof(*control.by_scale), by_scale,
                (void *)series->scale);
    }
    *LP_APPEND(controls->items, controls->count) = control;
    return true;
}

void lp_controls_done(struct lp_controls *controls)
{
    for (size_t i = 0; i < controls->count; i++)
        free(controls->items[i].by_scale);
    free(controls->items);
    *controls = (struct lp_controls){0};
}

/* The share of the series that lies within the control's range of time, or of scales. */
static double coverage(const struct lp_control *control, const struct lp_scale_series *series)
{
    const struct lp_scale_series *own = &control->series;
    size_t last = own->count - 1, covered = 0;
    for (size_t i = 0; i < series->count; i++)
        covered += control->by_scale
                       ? series->scale[i] >= own->scale[control->by_scale[0]] &&
                             series->scale[i] <= own->scale[control->by_scale[last]]
                       : series->order[i] >= own->order[0] && series->order[i] <= own->order[last];
    return (double)covered / (double)series->count;
}

/* The first place in by_scale whose scale is above this one, or else not below it. */
static size_t search(const struct lp_control *control, double scale, bool above)
{
    size_t low = 0, high = control->series.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        double there = control->series.scale[control->by_scale[middle]];
        if (there < scale || (above && there == scale))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Repeats at one scale take the control's repeats in turn. */
static size_t partner_by_scale(const struct lp_control *control, double scale, size_t turn)
{
    size_t from = search(control, scale, false), to = search(control, scale, true);
    if (to > from)
        return control->by_scale[from + turn % (to - from)];
    size_t below = control->by_scale[from > 0 ? from - 1 : 0];
    size_t above = control->by_scale[LP_MIN(from, control->series.count - 1)];
    const double *scales = control->series.scale;
    return scale - scales[below] <= scales[above] - scale ? below : above;
}

/* Of the control's samples just before and just after, the one at the same scale, or the nearer.
 * `next` walks the control along with the series. */
static size_t partner_in_time(const struct lp_scale_series *control, double scale, uint32_t order,
                              size_t *next)
{
    while (*next < control->count - 1 && control->order[*next] < order)
        ++*next;
    size_t after = *next, before = after > 0 && control->order[after] > order ? after - 1 : after;
    if ((control->scale[before] == scale) != (control->scale[after] == scale))
        return control->scale[before] == scale ? before : after;
    return order - control->order[before] <= control->order[after] - order ? before : after;
}

double *lp_controls_adjust(const struct lp_controls *controls, const struct lp_scale_series *series)
{
    /* A control from another phase of the run would put its drift in, not take any out. */
    const struct lp_control *control = NULL;
    double best = 0.5;
    for (size_t i = 0; i < controls->count; i++) {
        double share = coverage(&controls->items[i], series);
        if (share > best) {
            best = share;
            control = &controls->items[i];
        }
    }
    if (!control)
        return NULL;

    const struct lp_scale_series *own = &control->series;
    bool in_step = own->count == series->count;
    for (size_t i = 0; in_step && i < series->count; i++)
        in_step = own->scale[i] == series->scale[i];

    double *adjusted = lp_resize(NULL, series->count, sizeof(*adjusted));
    size_t next = 0;
    for (size_t i = 0; i < series->count; i++) {
        size_t partner = in_step ? i
                         : control->by_scale
                             ? partner_by_scale(control, series->scale[i], i)
                             : partner_in_time(own, series->scale[i], series->order[i], &next);
        double slowness = own->seconds[partner] / control->typical_s;
        adjusted[i] =
            slowness > 1e-6 && slowness < 1e6 ? series->seconds[i] / slowness : series->seconds[i];
    }
    return adjusted;
}
