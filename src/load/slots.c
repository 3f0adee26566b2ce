#include "load/slots.h"

void lp_resting_add(struct lp_resting *rest, struct lp_request *request)
{
    uint32_t at = rest->count++;
    for (; at > 0 && rest->heap[(at - 1) / 2]->sent_ns > request->sent_ns; at = (at - 1) / 2)
        rest->heap[at] = rest->heap[(at - 1) / 2];
    rest->heap[at] = request;
}

struct lp_request *lp_resting_take(struct lp_resting *rest)
{
    struct lp_request **heap = rest->heap;
    struct lp_request *soonest = heap[0];
    struct lp_request *last = heap[--rest->count];
    uint32_t at = 0;
    for (uint32_t child = 1; child < rest->count; at = child, child = 2 * at + 1) {
        child += child + 1 < rest->count && heap[child + 1]->sent_ns < heap[child]->sent_ns;
        if (heap[child]->sent_ns >= last->sent_ns)
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return soonest;
}
