/* The stretches of time during which anything was scheduled or running. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Merges `count` intervals, given as their starts and their ends in any order, into stretches that
 * neither overlap nor touch. These replace the first elements of the arrays; gives how many. */
size_t lp_activity_merge(int64_t *from_ns, int64_t *to_ns, size_t count);
/* How much of [since, until] such stretches cover. */
int64_t lp_activity_within(const int64_t *from_ns, const int64_t *to_ns, size_t count,
                           int64_t since_ns, int64_t until_ns);
