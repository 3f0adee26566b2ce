/* Decides how long a closed loop may leave replies unread, so that one wake-up serves many.
 *
 * A reply that waits keeps its slot empty. That costs nothing if the target has a queue of the
 * other slots' requests, and lowers the rate if it has not. Latency alone does not tell the two
 * apart, so the batcher tries both ways now and then, and keeps to batching only while it is no
 * slower. It reads no clock.
 *
 * Since the kernel dates replies, an HTTP/1.1 job need not wake for each. It reads them:
 *
 * - With a rate: When its next request is due, if that is within 2 ms and it has a free slot.
 * - A closed loop: In batches up to 1 ms apart, which leave at least 85% of its requests out on
 *   average.
 * - With sessions, redirects, pipelining, bodies over 48 KiB, or a connection that is opening:
 *   As they come.
 *
 * A closed loop tries each way for some tens of milliseconds, and batches only while its rate is
 * within 1% of the rate without. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set `slots`, and zero the rest. */
struct lp_batcher {
    uint32_t slots;
    uint64_t period_ns; /* The least time between two turns of the loop; 0 for none. */

    /* The rest is private. Requests are averaged over epochs, in each of which the period is fixed.
     * A trial is one epoch in the way that was not chosen. */
    uint64_t count, cycles_ns, empty_ns;
    uint64_t tuned_ns;    /* The period to use when batching. */
    double last_cycle_ns; /* The mean of the last epoch. */
    double gain;          /* By what share batching has raised the rate, over recent trials. */
    double excess;        /* The share of empty slots beyond the aim, summed over epochs. */
    uint32_t epochs, epochs_between_trials;
    bool has_tried, is_trial;
};

/* As a slot's request is sent: how long ago its last was sent, and how long ago that was answered.
 */
void lp_batcher_note(struct lp_batcher *batcher, uint64_t cycle_ns, uint64_t empty_ns);
