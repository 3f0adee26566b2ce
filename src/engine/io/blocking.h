/* File calls that block: syncs, buffered writes, anything on tmpfs. A kernel queue would pass them
 * to a worker of its own, and the trip there and back, often twenty times the call, would count as
 * the disk's time. Here they are plain system calls, made by the loop's thread where nothing else
 * needs it, and otherwise by threads that time their own calls. */
#pragma once

#include "engine/io/io.h"

struct lp_blocking;

/* Its done() is called by the loop's dispatch(), with a time that leaves out what was not the
 * call's: the trip to a thread, and dropping the cache. */
struct lp_blocking_call {
    struct lp_file_call call;
    /* If not NULL, it is called in place of what `call` says. It gives -1 and errno on failure. */
    ssize_t (*make)(struct lp_blocking_call *call);
    uint64_t asked_ns; /* From when the caller times it. */
    bool drops_cache;  /* The file's pages are dropped first. */
    bool after_queued; /* What call_file() was given must reach the kernel first. */
    bool goes_first;   /* In the loop, it does not wait for earlier calls. */

    /* The rest is private. */
    bool is_made;
    uint64_t took_ns, dropping_ns;
};

/* The loop's one instance, which is made on first use and closed with the loop. */
struct lp_blocking *lp_blocking_of(struct lp_io *io);

/* The loop's wait() makes the call, and does nothing else meanwhile. Calls go in order, and the
 * wait for earlier ones counts. */
void lp_blocking_call_in_loop(struct lp_blocking *blocking, struct lp_blocking_call *call);
/* For a call that has ended, with `result` set: its done() is called again, in a turn of the loop
 * to itself. */
void lp_blocking_end_in_turn(struct lp_blocking *blocking, struct lp_blocking_call *call);
/* The call gets a thread to itself. One is started if none is idle, so there are only as many as
 * calls have been out at once. */
void lp_blocking_call_on_thread(struct lp_blocking *blocking, struct lp_blocking_call *call);
/* The call goes to the back end's queue, but in a submission of its own: the kernel merges
 * neighbours that are submitted together. Only for a loop with no sockets. */
void lp_blocking_submit_alone(struct lp_blocking *blocking, struct lp_blocking_call *call);
