#include "run/prober.h"

#include <curl/curl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/process.h"
#include "net/tcp.h"
#include "net/tls.h"
#include "net/url.h"
#include "workloads/http/protocols/parser.h"
#include "workloads/http/requests/template.h"

/* `expect` is looked for in this much of a banner, a body or a command's output. */
#define SEARCHED_BYTES ((size_t)64 * 1024)

struct target {
    const struct lp_probe *probe;
    struct lp_address address;
    struct lp_url url;
    struct curl_slist *headers;
    CURLM *multi; /* Lasts from one attempt to the next, so that certificates are read once. */
};

struct answer {
    char text[SEARCHED_BYTES]; /* The start of the banner or the body. */
    size_t size;
    size_t head_bytes;
    bool head_ended;
    char reason[CURL_ERROR_SIZE];
};

struct poller {
    struct lp_prober *prober;
    struct target target;
    struct lp_probe_record record; /* Under the prober's lock. */
    pthread_t thread;
    bool running;
};

struct lp_prober {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopping;
    uint64_t start_ns;      /* 0 before the load. */
    uint64_t first_wait_ns; /* At most; a run shorter than `every` is probed too. */
    struct poller *pollers;
    size_t count;
    lp_probe_listener *listener;
    void *context;
};

static int find_variable(struct lp_template_scope *scope, const char *name,
                         struct lp_template_name *out, struct lp_error *err)
{
    (void)scope;
    if (strncmp(name, "env.", strlen("env.")) != 0)
        return lp_error_invalid(err, "unknown name {{%s}}; a probe has only {{env.NAME}}", name);
    const char *value = getenv(name + strlen("env."));
    if (!value)
        return lp_error_invalid(err, "the environment variable %s is not set",
                                name + strlen("env."));
    *out = (struct lp_template_name){LP_TEMPLATE_CONSTANT, .constant = lp_slice_of(value)};
    return 0;
}

/* Adds the text to `out`, with the environment's values. */
static int fill(struct lp_slice text, enum lp_template_syntax syntax, struct lp_buffer *out,
                struct lp_error *err)
{
    LP_AUTO(lp_template_done) struct lp_template template = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer scratch = {0};
    int rc =
        lp_template_add(&template, text, syntax, &(struct lp_template_scope){find_variable}, err);
    if (rc == 0 && text.size > 0)
        lp_buffer_add(out, lp_template_fill(&template, &(struct lp_template_values){0}, &scratch));
    return rc;
}

static int read_url(const char *text, struct lp_url *out, struct lp_error *err)
{
    const char *scheme_end = text + strcspn(text, "/");
    const char *path = strncmp(scheme_end, "//", 2) == 0 ? scheme_end + 2 : text;
    path += strcspn(path, "/?#");
    LP_AUTO(lp_buffer_done) struct lp_buffer url = {0};
    int rc = fill((struct lp_slice){text, (size_t)(path - text)}, LP_TEMPLATE_TEXT, &url, err);
    if (rc == 0)
        rc = fill(lp_slice_of(path), LP_TEMPLATE_URL, &url, err);
    return rc < 0 ? rc : lp_url_parse(lp_buffer_terminate(&url).data, out, err);
}

static int read_headers(struct target *target, struct lp_error *err)
{
    const struct lp_node *headers = target->probe->headers;
    target->headers = curl_slist_append(NULL, "Connection: close");
    for (size_t i = 0; headers && i < headers->count; i++) {
        const struct lp_node *item = headers->items[i];
        LP_AUTO(lp_freep)
        char *text = item->key ? lp_format("%s: %s", item->key, item->text) : lp_strdup(item->text);
        LP_AUTO(lp_buffer_done) struct lp_buffer line = {0};
        int rc = fill(lp_slice_of(text), LP_TEMPLATE_HEADER, &line, err);
        if (rc < 0)
            return rc;
        target->headers = curl_slist_append(target->headers, lp_buffer_terminate(&line).data);
    }
    return 0;
}

/* Names are looked up here, once, since a look-up cannot be given a deadline. The caller releases
 * the target even after an error. */
