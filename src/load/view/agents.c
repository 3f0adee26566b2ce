#include "load/view/agents.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "load/packets.h"
#include "load/tail.h"
#include "load/view/charts.h"
#include "stats/median.h"

static char *where(const struct lp_load *load, const struct lp_step *step)
{
    LP_AUTO(lp_freep) char *label = lp_load_label(load, step->values);
    return lp_format("%s%s", *label ? " at " : "", label);
}

void lp_load_add_losses(struct lp_view *view, const struct lp_result *result)
{
    const struct lp_load *load = lp_load_of(result);
    for (const struct lp_step *step = load->steps; step != load->steps + load->step_count; step++) {
        LP_AUTO(lp_freep) char *faults = lp_agents_faults(&step->roll);
        if (!faults)
            continue;
        LP_AUTO(lp_freep) char *at = where(load, step);
        /* The result's error, which every report opens with, usually names them. */
        bool named = result->error && strstr(result->error, faults);
        lp_view_add_finding(view, LP_TONE_BAD, "Only %u of %u agents reported%s%s%s%s.",
                            step->agents_reported, step->agents_expected, at,
                            named ? "" : "; lost: ", named ? "" : faults,
                            step->row_count ? "; what the rest delivered in time is counted" : "");
    }
}

static void add_starts_table(struct lp_view *view, const struct lp_load *load)
{
    struct lp_table table = {.title = lp_words("Agents"), .detail = true};
    for (const struct lp_step *step = load->steps; step != load->steps + load->step_count; step++) {
        lp_table_add_row(&table, step->agents_reported < step->agents_expected ? LP_TONE_BAD
                                                                               : LP_TONE_PLAIN);
        for (size_t i = 0; i < load->varied_count; i++)
            lp_table_put_text(&table, lp_load_key_name(load, i), "%s", step->values[i].text);
        lp_table_put_count(&table, "repeat", step->repeat);
        lp_table_put_count(&table, "expected", step->agents_expected);
        lp_table_put_count(&table, "reported", step->agents_reported);
        lp_table_put_number(&table, "start skew", lp_agents_skew_ns(&step->roll),
                            LP_QUANTITY_DURATION);
        lp_table_put_number(&table, "clock error", lp_agents_clock_error_ns(&step->roll),
                            LP_QUANTITY_DURATION);
    }
    lp_view_add_table(view, &table);
}

static void add_starts_chart(struct lp_view *view, const struct lp_agents *roll, const char *at)
{
    LP_AUTO(lp_freep) double *late_ns = lp_alloc_array(roll->count, sizeof *late_ns);
    size_t count = 0;
    for (size_t i = 0; i < roll->count; i++)
        if (!isnan(roll->entries[i].late_ns))
            late_ns[count++] = roll->entries[i].late_ns;
    lp_sort_values(late_ns, count);
    struct lp_chart chart = {
        .title = lp_words("Start skew%s", at),
        .caption = lp_words("How long after the agreed time each agent began."),
        .x = {.title = lp_words("agents, in the order they began"), .whole = true},
        .y = {.quantity = LP_QUANTITY_DURATION},
    };
    struct lp_series *series =
        lp_chart_add_series(&chart, count > 50 ? LP_SERIES_CLOUD : LP_SERIES_DOTS, "late by");
    for (size_t i = 0; i < count; i++)
        lp_series_add(series, (struct lp_point){.x = (double)i + 1, .y = late_ns[i]});
    lp_view_add_chart(view, &chart);
}

void lp_load_add_starts(struct lp_view *view, const struct lp_load *load)
{
    const struct lp_step *worst = NULL;
    for (const struct lp_step *step = load->steps; step != load->steps + load->step_count; step++)
        if (step->roll.count > 1 &&
            lp_agents_skew_ns(&step->roll) >= (worst ? lp_agents_skew_ns(&worst->roll) : 0))
            worst = step;
    if (!worst)
        return;
    LP_AUTO(lp_freep) char *at = where(load, worst);
    lp_view_add_finding(
        view,
        lp_agents_started_together(&worst->roll, worst->window_s) ? LP_TONE_PLAIN : LP_TONE_DOUBT,
        "Start skew: %s%s%s, by clocks known to %s.", load->step_count > 1 ? "at most " : "",
        lp_units_round(lp_agents_skew_ns(&worst->roll), LP_UNIT_DURATION).text,
        load->step_count > 1 ? "" : at,
        lp_units_round(lp_agents_clock_error_ns(&worst->roll), LP_UNIT_DURATION).text);
    add_starts_table(view, load);
    add_starts_chart(view, &worst->roll, at);
}

#define OWNERS_NAMED 3
#define OWNERS_LISTED 10
#define CURVES_OF_AGENTS 5

struct tails {
    const struct lp_subject *subject;
    size_t setting;
    char *at; /* " at agents 100", or empty. */
    struct lp_tail agents, hosts;
};

