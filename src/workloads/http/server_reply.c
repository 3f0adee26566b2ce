#include "workloads/http/server_reply.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static const char line[] = "longpole target: this line is repeated to make up the body size\n";
_Static_assert(LP_REPLY_PIECE_BYTES % (sizeof line - 1) == 0, "a piece is whole lines");

static struct lp_reply make_reply(const char *status, const char *header, uint64_t body_bytes)
{
    char *head = lp_format("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %" PRIu64
                           "\r\n%s\r\n",
                           status, body_bytes, header);
    struct lp_reply reply = {.head_size = strlen(head), .body_size = body_bytes};
    size_t size = reply.head_size + LP_MIN(body_bytes, LP_REPLY_PIECE_BYTES);
    reply.data = lp_resize(head, size, 1);
    for (size_t at = reply.head_size; at < size; at += sizeof line - 1)
        memcpy(reply.data + at, line, LP_MIN(sizeof line - 1, size - at));
    return reply;
}

void lp_replies_init(struct lp_replies *replies, uint64_t body_bytes)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    *replies = (struct lp_replies){{
        [LP_REPLY_CONTINUE] = {.data = lp_strdup(go_on), .head_size = sizeof go_on - 1},
        [LP_REPLY_KEEP] = make_reply("200 OK", "", body_bytes),
        [LP_REPLY_KEEP_OLD] = make_reply("200 OK", "Connection: keep-alive\r\n", body_bytes),
        [LP_REPLY_CLOSE] = make_reply("200 OK", "Connection: close\r\n", body_bytes),
        [LP_REPLY_BAD_REQUEST] = make_reply("400 Bad Request", "Connection: close\r\n", 0),
    }};
}

void lp_replies_done(struct lp_replies *replies)
{
    for (size_t i = 0; i < LP_REPLY_KINDS; i++)
        free(replies->of[i].data);
}