static int target_init(struct target *target, const struct lp_probe *probe, struct lp_error *err)
{
    target->probe = probe;
    if (probe->run)
        return 0;
    struct lp_url *url = &target->url;
    int32_t port = 0;
    int rc = probe->http ? read_url(probe->http, url, err)
                         : lp_url_split_authority(probe->tcp, &url->host, &port, err);
    if (rc == 0 && probe->http)
        rc = read_headers(target, err);
    if (rc == 0)
        rc = lp_address_resolve(url->host, probe->http ? url->port : (uint16_t)port, AF_UNSPEC,
                                true, &target->address, err);
    if (rc == 0 && url->tls && probe->ca_file) {
        /* A bad file is a mistake in the plan. libcurl would report it as a breach. */
        struct lp_tls_context *context = NULL;
        rc = lp_tls_context_new(probe->ca_file, probe->insecure, &context, err);
        lp_tls_context_free(context);
    }
    if (rc == 0 && probe->http &&
        (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK || !(target->multi = curl_multi_init())))
        rc = lp_error_set(err, -ENOMEM, "set up libcurl");
    return rc;
}

static bool meets_expectation(const struct lp_probe *probe, const char *text, size_t size)
{
    return !probe->expect ||
           memmem(text, LP_MIN(size, SEARCHED_BYTES), probe->expect, strlen(probe->expect));
}

static int unexpected(struct lp_error *err)
{
    return lp_error_set(err, -EPROTO, "the answer did not hold the expected text");
}

static int timed_out(const struct lp_probe *probe, struct lp_error *err)
{
    return lp_error_set(err, -ETIMEDOUT, "no answer within %s",
                        lp_units_round((double)probe->within_ns, LP_UNIT_DURATION).text);
}

/* Describes an error of the kind that lp_tcp_wait() gives. */
static int failed(const struct lp_probe *probe, int rc, const char *action, struct lp_error *err)
{
    if (rc == -EINTR)
        return lp_error_set(err, rc, "interrupted");
    return rc == -ETIME ? timed_out(probe, err) : lp_error_errno(err, -rc, "%s", action);
}

static int attempt_command(const struct lp_probe *probe, struct lp_error *err)
{
    LP_AUTO(lp_freep) const char **argv = lp_alloc_array(probe->run->count + 1, sizeof *argv);
    for (size_t i = 0; i < probe->run->count; i++)
        argv[i] = probe->run->items[i]->text;
    const struct lp_process_config config = {
        .argv = argv, .timeout_ns = probe->within_ns, .interruptible = true};
    LP_AUTO(lp_process_outcome_done) struct lp_process_outcome outcome = {0};
    int rc = lp_process_run(&config, &outcome, err);
    if (rc < 0)
        return rc;
    if (outcome.timed_out)
        return timed_out(probe, err);
    /* Its output may hold secrets, so none is repeated. */
    LP_AUTO(lp_freep) char *failure = lp_process_failure(&outcome);
    if (failure)
        return lp_error_set(err, outcome.interrupted ? -EINTR : -ECHILD, "%s %s", argv[0], failure);
    return meets_expectation(probe, outcome.out, outcome.out_size) ? 0 : unexpected(err);
}

static void keep_text(struct answer *answer, const char *data, size_t size)
{
    size_t kept = LP_MIN(size, sizeof answer->text - answer->size);
    memcpy(answer->text + answer->size, data, kept);
    answer->size += kept;
}

/* Connecting proves nothing, since the kernel accepts for a server that is stuck. */
static int attempt_tcp(const struct target *target, struct answer *answer, uint64_t deadline_ns,
                       struct lp_error *err)
{
    const struct lp_probe *probe = target->probe;
    LP_AUTO(lp_closep) int fd = lp_tcp_connect(&target->address, deadline_ns, true);
    if (fd < 0)
        return failed(probe, fd, "connect", err);
    do {
        char buffer[4096];
        int rc = lp_tcp_wait(fd, POLLIN, deadline_ns, true);
        ssize_t got = rc < 0 ? 0 : recv(fd, buffer, sizeof buffer, 0);
        if (got < 0)
            rc = -errno;
        if (got <= 0 && rc != -EINTR && answer->size > 0)
            return unexpected(err);
        if (rc < 0)
            return failed(probe, rc, "receive", err);
        if (got == 0)
            return lp_error_set(err, -EPROTO, "closed without a banner");
        keep_text(answer, buffer, (size_t)got);
        if (meets_expectation(probe, answer->text, answer->size))
            return 0;
    } while (answer->size < sizeof answer->text);
    return unexpected(err);
}

