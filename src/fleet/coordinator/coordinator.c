#include "fleet/coordinator/coordinator.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "fleet/coordinator/aggregator.h"
#include "fleet/coordinator/transport.h"
#include "fleet/seal.h"

/* Up to here agents send a heartbeat twice a second, and each interval at once. */
#define SMALL_FLEET 100
#define POLL_NS (100 * LP_MS)
#define FIRST_ANSWER_NS (5 * LP_S)
#define BLOB_BYTES_MAX ((size_t)256 << 20)
#define BLOB_LIFETIME_MS (24 * 3600 * 1000)
/* A thousand agents may each have their own wording of one thing. */
#define WARNINGS_FORWARDED 12
/* A provider may have to ask its cloud about each, and meanwhile the other agents get no heartbeat.
 */
#define FAULTS_EXPLAINED 5
#define TIMEOUT_CHECK_GAP_NS (100 * LP_MS)
/* Time for the command to reach every agent: a base, and Redis's work for each. */
#define LEAD_NS (150 * LP_MS)
#define LEAD_AN_AGENT_NS (500 * LP_US)

#define BATCH_GAP_NS (20 * LP_MS)
#define SHOWING_GAP_NS (250 * LP_MS)
/* Beyond what requests may take, for an agent that still sends heartbeats but does not end its
 * step. */
#define OVERTIME_NS (30 * LP_S)
/* Redis copies a reply for each reader, so agents fetch a plan in parts, of about this much in all.
 * The least fits the buffer that each connection has anyway. */
#define PARTS_BYTES ((size_t)4 << 20)
#define PART_BYTES_MIN ((size_t)15 << 10)
#define PART_BYTES_MAX ((size_t)256 << 10)
#define HALTING_NS (4 * LP_S)

struct lp_coordinator {
    struct lp_coordinator_config config;
    struct lp_coordinator_transport transport;
    struct lp_registry registry;
    struct lp_seal_key key;
    bool has_blob;
    bool left_agents;    /* Some gave up while this process was paused. */
    char *refusal;       /* The first agent to leave with an error, and the error. */
    uint64_t plan;       /* The number of the current one. */
    char *plan_refusal;  /* The first agent to refuse it and stay, and why. */
    char *other_version; /* What is wrong with the first agent of another protocol. */
    uint64_t invalid_count;
    struct lp_error first_invalid;
    struct lp_interner forwarded; /* The agents' warnings that have been passed on. */
    uint32_t explained;           /* Faults that the provider was asked about. */
    uint64_t checked_ns;

    /* Of the current step. */
    struct lp_aggregator *aggregator; /* NULL between steps. */
    uint64_t step;
    uint32_t agents;
    uint32_t *stages_ready; /* By the agent's index. */
};

static void forward_warnings(struct lp_coordinator *coordinator, const struct lp_member *member,
                             const struct lp_message *received)
{
    struct lp_cursor list = lp_cursor_field(received->body, "warnings");
    struct lp_interner *forwarded = &coordinator->forwarded;
    for (size_t i = 0; i < lp_cursor_length(list) && forwarded->count < WARNINGS_FORWARDED; i++) {
        const char *code = lp_cursor_text(lp_cursor_field(lp_cursor_item(list, i), "code"));
        const char *text = lp_cursor_text(lp_cursor_field(lp_cursor_item(list, i), "message"));
        uint32_t next = forwarded->count;
        if (lp_redis_is_name(code) && lp_interner_add(forwarded, lp_slice_of(text)) == next)
            lp_warnings_add(coordinator->config.warnings, code, "%.1000s (first reported by %s)",
                            text, member->name);
    }
}

/* Adds to the member's fault whatever its provider knows. */
static void explain_fault(struct lp_coordinator *coordinator, struct lp_member *member)
{
    const struct lp_coordinator_config *config = &coordinator->config;
    if (coordinator->explained++ >= FAULTS_EXPLAINED)
        return;
    LP_AUTO(lp_freep)
    char *why = config->explain ? config->explain(config->context, member->name) : NULL;
    if (why) {
        LP_AUTO(lp_freep) char *fault = member->fault;
        member->fault = lp_format("%s: %s", fault, why);
    }
}

