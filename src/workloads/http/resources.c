#include "workloads/http/resources.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "net/descriptors.h"
#include "workloads/http/protocols/protocol.h"
#include "workloads/http/replay/replay.h"
#include "workloads/http/requests/entries.h"

enum {
    /* For the result, the rings and the like, beside a few for each shard. */
    SPARE_DESCRIPTORS = 32,
    DESCRIPTORS_A_SHARD = 8
};

/* Each of these two is found by a text that spells out all that it was made from. */
struct lp_http_host {
    char *key;
    struct lp_address *addresses;
    uint32_t address_count;
};

struct lp_http_trust {
    char *key;
    char *ca_file; /* Empty for the system's. */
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

static bool connects_to_all(const struct lp_job *job)
{
    const struct lp_node *list = lp_http_keys(job)->protocol.connect_to;
    return list && strcmp(lp_http_item(list, 0)->text, "all") == 0;
}

static void add_address(struct lp_http_host *host, const struct lp_address *address)
{
    for (uint32_t i = 0; i < host->address_count; i++)
        if (memcmp(&host->addresses[i].any, &address->any, address->size) == 0)
            return;
    *LP_APPEND(host->addresses, host->address_count) = *address;
}

static int find_all_addresses(const struct lp_http_resources *resources, const struct lp_url *url,
                              sa_family_t family, struct lp_http_host *host, struct lp_error *err)
{
    size_t count = 0;
    LP_AUTO(lp_freep) struct lp_address *all = lp_address_resolve_all(url->host, &count);
    for (size_t i = 0; i < count; i++) {
        if (family != AF_UNSPEC && family != all[i].any.sa_family)
            continue;
        LP_AUTO(lp_freep) char *name = lp_address_format_host(&all[i]);
        int rc = lp_http_resources_resolve(resources, name, url->port, family, false, &all[i], err);
        if (rc < 0)
            return rc;
        add_address(host, &all[i]);
    }
    return host->address_count ? 0 : lp_error_invalid(err, "%s has no address", url->host);
}

static int find_addresses(const struct lp_http_resources *resources, const struct lp_job *job,
                          const struct lp_url *url, sa_family_t family, bool probe,
                          struct lp_http_host *host, struct lp_error *err)
{
    if (connects_to_all(job))
        return find_all_addresses(resources, url, family, host, err);
    const struct lp_node *list = lp_http_keys(job)->protocol.connect_to;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < LP_MAX(lp_http_item_count(list), 1); i++) {
        LP_AUTO(lp_freep) char *name = NULL;
        int32_t port = url->port;
        struct lp_address address;
        if (list)
            rc = lp_url_split_authority(lp_http_item(list, i)->text, &name, &port, err);
        if (rc == 0)
            rc = lp_http_resources_resolve(resources, list ? name : url->host, (uint16_t)port,
                                           family, probe, &address, err);
        if (rc == 0)
            add_address(host, &address);
    }
    return rc;
}

int lp_http_resources_addresses(struct lp_http_resources *resources, const struct lp_job *job,
                                const struct lp_url *url, sa_family_t family,
                                const struct lp_address **out, uint32_t *count,
                                struct lp_error *err)
{
    LP_AUTO(lp_freep)
    char *key = lp_format("%s %u %u %s", url->host, url->port, family,
                          lp_http_keys(job)->protocol.connect_to ? job->name : "");
    size_t i = 0;
    while (i < resources->host_count && strcmp(resources->hosts[i].key, key) != 0)
        i++;
    if (i == resources->host_count) {
        struct lp_http_host host = {0};
        int rc = find_addresses(resources, job, url, family, true, &host, err);
        if (rc < 0) {
            free(host.addresses);
            return rc;
        }
        host.key = LP_TAKE(key);
        *LP_APPEND(resources->hosts, resources->host_count) = host;
    }
    *out = resources->hosts[i].addresses;
    *count = resources->hosts[i].address_count;
    return 0;
}

static int set_up_tls(struct lp_http_resources *resources, const struct lp_job *job,
                      struct lp_tls_context **context, struct lp_error *err)
{
    const struct lp_protocol_keys *keys = &lp_http_keys(job)->protocol;
    const char *key = "ca_file";
    int rc = new_tls_context(resources->permissions->restrictions, job, context, err);
    struct lp_slice pem;
    if (rc == 0 && keys->cert_file) {
        key = "cert_file";
        rc = lp_http_input(&resources->inputs, keys->cert_file, &pem, err);
        rc = rc < 0 ? rc : lp_tls_context_set_certificate(*context, pem, err);
    }
    if (rc == 0 && keys->key_file) {
        key = "key_file";
        rc = lp_http_input(&resources->inputs, keys->key_file, &pem, err);
    }
    if (rc == 0 && keys->cert_file)
        rc = lp_tls_context_set_key(*context, pem, err);
    if (rc == 0) {
        key = "tls_ciphers";
        rc = lp_tls_context_restrict(*context, keys->tls_version, keys->tls_ciphers, err);
    }
    if (rc == 0 && keys->tls_resume)
        lp_tls_context_resume_sessions(*context);
    return rc < 0 ? lp_error_wrap(err, -EINVAL, "%s: %s", lp_job_location(job, key)->location, key)
                  : 0;
}

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

