#include "model/gate/gate_rules.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define USUAL .band = {0.10, 0.25}

static const struct lp_metric_rule rules[] = {
    {"*_iops", USUAL, .unit = LP_METRIC_RATE, .higher_is_better = true, .per_op = true},
    {"*_per_second", USUAL, .unit = LP_METRIC_RATE, .higher_is_better = true, .per_op = true},
    {"*_p50_ms", USUAL, .unit = LP_METRIC_MS, .per_op = true},
    {"*_p9[059]_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_p99_9_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_p99_99_ms", USUAL, .unit = LP_METRIC_MS, .tail = true, .per_op = true},
    {"*_errors", .band = {0.001, 0.01}, .unit = LP_METRIC_SHARE, .absolute = true, .per_op = true},
    {"last_held_step", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"steps_held", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"slope_s", USUAL, .unit = LP_METRIC_SECONDS},
    {"doubling_scale", USUAL, .unit = LP_METRIC_NUMBER, .higher_is_better = true},
    {"rise", .band = {0.25, 0.5}, .unit = LP_METRIC_SHARE, .absolute = true},
    {"growth", .band = {0.1, 0.5}, .unit = LP_METRIC_GROWTH, .absolute = true},
    {"waits_over_*s", .band = {0.01, 0.05}, .unit = LP_METRIC_SHARE, .absolute = true},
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

bool lp_metric_is_basic(const char *name)
{
    static const char *const names[] = {"read_iops", "write_iops", "read_p99_9_ms",
                                        "write_p99_9_ms"};
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

/* A logarithm is a small step, since measurements seldom tell it from its neighbour. */
static const double ranks[LP_GROWTH_COUNT] = {
    [LP_GROWTH_FLAT] = 0,   [LP_GROWTH_UNDECIDED] = NAN, [LP_GROWTH_LOG] = 0.25,
    [LP_GROWTH_LINEAR] = 1, [LP_GROWTH_NLOGN] = 1.25,    [LP_GROWTH_QUADRATIC] = 2,
    [LP_GROWTH_CUBIC] = 3,
};

double lp_growth_rank(enum lp_growth growth)
{
    return ranks[growth];
}

const char *lp_growth_rank_name(double rank)
{
    for (size_t i = 0; i < LP_GROWTH_COUNT; i++)
        if (ranks[i] == rank)
            return lp_growth_names[i];
    return NULL;
}

void lp_bands_done(struct lp_bands *bands)
{
    for (size_t i = 0; i < bands->count; i++)
        free(bands->items[i].pattern);
    free(bands->items);
    *bands = (struct lp_bands){0};
}

void lp_bands_add(struct lp_bands *bands, const char *pattern, struct lp_band band)
{
    LP_AUTO(lp_bands_done) struct lp_bands before = LP_MOVE(*bands);
    for (size_t i = 0; i < before.count; i++)
        if (strcmp(before.items[i].pattern, pattern) != 0)
            *LP_APPEND(bands->items, bands->count) = LP_MOVE(before.items[i]);
    *LP_APPEND(bands->items, bands->count) = (struct lp_band_choice){lp_strdup(pattern), band};
}

static int parse_edge(const char *text, size_t size, double *out, struct lp_error *err)
{
    bool percent = size > 0 && text[size - 1] == '%';
    LP_AUTO(lp_freep) char *number = lp_strndup(text, size - percent);
    char *end = NULL;
    double value = strtod(number, &end);
    if (end == number || *end || !isfinite(value) || value < 0)
        return lp_error_invalid(err, "\"%.*s\" is not a share such as 25%% or 0.25", (int)size,
                                text);
    /* Someone who writes 10,25 means per cent, and would otherwise switch the gate off. */
    if (!percent && value > 3)
        return lp_error_invalid(err, "%s would be %g%%; write %s%%", number, value * 100, number);
    *out = percent ? value / 100 : value;
    return 0;
}

static int parse_band(const char *text, struct lp_band *band, struct lp_error *err)
{
    if (strcmp(text, "off") == 0)
        return 0;
    const char *comma = strchr(text, ',');
    if (!comma)
        return lp_error_invalid(err, "expected WARN,FAIL, such as 10%%,25%%, or off");
    int rc = parse_edge(text, (size_t)(comma - text), &band->warn, err);
    if (rc == 0)
        rc = parse_edge(comma + 1, strlen(comma + 1), &band->fail, err);
    if (rc == 0 && band->warn > band->fail)
        rc = lp_error_invalid(err, "the warn band starts above the fail band");
    return rc;
}

int lp_bands_parse(struct lp_bands *bands, const char *text, struct lp_error *err)
{
    const char *equals = strrchr(text, '=');
    if (!equals || equals == text)
        return lp_error_invalid(err, "expected [JOB:]METRIC=WARN,FAIL");
    struct lp_band band = {NAN, NAN};
    int rc = parse_band(equals + 1, &band, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_freep) char *pattern = lp_strndup(text, (size_t)(equals - text));
    lp_bands_add(bands, pattern, band);
    return 0;
}

static bool matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0;
}

bool lp_band_choice_matches(const struct lp_band_choice *choice, const char *job, const char *name)
{
    const char *colon = strrchr(choice->pattern, ':');
    if (!matches(colon ? colon + 1 : choice->pattern, name))
        return false;
    if (!colon)
        return true;
    LP_AUTO(lp_freep) char *jobs = lp_strndup(choice->pattern, (size_t)(colon - choice->pattern));
    const char *mark = strstr(job, LP_METRIC_STEP_MARK);
    LP_AUTO(lp_freep) char *bare = lp_strndup(job, mark ? (size_t)(mark - job) : strlen(job));
    return matches(jobs, job) || matches(jobs, bare);
}

struct lp_band lp_bands_find(const struct lp_bands *bands, const char *job, const char *name)
{
    for (size_t i = bands->count; i-- > 0;)
        if (lp_band_choice_matches(&bands->items[i], job, name))
            return bands->items[i].band;
    return lp_metric_rule(name)->band;
}
