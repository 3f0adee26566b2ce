#include "text/decompress.h"

#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "text/limits.h"

#define PACKED_BYTES 65536
#define MAGIC(text)                                                                                \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }

/* What is left of the caller's buffer. */
struct room {
    char *at;
    size_t size;
};

struct packing {
    const char *name;
    struct lp_slice magic;
    /* Moves some of `pending` to the room. */
    int (*unpack)(struct lp_byte_source *source, struct room *room, struct lp_error *err);
    const char *advice; /* With no `unpack`: what to do about it. */
};

struct lp_byte_source {
    int fd;
    struct lp_slice pending; /* Read, and not yet unpacked. */
    char *packed;
    const struct packing *packing; /* NULL until the first read. */
    bool inside;                   /* A member or frame has begun and not ended. */
    uint64_t bytes_in, bytes_out;
    z_stream *gzip;
    ZSTD_DCtx *zstd;
};

static void advance(struct lp_byte_source *source, size_t taken, struct room *room, size_t given)
{
    source->pending = lp_slice_after(source->pending, taken);
    source->bytes_in += taken;
    source->bytes_out += given;
    room->at += given;
    room->size -= given;
}

static int unpack_plain(struct lp_byte_source *source, struct room *room, struct lp_error *err)
{
    (void)err;
    size_t size = LP_MIN(source->pending.size, room->size);
    memcpy(room->at, source->pending.data, size);
    advance(source, size, room, size);
    return 0;
}

static int unpack_gzip(struct lp_byte_source *source, struct room *room, struct lp_error *err)
{
    if (!source->gzip) {
        source->gzip = lp_alloc(sizeof *source->gzip);
        if (inflateInit2(source->gzip, 16 + MAX_WBITS) != Z_OK)
            return lp_error_errno(err, ENOMEM, "start gzip");
    }
    if (!source->inside && source->pending.data[0] == '\0') { /* Padding, as tape tools add. */
        advance(source, 1, room, 0);
        return 0;
    }
    z_stream *gzip = source->gzip;
    gzip->next_in = (const Bytef *)source->pending.data;
    gzip->avail_in = (uInt)LP_MIN(source->pending.size, PACKED_BYTES);
    gzip->next_out = (Bytef *)room->at;
    gzip->avail_out = (uInt)LP_MIN(room->size, UINT32_MAX);
    int status = inflate(gzip, Z_NO_FLUSH);
    advance(source, (size_t)((const char *)gzip->next_in - source->pending.data), room,
            (size_t)((char *)gzip->next_out - room->at));
    source->inside = status != Z_STREAM_END;
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    else if (status != Z_OK && status != Z_BUF_ERROR)
        return lp_error_invalid(err, "the gzip data is damaged (%s)",
                                gzip->msg ? gzip->msg : zError(status));
    return 0;
}

static int unpack_zstd(struct lp_byte_source *source, struct room *room, struct lp_error *err)
{
    if (!source->zstd)
        source->zstd = ZSTD_createDCtx();
    if (!source->zstd)
        return lp_error_errno(err, ENOMEM, "start zstd");
    ZSTD_inBuffer in = {source->pending.data, source->pending.size, 0};
    ZSTD_outBuffer out = {room->at, room->size, 0};
    size_t status = ZSTD_decompressStream(source->zstd, &out, &in);
    advance(source, in.pos, room, out.pos);
    source->inside = status != 0;
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge)
        return lp_error_invalid(err, "its zstd window is larger than the limit, 128 MiB; "
                                     "pipe it through `zstd -dc --long=31`");
    if (ZSTD_isError(status))
        return lp_error_invalid(err, "the zstd data is damaged (%s)", ZSTD_getErrorName(status));
    return 0;
}

