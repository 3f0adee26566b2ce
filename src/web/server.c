#include "web/server.h"

#include <limits.h>
#include <microhttpd.h>
#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "net/address.h"
#include "net/url.h"

#define CONNECTIONS_MAX 512U
#define BLOCKING_MAX 64
#define IDLE_TIMEOUT_S 20U
#define TOKEN_BYTES 16
#define TOKEN_LENGTH_MIN 8
#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
#define NO_CONTENT_POLICY "default-src 'none'; frame-ancestors 'none'"

static const struct {
    const char *content_type, *policy;
} types[] = {
    [LP_WEB_PAGE] = {"text/html; charset=utf-8",
                     "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
                     "connect-src 'self'; img-src 'self' data:; frame-src 'self'; "
                     "frame-ancestors 'self'; base-uri 'none'; form-action 'none'"},
    /* A report's own policy narrows its scripts to the one that it was written with. */
    [LP_WEB_REPORT] = {"text/html; charset=utf-8",
                       "sandbox allow-scripts; default-src 'none'; style-src 'unsafe-inline'; "
                       "script-src 'unsafe-inline'; frame-ancestors 'self'"},
    [LP_WEB_SCRIPT] = {"text/javascript; charset=utf-8", NO_CONTENT_POLICY},
    [LP_WEB_STYLE] = {"text/css; charset=utf-8", NO_CONTENT_POLICY},
    [LP_WEB_JSON] = {"application/json", NO_CONTENT_POLICY},
    [LP_WEB_TEXT] = {"text/plain; charset=utf-8", NO_CONTENT_POLICY},
    [LP_WEB_METRICS] = {"text/plain; version=0.0.4; charset=utf-8", NO_CONTENT_POLICY},
};

struct lp_web_server {
    int fd; /* Until the daemon has it. */
    struct MHD_Daemon *daemon;
    const struct lp_web_route *routes;
    void *context;
    struct lp_address address;
    char *host; /* As it was given. */
    char *token, *url;
    atomic_size_t awaited_count; /* The requests that lp_web_server_flush() waits for. */

    pthread_mutex_t lock; /* For the rest. */
    struct MHD_Connection **deferred;
    size_t deferred_count;
    size_t blocking_count; /* Handlers on threads of their own. */
    uint64_t wake_count;
    bool is_closing;
};

struct lp_web_request {
    struct lp_web_server *server;
    struct MHD_Connection *connection;
    const struct lp_web_route *route; /* Once it has been admitted. */
    char *segment;
    struct lp_buffer body;
    uint64_t wake_count; /* The server's, as the handler was called. */
    bool has_bad_escape, has_token, is_too_large, was_deferred, is_awaited;
    enum MHD_Result outcome;
};

/* Replies */

static void send_response(struct lp_web_request *request, unsigned status, enum lp_web_type type,
                          struct MHD_Response *response)
{
    request->outcome = MHD_NO;
    if (!response)
        return;
    MHD_add_response_header(response, "Content-Type", types[type].content_type);
    MHD_add_response_header(response, "Content-Security-Policy", types[type].policy);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "Referrer-Policy", "same-origin");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    request->outcome = MHD_queue_response(request->connection, status, response);
    MHD_destroy_response(response);
}

void lp_web_reply(struct lp_web_request *request, unsigned status, enum lp_web_type type,
                  struct lp_slice body)
{
    send_response(
        request, status, type,
        MHD_create_response_from_buffer(body.size, (void *)body.data, MHD_RESPMEM_MUST_COPY));
}

void lp_web_reply_json(struct lp_web_request *request, unsigned status, json_t *value)
{
    LP_AUTO(lp_freep)
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
    if (text)
        lp_web_reply(request, status, LP_WEB_JSON, lp_slice_of(text));
    else
        lp_web_reply(request, MHD_HTTP_INTERNAL_SERVER_ERROR, LP_WEB_JSON,
                     lp_slice_of("{\"error\":\"the reply cannot be written as JSON\"}"));
}

