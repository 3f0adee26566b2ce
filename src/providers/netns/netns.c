/* The `netns` provider: a small routed network on this machine. Every client and every server is a
 * namespace with one link, to a router that is another. Nothing joins them to this machine's own
 * network.
 *
 *     client-N  10.1.x.x/30 ──  router  ── 10.2.x.x/30  server-N
 *                           Redis, 10.0.0.1
 *
 * Redis runs on the router, so all that the router forwards is load. The coordinator reaches it
 * by a Unix socket. Not every kernel can route multicast, so for that the clients have a second
 * link, to a bridge on the router. */
#include <fcntl.h>
#include <stdlib.h>

#include "base/cpus.h"
#include "providers/local/machine.h"
#include "providers/local/teardown.h"
#include "providers/netns/namespace.h"
#include "providers/redis_acl.h"

#define REDIS_HOST "10.0.0.1"
#define REDIS_SOCKET "redis.sock"

enum {
    REDIS_ADDRESS = 0x0a000001,
    REDIS_PORT = 6379,
    PAIRS_MAX = 1 << 14, /* The /30 networks in a /16. */
    BRIDGE_NETWORK = 0x0a030000,
    BRIDGE_PORTS_MAX = 1023, /* The kernel's. */
};

enum side {
    CLIENTS,
    SERVERS,
};

struct netns {
    struct lp_machine machine;
    struct lp_namespace router;
    size_t router_record;
    int folder_fd;
};

struct host {
    char name[16];
    char address[16];
    struct lp_veth veth;
    struct lp_namespace space;
    size_t record; /* The last of its making. */
};

static struct netns *netns_of(const struct lp_stage *stage)
{
    return LP_CONTAINER(stage->state, struct netns, machine);
}

static void host_init(struct host *host, enum side side, uint32_t index)
{
    *host = (struct host){.space = LP_NAMESPACE_NONE};
    snprintf(host->name, sizeof host->name, "%s-%u", side == CLIENTS ? "client" : "server",
             index % PAIRS_MAX + 1);
    host->veth = (struct lp_veth){.port = host->name,
                                  .port_index = 2 * index + side + 1,
                                  .network = 0x0a010000U + (side << 16) + 4 * index};
    uint32_t address = lp_veth_host_address(&host->veth);
    snprintf(host->address, sizeof host->address, "10.%hhu.%hhu.%hhu", (uint8_t)(address >> 16),
             (uint8_t)(address >> 8), (uint8_t)address);
}

/* Its process, if it has one, goes on holding the namespace. */
static void host_done(struct host *host)
{
    lp_namespace_close(&host->space);
}

static struct lp_machine_place place_in(const struct lp_namespace *space)
{
    return space->user_fd < 0 ? (struct lp_machine_place){{space->net_fd}, 1}
                              : (struct lp_machine_place){{space->user_fd, space->net_fd}, 2};
}

/* Only trying tells: containers, sysctls and security modules each have their own way to refuse. */
static int try_kernel(const struct lp_needs *needs, struct lp_error *err)
{
    LP_AUTO(lp_namespace_close) struct lp_namespace router = LP_NAMESPACE_NONE;
    LP_AUTO(host_done) struct host host;
    host_init(&host, CLIENTS, 0);
    int rc = lp_namespace_open(NULL, &router, err);
    if (rc == 0)
        rc = lp_namespace_open(&router, &host.space, err);
    if (rc == 0)
        rc = lp_netlink_connect(&router, &host.space, &host.veth, err);
    if (rc < 0)
        return lp_error_wrap(err, -EPERM,
                             "the netns provider needs veth devices, and either root or a kernel "
                             "that lets users make namespaces");
    if (lp_needs_multicast(needs) && lp_netlink_add_bridge(&router, err) < 0)
        return lp_error_wrap(err, -EPERM, "the netns provider needs a bridge for multicast");
    return 0;
}

static void describe(const struct lp_stage *stage, FILE *out)
{
    uint32_t count = stage->needs.agents;
    const char *plural = count == 1 ? "" : "s";
    fputs("make a router in a network namespace of its own, with a private Redis on it\n", out);
    fprintf(out, "make %u client%s in 10.1.0.0/16, each a namespace with an agent\n", count,
            plural);
    if (stage->needs.servers)
        fprintf(out, "make %u server%s in 10.2.0.0/16, each a namespace with an HTTP target\n",
                count, plural);
    if (lp_needs_multicast(&stage->needs))
        fputs("join the clients to a bridge on the router, in 10.3.0.0/16, for multicast\n", out);
    lp_machine_describe_storage(stage, out);
    fputs("remove them all; this machine's own devices, routes and firewall are not touched\n",
          out);
}

