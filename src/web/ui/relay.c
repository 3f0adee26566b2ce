#include "web/ui/relay.h"

#include <curl/curl.h>

#include "base/buffer.h"
#include "base/interrupt.h"
#include "web/ui/processes.h"

#define TIMEOUT_MS 10000L
#define LONG_POLL_PATH "/api/v1/run/end"

int lp_ui_relay_init(struct lp_error *err)
{
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK
               ? 0
               : lp_error_set(err, -EIO, "libcurl did not start");
}

static size_t collect(const char *data, size_t size, size_t count, void *body)
{
    lp_buffer_add(body, (struct lp_slice){data, size * count});
    return size * count;
}

static int is_ending(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)context, (void)a, (void)b, (void)c, (void)d;
    return lp_interrupt_signal();
}

static void add_query(struct lp_buffer *url, const struct lp_web_request *request, CURL *curl)
{
    static const char *const names[] = {"job", "from_s"};
    for (size_t i = 0; i < LP_COUNT(names); i++) {
        const char *value = lp_web_request_query(request, names[i]);
        char *escaped = value ? curl_easy_escape(curl, value, 0) : NULL;
        LP_AUTO(lp_freep) char *part = escaped ? lp_format("&%s=%s", names[i], escaped) : NULL;
        lp_buffer_add_text(url, part ?: "");
        curl_free(escaped);
    }
    lp_buffer_add_byte(url, '\0');
}

void lp_ui_relay(struct lp_web_request *request, const json_t *process, const char *path,
                 enum lp_web_type type)
{
    unsigned port = 0;
    LP_AUTO(lp_freep) char *token = NULL;
    CURL *curl = lp_ui_process_live_page(process, &port, &token) ? curl_easy_init() : NULL;
    if (!curl) {
        lp_web_reply_error(request, 410, "this process serves no live page now");
        return;
    }
    LP_AUTO(lp_freep) char *start = lp_format("http://127.0.0.1:%u%s?token=%s", port, path, token);
    LP_AUTO(lp_buffer_done) struct lp_buffer url = {0};
    LP_AUTO(lp_buffer_done) struct lp_buffer body = {0};
    lp_buffer_add_text(&url, start);
    add_query(&url, request, curl);
    curl_easy_setopt(curl, CURLOPT_URL, url.data);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, collect);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_ending);
    CURLcode code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_cleanup(curl);
    if (code == CURLE_OK)
        lp_web_reply(request, (unsigned)status, status == 200 ? type : LP_WEB_JSON,
                     lp_buffer_slice(&body));
    else if (code == CURLE_OPERATION_TIMEDOUT && strcmp(path, LONG_POLL_PATH) == 0)
        lp_web_reply_json(request, 202, json_object());
    else
        lp_web_reply_error(request, 502, "the run did not answer: %s", curl_easy_strerror(code));
}
