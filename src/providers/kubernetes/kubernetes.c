/* The `kubernetes` provider. layout.c has the manifests and preflight.c tries them; this file makes
 * them in a session, follows the pods with one watch, and times each phase as its event arrives,
 * because the cluster's own times are in whole seconds and on several clocks. */
#include <string.h>

#include "base/clock.h"
#include "base/interner.h"
#include "plan/secrets.h"
#include "providers/kubernetes/pod_status.h"
#include "providers/kubernetes/preflight.h"
#include "providers/kubernetes/teardown.h"
#include "providers/kubernetes/tunnel.h"
#include "providers/kubernetes/watch.h"
#include "providers/task_graph.h"

#define NO_RECORD SIZE_MAX
#define CHECK_EVERY_NS (500 * LP_MS)
/* For the watch to bring what an agent's own last words came ahead of. */
#define NEWS_WAIT_NS (300 * LP_MS)
/* Asking after a node may take seconds, in which the agents get no heartbeat. */
#define ASKING_NS (2 * LP_S)
#define ASKING_BUDGET_NS (3 * LP_S)

enum phase {
    SCHEDULED,
    RUNNING,
    READY,
    PHASE_COUNT,
};

struct call {
    uint64_t begun_ns; /* 0 if it was not made. */
    struct lp_kube_call_info info;
    bool failed;
};

struct pod {
    struct state *state;
    enum lp_kube_role role;
    uint32_t index;
    char *subject;
    const char *target; /* A client's server's address, or NULL. */
    struct call claim_call, call;
    uint64_t reached_ns[PHASE_COUNT];
    json_t *object; /* As last seen. */
    bool is_deleted;
    struct lp_kube_pod_patience patience;
};

struct state {
    struct lp_stage *stage;
    const struct lp_kube_settings *settings;
    struct lp_kube_session session;
    struct lp_agent_build build;
    struct lp_kube_layout layout;
    struct lp_redis_setup redis;
    struct lp_kube_watch *watch;
    struct lp_kube_tunnel *tunnel;
    struct pod *pods;         /* By role, then by index. */
    struct lp_interner names; /* Their names, in that order. */
    char *redis_address, *service_address;
    struct lp_work work; /* What is done between the pods of one role and the next. */
    bool is_uploading;
    uint32_t late_events;
    json_t *silent_nodes; /* From a node's name to whether it was, when last asked. */
};

static struct pod *pods_of(const struct state *state, enum lp_kube_role role)
{
    struct pod *first = state->pods;
    for (enum lp_kube_role earlier = 0; earlier < role; earlier++)
        first += lp_kube_layout_count(&state->layout, earlier);
    return first;
}

static void list_pods(struct state *state)
{
    size_t count = 0;
    for (enum lp_kube_role role = 0; role < LP_KUBE_ROLE_COUNT; role++) {
        for (uint32_t i = 0; i < lp_kube_layout_count(&state->layout, role); i++) {
            struct pod *pod = LP_APPEND(state->pods, count);
            *pod = (struct pod){state, role, i, .subject = lp_kube_layout_subject(role, i)};
            LP_AUTO(lp_freep) char *name = lp_format("%s-%s", state->session.prefix, pod->subject);
            lp_interner_add(&state->names, lp_slice_of(name));
        }
    }
}

/* A pod reaches other pods as they reach it; anyone else has only the API server. */
static bool forwards_port(const struct state *state)
{
    return lp_kube_config_of(state->session.cluster)->context != NULL;
}

