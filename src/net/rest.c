#include "net/rest.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/slice.h"

#define REPLY_MAX_BYTES ((size_t)256 << 20)
#define CONNECT_TIMEOUT_NS (15 * LP_S)
#define KEEPALIVE_S 15L

struct lp_rest {
    char *ca_file, *cert_file, *key_file, *ca_pem, *proxy;
    struct curl_slist *connect_to;
    bool insecure, http1;
    uint64_t timeout_ns;

    pthread_mutex_t lock;
    CURL **idle; /* Each keeps its connections open. */
    size_t idle_count;
};

struct transfer {
    const struct lp_rest_request *request;
    struct lp_rest_reply reply;
    CURL *handle;
    FILE *body;
    bool streaming, stream_ended;
    size_t received_bytes;
    char reason[CURL_ERROR_SIZE];
};

static void start_curl(void)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        abort();
}

struct lp_rest *lp_rest_open(const struct lp_rest_settings *settings)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    struct lp_rest *rest = lp_alloc(sizeof(*rest));
    rest->ca_file = lp_strdup(settings->ca_file);
    rest->cert_file = lp_strdup(settings->cert_file);
    rest->key_file = lp_strdup(settings->key_file);
    rest->ca_pem = lp_strdup(settings->ca_pem);
    rest->proxy = lp_strdup(settings->proxy);
    if (settings->connect_to) {
        LP_AUTO(lp_freep) char *rule = lp_format("::%s", settings->connect_to);
        rest->connect_to = curl_slist_append(NULL, rule);
    }
    rest->insecure = settings->insecure;
    rest->http1 = settings->http1;
    rest->timeout_ns = settings->timeout_ns;
    pthread_mutex_init(&rest->lock, NULL);
    return rest;
}

void lp_rest_close(struct lp_rest *rest)
{
    if (!rest)
        return;
    for (size_t i = 0; i < rest->idle_count; i++)
        curl_easy_cleanup(rest->idle[i]);
    pthread_mutex_destroy(&rest->lock);
    free(rest->idle);
    free(rest->ca_file);
    free(rest->cert_file);
    free(rest->key_file);
    free(rest->ca_pem);
    free(rest->proxy);
    curl_slist_free_all(rest->connect_to);
    free(rest);
}

static CURL *borrow_handle(struct lp_rest *rest)
{
    pthread_mutex_lock(&rest->lock);
    CURL *handle = rest->idle_count > 0 ? rest->idle[--rest->idle_count] : curl_easy_init();
    pthread_mutex_unlock(&rest->lock);
    if (!handle)
        abort();
    return handle;
}

static void return_handle(struct lp_rest *rest, CURL *handle)
{
    curl_easy_reset(handle);
    pthread_mutex_lock(&rest->lock);
    rest->idle = lp_resize(rest->idle, rest->idle_count + 1, sizeof(*rest->idle));
    rest->idle[rest->idle_count++] = handle;
    pthread_mutex_unlock(&rest->lock);
}

static size_t take_body(char *data, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    if (transfer->streaming) {
        const struct lp_rest_stream *stream = transfer->request->stream;
        transfer->stream_ended = !stream->received(stream->context, data, size * count);
        return transfer->stream_ended ? 0 : size * count;
    }
    transfer->received_bytes += size * count;
    return transfer->received_bytes > REPLY_MAX_BYTES ? 0
                                                      : fwrite(data, size, count, transfer->body);
}

