#include "providers/openstack/staging/staging.h"

#include "providers/openstack/resources/router.h"

static struct lp_os_part new_part(struct lp_os_staging *staging, struct lp_os_half *half,
                                  uint32_t index)
{
    return (struct lp_os_part){staging, half, index, LP_OS_NO_TASK, NULL};
}

static struct lp_os_part *new_parts(struct lp_os_staging *staging, struct lp_os_half *half,
                                    uint32_t count)
{
    struct lp_os_part *parts = lp_alloc_array(count, sizeof(*parts));
    for (uint32_t i = 0; i < count; i++)
        parts[i] = new_part(staging, half, i);
    return parts;
}

static struct lp_os_host new_host(struct lp_os_part part, char *name)
{
    return (struct lp_os_host){part, part, part, part, LP_OS_NO_TASK, .name = name};
}

static void half_init(struct lp_os_staging *staging, struct lp_os_half *half,
                      const struct lp_os_side *side)
{
    *half = (struct lp_os_half){
        .side = side,
        .projects = lp_alloc_array(side->projects, sizeof(*half->projects)),
        .routers = new_parts(staging, half, side->routers),
        .links = new_parts(staging, half, side->routers),
        .subnets = new_parts(staging, half, side->networks),
        .interfaces = new_parts(staging, half, side->networks),
        .flavor = new_part(staging, half, 0),
        .hosts = lp_alloc_array(side->hosts, sizeof(*half->hosts)),
    };
    for (uint32_t i = 0; i < side->projects; i++) {
        struct lp_os_part part = new_part(staging, half, i);
        half->projects[i] = (struct lp_os_project){part, part, part, part, NULL};
    }
    for (uint32_t i = 0; i < side->hosts; i++)
        half->hosts[i] =
            new_host(new_part(staging, half, i), lp_format("%s-%u", side->role, i + 1));
}

void lp_os_staging_init(struct lp_os_staging *staging, const struct lp_os_guests *guests)
{
    staging->guests = guests;
    staging->layout = guests->layout;
    half_init(staging, &staging->clients, &guests->layout->clients);
    half_init(staging, &staging->servers, &guests->layout->servers);
    staging->redis_group = staging->redis_flavor = new_part(staging, &staging->clients, 0);
    staging->redis = new_host(staging->redis_group, lp_strdup("redis"));
    staging->redis.is_redis = true;
}

static void free_parts(struct lp_os_part *parts, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        json_decref(parts[i].object);
    free(parts);
}

static void host_done(struct lp_os_host *host)
{
    json_decref(host->server.object);
    json_decref(host->port.object);
    json_decref(host->floating_ip.object);
    json_decref(host->volume.object);
    free(host->name);
}

static void half_done(struct lp_os_half *half)
{
    const struct lp_os_side *side = half->side;
    for (uint32_t i = 0; i < side->projects; i++) {
        json_decref(half->projects[i].project.object);
        json_decref(half->projects[i].group.object);
        lp_os_login_free(half->projects[i].login);
    }
    for (uint32_t i = 0; i < side->hosts; i++)
        host_done(&half->hosts[i]);
    free_parts(half->routers, side->routers);
    free_parts(half->links, side->routers);
    free_parts(half->subnets, side->networks);
    free_parts(half->interfaces, side->networks);
    json_decref(half->flavor.object);
    free(half->projects);
    free(half->hosts);
}

void lp_os_staging_done(struct lp_os_staging *staging)
{
    if (!staging->layout)
        return;
    half_done(&staging->clients);
    half_done(&staging->servers);
    host_done(&staging->redis);
    json_decref(staging->redis_group.object);
    json_decref(staging->redis_flavor.object);
    for (size_t i = 0; i < staging->rule_count; i++)
        free_parts(&staging->rules[i]->part, 1);
    free(staging->rules);
    lp_os_graph_done(&staging->graph);
}

const char *lp_os_host_address(const struct lp_os_host *host)
{
    return lp_os_first_address(lp_os_get(host->port.object, "fixed_ips"));
}

const char *lp_os_host_outside_address(const struct lp_os_host *host)
{
    return lp_os_text(host->floating_ip.object, "floating_ip_address") ?: lp_os_host_address(host);
}

struct lp_os_project *lp_os_host_project(const struct lp_os_host *host)
{
    const struct lp_os_half *half = host->server.half;
    return &half->projects[lp_os_side_project_of_host(half->side, host->server.index)];
}

struct lp_os_login *lp_os_host_login(const struct lp_os_host *host)
{
    return lp_os_host_project(host)->login ?: host->server.half->side->cloud->login;
}

const char *lp_os_project_id(const struct lp_os_project *project)
{
    return lp_os_id(project->project.object) ?: project->project.half->side->cloud->project_id;
}
