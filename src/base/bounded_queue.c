#include "base/bounded_queue.h"

#include <assert.h>

void lp_bounded_queue_init(struct lp_bounded_queue *queue, uint32_t size)
{
    assert(size >= 4);
    *queue = (struct lp_bounded_queue){.size = size};
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
}

void lp_bounded_queue_done(struct lp_bounded_queue *queue)
{
    pthread_mutex_destroy(&queue->lock);
    pthread_cond_destroy(&queue->changed);
}

static uint64_t full_count(const struct lp_bounded_queue *queue)
{
    return queue->filled - queue->emptied;
}

/* The other thread is woken outside the lock, or it would block on the lock at once. */
static void unlock(struct lp_bounded_queue *queue, bool wake)
{
    pthread_mutex_unlock(&queue->lock);
    if (wake)
        pthread_cond_signal(&queue->changed);
}

bool lp_bounded_queue_push(struct lp_bounded_queue *queue, uint32_t *out_next)
{
    pthread_mutex_lock(&queue->lock);
    queue->filled++;
    while (full_count(queue) == queue->size && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    *out_next = (uint32_t)(queue->filled % queue->size);
    const bool open = !queue->closed;
    unlock(queue, full_count(queue) == queue->size / 4);
    return open;
}

void lp_bounded_queue_drain(struct lp_bounded_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    while (full_count(queue) > 0 && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    pthread_mutex_unlock(&queue->lock);
}

bool lp_bounded_queue_pop(struct lp_bounded_queue *queue, uint32_t *out_number)
{
    pthread_mutex_lock(&queue->lock);
    while (full_count(queue) == 0 && !queue->closed)
        pthread_cond_wait(&queue->changed, &queue->lock);
    *out_number = (uint32_t)(queue->emptied % queue->size);
    const bool any = full_count(queue) > 0;
    pthread_mutex_unlock(&queue->lock);
    return any;
}

void lp_bounded_queue_release(struct lp_bounded_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->emptied++;
    unlock(queue, full_count(queue) == 0 || queue->size - full_count(queue) == queue->size / 4);
}

void lp_bounded_queue_close(struct lp_bounded_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    unlock(queue, true);
}
