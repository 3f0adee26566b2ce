#include "load/view/points.h"

#include "load/view/blame.h"

static const char own_limit[] = "a limit broke";
static const char anothers_limit[] = "another's limit broke";

const char *lp_load_broken_means(const struct lp_subject *subject)
{
    for (size_t i = 0; i < subject->summary->setting_count; i++)
        if (lp_blame_falls_on(subject->summary, i, subject->job->name))
            return own_limit;
    return anothers_limit;
}

/* NULL if the setting held. */
static const char *remark_on(const struct lp_subject *subject, size_t setting)
{
    switch (subject->summary->settings[setting].verdict) {
    case LP_VERDICT_BROKEN:
        return lp_blame_falls_on(subject->summary, setting, subject->job->name) ? own_limit
                                                                                : anothers_limit;
    case LP_VERDICT_UNJUDGED:
        return "cut short";
    case LP_VERDICT_HELD:
        break;
    }
    return NULL;
}

static struct lp_point point_of(const struct lp_subject *subject, size_t setting,
                                struct lp_figure figure, const char *words)
{
    const struct lp_summary_setting *at = &subject->summary->settings[setting];
    const char *remark = remark_on(subject, setting);
    struct lp_point point = {.y = figure.value, .shade = figure};
    point.hover =
        lp_words("%s: %s%s%s", at->label, words, remark ? "; " : "", remark ? remark : "");
    if (at->verdict == LP_VERDICT_BROKEN)
        point.tone = LP_TONE_BAD;
    else if (at->verdict == LP_VERDICT_UNJUDGED || figure.at_least || figure.scarce)
        point.tone = LP_TONE_DOUBT;
    return point;
}

struct lp_point lp_load_throughput_point(const struct lp_subject *subject, size_t setting)
{
    const struct lp_outcome *outcome = &subject->track->at[setting];
    struct lp_spread spread = lp_summary_throughput(subject->job, outcome);
    struct lp_figure median = {.value = spread.median,
                               .quantity = lp_summary_quantity(subject->job)};

    LP_AUTO(lp_phrase_done) struct lp_phrase words = {0};
    fputs(lp_figure_words(median).text, lp_phrase_open(&words));
    if (outcome->repeats > 1)
        fprintf(words.out, " (%s to %s)", lp_quantity_label(spread.low, median.quantity).text,
                lp_quantity_label(spread.high, median.quantity).text);
    struct lp_point point = point_of(subject, setting, median, lp_phrase_text(&words));
    point.low = spread.low;
    point.high = spread.high;
    return point;
}

struct lp_point lp_load_latency_point(const struct lp_subject *subject, size_t setting,
                                      double percent)
{
    struct lp_figure figure =
        lp_summary_percentile(&subject->track->at[setting].sum.latency, percent);
    LP_AUTO(lp_freep) char *words = lp_format("p%g %s", percent, lp_figure_words(figure).text);
    return point_of(subject, setting, figure, words);
}
