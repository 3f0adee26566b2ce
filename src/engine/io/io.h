/* A thread's event loop for files and sockets: ask for work, wait, and be called back. The back
 * ends are a table, so workloads never know whether io_uring or the fallback runs under them.
 * An lp_io belongs to the thread that opened it. Nothing allocates after lp_io_open(). */
#pragma once

#include <fcntl.h>
#include <sys/uio.h>

#include "engine/io/arrival.h"
#include "engine/io/socket.h"
#include "plan/plan.h"

enum lp_file_op {
    LP_FILE_READ,
    LP_FILE_WRITE,
    LP_FILE_FSYNC,
    LP_FILE_FDATASYNC,
    LP_FILE_CREATE, /* `file` is a directory, `buffer` a name in it, and the result a descriptor. */
    LP_FILE_UNLINK, /* Likewise, with the result 0. */
};

#define LP_FILE_CREATE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)

/* An open file as the loop knows it. */
struct lp_file {
    int fd;
    bool direct;
    int32_t handle; /* The back end's. */
};

/* Lent to the loop, with its buffer, until done() is called. */
struct lp_file_call {
    enum lp_file_op op;
    uint32_t size;
    const struct lp_file *file;
    void *buffer; /* Inside lp_io_needs.buffers. */
    uint64_t offset;
    const struct iovec *segments; /* If not NULL, the buffer in parts, for readv or writev. */
    uint32_t segment_count;
    uint16_t priority; /* Of a read or write, as for ioprio_set(); 0 leaves it to the kernel. */
    /* `result` is a byte count or a negative errno. */
    void (*done)(struct lp_file_call *call, int32_t result, uint64_t now_ns);

    struct lp_file_call *next; /* The back end's. */
    int32_t result;
};

struct lp_io_needs {
    int wake_fd;           /* An eventfd; writing to it ends a wait. */
    uint32_t files;        /* How many will be added. */
    uint32_t file_calls;   /* The most that are out at once. */
    uint32_t direct_calls; /* Of those, how many may be O_DIRECT reads or writes. */
    uint32_t sockets;
    void *buffers; /* For file calls. */
    size_t buffer_bytes;
};

/* Work that is put off until the loop is about to wait, so that small writes can be joined. Its
 * memory must last as long as the loop. */
struct lp_io_flush {
    void (*flush)(struct lp_io_flush *request);
    struct lp_io_flush *next;
    bool is_queued;
};

/* One who has sockets on the loop. Its memory must last as long as the loop. */
struct lp_io_user {
    /* Until then it awaits only bytes that the kernel will date, and that may lie unread. */
    uint64_t patient_until_ns;
    struct lp_io_user *next;
};

struct lp_io {
    const struct lp_io_ops *ops;
    int wake_fd; /* As in the needs. */
    struct lp_io_flush *flushes;
    struct lp_arrival_clock arrivals;
    struct lp_io_user *users;
    bool calls_files;
    bool registered_buffers;
    char fallback[200]; /* Which part of the tuned path could not be had, and why; or empty. */
};

/* Only wait() blocks, and only dispatch() calls back. */
struct lp_io_ops {
    const char *name;
    int (*open)(const struct lp_io_needs *needs, struct lp_io **out, struct lp_error *err);
    /* No file call may be out. Socket work is cancelled; their owners close the descriptors. */
    void (*close)(struct lp_io *io);

    void (*add_file)(struct lp_io *io, struct lp_file *file);
    void (*call_file)(struct lp_io *io, struct lp_file_call *call);

    const struct lp_socket_ops *sockets;

    /* Hands the kernel what was asked for, then waits until something is done or until the
     * deadline; it waits for a second completion only until lp_io_sleep_end(). Gives 0 or a
     * negative errno. */
    int (*wait)(struct lp_io *io, uint64_t now_ns, uint64_t deadline_ns);
    void (*dispatch)(struct lp_io *io, uint64_t now_ns);
};

extern const struct lp_io_ops lp_io_uring, lp_io_epoll;

/* With LP_BACKEND_AUTO, the first back end that this kernel and sandbox allow. */
int lp_io_open(enum lp_backend backend, const struct lp_io_needs *needs, struct lp_io **out,
               struct lp_error *err);
void lp_io_closep(struct lp_io **io);

static inline void lp_io_flush_later(struct lp_io *io, struct lp_io_flush *request)
{
    if (request->is_queued)
        return;
    request->is_queued = true;
    request->next = io->flushes;
    io->flushes = request;
}

/* For a back end's wait(). Gives whether more was put off meanwhile, so that it must not sleep. */
static inline bool lp_io_flush_now(struct lp_io *io)
{
    for (struct lp_io_flush *request = LP_TAKE(io->flushes), *next = NULL; request;
         request = next) {
        next = request->next;
        request->is_queued = false;
        request->flush(request);
    }
    return io->flushes != NULL;
}

static inline void lp_io_add_user(struct lp_io *io, struct lp_io_user *user)
{
    user->next = io->users;
    io->users = user;
}

/* For a back end's wait(): until when to sleep, whatever comes before; or 0. A wake-up costs
 * several times as much as a request. */
uint64_t lp_io_sleep_end(const struct lp_io *io, uint64_t now_ns, uint64_t deadline_ns);

/* Adds to `fallback`. */
void lp_io_note_fallback(struct lp_io *io, const char *format, ...) LP_PRINTF(2, 3);
