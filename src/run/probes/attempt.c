#include "run/probes/attempt.h"

#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "base/process.h"
#include "run/probes/call.h"
#include "workloads/http/parser.h"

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

static bool meets_expectation(const struct lp_probe *probe, const char *heard, size_t size)
{
    return !probe->expect ||
           memmem(heard, LP_MIN(size, LP_PROBE_HEARD_MAX), probe->expect, strlen(probe->expect));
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
    const struct lp_process_config order = {
        .argv = argv, .timeout_ns = probe->within_ns, .interruptible = true};
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    int rc = lp_process_run(&order, &outcome, err);
    if (rc < 0)
        return rc;
    if (outcome.timed_out)
        return lp_probe_too_late(probe, err);
    /* Its output may hold secrets, so none is repeated. */
    LP_AUTO(lp_freep) char *failure = lp_process_failure(&outcome);
    if (failure)
        return lp_error_set(err, outcome.interrupted ? -EINTR : -ECHILD, "%s %s", argv[0], failure);
    return meets_expectation(probe, outcome.out, outcome.out_size) ? 0 : unexpected(err);
}

/* Connecting proves nothing: the kernel accepts for a server that is stuck. */
static int hear_banner(struct lp_probe_call *call, struct lp_error *err)
{
    char buffer[4096];
    do {
        ssize_t got = lp_probe_call_hear(call, buffer, sizeof buffer, err);
        if (got <= 0 && got != -EINTR && call->heard_size > 0)
            return unexpected(err);
        if (got <= 0)
            return got < 0 ? (int)got : lp_error_set(err, -EPROTO, "closed without a banner");
    } while (!meets_expectation(call->probe, call->heard, call->heard_size));
    return 0;
}

static int hear_reply(struct lp_probe_call *call, struct lp_error *err)
{
    struct lp_http_parser parser;
    lp_http_parser_start(&parser, LP_HTTP_REPLY);
    for (enum lp_http_progress progress = LP_HTTP_MORE; progress != LP_HTTP_DONE;) {
        char buffer[LP_TLS_RECORD_BYTES];
        ssize_t got = lp_probe_call_hear(call, buffer, sizeof buffer, err);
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

static int ask(struct lp_probe_call *call, const struct lp_url *url, struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *token = url->userinfo
                      ? lp_base64_encode((const uint8_t *)url->userinfo, strlen(url->userinfo))
                      : NULL;
    LP_AUTO(lp_freep)
    char *request = lp_format("GET %s HTTP/1.1\r\nHost: %s\r\n%s%s%sConnection: close\r\n\r\n",
                              url->target, url->authority, token ? "Authorization: Basic " : "",
                              token ? token : "", token ? "\r\n" : "");
    int rc = lp_probe_call_say(call, request, err);
    return rc < 0 ? rc : hear_reply(call, err);
}

int lp_probe_attempt(const struct lp_probe_target *target, struct lp_error *err)
{
    const struct lp_probe *probe = target->probe;
    if (probe->run)
        return attempt_command(probe, err);
    LP_AUTO(lp_probe_call_freep) struct lp_probe_call *call = lp_probe_call_new(target);
    int rc = lp_probe_call_connect(call, &target->address, err);
    if (rc < 0)
        return rc;
    return probe->http ? ask(call, &target->url, err) : hear_banner(call, err);
}
