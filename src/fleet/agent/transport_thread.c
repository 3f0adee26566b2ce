/* The link's own thread. It holds the lock except while it waits, for Redis or for work. */
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "fleet/agent/transport_state.h"

#define RESTING_FACTOR 3
#define RETRY_NS (100 * LP_MS)

struct courier {
    struct lp_link *link;
    uint64_t sent;       /* The number of the last letter that Redis is thought to hold. */
    uint64_t last_order; /* Orders are numbered, and may come twice. */
    char *cursor;        /* In the stream of orders; NULL for its start. */
    char *lease;         /* "EPOCH COUNT", as last seen. */
    uint64_t alive_ns;   /* When it last changed. */
    uint64_t beat_due_ns;
    bool failing;
    struct lp_error failure;
};

static bool is_over(const struct lp_link *link)
{
    return link->state >= LP_LINK_ENDED;
}

static void move_on(struct lp_link *link, enum lp_link_state state)
{
    if (is_over(link))
        return;
    link->state = state;
    lp_interrupt_simulate(true);
    eventfd_write(link->main_fd, 1);
}

/* Redis may have lost anything, in either direction. */
static void start_over(struct courier *courier)
{
    courier->sent = 0;
    free(LP_TAKE(courier->cursor));
}

static void hear_order(struct courier *courier, const struct lp_entry *entry)
{
    struct lp_link *link = courier->link;
    LP_AUTO(lp_heard_done) struct lp_heard heard = {0};
    int rc = lp_heard_parse(&heard, entry->data, entry->size);
    uint64_t number = rc == 0 ? lp_heard_whole(&heard, "number", INT64_MAX) : 0;
    if (number == 0 || heard.type < LP_SAY_PLAN || heard.type > LP_SAY_END) {
        lp_agent_log(link->agent, "run %s: ignored an order that makes no sense",
                     link->summons->run);
        return;
    }
    if (number <= courier->last_order)
        return;
    courier->last_order = number;
    if (heard.type == LP_SAY_HALT || heard.type == LP_SAY_END) {
        move_on(link, heard.type == LP_SAY_HALT ? LP_LINK_HALTED : LP_LINK_ENDED);
        return;
    }
    link->orders = lp_resize(link->orders, link->order_count + 1, sizeof *link->orders);
    link->orders[link->order_count++] = lp_strndup(entry->data, entry->size);
    link->listening = false;
    eventfd_write(link->main_fd, 1);
}

static void hear_lease(struct courier *courier, const char *lease)
{
    if (!lease || (courier->lease && strcmp(lease, courier->lease) == 0))
        return;
    /* A new epoch: the coordinator has had to put its keys back. */
    if (courier->lease && strtoull(lease, NULL, 10) != strtoull(courier->lease, NULL, 10))
        start_over(courier);
    free(courier->lease);
    courier->lease = lp_strdup(lease);
    courier->alive_ns = lp_now_ns();
}

/* Seats are written before the lease, so without one a missing seat says nothing. */
static void hear_seat(struct lp_link *link, const char *seat, const char *lease)
{
    if (seat) {
        link->seat = (uint32_t)strtoul(seat, NULL, 10);
        link->seated = true;
        link->listening = false;
        eventfd_write(link->main_fd, 1);
    } else if (lease) {
        move_on(link, LP_LINK_UNWANTED);
    }
}

static void queue_news(struct courier *courier, uint64_t now_ns)
{
    const struct lp_link *link = courier->link;
    const char *run = link->summons->run;
    for (size_t i = 0; i < link->outbox.count; i++)
        if (link->outbox.letters[i].number > courier->sent)
            lp_redis_queue(link->redis, "XADD " LP_KEY_NEWS " NOMKSTREAM * m %s", run,
                           link->outbox.letters[i].text);
    if (now_ns < courier->beat_due_ns)
        return;
    uint64_t beat_ns = link->summons->beat_ns;
    courier->beat_due_ns += ((now_ns - courier->beat_due_ns) / beat_ns + 1) * beat_ns;
    if (link->redis->queued == 0) {
        LP_AUTO(lp_freep) char *beat = lp_link_sign(link, lp_say(LP_SAY_BEAT));
        lp_redis_queue(link->redis, "XADD " LP_KEY_NEWS " NOMKSTREAM * m %s", run, beat);
    }
}

static size_t queue_listening(const struct courier *courier, bool blocks, uint64_t now_ns)
{
    const struct lp_link *link = courier->link;
    const char *cursor = courier->cursor ? courier->cursor : "0";
    if (!blocks)
        return lp_redis_queue(link->redis, "XREAD STREAMS " LP_KEY_ORDERS " %s", link->summons->run,
                              cursor);
    int wait_ms = (int)((courier->beat_due_ns - now_ns) / LP_MS) + 1;
    return lp_redis_queue(link->redis, "XREAD BLOCK %d STREAMS " LP_KEY_ORDERS " %s", wait_ms,
                          link->summons->run, cursor);
}

