#include "fleet/coordinator/transport.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"

/* Few enough large events that they are still in the cache when they are read. */
#define BATCH 200
#define RETRY_NS (50 * LP_MS)

/* hiredis formats only the plain integer types. */
static unsigned long long ms(uint64_t ns)
{
    return ns / LP_MS;
}

/* Longer than an agent's longest timeout, so that whoever still listens finds the keys. */
static unsigned long long lifetime_ms(const struct lp_coordinator_transport *transport)
{
    return ms(LP_MAX(4 * transport->timeout_ns, 60 * LP_S));
}

void lp_coordinator_transport_done(struct lp_coordinator_transport *transport)
{
    lp_redis_freep(&transport->redis);
    lp_free_texts(transport->commands, transport->command_count);
    lp_free_texts(transport->tokens, transport->token_count);
    lp_free_texts(transport->seats, transport->token_count);
    free(transport->cursor);
    free(transport->plan);
    free(transport->invitation);
}

void lp_coordinator_transport_invite(struct lp_coordinator_transport *transport)
{
    json_t *invitation = lp_message_new(LP_MESSAGE_INVITATION);
    lp_json_put(invitation, "run", lp_json_string(transport->run));
    lp_message_put_integer(invitation, "timeout_ns", transport->timeout_ns);
    lp_message_put_integer(invitation, "beat_ns", transport->beat_ns);
    transport->invitation = lp_message_text(invitation);
}

void lp_coordinator_transport_add_agent(struct lp_coordinator_transport *transport,
                                        const char *token, const char *keys)
{
    size_t index = transport->token_count;
    char *seat = lp_format("%zu %s", index, keys);
    *LP_APPEND(transport->seats, index) = seat;
    *LP_APPEND(transport->tokens, transport->token_count) = lp_strdup(token);
    transport->indexes_sent = false;
    free(LP_TAKE(transport->invitation));
}

static char *numbered(struct lp_coordinator_transport *transport, json_t *message)
{
    lp_message_put_integer(message, "number", ++transport->last_number);
    return lp_message_text(message);
}

void lp_coordinator_transport_send(struct lp_coordinator_transport *transport,
                                   enum lp_message_type type, json_t *message)
{
    size_t kept = type == LP_MESSAGE_STEP; /* The plan comes first, and stays until the next. */
    while ((type == LP_MESSAGE_STEP || type == LP_MESSAGE_PLAN) && transport->command_count > kept)
        free(transport->commands[--transport->command_count]);
    transport->commands_sent = LP_MIN(transport->commands_sent, transport->command_count);
    *LP_APPEND(transport->commands, transport->command_count) = numbered(transport, message);
}

void lp_coordinator_transport_store_plan(struct lp_coordinator_transport *transport, char *sealed,
                                         size_t part_bytes)
{
    free(transport->plan);
    transport->plan = sealed;
    transport->plan_sent = false;
    transport->part_bytes = part_bytes;
}

static void queue_plan(struct lp_coordinator_transport *transport)
{
    if (!transport->plan)
        return;
    const size_t size = transport->plan_sent ? 0 : strlen(transport->plan);
    if (size > 0)
        lp_redis_queue(transport->redis, "DEL " LP_KEY_PLAN, transport->run);
    for (size_t at = 0; at < size; at += transport->part_bytes)
        lp_redis_queue(transport->redis, "XADD " LP_KEY_PLAN " 0-%llu m %b", transport->run,
                       (unsigned long long)(at / transport->part_bytes) + 1, transport->plan + at,
                       LP_MIN(transport->part_bytes, size - at));
    transport->plan_sent = true;
    lp_redis_queue(transport->redis, "PEXPIRE " LP_KEY_PLAN " %llu", transport->run,
                   lifetime_ms(transport));
}

/* Indexes go first: an agent that finds commands and a lease but no index concludes that it is not
 * needed. */
static void queue_commands(struct lp_coordinator_transport *transport)
{
    struct lp_redis *redis = transport->redis;
    for (size_t i = 0; !transport->indexes_sent && i < transport->token_count; i++)
        lp_redis_queue(redis, "SET " LP_KEY_AGENT_INDEX " %s PX %llu", transport->run,
                       transport->tokens[i], transport->seats[i], lifetime_ms(transport));
    transport->indexes_sent = true;
    queue_plan(transport);
    for (; transport->commands_sent < transport->command_count; transport->commands_sent++)
        lp_redis_queue(redis, "XADD " LP_KEY_COMMANDS " * m %s", transport->run,
                       transport->commands[transport->commands_sent]);
    lp_redis_queue(redis, "PEXPIRE " LP_KEY_COMMANDS " %llu", transport->run,
                   lifetime_ms(transport));
    if (lp_now_ns() < transport->beat_due_ns)
        return;
    transport->beat_due_ns = lp_now_ns() + transport->beat_ns / 2;
    lp_redis_queue(redis, "SET " LP_KEY_LEASE " %llu:%llu PX %llu", transport->run,
                   (unsigned long long)transport->epoch, (unsigned long long)++transport->beats,
                   lifetime_ms(transport));
}

static void queue_restoring(struct lp_coordinator_transport *transport)
{
    /* Agents may not create the stream, since they could not make it expire. */
    lp_redis_queue(transport->redis, "XADD " LP_KEY_EVENTS " * m %s", transport->run, "");
    lp_redis_queue(transport->redis, "DEL " LP_KEY_COMMANDS, transport->run);
    free(LP_TAKE(transport->cursor));
    transport->commands_sent = transport->beat_due_ns = 0;
    transport->indexes_sent = transport->plan_sent = transport->holds_invitation = false;
    transport->epoch++;
}

