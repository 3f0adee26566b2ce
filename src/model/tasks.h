/* The findings of a analysis of task graphs. */
#pragma once

#include <stddef.h>

struct lp_tasks {
    size_t count;
};

void lp_tasks_done(struct lp_tasks *tasks);
