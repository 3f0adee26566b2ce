#include "text/stream.h"

#include <assert.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bounded_queue.h"
#include "base/cpus.h"
#include "base/helper_thread.h"
#include "base/units.h"
#include "text/encoding.h"
#include "text/limits.h"

/* A smaller file is read in less time than a thread would save. */
#define READ_AHEAD_BYTES ((uint64_t)1 << 20)
/* Enough to parse for as long as the scheduler may keep the thread waiting. */
#define SLOTS 32
/* Free space on either side of a chunk that was read ahead. */
#define MARGIN_BYTES 4096
#define CACHE_LINE_BYTES 64

struct slot {
    struct lp_chunk chunk;
    struct lp_error err;
    char buffer[CACHE_LINE_BYTES + LP_CHUNK_BYTES + 2 * MARGIN_BYTES];
};

struct reader {
    struct lp_stream stream;
    struct lp_decoder *decoder; /* Only the read-ahead thread uses it, once there is one. */
    char *buffer;
    size_t capacity;
    uint64_t file_bytes; /* 0 where it is not known, as for a pipe. */

    struct slot *failed; /* The chunk that lp_stream_try_fill() met an error in, or NULL. */

    bool wants_read_ahead; /* The thread starts when more text is needed. */
    struct slot *slots;    /* NULL without one. */
    struct lp_bounded_queue queue;
    pthread_t thread;
    bool holds_slot;
    bool outside; /* The unread text is in that slot, not in the buffer. */
};

static const char *named_encoding;

/* For lp_input_was_read(). Files are opened on the main thread only. */
static struct opened {
    dev_t device;
    ino_t inode;
} * files_opened;
static size_t files_opened_count;

static const char *display_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static int open_file(const char *path, struct lp_error *err)
{
    const char *name = display_name(path);
    LP_AUTO(lp_closep) int fd = name == path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return lp_error_errno(err, errno, "open %s", name);
    if (S_ISDIR(status.st_mode))
        return lp_error_errno(err, EISDIR, "read %s", name);
    if (S_ISREG(status.st_mode))
        *LP_APPEND(files_opened, files_opened_count) =
            (struct opened){status.st_dev, status.st_ino};
    return lp_take_fd(&fd);
}

static int too_large(const char *name, size_t limit_bytes, struct lp_error *err)
{
    return lp_error_invalid(err, "%s: larger than the limit for such a file, %s", name,
                            lp_units_round((double)limit_bytes, LP_UNIT_BYTES).text);
}

bool lp_input_was_read(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    for (size_t i = 0; i < files_opened_count; i++)
        if (files_opened[i].device == status.st_dev && files_opened[i].inode == status.st_ino)
            return true;
    return false;
}

int lp_stream_set_encoding(const char *name, struct lp_error *err)
{
    int rc = name ? lp_encoding_check(name, err) : 0;
    if (rc == 0)
        named_encoding = name;
    return rc;
}

/* A chunk should start at the same place in a cache line as it does in the file's pages. On AMD's
 * processors, the kernel's copy takes three times as long otherwise. */
static size_t misalignment(const struct lp_decoder *decoder, uintptr_t address)
{
    return (lp_decoder_offset(decoder) - address) % CACHE_LINE_BYTES;
}

static void *read_ahead(void *argument)
{
    struct reader *reader = argument;
    uint32_t number = 0;
    for (bool more = true; more;) {
        struct slot *slot = &reader->slots[number];
        char *text = slot->buffer + MARGIN_BYTES;
        text += misalignment(reader->decoder, (uintptr_t)text);
        slot->chunk = lp_decoder_read(reader->decoder, text, &slot->err);
        more = !slot->chunk.last;
        more &= lp_bounded_queue_push(&reader->queue, &number);
    }
    lp_bounded_queue_close(&reader->queue);
    return NULL;
}

/* Writes the chunk to `room`. One that was read ahead stays in its slot, until the next call. */
static struct lp_chunk next_chunk(struct reader *reader, char *room, struct lp_error *err)
{
    if (reader->failed) {
        *err = reader->failed->err;
        return reader->failed->chunk;
    }
    if (!reader->slots)
        return lp_decoder_read(reader->decoder, room, err);
    if (reader->holds_slot)
        lp_bounded_queue_release(&reader->queue);
    uint32_t number;
    reader->holds_slot = lp_bounded_queue_pop(&reader->queue, &number);
    assert(reader->holds_slot);
    const struct slot *slot = &reader->slots[number];
    if (slot->chunk.rc < 0)
        *err = slot->err;
    return slot->chunk;
}

