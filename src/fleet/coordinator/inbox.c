#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "fleet/coordinator/state.h"

/* A thousand agents may each have their own wording of one thing. */
#define WARNINGS_RELAYED 12
/* A provider may have to ask its cloud about each, while the living wait for a sign of us. */
#define FAULTS_EXPLAINED 5
#define JUDGING_GAP_NS (100 * LP_MS)

static void relay_warnings(struct lp_coordinator *coordinator, const struct lp_member *member,
                           const struct lp_heard *heard)
{
    struct lp_cursor list = lp_cursor_field(heard->body, "warnings");
    struct lp_interner *relayed = &coordinator->relayed;
    for (size_t i = 0; i < lp_cursor_length(list) && relayed->count < WARNINGS_RELAYED; i++) {
        const char *code = lp_cursor_text(lp_cursor_field(lp_cursor_item(list, i), "code"));
        const char *text = lp_cursor_text(lp_cursor_field(lp_cursor_item(list, i), "message"));
        uint32_t next = relayed->count;
        if (lp_redis_is_name(code) && lp_interner_add(relayed, lp_slice_of(text)) == next)
            lp_warnings_add(coordinator->terms.warnings, code, "%.1000s (first said by %s)", text,
                            member->name);
    }
}

static void hear_error(struct lp_coordinator *coordinator, struct lp_member *member,
                       const struct lp_heard *heard)
{
    struct lp_cursor at = lp_cursor_field(heard->body, "error");
    if (!lp_cursor_has(at))
        return;
    lp_registry_lose(&coordinator->muster, member, lp_format("%.600s", lp_cursor_text(at)));
    if (!coordinator->refusal && coordinator->muster.seats)
        coordinator->refusal = lp_format("agent %s: %s", member->name, member->fault);
}

static void hear_of_step(struct lp_coordinator *coordinator, struct lp_member *member,
                         const struct lp_heard *heard)
{
    if (lp_heard_whole(heard, "step", INT64_MAX) != coordinator->step || !coordinator->ledger ||
        member->seat >= coordinator->agents)
        return;
    if (heard->type == LP_SAY_READY) {
        uint32_t stages = (uint32_t)lp_heard_whole(heard, "stage", LP_JOBS_MAX) + 1;
        uint32_t *ready = &coordinator->stages_ready[member->seat];
        *ready = lp_cursor_failed(heard->body) ? *ready : LP_MAX(*ready, stages);
        return;
    }
    lp_aggregator_enter(coordinator->ledger, member->seat, heard);
    if (heard->type == LP_SAY_REPORT && !lp_cursor_failed(heard->body)) {
        relay_warnings(coordinator, member, heard);
        hear_error(coordinator, member, heard);
    }
}

static void hear_member(struct lp_coordinator *coordinator, const struct lp_heard *heard)
{
    struct lp_member *member = lp_registry_hear(&coordinator->muster, heard);
    if (heard->type < LP_SAY_HELLO)
        lp_cursor_fail(heard->body, "an order, where news belongs");
    if (!member || lp_cursor_failed(heard->body) || heard->type == LP_SAY_BEAT)
        return;
    if (heard->type == LP_SAY_PREPARED) {
        member->prepared = true;
        relay_warnings(coordinator, member, heard);
    } else if (heard->type == LP_SAY_BYE) {
        hear_error(coordinator, member, heard);
    } else {
        hear_of_step(coordinator, member, heard);
    }
}

static void hear_stranger(struct lp_coordinator *coordinator, const struct lp_heard *heard)
{
    const char *name = lp_heard_name(heard, "agent");
    if (lp_cursor_failed(heard->body) || coordinator->stranger)
        return;
    coordinator->stranger =
        lp_format("agent %s speaks protocol version %" PRIu64 ", and this longpole %d", name,
                  heard->protocol, LP_PROTOCOL);
    lp_warnings_add(coordinator->terms.warnings, "protocol", "%s; such agents were left out",
                    coordinator->stranger);
}

void lp_coordinator_hear(struct lp_post *post, const struct lp_entry *news)
{
    struct lp_coordinator *coordinator = LP_CONTAINER(post, struct lp_coordinator, post);
    LP_AUTO(lp_heard_done) struct lp_heard heard = {0};
    int rc = lp_heard_parse(&heard, news->data, news->size);
    if (rc == -EPROTONOSUPPORT)
        hear_stranger(coordinator, &heard);
    else if (rc == 0 && heard.type == LP_SAY_HELLO)
        lp_registry_greet(&coordinator->muster, &heard, coordinator->terms.warnings);
    else if (rc == 0)
        hear_member(coordinator, &heard);
    if ((rc == -EINVAL || heard.reading.rc < 0) && coordinator->garbage++ == 0)
        coordinator->first_garbage = heard.error;
}

void lp_coordinator_explain(struct lp_coordinator *coordinator, struct lp_member *member)
{
    const struct lp_coordinator_config *terms = &coordinator->terms;
    if (coordinator->explained++ >= FAULTS_EXPLAINED)
        return;
    LP_AUTO(lp_freep)
    char *why = terms->explain ? terms->explain(terms->context, member->name) : NULL;
    if (why) {
        LP_AUTO(lp_freep) char *fault = member->fault;
        member->fault = lp_format("%s: %s", fault, why);
    }
}

int lp_coordinator_turn(struct lp_coordinator *coordinator, uint64_t wait_ns, struct lp_error *err)
{
    const struct lp_post *post = &coordinator->post;
    int rc = lp_post_turn(&coordinator->post, wait_ns, err);
    if (rc < 0 || post->caught_up_ns < post->restored_ns + post->timeout_ns ||
        post->caught_up_ns < coordinator->judged_ns + JUDGING_GAP_NS)
        return rc;
    coordinator->judged_ns = post->caught_up_ns;
    struct lp_member *member = NULL;
    for (size_t i = 0; (member = lp_registry_next_silent(
                            &coordinator->muster, post->caught_up_ns - post->timeout_ns, &i));) {
        lp_registry_lose(
            &coordinator->muster, member,
            lp_format("silent for %s",
                      lp_units_exact_integer(post->timeout_ns, LP_UNIT_DURATION).text));
        lp_coordinator_explain(coordinator, member);
    }
    return 0;
}
