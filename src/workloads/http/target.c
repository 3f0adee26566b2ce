#include "workloads/http/target.h"

#include <stdlib.h>
#include <string.h>

#include "base/cpus.h"
#include "workloads/http/keys.h"

static sa_family_t family_of(const struct lp_http_target *target)
{
    return target->sources ? target->sources->any.sa_family : AF_UNSPEC;
}

/* It gets up to half of the CPUs; the rest are for the load. */
static int start_own_target(struct lp_http_target *target, const struct lp_plan *plan,
                            const struct lp_job *job, struct lp_error *err)
{
    uint32_t spare_cpus = lp_cpus_usable() / 2;
    struct lp_server_config config = {
        .body_bytes = lp_http_keys(job)->body_bytes,
        .shards = LP_MAX(LP_MIN(job->shard_count, spare_cpus), 1),
        .backend = plan->backend,
    };
    int rc = lp_address_parse(family_of(target) == AF_INET6 ? "[::1]:0" : "127.0.0.1:0",
                              &config.address, err);
    if (rc == 0)
        rc = lp_server_start(&config, &target->own, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "start its target");
    LP_AUTO(lp_freep) char *authority = lp_address_format(lp_server_address(target->own));
    LP_AUTO(lp_freep) char *text = lp_format("http://%s/", authority);
    struct lp_http_url *url = LP_APPEND(target->urls.items, target->urls.count);
    url->weight = 1;
    return lp_url_parse(text, &url->parts, err);
}

static int find_origin(struct lp_http_target *target, struct lp_http_resources *resources,
                       const struct lp_job *job, const struct lp_url *url, uint32_t *index,
                       struct lp_error *err)
{
    for (*index = 0; *index < target->origin_count; ++*index)
        if (lp_url_same_origin(target->origins[*index].url, url))
            return 0;
    struct lp_http_origin *origin = LP_APPEND(target->origins, target->origin_count);
    origin->url = url;
    if (target->own) { /* This process's own socket, which no fence is needed against. */
        origin->address = *lp_server_address(target->own);
        return 0;
    }
    int rc = lp_http_resources_address(resources, url, family_of(target), &origin->address, err);
    return rc == 0 && url->tls ? lp_http_resources_tls(resources, job, &origin->tls, err) : rc;
}

static int add_choices(struct lp_http_target *target, struct lp_http_resources *resources,
                       const struct lp_job *job, struct lp_error *err)
{
    target->choices = lp_alloc_array(target->urls.count, sizeof *target->choices);
    struct lp_http_body body = {0};
    int rc = lp_http_resources_body(resources, job, &body, err);
    uint64_t weight = 0;
    for (size_t i = 0; rc == 0 && i < target->urls.count; i++) {
        const struct lp_http_url *url = &target->urls.items[i];
        struct lp_http_choice *choice = &target->choices[i];
        choice->request = lp_http_request(job, &url->parts, body);
        choice->weight_so_far = weight += url->weight;
        rc = find_origin(target, resources, job, &url->parts, &choice->origin, err);
    }
    return rc;
}

int lp_http_begin(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                  void **shared, struct lp_warnings *warnings, struct lp_error *err)
{
    struct lp_http_target *target = lp_alloc(sizeof *target);
    target->urls = lp_http_urls(job);
    target->sources = lp_http_sources(job, &target->source_count);
    target->is_head = strcmp(lp_http_method(job), "HEAD") == 0;
    target->only_reads = target->is_head || strcmp(lp_http_method(job), "GET") == 0;
    target->keep_alive = lp_http_keeps_alive(job);
    target->warnings = warnings;
    int rc = target->urls.count ? 0 : start_own_target(target, plan, job, err);
    if (rc == 0)
        rc = add_choices(target, resources, job, err);
    if (rc < 0)
        lp_http_end(target);
    else
        *shared = target;
    return rc;
}

void lp_http_end(void *shared)
{
    struct lp_http_target *target = shared;
    lp_server_stop(target->own);
    for (size_t i = 0; target->choices && i < target->urls.count; i++)
        free(target->choices[i].request.head);
    free(target->choices);
    free(target->origins);
    free(target->sources);
    lp_http_urls_done(&target->urls);
    free(target);
}

/* Steps of the golden ratio round a circle cover it more evenly than chance does, so the mix is
 * right to within a few requests over any part of the run. */
const struct lp_http_choice *lp_http_choose(const struct lp_http_target *target, uint64_t *turn)
{
    size_t low = 0;
    size_t high = target->urls.count - 1;
    *turn += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t point =
        (uint64_t)(((unsigned __int128)*turn * target->choices[high].weight_so_far) >> 64);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (point < target->choices[middle].weight_so_far)
            high = middle;
        else
            low = middle + 1;
    }
    return &target->choices[low];
}
