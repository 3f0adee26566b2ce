/* A step's rows as the entries of fio's report: one for each clone, or for each group that has
 * group_reporting. */
#pragma once

#include "compat/fio/job.h"
#include "load/load.h"

enum lp_fio_op {
    LP_FIO_OP_READ,
    LP_FIO_OP_WRITE,
    LP_FIO_OP_TRIM,
    LP_FIO_OP_SYNC,
    LP_FIO_OP_COUNT,
};
extern const char *const lp_fio_op_names[LP_FIO_OP_COUNT];

/* As many as fio takes. */
#define LP_FIO_PERCENTILES_MAX 20

struct lp_fio_spread {
    double min, max, mean, deviation;
    size_t count;
};

struct lp_fio_op_figures {
    uint64_t ios, bytes;
    double runtime_s, iops, bytes_per_s;
    double group_share; /* Of the bytes a second of its group. */
    struct lp_histogram latency;
    struct lp_fio_spread latency_ns;
    /* Over the intervals; with no samples where those cannot be told from other entries'. */
    struct lp_fio_spread iops_samples, kib_per_s_samples;
};

struct lp_fio_entry {
    const struct lp_fio_job_section *section; /* The first of a group. */
    uint32_t clones;
    bool broke_a_limit;
    uint32_t depth;              /* Of its first row, */
    struct lp_row_steady steady; /* and so is this. */
    struct lp_fio_op_figures ops[LP_FIO_OP_COUNT];
};

struct lp_fio_figures {
    const struct lp_fio_job *job;
    int error;                          /* An errno if the run did not come to its end, else 0. */
    const struct lp_warnings *warnings; /* For the JSON; may be NULL. */
    struct lp_fio_entry *entries;
    size_t count;
};

/* Borrows the job. */
void lp_fio_figures_init(struct lp_fio_figures *figures, const struct lp_fio_job *job,
                         const struct lp_step *step);
void lp_fio_figures_done(struct lp_fio_figures *figures);

/* Those of the section's percentile_list, or fio's usual ones. Gives their number. */
size_t lp_fio_figures_percentiles(const struct lp_fio_entry *entry,
                                  double out[LP_FIO_PERCENTILES_MAX]);
