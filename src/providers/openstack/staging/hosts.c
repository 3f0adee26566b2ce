/* The tasks that make a host's volume and its server. */
#include <string.h>

#include "base/base64.h"
#include "providers/openstack/resources/server.h"
#include "providers/openstack/staging/staging.h"

int lp_os_make_volume(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    const struct lp_os_layout *layout = host->volume.staging->layout;
    struct lp_os_login *login = lp_os_host_login(host);
    json_t *fields = json_pack("{sI ss*}", "size", (json_int_t)layout->volume_gib, "volume_type",
                               layout->clients.plan->volume_type);
    int rc = lp_os_create(work, login, LP_OS_VOLUME, fields, NULL, &host->volume.object, err);
    if (rc == 0)
        rc = lp_os_await(work, login, LP_OS_VOLUME, lp_os_id(host->volume.object), "available",
                         NULL, err);
    return rc == -ENOTRECOVERABLE ? lp_error_wrap(err, rc, "Cinder could not make its volume") : rc;
}

static char *script_for(const struct lp_os_host *host)
{
    const struct lp_os_staging *staging = host->server.staging;
    const struct lp_os_layout *layout = staging->layout;
    bool is_server = host->server.half == &staging->servers;
    struct lp_os_guest guest = {.name = host->name, .address = lp_os_host_address(host)};
    if (host->is_redis)
        return lp_os_user_data_redis(staging->guests, &guest);
    guest.tls = is_server ? !layout->linked : layout->clients.provider != NULL;
    guest.redis_address = guest.tls ? lp_os_host_outside_address(&staging->redis)
                                    : lp_os_host_address(&staging->redis);
    if (is_server)
        return lp_os_user_data_server(staging->guests, &guest);
    if (layout->servers.hosts > 0)
        guest.target = lp_os_host_outside_address(&staging->servers.hosts[host->server.index]);
    guest.volume_id = lp_os_id(host->volume.object);
    return lp_os_user_data_client(staging->guests, &guest);
}

static const char *flavor_id(const struct lp_os_host *host)
{
    const struct lp_os_staging *staging = host->server.staging;
    if (host->is_redis && !staging->layout->shares_flavor)
        return staging->layout->redis_flavor.id ?: lp_os_id(staging->redis_flavor.object);
    return host->server.half->side->flavor.id ?: lp_os_id(host->server.half->flavor.object);
}

/* Nova refuses a list of disks that leaves out the one to boot from. */
static json_t *disks(const json_t *image, const json_t *volume)
{
    return json_pack("[{ss ss ss si sb} {ss ss ss si}]", "uuid", lp_os_id(image), "source_type",
                     "image", "destination_type", "local", "boot_index", 0, "delete_on_termination",
                     true, "uuid", lp_os_id(volume), "source_type", "volume", "destination_type",
                     "volume", "boot_index", -1);
}

static json_t *server_fields(const struct lp_os_host *host)
{
    const struct lp_os_side *side = host->server.half->side;
    LP_AUTO(lp_freep) char *script = script_for(host);
    LP_AUTO(lp_freep) char *user_data = lp_base64_encode((const uint8_t *)script, strlen(script));
    json_t *fields = json_pack(
        "{ss ss s[{ss}] sb ss ss*}", "imageRef", lp_os_id(side->image), "flavorRef",
        flavor_id(host), "networks", "port", lp_os_id(host->port.object), "config_drive", true,
        "user_data", user_data, "availability_zone", lp_os_side_zone(side, host->server.index));
    if (host->volume.object)
        lp_json_put(fields, "block_device_mapping_v2", disks(side->image, host->volume.object));
    return fields;
}

int lp_os_host_discard(struct lp_os_work *work, struct lp_os_host *host, struct lp_error *err)
{
    struct lp_os_login *login = lp_os_host_login(host);
    const char *id = lp_os_id(host->server.object);
    LP_AUTO(lp_freep) char *explained = lp_os_server_explain(login, id, host->server.object);
    LP_AUTO(lp_freep) char *why = lp_format("%s; %s", err->text, explained);
    if (host->boots > host->server.staging->layout->settings->boot_retries)
        return lp_error_set(err, -EIO, "failed to boot %u time%s: %s", host->boots,
                            host->boots == 1 ? "" : "s", why);
    lp_os_tracker_warn(work->ledger, "server_replaced", "%s failed to boot and was replaced: %s",
                       host->name, why);
    int rc = lp_os_remove(work, login, LP_OS_SERVER, id, err);
    if (rc == 0 && host->volume.object)
        rc = lp_os_await(work, login, LP_OS_VOLUME, lp_os_id(host->volume.object), "available",
                         NULL, err);
    return rc;
}

int lp_os_make_server(struct lp_os_work *work, void *data, struct lp_error *err)
{
    struct lp_os_host *host = data;
    struct lp_os_login *login = lp_os_host_login(host);
    for (;;) {
        host->boots++;
        json_decref(LP_TAKE(host->server.object));
        int rc = lp_os_create(work, login, LP_OS_SERVER, server_fields(host), NULL,
                              &host->server.object, err);
        if (rc < 0)
            return rc;
        LP_AUTO(lp_os_json_freep) json_t *seen = NULL;
        rc = lp_os_await(work, login, LP_OS_SERVER, lp_os_id(host->server.object), "ACTIVE", &seen,
                         err);
        json_object_update(host->server.object, seen);
        if (!lp_os_is_boot_failure(rc))
            return rc;
        rc = lp_os_host_discard(work, host, err);
        if (rc < 0)
            return rc;
    }
}
