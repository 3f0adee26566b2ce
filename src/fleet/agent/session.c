#include "fleet/agent/session.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/random.h"
#include "engine/step.h"
#include "fleet/agent/admission.h"
#include "load/load_json.h"

/* An agreed time further off than this is a mistake, and must not hold the agent. */
#define FARTHEST_START_NS (600 * LP_S)

struct duty {
    struct lp_step_hooks hooks;
    const struct lp_agent *agent;
    struct lp_link *link;
    struct lp_admission customs;
    struct lp_warnings warnings; /* Not yet sent. */
    bool has_plan;

    /* Of the step in hand. */
    uint64_t step, laps;
    uint32_t stages_begun;
    uint64_t agreed_ns, clock_error_ns;
};

static json_t *say_of_step(const struct duty *duty, enum lp_message_type type)
{
    json_t *message = lp_say(type);
    lp_say_whole(message, "step", duty->step);
    return message;
}

/* LP_NEVER if the order is something else. */
static uint64_t read_go(struct duty *duty, const char *order)
{
    LP_AUTO(lp_heard_done) struct lp_heard heard = {0};
    if (lp_heard_parse(&heard, order, strlen(order)) < 0 || heard.type != LP_SAY_GO ||
        lp_heard_whole(&heard, "step", INT64_MAX) != duty->step ||
        lp_heard_whole(&heard, "stage", LP_JOBS_MAX) != duty->stages_begun)
        return LP_NEVER;
    uint64_t redis_ns = lp_heard_whole(&heard, "at_ns", INT64_MAX);
    const struct lp_offset offset = lp_link_offset(duty->link);
    uint64_t at_ns = redis_ns - offset.ahead_ns;
    if (heard.reading.rc < 0 || at_ns > lp_now_ns() + FARTHEST_START_NS)
        return LP_NEVER;
    duty->clock_error_ns = lp_offset_error_ns(&offset, at_ns);
    return at_ns;
}

static uint64_t await_start(struct lp_step_hooks *hooks)
{
    struct duty *duty = LP_CONTAINER(hooks, struct duty, hooks);
    json_t *ready = say_of_step(duty, LP_SAY_READY);
    lp_say_whole(ready, "stage", duty->stages_begun);
    lp_link_send(duty->link, LP_SAY_READY, ready);
    for (duty->agreed_ns = LP_NEVER; duty->agreed_ns == LP_NEVER;) {
        LP_AUTO(lp_freep) char *order = lp_link_await_order(duty->link);
        if (!order)
            return LP_NEVER;
        duty->agreed_ns = read_go(duty, order);
    }
    duty->stages_begun++;
    return duty->agreed_ns;
}

static void note_start(struct lp_step_hooks *hooks, uint64_t began_ns)
{
    struct duty *duty = LP_CONTAINER(hooks, struct duty, hooks);
    json_t *began = say_of_step(duty, LP_SAY_BEGAN);
    lp_say_whole(began, "stage", duty->stages_begun - 1);
    lp_say_whole(began, "late_ns", began_ns - duty->agreed_ns);
    lp_say_whole(began, "clock_error_ns", duty->clock_error_ns);
    lp_link_send(duty->link, LP_SAY_BEGAN, began);
}

static void take_interval(struct lp_step_hooks *hooks, uint64_t at_ns, const struct lp_step *lap)
{
    struct duty *duty = LP_CONTAINER(hooks, struct duty, hooks);
    json_t *message = say_of_step(duty, LP_SAY_LAP);
    lp_say_whole(message, "lap", duty->laps++);
    lp_say_whole(message, "at_ns", at_ns);
    lp_json_put(message, "figures", lp_load_json_write_step(lap));
    lp_link_send(duty->link, LP_SAY_LAP, message);
}

static void put_warnings(struct duty *duty, json_t *message)
{
    json_t *list = json_array();
    for (size_t i = 0; i < duty->warnings.count; i++) {
        json_t *object = json_object();
        lp_json_put(object, "code", lp_json_string(duty->warnings.items[i].code));
        lp_json_put(object, "message", lp_json_string(duty->warnings.items[i].message));
        json_array_append_new(list, object);
    }
    lp_json_put(message, "warnings", list);
    lp_warnings_done(&duty->warnings);
}

/* A signal that is the agent's own, and not the link's way to stop the work. */
static int check_signal(struct duty *duty, int rc, struct lp_error *err)
{
    if (lp_interrupt_signal() && lp_link_state(duty->link) == LP_LINK_UP)
        return lp_error_set(err, -EINTR, "stopped by signal %d", lp_interrupt_signal());
    return rc == -EINTR ? 0 : rc;
}

