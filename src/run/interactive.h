/* For a user who decides when the steps run, and how often, while the fleet stays staged. */
#pragma once

#include "base/progress.h"
#include "result/result.h"

enum lp_round_word {
    LP_ROUND_WAIT,
    LP_ROUND_GO,
    LP_ROUND_STOP,
};

struct lp_rounds {
    /* Called after staging, and after each pass through the steps with what that pass found. */
    void (*pause)(struct lp_rounds *rounds, const struct lp_result *result,
                  struct lp_progress *progress);
    /* Then called until it says other than LP_ROUND_WAIT. It must not block. */
    enum lp_round_word (*ask)(struct lp_rounds *rounds);
};
