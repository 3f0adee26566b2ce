/* Groups requests by method and path, with ids folded: "GET /items/{id}". The names go into results
 * that people share, so they hold no query and no part of a path that could be a secret. Memory is
 * bounded however many paths there are.
 *
 * A pattern has no query. A segment becomes `{id}` if it is not spelled like words, if it
 * follows a word such as `token` or `reset`, or if it is a rare one among more than 16 siblings. */
#pragma once

#include <stdint.h>

#include "base/slice.h"

/* The commonest patterns get a group each, and the last group is "other" if there are more. */
#define LP_REPLAY_GROUPS_MAX 32

struct lp_replay_patterns;

struct lp_replay_patterns *lp_replay_patterns_new(void);
void lp_replay_patterns_free(struct lp_replay_patterns *patterns); /* Accepts NULL. */

/* Counts a request, and gives a number for its path. */
uint32_t lp_replay_patterns_add(struct lp_replay_patterns *patterns, struct lp_slice method,
                                struct lp_slice target);
/* After the last request: fills in new names, commonest first, and gives how many. */
uint32_t lp_replay_patterns_name(struct lp_replay_patterns *patterns,
                                 char *names[LP_REPLAY_GROUPS_MAX]);
/* After that: the index of the name for a path's number. */
uint32_t lp_replay_patterns_group(const struct lp_replay_patterns *patterns, uint32_t path);