static bool seeks_seat(const struct lp_link *link)
{
    return !link->seated && link->order_count > 0;
}

static int exchange(struct courier *courier)
{
    struct lp_link *link = courier->link;
    struct lp_redis *redis = link->redis;
    uint64_t now_ns = lp_now_ns();
    uint64_t newest = link->outbox.last_number;
    bool seeks = seeks_seat(link);
    queue_news(courier, now_ns);
    size_t orders = queue_listening(courier, link->listening && !seeks && !link->closing, now_ns);
    size_t lease = lp_redis_queue(redis, "GET " LP_KEY_LEASE, link->summons->run);
    size_t seat =
        seeks ? lp_redis_queue(redis, "GET " LP_KEY_SEAT, link->summons->run, link->token) : 0;

    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    pthread_mutex_unlock(&link->lock);
    int rc = lp_redis_call(redis, link->summons->beat_ns + link->summons->timeout_ns / 3, &replies,
                           &courier->failure);
    pthread_mutex_lock(&link->lock);
    if (rc < 0)
        return rc;

    link->offset = redis->offset;
    courier->sent = newest;
    struct lp_entry entry;
    for (size_t i = 0; lp_redis_entry(replies.items[orders], i, &entry); i++) {
        free(courier->cursor);
        courier->cursor = lp_strdup(entry.id);
        hear_order(courier, &entry);
    }
    const char *lease_text = lp_redis_text(replies.items[lease]);
    hear_lease(courier, lease_text);
    if (seeks)
        hear_seat(link, lp_redis_text(replies.items[seat]), lease_text);
    for (size_t i = 0; i < orders; i++)
        if (!lp_redis_text(replies.items[i]))
            return lp_error_set(&courier->failure, -ENOENT, "Redis has lost the run's keys");
    return seeks && !lease_text ? lp_error_set(&courier->failure, -ENOENT, "the run has no lease")
                                : 0;
}

static void judge_silence(struct courier *courier, int rc)
{
    struct lp_link *link = courier->link;
    uint64_t patience_ns = link->summons->timeout_ns * (link->resting ? RESTING_FACTOR : 1);
    if (is_over(link) || (rc != -EACCES && lp_now_ns() - courier->alive_ns < patience_ns))
        return;
    lp_error_write(&link->trouble, 0, "gave it up after %s with no sign of its coordinator%s%s",
                   lp_units_round((double)(lp_now_ns() - courier->alive_ns), LP_UNIT_DURATION).text,
                   rc < 0 ? ": " : "", rc < 0 ? courier->failure.text : "");
    move_on(link, LP_LINK_ORPHANED);
}

static void doze(struct lp_link *link, uint64_t wait_ns)
{
    pthread_mutex_unlock(&link->lock);
    lp_link_doze(link->courier_fd, wait_ns);
    pthread_mutex_lock(&link->lock);
}

static bool has_unsent(const struct courier *courier)
{
    return courier->sent < courier->link->outbox.last_number;
}

void *lp_link_courier(void *link_pointer)
{
    struct lp_link *link = link_pointer;
    struct courier courier = {link, .alive_ns = lp_now_ns()};
    uint64_t chance = strtoull(link->token + strlen(link->token) - 8, NULL, 16);
    courier.beat_due_ns = courier.alive_ns + chance % link->summons->beat_ns;
    pthread_mutex_lock(&link->lock);
    while (!is_over(link) && (!link->closing || has_unsent(&courier))) {
        bool is_last = link->closing;
        int rc = exchange(&courier);
        if (is_last)
            break;
        if (rc < 0 && !courier.failing && !is_over(link))
            lp_agent_log(link->agent, "run %s: %s; trying on", link->summons->run,
                         courier.failure.text);
        courier.failing = rc < 0;
        judge_silence(&courier, rc);
        uint64_t now_ns = lp_now_ns();
        if (rc < 0) {
            start_over(&courier);
            doze(link, is_over(link) ? 0 : RETRY_NS + chance % RETRY_NS);
        } else if (!link->listening && !seeks_seat(link) && !has_unsent(&courier) &&
                   !is_over(link) && !link->closing && now_ns < courier.beat_due_ns) {
            doze(link, courier.beat_due_ns - now_ns);
        }
    }
    pthread_mutex_unlock(&link->lock);
    free(courier.cursor);
    free(courier.lease);
    return NULL;
}
