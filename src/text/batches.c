#include "text/batches.h"

#include "base/cpus.h"
#include "base/helper_thread.h"
#include "text/scan.h"

/* A longer record is left to the caller. */
#define RECORD_BYTES_MOST ((size_t)4 << 20)
/* Reading and joining take turns, so more would only wait. */
#define THREADS_MOST 32
/* Spare ones let a thread go on while an earlier batch is unfinished. */
#define BATCHES_PER_THREAD 2

struct batch {
    struct batch *next;
    struct lp_buffer memory;
    struct lp_slice text;
    uint64_t lines_before;
    struct lp_stream stream;
    void *part;
    enum {
        PARSING,
        PARSED,
        REFUSED
    } state;
};

struct run {
    struct lp_batches *batches;
    struct lp_stream *stream;
    lp_batch_cutter *cut;
    size_t threads_most;

    pthread_mutex_t reading; /* Guards the stream and the threads. It is taken before `lock`. */
    pthread_t threads[THREADS_MOST];
    size_t thread_count;

    pthread_mutex_t lock; /* Guards the rest. */
    pthread_cond_t changed;
    struct batch *oldest, **after_newest; /* Cut, and not yet joined. */
    struct batch *idle;                   /* The last to be used is first, as it may be cached. */
    size_t batch_count;
    bool joining, stopped;
};

bool lp_batches_fill(struct lp_stream *stream)
{
    return lp_stream_peek(stream).size <= RECORD_BYTES_MOST && lp_stream_try_fill(stream);
}

size_t lp_batches_cut_lines(struct lp_stream *stream)
{
    do {
        const struct lp_slice text = lp_stream_peek(stream);
        const char *last = text.size < LP_BATCH_BYTES ? NULL : memrchr(text.data, '\n', text.size);
        if (last)
            return (size_t)(last + 1 - text.data);
    } while (lp_batches_fill(stream));
    return 0;
}

/* NULL once the run has stopped. */
static struct batch *take_idle(struct run *run)
{
    pthread_mutex_lock(&run->lock);
    while (!run->stopped && !run->idle &&
           run->batch_count == BATCHES_PER_THREAD * run->threads_most)
        pthread_cond_wait(&run->changed, &run->lock);
    struct batch *batch = run->stopped ? NULL : run->idle;
    if (batch) {
        run->idle = batch->next;
    } else if (!run->stopped) {
        batch = lp_alloc(sizeof *batch);
        run->batch_count++;
    }
    pthread_mutex_unlock(&run->lock);
    return batch;
}

/* The file is read straight into the batch's memory, by the thread that will parse it. */
static bool cut_batch(struct run *run, struct batch *batch)
{
    struct lp_stream *stream = run->stream;
    lp_stream_swap(stream, &batch->memory);
    const size_t size = run->cut(stream);
    batch->text = (struct lp_slice){stream->at, size};
    batch->lines_before = stream->line;
    batch->stream = (struct lp_stream){
        .name = stream->name,
        .line = stream->line,
        .at = stream->at,
        .end = stream->at + size,
        .end_offset = stream->end_offset - lp_stream_peek(stream).size + size,
        .ended = true,
    };
    stream->line += lp_scan_count(batch->text, '\n');
    stream->at += size;
    lp_stream_swap(stream, &batch->memory);
    if (size > 0)
        memset((char *)batch->stream.end, 0, LP_STREAM_PADDING);
    return size > 0;
}

static void *work(void *argument);

static struct batch *next_batch(struct run *run)
{
    pthread_mutex_lock(&run->reading);
    struct batch *batch = take_idle(run);
    if (batch) {
        const bool has_text = cut_batch(run, batch);
        pthread_mutex_lock(&run->lock);
        batch->state = PARSING;
        batch->next = has_text ? NULL : run->idle;
        *(has_text ? run->after_newest : &run->idle) = batch;
        run->after_newest = has_text ? &batch->next : run->after_newest;
        run->stopped |= !has_text;
        pthread_mutex_unlock(&run->lock);
        batch = has_text ? batch : NULL;
    }
    if (batch && run->thread_count + 1 < run->threads_most &&
        lp_helper_thread_start(&run->threads[run->thread_count], "parse", work, run) == 0)
        run->thread_count++;
    pthread_mutex_unlock(&run->reading);
    return batch;
}

