#include "load/http/target.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/base64.h"
#include "base/cpus.h"
#include "model/job_http.h"
#include "net/url.h"

/* For the result, the rings and the like, beside a few for each shard. */
enum {
    SPARE_DESCRIPTORS = 32,
    DESCRIPTORS_A_SHARD = 8
};

struct lp_http_host {
    char *name;
    uint16_t port;
    struct lp_address address;
};

static int find_host(struct lp_http_site *site, const struct lp_url *url, struct lp_address *out,
                     struct lp_error *err)
{
    for (size_t i = 0; i < site->host_count; i++) {
        if (site->hosts[i].port == url->port && strcmp(site->hosts[i].name, url->host) == 0) {
            *out = site->hosts[i].address;
            return 0;
        }
    }
    int rc = lp_address_resolve(url->host, url->port, true, out, err);
    if (rc == 0)
        *LP_APPEND(site->hosts, site->host_count) =
            (struct lp_http_host){lp_strdup(url->host), url->port, *out};
    return rc;
}

static int check_descriptors(const struct lp_plan *plan, const struct lp_job *job,
                             struct lp_error *err)
{
    uint64_t needed = SPARE_DESCRIPTORS + (uint64_t)DESCRIPTORS_A_SHARD * plan->shards;
    uint64_t wanted = needed;
    for (const struct lp_job *other = plan->jobs; other < plan->jobs + plan->job_count; other++) {
        uint64_t ends = !lp_job_is(other, LP_TYPE(HTTP)) ? 0 : other->url ? 1 : 2;
        needed += ends * other->first_slots;
        wanted += ends * other->slots;
    }
    uint64_t limit = lp_descriptors_raise(wanted);
    if (limit < needed)
        return lp_node_invalid(lp_job_place(job, "parallelism"), err,
                               "parallelism: the connections need %" PRIu64 " open files and the "
                               "limit is %" PRIu64 "; raise it with: ulimit -n %" PRIu64,
                               needed, limit, needed);
    return 0;
}

int lp_http_survey(void *site, const struct lp_plan *plan, const struct lp_job *job,
                   struct lp_error *err)
{
    ((struct lp_http_site *)site)->has_own_target |= !job->url;
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    struct lp_address address;
    if (job->url && (lp_url_parse(job->url, &url, err) < 0 ||
                     lp_address_resolve(url.host, url.port, false, &address, err) < 0))
        return lp_error_wrap(err, -EINVAL, "%s: url", lp_job_place(job, "url")->place);
    return check_descriptors(plan, job, err);
}

void lp_http_describe(const void *site, FILE *out)
{
    if (((const struct lp_http_site *)site)->has_own_target)
        fputs("an HTTP target on 127.0.0.1, inside this process\n", out);
}

void lp_http_release(void *site)
{
    struct lp_http_site *http = site;
    for (size_t i = 0; i < http->host_count; i++)
        free(http->hosts[i].name);
    free(http->hosts);
}

static bool has_header(const struct lp_job *job, const char *name_and_colon)
{
    for (size_t i = 0; i < lp_job_header_count(job); i++) {
        LP_AUTO(lp_freep) char *line = lp_job_header(job, i);
        if (strncasecmp(line, name_and_colon, strlen(name_and_colon)) == 0)
            return true;
    }
    return false;
}

static void write_request(struct lp_http_target *target, const struct lp_job *job,
                          const struct lp_url *url)
{
    FILE *out = lp_memory_stream(&target->request, &target->request_size);
    fprintf(out, "GET %s HTTP/1.1\r\n", url->target);
    if (!has_header(job, "Host:"))
        fprintf(out, "Host: %s\r\n", url->authority);
    if (url->userinfo && !has_header(job, "Authorization:")) {
        LP_AUTO(lp_freep)
        char *encoded = lp_base64_encode((const uint8_t *)url->userinfo, strlen(url->userinfo));
        fprintf(out, "Authorization: Basic %s\r\n", encoded);
    }
    for (size_t i = 0; i < lp_job_header_count(job); i++) {
        LP_AUTO(lp_freep) char *line = lp_job_header(job, i);
        fprintf(out, "%s\r\n", line);
    }
    fputs("\r\n", out);
    fclose(out);
}

/* Gives the new target's URL. It gets up to half of the CPUs; the rest are for the load. */
static int start_own_target(struct lp_http_target *target, const struct lp_plan *plan,
                            const struct lp_job *job, char **url, struct lp_error *err)
{
    uint32_t spare_cpus = lp_cpus_usable() / 2;
    struct lp_server_config config = {
        .body_bytes = job->body_bytes,
        .shards = LP_MAX(LP_MIN(job->shard_count, spare_cpus), 1),
        .backend = plan->backend,
    };
    int rc = lp_address_parse("127.0.0.1:0", &config.address, err);
    if (rc == 0)
        rc = lp_server_start(&config, &target->own, err);
    if (rc < 0)
        return lp_error_wrap(err, rc, "start its target");
    target->address = *lp_server_address(target->own);
    LP_AUTO(lp_freep) char *authority = lp_address_format(&target->address);
    *url = lp_format("http://%s/", authority);
    return 0;
}

int lp_http_begin(void *site, const struct lp_plan *plan, const struct lp_job *job, void **shared,
                  struct lp_warnings *warnings, struct lp_error *err)
{
    (void)warnings;
    struct lp_http_target *target = lp_alloc(sizeof *target);
    LP_AUTO(lp_freep) char *text = lp_strdup(job->url);
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    int rc = text ? 0 : start_own_target(target, plan, job, &text, err);
    if (rc == 0)
        rc = lp_url_parse(text, &url, err);
    if (rc == 0 && job->url)
        rc = find_host(site, &url, &target->address, err);
    if (rc < 0) {
        lp_http_end(target);
        return rc;
    }
    write_request(target, job, &url);
    *shared = target;
    return 0;
}

void lp_http_end(void *shared)
{
    struct lp_http_target *target = shared;
    lp_server_stop(target->own);
    free(target->request);
    free(target);
}
