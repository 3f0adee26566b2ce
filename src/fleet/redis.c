#include "fleet/redis.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "base/clock.h"
#include "net/tcp.h"
#include "providers/redis_acl.h"

/* Lone round trips, which are shorter than a batch's, for the offset of the clock. */
#define CLOCK_READINGS 3

static const char time_command[] = "*1\r\n$4\r\nTIME\r\n";

static int set_up_tls(struct lp_redis *redis, struct lp_error *err)
{
    const struct lp_redis_url *url = &redis->url;
    if (!url->tls)
        return 0;
    SSL_CTX *context = redis->context = SSL_CTX_new(TLS_client_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION))
        return lp_error_set(err, -EIO, "set up TLS");
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    if (url->pinned)
        return 0;
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    if (url->ca_file && SSL_CTX_load_verify_locations(context, url->ca_file, NULL) != 1)
        return lp_error_invalid(err, "ca: %s cannot be read, or holds no certificate in PEM",
                                url->ca_file);
    if (!url->ca_file && SSL_CTX_set_default_verify_paths(context) != 1)
        return lp_error_invalid(err, "the system's certificates cannot be read");
    return 0;
}

static int wait_failed(int rc, const char *action, struct lp_error *err)
{
    if (rc == -EINTR)
        return lp_error_set(err, rc, "interrupted");
    return rc == -ETIME ? lp_error_set(err, -ETIMEDOUT, "no answer")
                        : lp_error_errno(err, -rc, "%s", action);
}

static int await(const struct lp_redis *redis, short events, uint64_t deadline_ns,
                 struct lp_error *err)
{
    int rc = lp_tcp_wait(redis->fd, events, deadline_ns, redis->interruptible);
    return rc < 0 ? wait_failed(rc, "wait", err) : 0;
}

/* After a call of OpenSSL's that did not succeed: 0 if it is to be made again. */
static int await_tls(const struct lp_redis *redis, int result, uint64_t deadline_ns,
                     struct lp_error *err)
{
    int code = SSL_get_error(redis->ssl, result);
    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
        return await(redis, code == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline_ns, err);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    long verified = SSL_get_verify_result(redis->ssl);
    if (!redis->url.pinned && verified != X509_V_OK)
        return lp_error_set(err, -EACCES,
                            "its certificate is not trusted (%s); add ?ca=FILE to the URL",
                            X509_verify_cert_error_string(verified));
    return lp_error_set(err, -ECONNRESET, "TLS: %s", reason ? reason : "the connection closed");
}

static bool matches_pin(const struct lp_redis *redis)
{
    const X509 *certificate = SSL_get0_peer_certificate(redis->ssl);
    uint8_t digest[EVP_MAX_MD_SIZE];
    return certificate && X509_digest(certificate, EVP_sha256(), digest, NULL) == 1 &&
           memcmp(digest, redis->url.pin, sizeof redis->url.pin) == 0;
}

static int handshake(struct lp_redis *redis, uint64_t deadline_ns, struct lp_error *err)
{
    char *host = redis->url.host;
    SSL *ssl = redis->ssl = SSL_new(redis->context);
    bool set = ssl && SSL_set_fd(ssl, redis->fd) == 1 &&
               (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) == 1 ||
                (SSL_set1_host(ssl, host) == 1 && SSL_set_tlsext_host_name(ssl, host) == 1));
    if (!set)
        return lp_error_set(err, -EIO, "set up TLS");
    ERR_clear_error();
    for (int result = 0; (result = SSL_connect(ssl)) != 1;) {
        int rc = await_tls(redis, result, deadline_ns, err);
        if (rc < 0)
            return rc;
    }
    if (redis->url.pinned && !matches_pin(redis))
        return lp_error_set(err, -EACCES, "its certificate is not the pinned one");
    return 0;
}

static int connect_unix(struct lp_redis *redis, struct lp_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(redis->url.socket) >= sizeof address.sun_path)
        return lp_error_set(err, -EACCES, "the socket's path is too long");
    memcpy(address.sun_path, redis->url.socket, strlen(redis->url.socket));
    if (address.sun_path[0] == '@')
        address.sun_path[0] = '\0';
    redis->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (redis->fd < 0 || connect(redis->fd, (const struct sockaddr *)&address, sizeof address) < 0)
        return lp_error_errno(err, errno, "connect to %s", redis->url.socket);
    return 0;
}

static int connect_tcp(struct lp_redis *redis, uint64_t deadline_ns, struct lp_error *err)
{
    struct lp_address address;
    if (lp_address_resolve(redis->url.host, redis->url.port, AF_UNSPEC, true, &address, err) < 0)
        return -EHOSTUNREACH;
    redis->fd = lp_tcp_connect(&address, deadline_ns, redis->interruptible);
    return redis->fd < 0 ? wait_failed(redis->fd, "connect", err) : 0;
}

static int await_plain(const struct lp_redis *redis, ssize_t result, short events,
                       uint64_t deadline_ns, struct lp_error *err)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return await(redis, events, deadline_ns, err);
    return lp_error_set(err, -ECONNRESET, "the connection closed");
}

