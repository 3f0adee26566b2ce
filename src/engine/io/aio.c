#include "engine/io/aio.h"

#include <linux/aio_abi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/interrupt.h"

/* Threads that make blocking file calls, one each at a time, for what kernel AIO cannot do. They
 * keep the queue depth, at the price of a lock and two wake-ups a call. */
struct call_pool {
    pthread_mutex_t lock;
    pthread_cond_t work;
    struct lp_file_call *first, *last; /* Waiting. */
    struct lp_file_call *finished;
    bool closing;
    int done_fd;
    pthread_t *threads;
    uint32_t thread_count;
};

static ssize_t perform(const struct lp_file_call *call)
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

static void *work(void *argument)
{
    struct call_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        struct lp_file_call *call = pool->first;
        if (!call) {
            pthread_cond_wait(&pool->work, &pool->lock);
            continue;
        }
        pool->first = call->next;
        pthread_mutex_unlock(&pool->lock);
        ssize_t result = perform(call);
        call->result = result < 0 ? -errno : (int32_t)result;
        pthread_mutex_lock(&pool->lock);
        call->next = pool->finished;
        pool->finished = call;
        if (!call->next)
            eventfd_write(pool->done_fd, 1);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void call_pool_close(struct call_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->work);
    pthread_mutex_unlock(&pool->lock);
    for (uint32_t i = 0; i < pool->thread_count; i++)
        pthread_join(pool->threads[i], NULL);
    free(pool->threads);
    free(pool);
}

static int call_pool_open(uint32_t threads, int done_fd, struct call_pool **out,
                          struct lp_error *err)
{
    struct call_pool *pool = lp_alloc(sizeof *pool);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work, NULL);
    pool->done_fd = done_fd;
    pool->threads = lp_alloc_array(threads, sizeof *pool->threads);
    for (; pool->thread_count < threads; pool->thread_count++) {
        int rc =
            lp_interrupt_start_thread(&pool->threads[pool->thread_count], "file calls", work, pool);
        if (rc < 0) {
            call_pool_close(pool);
            return lp_error_errno(err, -rc, "start %u threads for file calls", threads);
        }
    }
    *out = pool;
    return 0;
}

static void call_pool_add(struct call_pool *pool, struct lp_file_call *call)
{
    call->next = NULL;
    pthread_mutex_lock(&pool->lock);
    *(pool->first ? &pool->last->next : &pool->first) = call;
    pool->last = call;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->work);
}

/* The finished calls, linked by `next`, with `result` set. */
static struct lp_file_call *call_pool_take(struct call_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct lp_file_call *calls = LP_TAKE(pool->finished);
    pthread_mutex_unlock(&pool->lock);
    return calls;
}

struct lp_aio {
    aio_context_t context; /* 0 where there is no kernel AIO. */
    int done_fd;
    uint32_t depth;
    struct lp_file_call **queued;
    uint32_t queued_count;
    struct iocb *blocks;
    struct iocb **block_pointers;
    struct io_event *events;
    struct call_pool *pool;
    struct lp_file_call *finished;
};

int lp_aio_open(const struct lp_io_needs *needs, int done_fd, struct lp_io *io, struct lp_aio **out,
                struct lp_error *err)
{
    struct lp_aio *aio = lp_alloc(sizeof *aio);
    aio->done_fd = done_fd;
    aio->depth = needs->file_calls;
    aio->queued = lp_alloc_array(aio->depth, sizeof(struct lp_file_call *));
    aio->blocks = lp_alloc_array(aio->depth, sizeof *aio->blocks);
    aio->block_pointers = lp_alloc_array(aio->depth, sizeof(struct iocb *));
    aio->events = lp_alloc_array(aio->depth, sizeof *aio->events);

    uint32_t threads = needs->blocking_calls;
    if (needs->direct_calls > 0 && syscall(SYS_io_setup, aio->depth, &aio->context) < 0) {
        lp_io_note_fallback(io, "threads ran in place of kernel AIO (io_setup: %s)",
                            strerror(errno));
        threads = aio->depth;
    }
    int rc = threads ? call_pool_open(threads, done_fd, &aio->pool, err) : 0;
    if (rc < 0)
        lp_aio_close(aio);
    else
        *out = aio;
    return rc;
}

