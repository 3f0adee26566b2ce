#include "load/view/tail.h"

#include <stdlib.h>

#include "load/tail.h"
#include "load/view/curve_chart.h"

#define OWNERS_NAMED 3
#define OWNERS_LISTED 10
#define CURVES_OF_AGENTS 5

struct focus {
    const struct lp_subject *subject;
    size_t setting;
    char *at; /* " at agents 100", or empty. */
    struct lp_tail agents, hosts;
};

static void focus_done(struct focus *focus)
{
    free(focus->at);
    lp_tail_done(&focus->agents);
    lp_tail_done(&focus->hosts);
}

static void find_tails(struct focus *focus)
{
    const struct lp_subject *subject = focus->subject;
    const struct lp_summary_setting *setting = &subject->summary->settings[focus->setting];
    LP_AUTO(lp_freep)
    const struct lp_row **rows = lp_alloc_array(setting->step_count, sizeof(struct lp_row *));
    size_t count = 0;
    for (size_t i = 0; i < setting->step_count; i++) {
        const struct lp_step *step = &setting->steps[i];
        rows[count] = lp_step_find_row(step, subject->job->name, subject->track->op);
        count += rows[count] && (!step->partial || setting->whole_count == 0);
    }
    focus->at = lp_format("%s%s", *setting->label ? " at " : "", setting->label);
    focus->hosts = lp_tail_find(rows, count, LP_TAIL_BY_HOST);
    if (focus->hosts.count > 0)
        focus->agents = lp_tail_find(rows, count, LP_TAIL_BY_AGENT);
}

static size_t count_outstanding(const struct lp_tail *tail)
{
    size_t count = 0;
    for (size_t i = 0; i < tail->count; i++)
        count += tail->owners[i].stands_out;
    return count;
}

static void say_owners(FILE *out, const struct lp_tail *tail, const char *kind)
{
    size_t count = count_outstanding(tail);
    size_t items = LP_MIN(count, OWNERS_NAMED + 1);
    size_t said = 0;
    double share = 0;
    double fair_share = 0;
    fprintf(out, "%s%s ", kind, lp_words_plural(count));
    for (const struct lp_tail_owner *owner = tail->owners; owner < tail->owners + tail->count;
         owner++) {
        if (!owner->stands_out)
            continue;
        share += owner->share;
        fair_share += owner->fair_share;
        if (said < OWNERS_NAMED)
            fprintf(out, "%s%s", lp_words_joint(said++, items), owner->name);
    }
    if (count > said)
        fprintf(out, " and %zu more", count - said);
    fprintf(out, " had %s of it, with %s of all requests",
            lp_units_round(share, LP_UNIT_FRACTION).text,
            lp_units_round(fair_share, LP_UNIT_FRACTION).text);
}

static void add_finding(struct lp_view *view, const struct focus *focus)
{
    bool agents = count_outstanding(&focus->agents) > 0;
    bool hosts = count_outstanding(&focus->hosts) > 0;
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    if (agents)
        say_owners(out, &focus->agents, "agent");
    fputs(agents && hosts ? "; " : "", out);
    if (hosts)
        say_owners(out, &focus->hosts, "host");
    if (!agents && !hosts)
        fputs("no agent or host stands out", out);
    if (agents || hosts || focus->agents.samples >= LP_HISTOGRAM_ENOUGH_BEYOND)
        lp_view_add_finding(view, agents || hosts ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                            "The slow tail of %s%s (%s and up): %s.", focus->subject->name,
                            focus->at,
                            lp_units_round((double)focus->agents.from_ns, LP_UNIT_DURATION).text,
                            lp_phrase_text(&phrase));
}

