/* Takes turns over a ring of buffers, which one thread fills and another empties in that order.
 * The buffers are the caller's; this only says whose each is. A thread that had to wait sleeps on
 * until a quarter of the ring is ready for it, since waking one costs more than a buffer is worth.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* All private. */
struct lp_relay {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint32_t size;
    uint64_t filled, emptied;
    bool closed;
};

/* `size` buffers, at least 4. The first to be filled is number 0. */
void lp_relay_init(struct lp_relay *relay, uint32_t size);
void lp_relay_done(struct lp_relay *relay);

/* For the filler: hands its buffer over, and waits for the next. False once it is closed. */
bool lp_relay_pass(struct lp_relay *relay, uint32_t *out_next);
/* For the filler: waits until all that it handed over has been given back. */
void lp_relay_drain(struct lp_relay *relay);

/* For the emptier: waits for a full buffer. False once it is closed and none is left. */
bool lp_relay_take(struct lp_relay *relay, uint32_t *out_number);
void lp_relay_give_back(struct lp_relay *relay);

/* For either: it will do no more. */
void lp_relay_close(struct lp_relay *relay);