static void tails_done(struct tails *tails)
{
    free(tails->at);
    lp_tail_done(&tails->agents);
    lp_tail_done(&tails->hosts);
}

static void find_tails(struct tails *tails)
{
    const struct lp_subject *subject = tails->subject;
    const struct lp_summary_setting *setting = &subject->summary->settings[tails->setting];
    LP_AUTO(lp_freep)
    const struct lp_row **rows = lp_alloc_array(setting->step_count, sizeof(struct lp_row *));
    size_t count = 0;
    for (size_t i = 0; i < setting->step_count; i++) {
        const struct lp_step *step = &setting->steps[i];
        rows[count] = lp_step_find_row(step, subject->job->name, subject->track->op);
        count += rows[count] && lp_summary_counts(setting, step);
    }
    tails->at = lp_summary_where(setting);
    tails->hosts = lp_tail_find(rows, count, LP_TAIL_BY_HOST);
    if (tails->hosts.count > 0)
        tails->agents = lp_tail_find(rows, count, LP_TAIL_BY_AGENT);
}

static size_t count_outstanding(const struct lp_tail *tail)
{
    size_t count = 0;
    for (size_t i = 0; i < tail->count; i++)
        count += tail->owners[i].stands_out && !tail->owners[i].far_out;
    return count;
}

static void say_owners(FILE *out, const struct lp_tail *tail, const char *kind, const char *noun)
{
    size_t count = count_outstanding(tail);
    size_t items = LP_MIN(count, OWNERS_NAMED + 1);
    size_t said = 0;
    double share = 0;
    double fair_share = 0;
    fprintf(out, "%s%s ", kind, lp_words_plural(count));
    for (const struct lp_tail_owner *owner = tail->owners; owner < tail->owners + tail->count;
         owner++) {
        if (!owner->stands_out || owner->far_out)
            continue;
        share += owner->share;
        fair_share += owner->fair_share;
        if (said < OWNERS_NAMED)
            fprintf(out, "%s%s", lp_words_joint(said++, items), owner->name);
    }
    if (count > said)
        fprintf(out, " and %zu more", count - said);
    fprintf(out, " had %s of it, with %s of all %s", lp_units_round(share, LP_UNIT_FRACTION).text,
            lp_units_round(fair_share, LP_UNIT_FRACTION).text, noun);
}

static void say_far_owners(FILE *out, const struct lp_tail *tail, const char *kind)
{
    size_t said = 0;
    for (size_t i = 0; i < tail->count && said < OWNERS_NAMED; i++) {
        const struct lp_tail_owner *owner = &tail->owners[i];
        said += owner->far_out > 0;
        if (owner->far_out)
            fprintf(out, "; %s %s had %s of the slowest (%s and up)", kind, owner->name,
                    lp_words_count(owner->far_out).text,
                    lp_units_round((double)tail->far_from_ns, LP_UNIT_DURATION).text);
    }
}

/* False if there are none. */
static bool say_failing(FILE *out, const char *lead, const struct lp_tail *tail, const char *kind,
                        const char *op)
{
    size_t count = 0;
    double ok = 0, errors = 0;
    for (size_t i = 0; i < tail->count; i++) {
        count += tail->owners[i].fails;
        ok += tail->owners[i].fails ? (double)tail->owners[i].ok : 0;
        errors += tail->owners[i].fails ? (double)tail->owners[i].errors : 0;
    }
    if (count == 0)
        return false;
    fprintf(out, "%s%s of the %s of %s%s ", lead,
            ok == 0 ? "all" : lp_units_round(errors / (ok + errors), LP_UNIT_FRACTION).text,
            lp_op_noun(op), kind, lp_words_plural(count));
    size_t said = 0;
    for (size_t i = 0; i < tail->count && said < OWNERS_NAMED; i++)
        if (tail->owners[i].fails)
            fprintf(out, "%s%s", lp_words_joint(said++, LP_MIN(count, OWNERS_NAMED + 1)),
                    tail->owners[i].name);
    if (count > said)
        fprintf(out, " and %zu more", count - said);
    fputs(op && strcmp(op, "receive") == 0 ? " were not received" : " failed", out);
    return true;
}

static void add_failing(struct lp_view *view, const struct tails *tails)
{
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    const char *op = tails->subject->track->op;
    const bool agents = say_failing(out, "", &tails->agents, "agent", op);
    if (say_failing(out, agents ? "; " : "", &tails->hosts, "host", op) || agents)
        lp_view_add_finding(view, LP_TONE_BAD, "The errors of %s%s: %s.", tails->subject->name,
                            tails->at, lp_phrase_text(&phrase));
}

