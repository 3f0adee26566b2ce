/* Ranges of addresses, and the rule for where an agent may send load. It makes no traffic. */
#pragma once

#include <stdint.h>

#include "net/address.h"

/* IPv4 is held as ::ffff:a.b.c.d, so that no other spelling of an address escapes its rule. */
struct lp_range {
    uint8_t bytes[16];
    uint32_t bits;
};

/* With none but ranges of multicast groups, loopback is meant. */
struct lp_ranges {
    struct lp_range *items;
    size_t count;
};

/* Adds "10.0.0.0/8", "fd00::/8" or a single address. */
int lp_ranges_add(struct lp_ranges *ranges, const char *text, struct lp_error *err);
void lp_ranges_done(struct lp_ranges *ranges);
/* NULL if load may go there; else why not, to follow the address in a sentence. Whatever the
 * ranges say, link-local, cloud metadata, multicast and unspecified addresses are refused. */
const char *lp_ranges_refusal(const struct lp_ranges *ranges, const struct lp_address *address);
/* The same for an IPv4 multicast group. Only a range inside 224.0.0.0/4 allows one, so that
 * 0.0.0.0/0 does not. NULL allows all but the groups of network control, which are always refused.
 */
const char *lp_ranges_group_refusal(const struct lp_ranges *ranges, const struct lp_address *group);