static void receive_error(struct lp_coordinator *coordinator, struct lp_member *member,
                          const struct lp_message *received)
{
    struct lp_cursor at = lp_cursor_field(received->body, "error");
    if (!lp_cursor_has(at))
        return;
    lp_registry_lose(&coordinator->registry, member, lp_format("%.600s", lp_cursor_text(at)));
    member->has_failed =
        strncmp(member->fault, LP_STOPPED_BY_SIGNAL, strlen(LP_STOPPED_BY_SIGNAL)) != 0;
    if (!member->has_failed)
        explain_fault(coordinator, member);
    if (!coordinator->refusal && coordinator->registry.by_index)
        coordinator->refusal = lp_format("agent %s: %s", member->name, member->fault);
}

static void receive_step_event(struct lp_coordinator *coordinator, struct lp_member *member,
                               const struct lp_message *received)
{
    if (lp_message_integer(received, "step", INT64_MAX) != coordinator->step ||
        !coordinator->aggregator || member->index >= coordinator->agents)
        return;
    if (received->type == LP_MESSAGE_READY) {
        uint32_t stages = (uint32_t)lp_message_integer(received, "stage", LP_JOBS_MAX) + 1;
        uint32_t *ready = &coordinator->stages_ready[member->index];
        *ready = lp_cursor_failed(received->body) ? *ready : LP_MAX(*ready, stages);
        return;
    }
    lp_aggregator_add(coordinator->aggregator, member->index, received);
    if (received->type == LP_MESSAGE_REPORT && !lp_cursor_failed(received->body)) {
        forward_warnings(coordinator, member, received);
        receive_error(coordinator, member, received);
    }
}

/* An answer to an earlier plan may come late, or again. */
static void receive_prepared(struct lp_coordinator *coordinator, struct lp_member *member,
                             const struct lp_message *received)
{
    if (lp_cursor_integer_or(lp_cursor_field(received->body, "plan"), INT64_MAX,
                             coordinator->plan) != coordinator->plan)
        return;
    member->prepared = true;
    forward_warnings(coordinator, member, received);
    struct lp_cursor error = lp_cursor_field(received->body, "error");
    if (lp_cursor_has(error) && !coordinator->plan_refusal)
        coordinator->plan_refusal =
            lp_format("agent %s: %.600s", member->name, lp_cursor_text(error));
}

static void receive_from_member(struct lp_coordinator *coordinator,
                                const struct lp_message *received)
{
    struct lp_member *member = lp_registry_sender(&coordinator->registry, received);
    if (received->type < LP_MESSAGE_HELLO)
        lp_cursor_fail(received->body, "a coordinator's command is in the agents' stream");
    if (!member || lp_cursor_failed(received->body) || received->type == LP_MESSAGE_HEARTBEAT)
        return;
    if (received->type == LP_MESSAGE_PREPARED) {
        receive_prepared(coordinator, member, received);
    } else if (received->type == LP_MESSAGE_BYE) {
        receive_error(coordinator, member, received);
    } else {
        receive_step_event(coordinator, member, received);
    }
}

static void receive_other_version(struct lp_coordinator *coordinator,
                                  const struct lp_message *received)
{
    const char *name = lp_message_name(received, "agent");
    if (lp_cursor_failed(received->body) || coordinator->other_version)
        return;
    coordinator->other_version = lp_format("agent %s uses protocol version %" PRIu64
                                           " and this longpole version %d, so it was left out; run "
                                           "the same release of longpole on both",
                                           name, received->protocol, LP_PROTOCOL);
    lp_warnings_add(coordinator->config.warnings, "protocol", "%s", coordinator->other_version);
}

static void receive(struct lp_coordinator_transport *transport, const struct lp_entry *event)
{
    struct lp_coordinator *coordinator = LP_CONTAINER(transport, struct lp_coordinator, transport);
    LP_AUTO(lp_message_done) struct lp_message received = {0};
    int rc = lp_message_parse(&received, event->data, event->size);
    received.packed = event->packed;
    if (rc == -EPROTONOSUPPORT)
        receive_other_version(coordinator, &received);
    else if (rc == 0 && received.type == LP_MESSAGE_HELLO)
        lp_registry_add_hello(&coordinator->registry, &received, coordinator->config.warnings);
    else if (rc == 0)
        receive_from_member(coordinator, &received);
    if ((rc == -EINVAL || received.reading.rc < 0) && coordinator->invalid_count++ == 0)
        coordinator->first_invalid = received.error;
}

