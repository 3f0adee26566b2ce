#include "engine/io/blocking.h"

#include <linux/ioprio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"

/* Oldest first, linked by `next`. */
struct call_list {
    struct lp_file_call *first, *last;
};

struct lp_blocking {
    struct lp_io_ops ops; /* The back end's, with wait(), dispatch() and close() replaced. */
    const struct lp_io_ops *backend;
    int wake_fd;
    struct call_list in_loop, unsubmitted;
    struct lp_blocking_call *made; /* By the last wait. */
    pthread_t *threads;
    size_t thread_count;
    size_t on_threads; /* Calls that have not been dispatched yet. */

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t work;
    struct call_list waiting, finished;
    bool closing;
};

static void push(struct call_list *list, struct lp_blocking_call *call)
{
    call->call.next = NULL;
    *(list->first ? &list->last->next : &list->first) = &call->call;
    list->last = &call->call;
}

/* NULL if the list is empty. */
static struct lp_blocking_call *pop(struct call_list *list)
{
    struct lp_file_call *call = list->first;
    if (!call)
        return NULL;
    list->first = call->next;
    return LP_CONTAINER(call, struct lp_blocking_call, call);
}

static ssize_t system_call(const struct lp_file_call *call)
{
    int fd = call->file->fd;
    off_t offset = (off_t)call->offset;
    switch (call->op) {
    case LP_FILE_READ:
        return call->segments ? preadv(fd, call->segments, (int)call->segment_count, offset)
                              : pread(fd, call->buffer, call->size, offset);
    case LP_FILE_WRITE:
        return call->segments ? pwritev(fd, call->segments, (int)call->segment_count, offset)
                              : pwrite(fd, call->buffer, call->size, offset);
    case LP_FILE_FSYNC:
        return fsync(fd);
    case LP_FILE_FDATASYNC:
        return fdatasync(fd);
    case LP_FILE_CREATE:
        return openat(fd, call->buffer, LP_FILE_CREATE_FLAGS, 0600);
    case LP_FILE_UNLINK:
        return unlinkat(fd, call->buffer, 0);
    }
    abort();
}

/* A plain call has its thread's priority. */
static int set_priority(uint16_t priority)
{
    static _Thread_local uint16_t current;
    if (priority != current && syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, priority) < 0)
        return -1;
    current = priority;
    return 0;
}

static void perform(struct lp_blocking_call *call)
{
    ssize_t result = set_priority(call->call.priority);
    if (result == 0)
        result = call->make ? call->make(call) : system_call(&call->call);
    call->call.result = result < 0 ? -errno : (int32_t)result;
}

/* Gives the time that it took. */
static uint64_t drop_cache(const struct lp_blocking_call *call)
{
    if (!call->drops_cache)
        return 0;
    uint64_t began_ns = lp_now_ns();
    posix_fadvise(call->call.file->fd, 0, 0, POSIX_FADV_DONTNEED);
    return lp_now_ns() - began_ns;
}

/* With the lock held. */
static void hand_back(struct lp_blocking *blocking, struct lp_blocking_call *call)
{
    if (!blocking->finished.first)
        eventfd_write(blocking->wake_fd, 1);
    push(&blocking->finished, call);
}

static void *work(void *argument)
{
    struct lp_blocking *blocking = argument;
    pthread_mutex_lock(&blocking->lock);
    while (!blocking->closing) {
        struct lp_blocking_call *call = pop(&blocking->waiting);
        if (!call) {
            pthread_cond_wait(&blocking->work, &blocking->lock);
            continue;
        }
        pthread_mutex_unlock(&blocking->lock);
        drop_cache(call);
        uint64_t began_ns = lp_now_ns();
        perform(call);
        call->took_ns = lp_now_ns() - began_ns;
        pthread_mutex_lock(&blocking->lock);
        hand_back(blocking, call);
    }
    pthread_mutex_unlock(&blocking->lock);
    return NULL;
}

static int add_thread(struct lp_blocking *blocking)
{
    pthread_t thread;
    int rc = lp_interrupt_start_thread(&thread, "file calls", work, blocking);
    if (rc == 0)
        *LP_APPEND(blocking->threads, blocking->thread_count) = thread;
    return rc;
}

