/* A running shard's histograms are read one after the other, so one may hold requests that the
 * other does not hold yet. */
#pragma once

#include "load/load.h"

/* Sets `ok` and makes both counts exact: latency's ok + timed_out + unsent, and service's ok +
 * timed_out. The samples that are ahead are removed, for a later interval to bring; since nothing
 * says which they are, they are taken evenly by rank. */
void lp_interval_balance(struct lp_row *interval);
/* The same for a sub-row, which has no service. */
void lp_interval_balance_sub_row(struct lp_row *interval);
