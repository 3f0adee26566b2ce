/* Coordinates a ring of buffers, which one thread fills and another empties in that order.
 * The buffers are the caller's; this only tracks which thread owns each. A thread that waits sleeps
 * until a quarter of the ring is ready for it, since waking one costs more than handling a buffer.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* All private. */
struct lp_bounded_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t size;
    uint64_t filled, emptied;
    bool closed;
};

/* `size` buffers, at least 4. The first to be filled is number 0. */
void lp_bounded_queue_init(struct lp_bounded_queue *queue, uint32_t size);
void lp_bounded_queue_done(struct lp_bounded_queue *queue);

/* For the producer: submits its buffer, and waits for the next. False once it is closed. */
bool lp_bounded_queue_push(struct lp_bounded_queue *queue, uint32_t *out_next);
/* For the producer: waits until every buffer that it submitted has been released. */
void lp_bounded_queue_drain(struct lp_bounded_queue *queue);

/* For the consumer: waits for a full buffer. False once it is closed and none is left. */
bool lp_bounded_queue_pop(struct lp_bounded_queue *queue, uint32_t *out_number);
void lp_bounded_queue_release(struct lp_bounded_queue *queue);

/* Either thread calls this when it has finished. */
void lp_bounded_queue_close(struct lp_bounded_queue *queue);