void lp_blocking_call_on_thread(struct lp_blocking *blocking, struct lp_blocking_call *call)
{
    call->call.result = ++blocking->on_threads > blocking->thread_count ? add_thread(blocking) : 0;
    call->took_ns = 0;
    pthread_mutex_lock(&blocking->lock);
    if (call->call.result < 0)
        hand_back(blocking, call);
    else
        push(&blocking->waiting, call);
    pthread_mutex_unlock(&blocking->lock);
    pthread_cond_signal(&blocking->work);
}

void lp_blocking_call_in_loop(struct lp_blocking *blocking, struct lp_blocking_call *call)
{
    call->is_made = false;
    if (call->goes_first && blocking->in_loop.first) {
        call->call.next = blocking->in_loop.first;
        blocking->in_loop.first = &call->call;
        return;
    }
    push(&blocking->in_loop, call);
}

void lp_blocking_end_in_turn(struct lp_blocking *blocking, struct lp_blocking_call *call)
{
    call->is_made = true;
    push(&blocking->in_loop, call);
}

void lp_blocking_submit_alone(struct lp_blocking *blocking, struct lp_blocking_call *call)
{
    push(&blocking->unsubmitted, call);
}

static struct lp_blocking *instance(const struct lp_io *io)
{
    return LP_CONTAINER(io->ops, struct lp_blocking, ops);
}

static int blocking_wait(struct lp_io *io, uint64_t now_ns, uint64_t deadline_ns)
{
    struct lp_blocking *blocking = instance(io);
    struct lp_blocking_call *call = NULL;
    bool has_polled = blocking->unsubmitted.first;
    int rc = 0;
    while (rc == 0 && (call = pop(&blocking->unsubmitted))) {
        blocking->backend->call_file(io, &call->call);
        rc = blocking->backend->wait(io, now_ns, now_ns);
    }
    call = rc == 0 ? pop(&blocking->in_loop) : NULL;
    if (!call)
        return has_polled ? rc : blocking->backend->wait(io, now_ns, deadline_ns);
    if (call->after_queued && !has_polled)
        rc = blocking->backend->wait(io, now_ns, now_ns);
    call->dropping_ns = call->is_made ? 0 : drop_cache(call);
    if (!call->is_made)
        perform(call);
    blocking->made = call;
    return rc;
}

static void blocking_dispatch(struct lp_io *io, uint64_t now_ns)
{
    struct lp_blocking *blocking = instance(io);
    struct lp_blocking_call *call = LP_TAKE(blocking->made);
    /* The back end goes first: it resets the eventfd, and what finishes later sets it again. */
    if (!call || call->after_queued)
        blocking->backend->dispatch(io, now_ns);
    if (call)
        call->call.done(&call->call, call->call.result, now_ns - call->dropping_ns);
    if (blocking->on_threads == 0)
        return;

    pthread_mutex_lock(&blocking->lock);
    struct call_list finished = {LP_TAKE(blocking->finished.first), NULL};
    pthread_mutex_unlock(&blocking->lock);
    while ((call = pop(&finished))) {
        blocking->on_threads--;
        call->call.done(&call->call, call->call.result, call->asked_ns + call->took_ns);
    }
}

static void blocking_close(struct lp_io *io)
{
    struct lp_blocking *blocking = instance(io);
    pthread_mutex_lock(&blocking->lock);
    blocking->closing = true;
    pthread_cond_broadcast(&blocking->work);
    pthread_mutex_unlock(&blocking->lock);
    for (size_t i = 0; i < blocking->thread_count; i++)
        pthread_join(blocking->threads[i], NULL);
    io->ops = blocking->backend;
    free(blocking->threads);
    free(blocking);
    io->ops->close(io);
}

struct lp_blocking *lp_blocking_of(struct lp_io *io)
{
    if (io->ops->wait == blocking_wait)
        return instance(io);
    struct lp_blocking *blocking = lp_alloc(sizeof *blocking);
    *blocking = (struct lp_blocking){.ops = *io->ops, .backend = io->ops, .wake_fd = io->wake_fd};
    pthread_mutex_init(&blocking->lock, NULL);
    pthread_cond_init(&blocking->work, NULL);
    blocking->ops.wait = blocking_wait;
    blocking->ops.dispatch = blocking_dispatch;
    blocking->ops.close = blocking_close;
    io->ops = &blocking->ops;
    return blocking;
}
