/* The view of a result file of KloudBuster's. */
#pragma once

#include "compat/kloudbuster/summary_model.h"
#include "report/view/view.h"

/* `view` starts zeroed. `title` may be NULL. */
void lp_kb_summary_view(const struct lp_kb_summary *summary, const char *title,
                        struct lp_view *view);