static int check(struct lp_stage *stage, FILE *description, struct lp_error *err)
{
    struct state *state = stage->state = lp_alloc(sizeof *state);
    const struct lp_kube_settings *settings = state->settings = stage->settings;
    state->stage = stage;
    state->silent_nodes = json_object();
    stage->keep = settings->keep;
    struct lp_tracker *tracker = &state->session.tracker;
    lp_tracker_init(tracker, stage->run_id);
    tracker->warnings = stage->warnings;
    tracker->retry.retries = settings->retries;
    tracker->retry.timeout_ns = settings->ready_timeout_ns;
    state->session.labels = settings->labels;
    state->session.image = settings->image;
    state->layout =
        (struct lp_kube_layout){settings, &stage->needs, &state->session, .build = &state->build};

    /* An image of the user's own may hold longpole. */
    const bool names_image =
        lp_node_get(stage->fleet->node, "image") || lp_node_get(settings->client_map, "image");
    int rc = lp_agent_build_read(stage->fleet, settings->agent_build, &state->build, err);
    if (rc < 0 && (!names_image || settings->agent_build))
        return rc;
    const struct lp_kube_source source = {settings->kubeconfig, settings->context};
    return lp_kube_session_open(&state->session, &source, settings->namespace, err)
               ?: lp_kube_preflight(&state->layout, forwards_port(state), description,
                                    stage->warnings, err);
}

/* Following the pods. */

static void note_event(struct state *state, const struct lp_kube_event *event)
{
    const uint32_t number = lp_interner_find(
        &state->names, lp_slice_of(lp_json_text_at(event->object, "metadata.name") ?: ""));
    if (number == LP_NO_NAME || state->pods[number].is_deleted)
        return;
    struct pod *pod = &state->pods[number];
    json_decref(pod->object);
    pod->object = json_incref((json_t *)event->object);
    pod->is_deleted = event->change == LP_KUBE_DELETED;
    const bool is_ready = lp_kube_has_condition(pod->object, "Ready");
    const bool reached[PHASE_COUNT] = {is_ready ||
                                           lp_kube_has_condition(pod->object, "PodScheduled"),
                                       is_ready || lp_kube_pod_is_running(pod->object),
                                       is_ready && lp_json_text_at(pod->object, "status.podIP")};
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++) {
        if (reached[phase] && !pod->reached_ns[phase]) {
            pod->reached_ns[phase] = event->at_ns;
            state->late_events += event->is_late;
        }
    }
}

/* Takes in all that has come, having waited until `deadline_ns` for the first of it. */
static int read_events(struct state *state, uint64_t deadline_ns, struct lp_error *err)
{
    struct lp_kube_event event;
    int rc = 0;
    for (; (rc = lp_kube_watch_next(state->watch, deadline_ns, &event, err)) > 0; deadline_ns = 0)
        note_event(state, &event);
    return rc;
}

static const char *node_of(const struct pod *pod)
{
    return lp_json_text_at(pod->object, "spec.nodeName");
}

static char *ending_of(const struct pod *pod)
{
    return lp_kube_pod_ending(pod->object) ?: lp_strdup(pod->is_deleted ? "was deleted" : NULL);
}

static int fail_for(const struct pod *pod, const char *what, struct lp_error *err)
{
    return lp_error_set(err, -EIO, "the pod %s%s%s %s", pod->subject,
                        node_of(pod) ? " on node " : "", node_of(pod) ?: "", what);
}

static int check_none_ended(const struct pod *first, const struct pod *end, struct lp_error *err)
{
    for (const struct pod *pod = first; pod < end; pod++) {
        LP_AUTO(lp_freep) char *ending = ending_of(pod);
        if (ending)
            return fail_for(pod, ending, err);
    }
    return 0;
}

/* One pod speaks for those that have not started: the first that complains, or else the first. */
static int check_waiting(struct state *state, struct pod *first, const struct pod *end,
                         bool gives_up, struct lp_error *err)
{
    struct pod *chosen = NULL;
    uint32_t waiting = 0;
    for (struct pod *pod = first; pod < end; pod++) {
        if (pod->reached_ns[READY])
            continue;
        waiting++;
        if (!chosen ||
            (!lp_kube_pod_complains(chosen->object) && lp_kube_pod_complains(pod->object)))
            chosen = pod;
    }
    struct lp_error why;
    if (!chosen || lp_kube_pod_check_start(state->session.cluster, chosen->object,
                                           state->settings->schedule_timeout_ns, gives_up,
                                           &chosen->patience, &why) == 0)
        return 0;
    LP_AUTO(lp_freep)
    char *others = waiting > 1 ? lp_format(" (and %u more have not started)", waiting - 1) : NULL;
    LP_AUTO(lp_freep) char *what = lp_format("%s%s", why.text, others ?: "");
    return fail_for(chosen, what, err);
}