static size_t unread(const struct lp_stream *stream)
{
    return (size_t)(stream->end - stream->at);
}

/* Moves the unread text to the front, with room after it for a chunk. Long text is
 * not moved again only to align the chunk. */
static char *make_room(struct reader *reader)
{
    struct lp_stream *stream = &reader->stream;
    size_t size = unread(stream);
    size_t from = size > 0 && !reader->outside ? (size_t)(stream->at - reader->buffer) : 0;
    size_t needed = CACHE_LINE_BYTES + size + LP_CHUNK_BYTES + LP_STREAM_PADDING;
    if (needed > reader->capacity) {
        reader->capacity = needed + size / 2;
        reader->buffer = lp_resize(reader->buffer, reader->capacity, 1);
    }
    size_t to = reader->slots ? 0 : misalignment(reader->decoder, (uintptr_t)reader->buffer + size);
    if (size > LP_CHUNK_BYTES && from < CACHE_LINE_BYTES)
        to = from;
    if (reader->outside)
        memcpy(reader->buffer + to, stream->at, size);
    else if (to != from)
        memmove(reader->buffer + to, reader->buffer + from, size);
    reader->outside = false;
    stream->at = reader->buffer + to;
    stream->end = stream->at + size;
    return reader->buffer + to + size;
}

static int locate_error(const struct lp_stream *stream, int rc, struct lp_error *err)
{
    if (stream->end_offset == 0 && rc != -EILSEQ)
        return lp_error_wrap(err, rc, "%s", stream->name);
    uint64_t line = stream->line + 1;
    for (const char *at = stream->at; at < stream->end; at++)
        line += *at == '\n';
    return lp_error_wrap(err, rc == -EILSEQ ? -EINVAL : rc, "%s:%" PRIu64, stream->name, line);
}

/* Copies the unread text in front of a chunk in a slot if it fits, or else the chunk behind it. */
static void join(struct reader *reader, const struct lp_chunk *chunk, char *room)
{
    struct lp_stream *stream = &reader->stream;
    size_t size = unread(stream);
    reader->outside = size <= MARGIN_BYTES;
    if (reader->outside)
        stream->at = memcpy(chunk->text - size, stream->at, size);
    else
        memcpy(room, chunk->text, chunk->size);
}

static void append(struct reader *reader, const struct lp_chunk *chunk, char *room)
{
    struct lp_stream *stream = &reader->stream;
    if (chunk->text != room)
        join(reader, chunk, room);
    char *text = reader->outside ? chunk->text : room;
    stream->end = memset(text + chunk->size, 0, LP_STREAM_PADDING);
    stream->end_offset += chunk->size;
    stream->ended = chunk->last;
}

static void start_read_ahead(struct reader *reader)
{
    reader->wants_read_ahead = false;
    reader->slots = lp_resize(NULL, SLOTS, sizeof *reader->slots);
    if (lp_helper_thread_start(&reader->thread, "read-ahead", read_ahead, reader) < 0)
        free(LP_TAKE(reader->slots));
}

static int add_chunk(struct reader *reader, struct lp_error *err)
{
    if (reader->wants_read_ahead && !reader->failed)
        start_read_ahead(reader);
    char *room = make_room(reader);
    const struct lp_chunk chunk = next_chunk(reader, room, err);
    append(reader, &chunk, room);
    return chunk.rc < 0 ? locate_error(&reader->stream, chunk.rc, err) : 0;
}

bool lp_stream_try_fill(struct lp_stream *stream)
{
    struct reader *reader = LP_CONTAINER(stream, struct reader, stream);
    if (stream->ended || reader->failed)
        return false;
    struct lp_error err;
    char *room = make_room(reader);
    const struct lp_chunk chunk = next_chunk(reader, room, &err);
    if (chunk.rc == 0) {
        append(reader, &chunk, room);
        return true;
    }
    struct slot *failed = reader->failed = lp_alloc(sizeof *failed);
    failed->err = err;
    failed->chunk = chunk;
    failed->chunk.text = memcpy(failed->buffer + MARGIN_BYTES, chunk.text, chunk.size);
    memset(room, 0, LP_STREAM_PADDING);
    return false;
}