static size_t take_header(char *line, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    const char *name = transfer->request->wanted_header;
    size_t length = name ? strlen(name) : 0;
    if (name && size > length && strncasecmp(line, name, length) == 0 && line[length] == ':') {
        LP_AUTO(lp_freep) char *rest = lp_strndup(line + length + 1, size - length - 1);
        const char *value = rest + strspn(rest, " \t");
        free(transfer->reply.header);
        transfer->reply.header = lp_strndup(value, strcspn(value, "\r\n"));
        transfer->reply.header[lp_slice_trim(lp_slice_of(transfer->reply.header)).size] = '\0';
    }
    const struct lp_rest_stream *stream = transfer->request->stream;
    long status = 0;
    if (stream && !transfer->streaming && transfer->reply.sent_ns && size <= 2 &&
        curl_easy_getinfo(transfer->handle, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK &&
        status == 200) {
        transfer->streaming = true;
        stream->opened(stream->context);
    }
    return one * size;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libcurl's. */
static int note_sending(void *context, char *address, char *own_address, int port, int own_port)
{
    (void)address, (void)own_address, (void)port, (void)own_port;
    struct transfer *transfer = context;
    transfer->reply.resent = transfer->reply.sent_ns != 0;
    transfer->reply.sent_ns = lp_now_ns();
    return CURL_PREREQFUNC_OK;
}

static int check_cancelled(void *context, curl_off_t to_receive, curl_off_t received,
                           curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    const struct transfer *transfer = context;
    const struct lp_rest_request *request = transfer->request;
    return (!transfer->reply.sent_ns || strcmp(request->method, "POST") != 0) &&
           request->is_cancelled(request->context);
}

static void set_pem(CURL *handle, CURLoption option, const char *pem)
{
    if (pem)
        curl_easy_setopt(handle, option,
                         (&(struct curl_blob){(void *)pem, strlen(pem), CURL_BLOB_COPY}));
}

static void set_trust(const struct lp_rest *rest, CURL *handle)
{
    set_pem(handle, CURLOPT_CAINFO_BLOB, rest->ca_pem);
    if (rest->ca_file || rest->ca_pem) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, rest->ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(handle, CURLOPT_SSLCERT, rest->cert_file);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, rest->key_file);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, rest->insecure ? 0L : 1L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, rest->insecure ? 0L : 2L);
}

static void set_connection(const struct lp_rest *rest, CURL *handle, struct transfer *transfer)
{
    const struct lp_rest_request *request = transfer->request;
    set_trust(rest, handle);
    set_pem(handle, CURLOPT_SSLCERT_BLOB, request->cert_pem);
    set_pem(handle, CURLOPT_SSLKEY_BLOB, request->key_pem);
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_CONNECT_TO, rest->connect_to);
    curl_easy_setopt(handle, CURLOPT_PROXY, rest->proxy);
    curl_easy_setopt(handle, CURLOPT_NOPROXY, rest->proxy ? "" : NULL);
    if (rest->http1)
        curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    /* A load balancer forgets a silent connection, and tells neither end. */
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPIDLE, KEEPALIVE_S);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPINTVL, KEEPALIVE_S / 3);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_TIMEOUT_NS / LP_MS));
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->reason);
    if (request->is_cancelled) {
        curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_cancelled);
        curl_easy_setopt(handle, CURLOPT_XFERINFODATA, transfer);
        curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    }
}

static void set_request(const struct lp_rest *rest, CURL *handle, struct transfer *transfer)
{
    const struct lp_rest_request *request = transfer->request;
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body || strcmp(request->method, "PUT") == 0)
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body ? request->body : "");
    /* When a kept connection closes with no answer, libcurl sends the request again unasked. That
     * could create something twice. */
    if (request->body && !request->repeatable) {
        curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 1L);
        curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
    }
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "longpole/" LP_VERSION);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS,
                     (long)((request->timeout_ns ?: rest->timeout_ns) / LP_MS));
    curl_easy_setopt(handle, CURLOPT_PREREQFUNCTION, note_sending);
    curl_easy_setopt(handle, CURLOPT_PREREQDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
}

static struct curl_slist *list_headers(const struct lp_rest_request *request)
{
    struct curl_slist *list = curl_slist_append(NULL, "Accept: application/json");
    list = curl_slist_append(list, "Expect:");
    LP_AUTO(lp_freep)
    char *type = lp_format("Content-Type: %s", request->content_type ?: "application/json");
    list = curl_slist_append(list, request->body ? type : "Content-Type:");
    for (size_t i = 0; request->headers && request->headers[i]; i++)
        list = curl_slist_append(list, request->headers[i]);
    return list;
}

