/* Judges the rows of a step by the limits of their job. */
#pragma once

#include "load/load.h"
#include "plan/limits.h"

/* How many of a row's failures were answers, with an HTTP status of 400 or more. */
uint64_t lp_row_error_statuses(const struct lp_row *row);

/* How each broken limit of a row, or of its request or phase `part`, begins: "web: ", "db: read ",
 * "web: phase spike: ". The scope of the row itself is LP_LIMIT_OP. New. */
char *lp_limits_prefix(const struct lp_step *step, const struct lp_row *row,
                       enum lp_limit_scope scope, const char *part);

/* Adds to the step's broken_limits each limit that the row, or any part of it, breaks. */
void lp_limits_judge(const struct lp_limits *limits, const struct lp_row *row,
                     struct lp_step *step);
/* For a whole step only: a latency limit breaks if it names an operation that was never due, or
 * sessions of which none ended. */
void lp_limits_judge_unmeasured(const struct lp_limits *limits, const struct lp_row *row,
                                struct lp_step *step);
/* Whether per_second is all that the repeats broke: a limit that more load may yet meet. */
bool lp_limits_only_too_slow(const struct lp_step *repeats, size_t count);
