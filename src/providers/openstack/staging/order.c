/* Which task needs which. Tasks start in the order that they are added, so the Redis host's come
 * first: everything else can be made while it boots. */
#include "providers/openstack/staging/staging.h"

/* Gives the part a task that follows those listed. Takes `subject`. */
#define ADD(part, run, data, subject, ...)                                                         \
    ((part)->task = add((part)->staging, (run), (data), (subject), (const size_t[]){__VA_ARGS__},  \
                        sizeof((const size_t[]){__VA_ARGS__}) / sizeof(size_t)))

static size_t add(struct lp_os_staging *staging, lp_os_task_run *run, void *data, char *subject,
                  const size_t *before, size_t count)
{
    size_t task = lp_os_graph_add(&staging->graph, run, data, subject);
    for (size_t i = 0; i < count; i++)
        lp_os_graph_after(&staging->graph, task, before[i]);
    return task;
}

/* "server-router-2" */
static char *name(const struct lp_os_part *part, const char *what)
{
    return lp_format("%s-%s-%u", part->half->side->role, what, part->index + 1);
}

static void add_flavor(struct lp_os_part *part, const struct lp_os_flavor *flavor, const char *role)
{
    if (flavor->id)
        return;
    ADD(part, lp_os_make_flavor, part, lp_format("%s-flavor", role), LP_OS_NO_TASK);
    for (uint32_t i = 0; i < part->half->side->projects; i++)
        lp_os_graph_after(&part->staging->graph, part->task, part->half->projects[i].project.task);
}

static void add_projects(struct lp_os_half *half)
{
    const struct lp_os_side *side = half->side;
    for (uint32_t i = 0; i < side->projects; i++) {
        struct lp_os_project *it = &half->projects[i];
        if (side->role_id) {
            ADD(&it->project, lp_os_make_project, it, name(&it->project, "project"), LP_OS_NO_TASK);
            ADD(&it->quotas, lp_os_make_quotas, it, name(&it->project, "project"),
                it->project.task);
            ADD(&it->user, lp_os_make_user, it, name(&it->user, "user"), it->project.task);
        }
        if (lp_os_side_is_filtered(side))
            ADD(&it->group, lp_os_make_group, &it->group, name(&it->group, "group"),
                it->quotas.task);
    }
    add_flavor(&half->flavor, &side->flavor, side->role);
}

static void add_networks(struct lp_os_staging *staging, struct lp_os_half *half)
{
    const struct lp_os_side *side = half->side;
    for (uint32_t i = 0; i < side->networks; i++) {
        size_t quotas = half->projects[lp_os_deal(i, side->networks, side->projects)].quotas.task;
        struct lp_os_part *router = &half->routers[lp_os_deal(i, side->networks, side->routers)];
        struct lp_os_part *link = &half->links[router->index];
        struct lp_os_part *subnet = &half->subnets[i];
        struct lp_os_part *interface = &half->interfaces[i];
        ADD(subnet, lp_os_make_subnet, subnet, name(subnet, "network"), quotas);
        if (router->task == LP_OS_NO_TASK)
            ADD(router, lp_os_make_router, router, name(router, "router"), quotas);
        ADD(interface, lp_os_make_interface, interface, name(subnet, "network"), router->task,
            subnet->task);
        if (half == &staging->servers && staging->layout->linked && link->task == LP_OS_NO_TASK)
            ADD(link, lp_os_make_link, link, name(link, "link"), router->task,
                staging->clients.subnets[0].task);
    }
}

/* The task of the host's subnet, interface or link, where its side has any. */
static size_t task_among(const struct lp_os_host *host, const struct lp_os_part *parts,
                         uint32_t count)
{
    const struct lp_os_part *part = &host->server;
    return count ? parts[lp_os_deal(part->index, part->half->side->hosts, count)].task
                 : LP_OS_NO_TASK;
}

/* A host's port, address and volume outlast a server that has to be replaced. */
static void add_fittings(struct lp_os_staging *staging, struct lp_os_host *host)
{
    const struct lp_os_half *half = host->server.half;
    const struct lp_os_side *side = half->side;
    const struct lp_os_project *project = lp_os_host_project(host);
    ADD(&host->port, lp_os_make_port, host, lp_strdup(host->name),
        task_among(host, half->subnets, side->networks),
        host->is_redis ? staging->redis_group.task : project->group.task);
    if (host->is_redis ? !side->provider : side->floating)
        ADD(&host->floating_ip, lp_os_make_floating_ip, host, lp_strdup(host->name),
            host->port.task, task_among(host, half->interfaces, side->networks));
    if (half == &staging->clients && !host->is_redis && staging->layout->volume_gib > 0)
        ADD(&host->volume, lp_os_make_volume, host, lp_strdup(host->name), project->quotas.task,
            project->user.task);
}

static size_t address_task(const struct lp_os_host *host)
{
    return host->floating_ip.task != LP_OS_NO_TASK ? host->floating_ip.task : host->port.task;
}