/* Moves the unread text to other memory, after `before`. */
static void move_to(struct reader *reader, struct lp_buffer *other, struct lp_slice before)
{
    struct lp_stream *stream = &reader->stream;
    const struct lp_slice text = lp_stream_peek(stream);
    other->size = 0;
    char *start = lp_buffer_room(other, before.size + text.size + LP_STREAM_PADDING);
    char *end = mempcpy(mempcpy(start, before.data, before.size), text.data, text.size);
    stream->at = start;
    stream->end = memset(end, 0, LP_STREAM_PADDING);
    const struct lp_buffer old = {.data = reader->buffer, .capacity = reader->capacity};
    reader->buffer = other->data;
    reader->capacity = other->capacity;
    reader->outside = false;
    *other = old;
}

void lp_stream_swap(struct lp_stream *stream, struct lp_buffer *other)
{
    struct reader *reader = LP_CONTAINER(stream, struct reader, stream);
    reader->wants_read_ahead = false;
    move_to(reader, other, lp_slice_of(""));
}

void lp_stream_put_back(struct lp_stream *stream, struct lp_slice text)
{
    LP_AUTO(lp_buffer_done) struct lp_buffer memory = {0};
    move_to(LP_CONTAINER(stream, struct reader, stream), &memory, text);
}

static int fill_to(struct lp_stream *stream, size_t size, struct lp_error *err)
{
    int rc = 0;
    while (rc == 0 && !stream->ended && unread(stream) < size)
        rc = add_chunk(LP_CONTAINER(stream, struct reader, stream), err);
    return rc;
}

int lp_stream_fill(struct lp_stream *stream, const char *piece, struct lp_error *err)
{
    size_t size = unread(stream);
    if (size > LP_LIMIT_PIECE_BYTES)
        return lp_error_invalid(err, "%s:%" PRIu64 ": this %s is longer than the limit, %s",
                                stream->name, stream->line + 1, piece,
                                lp_units_exact_integer(LP_LIMIT_PIECE_BYTES, LP_UNIT_BYTES).text);
    int rc = fill_to(stream, size + 1, err);
    /* Doubling keeps the time linear for a scanner that starts a long piece again. An error in
     * text that may not be needed yet waits, so which comes first does not depend on the buffer. */
    while (rc == 0 && unread(stream) <= LP_MIN(2 * size, LP_LIMIT_PIECE_BYTES) &&
           lp_stream_try_fill(stream))
        ;
    return rc;
}

static int start(const char *name, struct lp_decoder *decoder, struct lp_stream **out,
                 struct lp_error *err)
{
    struct reader *reader = lp_alloc(sizeof *reader);
    reader->decoder = decoder;
    lp_bounded_queue_init(&reader->queue, SLOTS);
    reader->stream.name = name;
    reader->stream.at = reader->stream.end = "";

    LP_AUTO(lp_stream_closep) struct lp_stream *stream = &reader->stream;
    int rc = fill_to(stream, LP_STREAM_PEEK_BYTES, err);
    if (rc == 0)
        *out = LP_TAKE(stream);
    return rc;
}

int lp_stream_open(const char *path, struct lp_stream **out, struct lp_error *err)
{
    int fd = open_file(path, err);
    if (fd < 0)
        return fd;
    struct stat status;
    uint64_t file_bytes =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    int rc =
        start(display_name(path),
              lp_decoder_new(lp_byte_source_new(fd, lp_slice_of("")), named_encoding), out, err);
    if (rc == 0)
        LP_CONTAINER(*out, struct reader, stream)->file_bytes = file_bytes;
    return rc;
}

int lp_stream_open_memory(const char *name, struct lp_slice bytes, struct lp_stream **out,
                          struct lp_error *err)
{
    return start(name, lp_decoder_new(lp_byte_source_new(-1, bytes), NULL), out, err);
}

