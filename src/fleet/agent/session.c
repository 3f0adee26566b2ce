#include "fleet/agent/session.h"
#include "engine/suspension.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL /* The static agent links no libxxhash. */
#include <xxhash.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "engine/step.h"
#include "fleet/agent/admission.h"
#include "fleet/packing.h"
#include "load/load_json.h"
#include "plan/secrets.h"

/* An agreed time further off than this is a mistake, and must not hold the agent. */
#define FARTHEST_START_NS (600 * LP_S)

struct session {
    struct lp_step_hooks hooks;
    struct lp_interval_subscriber subscriber;
    const struct lp_agent *agent;
    const char *run;
    struct lp_agent_transport *transport;
    struct lp_admission admission;
    struct lp_warnings warnings; /* Not yet sent. */
    uint64_t plan;               /* The number of the current one. */
    bool is_staged;              /* It has had another before, and will have more. */

    /* Of the current step. */
    uint64_t step, intervals;
    uint32_t stages_begun;
    uint64_t agreed_ns, clock_error_ns;
};

static json_t *new_step_message(const struct session *session, enum lp_message_type type)
{
    json_t *message = lp_message_new(type);
    lp_message_put_integer(message, "step", session->step);
    return message;
}

/* LP_NEVER if the command is something else. */
static uint64_t read_go(struct session *session, const char *command)
{
    LP_AUTO(lp_message_done) struct lp_message received = {0};
    if (lp_message_parse(&received, command, strlen(command)) < 0 ||
        received.type != LP_MESSAGE_GO ||
        lp_message_integer(&received, "step", INT64_MAX) != session->step ||
        lp_message_integer(&received, "stage", LP_JOBS_MAX) != session->stages_begun)
        return LP_NEVER;
    uint64_t redis_ns = lp_message_integer(&received, "at_ns", INT64_MAX);
    const struct lp_offset offset = lp_agent_transport_offset(session->transport);
    uint64_t at_ns = redis_ns - offset.ahead_ns;
    if (received.reading.rc < 0 || at_ns > lp_now_ns() + FARTHEST_START_NS)
        return LP_NEVER;
    session->clock_error_ns = lp_offset_error_ns(&offset, at_ns);
    return at_ns;
}

static uint64_t await_start(struct lp_step_hooks *hooks)
{
    struct session *session = LP_CONTAINER(hooks, struct session, hooks);
    json_t *ready = new_step_message(session, LP_MESSAGE_READY);
    lp_message_put_integer(ready, "stage", session->stages_begun);
    lp_agent_transport_send(session->transport, LP_MESSAGE_READY, ready);
    for (session->agreed_ns = LP_NEVER; session->agreed_ns == LP_NEVER;) {
        LP_AUTO(lp_freep) char *command = lp_agent_transport_await_command(session->transport);
        if (!command)
            return LP_NEVER;
        session->agreed_ns = read_go(session, command);
    }
    session->stages_begun++;
    return session->agreed_ns;
}

static void note_start(struct lp_step_hooks *hooks, uint64_t began_ns)
{
    struct session *session = LP_CONTAINER(hooks, struct session, hooks);
    json_t *began = new_step_message(session, LP_MESSAGE_BEGAN);
    lp_message_put_integer(began, "stage", session->stages_begun - 1);
    lp_message_put_integer(began, "late_ns", began_ns - session->agreed_ns);
    lp_message_put_integer(began, "clock_error_ns", session->clock_error_ns);
    lp_agent_transport_send(session->transport, LP_MESSAGE_BEGAN, began);
}

static void send_interval(struct lp_interval_subscriber *subscriber,
                          const struct lp_interval_event *event)
{
    struct session *session = LP_CONTAINER(subscriber, struct session, subscriber);
    struct lp_buffer packed = {0};
    lp_pack_rows(&packed, event->rows, event->row_count);
    json_t *message = new_step_message(session, LP_MESSAGE_INTERVAL);
    lp_message_put_integer(message, "lap", session->intervals++);
    lp_message_put_integer(message, "at_ns", event->at_ns);
    lp_agent_transport_send_packed(session->transport, LP_MESSAGE_INTERVAL, message, packed);
}

