#include "workloads/http/requests/decompress.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

enum {
    /* zlib then reads the headers of both gzip and deflate. */
    EITHER_HEADER = MAX_WBITS + 32,
    NO_HEADER = -MAX_WBITS
};

struct lp_http_decompressor {
    z_stream zlib;
    ZSTD_DCtx *zstd;
};

static bool is_gzip(struct lp_slice body)
{
    return lp_slice_starts(body, "\x1f\x8b");
}

static bool inflate_body(z_stream *stream, int format, struct lp_slice body, size_t limit,
                         struct lp_buffer *plain)
{
    if ((stream->state ? inflateReset2(stream, format) : inflateInit2(stream, format)) != Z_OK)
        abort();
    stream->next_in = (const Bytef *)body.data;
    stream->avail_in = (uInt)body.size;
    plain->size = 0;
    int rc = Z_OK;
    while (rc == Z_OK && plain->size <= limit) {
        stream->next_out = (Bytef *)lp_buffer_room(plain, body.size);
        stream->avail_out = (uInt)(plain->capacity - plain->size - 1);
        rc = inflate(stream, Z_NO_FLUSH);
        plain->size = (size_t)((char *)stream->next_out - plain->data);
        /* A body in gzip is a series of members. */
        if (rc == Z_STREAM_END && is_gzip(lp_slice_after(body, body.size - stream->avail_in)))
            rc = inflateReset(stream);
    }
    return rc == Z_OK || rc == Z_STREAM_END;
}

static bool decode_brotli(struct lp_slice body, size_t limit, struct lp_buffer *plain)
{
    BrotliDecoderState *state = BrotliDecoderCreateInstance(NULL, NULL, NULL);
    if (!state)
        abort();
    const uint8_t *input = (const uint8_t *)body.data;
    size_t left = body.size;
    BrotliDecoderResult result = BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT;
    while (result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT && plain->size <= limit) {
        uint8_t *output = (uint8_t *)lp_buffer_room(plain, body.size);
        size_t room = plain->capacity - plain->size - 1;
        result = BrotliDecoderDecompressStream(state, &left, &input, &room, &output, NULL);
        plain->size = (size_t)((char *)output - plain->data);
    }
    BrotliDecoderDestroyInstance(state);
    return result == BROTLI_DECODER_RESULT_SUCCESS || plain->size > limit;
}

static bool decode_zstd(ZSTD_DCtx **context, struct lp_slice body, size_t limit,
                        struct lp_buffer *plain)
{
    if (!*context && !(*context = ZSTD_createDCtx()))
        abort();
    ZSTD_DCtx_reset(*context, ZSTD_reset_session_only);
    ZSTD_inBuffer input = {body.data, body.size, 0};
    while (plain->size <= limit) {
        lp_buffer_room(plain, body.size);
        ZSTD_outBuffer output = {plain->data, plain->capacity - 1, plain->size};
        size_t wanted = ZSTD_decompressStream(*context, &output, &input);
        if (ZSTD_isError(wanted))
            return false;
        plain->size = output.pos;
        if (input.pos == input.size && (wanted == 0 || output.pos < output.size))
            return wanted == 0;
    }
    return true;
}

const char *lp_http_decompress(struct lp_http_decompressor **decompressor, struct lp_slice encoding,
                               struct lp_slice body, size_t limit, struct lp_buffer *plain)
{
    if (!*decompressor)
        *decompressor = lp_alloc(sizeof **decompressor);
    z_stream *zlib = &(*decompressor)->zlib;
    bool is_read = false;
    plain->size = 0;
    if (lp_slice_is_like(encoding, "gzip") || lp_slice_is_like(encoding, "x-gzip"))
        is_read = inflate_body(zlib, EITHER_HEADER, body, limit, plain);
    else if (lp_slice_is_like(encoding, "deflate")) /* RFC 9110, 8.4.1.2: some send it bare. */
        is_read = inflate_body(zlib, EITHER_HEADER, body, limit, plain) ||
                  inflate_body(zlib, NO_HEADER, body, limit, plain);
    else if (lp_slice_is_like(encoding, "br"))
        is_read = decode_brotli(body, limit, plain);
    else if (lp_slice_is_like(encoding, "zstd"))
        is_read = decode_zstd(&(*decompressor)->zstd, body, limit, plain);
    else
        return "its Content-Encoding is not one of gzip, deflate, br and zstd";
    return is_read ? NULL : "the body cannot be decompressed";
}

void lp_http_decompressor_free(struct lp_http_decompressor *decompressor)
{
    if (!decompressor)
        return;
    inflateEnd(&decompressor->zlib);
    ZSTD_freeDCtx(decompressor->zstd);
    free(decompressor);
}
