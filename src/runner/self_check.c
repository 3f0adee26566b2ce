#include "runner/self_check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

#define MISSED_SHORTFALL 0.01
#define SATURATED 0.9
#define NOTICEABLY_LATE_NS LP_MS

/* How badly a row of a step shows a symptom: 0 or NAN for not at all. */
typedef double symptom(const struct lp_step *step, const struct lp_row *row);

struct sighting {
    const struct lp_step *step; /* The worst; NULL if there was none. */
    const struct lp_row *row;
    char *where; /* " at parallelism 64 and 2 other settings", or empty. */
};

static void sighting_done(struct sighting *sighting)
{
    free(sighting->where);
}

/* Looks through all steps, at the rows with the job and operation of `like`, or at the first. */
static struct sighting find(const struct lp_load *load, const struct lp_row *like, symptom *test)
{
    struct sighting sighting = {0};
    double worst = 0;
    size_t settings = 0;
    for (size_t first = 0; first < load->step_count; first += lp_load_repeats(load, first)) {
        bool seen = false;
        for (size_t i = first; i < first + lp_load_repeats(load, first); i++) {
            const struct lp_step *step = &load->steps[i];
            const struct lp_row *row =
                like ? lp_step_find_row(step, like->name, like->op) : step->rows;
            double badness = row ? test(step, row) : 0;
            seen |= badness > 0;
            if (row && badness > worst) {
                worst = badness;
                sighting = (struct sighting){.step = step, .row = row};
            }
        }
        settings += seen;
    }
    LP_AUTO(lp_freep)
    char *label = sighting.step ? lp_load_label(load, sighting.step->values) : NULL;
    if (!label || !*label)
        sighting.where = lp_strdup("");
    else if (settings == 1)
        sighting.where = lp_format(" at %s", label);
    else
        sighting.where = lp_format(" at %s (the worst of %zu settings)", label, settings);
    return sighting;
}

static double missed_rate(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    /* One request that was due at the last moment may be sent just after it. */
    bool missed = row->due - row->sent_in_window > 1 && lp_row_shortfall(row) > MISSED_SHORTFALL;
    return missed && !isnan(row->rate) ? lp_row_shortfall(row) : 0;
}

static void check_rate(const struct lp_load *load, const struct lp_row *like,
                       struct lp_warnings *warnings)
{
    LP_AUTO(sighting_done) struct sighting seen = find(load, like, missed_rate);
    if (!seen.row)
        return;
    LP_AUTO(lp_freep)
    char *cause =
        seen.step->busy >= SATURATED
            ? lp_strdup("longpole itself was out of CPU")
            : lp_format("requests waited for answers, at parallelism %u", seen.row->parallelism);
    lp_warnings_add(
        warnings, "rate_missed", "%s: %s was asked for%s and only %s sent; %s", like->name,
        lp_units_round(seen.row->rate, LP_UNIT_RATE).text, seen.where,
        lp_units_round((double)seen.row->sent_in_window / lp_row_active_s(seen.step, seen.row),
                       LP_UNIT_RATE)
            .text,
        cause);
}

static double saturation(const struct lp_step *step, const struct lp_row *row)
{
    (void)row;
    return step->busy >= SATURATED ? step->busy : 0;
}

static void check_cpu(const struct lp_load *load, struct lp_warnings *warnings)
{
    LP_AUTO(sighting_done) struct sighting seen = find(load, NULL, saturation);
    if (seen.row)
        lp_warnings_add(warnings, "generator_limit",
                        "longpole may have been the limit%s: a shard was busy %.0f%% of the time; "
                        "give it more CPUs or shards",
                        seen.where, seen.step->busy * 100);
}

/* The tail is ours when our own lateness is at least half of it. */
static double own_tail(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    uint64_t late_ns = lp_histogram_percentile(&row->lateness, 99);
    bool ours = 2 * late_ns >= lp_histogram_percentile(&row->latency, 99);
    return late_ns >= NOTICEABLY_LATE_NS && ours ? (double)late_ns : 0;
}

static void check_lateness(const struct lp_load *load, const struct lp_row *like,
                           struct lp_warnings *warnings)
{
    LP_AUTO(sighting_done) struct sighting seen = find(load, like, own_tail);
    if (seen.row)
        lp_warnings_add(warnings, "generator_limit",
                        "%s: longpole itself sent 1%% of the requests %s late or more%s, which is "
                        "much of the tail; is this machine busy?",
                        like->name,
                        lp_units_round(own_tail(seen.step, seen.row), LP_UNIT_DURATION).text,
                        seen.where);
}

static double lacks_connections(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    return lp_connections_lack(&row->connections);
}

static void check_connections(const struct lp_load *load, const struct lp_row *like,
                              struct lp_warnings *warnings)
{
    LP_AUTO(sighting_done) struct sighting seen = find(load, like, lacks_connections);
    if (seen.row)
        lp_warnings_add(warnings, "connections",
                        "%s: only %.0f of %.0f connections were held, on average%s", like->name,
                        round(seen.row->connections.held), (double)seen.row->connections.asked,
                        seen.where);
}

/* How many of the reported percentiles have too few samples beyond them. */
static double thin_percentiles(const struct lp_step *step, const struct lp_row *row)
{
    (void)step;
    size_t thin = 0;
    for (size_t i = 0; row->latency.count > 0 && i < LP_PERCENTILE_COUNT; i++)
        thin += lp_histogram_beyond(&row->latency, lp_percentiles[i].percent) <
                LP_HISTOGRAM_ENOUGH_BEYOND;
    return (double)thin;
}

static void check_samples(const struct lp_load *load, const struct lp_row *like,
                          struct lp_warnings *warnings)
{
    LP_AUTO(sighting_done) struct sighting seen = find(load, like, thin_percentiles);
    if (!seen.row)
        return;
    size_t thin = (size_t)thin_percentiles(seen.step, seen.row);
    lp_warnings_add(warnings, "few_samples", "%s: %s%s fewer than ten samples beyond %s%s",
                    like->name, lp_percentiles[LP_PERCENTILE_COUNT - thin].name,
                    thin > 1 ? " and above have" : " has", thin > 1 ? "them" : "it", seen.where);
}

static bool seen_before(const struct lp_load *load, size_t step, const struct lp_row *row)
{
    for (size_t i = 0; i < step; i++)
        if (lp_step_find_row(&load->steps[i], row->name, row->op))
            return true;
    return false;
}

void lp_self_check(const struct lp_load *load, struct lp_warnings *warnings)
{
    check_cpu(load, warnings);
    for (size_t i = 0; i < load->step_count; i++) {
        for (size_t j = 0; j < load->steps[i].row_count; j++) {
            const struct lp_row *row = &load->steps[i].rows[j];
            if (seen_before(load, i, row))
                continue;
            check_rate(load, row, warnings);
            check_lateness(load, row, warnings);
            check_connections(load, row, warnings);
            check_samples(load, row, warnings);
        }
    }
}