void lp_web_reply_error(struct lp_web_request *request, unsigned status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *message = lp_vformat(format, arguments);
    va_end(arguments);
    json_t *text = json_string(message);
    if (!text) { /* It quotes something that is not UTF-8. */
        for (char *at = message; *at; at++)
            if (*at & 0x80)
                *at = '?';
        text = json_string(message);
    }
    lp_web_reply_json(request, status, json_pack("{so}", "error", text));
}

/* Requests */

static const char *header(const struct lp_web_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *lp_web_request_segment(const struct lp_web_request *request)
{
    return request->segment;
}

const char *lp_web_request_query(const struct lp_web_request *request, const char *name)
{
    const char *value = NULL;
    if (MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, name,
                                      strlen(name), &value, NULL) != MHD_YES)
        return NULL;
    return value ? value : "";
}

struct lp_slice lp_web_request_body(const struct lp_web_request *request)
{
    return lp_buffer_slice(&request->body);
}

bool lp_web_request_has_token(const struct lp_web_request *request)
{
    return request->has_token;
}

static void await_reply(struct lp_web_request *request)
{
    atomic_fetch_add(&request->server->awaited_count, !request->is_awaited);
    request->is_awaited = true;
}

bool lp_web_request_defer(struct lp_web_request *request)
{
    struct lp_web_server *server = request->server;
    pthread_mutex_lock(&server->lock);
    bool defers = !request->was_deferred && !server->is_closing;
    if (defers) {
        request->was_deferred = true;
        await_reply(request);
        request->outcome = MHD_YES;
        MHD_suspend_connection(request->connection);
        /* What the handler waits for may have happened since it looked. */
        if (request->wake_count != server->wake_count)
            MHD_resume_connection(request->connection);
        else
            *LP_APPEND(server->deferred, server->deferred_count) = request->connection;
    }
    pthread_mutex_unlock(&server->lock);
    return defers;
}

void lp_web_server_wake(struct lp_web_server *server)
{
    pthread_mutex_lock(&server->lock);
    server->wake_count++;
    for (size_t i = 0; i < server->deferred_count; i++)
        MHD_resume_connection(server->deferred[i]);
    free(LP_TAKE(server->deferred));
    server->deferred_count = 0;
    pthread_mutex_unlock(&server->lock);
}

/* Admission */

static bool is_loopback(const struct lp_address *address)
{
    return address->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr)
               : ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool is_wildcard(const struct lp_address *address)
{
    return address->any.sa_family == AF_INET6 ? IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr)
                                              : address->v4.sin_addr.s_addr == INADDR_ANY;
}

static bool is_machine_name(const char *host)
{
    char name[HOST_NAME_MAX + 1] = "";
    return gethostname(name, sizeof name - 1) == 0 && strcasecmp(host, name) == 0;
}

/* A name that someone else controls could be pointed at this address, and a page of theirs would
 * then count as ours. The port is not compared, since a tunnel changes it. */
static bool is_own_host(const struct lp_web_server *server, const char *authority)
{
    struct lp_error err;
    LP_AUTO(lp_freep) char *host = NULL;
    int32_t port = 0;
    if (!authority || lp_url_split_authority(authority, &host, &port, &err) < 0)
        return false;
    if (strcasecmp(host, server->host) == 0)
        return true;
    struct lp_address named;
    bool is_numeric = lp_address_parse_numeric(host, &named, &err) == 0;
    bool is_local = is_numeric ? is_loopback(&named) : strcasecmp(host, "localhost") == 0;
    if (is_wildcard(&server->address))
        return is_numeric || is_local || is_machine_name(host);
    if (is_loopback(&server->address))
        return is_local;
    LP_AUTO(lp_freep) char *bound = lp_address_format_host(&server->address);
    return strcasecmp(host, bound) == 0;
}

