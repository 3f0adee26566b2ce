/* The `openstack` provider. From the plan's settings (keys.c), layout.c works out what is needed
 * and quotas.c whether it fits; staging.c makes it, and teardown.c removes it. Beneath them,
 * resources.c makes one resource at a time and api.c makes one call. */
#include <string.h>

#include "base/clock.h"
#include "providers/openstack/api.h"
#include "providers/openstack/layout.h"
#include "providers/openstack/quotas.h"
#include "providers/openstack/readiness.h"
#include "providers/openstack/resources.h"
#include "providers/openstack/staging.h"
#include "providers/openstack/teardown.h"
#include "providers/redis_acl.h"

/* Between two looks at the servers, while nothing suggests that one is lost. */
#define LOOK_GAP_NS (10 * LP_S)

struct state {
    const struct lp_os_settings *settings;
    struct lp_tracker *tracker;
    struct lp_os_layout layout;
    struct lp_agent_build build;
    struct lp_redis_setup redis;
    struct lp_os_guests guests;
    struct lp_os_staging staging;
    struct lp_work upload; /* Times the runner's upload of the agent build. */
    uint64_t looked_ns;    /* When the servers were last known to be there. */
};

static void release(struct lp_stage *stage)
{
    struct state *state = LP_TAKE(stage->state);
    if (!state)
        return;
    lp_work_done(&state->upload);
    lp_os_staging_done(&state->staging);
    lp_redis_setup_done(&state->redis);
    lp_os_layout_done(&state->layout);
    lp_os_tracker_freep(&state->tracker);
    lp_agent_build_done(&state->build);
    free(state);
}

static int check(struct lp_stage *stage, FILE *description, struct lp_error *err)
{
    struct state *state = stage->state = lp_alloc(sizeof(*state));
    state->settings = stage->settings;
    stage->keep = state->settings->keep;
    struct lp_tracker *tracker = state->tracker = lp_os_tracker_new(stage->run_id);
    tracker->warnings = stage->warnings;
    tracker->retry.retries = state->settings->retries;
    tracker->retry.timeout_ns = state->settings->ready_timeout_ns;
    int rc = lp_agent_build_read(stage->fleet, state->settings->agent_build, &state->build, err);
    if (rc == 0)
        rc = lp_os_layout_preflight(&state->layout, stage, tracker, err);
    if (rc == 0 && description)
        lp_os_layout_describe(&state->layout, description);
    return rc < 0 ? rc : lp_os_quotas_check(&state->layout, description, err);
}

static int start_tracking(struct lp_stage *stage, struct state *state, struct lp_error *err)
{
    struct lp_tracker *tracker = state->tracker;
    struct lp_os_side *clients = &state->layout.clients;
    struct lp_os_side *servers = &state->layout.servers;
    tracker->journal = stage->journal;
    tracker->timer = &stage->timer;
    lp_os_cloud_record(clients->cloud, clients->key, &stage->timer.staging);
    if (servers->cloud)
        lp_os_cloud_record(servers->cloud, servers->key, &stage->timer.staging);
    int rc = lp_os_tracker_note_cloud(tracker, clients->cloud, &clients->source, err);
    if (rc == 0 && servers->cloud && servers->cloud != clients->cloud)
        rc = lp_os_tracker_note_cloud(tracker, servers->cloud, &servers->source, err);
    return rc;
}

/* Once things have been made, no failure is bad input. */
static int run_graph(struct state *state, const char *title, struct lp_error *err)
{
    int rc = lp_staging_graph_run(&state->staging.graph, title, err);
    return rc == -EINVAL ? -EIO : rc;
}

static int stage_redis(struct lp_stage *stage, struct lp_error *err)
{
    struct state *state = stage->state;
    int rc = start_tracking(stage, state, err);
    if (rc == 0)
        rc = lp_redis_setup_init(&state->redis, true, err);
    if (rc < 0)
        return rc;
    lp_os_redact_add(state->redis.agent_password);
    lp_os_redact_add(state->redis.coordinator_password);
    state->guests.build = &state->build;
    state->guests.layout = &state->layout;
    state->guests.redis = &state->redis;
    state->guests.run_id = stage->run_id;
    state->guests.allowed_hosts = stage->needs.hosts;
    state->guests.body_bytes = stage->needs.body_bytes;

    struct lp_os_staging *staging = &state->staging;
    lp_os_staging_init(staging, &state->guests);
    staging->graph = (struct lp_staging_graph){.tracker = state->tracker,
                                               .concurrency = state->settings->concurrency,
                                               .progress = stage->progress};
    lp_os_staging_add_infrastructure(staging);
    rc = run_graph(state, "staging the networks and the Redis host", err);
    if (rc < 0)
        return rc;
    stage->redis_url = lp_redis_setup_url(
        &state->redis, lp_os_host_outside_address(&staging->redis), LP_OS_REDIS_TLS_PORT);
    stage->blob_path = lp_strdup(state->build.path);
    stage->redis_timeout_ns = 60 * LP_S;
    state->upload = lp_staging_graph_follow(&staging->graph, "redis");
    lp_work_begin(&state->upload, "agent_upload");
    return 0;
}