static int check(struct lp_stage *stage, FILE *description, struct lp_error *err)
{
    const struct lp_needs *needs = &stage->needs;
    if (needs->agents > PAIRS_MAX)
        return lp_node_invalid(lp_fleet_location(stage->fleet, "agents"), err,
                               "agents: the netns provider has addresses for %d", PAIRS_MAX);
    if (lp_needs_multicast(needs) && needs->agents > BRIDGE_PORTS_MAX)
        return lp_node_invalid(lp_fleet_location(stage->fleet, "agents"), err,
                               "agents: the netns provider's bridge for multicast has %d ports",
                               BRIDGE_PORTS_MAX);
    if (needs->allow && needs->allow[0])
        return lp_node_invalid(
            lp_fleet_location(stage->fleet, "provider"), err,
            "provider: netns clients reach only their own servers, not %s; leave "
            "out the job's url, or use the local provider",
            needs->allow[0]);
    int rc = lp_machine_check(stage, needs->agents * (needs->servers ? 2 : 1), err);
    if (rc == 0)
        rc = try_kernel(needs, err);
    if (rc == 0 && description)
        describe(stage, description);
    return rc;
}

static int make_router(struct lp_stage *stage, struct netns *netns, struct lp_error *err)
{
    netns->router_record =
        lp_staging_timer_begin(&stage->timer, "router.create", "router_create", 0);
    int rc = lp_namespace_open(NULL, &netns->router, err);
    if (rc == 0)
        rc = lp_netlink_prepare_router(&netns->router, REDIS_ADDRESS, err);
    if (rc == 0 && lp_needs_multicast(&stage->needs)) {
        netns->machine.multicast_interface = LP_BRIDGED_DEVICE;
        rc = lp_netlink_add_bridge(&netns->router, err);
    }
    lp_staging_timer_finish(&stage->timer, netns->router_record, rc < 0);
    return rc < 0 ? lp_error_wrap(err, rc, "the router") : 0;
}