void lp_stream_close(struct lp_stream *stream)
{
    if (!stream)
        return;
    struct reader *reader = LP_CONTAINER(stream, struct reader, stream);
    lp_bounded_queue_close(&reader->queue);
    if (reader->slots)
        pthread_join(reader->thread, NULL);
    lp_bounded_queue_done(&reader->queue);
    lp_decoder_free(reader->decoder);
    free(reader->slots);
    free(reader->failed);
    free(reader->buffer);
    free(reader);
}

void lp_stream_closep(struct lp_stream **stream)
{
    lp_stream_close(*stream);
}

void lp_stream_read_ahead(struct lp_stream *stream)
{
    struct reader *reader = LP_CONTAINER(stream, struct reader, stream);
    /* Closing waits for the thread, so there is none for a pipe, which may stall. */
    reader->wants_read_ahead =
        !reader->slots && reader->file_bytes >= READ_AHEAD_BYTES && lp_cpus_usable() > 1;
}

struct lp_slice lp_stream_peek(const struct lp_stream *stream)
{
    return (struct lp_slice){stream->at, unread(stream)};
}

int lp_stream_line(struct lp_stream *stream, struct lp_slice *out, struct lp_error *err)
{
    const char *end;
    while (!(end = memchr(stream->at, '\n', unread(stream))) && !stream->ended) {
        int rc = lp_stream_fill(stream, "line", err);
        if (rc < 0)
            return rc;
    }
    if (unread(stream) == 0)
        return 0;
    *out = (struct lp_slice){stream->at, end ? (size_t)(end - stream->at) : unread(stream)};
    stream->at = end ? end + 1 : stream->end;
    stream->line++;
    return 1;
}

int lp_stream_read_rest(struct lp_stream *stream, size_t limit_bytes, struct lp_input *out,
                        struct lp_error *err)
{
    /* Some large files can be refused without being read. */
    struct reader *reader = LP_CONTAINER(stream, struct reader, stream);
    if (!stream->ended && reader->file_bytes > limit_bytes)
        return too_large(stream->name, limit_bytes, err);
    if (!stream->ended && memchr(stream->at, '\0', unread(stream)))
        return lp_error_invalid(err, "%s: holds a zero byte, so it is not text", stream->name);
    int rc = fill_to(stream, limit_bytes + 1, err);
    if (rc < 0)
        return rc;
    size_t size = unread(stream);
    if (size > limit_bytes)
        return too_large(stream->name, limit_bytes, err);

    if (reader->outside)
        *make_room(reader) = '\0';
    /* A small text is copied, so that the allocator keeps the buffer for the next file. */
    char *data = size < LP_CHUNK_BYTES ? lp_resize(NULL, size + 1, 1) : LP_TAKE(reader->buffer);
    memmove(data, stream->at, size + 1);
    *out =
        (struct lp_input){.name = stream->name, .data = lp_resize(data, size + 1, 1), .size = size};
    static const char nothing[LP_STREAM_PADDING];
    stream->at = stream->end = nothing;
    return 0;
}

int lp_input_read(const char *path, size_t limit_bytes, struct lp_input *out, struct lp_error *err)
{
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    int rc = lp_stream_open(path, &stream, err);
    return rc != 0 ? rc : lp_stream_read_rest(stream, limit_bytes, out, err);
}

int lp_input_read_bytes(const char *path, size_t limit_bytes, struct lp_input *out,
                        struct lp_error *err)
{
    const char *name = display_name(path);
    LP_AUTO(lp_closep) int fd = open_file(path, err);
    if (fd < 0)
        return fd;

    size_t capacity = 65536;
    size_t size = 0;
    LP_AUTO(lp_freep) char *data = lp_resize(NULL, capacity, 1);
    for (;;) {
        ssize_t got = read(fd, data + size, capacity - size - 1);
        if (got < 0)
            return lp_error_errno(err, errno, "read %s", name);
        if (got == 0)
            break;
        size += (size_t)got;
        if (size > limit_bytes)
            return too_large(name, limit_bytes, err);
        if (size + 1 == capacity) {
            capacity *= 2;
            data = lp_resize(data, capacity, 1);
        }
    }
    data[size] = '\0';
    *out = (struct lp_input){.name = name, .data = LP_TAKE(data), .size = size};
    return 0;
}

void lp_input_done(struct lp_input *input)
{
    free(input->data);
    *input = (struct lp_input){0};
}
