#include <inttypes.h>

#include "providers/openstack/layout/layout.h"
#include "providers/openstack/resources/server.h"

#define DEFAULT_RAM_MIB 1024
/* Enough for any stock image whose size Glance does not give. */
#define DEFAULT_DISK_GIB 10

static uint64_t number(const json_t *object, const char *key)
{
    json_int_t value = json_integer_value(json_object_get(object, key));
    return value > 0 ? (uint64_t)value : 0;
}

static struct lp_os_flavor size_of(const json_t *flavor)
{
    return (struct lp_os_flavor){.vcpus = number(flavor, "vcpus"),
                                 .ram_mib = number(flavor, "ram"),
                                 .disk_gib = number(flavor, "disk"),
                                 .ephemeral_gib = number(flavor, "OS-FLV-EXT-DATA:ephemeral")};
}

/* Nova lets only an admin boot an image with a disk of 0, so the image's size is spelt out. */
static struct lp_os_flavor least_size(const struct lp_os_flavor_settings *asked,
                                      const json_t *image, uint64_t ephemeral_gib)
{
    uint64_t image_gib = lp_os_gib(number(image, "virtual_size")) ?: DEFAULT_DISK_GIB;
    uint64_t ram_mib = asked->ram_bytes >> 20 ?: DEFAULT_RAM_MIB;
    uint64_t disk_gib = lp_os_gib(asked->disk_bytes) ?: image_gib;
    return (struct lp_os_flavor){
        .vcpus = LP_MAX(asked->vcpus, 1),
        .ram_mib = LP_MAX(ram_mib, number(image, "min_ram")),
        .disk_gib = LP_MAX(disk_gib, number(image, "min_disk")),
        .ephemeral_gib = ephemeral_gib,
        .extra_specs = asked->extra_specs,
    };
}

static bool is_smaller(struct lp_os_flavor a, struct lp_os_flavor b)
{
    if (a.vcpus != b.vcpus)
        return a.vcpus < b.vcpus;
    if (a.ram_mib != b.ram_mib)
        return a.ram_mib < b.ram_mib;
    return a.disk_gib + a.ephemeral_gib < b.disk_gib + b.ephemeral_gib;
}

static bool is_usable(const struct lp_os_side *side, const json_t *flavor)
{
    return lp_os_id(flavor) && !json_is_true(json_object_get(flavor, "OS-FLV-DISABLED:disabled")) &&
           !(side->role_id && json_is_false(json_object_get(flavor, "os-flavor-access:is_public")));
}

static const json_t *smallest_fit(const struct lp_os_side *side, const json_t *flavors,
                                  struct lp_os_flavor least)
{
    const json_t *best = NULL;
    for (size_t i = 0; i < json_array_size(flavors); i++) {
        const json_t *flavor = json_array_get(flavors, i);
        struct lp_os_flavor size = size_of(flavor);
        if (is_usable(side, flavor) && size.vcpus >= least.vcpus && size.ram_mib >= least.ram_mib &&
            size.disk_gib >= least.disk_gib && size.ephemeral_gib >= least.ephemeral_gib &&
            (!best || is_smaller(size, size_of(best))))
            best = flavor;
    }
    return best;
}

static int find_named(const struct lp_os_side *side, const json_t *flavors, const char *name,
                      uint64_t ephemeral_gib, const json_t **out, struct lp_error *err)
{
    int rc = lp_os_flavor_find(flavors, name, out, err);
    if (rc == 0 && !is_usable(side, *out))
        return lp_error_invalid(
            err, "\"%s\" is disabled, or private and so closed to a new project", name);
    if (rc == 0 && size_of(*out).ephemeral_gib < ephemeral_gib)
        return lp_error_invalid(err, "\"%s\" has no ephemeral disk of %" PRIu64 " GiB", name,
                                ephemeral_gib);
    return rc;
}

static int pick(const struct lp_os_side *side, const json_t *flavors,
                const struct lp_os_flavor_settings *asked, uint64_t ephemeral_gib,
                struct lp_os_flavor *out, struct lp_error *err)
{
    struct lp_os_flavor least = least_size(asked, side->image, ephemeral_gib);
    bool is_admin = side->cloud->is_admin;
    const json_t *found = NULL;
    if (asked->name && find_named(side, flavors, asked->name, ephemeral_gib, &found, err) < 0)
        return -EINVAL;
    if (!asked->name && !(is_admin && asked->vcpus > 0))
        found = smallest_fit(side, flavors, least);
    if (!found && !is_admin)
        return lp_error_invalid(err,
                                "none has %" PRIu64 " vCPUs, %" PRIu64 " MiB, a disk of %" PRIu64
                                " GiB and an ephemeral one of %" PRIu64
                                " GiB, and only an admin can make one",
                                least.vcpus, least.ram_mib, least.disk_gib, least.ephemeral_gib);
    *out = found ? size_of(found) : least;
    out->id = lp_strdup(lp_os_id(found));
    out->name = lp_strdup(lp_os_text(found, "name") ?: out->id);
    return 0;
}

int lp_os_layout_pick_flavors(struct lp_os_layout *layout, struct lp_os_side *side,
                              struct lp_os_tracker *ledger, struct lp_error *err)
{
    bool is_clients = side == &layout->clients;
    uint64_t ephemeral_gib =
        is_clients && layout->ephemeral ? lp_os_gib(side->plan->ephemeral_bytes) : 0;
    LP_AUTO(lp_os_json_freep) json_t *flavors = NULL;
    int rc = lp_os_flavors_list(side->cloud->login, &flavors, err);
    if (rc == 0)
        rc = pick(side, flavors, &side->plan->flavor, ephemeral_gib, &side->flavor, err);
    if (rc == 0 && side->plan->flavor.extra_specs && side->flavor.id)
        lp_os_tracker_warn(ledger, "extra_specs_ignored",
                           "only an admin can make a flavor, so the %s have \"%s\" and not the "
                           "extra_specs asked for",
                           side->key, side->flavor.name);
    if (rc < 0 || !is_clients)
        return lp_os_layout_blame(layout, side, "flavor", rc, err);
    layout->shares_flavor = !layout->settings->redis_flavor_node;
    if (!layout->shares_flavor)
        rc = pick(side, flavors, &layout->settings->redis_flavor, 0, &layout->redis_flavor, err);
    return lp_os_layout_blame(layout, NULL, "redis_flavor", rc, err);
}
