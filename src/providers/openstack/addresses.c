#include "providers/openstack/addresses.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

/* The network's and the broadcast address, the gateway, DHCP agents, and a distributed router. */
#define SPARE_ADDRESSES 16
#define SMALLEST_SUBNET 256

int lp_os_range_parse(const char *text, struct lp_os_range *out, struct lp_error *err)
{
    size_t length = strcspn(text, "/");
    LP_AUTO(lp_freep) char *host = lp_strndup(text, length);
    const char *digits = text[length] ? text + length + 1 : "32";
    unsigned long bits = strtoul(digits, NULL, 10);
    struct in_addr address;
    if (inet_pton(AF_INET, host, &address) != 1 || !*digits ||
        digits[strspn(digits, "0123456789")] || bits > 32)
        return lp_error_invalid(err, "\"%s\" is not an IPv4 range such as 192.0.2.0/24", text);
    uint64_t size = UINT64_C(1) << (32 - bits);
    *out = (struct lp_os_range){(uint32_t)(ntohl(address.s_addr) & ~(size - 1)), size};
    return 0;
}

struct lp_os_address lp_os_address_text(uint32_t address)
{
    struct lp_os_address result;
    inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, result.text, sizeof(result.text));
    return result;
}

struct lp_os_address lp_os_range_text(struct lp_os_range range)
{
    struct lp_os_address result = lp_os_address_text(range.first);
    size_t length = strlen(result.text);
    snprintf(result.text + length, sizeof(result.text) - length, "/%d",
             32 - __builtin_ctzll(range.size));
    return result;
}

bool lp_os_range_overlaps(struct lp_os_range a, struct lp_os_range b)
{
    return a.first < b.first + b.size && b.first < a.first + a.size;
}

static uint64_t power_of_two(uint64_t least)
{
    uint64_t size = 1;
    while (size < least)
        size *= 2;
    return size;
}

static uint64_t subnet_for(uint64_t hosts)
{
    return power_of_two(LP_MAX(hosts + SPARE_ADDRESSES, SMALLEST_SUBNET));
}

int lp_os_addresses_plan(struct lp_os_range range, uint32_t hosts, uint32_t routers,
                         uint32_t networks_per_router, bool linked, struct lp_os_addresses *out,
                         struct lp_error *err)
{
    uint32_t links = linked ? routers : 0;
    uint64_t networks = LP_MAX((uint64_t)routers * networks_per_router, 1);
    uint64_t clients = subnet_for((uint64_t)hosts + links);
    uint64_t subnet = subnet_for((hosts + networks - 1) / networks);
    uint64_t block = subnet * power_of_two(networks_per_router);
    uint64_t offset = routers > 0 ? LP_MAX(clients, block) : clients;
    uint64_t used = power_of_two(offset + routers * block);
    if (used > range.size)
        return lp_error_invalid(err, "%s is too small; the networks need a /%d",
                                lp_os_range_text(range).text,
                                LP_MAX(32 - __builtin_ctzll(used), 0));
    *out = (struct lp_os_addresses){
        .used = {range.first, used},
        .clients = {range.first, clients},
        .first_block = {(uint32_t)(range.first + offset), block},
        .subnet_size = subnet,
        .links = links,
        .networks_per_router = networks_per_router,
    };
    return 0;
}

uint32_t lp_os_addresses_link(const struct lp_os_addresses *addresses, uint32_t router)
{
    return addresses->clients.first + 2 + router;
}

struct lp_os_range lp_os_addresses_subnet(const struct lp_os_addresses *addresses, uint32_t network)
{
    uint64_t offset = network / addresses->networks_per_router * addresses->first_block.size +
                      network % addresses->networks_per_router * addresses->subnet_size;
    return (struct lp_os_range){(uint32_t)(addresses->first_block.first + offset),
                                addresses->subnet_size};
}
