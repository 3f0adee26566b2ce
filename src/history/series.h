/* One metric's runs in one setup: its trend, and the level that new runs are held to. */
#pragma once

#include "history/runs.h"
#include "history/trend.h"

/* The first level, and from then on each confirmed level that is better, or that was accepted. A
 * regression never moves it. */
struct lp_reference {
    double value, error; /* As a level's. */
    size_t since;        /* Changes up to this run are settled. */
    bool is_regressed;   /* The latest level is surely worse. */
};

struct lp_series_data {
    const struct lp_run_metric *metric;
    const struct lp_metric_rule *rule;
    const struct lp_setups *setups;
    uint32_t setup;
    size_t count;
    double *values;
    uint32_t *runs;
    struct lp_trend trend;
    struct lp_reference reference;
};

/* Borrows the metric and the setups. `count` is 0 if the metric has no run in that setup. */
struct lp_series_data lp_series_data_of(const struct lp_run_metric *metric,
                                        const struct lp_setups *setups, uint32_t setup);
void lp_series_data_done(struct lp_series_data *series);
/* Calls `visit` for the metric's series in each setup that has one. */
void lp_series_visit(const struct lp_run_metric *metric, const struct lp_setups *setups,
                     void (*visit)(void *context, const struct lp_series_data *series),
                     void *context);

/* How much worse `to` is than `from`, on the trend's axis; negative if it is better. */
double lp_series_worsening(const struct lp_series_data *series, double from, double to);
/* The acceptance that covers a regression at that run; or NULL. */
const struct lp_acceptance *lp_series_acceptance(const struct lp_series_data *series, size_t index);
/* How far one run may lie from the reference, by the series' own noise, where so many metrics are
 * judged at once. Zeroes if the series cannot show that. */
struct lp_band lp_series_band(const struct lp_series_data *series, size_t metric_count);
/* Whether the series has had spikes of about that value's size, so that one run cannot tell which
 * it is. Not so if the last run was beyond the fail band too. */
bool lp_series_may_be_spike(const struct lp_series_data *series, size_t metric_count, double value);
/* Whether the value is a time of 0 or less in a series that lies far above that, which is what a
 * script writes for a benchmark that broke. */
bool lp_series_is_void(const struct lp_series_data *series, double value);
/* Whether that value is beyond the fail band. */
bool lp_series_fails(const struct lp_series_data *series, size_t metric_count, double value);
