/* The options of a fio section that stand for keys of their own, whatever its requests are:
 * priorities, strides, pauses, weights, duplicates and a steady state. */
#pragma once

#include "compat/fio/requests.h"

/* Adds to requests->job. */
int lp_fio_features_read(const struct lp_fio_section *section, struct lp_fio_requests *requests,
                         struct lp_error *err);
/* Adds the section's logs to a job whose first clone is fio's thread `number`. */
void lp_fio_features_put_logs(const struct lp_fio_section *section, uint32_t number,
                              struct lp_node *job);
