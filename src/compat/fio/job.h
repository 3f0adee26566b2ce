/* fio's job files, translated into a plan's document; docs/fio.md is the manual. Every node is
 * placed at the line that asked for it, so the plan's own checks point into the job file. */
#pragma once

#include "base/node.h"
#include "result/result.h"
#include "text/input.h"

/* Includes are found from the input's name. Reads the environment, and the sizes of the files and
 * devices that the jobs name; changes nothing. */
int lp_fio_job_read(const struct lp_input *input, struct lp_node **out,
                    struct lp_warnings *warnings, struct lp_error *err);
