#include "tasks/view/labels.h"

#include <math.h>

#include "report/words.h"

struct lp_label lp_task_duration_label(double seconds)
{
    return seconds == 0 ? (struct lp_label){"0 s"}
                        : lp_units_round(seconds * 1e9, LP_UNIT_DURATION);
}

struct lp_label lp_task_share_label(double share)
{
    return lp_units_round(share, LP_UNIT_FRACTION);
}

struct lp_label lp_task_ratio_label(double ratio)
{
    return isfinite(ratio) ? lp_words_label(fabs(ratio) < 100 ? "%.2f" : "%.4g", ratio)
                           : lp_words_label("-");
}

struct lp_label lp_task_time_label(const struct lp_tasks *tasks, double at_s)
{
    if (tasks->calendar)
        return lp_quantity_label(at_s, LP_QUANTITY_TIME);
    return lp_words_label("%s%s", at_s >= 0 ? "+" : "", lp_task_duration_label(at_s).text);
}

struct lp_column *lp_task_put_duration(struct lp_table *table, const char *column, double seconds)
{
    struct lp_column *put =
        seconds == 0 ? lp_table_put_text(table, column, "0 s")
                     : lp_table_put_number(table, column, seconds * 1e9, LP_QUANTITY_DURATION);
    put->numeric = true;
    return put;
}
