#include "workloads/http/resources.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "net/descriptors.h"
#include "workloads/http/entries.h"
#include "workloads/http/replay.h"
#include "workloads/http/target.h"

enum {
    /* For the result, the rings and the like, beside a few for each shard. */
    SPARE_DESCRIPTORS = 32,
    DESCRIPTORS_A_SHARD = 8
};

struct lp_http_host {
    char *name;
    uint16_t port;
    sa_family_t family;
    struct lp_address *addresses;
    uint32_t address_count;
};

struct lp_http_trust {
    char *ca_file; /* Empty for the system's. */
    bool insecure;
    struct lp_tls_context *context;
};

void lp_http_init(void *resources, const struct lp_permissions *permissions)
{
    struct lp_http_resources *http = resources;
    http->permissions = http->inputs.permissions = permissions;
}

int lp_http_resources_resolve(const struct lp_http_resources *resources, const char *host,
                              uint16_t port, sa_family_t family, bool probe, struct lp_address *out,
                              struct lp_error *err)
{
    const struct lp_agent_restrictions *restrictions = resources->permissions->restrictions;
    return lp_address_resolve_within(restrictions ? restrictions->allowed : NULL, host, port,
                                     family, probe, out, err);
}

static const struct lp_attachment *find_attachment(const struct lp_agent_restrictions *restrictions,
                                                   const char *path, struct lp_error *err)
{
    for (size_t i = 0; i < restrictions->file_count; i++)
        if (strcmp(restrictions->files[i].path, path) == 0)
            return &restrictions->files[i];
    lp_error_write(err, 0, "%s did not come with the plan, and an agent reads no file of its own",
                   path);
    return NULL;
}

static int new_tls_context(const struct lp_agent_restrictions *restrictions,
                           const struct lp_job *job, struct lp_tls_context **out,
                           struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    if (!restrictions || !keys->ca_file)
        return lp_tls_context_new(keys->ca_file, keys->insecure, out, err);
    const struct lp_attachment *file = find_attachment(restrictions, keys->ca_file, err);
    if (!file)
        return -EINVAL;
    LP_AUTO(lp_closep) int fd = memfd_create("ca_file", MFD_CLOEXEC);
    if (fd < 0 || write(fd, file->data, file->size) != (ssize_t)file->size)
        return lp_error_errno(err, errno, "hold %s in memory", file->path);
    LP_AUTO(lp_freep) char *path = lp_format("/proc/self/fd/%d", fd);
    return lp_tls_context_new(path, keys->insecure, out, err);
}

int lp_http_resources_addresses(struct lp_http_resources *resources, const struct lp_job *job,
                                const struct lp_url *url, sa_family_t family,
                                const struct lp_address **out, uint32_t *count,
                                struct lp_error *err)
{
    (void)job;
    size_t i = 0;
    for (; i < resources->host_count; i++) {
        const struct lp_http_host *host = &resources->hosts[i];
        if (host->port == url->port && host->family == family && strcmp(host->name, url->host) == 0)
            break;
    }
    if (i == resources->host_count) {
        LP_AUTO(lp_freep) struct lp_address *address = lp_alloc(sizeof *address);
        int rc =
            lp_http_resources_resolve(resources, url->host, url->port, family, true, address, err);
        if (rc < 0)
            return rc;
        *LP_APPEND(resources->hosts, resources->host_count) =
            (struct lp_http_host){lp_strdup(url->host), url->port, family, LP_TAKE(address), 1};
    }
    *out = resources->hosts[i].addresses;
    *count = resources->hosts[i].address_count;
    return 0;
}

