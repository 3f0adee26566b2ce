/* A multicast job's keys. A stream is one port of one group, and packets go to the streams in turn.
 */
#pragma once

#include "net/address.h"
#include "plan/job.h"

enum {
    LP_JOB_MULTICAST = 14
};

/* The job's operations. */
enum {
    LP_MULTICAST_SEND,
    LP_MULTICAST_RECEIVE,
};

/* Several times what one thread can send. Each packet that it cannot is still counted. */
#define LP_MULTICAST_RATE_MAX 2000000

struct lp_multicast_keys {
    const char *group;
    uint32_t groups, port, ports;
    uint64_t packet_bytes;
    uint32_t senders, ttl;
    uint64_t buffer_bytes;

    uint32_t first_group; /* In host order. */
    uint32_t streams;
};

static inline const struct lp_multicast_keys *lp_multicast_keys(const struct lp_job *job)
{
    return (const void *)job->own;
}

/* The address of a stream. That of the index `streams` is for control packets: the first group, and
 * the port after the last. */
struct lp_address lp_multicast_address(const struct lp_multicast_keys *keys, uint32_t stream);
/* The widest CIDR that holds only the job's groups from number *next on, new. Advances *next. */
char *lp_multicast_next_range(const struct lp_multicast_keys *keys, uint32_t *next);
/* Gives an error for the first group that the ranges do not allow; see allow_list.h. */
int lp_multicast_check_groups(const struct lp_job *job, const struct lp_ranges *ranges,
                              struct lp_error *err);
/* Gives an error if a step of so many agents lacks one for each sender, or a packet for each
 * stream. */
int lp_multicast_check_step(const struct lp_job *job, uint32_t agents, struct lp_error *err);
