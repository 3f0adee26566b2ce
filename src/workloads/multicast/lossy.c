#include "workloads/multicast/lossy.h"

#include <stdlib.h>

#include "load/tail.h"

/* Of each kind. Where more stand out, the job's own errors tell of them. */
#define LISTED_MAX 32

enum kind {
    GROUP,
    PORT,
    SENDER,
    KINDS
};

static char *name_of(const struct lp_multicast_keys *keys, enum kind kind, uint32_t index)
{
    if (kind == PORT)
        return lp_format("port %u", keys->port + index);
    if (kind == SENDER)
        return lp_format("sender %u", index + 1);
    const struct lp_address address = lp_multicast_address(keys, index * keys->ports);
    LP_AUTO(lp_freep) char *host = lp_address_format_host(&address);
    return lp_format("group %s", host);
}

static void add(struct lp_loss *sum, struct lp_loss part)
{
    sum->expected += part.expected;
    sum->lost += part.lost;
}

void lp_multicast_find_lossy(const struct lp_multicast_keys *keys, const struct lp_loss *losses,
                             uint32_t senders, struct lp_packets *packets)
{
    const uint32_t counts[KINDS] = {keys->groups, keys->ports, senders};
    for (enum kind kind = GROUP; kind < KINDS; kind++) {
        LP_AUTO(lp_freep) struct lp_loss *parts = lp_alloc_array(counts[kind], sizeof *parts);
        struct lp_loss all = {0};
        for (uint32_t i = 0; i < senders * keys->streams; i++) {
            const uint32_t indexes[KINDS] = {i % keys->streams / keys->ports, i % keys->ports,
                                             i / keys->streams};
            add(&parts[indexes[kind]], losses[i]);
            add(&all, losses[i]);
        }
        for (uint32_t i = 0, listed = 0; i < counts[kind] && listed < LISTED_MAX; i++) {
            if (parts[i].lost == 0 || parts[i].expected == all.expected ||
                !lp_tail_errors_stand_out(all.expected, all.lost, parts[i].expected, parts[i].lost,
                                          counts[kind]))
                continue;
            listed++;
            *LP_APPEND(packets->lossy, packets->lossy_count) = (struct lp_lossy_part){
                name_of(keys, kind, i), 1, parts[i].expected, parts[i].lost, counts[kind]};
        }
    }
}
