#include "stage/openstack/layout/describe.h"

#include <inttypes.h>

static const char *plural(uint32_t count)
{
    return count == 1 ? "" : "s";
}

static void describe_flavor(const struct lp_os_flavor *flavor, FILE *out)
{
    fprintf(out, "%s%s (%" PRIu64 " vCPU, %" PRIu64 " MiB, %" PRIu64 " GiB",
            flavor->id ? "flavor " : "a new flavor", flavor->id ? flavor->name : "", flavor->vcpus,
            flavor->ram_mib, flavor->disk_gib);
    if (flavor->ephemeral_gib > 0)
        fprintf(out, " and %" PRIu64 " ephemeral", flavor->ephemeral_gib);
    fputs(")\n", out);
}

static void describe_side(const struct lp_os_side *side, FILE *out)
{
    fprintf(out, "%u %s%s on cloud %s, of image %s and ", side->hosts, side->role,
            plural(side->hosts), lp_os_cloud_name(side->cloud), side->plan->image);
    describe_flavor(&side->flavor, out);
    if (side->provider)
        fprintf(out, "  on the provider network %s", side->plan->network);
    else
        fprintf(out, "  on %u network%s behind %u router%s%s", side->networks,
                plural(side->networks), side->routers, plural(side->routers),
                side->floating ? ", each with a floating IP" : "");
    const struct lp_node *zones = side->plan->zones;
    for (size_t i = 0; zones && i < zones->count; i++)
        fprintf(out, "%s%s", i == 0 ? ", in " : " and ", zones->items[i]->text);
    fputc('\n', out);
}

void lp_os_layout_describe(const struct lp_os_layout *layout, FILE *out)
{
    fprintf(out, "1 Redis host beside the clients, %s",
            layout->clients.provider ? "" : "with a floating IP, ");
    fputs("of ", out);
    describe_flavor(layout->shares_flavor ? &layout->clients.flavor : &layout->redis_flavor, out);
    describe_side(&layout->clients, out);
    if (layout->volume_gib > 0)
        fprintf(out, "  each with a volume of %" PRIu64 " GiB\n", layout->volume_gib);
    if (layout->servers.hosts == 0)
        return;
    describe_side(&layout->servers, out);
    fprintf(out, "  reached %s\n",
            layout->linked ? "through their routers' ports on the clients' network"
                           : "across the outside network");
}
