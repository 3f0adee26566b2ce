#include "workloads/http/target.h"

#include <stdlib.h>
#include <string.h>

#include "base/cpus.h"
#include "workloads/http/protocols/protobuf.h"
#include "workloads/http/protocols/protocol.h"
#include "workloads/http/requests/entries.h"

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
    return lp_url_parse(text, &url->parts, err);
}

static int add_origin(struct lp_http_target *target, struct lp_http_resources *resources,
                      const struct lp_job *job, const struct lp_url *url, struct lp_error *err)
{
    struct lp_http_origin *origin = LP_APPEND(target->origins, target->origin_count);
    *origin = (struct lp_http_origin){.url = url, .first_address = target->address_count};
    int rc = 0;
    if (target->own) { /* This process's own socket, which no fence is needed against. */
        origin->addresses = lp_server_address(target->own);
        origin->address_count = 1;
    } else {
        rc = lp_http_resources_addresses(resources, job, url, family_of(target), &origin->addresses,
                                         &origin->address_count, err);
    }
    target->address_count += origin->address_count;
    return rc == 0 && url->tls ? lp_http_resources_tls(resources, job, &target->tls, err) : rc;
}

static int add_origins(struct lp_http_target *target, struct lp_http_resources *resources,
                       const struct lp_job *job, struct lp_error *err)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < target->urls.count; i++)
        rc = add_origin(target, resources, job, &target->urls.items[i].parts, err);
    target->given_origin_count = target->origin_count;
    uint32_t spare_count = lp_http_spare_origins(job);
    for (uint32_t i = 0; i < spare_count; i++)
        LP_APPEND(target->origins, target->origin_count)->first_address = target->address_count++;
    return rc == 0 && spare_count ? lp_http_resources_tls(resources, job, &target->tls, err) : rc;
}

const struct lp_http_source *lp_http_source_of(const struct lp_job *job)
{
    const struct lp_http_source *const *source = lp_http_request_sources;
    while (!(*source)->applies(job))
        source++;
    return *source;
}

int lp_http_begin(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                  void **shared, struct lp_warnings *warnings, struct lp_error *err)
{
    struct lp_http_target *target = lp_alloc(sizeof *target);
    pthread_mutex_init(&target->spare_lock, NULL);
    target->resources = resources;
    target->sources = lp_http_sources(job, &target->source_count);
    target->keep_alive = lp_http_keeps_alive(job);
    target->reports_addresses = lp_http_keys(job)->protocol.connect_to != NULL;
    target->source = lp_http_source_of(job);
    target->warnings = warnings;
    struct lp_http_inputs *inputs = &((struct lp_http_resources *)resources)->inputs;
    int rc = lp_http_has_own_target(job) ? start_own_target(target, plan, job, err)
                                         : lp_http_origins(job, inputs, &target->urls, err);
    if (rc == 0)
        rc = add_origins(target, resources, job, err);
    if (rc == 0)
        rc = lp_protocol_choose(target, inputs, plan, job, err);
    if (rc == 0 && target->source->begin)
        rc = target->source->begin(resources, plan, job, target, &target->source_shared, err);
    if (rc < 0)
        lp_http_end(target);
    else
        *shared = target;
    return rc;
}

void lp_http_end(void *shared)
{
    struct lp_http_target *target = shared;
    if (target->source_shared)
        target->source->end(target->source_shared);
    lp_server_stop(target->own);
    for (uint32_t i = 0; i < target->origin_count; i++)
        lp_url_done(&target->origins[i].own_url);
    if (target->schema)
        lp_protobuf_done(target->schema);
    free(target->schema);
    free(target->origins);
    free(target->sources);
    lp_http_urls_done(&target->urls);
    pthread_mutex_destroy(&target->spare_lock);
    free(target);
}

/* A refusal takes the spare too, so that no name is looked up twice. */
static void fill_spare(struct lp_http_target *target, struct lp_http_origin *origin,
                       const struct lp_url *url)
{
    origin->own_url = (struct lp_url){.tls = url->tls,
                                      .authority = lp_strdup(url->authority),
                                      .host = lp_strdup(url->host),
                                      .port = url->port};
    origin->addresses = &origin->own_address;
    origin->address_count = 1;
    struct lp_error err;
    if (lp_http_resources_resolve(target->resources, url->host, url->port, family_of(target), false,
                                  &origin->own_address, &err) < 0)
        origin->refusal = -EPERM;
    __atomic_store_n(&origin->url, &origin->own_url, __ATOMIC_RELEASE);
}

int lp_http_target_find_origin(struct lp_http_target *target, const struct lp_url *url,
                               uint32_t *index)
{
    for (uint32_t i = 0; i < target->origin_count; i++) {
        struct lp_http_origin *origin = &target->origins[i];
        if (!__atomic_load_n(&origin->url, __ATOMIC_ACQUIRE)) {
            pthread_mutex_lock(&target->spare_lock);
            if (!origin->url)
                fill_spare(target, origin, url);
            pthread_mutex_unlock(&target->spare_lock);
        }
        if (lp_url_same_origin(origin->url, url)) {
            *index = i;
            return origin->refusal;
        }
    }
    return -ENOSPC;
}