int lp_http_resources_tls(struct lp_http_resources *resources, const struct lp_job *job,
                          const struct lp_tls_context **out, struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    const char *ca_file = keys->ca_file ? keys->ca_file : "";
    size_t i = 0;
    while (i < resources->trust_count && (resources->trusts[i].insecure != keys->insecure ||
                                          strcmp(resources->trusts[i].ca_file, ca_file) != 0))
        i++;
    if (i == resources->trust_count) {
        struct lp_tls_context *context = NULL;
        if (new_tls_context(resources->permissions->restrictions, job, &context, err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: ca_file",
                                 lp_job_location(job, "ca_file")->location);
        *LP_APPEND(resources->trusts, resources->trust_count) =
            (struct lp_http_trust){lp_strdup(ca_file), keys->insecure, context};
    }
    *out = resources->trusts[i].context;
    return 0;
}

/* One for each origin; with the own target, both ends of one connection. */
static uint64_t descriptors_a_slot(struct lp_http_resources *resources, const struct lp_job *job)
{
    LP_AUTO(lp_http_urls_done) struct lp_http_urls urls = {0};
    struct lp_error err; /* The job's own preflight reports it. */
    if (!lp_job_is(job, LP_HTTP_TYPES) || lp_http_origins(job, &resources->inputs, &urls, &err) < 0)
        return 0;
    return urls.count ? urls.count : 2;
}

static int check_descriptors(struct lp_http_resources *resources, const struct lp_plan *plan,
                             const struct lp_job *job, struct lp_error *err)
{
    uint64_t needed = SPARE_DESCRIPTORS + (uint64_t)DESCRIPTORS_A_SHARD * plan->shards;
    uint64_t wanted = needed;
    for (const struct lp_job *other = plan->jobs; other < plan->jobs + plan->job_count; other++) {
        uint64_t each = descriptors_a_slot(resources, other);
        needed += each * other->first_slots;
        wanted += (each ? each + lp_http_spare_origins(other) : 0) * other->slots;
    }
    uint64_t limit = lp_descriptors_raise(wanted);
    if (limit < needed)
        return lp_node_invalid(lp_job_location(job, "parallelism"), err,
                               "parallelism: the connections need %" PRIu64 " open files and the "
                               "limit is %" PRIu64 "; raise it with: ulimit -n %" PRIu64,
                               needed, limit, needed);
    return 0;
}

/* Gives the family that the sources bind the job to. */
static int check_sources(const struct lp_job *job, sa_family_t *family, struct lp_error *err)
{
    size_t count = 0;
    LP_AUTO(lp_freep) struct lp_address *sources = lp_http_sources(job, &count);
    for (size_t i = 0; i < count; i++) {
        LP_AUTO(lp_closep) int fd = lp_address_socket_from(&sources[i]);
        LP_AUTO(lp_freep) char *name = lp_address_format_host(&sources[i]);
        if (fd < 0)
            return lp_node_invalid(
                lp_http_keys(job)->source_addresses, err, "source_addresses: %s: %s", name,
                fd == -EADDRNOTAVAIL ? "not an address of this machine" : strerror(-fd));
    }
    *family = count ? sources->any.sa_family : AF_UNSPEC;
    return 0;
}

static int check_urls(struct lp_http_resources *resources, const struct lp_job *job,
                      sa_family_t family, struct lp_error *err)
{
    LP_AUTO(lp_http_urls_done) struct lp_http_urls urls = {0};
    int rc = lp_http_origins(job, &resources->inputs, &urls, err);
    if (rc < 0)
        return rc;
    resources->has_own_target |= urls.count == 0;
    bool has_tls = lp_http_keys(job)->ca_file != NULL;
    for (size_t i = 0; i < urls.count; i++) {
        const struct lp_url *url = &urls.items[i].parts;
        struct lp_address address;
        if (lp_http_resources_resolve(resources, url->host, url->port, family, false, &address,
                                      err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: url", urls.items[i].node->location);
        has_tls |= url->tls;
    }
    const struct lp_tls_context *context = NULL;
    return has_tls ? lp_http_resources_tls(resources, job, &context, err) : 0;
}

int lp_http_preflight(void *resources, const struct lp_plan *plan, const struct lp_job *job,
                      struct lp_error *err)
{
    sa_family_t family = AF_UNSPEC;
    const struct lp_http_source *source = lp_http_source_of(job);
    int rc = check_sources(job, &family, err);
    if (rc == 0)
        rc = check_urls(resources, job, family, err);
    if (rc == 0 && source->preflight)
        rc = source->preflight(resources, plan, job, err);
    return rc < 0 ? rc : check_descriptors(resources, plan, job, err);
}

void lp_http_describe(const void *resources, FILE *out)
{
    const struct lp_http_resources *http = resources;
    if (http->has_own_target)
        fputs("start an HTTP target on loopback, inside this process\n", out);
    lp_replay_describe(http->replay_files, out);
}

bool lp_http_reads(const void *resources, const char *path)
{
    const struct lp_http_resources *http = resources;
    bool reads =
        lp_http_inputs_read(&http->inputs, path) || lp_replay_reads(http->replay_files, path);
    for (size_t i = 0; i < http->trust_count; i++)
        reads |= *http->trusts[i].ca_file && lp_atomic_file_same(http->trusts[i].ca_file, path);
    return reads;
}

void lp_http_release(void *resources)
{
    struct lp_http_resources *http = resources;
    for (size_t i = 0; i < http->host_count; i++) {
        free(http->hosts[i].name);
        free(http->hosts[i].addresses);
    }
    lp_http_inputs_done(&http->inputs);
    for (size_t i = 0; i < http->trust_count; i++) {
        free(http->trusts[i].ca_file);
        lp_tls_context_free(http->trusts[i].context);
    }
    lp_replay_release(http->replay_files);
    free(http->hosts);
    free(http->trusts);
}