static size_t on_body(char *data, size_t one, size_t size, void *answer)
{
    keep_text(answer, data, one * size);
    return one * size;
}

/* libcurl stores every header, and takes a head that was cut short for a whole reply. */
static size_t on_header(char *line, size_t one, size_t size, void *context)
{
    struct answer *answer = context;
    if (size >= 5 && memcmp(line, "HTTP/", 5) == 0)
        answer->head_ended = false;
    answer->head_ended |= line[0] == '\r' || line[0] == '\n';
    answer->head_bytes += one * size;
    return answer->head_bytes > LP_HTTP_HEAD_MAX ? 0 : one * size;
}

/* Trusts what the load does: the plan's file, or else the system's certificates. */
static void set_trust(CURL *handle, const struct lp_probe *probe)
{
    const char *file = probe->ca_file ? probe->ca_file : getenv("SSL_CERT_FILE");
    if (file)
        curl_easy_setopt(handle, CURLOPT_CAINFO, file);
    curl_easy_setopt(handle, CURLOPT_CAPATH, probe->ca_file ? NULL : getenv("SSL_CERT_DIR"));
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, probe->insecure ? 0L : 1L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, probe->insecure ? 0L : 2L);
    curl_easy_setopt(handle, CURLOPT_SSL_SESSIONID_CACHE, 0L);
}

/* One GET on a new connection. libcurl follows no redirect unless it is told to. */
static CURL *new_request(const struct target *target, struct answer *answer)
{
    const struct lp_url *url = &target->url;
    LP_AUTO(lp_freep) char *origin = lp_format("http%s://%s/", url->tls ? "s" : "", url->authority);
    CURL *handle = curl_easy_init();
    if (!handle)
        abort(); /* Out of memory, as in lp_alloc(). */
    curl_easy_setopt(handle, CURLOPT_URL, origin);
    curl_easy_setopt(handle, CURLOPT_REQUEST_TARGET, url->target);
    curl_easy_setopt(handle, CURLOPT_USERPWD, url->userinfo);
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_PROXY, ""); /* Not even the environment's. */
    curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    /* Later than the probe's own bound; the default is 300 s. */
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)(target->probe->within_ns / LP_S + 2));
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, answer->reason);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, answer);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, answer);
    set_trust(handle, target->probe);
    return handle;
}

/* Runs the one transfer. Gives its CURLcode, or -ETIME or -EINTR as lp_tcp_wait() does. */
static int run_transfer(CURLM *multi, uint64_t deadline_ns)
{
    for (int count = 0; curl_multi_perform(multi, &count) == CURLM_OK;) {
        const CURLMsg *done = curl_multi_info_read(multi, &count);
        if (done)
            return (int)done->data.result;
        if (lp_interrupt_signal())
            return -EINTR;
        uint64_t now_ns = lp_now_ns();
        if (now_ns >= deadline_ns)
            return -ETIME;
        curl_multi_poll(multi, NULL, 0, (int)LP_MIN((deadline_ns - now_ns) / LP_MS + 1, 100), NULL);
    }
    return -ENOMEM;
}

