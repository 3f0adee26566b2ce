#include "net/allow_list.h"

#include <stdlib.h>
#include <string.h>

#define V4_BITS 96U
#define V4(a, b, c, d, bits)                                                                       \
    {                                                                                              \
        {[10] = 0xff, 0xff, a, b, c, d}, V4_BITS + (bits)                                          \
    }

static const struct lp_range any_v4 = V4(0, 0, 0, 0, 0);
static const struct lp_range loopback[] = {V4(127, 0, 0, 0, 8), {{[15] = 1}, 128}};
static const struct lp_range groups = V4(224, 0, 0, 0, 4);
/* Link-local ones, such as OSPF's and mDNS's, and then those of NTP and PTP: see RFC 5771. */
static const struct lp_range control_groups = V4(224, 0, 0, 0, 23);
static const struct lp_range nat64 = {{0, 0x64, 0xff, 0x9b}, V4_BITS};

static const struct {
    struct lp_range range;
    const char *why;
} forbidden[] = {
    {V4(169, 254, 0, 0, 16), "is link-local, where an agent never sends load"},
    {{{0xfe, 0x80}, 10}, "is link-local, where an agent never sends load"},
    {{{0xfd, 0x00, 0x0e, 0xc2, [14] = 0x02, 0x54}, 128}, "is a cloud's metadata service"},
    {V4(0, 0, 0, 0, 8), "names no host"},
    {{{0}, 128}, "names no host"},
    {V4(224, 0, 0, 0, 3), "names no single host"},
    {{{0xff}, 8}, "names no single host"},
};

static struct lp_range range_of(const struct lp_address *address)
{
    struct lp_range range = V4(0, 0, 0, 0, 32);
    if (address->any.sa_family == AF_INET6)
        memcpy(range.bytes, &address->v6.sin6_addr, 16);
    else
        memcpy(range.bytes + 12, &address->v4.sin_addr, 4);
    return range;
}

static bool bit(const struct lp_range *range, uint32_t index)
{
    return range->bytes[index / 8] >> (7 - index % 8) & 1;
}

static bool begins_alike(const struct lp_range *range, const struct lp_range *host)
{
    for (uint32_t i = 0; i < range->bits; i++)
        if (bit(range, i) != bit(host, i))
            return false;
    return true;
}

/* ::/0 is all of IPv6, and none of IPv4. */
static bool holds(const struct lp_range *range, const struct lp_range *host)
{
    return begins_alike(range, host) && (range->bits >= V4_BITS || !begins_alike(&any_v4, host));
}

int lp_ranges_add(struct lp_ranges *ranges, const char *text, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *host = lp_strndup(text, strcspn(text, "/"));
    struct lp_address address;
    if (lp_address_parse_numeric(host, &address, err) < 0)
        return lp_error_invalid(err, "\"%s\" is not a range such as 10.0.0.0/8 or fd00::/8", text);
    struct lp_range range = range_of(&address);
    uint32_t skipped = address.any.sa_family == AF_INET ? V4_BITS : 0;
    const char *slash = strchr(text, '/');
    if (slash) {
        size_t digits = strspn(slash + 1, "0123456789");
        unsigned long bits = strtoul(slash + 1, NULL, 10);
        if (digits == 0 || slash[1 + digits] || bits > 128 - skipped)
            return lp_error_invalid(err, "\"%s\": after the slash comes a number up to %u", text,
                                    128 - skipped);
        range.bits = skipped + (uint32_t)bits;
    }
    /* 10.1.2.3/8 is more likely a slip for /28 than a wish for all of 10.0.0.0/8. */
    for (uint32_t i = range.bits; i < 128; i++)
        if (bit(&range, i))
            return lp_error_invalid(err, "\"%s\" is not the first address of its range", text);
    *LP_APPEND(ranges->items, ranges->count) = range;
    return 0;
}

void lp_ranges_done(struct lp_ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct lp_ranges){0};
}

static bool is_of_groups(const struct lp_range *range)
{
    return range->bits >= groups.bits && holds(&groups, range);
}

const char *lp_ranges_refusal(const struct lp_ranges *ranges, const struct lp_address *address)
{
    const struct lp_range host = range_of(address);
    struct lp_range translated = host; /* Where a NAT64 gateway would take it. */
    if (holds(&nat64, &host))
        memcpy(translated.bytes, any_v4.bytes, 12);
    for (size_t i = 0; i < LP_COUNT(forbidden); i++)
        if (holds(&forbidden[i].range, &translated))
            return forbidden[i].why;

    bool names_hosts = false;
    for (size_t i = 0; i < ranges->count; i++) {
        if (holds(&ranges->items[i], &host))
            return NULL;
        names_hosts |= !is_of_groups(&ranges->items[i]);
    }
    for (size_t i = 0; !names_hosts && i < LP_COUNT(loopback); i++)
        if (holds(&loopback[i], &host))
            return NULL;
    return ranges->count ? "is outside the agent's --allow"
                         : "is not loopback, and the agent has no --allow";
}

const char *lp_ranges_group_refusal(const struct lp_ranges *ranges, const struct lp_address *group)
{
    const struct lp_range host = range_of(group);
    if (!holds(&groups, &host))
        return "is not an IPv4 multicast group, such as 239.255.76.1";
    if (holds(&control_groups, &host))
        return "is in 224.0.0.0/23, which is for link-local and other control protocols";
    for (size_t i = 0; ranges && i < ranges->count; i++)
        if (is_of_groups(&ranges->items[i]) && holds(&ranges->items[i], &host))
            return NULL;
    return ranges ? "is in no range of groups in the agent's --allow" : NULL;
}
