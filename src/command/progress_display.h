/* Shows progress on standard error: redrawn in place on a terminal, plain lines elsewhere. */
#pragma once

#include <stdbool.h>

#include "base/progress.h"

struct lp_progress_display {
    struct lp_progress progress;
    bool is_terminal;
    int lines_drawn;
    uint64_t printed_ns;
};

void lp_progress_display_init(struct lp_progress_display *display);
/* Erases what is still drawn, so that the answer comes first. */
void lp_progress_display_done(struct lp_progress_display *display);
