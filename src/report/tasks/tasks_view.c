#include "report/tasks/tasks_view.h"

void lp_tasks_view(const struct lp_result *result, struct lp_view *view)
{
    (void)result, (void)view;
}
