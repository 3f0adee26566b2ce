#include "text/json/split.h"

#include "text/scan.h"

#define BLOCK_BYTES 64

/* Finding where a batch ends. Nothing is checked here: after a wrong cut the batch fails to
 * parse, and is given back. */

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

static size_t cut_items(struct lp_stream *stream)
{
    struct search search = {0};
    do
        search_items(&search, lp_stream_peek(stream));
    while (!search.closed && search.cut < LP_BATCH_BYTES && lp_batches_fill(stream));
    return search.closed || search.cut < LP_BATCH_BYTES ? 0 : search.cut;
}

/* Inside a document a comma would stand between the two braces. */
static size_t cut_documents(struct lp_stream *stream)
{
    size_t searched = LP_BATCH_BYTES / 2;
    do {
        const struct lp_slice text = lp_stream_peek(stream);
        if (text.size < LP_BATCH_BYTES)
            continue;
        const char *from = text.data + searched;
        for (const char *at = stream->end; (at = memrchr(from, '\n', (size_t)(at - from)));)
            if (at[-1] == '}' && at[1] == '{')
                return (size_t)(at + 1 - text.data);
        searched = text.size - 1;
    } while (lp_batches_fill(stream));
    return 0;
}

void lp_split_batches(struct lp_batches *batches, struct lp_pull *pull)
{
    lp_pull_skip(pull);
    if (pull->rc < 0 || pull->at_first)
        return;
    lp_batches_read(batches, pull->stream, pull->depth ? cut_items : cut_documents);
    pull->line_offset = LP_MAX(pull->line_offset, batches->line_offset);
}

void lp_split_follow(struct lp_pull *part, const struct lp_pull *whole)
{
    part->shell = whole->shell;
    part->in_records = whole->in_records;
    part->depth = whole->depth;
    memcpy(part->closers, whole->closers, whole->depth);
}

/* Values that a callback reads. */

struct values {
    struct lp_pull *pull;
    const struct lp_split_reader *reader;
    void *context;
};

struct part {
    const struct values *whole;
    struct lp_pull pull;
    struct lp_error err;
    void *context;
};

static bool next_value(struct lp_pull *pull)
{
    return pull->depth ? lp_pull_item(pull) : lp_pull_document(pull);
}

static void *fork_part(const void *context, struct lp_stream *text)
{
    struct part *part = lp_alloc(sizeof *part);
    part->whole = context;
    part->pull = lp_pull_start(text, &part->err);
    lp_split_follow(&part->pull, part->whole->pull);
    part->context = part->whole->reader->fork(part->whole->context);
    return part;
}

static bool parse_part(void *forked)
{
    struct part *part = forked;
    while (lp_split_has_more(&part->pull) && next_value(&part->pull)) {
        part->whole->reader->read(&part->pull, part->context);
        lp_pull_skip(&part->pull);
    }
    return lp_split_ended_well(&part->pull, part->whole->pull);
}

static void join_part(void *context, void *forked)
{
    const struct values *values = context;
    const struct part *part = forked;
    values->reader->join(values->context, part->context);
}

static void free_part(void *forked)
{
    struct part *part = forked;
    part->whole->reader->free(part->context);
    lp_pull_done(&part->pull);
    free(part);
}

/* Leaves the array, if nothing but a comma and white space remains of the file. */
static bool leave_unclosed(struct lp_pull *pull)
{
    struct lp_stream *stream = pull->stream;
    for (;;) {
        const char *at = stream->at + strspn(stream->at, " \t\n");
        at += *at == ',';
        if (at + strspn(at, " \t\n") < stream->end)
            return false;
        if (stream->ended || (pull->rc = lp_stream_fill(stream, "value", pull->err)) < 0)
            break;
    }
    stream->at = stream->end;
    pull->depth--;
    return true;
}

void lp_split_read(struct lp_pull *pull, const struct lp_split_reader *reader, void *context)
{
    static const struct lp_batch_reader parts = {fork_part, parse_part, join_part, free_part};
    struct values values = {pull, reader, context};
    struct lp_batches batches = {&parts, .context = &values};
    while (pull->rc == 0 && !(reader->may_be_unclosed && leave_unclosed(pull)) &&
           next_value(pull)) {
        reader->read(pull, context);
        lp_pull_skip(pull);
        if (lp_batches_due(&batches, pull->stream))
            lp_split_batches(&batches, pull);
    }
}
