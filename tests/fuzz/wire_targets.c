/* The parsers of what comes over a network. No socket is opened. */
#include <endian.h>
#include <zlib.h>

#include "base/base64.h"
#include "load/http/parser.h"
#include "net/url.h"
#include "stats/hdr_encoding.h"
#include "targets.h"

struct framing {
    enum lp_http_progress progress;
    size_t size;
    struct lp_http_parser parser;
};

/* The first message, when the bytes arrive in pieces of this size. */
static struct framing frame(enum lp_http_kind kind, struct lp_slice bytes, size_t piece)
{
    struct framing framing = {.progress = LP_HTTP_MORE};
    lp_http_parser_start(&framing.parser, kind);
    while (framing.progress == LP_HTTP_MORE && framing.size < bytes.size) {
        size_t offered = LP_MIN(piece, bytes.size - framing.size), left = offered;
        framing.progress = lp_http_parse(&framing.parser, bytes.data + framing.size, &left);
        framing.size += offered - left;
    }
    return framing;
}

static void check_any_split(enum lp_http_kind kind, struct lp_slice bytes)
{
    struct framing whole = frame(kind, bytes, bytes.size);
    const size_t pieces[] = {1, 1 + fuzz_position(bytes)};
    for (size_t i = 0; i < LP_COUNT(pieces); i++) {
        struct framing split = frame(kind, bytes, pieces[i]);
        assert((whole.progress == LP_HTTP_DONE) == (split.progress == LP_HTTP_DONE));
        if (whole.progress == LP_HTTP_DONE)
            assert(whole.size == split.size && whole.parser.status == split.parser.status &&
                   whole.parser.body_bytes == split.parser.body_bytes &&
                   whole.parser.keep_alive == split.parser.keep_alive);
    }
}

static void fuzz_http_reply(struct lp_slice bytes)
{
    check_any_split(LP_HTTP_REPLY, bytes);
    check_any_split(LP_HTTP_REPLY_TO_HEAD, bytes);
}

static void fuzz_http_request(struct lp_slice bytes)
{
    check_any_split(LP_HTTP_REQUEST, bytes);
}

static void fuzz_url(struct lp_slice bytes)
{
    struct lp_error err;
    LP_AUTO(lp_freep) char *text = lp_strndup(bytes.data, bytes.size);
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    /* These two go into a request as they are. */
    if (lp_url_parse(text, &url, &err) == 0)
        assert(*url.target == '/' && !strpbrk(url.target, " \r\n") &&
               !strpbrk(url.authority, " \r\n"));
}

static void fuzz_histogram(struct lp_slice bytes)
{
    struct lp_error err;
    LP_AUTO(lp_freep) char *text = lp_strndup(bytes.data, bytes.size);
    LP_AUTO(lp_histogram_done) struct lp_histogram histogram = {0};
    LP_AUTO(lp_histogram_done) struct lp_histogram again = {0};
    if (lp_hdr_decode(text, &histogram, &err) < 0)
        return;
    LP_AUTO(lp_freep) char *encoded = lp_hdr_encode(&histogram);
    int rc = lp_hdr_decode(encoded, &again, &err);
    assert(rc == 0 && again.count == histogram.count);
}

/* A fuzzer cannot get a checksum right, so here the bytes are what is inside the compression. */
static void fuzz_histogram_payload(struct lp_slice bytes)
{
    uLongf size = compressBound(bytes.size);
    LP_AUTO(lp_freep) uint8_t *packed = lp_alloc(8 + size);
    compress2(packed + 8, &size, (const Bytef *)bytes.data, bytes.size, Z_NO_COMPRESSION);
    /* The outer cookie goes with the inner one's version. */
    uint32_t version = bytes.size > 3 ? (uint8_t)bytes.data[3] & 0x0fU : 0;
    const uint32_t header[] = {htobe32(0x1c849300 | (version + 1)), htobe32((uint32_t)size)};
    memcpy(packed, header, sizeof header);
    LP_AUTO(lp_freep) char *text = lp_base64_encode(packed, 8 + size);
    fuzz_histogram(lp_slice_of(text));
}

const struct fuzz_target fuzz_wire_targets[] = {
    {"http_reply", fuzz_http_reply},
    {"http_request", fuzz_http_request},
    {"url", fuzz_url},
    {"histogram", fuzz_histogram},
    {"histogram_payload", fuzz_histogram_payload},
    {0},
};
