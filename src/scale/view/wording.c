#include "scale/view/wording.h"

#include <math.h>

#include "report/view/figure.h"
#include "report/view/words.h"

/* Makes a half round the same way before and after the result is saved with 15 digits. */
#define NUDGE (1 + 1e-12)

const char *lp_growth_words(enum lp_growth growth)
{
    return growth == LP_GROWTH_NLOGN ? "n log n" : lp_growth_names[growth];
}

const char *lp_reason_words(enum lp_growth_reason reason)
{
    static const char *const words[] = {
        [LP_REASON_GROWS] = "it rises beyond noise and drift",
        [LP_REASON_NO_RISE] = "any rise is too small to matter",
        [LP_REASON_FALLS] = "it gets quicker",
        [LP_REASON_NO_SAMPLES] = "it was not timed itself",
        [LP_REASON_ONE_SCALE] = "there is only one scale",
        [LP_REASON_FEW_POINTS] = "there are too few points",
        [LP_REASON_NOISE] = "the scatter is too wide",
        [LP_REASON_DRIFT] = "the times wander as a machine's drift does",
        [LP_REASON_SMALL_RISE] = "the rise is too small to tell from drift",
        [LP_REASON_ONE_END] = "the rise is all at one end, like a warm-up or a stall",
        [LP_REASON_CONTROL] = "it is a no-op",
    };
    return words[reason];
}

struct lp_label lp_seconds_label(double seconds)
{
    const double day_s = 86400, year_s = 365.25 * day_s;
    if (!isfinite(seconds) || seconds < 3 * day_s)
        return lp_quantity_label(seconds * 1e9 * NUDGE, LP_QUANTITY_DURATION);
    if (seconds < 2 * year_s)
        return lp_words_label("%.3g days", seconds / day_s);
    return seconds < 999 * year_s ? lp_words_label("%.3g years", seconds / year_s)
                                  : lp_words_label("millennia");
}

struct lp_label lp_scale_label(double scale)
{
    if (!isfinite(scale))
        return lp_words_label("-");
    if (scale < 99.5 || scale >= 1e15)
        return lp_words_label("%.3g", scale);
    return lp_words_count((uint64_t)round(scale * fmin(NUDGE, 1 + 0.01 / scale)));
}
