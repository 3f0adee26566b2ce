/* fio's job files, translated into a plan's document; docs/fio.md is the manual. Every node is
 * placed at the line that asked for it, so the plan's own checks point into the job file.
 *
 * fio looks for delayed jobs every 100 ms, and 200 ms after it has started one, so a
 * `startdelay` is rounded up likewise. */
#pragma once

#include "base/node.h"
#include "compat/fio/clones.h"
#include "result/result.h"
#include "text/input.h"

/* Includes are found from the input's name. Reads the environment, and the sizes of the files and
 * devices that the jobs name; changes nothing. */
int lp_fio_job_read(const struct lp_input *input, struct lp_node **out,
                    struct lp_warnings *warnings, struct lp_error *err);

/* What fio's report needs to know of a section. */
struct lp_fio_job_section {
    const char *name, *percentile_list;
    const struct lp_fio_section *source;
    const char *small_op; /* The name of its rows if it works on small files, else NULL. */
    bool only_writes;
    const struct lp_node *options;
    struct lp_node *job_names; /* A list of the plan's jobs that stand for it. */
    uint32_t first_shard, clones;
    uint32_t group;
    bool is_grouped, files_take_turns;
};

/* Owns all that it points to. */
struct lp_fio_job {
    struct lp_node *plan;
    const struct lp_node *global_options;
    struct lp_fio_job_section *sections;
    size_t section_count;
    bool has_limits;       /* From max_latency, rate_min or rate_iops_min. */
    double target_percent; /* With latency_target; else 0. */
    struct lp_fio_sections source;
};

/* The same from lines, which it takes over. Call lp_fio_job_done() on the zeroed job in any case.
 */
int lp_fio_job_translate(struct lp_node *lines, enum lp_fio_files files, struct lp_fio_job *job,
                         struct lp_warnings *warnings, struct lp_error *err);
void lp_fio_job_done(struct lp_fio_job *job);
