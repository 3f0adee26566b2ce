#include "workloads/multicast/sender.h"

#include <string.h>

#define HELLO_PAUSE_NS (20 * LP_MS)
/* Longer than any receiver waits for them. A job may have hours to wait for its turn. */
#define HELLOS_END_NS (20 * LP_S)
#define STATUS_PAUSE_NS (100 * LP_MS)
/* The end is announced for as long as a packet may take, and at least this long. */
#define ENDING_MIN_NS (200 * LP_MS)

enum {
    HELLOS_A_POLL = 16,
    END_REPEATS = 40,
};

void lp_sender_send(struct lp_sender *sender, struct lp_request *request)
{
    struct lp_endpoint *endpoint = sender->endpoint;
    request->sent_ns = lp_now_ns(); /* The flow's time is that of its turn's first packet. */
    const struct lp_packet packet = {.type = LP_PACKET_DATA,
                                     .sent_ns = request->sent_ns,
                                     .sequence = sender->sent,
                                     .warmup_count = sender->warmup_count + !request->measured};
    int code =
        lp_endpoint_send(endpoint, (uint32_t)(sender->sent % endpoint->keys->streams), packet);
    if (code) {
        lp_flow_fail(endpoint->flow, request,
                     code == EAGAIN || code == ENOBUFS ? LP_FAILURE_SEND_OVERFLOW : code,
                     lp_now_ns());
        return;
    }
    sender->sent++;
    sender->warmup_count = packet.warmup_count;
    lp_flow_succeed(endpoint->flow, request, endpoint->keys->packet_bytes, lp_now_ns());
}

void lp_sender_answer_probe(struct lp_sender *sender, const struct lp_packet *probe,
                            uint64_t arrived_ns)
{
    uint64_t now_ns = lp_now_ns();
    lp_endpoint_send_control(sender->endpoint, (struct lp_packet){.type = LP_PACKET_REPLY,
                                                                  .sent_ns = now_ns,
                                                                  .asked_ns = probe->sent_ns,
                                                                  .held_ns = now_ns - arrived_ns});
}

static void send_hellos(struct lp_sender *sender, uint64_t now_ns)
{
    struct lp_endpoint *endpoint = sender->endpoint;
    for (int i = 0; i < HELLOS_A_POLL && now_ns >= sender->next_hello_ns; i++) {
        int code = lp_endpoint_send(endpoint, sender->next_hello,
                                    (struct lp_packet){.type = LP_PACKET_HELLO});
        if (code == ENETUNREACH || code == ENETDOWN)
            lp_flow_abort(endpoint->flow, "send to %s: %s", endpoint->keys->group, strerror(code));
        sender->next_hello = (sender->next_hello + 1) % endpoint->keys->streams;
        if (sender->next_hello == 0)
            sender->next_hello_ns = now_ns + HELLO_PAUSE_NS;
    }
}

bool lp_sender_poll(struct lp_sender *sender, uint64_t now_ns)
{
    const struct lp_flow *flow = sender->endpoint->flow;
    uint64_t ending_ns = LP_MAX(flow->job->timeout_ns, ENDING_MIN_NS);
    if (sender->opened_ns == 0)
        sender->opened_ns = now_ns;
    if (flow->window.begin_ns == LP_NEVER && now_ns < sender->opened_ns + HELLOS_END_NS)
        send_hellos(sender, now_ns);
    if (!sender->ended_ns && now_ns >= flow->window.stop_ns && flow->pacer.next_ns == LP_NEVER)
        sender->ended_ns = sender->next_status_ns = now_ns;
    if (now_ns >= sender->next_status_ns) {
        lp_endpoint_send_control(
            sender->endpoint,
            (struct lp_packet){.type = sender->ended_ns ? LP_PACKET_END : LP_PACKET_STATUS,
                               .sequence = sender->sent,
                               .warmup_count = sender->warmup_count});
        sender->next_status_ns =
            now_ns + (sender->ended_ns ? ending_ns / END_REPEATS : STATUS_PAUSE_NS);
    }
    return !sender->ended_ns || now_ns < sender->ended_ns + ending_ns;
}