static int prepare(struct duty *duty, const struct lp_heard *order, struct lp_error *err)
{
    duty->has_plan = true;
    int rc = lp_admission_clear(&duty->customs, duty->agent, order->body, &duty->warnings, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "refused");
    rc = check_signal(
        duty, lp_resources_prepare(&duty->customs.resources, &lp_progress_silent, err), err);
    if (rc < 0)
        return rc;
    json_t *prepared = lp_say(LP_SAY_PREPARED);
    put_warnings(duty, prepared);
    lp_link_send(duty->link, LP_SAY_PREPARED, prepared);
    return 0;
}

/* The coordinator keeps one source for each agent, which is the row itself. */
static void report(struct duty *duty, struct lp_step *step, const char *error)
{
    json_t *figures = lp_load_json_write_step(step);
    for (size_t i = 0; i < step->row_count; i++)
        json_object_del(json_array_get(json_object_get(figures, "jobs"), i), "sources");
    json_t *message = say_of_step(duty, LP_SAY_REPORT);
    lp_say_whole(message, "laps", duty->laps);
    lp_json_put(message, "figures", figures);
    lp_json_put(message, "error", lp_json_string(error));
    put_warnings(duty, message);
    lp_link_send(duty->link, LP_SAY_REPORT, message);
}

static int run_step(struct duty *duty, const struct lp_heard *heard, struct lp_error *err)
{
    uint32_t seat = lp_link_seat(duty->link);
    uint64_t agents = lp_heard_whole(heard, "agents", UINT32_MAX);
    uint64_t index = lp_heard_whole(heard, "plan", UINT32_MAX);
    uint64_t seed = lp_heard_whole(heard, "seed", INT64_MAX);
    duty->step = lp_heard_whole(heard, "step", INT64_MAX);
    duty->hooks.interval_ns = LP_MAX(lp_heard_whole(heard, "lap_ns", 3600 * LP_S), 50 * LP_MS);
    if (heard->reading.rc < 0)
        return lp_error_invalid(err, "a step's order makes no sense: %s", heard->error.text);
    lp_link_forget(duty->link);
    if (seat >= agents)
        return 0;
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    int rc = lp_admission_plan(&duty->customs, index, &plan, err);
    if (rc < 0)
        return rc;

    duty->laps = duty->stages_begun = 0;
    duty->hooks.stagger = (double)seat / (double)agents;
    const struct lp_step_config order = {
        .plan = &plan,
        .resources = &duty->customs.resources,
        .seed = lp_random_derive(seed, seat),
        .progress = &lp_progress_silent,
        .event = {.subject = "", .step = duty->step},
        .warnings = &duty->warnings,
        .hooks = &duty->hooks,
    };
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    lp_link_set_resting(duty->link, false);
    rc = check_signal(duty, lp_step_run(&order, &step, err), err);
    report(duty, &step, rc < 0 ? err->text : NULL);
    return rc;
}

static int obey(struct duty *duty, const char *run, struct lp_error *err)
{
    for (;;) {
        lp_link_set_resting(duty->link, duty->has_plan);
        LP_AUTO(lp_freep) char *order = lp_link_await_order(duty->link);
        if (!order)
            return check_signal(duty, 0, err);
        LP_AUTO(lp_heard_done) struct lp_heard heard = {0};
        int rc = lp_heard_parse(&heard, order, strlen(order));
        if (rc == 0 && heard.type == LP_SAY_PLAN && !duty->has_plan) {
            lp_agent_log(duty->agent, "joined run %s", run);
            rc = prepare(duty, &heard, err);
        } else if (rc == 0 && heard.type == LP_SAY_STEP && duty->has_plan) {
            rc = run_step(duty, &heard, err);
        }
        if (rc < 0)
            return rc;
    }
}

/* Leaving at once would leave no one to send the bad news again, should Redis lose it. */
static void take_leave(struct duty *duty, const char *error)
{
    json_t *bye = lp_say(LP_SAY_BYE);
    lp_json_put(bye, "error", lp_json_string(error));
    lp_link_send(duty->link, LP_SAY_BYE, bye);
    lp_link_set_resting(duty->link, true);
    for (char *order = NULL; (order = lp_link_await_order(duty->link));)
        free(order);
}

int lp_agent_session_run(const struct lp_agent *agent, struct lp_redis *redis,
                         const struct lp_summons *summons, struct lp_error *err)
{
    struct duty duty = {
        .hooks = {.await_start = await_start,
                  .note_start = note_start,
                  .take_interval = take_interval},
        .agent = agent,
    };
    int rc = lp_link_open(agent, redis, summons, &duty.link, err);
    if (rc < 0)
        return rc;
    rc = obey(&duty, summons->run, err);
    lp_admission_done(&duty.customs);
    lp_warnings_done(&duty.warnings);
    if (rc < 0)
        take_leave(&duty, err->text);
    struct lp_error cause;
    enum lp_link_state state = lp_link_close(duty.link, rc < 0 ? &cause : err);
    if (rc < 0)
        return -EIO;
    if (state == LP_LINK_ORPHANED)
        return -ETIMEDOUT;
    return duty.has_plan ? 0 : -EAGAIN;
}
