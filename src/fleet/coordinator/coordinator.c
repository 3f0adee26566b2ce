#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "fleet/coordinator/state.h"

/* Up to here a fleet beats twice a second, and sends each lap at once. */
#define SMALL_FLEET 100
#define TURN_NS (100 * LP_MS)
#define FIRST_ANSWER_NS (5 * LP_S)
#define BLOB_BYTES_MAX ((size_t)256 << 20)
#define BLOB_LIFETIME_MS (24 * 3600 * 1000)

static void coordinator_freep(struct lp_coordinator **pointer)
{
    struct lp_coordinator *coordinator = *pointer;
    if (!coordinator)
        return;
    lp_post_done(&coordinator->post);
    lp_registry_done(&coordinator->muster);
    lp_interner_done(&coordinator->relayed);
    free(coordinator->refusal);
    free(coordinator->stranger);
    free(coordinator);
}

static int await_redis(struct lp_redis *redis, uint64_t wait_ns, struct lp_error *err)
{
    uint64_t deadline_ns = lp_now_ns() + wait_ns;
    redis->wire.interruptible = true;
    int rc = 0;
    while ((rc = lp_redis_call(redis, FIRST_ANSWER_NS, NULL, err)) < 0 && rc != -EACCES &&
           lp_now_ns() < deadline_ns && !lp_interrupt_signal())
        nanosleep(&(struct timespec){.tv_nsec = 20 * LP_MS}, NULL);
    redis->wire.interruptible = false;
    return lp_interrupt_signal() ? -EINTR : rc;
}

int lp_coordinator_open(const struct lp_coordinator_config *terms, uint64_t wait_ns,
                        struct lp_coordinator **out, struct lp_error *err)
{
    LP_AUTO(coordinator_freep) struct lp_coordinator *coordinator = lp_alloc(sizeof *coordinator);
    coordinator->terms = *terms;
    coordinator->muster.wanted = terms->agents;
    coordinator->post = (struct lp_post){
        .fleet = terms->fleet,
        .run = terms->run_id,
        .timeout_ns = terms->timeout_ns,
        .beat_ns = LP_MIN(terms->timeout_ns / 6, terms->agents > SMALL_FLEET ? LP_S : LP_S / 2),
        .deliver = lp_coordinator_hear,
    };
    int rc = lp_redis_new(terms->redis_url, &coordinator->post.redis, err);
    if (rc == 0)
        rc = await_redis(coordinator->post.redis, wait_ns, err);
    if (rc == 0)
        *out = LP_TAKE(coordinator);
    return rc;
}

void lp_coordinator_close(struct lp_coordinator *coordinator)
{
    if (!coordinator)
        return;
    if (coordinator->has_blob)
        lp_redis_queue(coordinator->post.redis, "DEL " LP_REDIS_BLOB_KEY);
    lp_post_end(&coordinator->post);
    if (coordinator->garbage > 0)
        lp_warnings_add(
            coordinator->terms.warnings, "bad_message",
            "%" PRIu64
            " message%s in Redis made no sense, and counted for nothing (the first: %.200s)",
            coordinator->garbage, coordinator->garbage == 1 ? "" : "s",
            coordinator->first_garbage.text);
    coordinator_freep(&coordinator);
}

int lp_coordinator_offer(struct lp_coordinator *coordinator, const char *path, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {0};
    int rc = lp_input_read_bytes(path, BLOB_BYTES_MAX, &input, err);
    if (rc < 0)
        return rc;
    coordinator->has_blob = true;
    lp_redis_queue(coordinator->post.redis, "SET " LP_REDIS_BLOB_KEY " %b PX %d", input.data,
                   input.size, BLOB_LIFETIME_MS);
    return lp_redis_call(coordinator->post.redis, 60 * LP_S, NULL, err);
}

void lp_coordinator_expect(struct lp_coordinator *coordinator, const char *agent, const char *host)
{
    lp_registry_expect(&coordinator->muster, agent, host);
}