static int judge_reply(const struct lp_probe *probe, CURL *handle, CURLcode code,
                       const struct answer *answer, struct lp_error *err)
{
    static const char untrusted[] = "SSL certificate problem: ";
    long status = 0;
    long system_error = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle, CURLINFO_OS_ERRNO, &system_error);
    const char *reason = *answer->reason ? answer->reason : curl_easy_strerror(code);
    if (strncmp(reason, untrusted, strlen(untrusted)) == 0)
        reason += strlen(untrusted);

    if (system_error && code == CURLE_COULDNT_CONNECT)
        return lp_error_errno(err, (int)system_error, "connect");
    if (system_error && (code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR))
        return lp_error_errno(err, (int)system_error,
                              code == CURLE_SEND_ERROR ? "send" : "receive");
    if (code == CURLE_SSL_CONNECT_ERROR || code == CURLE_PEER_FAILED_VERIFICATION)
        return lp_error_set(err, -EPROTO, "TLS: %s", reason);
    if (code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_WEIRD_SERVER_REPLY ||
        code == CURLE_WRITE_ERROR)
        return lp_error_set(err, -EPROTO, "the reply is not HTTP");
    if (code == CURLE_GOT_NOTHING || code == CURLE_PARTIAL_FILE ||
        (code == CURLE_OK && !answer->head_ended))
        return lp_error_set(err, -EPROTO, "closed before the reply ended");
    if (code != CURLE_OK)
        return lp_error_set(err, -EPROTO, "%s", reason);
    if (status < 200 || status >= 400)
        return lp_error_set(err, -EPROTO, "status %ld", status);
    return meets_expectation(probe, answer->text, answer->size) ? 0 : unexpected(err);
}

static int attempt_http(const struct target *target, struct answer *answer, uint64_t deadline_ns,
                        struct lp_error *err)
{
    /* Whatever the URL's host is, connect to the address that was found for it. */
    LP_AUTO(lp_freep) char *address = lp_address_format(&target->address);
    LP_AUTO(lp_freep) char *route = lp_format("::%s", address);
    struct curl_slist *routes = curl_slist_append(NULL, route);
    CURL *handle = new_request(target, answer);
    curl_easy_setopt(handle, CURLOPT_CONNECT_TO, routes);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, target->headers);

    int rc = curl_multi_add_handle(target->multi, handle) == CURLM_OK
                 ? run_transfer(target->multi, deadline_ns)
                 : -ENOMEM;
    rc = rc < 0 ? failed(target->probe, rc, "run libcurl", err)
                : judge_reply(target->probe, handle, (CURLcode)rc, answer, err);
    curl_multi_remove_handle(target->multi, handle);
    curl_easy_cleanup(handle);
    curl_slist_free_all(routes);
    return rc;
}

/* Blocks for no longer than the probe's bound. An error is a breach and says why, except for
 * -EINTR, when a signal cut the attempt short. */
static int attempt_target(const struct target *target, struct lp_error *err)
{
    const struct lp_probe *probe = target->probe;
    if (probe->run)
        return attempt_command(probe, err);
    LP_AUTO(lp_freep) struct answer *answer = lp_alloc(sizeof *answer);
    uint64_t deadline_ns = lp_now_ns() + probe->within_ns;
    return probe->http ? attempt_http(target, answer, deadline_ns, err)
                       : attempt_tcp(target, answer, deadline_ns, err);
}

static void attempt(struct poller *poller)
{
    struct lp_prober *prober = poller->prober;
    struct lp_probe_record *record = &poller->record;
    struct lp_error why;
    uint64_t start_ns = lp_now_ns();
    int rc = attempt_target(&poller->target, &why);
    uint64_t took_ns = lp_now_ns() - start_ns;
    if (rc == -EINTR)
        return;
    if (rc == 0 && took_ns > record->within_ns)
        rc = lp_error_set(&why, -ETIMEDOUT, "the answer took %s",
                          lp_units_round((double)took_ns, LP_UNIT_DURATION).text);

    pthread_mutex_lock(&prober->lock);
    record->samples++;
    record->max_ns = LP_MAX(record->max_ns, took_ns);
    if (rc < 0 && record->breaches++ == 0) {
        record->first_breach = lp_strdup(why.text);
        record->first_breach_s = prober->start_ns ? lp_seconds(start_ns - prober->start_ns) : NAN;
    }
    pthread_mutex_unlock(&prober->lock);
    prober->listener(prober->context, poller->target.probe->name, rc < 0 ? why.text : NULL);
}

