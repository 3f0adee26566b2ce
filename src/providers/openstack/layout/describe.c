#include "providers/openstack/layout/describe.h"

#include <inttypes.h>

static const char *plural(uint32_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_flavor(const struct lp_os_flavor *flavor, FILE *out)
{
    fprintf(out, "  flavor   %s: %" PRIu64 " vCPU, %" PRIu64 " MiB, %" PRIu64 " GiB",
            flavor->id ? flavor->name : "a new one", flavor->vcpus, flavor->ram_mib,
            flavor->disk_gib);
    if (flavor->ephemeral_gib > 0)
        fprintf(out, " and %" PRIu64 " ephemeral", flavor->ephemeral_gib);
    fputc('\n', out);
}

static void describe_side(const struct lp_os_side *side, FILE *out)
{
    fprintf(out, "boot %u %s%s on the cloud %s\n  image    %s\n", side->hosts, side->role,
            plural(side->hosts), lp_os_cloud_name(side->cloud), side->plan->image);
    describe_flavor(&side->flavor, out);
    if (side->provider)
        fprintf(out, "  network  the provider network %s\n", side->plan->network);
    else
        fprintf(out, "  network  %u new, behind %u router%s%s\n", side->networks, side->routers,
                plural(side->routers), side->floating ? ", and a floating IP for each host" : "");
    const struct lp_node *zones = side->plan->zones;
    for (size_t i = 0; zones && i < zones->count; i++)
        fprintf(out, "%s%s%s", i == 0 ? "  zones    " : ", ", zones->items[i]->text,
                i + 1 == zones->count ? "\n" : "");
}

void lp_os_layout_describe(const struct lp_os_layout *layout, FILE *out)
{
    describe_side(&layout->clients, out);
    if (layout->volume_gib > 0)
        fprintf(out, "  volume   %" PRIu64 " GiB for each\n", layout->volume_gib);
    fprintf(out, "boot a Redis host beside them%s\n",
            layout->clients.provider ? "" : ", with a floating IP");
    if (!layout->shares_flavor)
        describe_flavor(&layout->redis_flavor, out);
    if (layout->servers.hosts == 0)
        return;
    describe_side(&layout->servers, out);
    fprintf(out, "  reached  %s\n",
            layout->linked ? "through their routers' ports on the clients' network"
                           : "across the outside network");
}