void lp_aio_close(struct lp_aio *aio)
{
    if (!aio)
        return;
    if (aio->context)
        syscall(SYS_io_destroy, aio->context);
    call_pool_close(aio->pool);
    free(aio->queued);
    free(aio->blocks);
    free(aio->block_pointers);
    free(aio->events);
    free(aio);
}

void lp_aio_queue(struct lp_aio *aio, struct lp_file_call *call)
{
    aio->queued[aio->queued_count++] = call;
}

static void finish(struct lp_aio *aio, struct lp_file_call *call, int64_t result)
{
    call->result = (int32_t)result;
    call->next = aio->finished;
    aio->finished = call;
}

static struct lp_file_call *call_of(uint64_t data)
{
    return (struct lp_file_call *)(uintptr_t)data; /* NOLINT(performance-no-int-to-ptr) */
}

/* A read that the page cache can answer is not worth a trip to another thread. */
static void start_blocking(struct lp_aio *aio, struct lp_file_call *call)
{
    const struct iovec buffer = {call->buffer, call->size};
    if (call->op == LP_FILE_READ && !call->file->direct &&
        preadv2(call->file->fd, call->segments ? call->segments : &buffer,
                call->segments ? (int)call->segment_count : 1, (off_t)call->offset,
                RWF_NOWAIT) == call->size)
        finish(aio, call, call->size);
    else
        call_pool_add(aio->pool, call);
}

bool lp_aio_submit(struct lp_aio *aio)
{
    static const uint16_t opcodes[][2] = {
        [LP_FILE_READ] = {IOCB_CMD_PREAD, IOCB_CMD_PREADV},
        [LP_FILE_WRITE] = {IOCB_CMD_PWRITE, IOCB_CMD_PWRITEV},
    };
    long count = 0;
    for (uint32_t i = 0; i < aio->queued_count; i++) {
        struct lp_file_call *call = aio->queued[i];
        if (!aio->context || !call->file->direct || call->op > LP_FILE_WRITE) {
            start_blocking(aio, call);
            continue;
        }
        aio->blocks[count] = (struct iocb){
            .aio_data = (uintptr_t)call,
            .aio_lio_opcode = opcodes[call->op][call->segments != NULL],
            .aio_fildes = (uint32_t)call->file->fd,
            .aio_buf = call->segments ? (uintptr_t)call->segments : (uintptr_t)call->buffer,
            .aio_nbytes = call->segments ? call->segment_count : call->size,
            .aio_offset = (int64_t)call->offset,
            .aio_flags = IOCB_FLAG_RESFD,
            .aio_resfd = (uint32_t)aio->done_fd,
        };
        aio->block_pointers[count] = &aio->blocks[count];
        count++;
    }
    aio->queued_count = 0;

    for (long sent = 0; sent < count;) {
        long rc = syscall(SYS_io_submit, aio->context, count - sent, aio->block_pointers + sent);
        if (rc <= 0) /* The error is the first call's. */
            finish(aio, call_of(aio->blocks[sent].aio_data), rc < 0 ? -errno : -EAGAIN);
        sent += LP_MAX(rc, 1);
    }
    return aio->finished != NULL;
}

void lp_aio_reap(struct lp_aio *aio)
{
    long count = aio->context ? syscall(SYS_io_getevents, aio->context, 0L, (long)aio->depth,
                                        aio->events, &(struct timespec){0})
                              : 0;
    for (long i = 0; i < count; i++)
        finish(aio, call_of(aio->events[i].data), aio->events[i].res);
    for (struct lp_file_call *call = aio->pool ? call_pool_take(aio->pool) : NULL; call;) {
        struct lp_file_call *next = call->next;
        finish(aio, call, call->result);
        call = next;
    }
}

void lp_aio_dispatch(struct lp_aio *aio, uint64_t now_ns)
{
    while (aio->finished) {
        struct lp_file_call *call = aio->finished;
        aio->finished = call->next;
        call->done(call, call->result, now_ns);
    }
}