/* `peer` is a task that must have ended for the guest to get ready. */
static void add_server(struct lp_os_staging *staging, struct lp_os_host *host, size_t peer)
{
    const struct lp_os_half *half = host->server.half;
    const struct lp_os_project *project = lp_os_host_project(host);
    bool own_flavor = host->is_redis && !staging->layout->shares_flavor;
    ADD(&host->server, lp_os_make_server, host, lp_strdup(host->name), host->port.task,
        host->volume.task, project->user.task,
        own_flavor ? staging->redis_flavor.task : half->flavor.task);
    size_t way_out = task_among(host, half->interfaces, half->side->networks);
    if (host->is_redis) /* It may have to install Redis, and does not wait long for that. */
        lp_os_graph_after(&staging->graph, host->server.task, way_out);
    host->ready_task = add(staging, lp_os_watch_guest, host, lp_strdup(host->name),
                           (const size_t[]){host->server.task, way_out, peer}, 3);
    lp_os_graph_lighten(&staging->graph, host->ready_task);
}

static size_t add_rule(struct lp_os_staging *staging, const struct lp_os_opening *opening,
                       const struct lp_os_part *group, const struct lp_os_host *from)
{
    if (group->task == LP_OS_NO_TASK)
        return LP_OS_NO_TASK;
    struct lp_os_rule *rule = lp_alloc(sizeof(*rule));
    *LP_APPEND(staging->rules, staging->rule_count) = rule;
    *rule =
        (struct lp_os_rule){{staging, group->half, group->index, 0, NULL}, *opening, group, from};
    size_t source = from ? address_task(from) : LP_OS_NO_TASK;
    if (opening->from == LP_OS_FROM_COORDINATOR)
        source = address_task(&staging->redis);
    else if (opening->from == LP_OS_FROM_CLIENT_GATEWAY)
        source = staging->clients.routers[0].task;
    return ADD(&rule->part, lp_os_make_rule, rule, lp_format("rule-%zu", staging->rule_count),
               group->task, source);
}

static const struct lp_os_part *group_for(struct lp_os_staging *staging, enum lp_os_group group,
                                          uint32_t project)
{
    if (group == LP_OS_GROUP_REDIS)
        return &staging->redis_group;
    return &(group == LP_OS_GROUP_SERVERS ? &staging->servers : &staging->clients)
                ->projects[project]
                .group;
}

static void add_rules(struct lp_os_staging *staging, const struct lp_os_opening *opening)
{
    const struct lp_os_layout *layout = staging->layout;
    bool of_servers = opening->group == LP_OS_GROUP_SERVERS;
    if (opening->from != LP_OS_FROM_EACH_SERVER && opening->from != LP_OS_FROM_PAIRED_CLIENTS) {
        for (uint32_t i = 0; i < (of_servers ? layout->servers.projects : 1); i++)
            add_rule(staging, opening, group_for(staging, opening->group, i), NULL);
        return;
    }
    const struct lp_os_half *from =
        opening->from == LP_OS_FROM_EACH_SERVER ? &staging->servers : &staging->clients;
    for (uint32_t i = 0; i < from->side->hosts; i++) {
        uint32_t project = of_servers ? lp_os_side_project_of_host(&layout->servers, i) : 0;
        add_rule(staging, opening, group_for(staging, opening->group, project), &from->hosts[i]);
    }
}

static void add_redis(struct lp_os_staging *staging, const struct lp_os_opening *to_coordinator)
{
    struct lp_os_half *clients = &staging->clients;
    struct lp_os_host *redis = &staging->redis;
    add_projects(clients);
    if (lp_os_side_is_filtered(clients->side))
        ADD(&staging->redis_group, lp_os_make_group, &staging->redis_group,
            lp_strdup("redis-group"), clients->projects[0].quotas.task);
    if (!staging->layout->shares_flavor)
        add_flavor(&staging->redis_flavor, &staging->layout->redis_flavor, "redis");
    add_networks(staging, clients);
    add_fittings(staging, redis);
    add_server(staging, redis, LP_OS_NO_TASK);
    size_t rule = add_rule(staging, to_coordinator, &staging->redis_group, NULL);
    size_t reach = add(staging, lp_os_reach_redis, redis, lp_strdup("redis"),
                       (const size_t[]){redis->ready_task, address_task(redis), rule}, 3);
    lp_os_graph_lighten(&staging->graph, reach);
}

void lp_os_staging_add_groundwork(struct lp_os_staging *staging)
{
    const struct lp_os_layout *layout = staging->layout;
    struct lp_os_openings openings = lp_os_openings_list(layout);
    add_redis(staging, &openings.items[0]);
    if (layout->servers.hosts > 0) {
        add_projects(&staging->servers);
        add_networks(staging, &staging->servers);
    }
    for (uint32_t i = 0; i < layout->clients.hosts; i++) {
        add_fittings(staging, &staging->clients.hosts[i]);
        if (layout->servers.hosts > 0)
            add_fittings(staging, &staging->servers.hosts[i]);
    }
    for (size_t i = 1; i < openings.count; i++)
        add_rules(staging, &openings.items[i]);
}

void lp_os_staging_add_hosts(struct lp_os_staging *staging)
{
    const struct lp_os_layout *layout = staging->layout;
    for (uint32_t i = 0; i < layout->clients.hosts; i++) {
        struct lp_os_host *server = layout->servers.hosts > 0 ? &staging->servers.hosts[i] : NULL;
        if (server)
            add_server(staging, server, LP_OS_NO_TASK);
        add_server(staging, &staging->clients.hosts[i],
                   server ? server->ready_task : LP_OS_NO_TASK);
    }
}