static const struct packing packings[] = {
    {"gzip", MAGIC("\x1f\x8b"), unpack_gzip, NULL},
    {"zstd", MAGIC("\x28\xb5\x2f\xfd"), unpack_zstd, NULL},
    {"zstd", MAGIC("\x50\x2a\x4d\x18"), unpack_zstd, NULL}, /* pzstd's skippable frame */
    {"an xz file", MAGIC("\xfd\x37zXZ"), NULL, "pipe it through `xz -dc`"},
    {"a bzip2 file", MAGIC("BZh91AY&SY"), NULL, "pipe it through `bzip2 -dc`"},
    {"an lz4 file", MAGIC("\x04\x22\x4d\x18"), NULL, "pipe it through `lz4 -dc`"},
    {"a zip archive or a spreadsheet", MAGIC("PK\x03\x04"), NULL, "unzip it, or save it as CSV"},
    {"an Excel workbook", MAGIC("\xd0\xcf\x11\xe0"), NULL, "save it as CSV"},
    {"UTF-32 text", MAGIC("\xff\xfe\0\0"), NULL, "save it as UTF-8"},
    {"UTF-32 text", MAGIC("\0\0\xfe\xff"), NULL, "save it as UTF-8"},
    {"plain", MAGIC(""), unpack_plain, NULL},
};

/* Stops short only at the end of the file, which it then closes. */
static int read_file(struct lp_byte_source *source, struct room *room, struct lp_error *err)
{
    while (room->size > 0 && source->fd >= 0) {
        ssize_t got = read(source->fd, room->at, room->size);
        if (got < 0)
            return lp_error_errno(err, errno, "read");
        if (got == 0)
            close(lp_take_fd(&source->fd));
        room->at += got;
        room->size -= (size_t)got;
    }
    return 0;
}

static int read_packed(struct lp_byte_source *source, struct lp_error *err)
{
    if (source->pending.size > 0 || source->fd < 0)
        return 0;
    struct room room = {source->packed, PACKED_BYTES};
    int rc = read_file(source, &room, err);
    source->pending = (struct lp_slice){source->packed, PACKED_BYTES - room.size};
    return rc;
}

static int choose_packing(struct lp_byte_source *source, struct lp_error *err)
{
    int rc = read_packed(source, err);
    if (rc < 0)
        return rc;
    const struct packing *packing = packings;
    while (source->pending.size < packing->magic.size ||
           memcmp(source->pending.data, packing->magic.data, packing->magic.size) != 0)
        packing++;
    if (!packing->unpack)
        return lp_error_invalid(err, "this is %s; %s", packing->name, packing->advice);
    source->packing = packing;
    return 0;
}

static int fill(struct lp_byte_source *source, struct room *room, struct lp_error *err)
{
    int rc = source->packing ? 0 : choose_packing(source, err);
    while (rc == 0 && room->size > 0) {
        if (source->packing->unpack == unpack_plain && source->pending.size == 0)
            return read_file(source, room, err);
        rc = read_packed(source, err);
        bool starved = source->pending.size == 0;
        if (rc < 0 || (starved && !source->inside))
            break;

        size_t before = room->size;
        rc = source->packing->unpack(source, room, err);
        if (rc == 0 && starved && source->inside && room->size == before)
            return lp_error_invalid(err, "the file is cut short: its %s data stops here",
                                    source->packing->name);
        if (source->bytes_out >
            LP_LIMIT_EXPANSION_FREE_BYTES + LP_LIMIT_EXPANSION * source->bytes_in)
            return lp_error_invalid(err,
                                    "it expands more than the limit, %d times; if that is right, "
                                    "pipe it through `%s -dc`",
                                    LP_LIMIT_EXPANSION, source->packing->name);
    }
    return rc;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is written through the room. */
int lp_byte_source_read(struct lp_byte_source *source, char *buffer, size_t size, size_t *out_size,
                        struct lp_error *err)
{
    struct room room = {buffer, size};
    int rc = fill(source, &room, err);
    *out_size = size - room.size;
    return rc;
}

struct lp_byte_source *lp_byte_source_new(int fd, struct lp_slice bytes)
{
    struct lp_byte_source *source = lp_alloc(sizeof *source);
    source->fd = fd;
    source->pending = bytes;
    source->packed = fd >= 0 ? lp_resize(NULL, PACKED_BYTES, 1) : NULL;
    return source;
}

void lp_byte_source_free(struct lp_byte_source *source)
{
    lp_closep(&source->fd);
    if (source->gzip)
        inflateEnd(source->gzip);
    ZSTD_freeDCtx(source->zstd);
    free(source->gzip);
    free(source->packed);
    free(source);
}
