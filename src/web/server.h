/* The HTTP server under the live page and `longpole ui`, on libmicrohttpd. It binds only the
 * address that it is given, and before any handler runs it refuses
 *   - a Host that is not this server's, and a request from another origin (403);
 *   - without the token, every method but GET and HEAD, and on any address but loopback those too
 *     (401). The token comes as "Authorization: Bearer TOKEN", or in a GET as "?token=TOKEN";
 *   - an unknown path (404) or method (405), and a body over LP_WEB_BODY_MAX (413).
 * All handlers run on the server's one thread, so none should take long. Replies are sent from
 * memory as each client takes them: a stuck client holds up nobody. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/slice.h"

#define LP_WEB_BODY_MAX 65536
/* Gives the token in place of a random one. It is not passed on to child processes. */
#define LP_WEB_TOKEN_VARIABLE "LONGPOLE_TOKEN"

/* Each has its Content-Type and its Content-Security-Policy. */
enum lp_web_type {
    LP_WEB_PAGE,   /* Ours: scripts only from this server, never inline; styles may be inline. */
    LP_WEB_REPORT, /* A rendered report. It is sandboxed, so it can reach nothing. */
    LP_WEB_SCRIPT,
    LP_WEB_STYLE,
    LP_WEB_JSON,
    LP_WEB_TEXT,
    LP_WEB_METRICS,
};

struct lp_web_server;
struct lp_web_request; /* Valid for the call of a handler. */

/* A table of these ends with a row that has no path. The first row that matches is used. */
struct lp_web_route {
    const char *method; /* "GET" answers HEAD too, and must change nothing. */
    const char *path;   /* One segment may be "*", which matches any segment but an empty one. */
    /* Replies once, or defers. */
    void (*handle)(struct lp_web_request *request, void *context);
    /* In place of a handler: a text that is built in. Unless it is a page it needs no token, so
     * that a page can name it in a tag. */
    const char *text;
    enum lp_web_type type;
    bool blocks; /* The handler may take long, so it gets a thread of its own. It cannot defer. */
};

/* Listens on "ADDR:PORT"; port 0 leaves the choice to the kernel. Call it before other threads
 * start, since it changes the environment. The routes and the context must outlive the server. */
int lp_web_server_open(const char *address, const struct lp_web_route *routes, void *context,
                       struct lp_web_server **out, struct lp_error *err);
/* Its two halves, for a caller that may have no thread yet. Clients wait in between. */
int lp_web_server_bind(const char *address, const struct lp_web_route *routes, void *context,
                       struct lp_web_server **out, struct lp_error *err);
int lp_web_server_start(struct lp_web_server *server, struct lp_error *err);
/* Before a close: waits, at most until the deadline, for the replies to deferred requests and to
 * those that changed something to be sent. */
void lp_web_server_flush(struct lp_web_server *server, uint64_t deadline_ns);
/* Drops every connection and ends the thread, without waiting for any client. Accepts NULL. */
void lp_web_server_close(struct lp_web_server *server);
/* "http://127.0.0.1:8089/?token=TOKEN", for the command to print. */
const char *lp_web_server_url(const struct lp_web_server *server);
/* Calls the handlers of all deferred requests again. Any thread may call it. */
void lp_web_server_wake(struct lp_web_server *server);

/* The segment that the route's "*" matched, decoded. It holds no "/" and no NUL. */
const char *lp_web_request_segment(const struct lp_web_request *request);
/* A parameter of the query, decoded: NULL if it is absent, and "" if it has no value. */
const char *lp_web_request_query(const struct lp_web_request *request, const char *name);
struct lp_slice lp_web_request_body(const struct lp_web_request *request);
/* Whether it came with the token, which a GET on loopback need not. */
bool lp_web_request_has_token(const struct lp_web_request *request);
/* For a long poll: leaves the request unanswered until lp_web_server_wake(). A request is deferred
 * only once; after that this gives false, and the handler must reply. */
bool lp_web_request_defer(struct lp_web_request *request);

/* Copies the body. */
void lp_web_reply(struct lp_web_request *request, unsigned status, enum lp_web_type type,
                  struct lp_slice body);
/* Takes ownership of `value`. */
void lp_web_reply_json(struct lp_web_request *request, unsigned status, json_t *value);
/* {"error": MESSAGE} */
void lp_web_reply_error(struct lp_web_request *request, unsigned status, const char *format, ...)
    LP_PRINTF(3, 4);
