#include "workloads/disk/group.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

/* How far apart shards that start together may wake. */
#define START_SPREAD_NS (50 * LP_MS)

static bool are_judged_together(const struct lp_job *a, const struct lp_job *b)
{
    const char *name = lp_disk_keys(a)->steady.group;
    const char *other = lp_disk_keys(b)->steady.group;
    return a == b || (a->stage == b->stage && name && other && strcmp(name, other) == 0);
}

static size_t window_samples(const struct lp_disk_keys *keys)
{
    return keys->steady.window_ns / keys->steady.interval_ns;
}

static struct lp_steady_watch *find_watch(const struct lp_group *group, const struct lp_job *job)
{
    for (const struct lp_member *other = group->first; other; other = other->next)
        if (other->watch && are_judged_together(job, other->job))
            return other->watch;
    struct lp_steady_watch *watch = lp_alloc(sizeof *watch);
    pthread_mutex_init(&watch->lock, NULL);
    watch->job = job;
    watch->samples = lp_alloc_array(window_samples(lp_disk_keys(job)), sizeof *watch->samples);
    return watch;
}

void lp_group_join(struct lp_group *group, struct lp_member *member, const struct lp_job *job)
{
    member->job = job;
    /* Unlike the offsets, the data differs from run to run. */
    member->data_seed =
        lp_random_derive(lp_clock_ns(CLOCK_REALTIME), group->first ? group->first->data_seed : 0);
    if (lp_disk_keys(job)->steady.text) {
        member->watch = find_watch(group, job);
        member->watch->users++;
    }
    member->next = group->first;
    group->first = member;
    atomic_store(&group->one_has_ended, false);
}

void lp_group_leave(struct lp_group *group, struct lp_member *member)
{
    struct lp_member **link = &group->first;
    while (*link != member)
        link = &(*link)->next;
    *link = member->next;
    if (member->watch && --member->watch->users == 0) {
        free(member->watch->samples);
        free(member->watch);
    }
}

/* Or the first shard to wake would fill its queue unchecked. */
static bool is_about_to_start(const struct lp_member *other, const struct lp_member *member,
                              uint64_t now_ns)
{
    return !other->started_ns && other->job->stage == member->job->stage &&
           other->job->start_after_ns == member->job->start_after_ns &&
           now_ns < member->started_ns + START_SPREAD_NS;
}

bool lp_group_is_ahead(const struct lp_group *group, const struct lp_member *member,
                       uint64_t now_ns)
{
    const struct lp_disk_keys *own = lp_disk_keys(member->job);
    uint64_t sent = 1; /* As in fio, which lets each be a request further ahead. */
    uint64_t weights = 0;
    for (const struct lp_member *other = group->first; other; other = other->next) {
        const struct lp_disk_keys *keys = lp_disk_keys(other->job);
        if (keys->flow && keys->flow_id == own->flow_id &&
            (other->sends_until_ns > now_ns || is_about_to_start(other, member, now_ns))) {
            sent += other->sent;
            weights += keys->flow;
        }
    }
    return member->sent * weights > sent * own->flow;
}

uint64_t lp_group_draw_seed(const struct lp_group *group, struct lp_random *random)
{
    uint64_t seed = 0;
    uint64_t seen = 0;
    for (const struct lp_member *other = group->first; other; other = other->next)
        if (lp_disk_keys(other->job)->shared_duplicates && lp_random_below(random, ++seen) == 0)
            seed = other->data_seed;
    return seed;
}

static void add_sample(struct lp_steady_watch *watch, struct lp_steady_sample sample)
{
    const struct lp_disk_keys *keys = lp_disk_keys(watch->job);
    size_t room = window_samples(keys);
    if (watch->count == room)
        memmove(watch->samples, watch->samples + 1, --watch->count * sizeof sample);
    watch->samples[watch->count++] = sample;
    if (watch->count < room)
        return;
    watch->is_judged = true;
    watch->finding = lp_steady_judge(&keys->steady.criterion, watch->samples, room,
                                     lp_seconds(keys->steady.interval_ns));
    watch->is_steady = watch->finding.is_steady;
}

/* With the lock held. The first call after the ramp only notes where the counts stand. */
static void take_sample(const struct lp_group *group, struct lp_steady_watch *watch,
                        uint64_t start_ns, uint64_t now_ns)
{
    const struct lp_disk_keys *keys = lp_disk_keys(watch->job);
    if (now_ns < watch->next_ns || watch->is_steady)
        return;
    if (!watch->sampled_ns && now_ns < start_ns + keys->steady.ramp_ns) {
        watch->next_ns = start_ns + keys->steady.ramp_ns;
        return;
    }
    uint64_t ended = 0;
    uint64_t bytes = 0;
    uint64_t latency_ns = 0;
    for (const struct lp_member *member = group->first; member; member = member->next) {
        if (member->watch == watch) {
            ended += member->ended;
            bytes += member->bytes;
            latency_ns += member->latency_ns;
        }
    }
    double length_s = lp_seconds(now_ns - watch->sampled_ns);
    double count = (double)(ended - watch->ended);
    if (watch->sampled_ns && count > 0)
        add_sample(watch, (struct lp_steady_sample){
                              {count / length_s, (double)(bytes - watch->bytes) / length_s,
                               (double)(latency_ns - watch->latency_ns) / count}});
    watch->sampled_ns = now_ns;
    watch->ended = ended;
    watch->bytes = bytes;
    watch->latency_ns = latency_ns;
    watch->next_ns = now_ns + keys->steady.interval_ns;
}

void lp_group_count(const struct lp_group *group, struct lp_member *member, uint64_t bytes,
                    uint64_t latency_ns, uint64_t start_ns, uint64_t now_ns)
{
    struct lp_steady_watch *watch = member->watch;
    lp_member_add(&member->ended, 1);
    lp_member_add(&member->bytes, bytes);
    lp_member_add(&member->latency_ns, latency_ns);
    if (now_ns >= atomic_load_explicit(&watch->next_ns, memory_order_relaxed) &&
        pthread_mutex_trylock(&watch->lock) == 0) {
        take_sample(group, watch, start_ns, now_ns);
        pthread_mutex_unlock(&watch->lock);
    }
}

struct lp_row_steady lp_group_describe(struct lp_steady_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    const struct lp_steady_finding found = watch->finding;
    pthread_mutex_unlock(&watch->lock);
    return (struct lp_row_steady){true,
                                  found.is_steady,
                                  found.criterion,
                                  found.deviation,
                                  found.slope,
                                  found.means.values[LP_STEADY_IOPS],
                                  found.means.values[LP_STEADY_BYTES]};
}
