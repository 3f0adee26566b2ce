#include "text/stream.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/cpus.h"
#include "base/units.h"
#include "text/chunks.h"
#include "text/input_file.h"
#include "text/limits.h"

/* A smaller file is read before a thread has paid for itself. */
#define READ_AHEAD_BYTES ((uint64_t)1 << 20)

struct reader {
    struct lp_stream stream;
    struct lp_chunks *chunks;
    char *buffer;
    size_t capacity;
    bool outside;        /* The unread text is in a chunk that was lent, not in the buffer. */
    uint64_t file_bytes; /* 0 where it is not known, as of a pipe. */
};

static size_t unread(const struct lp_stream *stream)
{
    return (size_t)(stream->end - stream->at);
}

/* Moves the unread text to the front, with room after it for a chunk at its largest. Long text is
 * not moved again only to align the chunk. */
static char *make_room(struct reader *reader)
{
    struct lp_stream *stream = &reader->stream;
    size_t size = unread(stream);
    size_t from = size > 0 && !reader->outside ? (size_t)(stream->at - reader->buffer) : 0;
    size_t needed = LP_CACHE_LINE_BYTES + size + LP_CHUNK_ROOM_BYTES + LP_STREAM_PADDING;
    if (needed > reader->capacity) {
        reader->capacity = needed + size / 2;
        reader->buffer = lp_resize(reader->buffer, reader->capacity, 1);
    }
    size_t to = (lp_chunks_alignment(reader->chunks) - size - (uintptr_t)reader->buffer) %
                LP_CACHE_LINE_BYTES;
    if (size > LP_CHUNK_BYTES && from < LP_CACHE_LINE_BYTES)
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

static int place_error(const struct lp_stream *stream, int rc, struct lp_error *err)
{
    if (stream->end_offset == 0)
        return lp_error_wrap(err, rc, "%s", stream->name);
    uint64_t line = stream->line + 1;
    for (const char *at = stream->at; at < stream->end; at++)
        line += *at == '\n';
    return lp_error_wrap(err, rc, "%s:%" PRIu64, stream->name, line);
}

/* Of the unread text and a chunk that was lent, the usually shorter is copied to the other. */
static void join(struct reader *reader, const struct lp_chunk *chunk, char *room)
{
    struct lp_stream *stream = &reader->stream;
    size_t size = unread(stream);
    reader->outside = size <= LP_CHUNK_MARGIN_BYTES;
    if (reader->outside)
        stream->at = memcpy(chunk->text - size, stream->at, size);
    else
        memcpy(room, chunk->text, chunk->size);
}

static int add_chunk(struct reader *reader, struct lp_error *err)
{
    struct lp_stream *stream = &reader->stream;
    char *room = make_room(reader);
    const struct lp_chunk chunk = lp_chunks_next(reader->chunks, room, err);
    if (chunk.text != room)
        join(reader, &chunk, room);
    char *text = reader->outside ? chunk.text : room;
    stream->end = memset(text + chunk.size, 0, LP_STREAM_PADDING);
    stream->end_offset += chunk.size;
    stream->ended = chunk.last;
    return chunk.rc < 0 ? place_error(stream, chunk.rc, err) : 0;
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
    /* Doubling keeps the time linear for a scanner that starts a long piece again. */
    return fill_to(stream, LP_MIN(2 * size, LP_LIMIT_PIECE_BYTES) + 1, err);
}

static int start(const char *name, struct lp_byte_source *source, struct lp_stream **out,
                 struct lp_error *err)
{
    struct reader *reader = lp_alloc(sizeof *reader);
    reader->chunks = lp_chunks_new(source);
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
    int fd = lp_input_file_open(path, err);
    if (fd < 0)
        return fd;
    struct stat status;
    uint64_t file_bytes =
        fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    int rc = start(lp_input_file_name(path), lp_byte_source_new(fd, lp_slice_of("")), out, err);
    if (rc == 0)
        LP_CONTAINER(*out, struct reader, stream)->file_bytes = file_bytes;
    return rc;
}

int lp_stream_open_memory(const char *name, struct lp_slice bytes, struct lp_stream **out,
                          struct lp_error *err)
{
    return start(name, lp_byte_source_new(-1, bytes), out, err);
}

void lp_stream_close(struct lp_stream *stream)
{
    if (!stream)
        return;
    struct reader *reader = LP_CONTAINER(stream, struct reader, stream);
    lp_chunks_free(reader->chunks);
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
    if (!stream->ended && reader->file_bytes >= READ_AHEAD_BYTES && lp_cpus_usable() > 1)
        lp_chunks_read_ahead(reader->chunks);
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
        return lp_input_file_too_large(stream->name, limit_bytes, err);
    if (!stream->ended && memchr(stream->at, '\0', unread(stream)))
        return lp_error_invalid(err, "%s: holds a zero byte, so it is not text", stream->name);
    int rc = fill_to(stream, limit_bytes + 1, err);
    if (rc < 0)
        return rc;
    size_t size = unread(stream);
    if (size > limit_bytes)
        return lp_input_file_too_large(stream->name, limit_bytes, err);

    if (reader->outside)
        *make_room(reader) = '\0';
    memmove(reader->buffer, stream->at, size + 1);
    *out = (struct lp_input){.name = stream->name,
                             .data = lp_resize(LP_TAKE(reader->buffer), size + 1, 1),
                             .size = size};
    static const char nothing[LP_STREAM_PADDING];
    stream->at = stream->end = nothing;
    return 0;
}
