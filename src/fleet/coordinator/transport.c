#include "fleet/coordinator/transport.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"

#define BATCH 1000
#define RETRY_NS (50 * LP_MS)

/* hiredis formats only the plain integer types. */
static unsigned long long ms(uint64_t ns)
{
    return ns / LP_MS;
}

/* Longer than an agent's longest patience, so that whoever still listens finds the keys. */
static unsigned long long lifetime_ms(const struct lp_post *post)
{
    return ms(LP_MAX(4 * post->timeout_ns, 60 * LP_S));
}

void lp_post_done(struct lp_post *post)
{
    lp_redis_freep(&post->redis);
    lp_free_texts(post->orders, post->order_count);
    lp_free_texts(post->tokens, post->token_count);
    free(post->cursor);
    free(post->call);
}

void lp_post_call(struct lp_post *post)
{
    json_t *call = lp_say(LP_SAY_CALL);
    lp_json_put(call, "run", lp_json_string(post->run));
    lp_say_whole(call, "timeout_ns", post->timeout_ns);
    lp_say_whole(call, "beat_ns", post->beat_ns);
    post->call = lp_say_text(call);
}

void lp_post_seat(struct lp_post *post, const char *token)
{
    *LP_APPEND(post->tokens, post->token_count) = lp_strdup(token);
    post->seats_sent = false;
    free(LP_TAKE(post->call));
}

static char *numbered(struct lp_post *post, json_t *message)
{
    lp_say_whole(message, "number", ++post->last_number);
    return lp_say_text(message);
}

void lp_post_order(struct lp_post *post, enum lp_message_type type, json_t *message)
{
    while (type == LP_SAY_STEP && post->order_count > 1) /* The plan, which comes first, stays. */
        free(post->orders[--post->order_count]);
    post->orders_sent = LP_MIN(post->orders_sent, post->order_count);
    post->orders = lp_resize(post->orders, post->order_count + 1, sizeof *post->orders);
    post->orders[post->order_count++] = numbered(post, message);
}

/* Seats go before the orders and the lease, since agents take a seat's absence from those. */
static void queue_downward(struct lp_post *post)
{
    struct lp_redis *redis = post->redis;
    for (size_t i = 0; !post->seats_sent && i < post->token_count; i++)
        lp_redis_queue(redis, "SET " LP_KEY_SEAT " %u PX %llu", post->run, post->tokens[i],
                       (unsigned)i, lifetime_ms(post));
    post->seats_sent = true;
    for (; post->orders_sent < post->order_count; post->orders_sent++)
        lp_redis_queue(redis, "XADD " LP_KEY_ORDERS " * m %s", post->run,
                       post->orders[post->orders_sent]);
    lp_redis_queue(redis, "PEXPIRE " LP_KEY_ORDERS " %llu", post->run, lifetime_ms(post));
    if (lp_now_ns() < post->beat_due_ns)
        return;
    post->beat_due_ns = lp_now_ns() + post->beat_ns / 2;
    lp_redis_queue(redis, "SET " LP_KEY_LEASE " %llu:%llu PX %llu", post->run,
                   (unsigned long long)post->epoch, (unsigned long long)++post->beats,
                   lifetime_ms(post));
}

static void queue_restoring(struct lp_post *post)
{
    /* Agents may not create the stream, since they could not make it expire. */
    lp_redis_queue(post->redis, "XADD " LP_KEY_NEWS " * m %s", post->run, "");
    lp_redis_queue(post->redis, "DEL " LP_KEY_ORDERS, post->run);
    free(LP_TAKE(post->cursor));
    post->orders_sent = post->beat_due_ns = 0;
    post->seats_sent = post->holds_call = false;
    post->epoch++;
}

/* Gives the place of the reply that says whose call stands, or 0. */
static size_t queue_call(struct lp_post *post)
{
    struct lp_redis *redis = post->redis;
    if (!post->call) {
        if (post->holds_call)
            lp_redis_queue(redis, "DEL " LP_KEY_CALL, post->fleet);
        post->holds_call = false;
        return 0;
    }
    lp_redis_queue(redis, "SET " LP_KEY_CALL " %s %s PX %llu", post->fleet, post->call,
                   post->holds_call ? "XX" : "NX", ms(post->timeout_ns / 2));
    if (post->owes_bell) {
        lp_redis_queue(redis, "XADD " LP_KEY_BELL " MAXLEN 1 * m %s", post->fleet, post->run);
        lp_redis_queue(redis, "PEXPIRE " LP_KEY_BELL " %llu", post->fleet, ms(post->timeout_ns));
    }
    return lp_redis_queue(redis, "GET " LP_KEY_CALL, post->fleet);
}