/* Events are not encrypted, so no text in them may quote a secret of the plan. */
static void put_error(json_t *message, const char *error)
{
    LP_AUTO(lp_freep) char *hidden = error ? lp_secrets_hide_known(error) : NULL;
    lp_json_put(message, "error", lp_json_string(hidden));
}

static void put_warnings(struct session *session, json_t *message)
{
    for (size_t i = 0; i < session->warnings.count; i++) {
        LP_AUTO(lp_freep) char *text = session->warnings.items[i].message;
        session->warnings.items[i].message = lp_secrets_hide_known(text);
    }
    lp_json_fields_write(message, lp_warnings_fields, &session->warnings);
    lp_warnings_done(&session->warnings);
}

/* The transport stops work by simulating a signal. Only a real one is an error. */
static int check_signal(struct session *session, int rc, struct lp_error *err)
{
    if (lp_interrupt_signal() && lp_agent_transport_state(session->transport) == LP_TRANSPORT_UP)
        return lp_error_set(err, -EINTR, LP_STOPPED_BY_SIGNAL " %d", lp_interrupt_signal());
    return rc == -EINTR ? 0 : rc;
}

static void send_prepared(struct session *session, const char *error)
{
    json_t *prepared = lp_message_new(LP_MESSAGE_PREPARED);
    lp_message_put_integer(prepared, "plan", session->plan);
    put_error(prepared, error);
    put_warnings(session, prepared);
    lp_agent_transport_send(session->transport, LP_MESSAGE_PREPARED, prepared);
}

/* For an error before any load. One bad plan must not cost a fleet that took minutes to stage, so
 * there the agent refuses it and stays, and this gives 0. */
static int refuse_or_fail(struct session *session, int rc, const struct lp_error *err)
{
    if (rc == 0 || rc == -EINTR || !session->is_staged)
        return rc;
    send_prepared(session, err->text);
    return 0;
}

static int prepare(struct session *session, const struct lp_message *received, struct lp_error *err)
{
    /* A fleet that stays staged is sent one plan after another. */
    session->is_staged = session->admission.bundle != NULL;
    session->plan = lp_cursor_integer_or(lp_cursor_field(received->body, "plan"), INT64_MAX, 0);
    lp_admission_done(&session->admission);
    session->admission.agent = session->agent;
    json_auto_t *bundle = lp_agent_transport_unseal(session->transport, received);
    session->admission.index = lp_agent_transport_index(session->transport);
    session->admission.agents = (uint32_t)lp_message_integer(received, "agents", LP_AGENTS_MAX);
    if (!bundle || session->admission.index >= session->admission.agents)
        return lp_error_invalid(err, "the plan is damaged, or was not encrypted for this agent");
    int rc = check_signal(session, lp_admission_admit_plan(&session->admission, bundle, err), err);
    if (rc == 0)
        send_prepared(session, NULL);
    return refuse_or_fail(session, rc, err);
}

/* The coordinator keeps one source for each agent, which is the row itself. */
static void report(struct session *session, struct lp_step *step, const char *error)
{
    for (struct lp_row *row = step->rows; row != step->rows + step->row_count; row++) {
        LP_AUTO(lp_row_done)
        struct lp_row unsent = {.sources = LP_TAKE(row->sources),
                                .source_count = LP_MOVE(row->source_count)};
    }
    struct lp_buffer packed = {0};
    lp_pack_histograms(&packed, step);
    json_t *figures = lp_load_json_write_step(step);
    json_t *message = new_step_message(session, LP_MESSAGE_REPORT);
    lp_message_put_integer(message, "laps", session->intervals);
    lp_json_put(message, "figures", figures);
    put_error(message, error);
    put_warnings(session, message);
    lp_agent_transport_send_packed(session->transport, LP_MESSAGE_REPORT, message, packed);
}

