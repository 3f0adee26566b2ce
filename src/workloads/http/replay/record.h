/* One recorded request, as the readers of access logs and HAR files give it. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Why a line or an entry is not sent. */
enum lp_replay_omission {
    LP_REPLAY_KEPT,
    LP_REPLAY_UNREADABLE,  /* It is no line of an access log. */
    LP_REPLAY_BAD_REQUEST, /* What the server got was no HTTP request. */
    LP_REPLAY_NOT_HTTP,    /* A tunnel, a WebSocket, or a URL such as data:. */
    LP_REPLAY_CACHED,      /* The browser answered it itself. */
    LP_REPLAY_OTHER_METHOD,
    LP_REPLAY_OTHER_HOST,
    LP_REPLAY_OMISSIONS
};

/* The recorded headers that are sent. They say which form of a resource is wanted; none names a
 * host or a user. */
enum {
    LP_REPLAY_HEADERS = 8
};
extern const char *const lp_replay_header_names[LP_REPLAY_HEADERS];

/* All text is borrowed. */
struct lp_replay_record {
    int64_t at_ns;
    uint64_t line;
    uint16_t status; /* 0 if no reply was recorded. */
    struct lp_slice method, target;
    /* For each: a byte with its index in lp_replay_header_names, and "Name: value\r\n". */
    struct lp_slice headers;
    struct lp_slice body;
};

bool lp_replay_is_method(struct lp_slice text);
/* Makes `target` the path and query of a recorded URL or request target, safe to put in a request
 * line. *host is the URL's, without user or port; empty if it names none. */
enum lp_replay_omission lp_replay_target(struct lp_slice url, struct lp_buffer *target,
                                         struct lp_slice *host);