static void note_call(struct lp_post *post, const char *standing)
{
    bool is_ours = standing && strcmp(standing, post->call) == 0;
    post->owes_bell = is_ours && !post->holds_call;
    post->holds_call = is_ours;
    post->call_is_taken = standing && !is_ours;
}

/* Gives how many there were. */
static size_t deliver_all(struct lp_post *post, const redisReply *reply)
{
    struct lp_entry entry;
    size_t count = 0;
    for (; lp_redis_entry(reply, count, &entry); count++) {
        free(post->cursor);
        post->cursor = lp_strdup(entry.id);
        if (entry.size > 0)
            post->deliver(post, &entry);
    }
    return count;
}

static int exchange(struct lp_post *post, uint64_t wait_ns, struct lp_error *err)
{
    struct lp_redis *redis = post->redis;
    bool restores = !post->intact;
    if (restores)
        queue_restoring(post);
    size_t kept =
        lp_redis_queue(redis, "PEXPIRE " LP_KEY_NEWS " %llu", post->run, lifetime_ms(post));
    queue_downward(post);
    size_t call = queue_call(post);
    const char *cursor = post->cursor ? post->cursor : "0";
    lp_redis_queue(redis, "XTRIM " LP_KEY_NEWS " MINID %s", post->run, cursor);
    size_t news =
        lp_redis_queue(redis, "XREAD COUNT %d BLOCK %llu STREAMS " LP_KEY_NEWS " %s", BATCH,
                       ms(LP_MIN(wait_ns, post->beat_ns / 2)) + 1, post->run, cursor);
    uint64_t asked_ns = lp_now_ns();
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    post->intact = false;
    int rc = lp_redis_call(redis, post->beat_ns + post->timeout_ns / 3, &replies, err);
    if (rc < 0)
        return rc;
    post->intact = replies.items[kept]->integer == 1;
    if (restores)
        post->restored_ns = lp_now_ns();
    if (call)
        note_call(post, lp_redis_text(replies.items[call]));
    if (deliver_all(post, replies.items[news]) < BATCH && post->intact)
        post->caught_up_ns = asked_ns;
    return 0;
}

int lp_post_turn(struct lp_post *post, uint64_t wait_ns, struct lp_error *err)
{
    uint64_t asked_ns = lp_now_ns();
    int rc = exchange(post, wait_ns, err);
    if (rc == 0) {
        post->down_since_ns = 0;
        return 0;
    }
    if (post->down_since_ns == 0)
        post->down_since_ns = asked_ns;
    if (rc == -EACCES || rc == -EINTR)
        return rc;
    if (lp_now_ns() - post->down_since_ns >= post->timeout_ns)
        return lp_error_wrap(err, -ETIMEDOUT, "gave up after %s",
                             lp_units_round((double)post->timeout_ns, LP_UNIT_DURATION).text);
    nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    return 0;
}

void lp_post_end(struct lp_post *post)
{
    struct lp_redis *redis = post->redis;
    free(LP_TAKE(post->call));
    queue_call(post);
    /* The plan may hold credentials, so only the last word is left to expire. */
    LP_AUTO(lp_freep) char *end = numbered(post, lp_say(LP_SAY_END));
    lp_redis_queue(redis, "XADD " LP_KEY_ORDERS " MAXLEN 1 * m %s", post->run, end);
    lp_redis_queue(redis, "PEXPIRE " LP_KEY_ORDERS " %llu", post->run, lifetime_ms(post));
    lp_redis_queue(redis, "DEL " LP_KEY_NEWS " " LP_KEY_LEASE, post->run, post->run);
    for (size_t i = 0; i < post->token_count; i++)
        lp_redis_queue(redis, "DEL " LP_KEY_SEAT, post->run, post->tokens[i]);
    lp_redis_call(redis, LP_S, NULL, &(struct lp_error){0});
}