/* Only an admin is told a host's name, and only of a server seen with an admin's token. To others
 * Nova gives a hash that is the same for a project's servers on one host. */
static json_t *host_names(const struct state *state)
{
    struct lp_os_cloud *cloud = state->layout.clients.cloud;
    json_auto_t *servers = NULL;
    struct lp_error ignored;
    if (cloud->is_admin)
        lp_os_kind_list(LP_OS_SERVER, cloud->login, state->tracker->run_id, NULL, &servers,
                        &ignored);
    json_t *names = json_object();
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *server = json_array_get(servers, i);
        json_object_set(names, lp_os_id(server), lp_json_at(server, "OS-EXT-SRV-ATTR:host"));
    }
    return names;
}

static char *host_of(const json_t *names, const json_t *server)
{
    const char *name = json_string_value(json_object_get(names, lp_os_id(server)));
    const char *hash = lp_json_text_at(server, "hostId");
    if (name)
        return lp_strdup(name);
    return hash && *hash ? lp_format("host-%.8s", hash) : NULL;
}

static int stage_hosts(struct lp_stage *stage, struct lp_error *err)
{
    struct state *state = stage->state;
    struct lp_os_staging *staging = &state->staging;
    lp_work_end_call(&state->upload, 0);
    lp_os_staging_add_hosts(staging);
    int rc = run_graph(state,
                       state->layout.servers.hosts ? "booting the clients and the servers"
                                                   : "booting the clients",
                       err);
    if (rc < 0)
        return rc;
    state->looked_ns = lp_now_ns();
    json_auto_t *names = host_names(state);
    for (uint32_t i = 0; i < state->layout.clients.hosts; i++) {
        const struct lp_os_host *client = &staging->clients.hosts[i];
        struct lp_stage_host *host = LP_APPEND(stage->hosts, stage->host_count);
        host->agent = lp_strdup(client->name);
        host->host = host_of(names, client->server.object);
        if (state->layout.servers.hosts > 0)
            host->server =
                lp_format("http://%s:%d/", lp_os_host_outside_address(&staging->servers.hosts[i]),
                          LP_OS_HTTP_PORT);
    }
    stage->join_timeout_ns = staging->clients.console == LP_OS_CONSOLE_USELESS ||
                                     staging->servers.console == LP_OS_CONSOLE_USELESS
                                 ? state->settings->ready_timeout_ns
                                 : 120 * LP_S;
    return 0;
}

/* A step in which no request failed had its servers, so the next one does not wait for Nova. */
static int check_hosts(struct lp_stage *stage, enum lp_stage_moment moment, struct lp_error *err)
{
    struct state *state = stage->state;
    bool is_routine = moment == LP_STAGE_JOINING || moment == LP_STAGE_IDLE;
    if (moment == LP_STAGE_STEP || (is_routine && lp_now_ns() - state->looked_ns < LOOK_GAP_NS))
        return 0;
    /* Until the hosts are staged, a server that fails is replaced or reported there. */
    int rc = lp_os_hosts_check(&state->staging, stage->host_count > 0, err);
    state->looked_ns = lp_now_ns();
    return rc;
}

static char *explain(struct lp_stage *stage, size_t index)
{
    const struct lp_os_host *host = &((struct state *)stage->state)->staging.clients.hosts[index];
    struct lp_os_login *login = lp_os_host_login(host);
    const char *id = lp_os_id(host->server.object);
    json_auto_t *server = NULL;
    struct lp_error err;
    int rc = lp_os_show(login, LP_OS_SERVER, id, &server, &err);
    if (rc < 0)
        return rc == -ENOENT ? lp_strdup("its server has been deleted") : NULL;
    LP_AUTO(lp_freep) char *rest = lp_os_server_explain(login, id, server);
    return lp_format("its server is %s; %s", lp_json_text_at(server, "status") ?: "there", rest);
}

static int tear_down(struct lp_stage *stage, struct lp_error *err)
{
    struct state *state = stage->state;
    if (!state->staging.layout)
        return 0;
    if (state->upload.begun_ns && !state->upload.call_ns)
        lp_work_end_call(&state->upload, -EIO);
    struct lp_os_teardown how = {.concurrency = state->settings->concurrency,
                                 .progress = stage->progress};
    return lp_os_tear_down(state->tracker, &how, err);
}

static bool can_search(const struct lp_cleanup *cleanup)
{
    return cleanup->cloud || getenv("OS_CLOUD") || getenv("OS_AUTH_URL");
}

const struct lp_provider lp_provider_openstack = {
    .schema = &lp_os_schema,
    .stages_servers = true,
    .carries_multicast = true,
    .check = check,
    .stage_redis = stage_redis,
    .stage_hosts = stage_hosts,
    .check_hosts = check_hosts,
    .explain = explain,
    .tear_down = tear_down,
    .release = release,
    .clean_up = lp_os_clean_up,
    .can_search = can_search,
};
