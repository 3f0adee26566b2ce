/* One job and operation as it is watched: its counters since the run began, and its timeline.
 * Adding an interval costs time in proportion to that interval's bins, however many agents there
 * are, and the timeline's size is bounded however long the run is. It has no clock and no lock. */
#pragma once

#include "load/load.h"

/* Prometheus's buckets: ten to a decade from 1 us to 100 s, and one for all that is beyond. */
#define LP_BUCKET_COUNT 82
/* The upper bound of any bucket but the last. */
uint64_t lp_bucket_bound_ns(size_t bucket);

struct lp_counts {
    struct lp_cause *items;
    size_t count;
};

/* What ended in a stretch of time. Where points have been joined, the rates are their mean and the
 * percentiles their highest. */
struct lp_live_point {
    double start_s, end_s; /* From the start of the command. */
    double active_s;       /* The part of that in which the job ran. */
    size_t step;
    uint32_t agents;          /* Those that are in these figures. */
    double asked, per_second; /* NAN where there is no such rate. */
    uint64_t ok, errors;
    struct lp_counts causes, statuses;
    uint64_t samples; /* Without any, the latencies mean nothing. */
    uint64_t percentile_ns[LP_PERCENTILE_COUNT], max_ns, at_least_ns;
    double mean_ns;
};

struct lp_live_series_totals {
    uint64_t ok, failed, timed_out, unsent, bytes;
    struct lp_counts causes, statuses;
    uint64_t buckets[LP_BUCKET_COUNT]; /* Of latency; not cumulative. */
    double latency_sum_ns;
};

/* How the intervals of one step become points. */
struct lp_live_series_window {
    double start_s, length_s; /* When it opened, and the length of each point. */
    size_t step;
    uint32_t agents;
};

struct lp_live_series_interval {
    const struct lp_row *row;
    uint64_t point;    /* Its number in the window. */
    bool is_new_agent; /* The first that this agent gives to this point. */
    /* The time that it adds to the point, which is 0 once the job has ended on its agent, and the
     * successes and the requests asked for in that time. The last is NAN in a closed loop. */
    double active_s, ended, asked;
};

#define LP_OPEN_POINTS 4

struct lp_live_series {
    struct lp_live_series_totals totals;
    struct lp_live_series_window window;
    /* Closed points that start within one multiple of this have been joined; 0 if none have. */
    double resolution_s;
    /* The caller's: the most closed points to keep, and what to tell of each as it closes. */
    size_t points_max;
    void (*closed)(struct lp_live_series *series, const struct lp_live_point *point);
    /* The rest is private. */
    struct lp_live_point *points;
    size_t point_count;
    struct lp_open_point *open; /* A ring, for the intervals of agents that lag behind others. */
    uint64_t first_open, newest;
};

void lp_live_series_done(struct lp_live_series *series);
/* Closes the window before it, if there is one. */
void lp_live_series_open_window(struct lp_live_series *series, struct lp_live_series_window window);
void lp_live_series_close_window(struct lp_live_series *series);
/* One that comes after its point has closed, as after an outage, is only in the totals. */
void lp_live_series_add(struct lp_live_series *series,
                        const struct lp_live_series_interval *interval);
/* Visits in order the points that end after `from_s`, but not those that agents are still adding
 * to. A point is borrowed for the call. */
void lp_live_series_each_point(const struct lp_live_series *series, double from_s,
                               void (*visit)(const struct lp_live_point *point, void *context),
                               void *context);
/* The last of those; false if there is none. It is borrowed until the series is next changed. */
bool lp_live_series_latest(const struct lp_live_series *series, struct lp_live_point *out);
