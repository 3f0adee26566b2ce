#include "text/json/split.h"

#include "base/buffer.h"
#include "base/cpus.h"
#include "base/helper_thread.h"
#include "text/scan.h"

#define BATCH_BYTES ((size_t)256 << 10)
/* A longer value is read by the calling thread. */
#define VALUE_BYTES_MOST ((size_t)4 << 20)
/* One thread cannot cut text fast enough for more. */
#define THREADS_MOST 32
#define BLOCK_BYTES 64

/* Finding where a batch ends. Nothing is checked here: a wrong cut can only follow an error, which
 * the parser meets first. */

struct search {
    size_t scanned; /* This and `cut` count from the stream's `at`, which may move. */
    size_t cut;     /* The end of the last whole value; 0 for none. */
    bool closed;    /* The array ends after it. */
    int64_t depth;
    uint64_t in_string; /* All ones or none. */
    bool escaped;       /* The block before ended in a backslash that escapes. */
};

struct block {
    uint64_t quotes, backslashes, opens, closes;
};

static struct block classify(const char *at)
{
    struct block block = {0};
#pragma GCC unroll 4
    for (unsigned i = 0; i < BLOCK_BYTES; i += sizeof(lp_bytes)) {
        const lp_bytes bytes = lp_scan_load(at + i);
        block.quotes |= (uint64_t)lp_scan_mask(bytes == '"') << i;
        block.backslashes |= (uint64_t)lp_scan_mask(bytes == '\\') << i;
        /* Square brackets differ from braces in this bit alone. */
        block.opens |= (uint64_t)lp_scan_mask((bytes | 0x20) == '{') << i;
        block.closes |= (uint64_t)lp_scan_mask((bytes | 0x20) == '}') << i;
    }
    return block;
}

/* A bit for each byte of the block that is inside a string. */
static uint64_t find_strings(struct search *search, const struct block *block)
{
    uint64_t escaped = search->escaped;
    search->escaped = false;
    for (uint64_t rest = block->backslashes; rest; rest &= rest - 1) {
        const uint64_t bit = rest & -rest;
        if (!(escaped & bit)) {
            escaped |= bit << 1;
            search->escaped = bit >> (BLOCK_BYTES - 1);
        }
    }
    uint64_t inside = block->quotes & ~escaped;
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < BLOCK_BYTES; shift *= 2)
        inside ^= inside << shift;
    inside ^= search->in_string;
    search->in_string = -(inside >> (BLOCK_BYTES - 1));
    return inside;
}

static void search_items(struct search *search, struct lp_slice text)
{
    for (; search->scanned + BLOCK_BYTES <= text.size; search->scanned += BLOCK_BYTES) {
        const struct block block = classify(text.data + search->scanned);
        const uint64_t outside = ~find_strings(search, &block);
        for (uint64_t rest = (block.opens | block.closes) & outside; rest; rest &= rest - 1) {
            const unsigned at = (unsigned)__builtin_ctzll(rest);
            search->depth += 2 * (int64_t)(block.opens >> at & 1) - 1;
            search->cut = search->depth == 0 ? search->scanned + at + 1 : search->cut;
            if (search->depth < 0) {
                search->closed = true;
                return;
            }
        }
    }
}

/* Inside a document a comma would stand between the two braces. */
static void search_documents(struct search *search, struct lp_slice text)
{
    for (const char *at = text.data + text.size;
         (at = memrchr(text.data, '\n', (size_t)(at - text.data))) && at > text.data;) {
        if (at[-1] == '}' && at[1] == '{') {
            search->cut = (size_t)(at + 1 - text.data);
            return;
        }
    }
}

static bool fill(struct lp_pull *pull)
{
    if (pull->stream->ended || pull->rc < 0)
        return false;
    pull->rc = lp_stream_fill(pull->stream, "value", pull->err);
    if (pull->rc < 0)
        pull->stream->at = pull->stream->end;
    return pull->rc == 0;
}

/* `closed` is also set at the end of the file. */
static struct search find_batch(struct lp_pull *pull)
{
    struct search search = {0};
    for (;;) {
        const struct lp_slice text = lp_stream_peek(pull->stream);
        (pull->depth ? search_items : search_documents)(&search, text);
        if (search.closed || search.cut >= BATCH_BYTES || text.size > VALUE_BYTES_MOST)
            return search;
        if (!fill(pull)) {
            search.closed = true;
            return search;
        }
    }
}

/* Batches. */

struct batch {
    const struct lp_split_reader *reader;
    void *part; /* NULL while it is not in use. */
    struct lp_buffer text;
    struct lp_stream stream;
    struct lp_pull pull;
    struct lp_error err;
    pthread_t thread;
    bool has_thread;
};

struct ring {
    struct batch *batches; /* NULL until the first. */
    size_t size, started, joined;
    bool failed; /* One of them did, so its error stands. */
};

