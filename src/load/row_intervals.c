#include "load/row_intervals.h"

bool lp_row_has_intervals(const struct lp_row *row)
{
    unsigned __int128 samples = 0;
    unsigned __int128 errors = 0;
    for (size_t i = 0; i < row->timeline.count; i++) {
        samples += row->timeline.items[i].latency.count;
        errors += row->timeline.items[i].errors;
    }
    return row->timeline.count > 0 && samples == row->latency.count && errors == row->due - row->ok;
}
