/* Matches a table's child rows with the run of their parent that they lie in. */
#pragma once

#include "scale/timings.h"

/* Looks at the samples from `first_order` on. Where a child has several rows within one run of its
 * parent, they become one sample, with their sum and their number: a call of constant cost made
 * n times is linear. With `inherit_scale`, children also take the scale of that run. Rows that do
 * not lie among their parent's, or that add up to more than it, are repeats and stay as they are.
 */
void lp_table_calls_sum(struct lp_timings *timings, uint32_t first_order, bool inherit_scale);
