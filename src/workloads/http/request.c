#include "workloads/http/request.h"

#include <stdlib.h>
#include <string.h>

#include "base/base64.h"
#include "workloads/http/keys.h"

/* A body up to this size is copied behind the head, and goes in the same send. */
enum {
    JOINED_BYTES = 64 * 1024
};

int lp_http_request_check(const struct lp_job *job, struct lp_http_body body, struct lp_error *err)
{
    LP_AUTO(lp_freep) char *given = lp_http_find_header(job, "Content-Length");
    LP_AUTO(lp_freep) char *real = lp_format("%zu", body.size);
    if (given && strcmp(given, real) != 0)
        return lp_node_invalid(lp_http_keys(job)->headers, err,
                               "headers: Content-Length is not the body's, which is %s; leave the "
                               "header out",
                               real);
    return 0;
}

static bool has_header(const struct lp_job *job, const char *name)
{
    LP_AUTO(lp_freep) char *value = lp_http_find_header(job, name);
    return value != NULL;
}

/* The job's own header of the same name takes its place. */
static void offer_header(FILE *out, const struct lp_job *job, const char *name, const char *value)
{
    if (!has_header(job, name))
        fprintf(out, "%s: %s\r\n", name, value);
}

/* RFC 9110, section 8.6: a method that expects a body states its length even when it is 0. */
static bool states_length(const struct lp_job *job, struct lp_http_body body)
{
    const char *method = lp_http_method(job);
    return !has_header(job, "Transfer-Encoding") &&
           (body.data || strcmp(method, "POST") == 0 || strcmp(method, "PUT") == 0 ||
            strcmp(method, "PATCH") == 0);
}

static void write_head(FILE *out, const struct lp_job *job, const struct lp_url *url,
                       struct lp_http_body body)
{
    fprintf(out, "%s %s HTTP/1.1\r\n", lp_http_method(job), url->target);
    offer_header(out, job, "Host", url->authority);
    if (url->userinfo) {
        LP_AUTO(lp_freep)
        char *encoded = lp_base64_encode((const uint8_t *)url->userinfo, strlen(url->userinfo));
        LP_AUTO(lp_freep) char *value = lp_format("Basic %s", encoded);
        offer_header(out, job, "Authorization", value);
    }
    if (!lp_http_keys(job)->keep_alive)
        offer_header(out, job, "Connection", "close");
    if (states_length(job, body)) {
        LP_AUTO(lp_freep) char *length = lp_format("%zu", body.size);
        offer_header(out, job, "Content-Length", length);
    }
    for (size_t i = 0; i < lp_http_header_count(job); i++) {
        LP_AUTO(lp_freep) char *line = lp_http_header_line(job, i);
        fprintf(out, "%s\r\n", line);
    }
    fputs("\r\n", out);
}

struct lp_message lp_http_request(const struct lp_job *job, const struct lp_url *url,
                                  struct lp_http_body body)
{
    struct lp_message message = {0};
    FILE *out = lp_memory_stream(&message.head, &message.head_size);
    write_head(out, job, url, body);
    if (body.size > JOINED_BYTES) {
        message.body = body.data;
        message.body_size = body.size;
    } else if (body.data) {
        fwrite(body.data, 1, body.size, out);
    }
    fclose(out);
    return message;
}