static int await_pods(struct state *state, struct pod *first, uint32_t count, const char *title,
                      struct lp_error *err)
{
    const uint64_t deadline_ns = lp_now_ns() + state->settings->ready_timeout_ns;
    uint32_t ready = 0; /* From the first on. */
    for (uint64_t check_ns = lp_now_ns() + CHECK_EVERY_NS;;) {
        while (ready < count && first[ready].reached_ns[READY])
            ready++;
        int rc = ready < count ? read_events(state, check_ns, err) : 0;
        if (rc < 0 || ready == count)
            return rc;
        if (lp_now_ns() < check_ns)
            continue;
        check_ns = lp_now_ns() + CHECK_EVERY_NS;
        if (ready > 0)
            lp_stage_show(state->stage, title, ready, count);
        rc = check_none_ended(state->pods, first + count, err)
                 ?: check_waiting(state, first, first + count, lp_now_ns() >= deadline_ns, err);
        if (rc < 0)
            return rc;
    }
}

/* Staging records. */

static size_t record(const struct pod *pod, const char *operation, uint64_t start_ns,
                     uint64_t finish_ns, size_t before)
{
    struct state *state = pod->state;
    struct lp_staging_timer *timer = &state->stage->timer;
    LP_AUTO(lp_freep) char *id = lp_format("%s.%s", pod->subject, operation);
    const uint64_t scale =
        strncmp(operation, "claim", 5) == 0 ? pod->index + 1 : (uint64_t)(pod - state->pods) + 1;
    const size_t index =
        lp_staging_timer_add(timer, id, operation, scale, start_ns, finish_ns ?: lp_now_ns());
    timer->staging.records[index].failed = finish_ns == 0;
    if (before != NO_RECORD)
        lp_staging_timer_depend(timer, index, before);
    return index;
}

/* Time lost to 429 has a record of its own. */
static size_t record_call(const struct pod *pod, const char *kind, const struct call *call,
                          size_t before)
{
    LP_AUTO(lp_freep) char *throttled = lp_format("%s_throttled", kind);
    LP_AUTO(lp_freep) char *create = lp_format("%s_create", kind);
    const uint64_t sent_ns = call->info.sent_ns ?: call->begun_ns;
    if (call->info.throttled.count > 0)
        before = record(pod, throttled, call->begun_ns, sent_ns, before);
    return record(pod, create, sent_ns, call->failed ? 0 : call->info.answered_ns, before);
}

/* Gives its last record. */
static size_t record_pod(const struct pod *pod, size_t before)
{
    static const char *const operations[PHASE_COUNT] = {"pod_schedule", "pod_start", "pod_ready"};
    if (pod->claim_call.begun_ns)
        before = record_call(pod, "claim", &pod->claim_call, before);
    if (pod->call.begun_ns)
        before = record_call(pod, "pod", &pod->call, before);
    uint64_t since_ns = pod->call.failed ? 0 : pod->call.info.answered_ns;
    /* A client has no probe, so it is ready as soon as it runs. */
    for (enum phase phase = 0;
         since_ns && phase < (pod->role == LP_KUBE_CLIENT ? READY : PHASE_COUNT); phase++) {
        before = record(pod, operations[phase], since_ns, pod->reached_ns[phase], before);
        since_ns = pod->reached_ns[phase] ? LP_MAX(pod->reached_ns[phase], since_ns) : 0;
    }
    return before;
}

/* What is done next follows the pod that was ready last. */
static void record_pods(struct state *state, const struct pod *first, uint32_t count)
{
    const size_t before = state->work.after[0];
    for (const struct pod *pod = first; pod < first + count; pod++) {
        const size_t last = record_pod(pod, before);
        const struct lp_staging_record *records = state->stage->timer.staging.records;
        if (records[last].finish_s > records[state->work.after[0]].finish_s)
            state->work.after[0] = last;
    }
}

/* Making things. */

