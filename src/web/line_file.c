#include "web/line_file.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/helper_thread.h"
#include "base/interrupt.h"

/* A reader that is this far behind has gone. */
#define WAITING_BYTES_MAX (64U << 20)
#define STALL_MS 1000
/* A pipe's reader may have been started at the same moment as this command. */
#define READER_WAIT_NS (3 * LP_S)
#define READER_POLL_NS (10 * LP_MS)

struct lp_line_file {
    char *path;
    int fd;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t changed;
    struct lp_buffer waiting;
    bool is_closing;
    int error; /* The first errno. */
};

int lp_line_file_open(const char *path, struct lp_line_file **out, struct lp_error *err)
{
    const uint64_t deadline_ns = lp_now_ns() + READER_WAIT_NS;
    LP_AUTO(lp_closep) int fd = -1;
    while ((fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, 0666)) < 0 &&
           errno == ENXIO && lp_atomic_file_is_stream(path)) {
        if (lp_now_ns() > deadline_ns)
            return lp_error_invalid(err, "nothing reads the pipe %s; start its reader first", path);
        nanosleep(&(struct timespec){.tv_nsec = READER_POLL_NS}, NULL);
    }
    if (fd < 0)
        return lp_error_errno(err, errno, "open %s", path);
    *out = lp_alloc(sizeof **out);
    **out =
        (struct lp_line_file){lp_strdup(path), lp_take_fd(&fd), .lock = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    return 0;
}

static bool is_abandoned(struct lp_line_file *file)
{
    pthread_mutex_lock(&file->lock);
    bool is_closing = file->is_closing;
    pthread_mutex_unlock(&file->lock);
    return is_closing && lp_interrupt_signal();
}

/* Gives an errno, or 0. */
static int write_all(struct lp_line_file *file, struct lp_slice text)
{
    while (text.size > 0) {
        ssize_t size = write(file->fd, text.data, text.size);
        if (size >= 0)
            text = lp_slice_after(text, (size_t)size);
        else if (errno != EAGAIN && errno != EINTR)
            return errno;
        else if (poll(&(struct pollfd){file->fd, POLLOUT, 0}, 1, STALL_MS) == 0 &&
                 is_abandoned(file))
            return EINTR;
    }
    return 0;
}

static void *write_until_closed(void *argument)
{
    struct lp_line_file *file = argument;
    pthread_mutex_lock(&file->lock);
    while (!file->error && (file->waiting.size > 0 || !file->is_closing)) {
        if (file->waiting.size == 0) {
            pthread_cond_wait(&file->changed, &file->lock);
            continue;
        }
        LP_AUTO(lp_buffer_done) struct lp_buffer lines = LP_MOVE(file->waiting);
        pthread_mutex_unlock(&file->lock);
        int error = write_all(file, lp_buffer_slice(&lines));
        pthread_mutex_lock(&file->lock);
        file->error = file->error ? file->error : error;
    }
    pthread_mutex_unlock(&file->lock);
    return NULL;
}

void lp_line_file_start(struct lp_line_file *file)
{
    file->has_thread =
        lp_helper_thread_start(&file->thread, "lines", write_until_closed, file) == 0;
}

void lp_line_file_add(struct lp_line_file *file, const char *line)
{
    pthread_mutex_lock(&file->lock);
    if (!file->error && file->waiting.size > WAITING_BYTES_MAX)
        file->error = ENOBUFS;
    if (!file->error) {
        lp_buffer_add_text(&file->waiting, line);
        lp_buffer_add_byte(&file->waiting, '\n');
        pthread_cond_signal(&file->changed);
    }
    pthread_mutex_unlock(&file->lock);
}

int lp_line_file_close(struct lp_line_file *file, struct lp_error *err)
{
    if (!file)
        return 0;
    pthread_mutex_lock(&file->lock);
    file->is_closing = true;
    pthread_cond_signal(&file->changed);
    pthread_mutex_unlock(&file->lock);
    if (file->has_thread)
        pthread_join(file->thread, NULL);
    else
        write_until_closed(file);
    if (close(file->fd) != 0 && !file->error)
        file->error = errno;
    int rc = file->error ? lp_error_errno(err, file->error, "write %s", file->path) : 0;
    lp_buffer_done(&file->waiting);
    free(file->path);
    free(file);
    return rc;
}
