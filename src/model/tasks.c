#include "model/tasks.h"

void lp_tasks_done(struct lp_tasks *tasks)
{
    *tasks = (struct lp_tasks){0};
}
