#include "load/packets.h"

#include <math.h>

void lp_packets_note_correction(struct lp_packets *packets, uint64_t from_ns)
{
    if (from_ns && (!packets->corrected_from_ns || from_ns < packets->corrected_from_ns))
        packets->corrected_from_ns = from_ns;
}

/* From the interval `last` backwards. Gives how many it took. */
static uint64_t take_errors(const struct lp_timeline *timeline, size_t last, uint64_t most)
{
    uint64_t taken = 0;
    for (size_t i = last + 1; i-- > 0 && taken < most;) {
        const uint64_t part = LP_MIN(timeline->items[i].errors, most - taken);
        timeline->items[i].errors -= part;
        taken += part;
    }
    return taken;
}

/* No more packets can have an outcome than have been sent, which tells when the excess came. */
void lp_step_correct_presumed_loss(const struct lp_step *step, struct lp_row *received)
{
    const struct lp_row *sent = lp_step_find_row(step, received->name, "send");
    const struct lp_timeline *timeline = &received->timeline;
    uint64_t errors = 0;
    for (size_t i = 0; i < timeline->count; i++)
        errors += timeline->items[i].errors;
    if (!sent || sent->ok == 0 || errors <= received->failed)
        return;

    uint64_t excess = errors - received->failed;
    const double copies = (double)received->due / (double)sent->ok;
    double surplus = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        surplus += (double)(timeline->items[i].latency.count + timeline->items[i].errors);
        if (i < sent->timeline.count) {
            const struct lp_interval *sending = &sent->timeline.items[i];
            const uint64_t samples = sending->latency.count; /* Unsent packets have one too. */
            surplus -= copies * (double)(samples - LP_MIN(samples, sending->errors));
        }
        /* Agents end their intervals a few packets apart, so a surplus alone proves nothing. */
        if ((i + 1) * timeline->length_ns <= received->packets.corrected_from_ns)
            continue;
        const uint64_t taken = take_errors(timeline, i, LP_MIN(excess, (uint64_t)fmax(surplus, 0)));
        surplus -= (double)taken;
        excess -= taken;
    }
    take_errors(timeline, timeline->count - 1, excess);
}