static void join(struct lp_batches *batches, const struct batch *batch)
{
    batches->reader->join(batches->context, batch->part);
    const char *last = memrchr(batch->text.data, '\n', batch->text.size);
    if (last)
        batches->line_offset = batch->stream.end_offset - (uint64_t)(batch->stream.end - last - 1);
}

/* Whoever finds the oldest batch parsed joins it, so no thread waits for its turn. */
static void finish(struct run *run, struct batch *batch, bool parsed)
{
    pthread_mutex_lock(&run->lock);
    batch->state = parsed ? PARSED : REFUSED;
    run->stopped |= !parsed;
    if (!parsed)
        pthread_cond_signal(&run->changed);
    while (!run->joining && (batch = run->oldest) && batch->state == PARSED) {
        run->joining = true;
        pthread_mutex_unlock(&run->lock);
        join(run->batches, batch);
        pthread_mutex_lock(&run->lock);
        run->joining = false;
        run->oldest = batch->next;
        run->after_newest = run->oldest ? run->after_newest : &run->oldest;
        batch->next = run->idle;
        run->idle = batch;
        pthread_cond_signal(&run->changed);
    }
    pthread_mutex_unlock(&run->lock);
}

static void *work(void *argument)
{
    struct run *run = argument;
    const struct lp_batch_reader *reader = run->batches->reader;
    for (struct batch *batch; (batch = next_batch(run));) {
        if (!batch->part)
            batch->part = reader->fork(run->batches->context, &batch->stream);
        finish(run, batch, reader->parse(batch->part));
    }
    return NULL;
}

/* The pause doubles, so a file whose batches are mostly refused is not parsed twice. */
static void put_back(const struct run *run)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer text = {0};
    for (const struct batch *batch = run->oldest; batch; batch = batch->next)
        lp_buffer_add(&text, batch->text);
    lp_stream_put_back(run->stream, lp_buffer_slice(&text));
    run->stream->line = run->oldest->lines_before;
    run->batches->due_offset = run->oldest->stream.end_offset + run->batches->pause_bytes;
    run->batches->pause_bytes = 2 * run->batches->pause_bytes + LP_BATCH_BYTES;
}

static void free_batches(const struct lp_batch_reader *reader, struct batch *batch)
{
    for (struct batch *next; batch; batch = next) {
        next = batch->next;
        if (batch->part)
            reader->free(batch->part);
        lp_buffer_done(&batch->memory);
        free(batch);
    }
}

static size_t usable_threads(void)
{
    static _Thread_local uint32_t cpus; /* A file may have a million short lists. */
    cpus = cpus ? cpus : lp_cpus_usable();
    return LP_MIN(cpus, THREADS_MOST);
}

void lp_batches_read(struct lp_batches *batches, struct lp_stream *stream, lp_batch_cutter *cut)
{
    if (usable_threads() == 1 || cut(stream) == 0) {
        batches->due_offset = stream->end_offset;
        return;
    }
    struct run run = {
        .batches = batches,
        .stream = stream,
        .cut = cut,
        .threads_most = usable_threads(),
        .reading = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
        .changed = PTHREAD_COND_INITIALIZER,
        .after_newest = &run.oldest,
    };
    work(&run);
    /* The run has stopped, so no thread starts another after this. */
    for (size_t i = 0; i < run.thread_count; i++)
        pthread_join(run.threads[i], NULL);
    batches->due_offset = stream->end_offset;
    if (run.oldest)
        put_back(&run);
    free_batches(batches->reader, run.oldest);
    free_batches(batches->reader, run.idle);
}
