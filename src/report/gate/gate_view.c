#include "report/gate/gate_view.h"

void lp_gate_view(const struct lp_result *result, struct lp_view *view)
{
    (void)result, (void)view;
}
