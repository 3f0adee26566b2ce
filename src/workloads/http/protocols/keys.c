#include "workloads/http/keys.h"

const char *const lp_http_version_names[] = {"http1", "h2", "auto", NULL};
const char *const lp_tls_version_names[] = {"any", "1.2", "1.3", NULL};

static int check_connect_to(const struct lp_node *list, struct lp_error *err)
{
    size_t count = lp_http_item_count(list);
    if (list && (list->kind == LP_NODE_MAP || count == 0))
        return lp_node_invalid(list, err, "connect_to: expected a list of HOST[:PORT], or all");
    for (size_t i = 0; i < count; i++) {
        const struct lp_node *item = lp_http_item(list, i);
        LP_AUTO(lp_freep) char *host = NULL;
        int32_t port = -1;
        if (!item->text || (count > 1 && strcmp(item->text, "all") == 0))
            return lp_node_invalid(item, err, "connect_to: expected HOST[:PORT]; all stands alone");
        if (lp_url_split_authority(item->text, &host, &port, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: connect_to: expected HOST[:PORT]",
                                 item->location);
    }
    return 0;
}

int lp_protocol_keys_check(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_protocol_keys *keys = &lp_http_keys(job)->protocol;
    bool is_http1 = job->type == LP_JOB_HTTP && keys->version == LP_HTTP_1;
    if (keys->key_file && !keys->cert_file)
        return lp_node_invalid(lp_job_location(job, "key_file"), err,
                               "key_file: give its certificate too, as cert_file");
    if (keys->streams > 1 && is_http1)
        return lp_node_invalid(lp_job_location(job, "streams"), err,
                               "streams: HTTP/1.1 has one at a time; set protocol to h2");
    if (keys->streams > 1 && !lp_http_keeps_alive(job))
        return lp_node_invalid(lp_job_location(job, "streams"), err,
                               "streams: without keep_alive, each request has its own connection");
    if (lp_http_keys(job)->script && !is_http1)
        return lp_node_invalid(lp_job_location(job, "protocol"), err,
                               "protocol: a script writes HTTP/1.1 requests");
    return check_connect_to(keys->connect_to, err);
}
