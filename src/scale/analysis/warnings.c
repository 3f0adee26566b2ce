#include "scale/analysis/warnings.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "scale/analysis/operation.h"

#define DRIFT_COULD_REACH 1.0 /* A machine can become twice as slow in the course of a run. */

struct group {
    size_t count;
    const struct lp_scale_operation *fullest;
};

struct census {
    struct group one_scale, few_points, uncontrolled, maybe_drift, busy_controls;
    size_t fitted, controls;
};

static void join(struct group *group, const struct lp_scale_operation *operation)
{
    group->count++;
    if (!group->fullest || operation->samples > group->fullest->samples)
        group->fullest = operation;
}

static void count_all(struct census *census, const struct lp_scale_operation *operations,
                      size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct lp_scale_operation *at = &operations[i];
        census->fitted += isnan(at->slope_s) ? 0 : 1;
        census->controls += at->control;
        if (at->reason == LP_REASON_ONE_SCALE)
            join(&census->one_scale, at);
        else if (at->reason == LP_REASON_FEW_POINTS)
            join(&census->few_points, at);
        else if (lp_growth_grows(at->growth) && !at->controlled)
            join(&census->uncontrolled, at);
        if (lp_growth_grows(at->growth) && !at->controlled && at->sequential &&
            at->rise.value < DRIFT_COULD_REACH)
            join(&census->maybe_drift, at);
        if (at->control && at->rise.low > DRIFT_COULD_REACH)
            join(&census->busy_controls, at);
        count_all(census, at->children, at->child_count);
    }
}

static char *name_group(const struct group *group)
{
    if (group->count == 1)
        return lp_strdup(group->fullest->name);
    return lp_format("%s and %zu more", group->fullest->name, group->count - 1);
}

static char *one_scale_text(const struct group *group)
{
    LP_AUTO(lp_freep) char *names = name_group(group);
    return lp_format("%s: only one scale (%.15g), and a fit needs times at several", names,
                     group->fullest->min_scale);
}

static char *few_points_text(const struct group *group)
{
    LP_AUTO(lp_freep) char *names = name_group(group);
    return lp_format("%s: too few points (%s%" PRIu64 "); a line needs %d, and a growth verdict %d "
                     "at %d or more scales",
                     names, group->count > 1 ? "at most " : "", group->fullest->samples,
                     LP_FIT_SAMPLES, LP_VERDICT_SAMPLES, LP_VERDICT_SCALES);
}

static void warn_of(struct lp_warnings *warnings, const char *code, const struct group *group,
                    const char *text)
{
    if (group->count == 0)
        return;
    LP_AUTO(lp_freep) char *names = name_group(group);
    lp_warnings_add(warnings, code, "%s: %s", names, text);
}

int lp_scale_remark(const struct lp_scale *scale, struct lp_warnings *warnings,
                    struct lp_error *err)
{
    struct census census = {0};
    count_all(&census, scale->operations, scale->count);
    LP_AUTO(lp_freep)
    char *one_scale = census.one_scale.count > 0 ? one_scale_text(&census.one_scale) : NULL;
    LP_AUTO(lp_freep)
    char *few_points = census.few_points.count > 0 ? few_points_text(&census.few_points) : NULL;

    /* With no fit at all, the first reason is the error, and is not also a warning. */
    const char *why = census.fitted > 0 ? NULL : one_scale ? one_scale : few_points;
    if (one_scale && one_scale != why)
        lp_warnings_add(warnings, "one_scale", "%s", one_scale);
    if (few_points && few_points != why)
        lp_warnings_add(warnings, "too_few_points", "%s", few_points);
    if (census.controls > 0)
        warn_of(warnings, "control_apart", &census.uncontrolled,
                "no control was timed alongside, so drift was not taken out");
    warn_of(
        warnings, "maybe_drift", &census.maybe_drift,
        "the time less than doubled, with the scales taken in order and no control, so a steady "
        "drift of the machine would look the same; a control or a shuffled order would tell");
    warn_of(warnings, "control_grows", &census.busy_controls,
            "taken for a no-op, but its time more than doubled; if it does real work it hides "
            "growth, so rename it or name the no-op with --control");
    if (census.fitted > 0)
        return 0;
    return lp_error_set(err, -EDOM, "nothing can be fitted: %s",
                        why ? why : "there are no samples");
}