int lp_http_resources_tls(struct lp_http_resources *resources, const struct lp_job *job,
                          const struct lp_tls_context **out, struct lp_error *err)
{
    const struct lp_http_keys *keys = lp_http_keys(job);
    const struct lp_protocol_keys *own = &keys->protocol;
    LP_AUTO(lp_freep)
    char *key =
        lp_format("%s\n%s\n%s\n%s\n%d %d %d", or_empty(keys->ca_file), or_empty(own->cert_file),
                  or_empty(own->key_file), or_empty(own->tls_ciphers), keys->insecure,
                  (int)own->tls_version, own->tls_resume);
    size_t i = 0;
    while (i < resources->trust_count && strcmp(resources->trusts[i].key, key) != 0)
        i++;
    if (i == resources->trust_count) {
        struct lp_tls_context *context = NULL;
        int rc = set_up_tls(resources, job, &context, err);
        if (rc < 0) {
            lp_tls_context_free(context);
            return rc;
        }
        *LP_APPEND(resources->trusts, resources->trust_count) =
            (struct lp_http_trust){LP_TAKE(key), lp_strdup(or_empty(keys->ca_file)), context};
    }
    *out = resources->trusts[i].context;
    return 0;
}

static uint64_t connections_of(const struct lp_job *job, uint32_t slots)
{
    uint64_t streams = lp_job_is(job, LP_HTTP_TYPES) ? lp_protocol_streams(job) : 1;
    uint64_t count = 0;
    for (uint32_t i = 0; i < job->shard_count; i++)
        count += (lp_job_shard_part(job, slots, i) + streams - 1) / streams;
    return count;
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
        needed += each * connections_of(other, other->first_slots);
        wanted +=
            (each ? each + lp_http_spare_origins(other) : 0) * connections_of(other, other->slots);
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

static int check_addresses(const struct lp_http_resources *resources, const struct lp_job *job,
                           const struct lp_http_url *url, sa_family_t family, struct lp_error *err)
{
    const struct lp_node *list = lp_http_keys(job)->protocol.connect_to;
    struct lp_http_host host = {0};
    int rc = find_addresses(resources, job, &url->parts, family, false, &host, err);
    free(host.addresses);
    uint64_t connections = connections_of(job, job->first_slots);
    if (rc == 0 && host.address_count > LP_MAX(connections, 1))
        rc = lp_error_invalid(err,
                              "%u addresses need as many connections, and the job has %" PRIu64
                              "; raise parallelism",
                              host.address_count, connections);
    if (rc < 0)
        return lp_error_wrap(err, -EINVAL, "%s: %s", (list ? list : url->node)->location,
                             list ? "connect_to" : "url");
    return 0;
}

/* A key that would have no effect is refused, or a run without TLS could pass for one with it. */
static int check_without_tls(const struct lp_job *job, struct lp_error *err)
{
    static const char *const names[] = {"cert_file", "tls_version", "tls_ciphers"};
    for (size_t i = 0; i < LP_COUNT(names); i++)
        if (lp_job_given(job, names[i]))
            return lp_node_invalid(lp_job_location(job, names[i]), err,
                                   "%s: no URL of the job starts with https://", names[i]);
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
    const struct lp_http_keys *keys = lp_http_keys(job);
    if (keys->protocol.connect_to && (urls.count == 0 || (urls.count > 1 && !connects_to_all(job))))
        return lp_node_invalid(
            keys->protocol.connect_to, err,
            "connect_to: the job's URLs must name one server for it to stand for");
    bool has_tls = false;
    for (size_t i = 0; rc == 0 && i < urls.count; i++) {
        rc = check_addresses(resources, job, &urls.items[i], family, err);
        has_tls |= urls.items[i].parts.tls;
    }
    has_tls |= lp_http_spare_origins(job) > 0;
    if (rc == 0 && !has_tls)
        rc = check_without_tls(job, err);
    const struct lp_tls_context *context = NULL;
    if (rc == 0 && (has_tls || keys->ca_file))
        rc = lp_http_resources_tls(resources, job, &context, err);
    return rc < 0 ? rc : lp_protocol_preflight(&resources->inputs, job, err);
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
        free(http->hosts[i].key);
        free(http->hosts[i].addresses);
    }
    lp_http_inputs_done(&http->inputs);
    for (size_t i = 0; i < http->trust_count; i++) {
        free(http->trusts[i].key);
        free(http->trusts[i].ca_file);
        lp_tls_context_free(http->trusts[i].context);
    }
    lp_replay_release(http->replay_files);
    free(http->hosts);
    free(http->trusts);
}
