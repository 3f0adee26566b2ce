/* What a plan asks of each agent of a fleet, which is not the same for all in every workload. */
#pragma once

#include "plan/plan.h"

/* The mean rate of one of the job's operations; NAN in a closed loop. */
double lp_asked_of_agent(const struct lp_job *job, uint32_t op, uint32_t agent);
