#include "runner/probes/attempt.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "load/http/parser.h"

enum {
    HEARD_MAX = 64 * 1024
};

int lp_probe_target_init(struct lp_probe_target *target, const struct lp_probe *probe,
                         struct lp_error *err)
{
    target->probe = probe;
    if (probe->run)
        return 0;
    struct lp_url *url = &target->url;
    int32_t port = 0;
    int rc = probe->http ? lp_url_parse(probe->http, url, err)
                         : lp_url_split_authority(probe->tcp, &url->host, &port, err);
    if (rc == 0)
        rc = lp_address_resolve(url->host, probe->http ? url->port : (uint16_t)port, AF_UNSPEC,
                                true, &target->address, err);
    if (rc == 0 && url->tls)
        rc = lp_tls_context_new(probe->ca_file, probe->insecure, &target->tls, err);
    return rc;
}

void lp_probe_target_done(struct lp_probe_target *target)
{
    lp_tls_context_free(target->tls);
    lp_url_done(&target->url);
}

static int too_late(const struct lp_probe *probe, struct lp_error *err)
{
    return lp_error_set(err, -ETIMEDOUT, "no answer within %s",
                        lp_units_round((double)probe->within_ns, LP_UNIT_DURATION).text);
}

static bool meets_expectation(const struct lp_probe *probe, const char *heard, size_t size)
{
    return !probe->expect ||
           memmem(heard, LP_MIN(size, HEARD_MAX), probe->expect, strlen(probe->expect));
}

static int unexpected(struct lp_error *err)
{
    return lp_error_set(err, -EPROTO, "the answer did not hold the expected text");
}

static int attempt_command(const struct lp_probe *probe, struct lp_error *err)
{
    LP_AUTO(lp_freep) const char **argv = lp_alloc_array(probe->run->count + 1, sizeof *argv);
    for (size_t i = 0; i < probe->run->count; i++)
        argv[i] = probe->run->items[i]->text;
    const struct lp_process_order order = {
        .argv = argv, .timeout_ns = probe->within_ns, .interruptible = true};
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    int rc = lp_process_run(&order, &outcome, err);
    if (rc < 0)
        return rc;
    if (outcome.timed_out)
        return too_late(probe, err);
    /* Its output may hold secrets, so none is repeated. */
    LP_AUTO(lp_freep) char *failure = lp_process_failure(&outcome);
    if (failure)
        return lp_error_set(err, outcome.interrupted ? -EINTR : -ECHILD, "%s %s", argv[0], failure);
    return meets_expectation(probe, outcome.out, outcome.out_size) ? 0 : unexpected(err);
}

struct call {
    const struct lp_probe *probe;
    uint64_t deadline_ns;
    int fd;
    struct lp_tls *tls;
    char wire[LP_TLS_RECORD_BYTES];
    char heard[HEARD_MAX];
    size_t heard_size;
};

static void hang_up(struct call **call)
{
    lp_tls_free((*call)->tls);
    lp_closep(&(*call)->fd);
    free(*call);
}

static int await(const struct call *call, short events, struct lp_error *err)
{
    for (uint64_t now_ns = 0; (now_ns = lp_now_ns()) < call->deadline_ns;) {
        if (lp_interrupt_signal())
            return lp_error_set(err, -EINTR, "interrupted");
        const struct timespec wait = lp_timespec(LP_MIN(call->deadline_ns - now_ns, 100 * LP_MS));
        if (ppoll(&(struct pollfd){.fd = call->fd, .events = events}, 1, &wait, NULL) > 0)
            return 0;
    }
    return too_late(call->probe, err);
}

static int dial(struct call *call, const struct lp_address *address, struct lp_error *err)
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

static int send_all(const struct call *call, const char *data, size_t size, struct lp_error *err)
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
static ssize_t receive_raw(const struct call *call, char *buffer, size_t size, struct lp_error *err)
{
    int rc = await(call, POLLIN, err);
    ssize_t got = rc < 0 ? rc : recv(call->fd, buffer, size, 0);
    return rc == 0 && got < 0 ? lp_error_errno(err, errno, "receive") : got;
}

static int flush_tls(struct call *call, struct lp_error *err)
{
    size_t size = 0;
    const char *output = lp_tls_output(call->tls, &size);
    int rc = send_all(call, output, size, err);
    lp_tls_drop_output(call->tls, size);
    return rc;
}

/* Sends what TLS has to say, and feeds it what comes next. Gives as receive_raw() does. */
static ssize_t feed_tls(struct call *call, struct lp_error *err)
{
    int rc = flush_tls(call, err);
    ssize_t got = rc < 0 ? rc : receive_raw(call, call->wire, sizeof call->wire, err);
    if (got > 0)
        lp_tls_feed(call->tls, call->wire, (size_t)got);
    return got;
}