static int run_step(struct session *session, const struct lp_message *received,
                    struct lp_error *err)
{
    uint32_t index = lp_agent_transport_index(session->transport);
    uint64_t agents = lp_message_integer(received, "agents", UINT32_MAX);
    json_auto_t *setting = lp_agent_transport_unseal(session->transport, received);
    if (!setting)
        lp_cursor_fail(received->body, "its setting is damaged");
    uint64_t seed = lp_message_integer(received, "seed", INT64_MAX);
    session->step = lp_message_integer(received, "step", INT64_MAX);
    uint64_t interval_ns = LP_MAX(lp_message_integer(received, "lap_ns", 3600 * LP_S), 50 * LP_MS);
    if (received->reading.rc < 0)
        return lp_error_invalid(err, "invalid step command: %s", received->error.text);
    lp_agent_transport_forget(session->transport);
    if (index >= agents)
        return 0;
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    session->intervals = session->stages_begun = 0;
    int rc = check_signal(session,
                          lp_admission_admit_step(&session->admission, setting, &plan, err), err);
    if (rc < 0) {
        if ((rc = refuse_or_fail(session, rc, err)) == 0)
            report(session, &step, NULL);
        return rc;
    }

    session->hooks.agent_index = index;
    session->hooks.agent_count = (uint32_t)agents;
    session->hooks.step_id = XXH64(session->run, strlen(session->run), session->step);
    session->hooks.stagger = (double)index / (double)agents;
    const struct lp_step_config config = {
        .plan = &plan,
        .resources = &session->admission.resources,
        .seed = lp_random_derive(seed, index),
        .progress = &lp_progress_silent,
        .event = {.subject = "", .step = session->step},
        .warnings = &session->warnings,
        .hooks = &session->hooks,
        .subscribers = &session->subscriber,
        .interval_ns = interval_ns,
    };
    lp_agent_transport_set_idle(session->transport, false);
    rc = check_signal(session, lp_step_run(&config, &step, err), err);
    if (session->stages_begun == 0)
        rc = refuse_or_fail(session, rc, err);
    /* The fleet's step keeps only the longest pause, and not whose it was. */
    if (step.suspended_s >= LP_PAUSE_MIN_S)
        lp_warnings_add(&session->warnings, "generator_limit", "agent %s was paused",
                        session->admission.agent->name);
    report(session, &step, rc < 0 ? err->text : NULL);
    return rc;
}

static int follow_commands(struct session *session, struct lp_error *err)
{
    for (;;) {
        lp_agent_transport_set_idle(session->transport, session->admission.bundle != NULL);
        LP_AUTO(lp_freep) char *command = lp_agent_transport_await_command(session->transport);
        if (!command)
            return check_signal(session, 0, err);
        LP_AUTO(lp_message_done) struct lp_message received = {0};
        int rc = lp_message_parse(&received, command, strlen(command));
        if (rc == 0 && received.type == LP_MESSAGE_PLAN) {
            if (!session->admission.bundle)
                lp_agent_log(session->agent, "joined run %s", session->run);
            rc = prepare(session, &received, err);
        } else if (rc == 0 && received.type == LP_MESSAGE_STEP && session->admission.bundle) {
            rc = run_step(session, &received, err);
        }
        if (rc < 0)
            return rc;
    }
}

/* Stays until the run ends, so that the error is sent again if Redis loses it. */
static void leave(struct session *session, const char *error)
{
    json_t *bye = lp_message_new(LP_MESSAGE_BYE);
    put_error(bye, error);
    lp_agent_transport_send(session->transport, LP_MESSAGE_BYE, bye);
    lp_agent_transport_set_idle(session->transport, true);
    for (char *command = NULL; (command = lp_agent_transport_await_command(session->transport));)
        free(command);
}

int lp_agent_session_run(const struct lp_agent *agent, struct lp_redis *redis,
                         const struct lp_invitation *invitation, struct lp_error *err)
{
    struct session session = {
        .hooks = {.await_start = await_start, .note_start = note_start},
        .subscriber = {.receive = send_interval},
        .agent = agent,
        .run = invitation->run,
        .admission = {.agent = agent},
    };
    int rc = lp_agent_transport_open(agent, redis, invitation, &session.transport, err);
    if (rc < 0)
        return rc;
    rc = follow_commands(&session, err);
    bool joined = session.admission.bundle != NULL;
    lp_admission_done(&session.admission);
    lp_warnings_done(&session.warnings);
    if (rc < 0)
        leave(&session, err->text);
    struct lp_error cause;
    enum lp_agent_transport_state state =
        lp_agent_transport_close(session.transport, rc < 0 ? &cause : err);
    if (rc < 0)
        return -EIO;
    if (state == LP_TRANSPORT_ORPHANED)
        return -ETIMEDOUT;
    return joined ? 0 : -EAGAIN;
}