int lp_coordinator_poll(struct lp_coordinator *coordinator, uint64_t wait_ns, struct lp_error *err)
{
    const struct lp_coordinator_transport *transport = &coordinator->transport;
    int rc = lp_coordinator_transport_poll(&coordinator->transport, wait_ns, err);
    if (rc < 0 || transport->caught_up_ns < transport->restored_ns + transport->timeout_ns ||
        transport->caught_up_ns < coordinator->checked_ns + TIMEOUT_CHECK_GAP_NS)
        return rc;
    coordinator->checked_ns = transport->caught_up_ns;
    struct lp_member *member = NULL;
    for (size_t i = 0;
         (member = lp_registry_next_silent(&coordinator->registry,
                                           transport->caught_up_ns - transport->timeout_ns, &i));) {
        /* Agents give up on a coordinator that is silent for the timeout. */
        bool was_left = transport->absence_ns + transport->beat_ns >= transport->timeout_ns &&
                        member->seen_ns < transport->restored_ns + transport->timeout_ns / 2;
        coordinator->left_agents |= was_left;
        lp_registry_lose(
            &coordinator->registry, member,
            was_left
                ? lp_strdup("stopped because the coordinator was paused")
                : lp_format("silent for %s",
                            lp_units_exact_integer(transport->timeout_ns, LP_UNIT_DURATION).text));
        if (!was_left)
            explain_fault(coordinator, member);
    }
    return 0;
}

static void coordinator_freep(struct lp_coordinator **pointer)
{
    struct lp_coordinator *coordinator = *pointer;
    if (!coordinator)
        return;
    lp_coordinator_transport_done(&coordinator->transport);
    lp_registry_done(&coordinator->registry);
    lp_interner_done(&coordinator->forwarded);
    free(coordinator->refusal);
    free(coordinator->plan_refusal);
    free(coordinator->other_version);
    free(coordinator);
}

static int await_redis(struct lp_redis *redis, uint64_t wait_ns, struct lp_error *err)
{
    uint64_t deadline_ns = lp_now_ns() + wait_ns;
    redis->interruptible = true;
    int rc = 0;
    while ((rc = lp_redis_call(redis, FIRST_ANSWER_NS, NULL, err)) < 0 && rc != -EACCES &&
           lp_now_ns() < deadline_ns && !lp_interrupt_signal())
        nanosleep(&(struct timespec){.tv_nsec = 20 * LP_MS}, NULL);
    redis->interruptible = false;
    return lp_interrupt_signal() ? -EINTR : rc;
}

int lp_coordinator_open(const struct lp_coordinator_config *config, uint64_t wait_ns,
                        struct lp_coordinator **out, struct lp_error *err)
{
    LP_AUTO(coordinator_freep) struct lp_coordinator *coordinator = lp_alloc(sizeof *coordinator);
    coordinator->config = *config;
    coordinator->key = lp_seal_key_new();
    coordinator->registry.wanted = config->agents;
    coordinator->transport = (struct lp_coordinator_transport){
        .fleet = config->fleet,
        .run = config->run_id,
        .timeout_ns = config->timeout_ns,
        .beat_ns = LP_MIN(config->timeout_ns / 6, config->agents > SMALL_FLEET ? LP_S : LP_S / 2),
        .deliver = receive,
    };
    int rc = lp_redis_new(config->redis_url, &coordinator->transport.redis, err);
    if (rc == 0)
        rc = await_redis(coordinator->transport.redis, wait_ns, err);
    if (rc == 0)
        *out = LP_TAKE(coordinator);
    return rc;
}

void lp_coordinator_close(struct lp_coordinator *coordinator)
{
    if (!coordinator)
        return;
    if (coordinator->has_blob)
        lp_redis_queue(coordinator->transport.redis, "DEL " LP_REDIS_BLOB_KEY);
    lp_coordinator_transport_end(&coordinator->transport);
    if (coordinator->invalid_count > 0)
        lp_warnings_add(coordinator->config.warnings, "bad_message",
                        "ignored %" PRIu64 " invalid message%s in Redis (the first: %.200s)",
                        coordinator->invalid_count, coordinator->invalid_count == 1 ? "" : "s",
                        coordinator->first_invalid.text);
    coordinator_freep(&coordinator);
}

