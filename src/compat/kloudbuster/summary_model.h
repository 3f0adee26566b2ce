/* What one of KloudBuster's result files holds. It has seven percentiles and no histogram, so it
 * can be drawn but is no load result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LP_KB_PERCENTILE_COUNT 7
extern const double lp_kb_percentiles[LP_KB_PERCENTILE_COUNT];

/* One stage of the HTTP test, or of one direction of a storage case. NAN is "not in the file". */
struct lp_kb_line {
    char *name; /* "HTTP", "Random Read/Write: read" */
    uint64_t vms, silent_vms;
    bool partial, broke_limit;
    double asked_per_second, per_second, bytes_per_second;
    double errors;
    double latency_ns[LP_KB_PERCENTILE_COUNT];
    bool at_least[LP_KB_PERCENTILE_COUNT];
};

struct lp_kb_summary {
    char *time, *version; /* May be NULL. */
    bool is_storage;
    struct lp_kb_line *lines;
    size_t count;
};

void lp_kb_summary_done(struct lp_kb_summary *summary);
