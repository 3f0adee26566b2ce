#include "result/metric_rules.h"

#include <fnmatch.h>
#include <string.h>

#define USUAL .band = {0.10, 0.25}

#define STATUS_PATTERN "*_status_*"

static const struct lp_metric_rule rules[] = {
    {STATUS_PATTERN, .band = {0.01, 0.05}, .unit = LP_METRIC_SHARE, .absolute = true,
     .expected = true, .per_op = true},
    {"*_reply_bytes", USUAL, .unit = LP_METRIC_BYTES, .either_way = true, .expected = true,
     .per_op = true},
    {"*_iops", USUAL, .unit = LP_METRIC_RATE, .higher_is_better = true, .per_op = true},
    {"*_per_second", USUAL, .unit = LP_METRIC_RATE, .higher_is_better = true, .per_op = true},
    {"*_p50_ms", USUAL, .unit = LP_METRIC_MS, .per_op = true},
    {"*_p9[059]_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_p99_9_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_p99_99_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_errors", .band = {0.001, 0.01}, .unit = LP_METRIC_SHARE, .absolute = true, .per_op = true},
    {"last_held_step", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"steps_held", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"time_s", USUAL, .unit = LP_METRIC_SECONDS, .expected = true},
    {"slope_s", USUAL, .unit = LP_METRIC_SECONDS},
    {"doubling_scale", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"rise", .band = {0.25, 0.5}, .unit = LP_METRIC_SHARE, .absolute = true},
    {"growth", .band = {0.1, 0.5}, .unit = LP_METRIC_GROWTH, .absolute = true},
    {"waits_over_*s", .band = {0.01, 0.05}, .unit = LP_METRIC_SHARE, .absolute = true},
    {"turnaround_p50_s", USUAL, .unit = LP_METRIC_SECONDS, .expected = true},
    {"turnaround_mean_s", USUAL, .unit = LP_METRIC_SECONDS, .expected = true},
    {"run_mean_s", USUAL, .unit = LP_METRIC_SECONDS, .expected = true},
    {"slowdown_p50", USUAL, .unit = LP_METRIC_NUMBER},
    {"slowdown_mean", USUAL, .unit = LP_METRIC_NUMBER},
};

const struct lp_metric_rule *lp_metric_rule(const char *name)
{
    for (size_t i = 0; i < LP_COUNT(rules); i++)
        if (fnmatch(rules[i].pattern, name, 0) == 0)
            return &rules[i];
    return NULL;
}

bool lp_metric_is_status(const char *name)
{
    return fnmatch(STATUS_PATTERN, name, 0) == 0;
}

bool lp_metric_is_basic(const char *name)
{
    static const char *const names[] = {"read_iops", "write_iops", "read_p99_9_ms",
                                        "write_p99_9_ms"};
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}
