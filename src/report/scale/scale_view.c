#include "report/scale/scale_view.h"

void lp_scale_view(const struct lp_result *result, struct lp_view *view)
{
    (void)result, (void)view;
}