/* Takes the object. */
static int create(struct state *state, const char *plural, json_t *object, struct call *call,
                  json_t **out, struct lp_error *err)
{
    json_auto_t *wanted = object;
    LP_AUTO(lp_freep) char *collection = lp_kube_session_collection(&state->session, plural);
    call->begun_ns = lp_now_ns();
    int rc = lp_kube_session_create(&state->session, collection, wanted, &call->info, out, err);
    call->failed = rc < 0;
    return rc;
}

static int create_pod(struct lp_work *work, void *data, struct lp_error *err)
{
    (void)work;
    struct pod *pod = data;
    struct state *state = pod->state;
    /* A claim may bind only once its pod exists, so it is not waited for. */
    int rc =
        pod->role == LP_KUBE_CLIENT && state->stage->needs.storage
            ? create(state, "persistentvolumeclaims",
                     lp_kube_layout_claim(&state->layout, pod->index), &pod->claim_call, NULL, err)
            : 0;
    return rc
               ?: create(state, "pods",
                         lp_kube_layout_pod(&state->layout, pod->role, pod->index, pod->target),
                         &pod->call, NULL, err);
}

static int start_pods(struct state *state, enum lp_kube_role role, const char *title,
                      struct lp_error *err)
{
    struct pod *first = pods_of(state, role);
    const uint32_t count = lp_kube_layout_count(&state->layout, role);
    if (count == 0)
        return 0;
    lp_stage_show(state->stage, title, 0, count);
    LP_AUTO(lp_staging_graph_done)
    struct lp_staging_graph graph = {&state->session.tracker,
                                     .concurrency = state->settings->concurrency};
    for (struct pod *pod = first; pod < first + count; pod++)
        lp_staging_graph_add(&graph, create_pod, pod, lp_strdup(pod->subject));
    int rc = lp_staging_graph_run(&graph, NULL, err) ?: await_pods(state, first, count, title, err);
    record_pods(state, first, count);
    return rc;
}

static int create_alone(struct state *state, const char *operation, const char *plural,
                        json_t *object, json_t **out, struct lp_error *err)
{
    lp_work_begin(&state->work, "%s", operation);
    return lp_work_end_call(&state->work,
                            create(state, plural, object, &(struct call){0}, out, err));
}

static int watch_pods(struct state *state, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *pods = lp_kube_session_collection(&state->session, "pods");
    LP_AUTO(lp_freep) char *labels = lp_format(LP_KUBE_RUN_LABEL "=%s", state->stage->run_id);
    return lp_kube_watch_open(state->session.cluster, pods,
                              (struct lp_kube_selector){.labels = labels}, &state->watch, err);
}

static int reach_redis(struct state *state, struct lp_error *err)
{
    struct lp_kube_session *session = &state->session;
    LP_AUTO(lp_freep)
    char *url = lp_redis_setup_url(&state->redis, state->redis_address, LP_KUBE_REDIS_PORT);
    if (!forwards_port(state)) {
        state->stage->redis_url = LP_TAKE(url);
        return 0;
    }
    state->stage->redis_url = lp_format("%s?socket=@%s", url, session->prefix);
    LP_AUTO(lp_freep) char *pods = lp_kube_session_collection(session, "pods");
    LP_AUTO(lp_freep) char *path = lp_format("%s/%s", pods, lp_interner_text(&state->names, 0));
    return lp_kube_tunnel_open(session->cluster, &session->background, path, LP_KUBE_REDIS_PORT,
                               session->prefix, &state->tunnel, err);
}

/* Once things have been made, no failure is bad input. */
static int as_fault(int rc)
{
    return rc == -EINVAL ? -EIO : rc;
}

