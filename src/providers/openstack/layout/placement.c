#include <string.h>

#include "base/suggest.h"
#include "providers/openstack/layout/layout.h"

static const json_t *find_zone(const json_t *zones, const char *name, struct lp_error *err)
{
    struct lp_suggestion suggestion = {.typed = name};
    for (size_t i = 0; i < json_array_size(zones); i++) {
        const json_t *zone = json_array_get(zones, i);
        if (!json_is_true(lp_os_get(zone, "zoneState.available")) || !lp_os_text(zone, "zoneName"))
            continue;
        if (lp_os_is(zone, "zoneName", name))
            return zone;
        lp_suggest_offer(&suggestion, lp_os_text(zone, "zoneName"));
    }
    lp_error_write(err, 0, "no zone \"%s\" is available; the nearest is \"%s\"", name,
                   suggestion.nearest ?: "none");
    return NULL;
}

static int check_host(const json_t *zone, const char *name, struct lp_error *err)
{
    json_t *hosts = lp_os_get(zone, "hosts");
    if (json_object_get(hosts, name))
        return 0;
    struct lp_suggestion suggestion = {.typed = name};
    for (void *at = json_object_iter(hosts); at; at = json_object_iter_next(hosts, at))
        lp_suggest_offer(&suggestion, json_object_iter_key(at));
    return lp_error_invalid(err, "zone \"%s\" has no host \"%s\"; the nearest is \"%s\"",
                            lp_os_text(zone, "zoneName"), name, suggestion.nearest ?: "none");
}

/* ZONE, ZONE:HOST, or Nova's ZONE:HOST:NODE and ZONE::NODE, whose node is left for it to check. */
static int check_place(const struct lp_os_side *side, const json_t *zones, const char *location,
                       struct lp_error *err)
{
    size_t length = strcspn(location, ":");
    LP_AUTO(lp_freep) char *name = lp_strndup(location, length);
    const json_t *zone = find_zone(zones, name, err);
    if (!zone || !location[length])
        return zone ? 0 : -EINVAL;
    if (!side->cloud->is_admin)
        return lp_error_invalid(err, "only an admin may name a host, as \"%s\" does", location);
    LP_AUTO(lp_freep)
    char *host = lp_strndup(location + length + 1, strcspn(location + length + 1, ":"));
    return *host ? check_host(zone, host, err) : 0;
}

int lp_os_layout_check_zones(const struct lp_os_side *side, bool *out_pinned, struct lp_error *err)
{
    const struct lp_node *places = side->plan->zones;
    if (!places)
        return 0;
    LP_AUTO(lp_os_json_freep) json_t *zones = NULL;
    int rc = lp_os_list(side->cloud->login, LP_OS_COMPUTE, "availabilityZoneInfo", &zones, err,
                        "/os-availability-zone%s", side->cloud->is_admin ? "/detail" : "");
    for (size_t i = 0; rc == 0 && i < places->count; i++) {
        *out_pinned |= strchr(places->items[i]->text, ':') != NULL;
        if (check_place(side, zones, places->items[i]->text, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: zones", places->items[i]->location);
    }
    return rc;
}
