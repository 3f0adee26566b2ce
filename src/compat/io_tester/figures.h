/* What both of io_tester's reports show: a step's rows in the plan's order, and each one's figures
 * on one shard in io_tester's units. NAN is a figure that was not measured. */
#pragma once

#include "load/load.h"
#include "plan/plan.h"

struct lp_io_tester_entry {
    const struct lp_job *job;
    const struct lp_row *row; /* NULL for a job that did not run. */
    char *name;               /* Unique, printable, and neither "shard" nor "statistics". */
};

struct lp_io_tester_entries {
    struct lp_io_tester_entry *items;
    size_t count;
};

struct lp_io_tester_entries lp_io_tester_entries(const struct lp_plan *plan,
                                                 const struct lp_step *step);
void lp_io_tester_entries_done(struct lp_io_tester_entries *entries);

#define LP_IO_TESTER_QUANTILES 4

struct lp_io_tester_latency {
    double us;
    bool at_least; /* It lies among requests that were given up on. */
};

struct lp_io_tester_figures {
    bool moves_data;
    uint32_t loops;
    double kib_per_s, per_second, requests;
    struct lp_io_tester_latency average, max, quantiles[LP_IO_TESTER_QUANTILES];
    const struct lp_source_detail *detail; /* NULL where the job did not run. */
};

extern const double lp_io_tester_quantiles[LP_IO_TESTER_QUANTILES];

/* False if the job does not list the shard. */
bool lp_io_tester_figures(const struct lp_io_tester_entry *entry, uint32_t shard,
                          struct lp_io_tester_figures *out);