int lp_coordinator_upload(struct lp_coordinator *coordinator, const char *path,
                          struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read_bytes(path, BLOB_BYTES_MAX, &input, err);
    if (rc < 0)
        return rc;
    coordinator->has_blob = true;
    lp_redis_queue(coordinator->transport.redis, "SET " LP_REDIS_BLOB_KEY " %b PX %d", input.data,
                   input.size, BLOB_LIFETIME_MS);
    return lp_redis_call(coordinator->transport.redis, 60 * LP_S, NULL, err);
}

void lp_coordinator_expect(struct lp_coordinator *coordinator, const char *agent, const char *host)
{
    lp_registry_expect(&coordinator->registry, agent, host);
}

/* Once all events are read, lets more gather: to leave the CPU to a load that runs, and because a
 * large fleet is counted after each poll. */
static int poll_in_batches(struct lp_coordinator *coordinator, uint64_t wait_ns, bool load_runs,
                           struct lp_error *err)
{
    const uint64_t asked_ns = lp_now_ns();
    int rc = lp_coordinator_poll(coordinator, wait_ns, err);
    if (rc == 0 && coordinator->transport.caught_up_ns >= asked_ns &&
        (load_runs || coordinator->registry.wanted > SMALL_FLEET))
        nanosleep(&(struct timespec){.tv_nsec = BATCH_GAP_NS}, NULL);
    return rc;
}

/* Polls once, and shows how many of the agents have done `what`. */
static int wait_on(struct lp_coordinator *coordinator, const char *what, uint32_t done,
                   uint64_t *shown_ns, struct lp_error *err)
{
    uint32_t wanted = coordinator->registry.wanted;
    if (lp_now_ns() - *shown_ns >= 2 * POLL_NS) {
        LP_AUTO(lp_freep)
        char *subject =
            lp_format("waiting for %u agent%s to %s", wanted, wanted == 1 ? "" : "s", what);
        /* Outside a terminal each fraction of 0 prints a line, so only the first event has one. */
        const struct lp_progress_event event = {
            LP_PHASE_PREPARE, subject,
            .fraction = *shown_ns ? LP_MAX((double)done / wanted, 1e-9) : 0};
        coordinator->config.progress->show(coordinator->config.progress, &event);
        *shown_ns = lp_now_ns();
    }
    int rc = poll_in_batches(coordinator, POLL_NS, false, err);
    return lp_interrupt_signal() ? -EINTR : rc;
}

static int fail_for_absence(const struct lp_coordinator *coordinator, uint64_t wait_ns,
                            struct lp_error *err)
{
    const struct lp_member *first = coordinator->registry.by_index[0];
    LP_AUTO(lp_freep) char *hint = NULL;
    if (coordinator->other_version)
        hint = lp_strdup(coordinator->other_version);
    else if (coordinator->transport.fleet_is_taken)
        hint = lp_strdup("another run is still waiting for agents of this fleet");
    else if (first->name[0] != '#')
        hint = lp_format("%s: %s", first->name, first->fault);
    else
        hint = lp_format("start them with: longpole agent --redis URL --fleet %s",
                         coordinator->config.fleet);
    return lp_error_set(err, -ETIMEDOUT, "0 of %u agents came within %s; %s",
                        coordinator->registry.wanted,
                        lp_units_round((double)wait_ns, LP_UNIT_DURATION).text, hint);
}

static void hand_out_keys(struct lp_coordinator *coordinator, uint32_t present)
{
    LP_AUTO(lp_key_pair_done) struct lp_key_pair pair = lp_key_pair_new();
    for (uint32_t index = 0; index < present; index++) {
        struct lp_member *member = coordinator->registry.by_index[index];
        LP_AUTO(lp_freep)
        char *wrapped = lp_seal_wrap_key(&pair, member->public_key, &coordinator->key);
        if (!wrapped)
            lp_registry_lose(&coordinator->registry, member, lp_strdup("sent no valid key"));
        LP_AUTO(lp_freep) char *keys = lp_format("%s %s", pair.public_text, wrapped ? wrapped : "");
        lp_coordinator_transport_add_agent(&coordinator->transport, member->token, keys);
    }
}

