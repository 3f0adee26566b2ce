#include "engine/interval_balance.h"

#include "base/memory.h"

static void thin_to(struct lp_histogram *histogram, uint64_t count)
{
    if (histogram->count <= count)
        return;
    LP_AUTO(lp_histogram_done) struct lp_histogram removed = {0};
    unsigned __int128 surplus = histogram->count - count;
    uint64_t seen = 0;
    for (size_t i = 0; i < histogram->bin_count; i++) {
        seen += histogram->bins[i].count;
        uint64_t so_far = (uint64_t)((surplus * seen + histogram->count / 2) / histogram->count);
        if (so_far > removed.count)
            lp_histogram_add(&removed, lp_histogram_slot_low(histogram->bins[i].slot),
                             so_far - removed.count);
    }
    lp_histogram_subtract(histogram, &removed);
}

void lp_interval_balance(struct lp_row *interval)
{
    interval->unsent = LP_MIN(interval->unsent, interval->latency.count);
    uint64_t sent = LP_MIN(interval->latency.count - interval->unsent, interval->service.count);
    thin_to(&interval->latency, sent + interval->unsent);
    thin_to(&interval->service, sent);
    interval->timed_out = LP_MIN(interval->timed_out, sent);
    interval->ok = sent - interval->timed_out;
}

void lp_interval_balance_sub_row(struct lp_row *interval)
{
    interval->unsent = LP_MIN(interval->unsent, interval->latency.count);
    interval->timed_out = LP_MIN(interval->timed_out, interval->latency.count - interval->unsent);
    interval->ok = interval->latency.count - interval->unsent - interval->timed_out;
}
