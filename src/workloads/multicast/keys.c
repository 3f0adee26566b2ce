#include "workloads/multicast/keys.h"

#include <math.h>

#include "base/clock.h"
#include "net/allow_list.h"

#define FIELD(member) LP_FIELD(struct lp_multicast_keys, member), .scope = LP_TYPE(MULTICAST)
/* A receiver keeps a bit for each packet that may still come. */
#define TIMEOUT_MAX_NS (10 * LP_S)

enum {
    STREAMS_MAX = 4096,
    SOURCE_SPECIFIC_OCTET = 232,
};

/* clang-format off */
static const struct lp_key job_keys[] = {
    {"group", FIELD(group), .default_value = "239.255.76.1", .help = "The first IPv4 group."},
    {"groups", FIELD(groups), .default_value = "1", .min = "1", .max = "4096",
     .help = "How many consecutive groups are sent to."},
    {"port", FIELD(port), .default_value = "12000", .min = "1024", .max = "65534",
     .help = "The first UDP port."},
    {"ports", FIELD(ports), .default_value = "1", .min = "1", .max = "4096",
     .help = "How many consecutive ports of each group are sent to. The next is for control."},
    {"packet_size", FIELD(packet_bytes), .unit = LP_UNIT_BYTES, .default_value = "1316",
     .min = "48", .max = "65507", .help = "The UDP payload of each packet."},
    {"senders", FIELD(senders), .default_value = "1", .min = "1", .max = "64",
     .help = "How many agents send, each at the job's rate. All receive from the others."},
    {"ttl", FIELD(ttl), .default_value = "1", .min = "1", .max = "32",
     .help = "The packets' time to live. With 1, no router forwards them."},
    {"socket_buffer", FIELD(buffer_bytes), .unit = LP_UNIT_BYTES, .default_value = "4MiB",
     .min = "4KiB", .max = "512MiB",
     .help = "What each socket asks for. Without root, net.core.rmem_max and wmem_max cap it."},
    {0},
};
/* clang-format on */

static struct lp_address address_of(uint32_t group, uint32_t port)
{
    return (struct lp_address){.v4 = {.sin_family = AF_INET,
                                      .sin_port = htons((uint16_t)port),
                                      .sin_addr = {htonl(group)}},
                               .size = sizeof(struct sockaddr_in)};
}

struct lp_address lp_multicast_address(const struct lp_multicast_keys *keys, uint32_t stream)
{
    if (stream == keys->streams)
        return address_of(keys->first_group, keys->port + keys->ports);
    return address_of(keys->first_group + stream / keys->ports, keys->port + stream % keys->ports);
}

char *lp_multicast_next_range(const struct lp_multicast_keys *keys, uint32_t *next)
{
    uint32_t first = keys->first_group + *next;
    uint32_t bits = 0;
    while (first % (2U << bits) == 0 && 2U << bits <= keys->groups - *next)
        bits++;
    *next += 1U << bits;
    const struct lp_address address = address_of(first, 0);
    LP_AUTO(lp_freep) char *host = lp_address_format_host(&address);
    return lp_format("%s/%u", host, 32 - bits);
}

int lp_multicast_check_groups(const struct lp_job *job, const struct lp_ranges *ranges,
                              struct lp_error *err)
{
    const struct lp_multicast_keys *keys = lp_multicast_keys(job);
    for (uint32_t i = 0; i < keys->groups; i++) {
        uint32_t group = keys->first_group + i;
        const struct lp_address address = address_of(group, 0);
        const char *why = lp_ranges_group_refusal(ranges, &address);
        if (!why && group >> 24 == SOURCE_SPECIFIC_OCTET)
            why = "is source-specific, and receivers join a group for any source";
        if (!why)
            continue;
        LP_AUTO(lp_freep) char *host = lp_address_format_host(&address);
        const char *key = i == 0 ? "group" : "groups";
        return lp_node_invalid(lp_job_location(job, key), err, "%s: %s %s", key, host, why);
    }
    return 0;
}

int lp_multicast_check_step(const struct lp_job *job, uint32_t agents, struct lp_error *err)
{
    const struct lp_multicast_keys *keys = lp_multicast_keys(job);
    if (keys->senders > agents)
        return lp_node_invalid(lp_job_location(job, "senders"), err,
                               "senders: %u need as many agents, and a step has only %u",
                               keys->senders, agents);
    const double packets = job->total_rate * lp_seconds(job->duration_ns);
    if (keys->streams > 1 && packets < keys->streams)
        return lp_node_invalid(lp_job_location(job, "rate"), err,
                               "rate: the window has only %.0f packets, so some of the %u streams "
                               "would not be measured; raise the rate or the duration",
                               floor(packets), keys->streams);
    return 0;
}

static int check_rules(const struct lp_job *job, struct lp_error *err)
{
    const struct lp_multicast_keys *keys = lp_multicast_keys(job);
    const char *no_answers = "no packet is answered, so a multicast job has only a rate";
    const struct {
        const char *key;
        bool wrong;
        const char *why;
    } rules[] = {
        {"phases", job->phases, "a receiver cannot tell the phase of a lost packet; use steps"},
        {"limit", job->limit > 0, "receivers listen for a time; give a duration"},
        {"parallelism", lp_job_given(job, "parallelism"), no_answers},
        {"rps", job->rps > 0, no_answers},
        {"rate", job->rate == 0, "a multicast job needs one, in packets a second"},
        {"rate", job->rate > LP_MULTICAST_RATE_MAX,
         "a multicast job sends at most 2M packets a second"},
        {"shard_info", job->shard_info, "a multicast job runs on one shard"},
        {"shards", job->shards && job->shards->count > 1, "a multicast job runs on one shard"},
        {"timeout", job->timeout_ns > TIMEOUT_MAX_NS, "a packet is waited for 10s at most"},
        {"ports", keys->port + keys->ports > UINT16_MAX,
         "with the one for control packets, they go beyond 65535"},
        {"ports", keys->streams > STREAMS_MAX, "groups times ports is at most 4096"},
    };
    for (size_t i = 0; i < LP_COUNT(rules); i++)
        if (rules[i].wrong)
            return lp_node_invalid(lp_job_location(job, rules[i].key), err, "%s: %s", rules[i].key,
                                   rules[i].why);
    return 0;
}

static int finish(struct lp_job *job, struct lp_error *err)
{
    struct lp_multicast_keys *keys = (void *)job->own;
    struct lp_address first;
    if (lp_address_parse_numeric(keys->group, &first, err) < 0 || first.any.sa_family != AF_INET)
        return lp_node_invalid(lp_job_location(job, "group"), err,
                               "group: expected an IPv4 multicast group, such as 239.255.76.1");
    keys->first_group = ntohl(first.v4.sin_addr.s_addr);
    keys->streams = keys->groups * keys->ports;
    /* Two threads that sent to one stream would reorder it themselves. */
    job->shard_count = 1;
    lp_job_add_op(job, &(struct lp_op){"send", .share = 1});
    lp_job_add_op(job, &(struct lp_op){"receive", .is_follow_up = true});
    int rc = check_rules(job, err);
    return rc < 0 ? rc : lp_multicast_check_groups(job, NULL, err);
}

const struct lp_job_kind lp_job_kind_multicast = {
    .types = (const char *const[]){"multicast", NULL},
    .first_type = LP_JOB_MULTICAST,
    .keys = job_keys,
    .default_timeout_ns = LP_S,
    .finish = finish,
};
