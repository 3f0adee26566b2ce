#include "engine/io/blocking_calls.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/interrupt.h"

struct lp_call_pool {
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
    struct lp_call_pool *pool = argument;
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

int lp_call_pool_open(uint32_t threads, int done_fd, struct lp_call_pool **out,
                      struct lp_error *err)
{
    struct lp_call_pool *pool = lp_alloc(sizeof *pool);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->work, NULL);
    pool->done_fd = done_fd;
    pool->threads = lp_alloc_array(threads, sizeof *pool->threads);
    for (; pool->thread_count < threads; pool->thread_count++) {
        int rc =
            lp_interrupt_start_thread(&pool->threads[pool->thread_count], "file calls", work, pool);
        if (rc < 0) {
            lp_call_pool_close(pool);
            return lp_error_errno(err, -rc, "start %u threads for file calls", threads);
        }
    }
    *out = pool;
    return 0;
}

void lp_call_pool_close(struct lp_call_pool *pool)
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

void lp_call_pool_add(struct lp_call_pool *pool, struct lp_file_call *call)
{
    call->next = NULL;
    pthread_mutex_lock(&pool->lock);
    *(pool->first ? &pool->last->next : &pool->first) = call;
    pool->last = call;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_signal(&pool->work);
}

struct lp_file_call *lp_call_pool_take(struct lp_call_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct lp_file_call *calls = LP_TAKE(pool->finished);
    pthread_mutex_unlock(&pool->lock);
    return calls;
}
