/* The cloud's own networks that a side uses: a provider network, or an external one. */
#include "providers/openstack/layout/layout.h"
#include "providers/openstack/resources/router.h"

/* The ranges of a network's IPv4 subnets that this user can see: checks them against the run's own,
 * and gives one that covers them all. */
static int read_ranges(const struct lp_os_layout *layout, const struct lp_os_side *side,
                       const json_t *network, struct lp_os_range *out, struct lp_error *err)
{
    LP_AUTO(lp_os_json_freep) json_t *subnets = NULL;
    int rc = lp_os_list(side->cloud->login, LP_OS_NETWORKING, "subnets", &subnets, err,
                        "/subnets?network_id=%s", lp_os_id(network));
    *out = (struct lp_os_range){0};
    for (size_t i = 0; i < json_array_size(subnets); i++) {
        struct lp_os_range range;
        if (lp_os_range_parse(lp_os_text(json_array_get(subnets, i), "cidr") ?: "", &range, err) <
            0)
            continue;
        if (layout->clients.networks + layout->servers.networks > 0 &&
            lp_os_range_overlaps(range, layout->addresses.used))
            return lp_os_layout_refuse(
                layout, NULL, "private_range", err, "%s overlaps %s of network \"%s\"",
                lp_os_range_text(layout->addresses.used).text, lp_os_range_text(range).text,
                lp_os_text(network, "name") ?: "");
        if (out->size == 0)
            *out = range;
        while (out->size < range.size || !lp_os_range_overlaps(*out, range))
            *out =
                (struct lp_os_range){(uint32_t)(out->first & ~(2 * out->size - 1)), 2 * out->size};
    }
    return rc;
}

static int find_provider(struct lp_os_layout *layout, struct lp_os_side *side,
                         struct lp_os_tracker *ledger, struct lp_error *err)
{
    if (side->plan->floating_ips)
        return lp_os_layout_refuse(layout, side, "floating_ips", err,
                                   "a provider network needs none");
    int rc =
        lp_os_network_find(side->cloud->login, side->plan->network, false, &side->provider, err);
    if (rc < 0)
        return lp_os_layout_blame(layout, side, "network", rc, err);
    rc = read_ranges(layout, side, side->provider, &side->provider_range, err);
    if (rc == 0 && side->provider_range.size == 0)
        return lp_os_layout_refuse(
            layout, side, "network", err,
            "it has no IPv4 subnet that this user can see; it may not be shared");
    if (!lp_os_side_is_filtered(side))
        lp_os_tracker_warn(
            ledger, "no_port_security",
            "network \"%s\" has port security off, so no security group guards the %s",
            side->plan->network, side->key);
    return rc;
}

int lp_os_layout_find_networks(struct lp_os_layout *layout, struct lp_os_side *side,
                               struct lp_os_tracker *ledger, struct lp_error *err)
{
    if (side->plan->network)
        return find_provider(layout, side, ledger, err);
    if (side == &layout->servers && layout->linked)
        return 0;
    const char *name = side->plan->external_network ?: layout->settings->external_network;
    int rc = lp_os_network_find(side->cloud->login, name, true, &side->external, err);
    struct lp_os_range range;
    return rc < 0 ? lp_os_layout_blame(layout, side, "external_network", rc, err)
                  : read_ranges(layout, side, side->external, &range, err);
}