/* This and receive_some() give how many bytes moved, at least one, or a negative errno. */
static ssize_t send_some(struct lp_redis *redis, const char *data, size_t size,
                         uint64_t deadline_ns, struct lp_error *err)
{
    for (int rc = 0;;) {
        ssize_t sent = redis->ssl ? SSL_write(redis->ssl, data, (int)LP_MIN(size, 1U << 20))
                                  : send(redis->fd, data, size, MSG_NOSIGNAL);
        if (sent > 0)
            return sent;
        rc = redis->ssl ? await_tls(redis, (int)sent, deadline_ns, err)
                        : await_plain(redis, sent, POLLOUT, deadline_ns, err);
        if (rc < 0)
            return rc;
    }
}

static ssize_t receive_some(struct lp_redis *redis, char *data, size_t size, uint64_t deadline_ns,
                            struct lp_error *err)
{
    for (int rc = 0;;) {
        ssize_t got = redis->ssl ? SSL_read(redis->ssl, data, (int)LP_MIN(size, 1U << 20))
                                 : recv(redis->fd, data, size, 0);
        if (got > 0)
            return got;
        rc = redis->ssl ? await_tls(redis, (int)got, deadline_ns, err)
                        : await_plain(redis, got, POLLIN, deadline_ns, err);
        if (rc < 0)
            return rc;
    }
}

int lp_redis_new(const char *url, struct lp_redis **out, struct lp_error *err)
{
    LP_AUTO(lp_redis_freep) struct lp_redis *redis = lp_alloc(sizeof *redis);
    redis->fd = -1;
    int rc = lp_redis_url_parse(url, getenv(LP_REDIS_PASSWORD_VARIABLE), &redis->url, err);
    if (rc == 0)
        rc = set_up_tls(redis, err);
    if (rc == 0)
        *out = LP_TAKE(redis);
    return rc;
}

static void disconnect(struct lp_redis *redis)
{
    SSL_free(LP_TAKE(redis->ssl));
    lp_closep(&redis->fd);
    redis->fd = -1;
    if (redis->reader)
        redisReaderFree(LP_TAKE(redis->reader));
}

void lp_redis_freep(struct lp_redis **redis)
{
    if (!*redis)
        return;
    disconnect(*redis);
    SSL_CTX_free((*redis)->context);
    lp_redis_url_done(&(*redis)->url);
    free((*redis)->queue);
    free(LP_TAKE(*redis));
}

void lp_batch_done(struct lp_batch *replies)
{
    for (size_t i = 0; i < replies->count; i++)
        freeReplyObject(replies->items[i]);
    free(replies->items);
    *replies = (struct lp_batch){0};
}

static void append(struct lp_redis *redis, const char *bytes, size_t size)
{
    redis->queue = lp_resize(redis->queue, redis->queue_size + size, 1);
    memcpy(redis->queue + redis->queue_size, bytes, size);
    redis->queue_size += size;
}

size_t lp_redis_queue(struct lp_redis *redis, const char *format, ...)
{
    if (redis->queued == 0)
        append(redis, time_command, strlen(time_command));
    va_list arguments;
    va_start(arguments, format);
    char *command = NULL;
    int size = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    if (size < 0)
        abort(); /* Out of memory. */
    append(redis, command, (size_t)size);
    redisFreeCommand(command);
    return redis->queued++;
}

static int send_all(struct lp_redis *redis, const char *data, size_t size, uint64_t timeout_ns,
                    struct lp_error *err)
{
    while (size > 0) {
        ssize_t sent = send_some(redis, data, size, lp_now_ns() + timeout_ns, err);
        if (sent < 0)
            return (int)sent;
        data += sent;
        size -= (size_t)sent;
    }
    return 0;
}

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* An error about AUTH may quote its arguments, so none of those is repeated. */
static int explain_error(const char *text, struct lp_error *err)
{
    if (begins(text, "NOAUTH"))
        return lp_error_set(err, -EACCES, "it wants a password: put it in the URL or in %s",
                            LP_REDIS_PASSWORD_VARIABLE);
    if (begins(text, "WRONGPASS") || strstr(text, "AUTH") || strstr(text, "invalid password"))
        return lp_error_set(err, -EACCES, "it refused the user name and password");
    if (begins(text, "ERR syntax error"))
        return lp_error_set(err, -EACCES, "it is too old: longpole needs Redis 6.2 or later");
    bool is_final = begins(text, "NOPERM") || begins(text, "DENIED") || strstr(text, "DB index");
    return lp_error_set(err, is_final ? -EACCES : -EPROTO, "it answered: %.200s", text);
}

