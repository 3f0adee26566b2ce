/* Threads that make blocking file calls, one each at a time, for what neither io_uring nor kernel
 * AIO can do here. It keeps the queue depth, at the price of a lock and two wake-ups a call. */
#pragma once

#include "engine/io/io.h"

struct lp_call_pool;

/* Each finished call adds to the eventfd `done_fd`. */
int lp_call_pool_open(uint32_t threads, int done_fd, struct lp_call_pool **out,
                      struct lp_error *err);
/* No call may be out. Accepts NULL. */
void lp_call_pool_close(struct lp_call_pool *pool);

void lp_call_pool_add(struct lp_call_pool *pool, struct lp_file_call *call);
/* The finished calls, linked by `next`, with `result` set. */
struct lp_file_call *lp_call_pool_take(struct lp_call_pool *pool);
