/* The job list and the group list of Seastar's io_tester, as parts of a plan's document. Nodes keep
 * their places, so that messages name the user's line. Unknown keys are warned about and dropped.
 * What the keys mean is left to translate.h. */
#pragma once

#include "base/keys.h"
#include "result/result.h"
#include "text/input.h"

/* Whether the input is a YAML list of maps. */
bool lp_io_tester_sniff(const struct lp_input *input);
int lp_io_tester_read(const struct lp_input *input, struct lp_node **out,
                      struct lp_warnings *warnings, struct lp_error *err);
/* A --sched-groups file, as the value of `sched_groups`. */
int lp_io_tester_read_groups(const char *path, struct lp_node **out, struct lp_warnings *warnings,
                             struct lp_error *err);