static int stage_redis(struct lp_stage *stage, struct lp_error *err)
{
    struct state *state = stage->state;
    struct lp_kube_session *session = &state->session;
    session->tracker.journal = stage->journal;
    session->tracker.timer = &stage->timer;
    state->work = (struct lp_work){.tracker = &session->tracker, .subject = "fleet", .scale = 1};
    list_pods(state);
    const uint64_t deadline_ns =
        state->settings->deadline_ns ?: LP_MAX(LP_KUBE_DEADLINE_NS, 4 * stage->fleet->timeout_ns);
    int rc = lp_redis_setup_init(&state->redis, false, err);
    if (rc < 0)
        return rc;
    lp_secrets_remember(state->redis.agent_password);
    rc = lp_kube_session_begin(session, &state->work, stage->keep ? 0 : deadline_ns, err)
             ?: watch_pods(state, err)
             ?: create_alone(state, "secret_create", "secrets", lp_kube_layout_secret(&state->layout, &state->redis), NULL, err)
             ?: start_pods(state, LP_KUBE_REDIS, "starting Redis", err);
    if (rc < 0)
        return as_fault(rc);
    state->layout.redis_address = state->redis_address =
        lp_strdup(lp_json_text_at(state->pods->object, "status.podIP") ?: "");
    stage->blob_path = lp_strdup(state->build.path);
    stage->redis_timeout_ns = 30 * LP_S;
    state->is_uploading = true;
    lp_work_begin(&state->work, "agent_upload");
    return reach_redis(state, err);
}

/* Made once the servers are ready, so that nodes learn of all its endpoints at once. */
static int make_service(struct state *state, struct lp_error *err)
{
    json_auto_t *service = NULL;
    int rc = create_alone(state, "service_create", "services",
                          lp_kube_layout_service(&state->layout), &service, err);
    state->service_address = lp_strdup(lp_json_text_at(service, "spec.clusterIP"));
    return rc;
}

static int stage_hosts(struct lp_stage *stage, struct lp_error *err)
{
    struct state *state = stage->state;
    state->is_uploading = false;
    lp_work_end_call(&state->work, 0);
    const uint32_t server_count = lp_kube_layout_count(&state->layout, LP_KUBE_SERVER);
    int rc = start_pods(state, LP_KUBE_SERVER, "starting the servers", err);
    if (rc == 0 && server_count > 0 && state->settings->servers.service)
        rc = make_service(state, err);
    if (rc < 0)
        return as_fault(rc);
    /* The servers' objects are replaced as events come. */
    json_auto_t *addresses = json_array();
    struct pod *clients = pods_of(state, LP_KUBE_CLIENT);
    for (uint32_t i = 0; server_count > 0 && i < stage->needs.agents; i++) {
        json_t *address =
            lp_json_at(pods_of(state, LP_KUBE_SERVER)[i % server_count].object, "status.podIP");
        json_array_append(addresses, address);
        clients[i].target = state->service_address ?: json_string_value(address);
    }
    rc = start_pods(state, LP_KUBE_CLIENT, "starting the clients", err);
    for (struct pod *client = clients; rc == 0 && client < clients + stage->needs.agents;
         client++) {
        const char *target = LP_TAKE(client->target);
        *LP_APPEND(stage->hosts, stage->host_count) =
            (struct lp_stage_host){lp_strdup(client->subject), lp_strdup(node_of(client)),
                                   target ? lp_kube_layout_server_url(target) : NULL};
    }
    if (state->late_events > 0)
        lp_warnings_add(stage->warnings, "staging_late",
                        "the watch broke, so %u of the pods' phases are timed too long",
                        state->late_events);
    stage->join_timeout_ns = 60 * LP_S;
    return as_fault(rc);
}

/* Faults. */

static bool is_cut_off(struct state *state, const struct pod *pod, uint64_t asks_until_ns)
{
    const char *node = node_of(pod);
    if (!node)
        return false;
    if (!json_object_get(state->silent_nodes, node) && lp_now_ns() < asks_until_ns)
        lp_json_put(state->silent_nodes, node,
                    json_boolean(lp_kube_pod_node_is_silent(state->session.cluster,
                                                            &state->session.background, pod->object,
                                                            ASKING_NS)));
    return json_is_true(json_object_get(state->silent_nodes, node));
}