static int shake_hands(struct call *call, struct lp_error *err)
{
    lp_tls_begin(call->tls);
    enum lp_tls_status status = LP_TLS_HUNGRY;
    while ((status = lp_tls_handshake(call->tls)) == LP_TLS_HUNGRY) {
        ssize_t got = feed_tls(call, err);
        if (got <= 0)
            return got < 0 ? (int)got : lp_error_set(err, -EPROTO, "closed during the handshake");
    }
    if (status != LP_TLS_DONE)
        return lp_error_set(err, -EPROTO, "TLS: %s", lp_tls_reason(call->tls));
    return flush_tls(call, err);
}

static int say(struct call *call, const char *text, struct lp_error *err)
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

static ssize_t receive_tls(struct call *call, char *buffer, size_t size, struct lp_error *err)
{
    ssize_t got = 0;
    while ((got = lp_tls_read(call->tls, buffer, size)) == LP_TLS_HUNGRY) {
        ssize_t fed = feed_tls(call, err);
        if (fed <= 0)
            return fed;
    }
    if (got == LP_TLS_FAILED)
        return lp_error_set(err, -EPROTO, "TLS: %s", lp_tls_reason(call->tls));
    return got == LP_TLS_CLOSED ? 0 : got;
}

/* Gives as receive_raw() does, and keeps the start of all that was heard. */
static ssize_t hear(struct call *call, char *buffer, size_t size, struct lp_error *err)
{
    ssize_t got =
        call->tls ? receive_tls(call, buffer, size, err) : receive_raw(call, buffer, size, err);
    size_t kept = got > 0 ? LP_MIN((size_t)got, HEARD_MAX - call->heard_size) : 0;
    memcpy(call->heard + call->heard_size, buffer, kept);
    call->heard_size += kept;
    return got;
}

/* Connecting proves nothing: the kernel accepts for a server that is stuck. */
static int hear_banner(struct call *call, struct lp_error *err)
{
    char buffer[4096];
    do {
        ssize_t got = hear(call, buffer, sizeof buffer, err);
        if (got <= 0 && got != -EINTR && call->heard_size > 0)
            return unexpected(err);
        if (got <= 0)
            return got < 0 ? (int)got : lp_error_set(err, -EPROTO, "closed without a banner");
    } while (!meets_expectation(call->probe, call->heard, call->heard_size));
    return 0;
}

static int hear_reply(struct call *call, struct lp_error *err)
{
    struct lp_http_parser parser;
    lp_http_parser_start(&parser, LP_HTTP_REPLY);
    for (enum lp_http_progress progress = LP_HTTP_MORE; progress != LP_HTTP_DONE;) {
        char buffer[LP_TLS_RECORD_BYTES];
        ssize_t got = hear(call, buffer, sizeof buffer, err);
        if (got == 0 && lp_http_parser_ends_at_close(&parser))
            break;
        if (got <= 0)
            return got < 0 ? (int)got : lp_error_set(err, -EPROTO, "closed before the reply ended");
        progress = lp_http_parse(&parser, buffer, &(size_t){(size_t)got});
        if (progress != LP_HTTP_MORE && progress != LP_HTTP_DONE)
            return lp_error_set(err, -EPROTO, "the reply is not HTTP");
    }
    if (parser.status >= 400)
        return lp_error_set(err, -EPROTO, "status %u", parser.status);
    return meets_expectation(call->probe, call->heard, call->heard_size) ? 0 : unexpected(err);
}

static int ask(struct call *call, const struct lp_url *url, struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *token = url->userinfo
                      ? lp_base64_encode((const uint8_t *)url->userinfo, strlen(url->userinfo))
                      : NULL;
    LP_AUTO(lp_freep)
    char *request = lp_format("GET %s HTTP/1.1\r\nHost: %s\r\n%s%s%sConnection: close\r\n\r\n",
                              url->target, url->authority, token ? "Authorization: Basic " : "",
                              token ? token : "", token ? "\r\n" : "");
    int rc = call->tls ? shake_hands(call, err) : 0;
    if (rc == 0)
        rc = say(call, request, err);
    return rc < 0 ? rc : hear_reply(call, err);
}

int lp_probe_attempt(const struct lp_probe_target *target, struct lp_error *err)
{
    const struct lp_probe *probe = target->probe;
    if (probe->run)
        return attempt_command(probe, err);
    LP_AUTO(hang_up) struct call *call = lp_alloc(sizeof *call);
    call->probe = probe;
    call->deadline_ns = lp_now_ns() + probe->within_ns;
    call->tls = target->tls ? lp_tls_new(target->tls, target->url.host) : NULL;
    int rc = dial(call, &target->address, err);
    if (rc < 0)
        return rc;
    return probe->http ? ask(call, &target->url, err) : hear_banner(call, err);
}