static int receive(struct lp_redis *redis, uint64_t timeout_ns, struct lp_batch *replies,
                   struct lp_error *err)
{
    void *reply = NULL;
    while (redisReaderGetReply(redis->reader, &reply) == REDIS_OK && !reply) {
        char buffer[16384];
        ssize_t got = receive_some(redis, buffer, sizeof buffer, lp_now_ns() + timeout_ns, err);
        if (got < 0)
            return (int)got;
        redisReaderFeed(redis->reader, buffer, (size_t)got);
    }
    if (!reply)
        return lp_error_set(err, -EPROTO, "what answered is not Redis");
    const redisReply *last = *LP_APPEND(replies->items, replies->count) = reply;
    return last->type == REDIS_REPLY_ERROR ? explain_error(last->str, err) : 0;
}

/* Sends commands of which the first is TIME, and reads that one's reply. */
static int send_timed(struct lp_redis *redis, const char *data, size_t size, uint64_t timeout_ns,
                      struct lp_error *err)
{
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    uint64_t sent_ns = lp_now_ns();
    int rc = send_all(redis, data, size, timeout_ns, err);
    if (rc == 0)
        rc = receive(redis, timeout_ns, &replies, err);
    if (rc < 0)
        return rc;
    const redisReply *time = replies.count ? replies.items[0] : NULL;
    if (!time || time->type != REDIS_REPLY_ARRAY || time->elements != 2 ||
        !lp_redis_text(time->element[0]) || !lp_redis_text(time->element[1]))
        return lp_error_set(err, -EPROTO, "what answered is not Redis");
    uint64_t redis_ns = strtoull(time->element[0]->str, NULL, 10) * LP_S +
                        strtoull(time->element[1]->str, NULL, 10) * LP_US;
    lp_offset_learn(&redis->offset, sent_ns, redis_ns, lp_now_ns());
    return 0;
}

static int run_command(struct lp_redis *redis, const char **words, int count, uint64_t timeout_ns,
                       struct lp_error *err)
{
    char *command = NULL;
    int size = (int)redisFormatCommandArgv(&command, count, words, NULL);
    if (size < 0)
        abort();
    int rc = send_all(redis, command, (size_t)size, timeout_ns, err);
    redisFreeCommand(command);
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    return rc < 0 ? rc : receive(redis, timeout_ns, &replies, err);
}

static int reconnect(struct lp_redis *redis, uint64_t timeout_ns, struct lp_error *err)
{
    const struct lp_redis_url *url = &redis->url;
    redis->reader = redisReaderCreate();
    uint64_t deadline_ns = lp_now_ns() + timeout_ns;
    int rc = url->socket ? connect_unix(redis, err) : connect_tcp(redis, deadline_ns, err);
    if (rc == 0 && url->tls)
        rc = handshake(redis, deadline_ns, err);
    if (rc == 0 && url->password && url->user)
        rc = run_command(redis, (const char *[]){"AUTH", url->user, url->password}, 3, timeout_ns,
                         err);
    else if (rc == 0 && url->password)
        rc = run_command(redis, (const char *[]){"AUTH", url->password}, 2, timeout_ns, err);
    LP_AUTO(lp_freep) char *database = lp_format("%u", url->database);
    if (rc == 0 && url->database)
        rc = run_command(redis, (const char *[]){"SELECT", database}, 2, timeout_ns, err);
    for (int i = 0; rc == 0 && i < CLOCK_READINGS; i++)
        rc = send_timed(redis, time_command, strlen(time_command), timeout_ns, err);
    redis->connections += rc == 0;
    return rc;
}

int lp_redis_call(struct lp_redis *redis, uint64_t timeout_ns, struct lp_batch *out,
                  struct lp_error *err)
{
    LP_AUTO(lp_batch_done) struct lp_batch replies = {0};
    int rc = redis->reader ? 0 : reconnect(redis, timeout_ns, err);
    if (rc == 0 && redis->queued > 0)
        rc = send_timed(redis, redis->queue, redis->queue_size, timeout_ns, err);
    while (rc == 0 && replies.count < redis->queued)
        rc = receive(redis, timeout_ns, &replies, err);
    free(LP_TAKE(redis->queue));
    redis->queue_size = redis->queued = 0;
    if (rc < 0) {
        disconnect(redis);
        return lp_error_wrap(err, rc, "Redis at %s", redis->url.authority);
    }
    if (out)
        *out = LP_MOVE(replies);
    return 0;
}

const char *lp_redis_text(const redisReply *reply)
{
    return reply && reply->type == REDIS_REPLY_STRING ? reply->str : NULL;
}

static const redisReply *element(const redisReply *reply, size_t index)
{
    bool has = reply && reply->type == REDIS_REPLY_ARRAY && index < reply->elements;
    return has ? reply->element[index] : NULL;
}

bool lp_redis_entry(const redisReply *reply, size_t index, struct lp_entry *out)
{
    const redisReply *entry = element(element(element(reply, 0), 1), index);
    const redisReply *value = element(element(entry, 1), 1);
    const char *data = lp_redis_text(value);
    const redisReply *second = element(element(entry, 1), 3);
    *out = (struct lp_entry){
        lp_redis_text(element(entry, 0)), data ? data : "", data ? (size_t)value->len : 0,
        lp_redis_text(second) ? (struct lp_slice){second->str, (size_t)second->len}
                              : lp_slice_of("")};
    return out->id != NULL;
}