static int classify(CURL *handle, CURLcode code)
{
    switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
        return -ECANCELED;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_WRITE_ERROR:
        return -EPROTO;
    default: {
        long sent_bytes = 0;
        curl_easy_getinfo(handle, CURLINFO_REQUEST_SIZE, &sent_bytes);
        return sent_bytes > 0 ? -ECONNRESET : -ECONNREFUSED;
    }
    }
}

static void read_status(CURL *handle, struct lp_rest_reply *reply)
{
    long status = 0;
    curl_off_t after_s = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &after_s);
    reply->status = (int)status;
    reply->retry_after_ns = after_s > 0 ? (uint64_t)LP_MIN(after_s, 86400) * LP_S : 0;
}

/* As curl_easy_perform(), which would notice a stop only within a second. */
static CURLcode perform_stream(struct transfer *transfer)
{
    CURLM *multi = curl_multi_init();
    if (!multi || curl_multi_add_handle(multi, transfer->handle) != CURLM_OK)
        abort();
    struct curl_waitfd stop = {transfer->request->stream->stop_fd, CURL_WAIT_POLLIN, 0};
    int count = 0;
    while (!stop.revents && curl_multi_perform(multi, &count) == CURLM_OK && count > 0)
        curl_multi_poll(multi, &stop, 1, 1000, NULL);
    const CURLMsg *end = curl_multi_info_read(multi, &count);
    CURLcode code = end ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, transfer->handle);
    curl_multi_cleanup(multi);
    return transfer->stream_ended ? CURLE_OK : code;
}

/* The URL may be a server's suggestion, and libcurl speaks many protocols. */
static int check_url(const char *url, struct lp_error *err)
{
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return lp_error_set(err, -EPROTO, "the URL does not begin with http:// or https://");
    return 0;
}

static const char *reason_for(const struct transfer *transfer, CURLcode code)
{
    return *transfer->reason ? transfer->reason : curl_easy_strerror(code);
}

int lp_rest_send(struct lp_rest *rest, const struct lp_rest_request *request,
                 struct lp_rest_reply *out, struct lp_error *err)
{
    if (check_url(request->url, err) < 0)
        return -EPROTO;
    struct transfer transfer = {.request = request};
    transfer.body = lp_memory_stream(&transfer.reply.body, &transfer.reply.size);
    struct curl_slist *headers = list_headers(request);
    CURL *handle = transfer.handle = borrow_handle(rest);
    set_connection(rest, handle, &transfer);
    set_request(rest, handle, &transfer);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);

    CURLcode code = request->stream ? perform_stream(&transfer) : curl_easy_perform(handle);
    int rc = code == CURLE_OK ? 0 : classify(handle, code);
    read_status(handle, &transfer.reply);
    return_handle(rest, handle);
    curl_slist_free_all(headers);
    fclose(transfer.body);
    if (rc < 0) {
        lp_rest_reply_done(&transfer.reply);
        return lp_error_set(err, rc, "%s", reason_for(&transfer, code));
    }
    *out = transfer.reply;
    return 0;
}

int lp_rest_connect(struct lp_rest *rest, const struct lp_rest_request *request, void **out_handle,
                    struct lp_error *err)
{
    if (check_url(request->url, err) < 0)
        return -EPROTO;
    struct transfer transfer = {.request = request};
    CURL *handle = curl_easy_init();
    if (!handle)
        abort();
    set_connection(rest, handle, &transfer);
    curl_easy_setopt(handle, CURLOPT_HTTPPROXYTUNNEL, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L);
    CURLcode code = curl_easy_perform(handle);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 1L);
    if (code != CURLE_OK) {
        int rc = classify(handle, code);
        curl_easy_cleanup(handle);
        return lp_error_set(err, rc, "%s", reason_for(&transfer, code));
    }
    *out_handle = handle;
    return 0;
}

char *lp_rest_escape(const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    if (!escaped)
        abort();
    char *copy = lp_strdup(escaped);
    curl_free(escaped);
    return copy;
}