static int check_nodes(struct state *state, const struct pod *first, const struct pod *end,
                       struct lp_error *err)
{
    const uint64_t until_ns = lp_now_ns() + ASKING_BUDGET_NS;
    for (const struct pod *pod = first; pod < end; pod++)
        /* A busy node may miss one question, and this answer ends the run. */
        if (is_cut_off(state, pod, until_ns) &&
            lp_kube_pod_node_is_silent(state->session.cluster, &state->session.background,
                                       pod->object, 3 * ASKING_NS))
            return fail_for(pod, "is lost: the API server cannot reach that node", err);
    return 0;
}

static int check_hosts(struct lp_stage *stage, enum lp_stage_moment moment, struct lp_error *err)
{
    struct state *state = stage->state;
    struct lp_error unused; /* Without the watch, what was last seen stands. */
    read_events(state, 0, &unused);
    const struct pod *end =
        pods_of(state, moment == LP_STAGE_JOINING ? LP_KUBE_ROLE_COUNT : LP_KUBE_CLIENT);
    int rc = check_none_ended(state->pods, end, err);
    if (rc == 0 && moment == LP_STAGE_FAULT && state->tunnel &&
        !lp_kube_answers(state->session.cluster, &state->session.background, ASKING_NS))
        return lp_error_set(err, -EIO,
                            "the API server at %s does not answer, and Redis is reached through it",
                            lp_kube_config_of(state->session.cluster)->server);
    if (rc == 0 && moment >= LP_STAGE_ERRORS)
        rc = check_nodes(state, state->pods, end, err);
    json_object_clear(state->silent_nodes);
    LP_AUTO(lp_freep) char *failure = state->tunnel ? lp_kube_tunnel_failure(state->tunnel) : NULL;
    if (rc == 0 && moment == LP_STAGE_FAULT && failure)
        return lp_error_set(err, -EIO, "the port-forward to Redis failed: %s", failure);
    return rc;
}

static char *explain(struct lp_stage *stage, size_t index)
{
    struct state *state = stage->state;
    const struct pod *pod = &pods_of(state, LP_KUBE_CLIENT)[index];
    struct lp_error unused;
    read_events(state, 0, &unused);
    LP_AUTO(lp_freep) char *ending = ending_of(pod);
    if (!ending && read_events(state, lp_now_ns() + NEWS_WAIT_NS, &unused) == 0)
        ending = ending_of(pod);
    const char *node = node_of(pod) ?: "?";
    if (ending)
        return lp_format("its pod on node %s %s", node, ending);
    if (is_cut_off(state, pod, LP_NEVER))
        return lp_format("its node, %s, is lost: the API server cannot reach it", node);
    return lp_format("its pod on node %s is still running", node);
}

static int tear_down(struct lp_stage *stage, struct lp_error *err)
{
    struct state *state = stage->state;
    if (state->is_uploading)
        lp_work_end_call(&state->work, -EIO);
    lp_kube_watch_close(LP_TAKE(state->watch));
    int rc = lp_kube_tear_down(state->session.cluster, &state->session.tracker,
                               state->settings->concurrency, stage->progress, err);
    lp_kube_session_warn_of_throttling(&state->session);
    return rc;
}

static void release(struct lp_stage *stage)
{
    struct state *state = LP_TAKE(stage->state);
    if (!state)
        return;
    state->session.background.cancelled = true;
    lp_kube_tunnel_close(state->tunnel);
    lp_kube_watch_close(state->watch);
    for (uint32_t i = 0; i < state->names.count; i++) {
        free(state->pods[i].subject);
        json_decref(state->pods[i].object);
    }
    free(state->pods);
    lp_interner_done(&state->names);
    lp_work_done(&state->work);
    lp_kube_session_close(&state->session);
    lp_redis_setup_done(&state->redis);
    lp_agent_build_done(&state->build);
    json_decref(state->silent_nodes);
    free(state->redis_address);
    free(state->service_address);
    free(state);
}

const struct lp_provider lp_provider_kubernetes = {
    .schema = &lp_kube_schema,
    .stages_servers = true,
    .check = check,
    .stage_redis = stage_redis,
    .stage_hosts = stage_hosts,
    .check_hosts = check_hosts,
    .explain = explain,
    .tear_down = tear_down,
    .release = release,
    .clean_up = lp_kube_clean_up,
};
