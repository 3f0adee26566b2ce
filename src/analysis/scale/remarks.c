#include "analysis/scale/remarks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/scale/operation.h"

struct group {
    size_t count;
    const struct lp_scale_operation *fullest;
};

struct census {
    struct group one_scale, few_points, uncontrolled;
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

/* "3 negative_time, 1 non_numeric_time", over all inputs; NULL if nothing was left out. */
static char *left_out_text(const struct lp_inputs *inputs)
{
    struct lp_inputs all = {0};
    struct lp_input_account *sum = LP_APPEND(all.items, all.count);
    for (size_t i = 0; i < inputs->count; i++) {
        const struct lp_input_account *account = &inputs->items[i];
        sum->used += account->used;
        for (size_t j = 0; j < account->reason_count; j++)
            lp_input_leave_out(sum, account->left_out[j].reason, account->left_out[j].count);
    }

    char *text = NULL;
    if (sum->reason_count > 0) {
        size_t size;
        FILE *out = lp_memory_stream(&text, &size);
        fprintf(out, "%" PRIu64 " of %" PRIu64 " records left out", lp_input_left_out(sum),
                lp_input_left_out(sum) + sum->used);
        for (size_t i = 0; i < sum->reason_count; i++)
            fprintf(out, "%s %" PRIu64 " %s", i > 0 ? "," : ":", sum->left_out[i].count,
                    sum->left_out[i].reason);
        fclose(out);
    }
    lp_inputs_done(&all);
    return text;
}

int lp_scale_remark(const struct lp_scale *scale, struct lp_warnings *warnings,
                    struct lp_error *err)
{
    struct census census = {0};
    count_all(&census, scale->operations, scale->count);
    LP_AUTO(lp_freep) char *left_out = left_out_text(&scale->inputs);
    LP_AUTO(lp_freep)
    char *one_scale = census.one_scale.count > 0 ? one_scale_text(&census.one_scale) : NULL;
    LP_AUTO(lp_freep)
    char *few_points = census.few_points.count > 0 ? few_points_text(&census.few_points) : NULL;

    if (left_out)
        lp_warnings_add(warnings, "left_out", "%s", left_out);
    if (one_scale)
        lp_warnings_add(warnings, "one_scale", "%s", one_scale);
    if (few_points)
        lp_warnings_add(warnings, "too_few_points", "%s", few_points);
    if (census.controls > 0 && census.uncontrolled.count > 0) {
        LP_AUTO(lp_freep) char *names = name_group(&census.uncontrolled);
        lp_warnings_add(warnings, "control_apart",
                        "%s: no control was timed alongside, so drift was not taken out", names);
    }
    if (census.fitted > 0)
        return 0;
    const char *why = one_scale ? one_scale : few_points ? few_points : "there are no samples";
    return lp_error_set(err, -EDOM, "nothing can be fitted: %s%s%s", why, left_out ? "; " : "",
                        left_out ? left_out : "");
}
