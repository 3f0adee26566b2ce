/* File calls without io_uring: kernel AIO for O_DIRECT, and reads that the page cache can answer.
 * It never blocks. A call that would ends with -EAGAIN, or with -EOPNOTSUPP if all like it would,
 * and is then for blocking.h. It is the epoll back end's other half, and signals it through an
 * eventfd. */
#pragma once

#include "engine/io/io.h"

struct lp_aio;

/* Notes in `io` what it had to fall back to. */
int lp_aio_open(const struct lp_io_needs *needs, int done_fd, struct lp_io *io, struct lp_aio **out,
                struct lp_error *err);
/* No call may be out. Accepts NULL. */
void lp_aio_close(struct lp_aio *aio);

void lp_aio_queue(struct lp_aio *aio, struct lp_file_call *call);
/* Starts what was queued; true if some of it has finished already. */
bool lp_aio_submit(struct lp_aio *aio);
/* Gathers what has finished since the eventfd was last signalled. */
void lp_aio_reap(struct lp_aio *aio);
/* Calls done() on all that was gathered. */
void lp_aio_dispatch(struct lp_aio *aio, uint64_t now_ns);