static _Thread_local bool in_batch;

static bool next_value(struct lp_pull *pull)
{
    return pull->depth ? lp_pull_item(pull) : lp_pull_document(pull);
}

static void *parse_batch(void *argument)
{
    struct batch *batch = argument;
    in_batch = true;
    while (batch->stream.at < batch->stream.end && next_value(&batch->pull)) {
        batch->reader->read(&batch->pull, batch->part);
        lp_pull_skip(&batch->pull);
    }
    in_batch = false;
    return NULL;
}

static void join_oldest(struct ring *ring, struct lp_pull *pull, void *context)
{
    struct batch *batch = &ring->batches[ring->joined++ % ring->size];
    if (batch->has_thread)
        pthread_join(batch->thread, NULL);
    if (batch->pull.rc < 0 && !ring->failed) {
        ring->failed = true;
        pull->rc = batch->pull.rc;
        *pull->err = batch->err;
        pull->stream->at = pull->stream->end;
    }
    lp_pull_done(&batch->pull);
    batch->reader->join(context, LP_TAKE(batch->part));
}

static void pass_over(struct lp_pull *pull, size_t size)
{
    struct lp_stream *stream = pull->stream;
    const char *end = stream->at + size;
    for (const char *at = stream->at; (at = memchr(at, '\n', (size_t)(end - at)));) {
        stream->line++;
        pull->line_offset = stream->end_offset - (uint64_t)(stream->end - ++at);
    }
    stream->at = end;
    pull->at_first = false;
}

static void start_batch(struct batch *batch, struct lp_pull *pull, size_t size)
{
    const struct lp_stream *stream = pull->stream;
    char *text = lp_buffer_room(&batch->text, size + LP_STREAM_PADDING);
    memset(mempcpy(text, stream->at, size), 0, LP_STREAM_PADDING);
    batch->stream = (struct lp_stream){
        .name = stream->name,
        .line = stream->line,
        .at = text,
        .end = text + size,
        .end_offset = stream->end_offset - lp_stream_peek(stream).size + size,
        .ended = true,
    };
    batch->pull = lp_pull_start(&batch->stream, &batch->err);
    batch->pull.depth = pull->depth;
    batch->pull.at_first = pull->at_first;
    batch->pull.line_offset = pull->line_offset;
    memcpy(batch->pull.closers, pull->closers, pull->depth);
    pass_over(pull, size);
    batch->has_thread = lp_helper_thread_start(&batch->thread, "parse", parse_batch, batch) == 0;
    if (!batch->has_thread)
        parse_batch(batch);
}

static size_t thread_count(void)
{
    static uint32_t cpus; /* Only the thread that cuts batches asks. */
    cpus = cpus ? cpus : lp_cpus_usable();
    return LP_MIN(cpus, THREADS_MOST);
}

/* Reads batches for as long as there are any. Gives whether what follows is one long value, after
 * which there may be more. */
static bool read_batches(struct lp_pull *pull, const struct lp_split_reader *reader, void *context)
{
    struct ring ring = {.size = thread_count() + 1};
    struct search search = {0};
    while (pull->rc == 0) {
        search = find_batch(pull);
        if (search.closed || search.cut == 0)
            break;
        if (!ring.batches)
            ring.batches = lp_alloc_array(ring.size, sizeof *ring.batches);
        struct batch *batch = &ring.batches[ring.started++ % ring.size];
        batch->reader = reader;
        batch->part = reader->fork(context);
        start_batch(batch, pull, search.cut);
        if (ring.started - ring.joined == ring.size)
            join_oldest(&ring, pull, context);
    }
    while (ring.joined < ring.started)
        join_oldest(&ring, pull, context);
    for (size_t i = 0; ring.batches && i < ring.size; i++)
        lp_buffer_done(&ring.batches[i].text);
    free(ring.batches);
    return !search.closed;
}

/* Leaves the array, if nothing but a comma and white space remains of the file. */
static bool leave_unclosed(struct lp_pull *pull)
{
    struct lp_stream *stream = pull->stream;
    do {
        const char *at = stream->at + strspn(stream->at, " \t\n");
        at += *at == ',';
        if (at + strspn(at, " \t\n") < stream->end)
            return false;
    } while (fill(pull));
    stream->at = stream->end;
    pull->depth--;
    return true;
}

void lp_split_read(struct lp_pull *pull, const struct lp_split_reader *reader, void *context)
{
    for (bool split = !in_batch && thread_count() > 1; pull->rc == 0;) {
        split = split && read_batches(pull, reader, context);
        if (pull->rc < 0 || (reader->may_be_unclosed && leave_unclosed(pull)) || !next_value(pull))
            return;
        reader->read(pull, context);
        lp_pull_skip(pull);
    }
}