/* Gives the place of the reply that holds the current invitation, or 0. */
static size_t queue_invitation(struct lp_coordinator_transport *transport)
{
    struct lp_redis *redis = transport->redis;
    if (!transport->invitation) {
        if (transport->holds_invitation)
            lp_redis_queue(redis, "DEL " LP_KEY_INVITATION, transport->fleet);
        transport->holds_invitation = false;
        return 0;
    }
    lp_redis_queue(redis, "SET " LP_KEY_INVITATION " %s %s PX %llu", transport->fleet,
                   transport->invitation, transport->holds_invitation ? "XX" : "NX",
                   ms(transport->timeout_ns / 2));
    if (transport->owes_wakeup) {
        lp_redis_queue(redis, "XADD " LP_KEY_WAKEUP " MAXLEN 1 * m %s", transport->fleet,
                       transport->run);
        lp_redis_queue(redis, "PEXPIRE " LP_KEY_WAKEUP " %llu", transport->fleet,
                       ms(transport->timeout_ns));
    }
    return lp_redis_queue(redis, "GET " LP_KEY_INVITATION, transport->fleet);
}

static void note_invitation(struct lp_coordinator_transport *transport, const char *current)
{
    bool is_ours = current && strcmp(current, transport->invitation) == 0;
    transport->owes_wakeup = is_ours && !transport->holds_invitation;
    transport->holds_invitation = is_ours;
    transport->fleet_is_taken = current && !is_ours;
}

/* Gives how many there were. */
static size_t deliver_all(struct lp_coordinator_transport *transport, const redisReply *reply)
{
    struct lp_entry entry;
    size_t count = 0;
    for (; lp_redis_entry(reply, count, &entry); count++) {
        free(transport->cursor);
        transport->cursor = lp_strdup(entry.id);
        if (entry.size > 0)
            transport->deliver(transport, &entry);
    }
    return count;
}

static int exchange(struct lp_coordinator_transport *transport, uint64_t wait_ns,
                    struct lp_error *err)
{
    struct lp_redis *redis = transport->redis;
    bool restores = !transport->intact;
    if (restores)
        queue_restoring(transport);
    size_t kept = lp_redis_queue(redis, "PEXPIRE " LP_KEY_EVENTS " %llu", transport->run,
                                 lifetime_ms(transport));
    queue_commands(transport);
    size_t invitation = queue_invitation(transport);
    const char *cursor = transport->cursor ? transport->cursor : "0";
    lp_redis_queue(redis, "XTRIM " LP_KEY_EVENTS " MINID %s", transport->run, cursor);
    size_t events =
        lp_redis_queue(redis, "XREAD COUNT %d BLOCK %llu STREAMS " LP_KEY_EVENTS " %s", BATCH,
                       ms(LP_MIN(wait_ns, transport->beat_ns / 2)) + 1, transport->run, cursor);
    uint64_t asked_ns = lp_now_ns();
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    transport->intact = false;
    int rc = lp_redis_call(redis, transport->beat_ns + transport->timeout_ns / 3, &replies, err);
    if (rc < 0)
        return rc;
    transport->intact = replies.items[kept]->integer == 1;
    if (restores)
        transport->restored_ns = lp_now_ns();
    if (invitation)
        note_invitation(transport, lp_redis_text(replies.items[invitation]));
    if (deliver_all(transport, replies.items[events]) < BATCH && transport->intact)
        transport->caught_up_ns = asked_ns;
    return 0;
}

int lp_coordinator_transport_poll(struct lp_coordinator_transport *transport, uint64_t wait_ns,
                                  struct lp_error *err)
{
    uint64_t asked_ns = lp_now_ns();
    int rc = exchange(transport, wait_ns, err);
    /* A call that works takes a heartbeat at most, and one that fails a third of the timeout more.
     * Beyond that this process was not running, and the silence is neither Redis's nor an agent's.
     */
    uint64_t gap_ns = transport->polled_ns ? lp_now_ns() - transport->polled_ns : 0;
    transport->polled_ns = lp_now_ns();
    if (gap_ns > 2 * transport->timeout_ns / 3) {
        transport->absence_ns = LP_MAX(transport->absence_ns, gap_ns);
        transport->restored_ns = asked_ns = transport->polled_ns;
    }
    if (rc == 0) {
        transport->down_since_ns = 0;
        return 0;
    }
    if (transport->down_since_ns == 0)
        transport->down_since_ns = asked_ns;
    if (rc == -EACCES || rc == -EINTR)
        return rc;
    if (lp_now_ns() - transport->down_since_ns >= transport->timeout_ns)
        return lp_error_wrap(err, -ETIMEDOUT, "gave up after %s",
                             lp_units_round((double)transport->timeout_ns, LP_UNIT_DURATION).text);
    nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    return 0;
}

void lp_coordinator_transport_end(struct lp_coordinator_transport *transport)
{
    struct lp_redis *redis = transport->redis;
    free(LP_TAKE(transport->invitation));
    queue_invitation(transport);
    /* Only the `end` command is left to expire. */
    LP_AUTO(lp_freep) char *end = numbered(transport, lp_message_new(LP_MESSAGE_END));
    lp_redis_queue(redis, "XADD " LP_KEY_COMMANDS " MAXLEN 1 * m %s", transport->run, end);
    lp_redis_queue(redis, "PEXPIRE " LP_KEY_COMMANDS " %llu", transport->run,
                   lifetime_ms(transport));
    lp_redis_queue(redis, "DEL " LP_KEY_EVENTS " " LP_KEY_LEASE " " LP_KEY_PLAN, transport->run,
                   transport->run, transport->run);
    for (size_t i = 0; i < transport->token_count; i++)
        lp_redis_queue(redis, "DEL " LP_KEY_AGENT_INDEX, transport->run, transport->tokens[i]);
    lp_redis_call(redis, LP_S, NULL, &(struct lp_error){0});
}
