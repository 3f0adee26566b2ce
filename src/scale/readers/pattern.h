/* A PCRE2 pattern with named groups. It holds its last match, so one thread at a time. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

struct lp_pattern;

/* An error gives the offset in the text, and the cause. */
int lp_pattern_new(const char *text, struct lp_pattern **out, struct lp_error *err);
void lp_pattern_free(struct lp_pattern *pattern); /* Accepts NULL. */

bool lp_pattern_has_group(const struct lp_pattern *pattern, const char *name);
/* 1 if it matches anywhere in the subject, 0 if not, or -E2BIG if it backtracks without end. */
int lp_pattern_match(struct lp_pattern *pattern, struct lp_slice subject);
/* A piece of the last subject matched; empty if the group is absent or took no part. With NULL
 * for the name: the first group, or else the whole match. */
struct lp_slice lp_pattern_group(const struct lp_pattern *pattern, const char *name);

/* The same by a group's number, which spares looking the name up for every match. The number is
 * negative for a group that the pattern lacks. */
int lp_pattern_group_number(const struct lp_pattern *pattern, const char *name);
struct lp_slice lp_pattern_group_at(const struct lp_pattern *pattern, int number);