int lp_coordinator_await_agents(struct lp_coordinator *coordinator, uint64_t wait_ns,
                                struct lp_error *err)
{
    struct lp_registry *registry = &coordinator->registry;
    uint64_t deadline_ns = lp_now_ns() + wait_ns;
    uint64_t shown_ns = 0;
    lp_coordinator_transport_invite(&coordinator->transport);
    while (registry->present < registry->wanted &&
           coordinator->transport.caught_up_ns < deadline_ns) {
        int rc = wait_on(coordinator, "come", registry->present, &shown_ns, err);
        if (rc == 0 && coordinator->config.check_joining)
            rc = coordinator->config.check_joining(coordinator->config.context, err);
        if (rc < 0)
            return rc;
    }
    uint32_t present = LP_MIN(registry->present, registry->wanted);
    lp_registry_assign_indexes(registry);
    hand_out_keys(coordinator, present);
    for (uint32_t index = present; index < registry->wanted; index++)
        if (!registry->by_index[index]->token)
            explain_fault(coordinator, registry->by_index[index]);
    return present > 0 ? 0 : fail_for_absence(coordinator, wait_ns, err);
}

static uint32_t count_answered(const struct lp_registry *registry)
{
    uint32_t count = 0;
    for (uint32_t index = 0; index < registry->wanted; index++)
        count += registry->by_index[index]->prepared || registry->by_index[index]->fault;
    return count;
}

void lp_coordinator_redirect(struct lp_coordinator *coordinator, struct lp_progress *progress,
                             struct lp_warnings *warnings)
{
    coordinator->config.progress = progress;
    coordinator->config.warnings = warnings;
    lp_interner_done(&coordinator->forwarded);
    coordinator->forwarded = (struct lp_interner){0};
    free(LP_TAKE(coordinator->refusal)); /* That agent is lost, which the run may allow. */
}

const char *lp_coordinator_agent_name(const struct lp_coordinator *coordinator, uint32_t index,
                                      const char **out_host)
{
    const struct lp_member *member = coordinator->registry.by_index[index];
    *out_host = member ? member->host : NULL;
    return member ? member->name : NULL;
}

void lp_coordinator_lose_explained(struct lp_coordinator *coordinator)
{
    const struct lp_coordinator_config *config = &coordinator->config;
    for (uint32_t index = 0; config->explain && index < coordinator->registry.wanted; index++) {
        struct lp_member *member = coordinator->registry.by_index[index];
        char *why = member->fault ? NULL : config->explain(config->context, member->name);
        if (why)
            lp_registry_lose(&coordinator->registry, member, why);
    }
}

uint32_t lp_coordinator_count_lost(const struct lp_coordinator *coordinator, uint32_t agents,
                                   char **out_first)
{
    uint32_t lost = 0;
    for (uint32_t index = 0; index < agents; index++) {
        const struct lp_member *member = coordinator->registry.by_index[index];
        if (member->fault && lost++ == 0 && out_first)
            *out_first = lp_format("%s (%s)", member->name, member->fault);
    }
    return lost;
}

int lp_coordinator_prepare(struct lp_coordinator *coordinator, const struct lp_plan_bundle *bundle,
                           struct lp_error *err)
{
    for (uint32_t index = 0; index < coordinator->registry.wanted; index++)
        coordinator->registry.by_index[index]->prepared = false;
    free(LP_TAKE(coordinator->plan_refusal));
    json_t *command = lp_message_new(LP_MESSAGE_PLAN);
    lp_message_put_integer(command, "plan", ++coordinator->plan);
    lp_message_put_integer(command, "agents", coordinator->registry.wanted);
    json_auto_t *content = json_pack("{sOsOsO}", "plan", bundle->plan, "settings", bundle->settings,
                                     "files", bundle->files);
    LP_AUTO(lp_freep) char *sealed = lp_seal(&coordinator->key, content);
    const size_t part_bytes =
        LP_MIN(LP_MAX(PARTS_BYTES / LP_MAX(coordinator->registry.wanted, 1), PART_BYTES_MIN),
               PART_BYTES_MAX);
    if (strlen(sealed) <= PART_BYTES_MIN) {
        lp_json_put(command, "sealed", lp_json_string(sealed));
    } else {
        lp_message_put_integer(command, "parts", (strlen(sealed) + part_bytes - 1) / part_bytes);
        lp_coordinator_transport_store_plan(&coordinator->transport, LP_TAKE(sealed), part_bytes);
    }
    lp_coordinator_transport_send(&coordinator->transport, LP_MESSAGE_PLAN, command);
    uint64_t shown_ns = 0;
    for (uint32_t answered = 0; answered < coordinator->registry.wanted && !coordinator->refusal;) {
        int rc = wait_on(coordinator, "prepare", answered, &shown_ns, err);
        if (rc < 0)
            return rc;
        if (coordinator->plan_refusal && !coordinator->refusal)
            return lp_error_set(err, LP_PLAN_REFUSED, "%s", coordinator->plan_refusal);
        answered = count_answered(&coordinator->registry);
    }
    return coordinator->refusal ? lp_error_set(err, -EIO, "%s", coordinator->refusal) : 0;
}

