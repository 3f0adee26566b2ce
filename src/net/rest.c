#include "net/rest.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"

#define REPLY_MAX_BYTES ((size_t)256 << 20)
#define CONNECT_TIMEOUT_NS (15 * LP_S)

struct lp_rest {
    char *ca_file, *cert_file, *key_file;
    bool insecure;
    uint64_t timeout_ns;

    pthread_mutex_t lock;
    CURL **idle; /* Each keeps its connections open. */
    size_t idle_count;
};

struct transfer {
    const struct lp_rest_request *request;
    struct lp_rest_reply reply;
    FILE *body;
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
    rest->insecure = settings->insecure;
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
        transfer->reply.header = lp_strndup(value, strcspn(value, " \t\r\n"));
    }
    return one * size;
}

static void set_trust(const struct lp_rest *rest, CURL *handle)
{
    if (rest->ca_file) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, rest->ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(handle, CURLOPT_SSLCERT, rest->cert_file);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, rest->key_file);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, rest->insecure ? 0L : 1L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, rest->insecure ? 0L : 2L);
}

static void set_request(const struct lp_rest *rest, CURL *handle, struct transfer *transfer)
{
    const struct lp_rest_request *request = transfer->request;
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->body || strcmp(request->method, "PUT") == 0)
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body ? request->body : "");
    /* When a kept connection closes with no answer, libcurl sends the request again unasked. That
     * could create something twice. */
    if (request->body) {
        curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, 1L);
        curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, 1L);
    }
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "longpole/" LP_VERSION);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(rest->timeout_ns / LP_MS));
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_TIMEOUT_NS / LP_MS));
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->reason);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
}

static struct curl_slist *list_headers(const struct lp_rest_request *request)
{
    struct curl_slist *list = curl_slist_append(NULL, "Accept: application/json");
    list = curl_slist_append(list, "Expect:");
    list =
        curl_slist_append(list, request->body ? "Content-Type: application/json" : "Content-Type:");
    for (size_t i = 0; request->headers && request->headers[i]; i++)
        list = curl_slist_append(list, request->headers[i]);
    return list;
}

static int classify(CURL *handle, CURLcode code)
{
    switch (code) {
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

int lp_rest_send(struct lp_rest *rest, const struct lp_rest_request *request,
                 struct lp_rest_reply *out, struct lp_error *err)
{
    /* The URL may be a server's suggestion, and libcurl speaks many protocols. */
    if (strncasecmp(request->url, "http://", 7) != 0 &&
        strncasecmp(request->url, "https://", 8) != 0)
        return lp_error_set(err, -EPROTO, "the URL does not begin with http:// or https://");

    struct transfer transfer = {.request = request};
    transfer.body = lp_memory_stream(&transfer.reply.body, &transfer.reply.size);
    struct curl_slist *headers = list_headers(request);
    CURL *handle = borrow_handle(rest);
    set_trust(rest, handle);
    set_request(rest, handle, &transfer);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);

    CURLcode code = curl_easy_perform(handle);
    int rc = code == CURLE_OK ? 0 : classify(handle, code);
    read_status(handle, &transfer.reply);
    return_handle(rest, handle);
    curl_slist_free_all(headers);
    fclose(transfer.body);
    if (rc < 0) {
        lp_rest_reply_done(&transfer.reply);
        return lp_error_set(err, rc, "%s",
                            *transfer.reason ? transfer.reason : curl_easy_strerror(code));
    }
    *out = transfer.reply;
    return 0;
}
