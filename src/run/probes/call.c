#include "run/probes/call.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"

struct lp_probe_call *lp_probe_call_new(const struct lp_probe_target *target)
{
    struct lp_probe_call *call = lp_alloc(sizeof *call);
    call->probe = target->probe;
    call->deadline_ns = lp_now_ns() + target->probe->within_ns;
    call->fd = -1;
    call->tls = target->tls ? lp_tls_new(target->tls, target->url.host) : NULL;
    return call;
}

void lp_probe_call_freep(struct lp_probe_call **call)
{
    lp_tls_free((*call)->tls);
    lp_closep(&(*call)->fd);
    free(*call);
}

int lp_probe_too_late(const struct lp_probe *probe, struct lp_error *err)
{
    return lp_error_set(err, -ETIMEDOUT, "no answer within %s",
                        lp_units_round((double)probe->within_ns, LP_UNIT_DURATION).text);
}

static int await(const struct lp_probe_call *call, short events, struct lp_error *err)
{
    for (uint64_t now_ns = 0; (now_ns = lp_now_ns()) < call->deadline_ns;) {
        if (lp_interrupt_signal())
            return lp_error_set(err, -EINTR, "interrupted");
        const struct timespec wait = lp_timespec(LP_MIN(call->deadline_ns - now_ns, 100 * LP_MS));
        if (ppoll(&(struct pollfd){.fd = call->fd, .events = events}, 1, &wait, NULL) > 0)
            return 0;
    }
    return lp_probe_too_late(call->probe, err);
}

static int dial(struct lp_probe_call *call, const struct lp_address *address, struct lp_error *err)
{
    call->fd = lp_address_socket(address);
    int code = call->fd < 0 ? -call->fd : 0;
    if (code == 0 && connect(call->fd, &address->any, address->size) < 0)
        code = errno;
    if (code == EINPROGRESS) {
        int rc = await(call, POLLOUT, err);
        if (rc < 0)
            return rc;
        getsockopt(call->fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    }
    return code ? lp_error_errno(err, code, "connect") : 0;
}

static int send_all(const struct lp_probe_call *call, const char *data, size_t size,
                    struct lp_error *err)
{
    while (size > 0) {
        int rc = await(call, POLLOUT, err);
        ssize_t sent = rc < 0 ? 0 : send(call->fd, data, size, MSG_NOSIGNAL);
        if (rc < 0 || sent < 0)
            return rc < 0 ? rc : lp_error_errno(err, errno, "send");
        data += sent;
        size -= (size_t)sent;
    }
    return 0;
}

/* Gives the size, which is 0 at the end, or a negative errno. */
static ssize_t receive_raw(const struct lp_probe_call *call, char *buffer, size_t size,
                           struct lp_error *err)
{
    int rc = await(call, POLLIN, err);
    ssize_t got = rc < 0 ? rc : recv(call->fd, buffer, size, 0);
    return rc == 0 && got < 0 ? lp_error_errno(err, errno, "receive") : got;
}

static int flush_tls(struct lp_probe_call *call, struct lp_error *err)
{
    size_t size = 0;
    const char *output = lp_tls_output(call->tls, &size);
    int rc = send_all(call, output, size, err);
    lp_tls_drop_output(call->tls, size);
    return rc;
}

/* Sends what TLS has to say, and feeds it what comes next. Gives as receive_raw() does. */
static ssize_t feed_tls(struct lp_probe_call *call, struct lp_error *err)
{
    int rc = flush_tls(call, err);
    ssize_t got = rc < 0 ? rc : receive_raw(call, call->wire, sizeof call->wire, err);
    if (got > 0)
        lp_tls_feed(call->tls, call->wire, (size_t)got);
    return got;
}

static int shake_hands(struct lp_probe_call *call, struct lp_error *err)
{
    lp_tls_begin(call->tls);
    enum lp_tls_status status = LP_TLS_WANT_READ;
    while ((status = lp_tls_handshake(call->tls)) == LP_TLS_WANT_READ) {
        ssize_t got = feed_tls(call, err);
        if (got <= 0)
            return got < 0 ? (int)got : lp_error_set(err, -EPROTO, "closed during the handshake");
    }
    if (status != LP_TLS_DONE)
        return lp_error_set(err, -EPROTO, "TLS: %s", lp_tls_reason(call->tls));
    return flush_tls(call, err);
}

int lp_probe_call_connect(struct lp_probe_call *call, const struct lp_address *address,
                          struct lp_error *err)
{
    int rc = dial(call, address, err);
    return rc == 0 && call->tls ? shake_hands(call, err) : rc;
}

int lp_probe_call_say(struct lp_probe_call *call, const char *text, struct lp_error *err)
{
    size_t left = strlen(text);
    if (!call->tls)
        return send_all(call, text, left, err);
    int rc = 0;
    for (size_t size = 0; rc == 0 && left > 0; text += size, left -= size) {
        size = LP_MIN(left, LP_TLS_RECORD_BYTES);
        rc = lp_tls_write(call->tls, text, size)
                 ? flush_tls(call, err)
                 : lp_error_set(err, -EPROTO, "TLS: %s", lp_tls_reason(call->tls));
    }
    return rc;
}

static ssize_t receive_tls(struct lp_probe_call *call, char *buffer, size_t size,
                           struct lp_error *err)
{
    ssize_t got = 0;
    while ((got = lp_tls_read(call->tls, buffer, size)) == LP_TLS_WANT_READ) {
        ssize_t fed = feed_tls(call, err);
        if (fed <= 0)
            return fed;
    }
    if (got == LP_TLS_FAILED)
        return lp_error_set(err, -EPROTO, "TLS: %s", lp_tls_reason(call->tls));
    return got == LP_TLS_CLOSED ? 0 : got;
}

ssize_t lp_probe_call_hear(struct lp_probe_call *call, char *buffer, size_t size,
                           struct lp_error *err)
{
    ssize_t got =
        call->tls ? receive_tls(call, buffer, size, err) : receive_raw(call, buffer, size, err);
    size_t kept = got > 0 ? LP_MIN((size_t)got, sizeof call->heard - call->heard_size) : 0;
    memcpy(call->heard + call->heard_size, buffer, kept);
    call->heard_size += kept;
    return got;
}
