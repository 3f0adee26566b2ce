#include "base/bounded_queue.h"

#include <assert.h>

void lp_bounded_queue_init(struct lp_bounded_queue *relay, uint32_t size)
{
    assert(size >= 4);
    *relay = (struct lp_bounded_queue){.size = size};
    pthread_mutex_init(&relay->lock, NULL);
    pthread_cond_init(&relay->changed, NULL);
}

void lp_bounded_queue_done(struct lp_bounded_queue *relay)
{
    pthread_mutex_destroy(&relay->lock);
    pthread_cond_destroy(&relay->changed);
}

static uint64_t full_count(const struct lp_bounded_queue *relay)
{
    return relay->filled - relay->emptied;
}

/* The other thread is woken outside the lock, or it would block on the lock at once. */
static void unlock(struct lp_bounded_queue *relay, bool wake)
{
    pthread_mutex_unlock(&relay->lock);
    if (wake)
        pthread_cond_signal(&relay->changed);
}

bool lp_bounded_queue_push(struct lp_bounded_queue *relay, uint32_t *out_next)
{
    pthread_mutex_lock(&relay->lock);
    relay->filled++;
    while (full_count(relay) == relay->size && !relay->closed)
        pthread_cond_wait(&relay->changed, &relay->lock);
    *out_next = (uint32_t)(relay->filled % relay->size);
    const bool open = !relay->closed;
    unlock(relay, full_count(relay) == relay->size / 4);
    return open;
}

void lp_bounded_queue_drain(struct lp_bounded_queue *relay)
{
    pthread_mutex_lock(&relay->lock);
    pthread_cond_signal(&relay->changed);
    while (full_count(relay) > 0 && !relay->closed)
        pthread_cond_wait(&relay->changed, &relay->lock);
    pthread_mutex_unlock(&relay->lock);
}

bool lp_bounded_queue_pop(struct lp_bounded_queue *relay, uint32_t *out_number)
{
    pthread_mutex_lock(&relay->lock);
    while (full_count(relay) == 0 && !relay->closed)
        pthread_cond_wait(&relay->changed, &relay->lock);
    *out_number = (uint32_t)(relay->emptied % relay->size);
    const bool any = full_count(relay) > 0;
    pthread_mutex_unlock(&relay->lock);
    return any;
}

void lp_bounded_queue_release(struct lp_bounded_queue *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->emptied++;
    unlock(relay, full_count(relay) == 0 || relay->size - full_count(relay) == relay->size / 4);
}

void lp_bounded_queue_close(struct lp_bounded_queue *relay)
{
    pthread_mutex_lock(&relay->lock);
    relay->closed = true;
    unlock(relay, true);
}
