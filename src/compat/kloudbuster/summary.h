/* Reads and draws a result that KloudBuster, or `longpole kloudbuster --json`, wrote. It has seven
 * percentiles and no histogram, so it is no load result. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "compat/kloudbuster/config.h"
#include "report/view.h"

/* One stage of the HTTP test, or of one direction of a storage case. NAN is "not in the file". */
struct lp_kb_line {
    char *name; /* "HTTP", "Random Read/Write: read" */
    uint64_t vms, silent_vms;
    bool disturbed, partial, broke_limit;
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

/* `summary` starts zeroed, and is the caller's to release even after an error. */
int lp_kb_summary_read(const char *path, struct lp_kb_summary *summary, struct lp_error *err);

/* `view` starts zeroed. `title` may be NULL. */
void lp_kb_summary_view(const struct lp_kb_summary *summary, const char *title,
                        struct lp_view *view);
