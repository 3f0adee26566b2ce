#include "scale/grow/findings.h"

#include "scale/readers/calls.h"
#include "scale/scale.h"

static void take_samples(struct lp_grow *grow, const struct lp_timings_reading *so_far,
                         struct lp_timings *samples)
{
    struct lp_result *result = &grow->result;
    struct lp_timings_reading reading = *so_far;
    reading.timings = samples;
    reading.warnings = &result->warnings;
    reading.left_out = (struct lp_reasons){0};
    lp_reasons_merge(&reading.left_out, &so_far->left_out);
    lp_reading_name_scale(&reading, grow->plan->items);
    struct lp_error err;
    if (lp_calls_to_samples(&reading, &err) < 0)
        lp_warnings_add(&result->warnings, "left_out", "%s", err.text);
    lp_reading_add_input(&reading);

    /* Their places would be lines of an output that was not kept. */
    LP_AUTO(lp_reasons_done) struct lp_reasons reasons = {0};
    for (size_t i = 0; i < reading.left_out.count; i++)
        lp_reasons_add(&reasons, reading.left_out.items[i].name, reading.left_out.items[i].count,
                       NULL);
    lp_reasons_done(&reading.left_out);
    LP_AUTO(lp_freep) char *text = lp_reasons_describe(&reasons);
    if (reasons.count > 0)
        lp_warnings_add(&result->warnings, "left_out", "left out: %s", text);
}

void lp_grow_find(struct lp_grow *grow, const struct lp_timings_reading *so_far)
{
    struct lp_result *result = &grow->result;
    lp_result_set_kind(result, &lp_scale_kind);
    lp_warnings_done(&result->warnings);
    for (size_t i = 0; i < so_far->warnings->count; i++)
        lp_warnings_add(&result->warnings, so_far->warnings->items[i].code, "%s",
                        so_far->warnings->items[i].message);
    struct lp_timings samples = {0};
    take_samples(grow, so_far, &samples);

    struct lp_error err;
    struct lp_scale_options options = grow->options;
    int rc = lp_scale_analyse(&samples, &options, result, &err);
    if (rc == -EINVAL) { /* What a flag asks for was not measured; the rest must not be lost. */
        lp_warnings_add(&result->warnings, "ignored", "%s; judged without --cpu and --control",
                        err.text);
        options.cpu = false;
        options.control_count = 0;
        rc = lp_scale_analyse(&samples, &options, result, &err);
    }
    if (rc < 0)
        lp_warnings_add(&result->warnings, "no_fit", "%s", err.text);
    lp_scale_of(result)->samples = samples;
}