/* Browsers send no Origin with a tag's request, but do say where it came from. A link may be
 * followed from anywhere. */
static bool is_own_origin(const struct lp_web_request *request)
{
    const char *origin = header(request, "Origin");
    if (origin) {
        const char *authority = strstr(origin, "://");
        return authority && strcasecmp(authority + 3, header(request, "Host")) == 0;
    }
    const char *site = header(request, "Sec-Fetch-Site");
    const char *destination = header(request, "Sec-Fetch-Dest");
    return !site || strcmp(site, "same-origin") == 0 || strcmp(site, "none") == 0 ||
           (destination && strcmp(destination, "document") == 0);
}

static bool is_token(const struct lp_web_server *server, const char *text)
{
    size_t size = strlen(server->token);
    return text && strlen(text) == size && CRYPTO_memcmp(text, server->token, size) == 0;
}

static bool carries_token(const struct lp_web_request *request, bool is_read)
{
    static const char scheme[] = "Bearer ";
    const char *given = header(request, "Authorization");
    if (given && strncasecmp(given, scheme, strlen(scheme)) == 0 &&
        is_token(request->server, given + strlen(scheme)))
        return true;
    return is_read && is_token(request->server, lp_web_request_query(request, "token"));
}

static bool path_matches(const char *pattern, const char *path, struct lp_slice *segment)
{
    size_t before = strcspn(pattern, "*");
    *segment = lp_slice_of("");
    if (!pattern[before])
        return strcmp(pattern, path) == 0;
    if (strncmp(pattern, path, before) != 0)
        return false;
    *segment = (struct lp_slice){path + before, strcspn(path + before, "/")};
    return segment->size > 0 && strcmp(pattern + before + 1, segment->data + segment->size) == 0;
}

static const struct lp_web_route *find_route(struct lp_web_request *request, const char *method,
                                             const char *path, bool *is_known_path)
{
    for (const struct lp_web_route *route = request->server->routes; route->path; route++) {
        struct lp_slice segment;
        if (request->has_bad_escape || !path_matches(route->path, path, &segment))
            continue;
        *is_known_path = true;
        if (strcmp(route->method, method) == 0) {
            request->segment = lp_strndup(segment.data, segment.size);
            return route;
        }
    }
    return NULL;
}

static void refuse_body(struct lp_web_request *request)
{
    lp_web_reply_error(request, 413, "the body is over %d bytes", LP_WEB_BODY_MAX);
}

/* Gives the request its route, or replies. */
static void admit(struct lp_web_request *request, const char *method, const char *path)
{
    const struct lp_web_server *server = request->server;
    bool is_read = strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0;
    bool is_known_path = false;
    const struct lp_web_route *route =
        find_route(request, is_read ? "GET" : method, path, &is_known_path);
    bool is_public = route && route->text && route->type != LP_WEB_PAGE;
    const char *length = header(request, "Content-Length");
    request->has_token = carries_token(request, is_read);

    if (!is_own_host(server, header(request, "Host")))
        lp_web_reply_error(request, MHD_HTTP_FORBIDDEN,
                           "the Host header does not name this server; use the address or the "
                           "name that was given to --listen");
    else if (!is_own_origin(request))
        lp_web_reply_error(request, MHD_HTTP_FORBIDDEN, "requests from other origins are refused");
    else if (!request->has_token && !(is_read && (is_public || is_loopback(&server->address))))
        lp_web_reply_error(request, MHD_HTTP_UNAUTHORIZED,
                           "this needs the token that longpole printed as it started, as "
                           "\"Authorization: Bearer TOKEN\"%s",
                           is_read ? " or as ?token=TOKEN" : "");
    else if (!is_known_path)
        lp_web_reply_error(request, MHD_HTTP_NOT_FOUND, "there is nothing at this path");
    else if (!route)
        lp_web_reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this path takes another method");
    else if (length && strtoull(length, NULL, 10) > LP_WEB_BODY_MAX)
        refuse_body(request);
    else
        request->route = route;
}

