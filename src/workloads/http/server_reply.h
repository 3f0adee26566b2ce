/* What the target can say, written out once for all its shards. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum lp_reply_kind {
    LP_REPLY_CONTINUE,
    LP_REPLY_KEEP,
    LP_REPLY_KEEP_OLD, /* To HTTP/1.0, which must be told. */
    LP_REPLY_CLOSE,    /* From here on, each ends the connection. */
    LP_REPLY_BAD_REQUEST,
    LP_REPLY_KINDS
};

/* A body repeats itself after this many bytes, and no more of it is kept. */
#define LP_REPLY_PIECE_BYTES (256U * 1024)

struct lp_reply {
    char *data; /* The head, then the body's first piece. */
    size_t head_size;
    uint64_t body_size;
};

struct lp_replies {
    struct lp_reply of[LP_REPLY_KINDS];
};

void lp_replies_init(struct lp_replies *replies, uint64_t body_bytes);
void lp_replies_done(struct lp_replies *replies);
