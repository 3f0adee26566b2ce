#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "fleet/agent/transport_state.h"

void lp_link_doze(int fd, uint64_t wait_ns)
{
    const struct timespec timeout = lp_timespec(wait_ns);
    if (ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, &timeout, NULL) > 0)
        eventfd_read(fd, &(eventfd_t){0});
}

char *lp_link_sign(const struct lp_link *link, json_t *message)
{
    lp_json_put(message, "agent", lp_json_string(link->agent->name));
    lp_json_put(message, "token", lp_json_string(link->token));
    return lp_say_text(message);
}

static void link_free(struct lp_link *link)
{
    lp_outbox_clear(&link->outbox);
    lp_free_texts(link->orders, link->order_count);
    free(link->token);
    lp_closep(&link->courier_fd);
    lp_closep(&link->main_fd);
    free(link);
}

int lp_link_open(const struct lp_agent *agent, struct lp_redis *redis,
                 const struct lp_summons *summons, struct lp_link **out, struct lp_error *err)
{
    struct lp_link *link = lp_alloc(sizeof *link);
    *link = (struct lp_link){
        .agent = agent,
        .summons = summons,
        .redis = redis,
        .token = lp_redis_new_password(),
        .courier_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .main_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    json_t *hello = lp_say(LP_SAY_HELLO);
    lp_json_put(hello, "host", lp_json_string(agent->host));
    lp_outbox_add(&link->outbox, lp_link_sign(link, hello), false);
    int rc = link->courier_fd < 0 || link->main_fd < 0
                 ? -EMFILE
                 : lp_interrupt_start_thread(&link->thread, "courier", lp_link_courier, link);
    if (rc < 0) {
        link_free(link);
        return lp_error_errno(err, -rc, "start a thread");
    }
    *out = link;
    return 0;
}

enum lp_link_state lp_link_close(struct lp_link *link, struct lp_error *err)
{
    pthread_mutex_lock(&link->lock);
    link->closing = true;
    pthread_mutex_unlock(&link->lock);
    eventfd_write(link->courier_fd, 1);
    pthread_join(link->thread, NULL);
    lp_interrupt_simulate(false);
    enum lp_link_state state = link->state;
    if (state == LP_LINK_ORPHANED)
        *err = link->trouble;
    link_free(link);
    return state;
}

void lp_link_send(struct lp_link *link, enum lp_message_type type, json_t *message)
{
    char *text = lp_link_sign(link, message);
    pthread_mutex_lock(&link->lock);
    lp_outbox_add(&link->outbox, text, type == LP_SAY_LAP);
    pthread_mutex_unlock(&link->lock);
    /* All of a fleet measure in step. A large one, which has the slowest heartbeat, leaves such
     * news to that, whose phase is each agent's own, so that they do not all speak at once. */
    if ((type != LP_SAY_LAP && type != LP_SAY_BEGAN) || link->summons->beat_ns < LP_S)
        eventfd_write(link->courier_fd, 1);
}

void lp_link_forget(struct lp_link *link)
{
    pthread_mutex_lock(&link->lock);
    lp_outbox_clear(&link->outbox);
    pthread_mutex_unlock(&link->lock);
}

void lp_link_set_resting(struct lp_link *link, bool resting)
{
    pthread_mutex_lock(&link->lock);
    link->resting = resting;
    pthread_mutex_unlock(&link->lock);
}

static char *take_order(struct lp_link *link)
{
    if (link->state != LP_LINK_UP || !link->seated || link->order_count == 0)
        return NULL;
    char *order = link->orders[0];
    memmove(link->orders, link->orders + 1, --link->order_count * sizeof *link->orders);
    return order;
}

char *lp_link_await_order(struct lp_link *link)
{
    for (;;) {
        pthread_mutex_lock(&link->lock);
        char *order = take_order(link);
        /* A halt counts as a signal, but the end is still to come. */
        bool waits = link->state == LP_LINK_HALTED
                         ? link->resting
                         : !order && link->state == LP_LINK_UP && !lp_interrupt_signal();
        bool is_news = waits && !link->listening;
        link->listening = waits;
        pthread_mutex_unlock(&link->lock);
        if (!waits)
            return order;
        if (is_news)
            eventfd_write(link->courier_fd, 1);
        lp_link_doze(link->main_fd, LP_S);
    }
}

enum lp_link_state lp_link_state(struct lp_link *link)
{
    pthread_mutex_lock(&link->lock);
    enum lp_link_state state = link->state;
    pthread_mutex_unlock(&link->lock);
    return state;
}

uint32_t lp_link_seat(struct lp_link *link)
{
    pthread_mutex_lock(&link->lock);
    uint32_t seat = link->seat;
    pthread_mutex_unlock(&link->lock);
    return seat;
}

struct lp_offset lp_link_offset(struct lp_link *link)
{
    pthread_mutex_lock(&link->lock);
    struct lp_offset offset = link->offset;
    pthread_mutex_unlock(&link->lock);
    return offset;
}
