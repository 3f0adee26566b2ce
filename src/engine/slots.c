#include "engine/slots.h"

void lp_resting_add(struct lp_resting *resting, struct lp_request *request)
{
    uint32_t at = resting->count++;
    for (; at > 0 && resting->heap[(at - 1) / 2]->sent_ns > request->sent_ns; at = (at - 1) / 2)
        resting->heap[at] = resting->heap[(at - 1) / 2];
    resting->heap[at] = request;
}

struct lp_request *lp_resting_take(struct lp_resting *resting)
{
    struct lp_request **heap = resting->heap;
    struct lp_request *soonest = heap[0];
    struct lp_request *last = heap[--resting->count];
    uint32_t at = 0;
    for (uint32_t child = 1; child < resting->count; at = child, child = 2 * at + 1) {
        child += child + 1 < resting->count && heap[child + 1]->sent_ns < heap[child]->sent_ns;
        if (heap[child]->sent_ns >= last->sent_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return soonest;
}