static void add_table(struct lp_view *view, const struct focus *focus, const struct lp_tail *tail,
                      const char *kind)
{
    struct lp_table table = {
        .title = lp_words("%s: the slow tail by %s%s%s", focus->subject->name, kind, focus->at,
                          tail->count > OWNERS_LISTED ? " (the ten with most of it)" : ""),
        .detail = count_outstanding(tail) == 0,
    };
    for (size_t i = 0; tail->count > 1 && i < LP_MIN(tail->count, OWNERS_LISTED); i++) {
        const struct lp_tail_owner *owner = &tail->owners[i];
        lp_table_add_row(&table, owner->stands_out ? LP_TONE_DOUBT : LP_TONE_PLAIN);
        lp_table_put_text(&table, kind, "%s", owner->name);
        lp_table_put_number(&table, "of the tail", owner->share, LP_QUANTITY_FRACTION);
        lp_table_put_number(&table, "of all", owner->fair_share, LP_QUANTITY_FRACTION);
        lp_table_put_count(&table, "samples", owner->samples);
        lp_table_put_figure(&table, "p50", lp_summary_percentile(&owner->latency, 50));
        lp_table_put_figure(&table, "p99", lp_summary_percentile(&owner->latency, 99));
    }
    lp_view_add_table(view, &table);
}

static void add_curves(struct lp_view *view, const struct focus *focus)
{
    const struct lp_tail *tail = &focus->agents;
    struct lp_chart chart = {
        .title = lp_words("%s: percentiles by agent%s", focus->subject->name, focus->at),
        .caption =
            tail->count > CURVES_OF_AGENTS
                ? lp_words(
                      "Of %zu agents, the %d with most of the slow tail and the one with least.",
                      tail->count, CURVES_OF_AGENTS - 1)
                : NULL,
    };
    lp_load_add_curve(&chart, "all agents", &focus->subject->track->at[focus->setting].sum.latency);
    for (size_t i = 0; i < tail->count; i++)
        if (i < CURVES_OF_AGENTS - 1 || i == tail->count - 1)
            lp_load_add_curve(&chart, tail->owners[i].name, &tail->owners[i].latency);
    lp_load_finish_curves(view, &chart);
}

struct ranked {
    double p50_ns, p99_ns;
};

static int by_p99(const void *a, const void *b)
{
    double first = ((const struct ranked *)a)->p99_ns;
    double second = ((const struct ranked *)b)->p99_ns;
    return (first > second) - (first < second);
}

/* Where curves would be too many, each agent is a dot. */
static void add_ranking(struct lp_view *view, const struct focus *focus)
{
    LP_AUTO(lp_freep) struct ranked *all = lp_alloc_array(focus->agents.count, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < focus->agents.count; i++) {
        const struct lp_histogram *latency = &focus->agents.owners[i].latency;
        if (latency->count > 0)
            all[count++] = (struct ranked){lp_summary_percentile(latency, 50).value,
                                           lp_summary_percentile(latency, 99).value};
    }
    qsort(all, count, sizeof *all, by_p99);
    struct lp_chart chart = {
        .title = lp_words("%s: every agent%s", focus->subject->name, focus->at),
        .caption = lp_words("With under 100 samples, an agent's p99 is its slowest request."),
        .x = {.title = lp_words("agents, by rising p99"), .whole = true},
        .y = {.scale = LP_AXIS_LOG, .quantity = LP_QUANTITY_DURATION},
        .lead_series = 1,
    };
    lp_chart_add_series(&chart, count > 50 ? LP_SERIES_CLOUD : LP_SERIES_DOTS, "p50");
    lp_chart_add_series(&chart, count > 50 ? LP_SERIES_CLOUD : LP_SERIES_DOTS, "p99");
    for (size_t i = 0; i < count; i++) {
        lp_series_add(&chart.series[0], (struct lp_point){.x = (double)i + 1, .y = all[i].p50_ns});
        lp_series_add(&chart.series[1], (struct lp_point){.x = (double)i + 1, .y = all[i].p99_ns});
    }
    lp_view_add_chart(view, &chart);
}

void lp_load_add_tail(struct lp_view *view, const struct lp_subject *subject)
{
    LP_AUTO(focus_done)
    struct focus focus = {subject, .setting = subject->summary->setting_count - 1};
    while (focus.setting > 0 && subject->track->at[focus.setting].sum.latency.count == 0)
        focus.setting--;
    find_tails(&focus);
    if (focus.agents.count < 2 || focus.agents.samples == 0)
        return;
    add_finding(view, &focus);
    add_table(view, &focus, &focus.agents, "agent");
    add_table(view, &focus, &focus.hosts, "host");
    add_curves(view, &focus);
    if (focus.agents.count > CURVES_OF_AGENTS)
        add_ranking(view, &focus);
}