/* False once it is time to stop. */
static bool pause_for(struct lp_prober *prober, uint64_t wait_ns)
{
    const struct timespec until = lp_timespec(lp_now_ns() + wait_ns);
    pthread_mutex_lock(&prober->lock);
    int code = 0;
    while (!prober->stopping && code != ETIMEDOUT)
        code = pthread_cond_clockwait(&prober->wake, &prober->lock, CLOCK_MONOTONIC, &until);
    bool go_on = !prober->stopping;
    pthread_mutex_unlock(&prober->lock);
    return go_on;
}

static void *poll_probe(void *argument)
{
    struct poller *poller = argument;
    uint64_t every_ns = poller->target.probe->every_ns;
    uint64_t wait_ns = LP_MIN(every_ns, poller->prober->first_wait_ns);
    bool tried = false;
    for (; pause_for(poller->prober, wait_ns); wait_ns = every_ns) {
        attempt(poller);
        tried = true;
    }
    /* A load that reached its limit early must not pass on the attempt made before it began. */
    if (!tried && !lp_interrupt_signal())
        attempt(poller);
    return NULL;
}

static void join_all(struct lp_prober *prober)
{
    pthread_mutex_lock(&prober->lock);
    prober->stopping = true;
    pthread_cond_broadcast(&prober->wake);
    pthread_mutex_unlock(&prober->lock);
    for (size_t i = 0; i < prober->count; i++)
        if (prober->pollers[i].running)
            pthread_join(prober->pollers[i].thread, NULL);
}

static void release(struct lp_prober *prober)
{
    for (size_t i = 0; i < prober->count; i++) {
        curl_multi_cleanup(prober->pollers[i].target.multi);
        curl_slist_free_all(prober->pollers[i].target.headers);
        lp_url_done(&prober->pollers[i].target.url);
        free(prober->pollers[i].record.first_breach);
    }
    free(prober->pollers);
    free(prober);
}

static int begin(struct lp_prober *prober, const struct lp_plan *plan, struct lp_error *err)
{
    for (size_t i = 0; i < prober->count; i++) {
        struct poller *poller = &prober->pollers[i];
        poller->prober = prober;
        poller->record.within_ns = plan->probes[i].within_ns;
        poller->record.first_breach_s = NAN;
        if (target_init(&poller->target, &plan->probes[i], err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: probe \"%s\"",
                                 plan->probe_list->items[i]->location, plan->probes[i].name);
    }
    for (size_t i = 0; i < prober->count; i++)
        attempt(&prober->pollers[i]);
    prober->start_ns = lp_now_ns();
    for (size_t i = 0; i < prober->count; i++) {
        struct poller *poller = &prober->pollers[i];
        int rc = lp_interrupt_start_thread(&poller->thread, "probe", poll_probe, poller);
        if (rc < 0)
            return lp_error_errno(err, -rc, "start the probe \"%s\"", plan->probes[i].name);
        poller->running = true;
    }
    return 0;
}

int lp_prober_start(const struct lp_plan *plan, lp_probe_listener *listener, void *context,
                    struct lp_prober **out, struct lp_error *err)
{
    struct lp_prober *prober = lp_alloc(sizeof *prober);
    *prober = (struct lp_prober){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
        .first_wait_ns = (plan->warmup_ns + plan->duration_ns) / 2,
        .pollers = lp_alloc_array(plan->probe_count, sizeof(struct poller)),
        .count = plan->probe_count,
        .listener = listener,
        .context = context,
    };
    int rc = begin(prober, plan, err);
    if (rc < 0) {
        join_all(prober);
        release(prober);
        return rc;
    }
    *out = prober;
    return 0;
}

void lp_prober_read(struct lp_prober *prober, struct lp_probe_records *records)
{
    lp_probe_records_done(records);
    pthread_mutex_lock(&prober->lock);
    for (size_t i = 0; i < prober->count; i++) {
        struct lp_probe_record *copy = LP_APPEND(records->items, records->count);
        *copy = prober->pollers[i].record;
        copy->name = lp_strdup(prober->pollers[i].target.probe->name);
        copy->first_breach = lp_strdup(copy->first_breach);
    }
    pthread_mutex_unlock(&prober->lock);
}

void lp_prober_stop(struct lp_prober *prober, struct lp_probe_records *records)
{
    join_all(prober);
    lp_prober_read(prober, records);
    release(prober);
}
