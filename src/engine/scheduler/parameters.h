/* Works out, before a stage runs, which of its jobs pass through a fair queue and on what
 * parameters. */
#pragma once

#include "engine/shard_group.h"

/* `parameters` has a zeroed entry for each job of the plan. Where jobs compete for a disk whose
 * properties were not given, this loads the disk for about a second to find them. */
int lp_scheduler_find_parameters(const struct lp_step_config *config, uint32_t stage,
                                 struct lp_scheduler_parameters *parameters, struct lp_error *err);