static void add_finding(struct lp_view *view, const struct tails *tails)
{
    bool agents = count_outstanding(&tails->agents) > 0;
    bool hosts = count_outstanding(&tails->hosts) > 0;
    LP_AUTO(lp_phrase_done) struct lp_phrase phrase = {0};
    FILE *out = lp_phrase_open(&phrase);
    if (agents)
        say_owners(out, &tails->agents, "agent", lp_op_noun(tails->subject->track->op));
    fputs(agents && hosts ? "; " : "", out);
    if (hosts)
        say_owners(out, &tails->hosts, "host", lp_op_noun(tails->subject->track->op));
    say_far_owners(out, &tails->agents, "agent");
    say_far_owners(out, &tails->hosts, "host");
    if (!agents && !hosts)
        fputs("no agent or host stands out", out);
    if (agents || hosts || tails->agents.samples >= LP_HISTOGRAM_ENOUGH_BEYOND)
        lp_view_add_finding(view, agents || hosts ? LP_TONE_DOUBT : LP_TONE_PLAIN,
                            "The slow tail of %s%s (%s and up): %s.", tails->subject->name,
                            tails->at,
                            lp_units_round((double)tails->agents.from_ns, LP_UNIT_DURATION).text,
                            lp_phrase_text(&phrase));
}

static void add_tail_table(struct lp_view *view, const struct tails *tails,
                           const struct lp_tail *tail, const char *kind)
{
    struct lp_table table = {
        .title = lp_words("%s: the slow tail by %s%s%s", tails->subject->name, kind, tails->at,
                          tail->count > OWNERS_LISTED ? " (the ten with most of it)" : ""),
        .detail = count_outstanding(tail) == 0,
    };
    for (size_t i = 0; tail->count > 1 && i < LP_MIN(tail->count, OWNERS_LISTED); i++) {
        struct lp_tail_owner *owner = &tail->owners[i];
        lp_table_add_row(&table, owner->stands_out ? LP_TONE_DOUBT : LP_TONE_PLAIN);
        lp_table_put_text(&table, kind, "%s", owner->name);
        lp_table_put_number(&table, "of the tail", owner->share, LP_QUANTITY_FRACTION);
        lp_table_put_number(&table, "of all", owner->fair_share, LP_QUANTITY_FRACTION);
        lp_table_put_count(&table, "samples", owner->samples);
        lp_table_put_figure(&table, "p50", lp_summary_percentile(lp_tail_latency(owner), 50));
        lp_table_put_figure(&table, "p99", lp_summary_percentile(lp_tail_latency(owner), 99));
    }
    lp_view_add_table(view, &table);
}

static void add_curves(struct lp_view *view, const struct tails *tails)
{
    const struct lp_tail *tail = &tails->agents;
    struct lp_chart chart = {
        .title = lp_words("%s: percentiles by agent%s", tails->subject->name, tails->at),
        .caption =
            tail->count > CURVES_OF_AGENTS
                ? lp_words(
                      "Of %zu agents, the %d with most of the slow tail and the one with least.",
                      tail->count, CURVES_OF_AGENTS - 1)
                : NULL,
    };
    lp_load_add_curve(&chart, "all agents", &tails->subject->track->at[tails->setting].sum.latency);
    for (size_t i = 0; i < tail->count; i++)
        if (i < CURVES_OF_AGENTS - 1 || i == tail->count - 1)
            lp_load_add_curve(&chart, tail->owners[i].name, lp_tail_latency(&tail->owners[i]));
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
static void add_ranking(struct lp_view *view, const struct tails *tails)
{
    LP_AUTO(lp_freep) struct ranked *all = lp_alloc_array(tails->agents.count, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < tails->agents.count; i++) {
        const struct lp_histogram *latency = lp_tail_latency(&tails->agents.owners[i]);
        if (latency->count > 0)
            all[count++] = (struct ranked){lp_summary_percentile(latency, 50).value,
                                           lp_summary_percentile(latency, 99).value};
    }
    qsort(all, count, sizeof *all, by_p99);
    struct lp_chart chart = {
        .title = lp_words("%s: every agent%s", tails->subject->name, tails->at),
        .caption = lp_words("With under 100 samples, an agent's p99 is its slowest."),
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
    LP_AUTO(tails_done)
    struct tails tails = {subject, .setting = subject->summary->setting_count - 1};
    while (tails.setting > 0 && subject->track->at[tails.setting].sum.latency.count == 0)
        tails.setting--;
    find_tails(&tails);
    add_failing(view, &tails);
    if (tails.agents.count < 2 || tails.agents.samples == 0)
        return;
    add_finding(view, &tails);
    add_tail_table(view, &tails, &tails.agents, "agent");
    add_tail_table(view, &tails, &tails.hosts, "host");
    if (view->omits.charts)
        return;
    add_curves(view, &tails);
    if (tails.agents.count > CURVES_OF_AGENTS)
        add_ranking(view, &tails);
}
