#include "load/merge_timeline.h"

#include "base/memory.h"
#include "load/row_intervals.h"

void lp_timeline_sum_done(struct lp_timeline_sum *sum)
{
    lp_timeline_done(&sum->timeline);
    *sum = (struct lp_timeline_sum){0};
}

static void add_all(struct lp_timeline *sum, const struct lp_timeline *part)
{
    for (size_t i = 0; i < part->count; i++)
        lp_timeline_add(sum, i * part->length_ns, part->items[i].errors, &part->items[i].latency);
}

void lp_timeline_sum_add(struct lp_timeline_sum *sum, const struct lp_row *part)
{
    uint64_t start_ns = part->ran.count > 0 ? part->ran.items[0].start_ns : 0;
    sum->first_ns = sum->parts++ == 0 ? start_ns : LP_MIN(sum->first_ns, start_ns);
    sum->last_ns = LP_MAX(sum->last_ns, start_ns);
    sum->undated |= part->ran.count == 0;
    sum->spoiled |= !lp_row_has_intervals(part);
    if (sum->spoiled)
        return;

    uint64_t own_ns = sum->timeline.length_ns;
    uint64_t length_ns = LP_MAX(own_ns, part->timeline.length_ns);
    sum->spoiled = length_ns % part->timeline.length_ns != 0 || (own_ns && length_ns % own_ns != 0);
    if (length_ns > own_ns) {
        LP_AUTO(lp_timeline_done) struct lp_timeline finer = sum->timeline;
        sum->timeline = (struct lp_timeline){.length_ns = length_ns};
        add_all(&sum->timeline, &finer);
    }
    add_all(&sum->timeline, &part->timeline);
}

struct lp_timeline lp_timeline_sum_take(struct lp_timeline_sum *sum, bool together)
{
    bool in_step = together || sum->parts == 1 ||
                   (!sum->undated && sum->last_ns - sum->first_ns <= sum->timeline.length_ns / 2);
    if (sum->spoiled || !in_step)
        lp_timeline_done(&sum->timeline);
    return LP_MOVE(sum->timeline);
}
