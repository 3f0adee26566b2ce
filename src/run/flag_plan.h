/* A plan of one job, made from a command's flags. A comma list in a flag makes steps. */
#pragma once

#include "command/arguments.h"

struct lp_flag_plan {
    struct lp_node *document; /* Owned. */
    struct lp_node *job;
};

/* The job is called `name`, and is of `type` unless a flag says otherwise. */
void lp_flag_plan_init(struct lp_flag_plan *plan, const char *name, const char *type);
void lp_flag_plan_done(struct lp_flag_plan *plan);
/* Adds every flag that sets a key. */
int lp_flag_plan_read(struct lp_flag_plan *plan, const struct lp_arguments *arguments,
                      struct lp_error *err);
