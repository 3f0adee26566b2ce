#include "base/progress.h"

static void show_nothing(struct lp_progress *progress, const struct lp_progress_event *event)
{
    (void)progress;
    (void)event;
}

struct lp_progress lp_progress_silent = {show_nothing};