/* Takes a turn while something is waited for, and says how far that has come. */
static int wait_on(struct lp_coordinator *coordinator, const char *what, uint32_t done,
                   uint64_t *shown_ns, struct lp_error *err)
{
    uint32_t wanted = coordinator->muster.wanted;
    if (lp_now_ns() - *shown_ns >= 2 * TURN_NS) {
        LP_AUTO(lp_freep)
        char *subject =
            lp_format("waiting for %u agent%s to %s", wanted, wanted == 1 ? "" : "s", what);
        /* A log hears of a fraction of 0 every time, so only the first is. */
        const struct lp_progress_event event = {
            LP_PHASE_PREPARE, subject,
            .fraction = *shown_ns ? LP_MAX((double)done / wanted, 1e-9) : 0};
        coordinator->terms.progress->show(coordinator->terms.progress, &event);
        *shown_ns = lp_now_ns();
    }
    int rc = lp_coordinator_turn(coordinator, TURN_NS, err);
    return lp_interrupt_signal() ? -EINTR : rc;
}

static int fail_for_absence(const struct lp_coordinator *coordinator, uint64_t wait_ns,
                            struct lp_error *err)
{
    const struct lp_member *first = coordinator->muster.seats[0];
    LP_AUTO(lp_freep) char *hint = NULL;
    if (coordinator->stranger)
        hint = lp_strdup(coordinator->stranger);
    else if (coordinator->post.call_is_taken)
        hint = lp_strdup("another run is still calling for them");
    else if (first->name[0] != '#')
        hint = lp_format("%s: %s", first->name, first->fault);
    else
        hint = lp_format("start them with: longpole agent --redis URL --fleet %s",
                         coordinator->terms.fleet);
    return lp_error_set(err, -ETIMEDOUT, "0 of %u agents came within %s; %s",
                        coordinator->muster.wanted,
                        lp_units_round((double)wait_ns, LP_UNIT_DURATION).text, hint);
}

int lp_coordinator_enlist(struct lp_coordinator *coordinator, uint64_t wait_ns,
                          struct lp_error *err)
{
    struct lp_registry *muster = &coordinator->muster;
    uint64_t deadline_ns = lp_now_ns() + wait_ns;
    uint64_t shown_ns = 0;
    lp_post_call(&coordinator->post);
    while (muster->present < muster->wanted && coordinator->post.caught_up_ns < deadline_ns) {
        int rc = wait_on(coordinator, "come", muster->present, &shown_ns, err);
        if (rc < 0)
            return rc;
    }
    uint32_t present = LP_MIN(muster->present, muster->wanted);
    lp_registry_give_seats(muster);
    for (uint32_t seat = 0; seat < present; seat++)
        lp_post_seat(&coordinator->post, muster->seats[seat]->token);
    for (uint32_t seat = present; seat < muster->wanted; seat++)
        if (!muster->seats[seat]->token)
            lp_coordinator_explain(coordinator, muster->seats[seat]);
    return present > 0 ? 0 : fail_for_absence(coordinator, wait_ns, err);
}

static uint32_t count_settled(const struct lp_registry *muster)
{
    uint32_t count = 0;
    for (uint32_t seat = 0; seat < muster->wanted; seat++)
        count += muster->seats[seat]->prepared || muster->seats[seat]->fault;
    return count;
}

int lp_coordinator_prepare(struct lp_coordinator *coordinator, const struct lp_plan_bundle *bundle,
                           struct lp_error *err)
{
    json_t *order = lp_say(LP_SAY_PLAN);
    json_object_set(order, "plans", bundle->plans);
    json_object_set(order, "files", bundle->files);
    lp_post_order(&coordinator->post, LP_SAY_PLAN, order);
    uint64_t shown_ns = 0;
    for (uint32_t settled = 0; settled < coordinator->muster.wanted && !coordinator->refusal;) {
        int rc = wait_on(coordinator, "prepare", settled, &shown_ns, err);
        if (rc < 0)
            return rc;
        settled = count_settled(&coordinator->muster);
    }
    return coordinator->refusal ? lp_error_set(err, -EIO, "%s", coordinator->refusal) : 0;
}
