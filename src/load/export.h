/* Latency histograms in the files of HdrHistogram's own tools. These need the histograms
 * themselves, so they are drawn from results and not from a view. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "load/load.h"
#include "result/result.h"

/* One job's operation at one setting. It borrows from the results. */
struct lp_export_series {
    char *tag; /* "reads.read.16": no comma, space or line break. */
    struct lp_export_series_item {
        const struct lp_row *row;
        double active_s;
    } * items; /* Its repeats, in all of the results. */
    size_t count;
};

struct lp_export {
    const struct lp_result *results; /* Borrowed. */
    size_t result_count;
    struct lp_export_series *series;
    size_t count;
};

struct lp_exporter {
    const char *name;
    void (*write)(FILE *out, const struct lp_export *export);
};

/* NULL if unknown. */
const struct lp_exporter *lp_exporter_find(const char *name);

/* Gathers every series, or the one with `tag`; finding none is an error. `export` starts zeroed,
 * and is the caller's to release even then. */
int lp_export_gather(const struct lp_result *results, size_t count, const char *tag,
                     struct lp_export *export, struct lp_error *err);
void lp_export_done(struct lp_export *export);
