#include "engine/io/aio.h"

#include <linux/aio_abi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct lp_aio {
    aio_context_t context; /* 0 where there is no kernel AIO. */
    int done_fd;
    uint32_t depth;
    struct lp_file_call **queued;
    uint32_t queued_count;
    struct iocb *blocks;
    struct iocb **block_pointers;
    struct io_event *events;
    struct lp_file_call *finished;
};

int lp_aio_open(const struct lp_io_needs *needs, int done_fd, struct lp_io *io, struct lp_aio **out,
                struct lp_error *err)
{
    (void)err;
    struct lp_aio *aio = lp_alloc(sizeof *aio);
    aio->done_fd = done_fd;
    aio->depth = needs->file_calls;
    aio->queued = lp_alloc_array(aio->depth, sizeof(struct lp_file_call *));
    aio->blocks = lp_alloc_array(aio->depth, sizeof *aio->blocks);
    aio->block_pointers = lp_alloc_array(aio->depth, sizeof(struct iocb *));
    aio->events = lp_alloc_array(aio->depth, sizeof *aio->events);

    if (needs->direct_calls > 0 && syscall(SYS_io_setup, aio->depth, &aio->context) < 0)
        lp_io_note_fallback(io, "threads ran in place of kernel AIO (io_setup: %s)",
                            strerror(errno));
    *out = aio;
    return 0;
}

void lp_aio_close(struct lp_aio *aio)
{
    if (!aio)
        return;
    if (aio->context)
        syscall(SYS_io_destroy, aio->context);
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

static int64_t read_from_cache(const struct lp_file_call *call)
{
    if (call->op != LP_FILE_READ || call->file->direct || call->priority)
        return -EOPNOTSUPP;
    const struct iovec buffer = {call->buffer, call->size};
    ssize_t size =
        preadv2(call->file->fd, call->segments ? call->segments : &buffer,
                call->segments ? (int)call->segment_count : 1, (off_t)call->offset, RWF_NOWAIT);
    return size < 0 ? -errno : size == call->size ? size : -EAGAIN;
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
            finish(aio, call, read_from_cache(call));
            continue;
        }
        aio->blocks[count] = (struct iocb){
            .aio_data = (uintptr_t)call,
            .aio_lio_opcode = opcodes[call->op][call->segments != NULL],
            .aio_fildes = (uint32_t)call->file->fd,
            .aio_buf = call->segments ? (uintptr_t)call->segments : (uintptr_t)call->buffer,
            .aio_nbytes = call->segments ? call->segment_count : call->size,
            .aio_offset = (int64_t)call->offset,
            /* Or io_submit() itself waits, for a lock or the journal, with the whole shard. */
            .aio_rw_flags = RWF_NOWAIT,
            .aio_reqprio = (int16_t)call->priority,
            .aio_flags = IOCB_FLAG_RESFD | (call->priority ? IOCB_FLAG_IOPRIO : 0),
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
}

void lp_aio_dispatch(struct lp_aio *aio, uint64_t now_ns)
{
    while (aio->finished) {
        struct lp_file_call *call = aio->finished;
        aio->finished = call->next;
        call->done(call, call->result, now_ns);
    }
}