static int stage_redis(struct lp_stage *stage, struct lp_error *err)
{
    struct netns *netns = lp_alloc(sizeof *netns);
    *netns = (struct netns){.router = LP_NAMESPACE_NONE, .folder_fd = -1};
    struct lp_machine *machine = &netns->machine;
    int rc = lp_machine_open(stage, machine, err);
    if (rc == 0)
        rc = make_router(stage, netns, err);
    struct lp_redis_listening listening = {.bind = REDIS_HOST,
                                           .port = REDIS_PORT,
                                           .socket = REDIS_SOCKET,
                                           .agents = stage->needs.agents};
    const struct lp_machine_place place = place_in(&netns->router);
    if (rc == 0)
        rc = lp_private_redis_start(stage, &listening, &place, err);
    if (rc < 0)
        return rc;
    lp_staging_timer_depend(&stage->timer, machine->redis_record, netns->router_record);
    /* A socket's path has room for about 100 bytes, which the folder's may exceed. */
    netns->folder_fd = open(machine->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (netns->folder_fd < 0)
        return lp_error_errno(err, errno, "open %s", machine->folder);
    stage->redis_url = lp_format("redis://" LP_REDIS_COORDINATOR_USER
                                 ":%s@localhost?socket=/proc/self/fd/%d/" REDIS_SOCKET,
                                 machine->redis.coordinator_password, netns->folder_fd);
    return 0;
}

static void begin_record(struct lp_stage *stage, struct host *host, const char *verb,
                         const char *operation)
{
    LP_AUTO(lp_freep) char *id = lp_format("%s.%s", host->name, verb);
    host->record = lp_staging_timer_begin(&stage->timer, id, operation, 0);
}

static int make_host(struct lp_stage *stage, struct host *host, struct lp_error *err)
{
    const struct netns *netns = netns_of(stage);
    begin_record(stage, host, "create", "namespace_create");
    size_t created = host->record;
    lp_staging_timer_depend(&stage->timer, created, netns->router_record);
    int rc = lp_namespace_open(&netns->router, &host->space, err);
    lp_staging_timer_finish(&stage->timer, created, rc < 0);
    if (rc == 0) {
        begin_record(stage, host, "link", "link_create");
        lp_staging_timer_depend(&stage->timer, host->record, created);
        rc = lp_netlink_connect(&netns->router, &host->space, &host->veth, err);
        lp_staging_timer_finish(&stage->timer, host->record, rc < 0);
    }
    return rc < 0 ? lp_error_wrap(err, rc, "%s", host->name) : 0;
}

static int stage_server(struct lp_stage *stage, uint32_t index, struct lp_error *err)
{
    LP_AUTO(host_done) struct host host;
    host_init(&host, SERVERS, index);
    int rc = make_host(stage, &host, err);
    if (rc < 0)
        return rc;
    LP_AUTO(lp_freep) char *listen = lp_format("%s:" LP_MACHINE_SERVER_PORT, host.address);
    /* The servers share the machine's CPUs with as many clients. */
    LP_AUTO(lp_freep)
    char *shards = lp_format("%u", LP_MAX(lp_cpus_usable() / (2 * stage->needs.agents), 1));
    const struct lp_label body = lp_units_exact_integer(stage->needs.body_bytes, LP_UNIT_BYTES);
    LP_AUTO(lp_node_freep) struct lp_node *arguments = lp_node_new(LP_NODE_LIST, host.name);
    lp_machine_add_arguments(arguments, LP_FIELDS("serve", "--listen", listen, "--shards", shards,
                                                  "--body-size", body.text));
    const struct lp_machine_place place = place_in(&host.space);
    struct lp_machine_process process;
    rc = lp_machine_start(stage, "server", host.name, NULL, arguments, &place, &process, err);
    if (rc < 0)
        return rc;
    lp_staging_timer_depend(&stage->timer, process.record, host.record);
    rc = lp_machine_await(stage, &process, "http://", err);
    lp_staging_timer_finish(&stage->timer, process.record, rc < 0);
    return rc;
}

static int join_bridge(struct lp_stage *stage, struct host *host, uint32_t index,
                       struct lp_error *err)
{
    size_t linked = host->record;
    begin_record(stage, host, "bridge", "link_create");
    lp_staging_timer_depend(&stage->timer, host->record, linked);
    LP_AUTO(lp_freep) char *port = lp_format("multicast-%u", index + 1);
    int rc = lp_netlink_connect_to_bridge(&netns_of(stage)->router, &host->space, port,
                                          BRIDGE_NETWORK + index + 1, err);
    lp_staging_timer_finish(&stage->timer, host->record, rc < 0);
    return rc < 0 ? lp_error_wrap(err, rc, "%s", host->name) : 0;
}

static int stage_client(struct lp_stage *stage, uint32_t index, struct lp_error *err)
{
    struct host server;
    host_init(&server, SERVERS, index);
    LP_AUTO(host_done) struct host host;
    host_init(&host, CLIENTS, index);
    int rc = make_host(stage, &host, err);
    if (rc == 0 && lp_needs_multicast(&stage->needs))
        rc = join_bridge(stage, &host, index, err);
    const struct lp_machine_place place = place_in(&host.space);
    size_t record = 0;
    if (rc == 0)
        rc = lp_machine_start_agent(stage, host.name, stage->needs.servers ? server.address : NULL,
                                    &place, &record, err);
    if (rc == 0)
        lp_staging_timer_depend(&stage->timer, record, host.record);
    return rc;
}

/* Servers first, so that teardown stops the load before its targets. */
static int stage_hosts(struct lp_stage *stage, struct lp_error *err)
{
    uint32_t servers = stage->needs.servers ? stage->needs.agents : 0;
    uint32_t total = servers + stage->needs.agents;
    int rc = 0;
    for (uint32_t i = 0; rc == 0 && i < total; i++) {
        lp_stage_show(stage, "making hosts", i, total);
        rc = i < servers ? stage_server(stage, i, err) : stage_client(stage, i - servers, err);
    }
    return rc;
}

static void release(struct lp_stage *stage)
{
    if (!stage->state)
        return;
    struct netns *netns = netns_of(stage);
    lp_machine_done(&netns->machine);
    lp_namespace_close(&netns->router);
    lp_closep(&netns->folder_fd);
    free(netns);
}

const struct lp_provider lp_provider_netns = {
    .runs_here = true,
    .stages_servers = true,
    .carries_multicast = true,
    .check = check,
    .stage_redis = stage_redis,
    .stage_hosts = stage_hosts,
    .explain = lp_machine_explain,
    .tear_down = lp_machine_tear_down,
    .release = release,
    .clean_up = lp_sweep_clean_up,
};
