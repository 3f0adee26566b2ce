/* Which version of the user's code is measured, and where: from the CI system's variables, or else
 * from git in the current folder. Each gives a new value, or NULL if it is unknown. */
#pragma once

#include <stdint.h>

#include "base/node.h"

char *lp_revision_commit(void);
char *lp_revision_branch(void);
/* When that commit was made, if git knows it here; otherwise 0. */
int64_t lp_revision_commit_time_ns(const char *commit);
/* The branch that a pull request is to be merged into. */
char *lp_revision_target_branch(void);
/* What names the machine where a CI system gives each job a host name of its own. */
char *lp_revision_runner(void);
/* $LONGPOLE_LABELS, which is "KEY=VALUE,KEY=VALUE", as a map. A bare KEY has an empty value. */
struct lp_node *lp_revision_labels(void);