struct step_run {
    struct lp_coordinator *coordinator;
    const struct lp_step_config *config;
    uint32_t stages_open;
    uint64_t start_ns, stop_ns; /* Of the open stage's window, by our clock. */
    uint64_t deadline_ns;       /* For it to end. */
    uint64_t shown_ns;
    bool halted;
};

/* The agents that are still to report, and those of them that wait for the next stage. */
struct count {
    uint32_t busy, ready;
};

static struct count count_agents(const struct step_run *run)
{
    const struct lp_coordinator *coordinator = run->coordinator;
    struct count count = {0};
    for (uint32_t index = 0; index < coordinator->agents; index++) {
        bool busy = !coordinator->registry.by_index[index]->fault &&
                    !lp_aggregator_has_report(coordinator->aggregator, index);
        count.busy += busy;
        count.ready += busy && coordinator->stages_ready[index] > run->stages_open;
    }
    return count;
}

static void send_step(struct lp_coordinator *coordinator, const struct lp_step_config *config,
                      const struct lp_node *setting)
{
    json_t *message = lp_message_new(LP_MESSAGE_STEP);
    lp_message_put_integer(message, "step", coordinator->step);
    json_auto_t *content = lp_plan_bundle_encode_setting(config->plan, setting);
    LP_AUTO(lp_freep) char *sealed = lp_seal(&coordinator->key, content);
    lp_json_put(message, "sealed", lp_json_string(sealed));
    lp_message_put_integer(message, "agents", coordinator->agents);
    lp_message_put_integer(message, "seed", config->seed >> 1);
    lp_message_put_integer(message, "lap_ns", config->interval_ns);
    lp_coordinator_transport_send(&coordinator->transport, LP_MESSAGE_STEP, message);
}

static void open_stage(struct step_run *run)
{
    struct lp_coordinator *coordinator = run->coordinator;
    const struct lp_plan *plan = run->config->plan;
    const struct lp_offset *offset = &coordinator->transport.redis->offset;
    uint64_t at_ns = lp_now_ns() + LEAD_NS + LEAD_AN_AGENT_NS * coordinator->registry.wanted +
                     4 * offset->error_ns;
    json_t *message = lp_message_new(LP_MESSAGE_GO);
    lp_message_put_integer(message, "step", coordinator->step);
    lp_message_put_integer(message, "stage", run->stages_open);
    lp_message_put_integer(message, "at_ns", (at_ns + offset->ahead_ns) & INT64_MAX);
    lp_coordinator_transport_send(&coordinator->transport, LP_MESSAGE_GO, message);
    lp_aggregator_open_stage(coordinator->aggregator, at_ns + offset->ahead_ns);

    uint64_t overrun_ns = 0;
    uint64_t overruns = 1; /* A job that waits for another starts after that one's. */
    run->stop_ns = run->start_ns = at_ns + plan->warmup_ns;
    for (const struct lp_job *job = plan->jobs; job < plan->jobs + plan->job_count; job++) {
        if (job->stage == run->stages_open) {
            run->stop_ns = LP_MAX(run->stop_ns, run->start_ns + lp_job_end_ns(job));
            overrun_ns = LP_MAX(overrun_ns, lp_job_overrun_ns(job));
            overruns += job->waits;
        }
    }
    /* Getting ready for another stage may take any time. */
    bool is_last = ++run->stages_open == plan->stage_count;
    run->deadline_ns = is_last ? run->stop_ns + overruns * overrun_ns +
                                     coordinator->config.timeout_ns + OVERTIME_NS
                               : LP_NEVER;
}

static void show(struct step_run *run, uint64_t now_ns)
{
    if (run->stages_open == 0 || run->halted || now_ns - run->shown_ns < SHOWING_GAP_NS)
        return;
    run->shown_ns = now_ns;
    lp_step_show_progress(run->config, run->start_ns, run->stop_ns, now_ns);
}

