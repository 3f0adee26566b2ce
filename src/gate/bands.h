/* The bands that a user or a baseline sets for some metrics, or for some jobs' metrics. */
#pragma once

#include "result/metric_rules.h"

struct lp_band_choice {
    char *pattern; /* "METRIC" or "JOB:METRIC"; either part may hold wildcards. */
    struct lp_band band;
};

/* Bands in place of the rules' own. Where several match, the last wins. */
struct lp_bands {
    struct lp_band_choice *items;
    size_t count;
};

void lp_bands_done(struct lp_bands *bands);
/* Replaces a choice with the same pattern. */
void lp_bands_add(struct lp_bands *bands, const char *pattern, struct lp_band band);
/* Adds "PATTERN=WARN,FAIL" or "PATTERN=off". */
int lp_bands_parse(struct lp_bands *bands, const char *text, struct lp_error *err);
/* A job's pattern also covers each of its steps, requests and phases. */
bool lp_band_choice_matches(const struct lp_band_choice *choice, const char *job, const char *name);
struct lp_band lp_bands_find(const struct lp_bands *bands, const char *job, const char *name);
/* The same, with `otherwise` in place of the rule's own. */
struct lp_band lp_bands_find_or(const struct lp_bands *bands, const char *job, const char *name,
                                struct lp_band otherwise);
