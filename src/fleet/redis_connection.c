#include "fleet/redis_connection.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "net/address.h"

int lp_redis_connection_init(struct lp_redis_connection *wire, const struct lp_redis_url *url,
                             struct lp_error *err)
{
    *wire = (struct lp_redis_connection){.url = url, .fd = -1};
    if (!url->tls)
        return 0;
    SSL_CTX *context = wire->context = SSL_CTX_new(TLS_client_method());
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

void lp_redis_connection_close(struct lp_redis_connection *wire)
{
    SSL_free(LP_TAKE(wire->ssl));
    lp_closep(&wire->fd);
    wire->fd = -1;
}

void lp_redis_connection_done(struct lp_redis_connection *wire)
{
    lp_redis_connection_close(wire);
    SSL_CTX_free(LP_TAKE(wire->context));
}

static int await(const struct lp_redis_connection *wire, short events, uint64_t deadline_ns,
                 struct lp_error *err)
{
    for (;;) {
        if (wire->interruptible && lp_interrupt_signal())
            return lp_error_set(err, -EINTR, "interrupted");
        uint64_t now_ns = lp_now_ns();
        struct pollfd waiting = {.fd = wire->fd, .events = events};
        const struct timespec timeout = lp_timespec(deadline_ns - LP_MIN(now_ns, deadline_ns));
        int ready = ppoll(&waiting, 1, &timeout, NULL);
        if (ready > 0)
            return 0;
        if (ready == 0)
            return lp_error_set(err, -ETIMEDOUT, "no answer");
        if (errno != EINTR)
            return lp_error_errno(err, errno, "wait");
    }
}

/* After a call of OpenSSL's that did not succeed: 0 if it is to be made again. */
static int await_tls(const struct lp_redis_connection *wire, int result, uint64_t deadline_ns,
                     struct lp_error *err)
{
    int code = SSL_get_error(wire->ssl, result);
    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
        return await(wire, code == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline_ns, err);
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    long verdict = SSL_get_verify_result(wire->ssl);
    if (!wire->url->pinned && verdict != X509_V_OK)
        return lp_error_set(err, -EACCES,
                            "its certificate is not trusted (%s); add ?ca=FILE to the URL",
                            X509_verify_cert_error_string(verdict));
    return lp_error_set(err, -ECONNRESET, "TLS: %s", reason ? reason : "the connection closed");
}

static bool bears_the_pin(const struct lp_redis_connection *wire)
{
    const X509 *certificate = SSL_get0_peer_certificate(wire->ssl);
    uint8_t digest[EVP_MAX_MD_SIZE];
    return certificate && X509_digest(certificate, EVP_sha256(), digest, NULL) == 1 &&
           memcmp(digest, wire->url->pin, sizeof wire->url->pin) == 0;
}

static int shake_hands(struct lp_redis_connection *wire, uint64_t deadline_ns, struct lp_error *err)
{
    char *host = wire->url->host;
    SSL *ssl = wire->ssl = SSL_new(wire->context);
    bool set = ssl && SSL_set_fd(ssl, wire->fd) == 1 &&
               (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host) == 1 ||
                (SSL_set1_host(ssl, host) == 1 && SSL_set_tlsext_host_name(ssl, host) == 1));
    if (!set)
        return lp_error_set(err, -EIO, "set up TLS");
    ERR_clear_error();
    for (int result = 0; (result = SSL_connect(ssl)) != 1;) {
        int rc = await_tls(wire, result, deadline_ns, err);
        if (rc < 0)
            return rc;
    }
    if (wire->url->pinned && !bears_the_pin(wire))
        return lp_error_set(err, -EACCES, "its certificate is not the pinned one");
    return 0;
}

static int connect_unix(struct lp_redis_connection *wire, struct lp_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(wire->url->socket) >= sizeof address.sun_path)
        return lp_error_set(err, -EACCES, "the socket's path is too long");
    memcpy(address.sun_path, wire->url->socket, strlen(wire->url->socket));
    wire->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (wire->fd < 0 || connect(wire->fd, (const struct sockaddr *)&address, sizeof address) < 0)
        return lp_error_errno(err, errno, "connect to %s", address.sun_path);
    return 0;
}

static int connect_tcp(struct lp_redis_connection *wire, uint64_t deadline_ns, struct lp_error *err)
{
    struct lp_address address;
    if (lp_address_resolve(wire->url->host, wire->url->port, AF_UNSPEC, true, &address, err) < 0)
        return -EHOSTUNREACH;
    wire->fd = lp_address_socket(&address);
    if (wire->fd < 0)
        return lp_error_errno(err, -wire->fd, "connect");
    int code = connect(wire->fd, &address.any, address.size) < 0 ? errno : 0;
    if (code == EINPROGRESS) {
        int rc = await(wire, POLLOUT, deadline_ns, err);
        if (rc < 0)
            return rc;
        getsockopt(wire->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    }
    return code ? lp_error_errno(err, code, "connect") : 0;
}

int lp_redis_connection_open(struct lp_redis_connection *wire, uint64_t deadline_ns,
                             struct lp_error *err)
{
    int rc = wire->url->socket ? connect_unix(wire, err) : connect_tcp(wire, deadline_ns, err);
    return rc == 0 && wire->url->tls ? shake_hands(wire, deadline_ns, err) : rc;
}

static int await_plain(const struct lp_redis_connection *wire, ssize_t result, short events,
                       uint64_t deadline_ns, struct lp_error *err)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return await(wire, events, deadline_ns, err);
    return lp_error_set(err, -ECONNRESET, "the connection closed");
}

ssize_t lp_redis_connection_send(struct lp_redis_connection *wire, const char *data, size_t size,
                                 uint64_t deadline_ns, struct lp_error *err)
{
    for (int rc = 0;;) {
        ssize_t sent = wire->ssl ? SSL_write(wire->ssl, data, (int)LP_MIN(size, 1U << 20))
                                 : send(wire->fd, data, size, MSG_NOSIGNAL);
        if (sent > 0)
            return sent;
        rc = wire->ssl ? await_tls(wire, (int)sent, deadline_ns, err)
                       : await_plain(wire, sent, POLLOUT, deadline_ns, err);
        if (rc < 0)
            return rc;
    }
}

ssize_t lp_redis_connection_receive(struct lp_redis_connection *wire, char *data, size_t size,
                                    uint64_t deadline_ns, struct lp_error *err)
{
    for (int rc = 0;;) {
        ssize_t got = wire->ssl ? SSL_read(wire->ssl, data, (int)LP_MIN(size, 1U << 20))
                                : recv(wire->fd, data, size, 0);
        if (got > 0)
            return got;
        rc = wire->ssl ? await_tls(wire, (int)got, deadline_ns, err)
                       : await_plain(wire, got, POLLIN, deadline_ns, err);
        if (rc < 0)
            return rc;
    }
}