static void halt(struct step_run *run)
{
    struct lp_coordinator *coordinator = run->coordinator;
    run->halted = true;
    /* An agent hears of it at its next heartbeat. If each stopped then, the fleet's rate would be
     * low for the time in which only some ran. */
    const uint64_t at_ns =
        lp_now_ns() + (coordinator->agents > 1 ? coordinator->transport.beat_ns : 0);
    run->deadline_ns = at_ns + HALTING_NS + 2 * LEAD_AN_AGENT_NS * coordinator->agents;
    json_t *message = lp_message_new(LP_MESSAGE_HALT);
    lp_message_put_integer(message, "at_ns",
                           (at_ns + coordinator->transport.redis->offset.ahead_ns) & INT64_MAX);
    lp_coordinator_transport_send(&coordinator->transport, LP_MESSAGE_HALT, message);
}

static bool is_overdue(const struct step_run *run)
{
    const struct lp_coordinator_transport *transport = &run->coordinator->transport;
    if (run->halted)
        return lp_now_ns() > run->deadline_ns;
    return transport->caught_up_ns >
           LP_MAX(run->deadline_ns, transport->restored_ns + transport->timeout_ns);
}

static int watch(struct step_run *run, struct lp_error *err)
{
    for (struct count count; (count = count_agents(run)).busy > 0 && !is_overdue(run);) {
        if ((lp_interrupt_signal() || run->coordinator->plan_refusal) && !run->halted)
            halt(run);
        if (!run->halted && count.ready == count.busy &&
            run->stages_open < run->config->plan->stage_count)
            open_stage(run);
        int rc = poll_in_batches(run->coordinator, SHOWING_GAP_NS, lp_now_ns() < run->stop_ns, err);
        if (rc < 0)
            return rc;
        show(run, lp_now_ns());
    }
    return 0;
}

/* An agent's own error, such as a disk's, is a finding and no loss. */
static bool tolerates_losses(const struct step_run *run, const struct lp_step *step)
{
    const struct lp_coordinator *coordinator = run->coordinator;
    for (uint32_t index = 0; index < coordinator->agents; index++) {
        const struct lp_member *member = coordinator->registry.by_index[index];
        if (step->roll.entries[index].fault && (member->has_failed || !member->fault))
            return false;
    }
    return !coordinator->left_agents &&
           lp_fleet_tolerates(&run->config->plan->fleet, step->agents_reported);
}

int lp_coordinator_run_step(struct lp_coordinator *coordinator, const struct lp_step_config *config,
                            const struct lp_node *setting, struct lp_step *step,
                            struct lp_error *err)
{
    uint32_t agents = config->plan->fleet.agents;
    coordinator->step = config->event.step;
    coordinator->agents = agents;
    coordinator->aggregator = lp_aggregator_new(config->plan, agents, config->subscribers);
    coordinator->stages_ready = lp_alloc_array(agents, sizeof *coordinator->stages_ready);
    struct step_run run = {coordinator, config, .deadline_ns = LP_NEVER};
    send_step(coordinator, config, setting);
    int rc = watch(&run, err);
    lp_aggregator_warn_of_gaps(coordinator->aggregator, coordinator->registry.by_index,
                               coordinator->step, coordinator->config.warnings);
    lp_aggregator_close(coordinator->aggregator, coordinator->registry.by_index, step);
    lp_aggregator_freep(&coordinator->aggregator);
    free(LP_TAKE(coordinator->stages_ready));

    if (rc == 0 && coordinator->plan_refusal)
        return lp_error_set(err, LP_PLAN_REFUSED, "%s", coordinator->plan_refusal);
    LP_AUTO(lp_freep) char *faults = lp_agents_faults(&step->roll);
    if (rc < 0 || !faults || run.halted)
        return rc;
    if (tolerates_losses(&run, step)) {
        step->partial = false;
        lp_warnings_add(
            coordinator->config.warnings, "agents_lost",
            "the run went on, as max_lost allows, with the load of fewer agents; lost: %s", faults);
        return 0;
    }
    if (coordinator->left_agents)
        return lp_error_set(
            err, -EIO,
            "the coordinator was paused for %s, and agents stop their load after %s without it; "
            "neither they nor the target are at fault",
            lp_units_round((double)coordinator->transport.absence_ns, LP_UNIT_DURATION).text,
            lp_units_round((double)coordinator->config.timeout_ns, LP_UNIT_DURATION).text);
    return lp_error_set(err, -EIO, "%u of %u agents reported; lost: %s", step->agents_reported,
                        agents, faults);
}
