#include "model/job_http.h"

#include <string.h>

#include "net/url.h"

size_t lp_job_header_count(const struct lp_job *job)
{
    if (!job->headers)
        return 0;
    return job->headers->kind == LP_NODE_SCALAR ? 1 : job->headers->count;
}

static const struct lp_node *header_node(const struct lp_job *job, size_t index)
{
    return job->headers->kind == LP_NODE_SCALAR ? job->headers : job->headers->items[index];
}

char *lp_job_header(const struct lp_job *job, size_t index)
{
    const struct lp_node *node = header_node(job, index);
    return job->headers->kind == LP_NODE_MAP ? lp_format("%s: %s", node->key, node->text)
                                             : lp_strdup(node->text);
}

/* The value is never repeated in a message: it may be a secret. */
static int check_header(const struct lp_job *job, size_t index, struct lp_error *err)
{
    static const char token[] = "!#$%&'*+-.^_`|~0123456789abcdefghijklmnopqrstuvwxyz"
                                "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const struct lp_node *node = header_node(job, index);
    if (!node->text)
        return lp_node_invalid(node, err, "headers: expected \"Name: value\", in quotes, not %s",
                               lp_node_describe(node));
    LP_AUTO(lp_freep) char *line = lp_job_header(job, index);
    size_t name_size = strspn(line, token);
    if (name_size == 0 || line[name_size] != ':')
        return lp_node_invalid(node, err, "headers: expected \"Name: value\"");
    if (strpbrk(line, "\r\n"))
        return lp_node_invalid(node, err, "headers: %.*s holds a line break", (int)name_size, line);
    return 0;
}

int lp_job_http_check(const struct lp_job *job, struct lp_error *err)
{
    if (job->url && lp_job_given(job, "body_size"))
        return lp_node_invalid(lp_job_place(job, "body_size"), err,
                               "body_size sets the reply of longpole's own target, but this job "
                               "has a url");
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    int rc = job->url ? lp_url_parse(job->url, &url, err) : 0;
    if (rc < 0)
        return lp_error_wrap(err, rc, "%s: url", lp_job_place(job, "url")->place);
    for (size_t i = 0; rc == 0 && i < lp_job_header_count(job); i++)
        rc = check_header(job, i, err);
    return rc;
}
