#include "web/line_file.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/helper_thread.h"

/* A reader that is this far behind has gone. */
#define WAITING_BYTES_MAX (64U << 20)

struct lp_line_file {
    char *path;
    FILE *stream;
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
    FILE *stream = fopen(path, "we");
    if (!stream)
        return lp_error_errno(err, errno, "open %s", path);
    *out = lp_alloc(sizeof **out);
    **out = (struct lp_line_file){lp_strdup(path), stream, .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    return 0;
}

static void *write_until_closed(void *argument)
{
    struct lp_line_file *file = argument;
    pthread_mutex_lock(&file->lock);
    while (file->waiting.size > 0 || !file->is_closing) {
        if (file->waiting.size == 0) {
            pthread_cond_wait(&file->changed, &file->lock);
            continue;
        }
        LP_AUTO(lp_buffer_done) struct lp_buffer lines = LP_MOVE(file->waiting);
        pthread_mutex_unlock(&file->lock);
        bool is_written =
            fwrite(lines.data, lines.size, 1, file->stream) == 1 && fflush(file->stream) == 0;
        int error = is_written ? 0 : errno;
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
    if (fclose(file->stream) != 0 && !file->error)
        file->error = errno;
    int rc = file->error ? lp_error_errno(err, file->error, "write %s", file->path) : 0;
    free(file->path);
    free(file);
    return rc;
}
