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

void lp_interval_balance(struct lp_row *lap)
{
    lap->unsent = LP_MIN(lap->unsent, lap->latency.count);
    uint64_t sent = LP_MIN(lap->latency.count - lap->unsent, lap->service.count);
    thin_to(&lap->latency, sent + lap->unsent);
    thin_to(&lap->service, sent);
    lap->timed_out = LP_MIN(lap->timed_out, sent);
    lap->ok = sent - lap->timed_out;
}
