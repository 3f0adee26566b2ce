#include "gate/bands.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    const char *part = strstr(bare, LP_METRIC_PART_MARK);
    LP_AUTO(lp_freep) char *whole = lp_strndup(bare, part ? (size_t)(part - bare) : strlen(bare));
    return matches(jobs, job) || matches(jobs, bare) || matches(jobs, whole);
}

struct lp_band lp_bands_find_or(const struct lp_bands *bands, const char *job, const char *name,
                                struct lp_band otherwise)
{
    for (size_t i = bands->count; i-- > 0;)
        if (lp_band_choice_matches(&bands->items[i], job, name))
            return bands->items[i].band;
    return otherwise;
}

struct lp_band lp_bands_find(const struct lp_bands *bands, const char *job, const char *name)
{
    return lp_bands_find_or(bands, job, name, lp_metric_rule(name)->band);
}