/* libmicrohttpd's callbacks */

/* Only here is the target still encoded. Decoded, %00 would end it and %2F would divide it. */
static void *begin_request(void *server, const char *target, struct MHD_Connection *connection)
{
    struct lp_web_request *request = lp_alloc(sizeof *request);
    *request = (struct lp_web_request){server, connection, .outcome = MHD_YES};
    if (target) {
        const char *slash = strcasestr(target, "%2f");
        request->has_bad_escape =
            strstr(target, "%00") || (slash && slash < target + strcspn(target, "?"));
    }
    return request;
}

static void end_request(void *server, struct MHD_Connection *connection, void **state,
                        enum MHD_RequestTerminationCode reason)
{
    (void)server;
    (void)connection;
    (void)reason;
    struct lp_web_request *request = LP_TAKE(*state);
    if (!request)
        return;
    atomic_fetch_sub(&request->server->awaited_count, request->is_awaited);
    lp_buffer_done(&request->body);
    free(request->segment);
    free(request);
}

static void *handle_on_thread(void *argument)
{
    struct lp_web_request *request = argument;
    struct lp_web_server *server = request->server;
    request->route->handle(request, server->context);
    pthread_mutex_lock(&server->lock);
    MHD_resume_connection(request->connection);
    server->blocking_count--;
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

static enum MHD_Result start_handler_thread(struct lp_web_request *request)
{
    struct lp_web_server *server = request->server;
    pthread_t thread;
    pthread_mutex_lock(&server->lock);
    bool has_room =
        !request->was_deferred && !server->is_closing && server->blocking_count < BLOCKING_MAX;
    if (has_room) {
        request->was_deferred = true;
        MHD_suspend_connection(request->connection);
        if (pthread_create(&thread, NULL, handle_on_thread, request) == 0) {
            pthread_detach(thread);
            server->blocking_count++;
        } else {
            MHD_resume_connection(request->connection);
        }
    }
    pthread_mutex_unlock(&server->lock);
    if (has_room)
        return MHD_YES;
    lp_web_reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is busy; try again");
    return request->outcome;
}

static void await_handler_threads(struct lp_web_server *server)
{
    for (size_t count = 1; count > 0;) {
        pthread_mutex_lock(&server->lock);
        count = server->blocking_count;
        pthread_mutex_unlock(&server->lock);
        if (count > 0)
            usleep(10000);
    }
}

static void answer(struct lp_web_request *request)
{
    struct lp_web_server *server = request->server;
    const struct lp_web_route *route = request->route;
    if (request->is_too_large) {
        refuse_body(request);
    } else if (route->text) {
        send_response(request, MHD_HTTP_OK, route->type,
                      MHD_create_response_from_buffer(strlen(route->text), (void *)route->text,
                                                      MHD_RESPMEM_PERSISTENT));
    } else {
        pthread_mutex_lock(&server->lock);
        request->wake_count = server->wake_count;
        pthread_mutex_unlock(&server->lock);
        if (strcmp(route->method, "GET") != 0)
            await_reply(request);
        request->outcome = MHD_NO; /* Until it replies or defers. */
        route->handle(request, server->context);
    }
}

/* Called for the head, for each piece of the body, and then for the reply. */
static enum MHD_Result continue_request(void *server, struct MHD_Connection *connection,
                                        const char *path, const char *method, const char *version,
                                        const char *piece, size_t *piece_size, void **state)
{
    (void)server;
    (void)connection;
    (void)version;
    struct lp_web_request *request = *state;
    if (!request->route) {
        admit(request, method, path);
    } else if (*piece_size > 0) {
        request->is_too_large |= request->body.size + *piece_size > LP_WEB_BODY_MAX;
        if (!request->is_too_large)
            lp_buffer_add(&request->body, (struct lp_slice){piece, *piece_size});
        *piece_size = 0;
    } else if (request->route->blocks && !request->is_too_large) {
        return start_handler_thread(request);
    } else {
        answer(request);
    }
    return request->outcome;
}

/* The server */

static int choose_token(char **token, struct lp_error *err)
{
    *token = lp_strdup(getenv(LP_WEB_TOKEN_VARIABLE));
    unsetenv(LP_WEB_TOKEN_VARIABLE);
    if (*token) {
        size_t size = strlen(*token);
        if (size >= TOKEN_LENGTH_MIN && strspn(*token, TOKEN_CHARACTERS) == size)
            return 0;
        return lp_error_invalid(err, "%s must be %d or more letters, digits and any of -._~",
                                LP_WEB_TOKEN_VARIABLE, TOKEN_LENGTH_MIN);
    }
    unsigned char bytes[TOKEN_BYTES];
    if (RAND_bytes(bytes, sizeof bytes) != 1)
        return lp_error_set(err, -EIO, "there are no random bytes for a token");
    *token = lp_alloc(2 * sizeof bytes + 1);
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(*token + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

int lp_web_server_bind(const char *address, const struct lp_web_route *routes, void *context,
                       struct lp_web_server **out, struct lp_error *err)
{
    struct lp_web_server *server = lp_alloc(sizeof *server);
    *server = (struct lp_web_server){
        .fd = -1, .routes = routes, .context = context, .lock = PTHREAD_MUTEX_INITIALIZER};
    int32_t port = 0;
    int rc = choose_token(&server->token, err);
    if (rc == 0)
        rc = lp_address_parse(address, &server->address, err);
    if (rc == 0)
        rc = lp_url_split_authority(address, &server->host, &port, err);
    if (rc == 0)
        rc = lp_address_listen(&server->address, &server->fd, 1, err);
    if (rc < 0) {
        lp_web_server_close(server);
        return rc;
    }
    LP_AUTO(lp_freep) char *bound = lp_address_format(&server->address);
    server->url = lp_format("http://%s/?token=%s", bound, server->token);
    *out = server;
    return 0;
}

/* Its thread inherits the mask, and so leaves signals to the main one. */
int lp_web_server_start(struct lp_web_server *server, struct lp_error *err)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, continue_request,
        server, MHD_OPTION_LISTEN_SOCKET, lp_take_fd(&server->fd), MHD_OPTION_URI_LOG_CALLBACK,
        begin_request, server, MHD_OPTION_NOTIFY_COMPLETED, end_request, server,
        MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S,
        MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return server->daemon ? 0 : lp_error_set(err, -EIO, "the HTTP server's thread did not start");
}

int lp_web_server_open(const char *address, const struct lp_web_route *routes, void *context,
                       struct lp_web_server **out, struct lp_error *err)
{
    int rc = lp_web_server_bind(address, routes, context, out, err);
    if (rc == 0 && (rc = lp_web_server_start(*out, err)) < 0)
        lp_web_server_close(LP_TAKE(*out));
    return rc;
}

void lp_web_server_flush(struct lp_web_server *server, uint64_t deadline_ns)
{
    while (atomic_load(&server->awaited_count) > 0 && lp_now_ns() < deadline_ns)
        nanosleep(&(struct timespec){.tv_nsec = LP_MS}, NULL);
}

void lp_web_server_close(struct lp_web_server *server)
{
    if (!server)
        return;
    if (server->daemon) {
        /* libmicrohttpd cannot stop while a connection is suspended. */
        pthread_mutex_lock(&server->lock);
        server->is_closing = true;
        pthread_mutex_unlock(&server->lock);
        lp_web_server_wake(server);
        await_handler_threads(server);
        MHD_stop_daemon(server->daemon);
    }
    lp_closep(&server->fd);
    free(server->host);
    free(server->token);
    free(server->url);
    free(server);
}

const char *lp_web_server_url(const struct lp_web_server *server)
{
    return server->url;
}
