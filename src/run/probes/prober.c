#include "run/probes/prober.h"

#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "run/probes/attempt.h"

struct poller {
    struct lp_prober *prober;
    struct lp_probe_target target;
    struct lp_probe_record record; /* Under the prober's lock. */
    pthread_t thread;
    bool running;
};

struct lp_prober {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool stopping;
    uint64_t start_ns;      /* 0 before the load. */
    uint64_t first_wait_ns; /* At most; a run shorter than `every` is probed too. */
    struct poller *pollers;
    size_t count;
};

static void attempt(struct poller *poller)
{
    struct lp_prober *prober = poller->prober;
    struct lp_probe_record *record = &poller->record;
    struct lp_error why;
    uint64_t start_ns = lp_now_ns();
    int rc = lp_probe_attempt(&poller->target, &why);
    uint64_t took_ns = lp_now_ns() - start_ns;
    if (rc == -EINTR)
        return;
    if (rc == 0 && took_ns > record->within_ns)
        rc = lp_error_set(&why, -ETIMEDOUT, "the answer took %s",
                          lp_units_round((double)took_ns, LP_UNIT_DURATION).text);

    pthread_mutex_lock(&prober->lock);
    record->samples++;
    record->max_ns = LP_MAX(record->max_ns, took_ns);
    if (rc < 0 && record->breaches++ == 0) {
        record->first_breach = lp_strdup(why.text);
        record->first_breach_s = prober->start_ns ? lp_seconds(start_ns - prober->start_ns) : NAN;
    }
    pthread_mutex_unlock(&prober->lock);
}

/* False once it is time to stop. */
static bool pause_for(struct lp_prober *prober, uint64_t wait_ns)
{
    const struct timespec until = lp_timespec(lp_now_ns() + wait_ns);
    pthread_mutex_lock(&prober->lock);
    int code = 0;
    while (!prober->stopping && code != ETIMEDOUT)
        code = pthread_cond_clockwait(&prober->wake, &prober->lock, CLOCK_MONOTONIC, &until);
    bool go_on = !prober->stopping;
    pthread_mutex_unlock(&prober->lock);
    return go_on;
}

static void *poll_probe(void *argument)
{
    struct poller *poller = argument;
    uint64_t every_ns = poller->target.probe->every_ns;
    uint64_t wait_ns = LP_MIN(every_ns, poller->prober->first_wait_ns);
    bool tried = false;
    for (; pause_for(poller->prober, wait_ns); wait_ns = every_ns) {
        attempt(poller);
        tried = true;
    }
    /* A load that reached its limit early must not pass on the word of the attempt before it. */
    if (!tried && !lp_interrupt_signal())
        attempt(poller);
    return NULL;
}

static void join_all(struct lp_prober *prober)
{
    pthread_mutex_lock(&prober->lock);
    prober->stopping = true;
    pthread_cond_broadcast(&prober->wake);
    pthread_mutex_unlock(&prober->lock);
    for (size_t i = 0; i < prober->count; i++)
        if (prober->pollers[i].running)
            pthread_join(prober->pollers[i].thread, NULL);
}

static void release(struct lp_prober *prober)
{
    for (size_t i = 0; i < prober->count; i++) {
        lp_probe_target_done(&prober->pollers[i].target);
        free(prober->pollers[i].record.first_breach);
    }
    free(prober->pollers);
    free(prober);
}

static int begin(struct lp_prober *prober, const struct lp_plan *plan, struct lp_error *err)
{
    for (size_t i = 0; i < prober->count; i++) {
        struct poller *poller = &prober->pollers[i];
        poller->prober = prober;
        poller->record.within_ns = plan->probes[i].within_ns;
        poller->record.first_breach_s = NAN;
        if (lp_probe_target_init(&poller->target, &plan->probes[i], err) < 0)
            return lp_error_wrap(err, -EINVAL, "%s: probe \"%s\"",
                                 plan->probe_list->items[i]->location, plan->probes[i].name);
    }
    for (size_t i = 0; i < prober->count; i++)
        attempt(&prober->pollers[i]);
    prober->start_ns = lp_now_ns();
    for (size_t i = 0; i < prober->count; i++) {
        struct poller *poller = &prober->pollers[i];
        int rc = lp_interrupt_start_thread(&poller->thread, "probe", poll_probe, poller);
        if (rc < 0)
            return lp_error_errno(err, -rc, "start the probe \"%s\"", plan->probes[i].name);
        poller->running = true;
    }
    return 0;
}

int lp_prober_start(const struct lp_plan *plan, struct lp_prober **out, struct lp_error *err)
{
    struct lp_prober *prober = lp_alloc(sizeof *prober);
    *prober = (struct lp_prober){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
        .first_wait_ns = (plan->warmup_ns + plan->duration_ns) / 2,
        .pollers = lp_alloc_array(plan->probe_count, sizeof(struct poller)),
        .count = plan->probe_count,
    };
    int rc = begin(prober, plan, err);
    if (rc < 0) {
        join_all(prober);
        release(prober);
        return rc;
    }
    *out = prober;
    return 0;
}

void lp_prober_read(struct lp_prober *prober, struct lp_probe_records *records)
{
    lp_probe_records_done(records);
    pthread_mutex_lock(&prober->lock);
    for (size_t i = 0; i < prober->count; i++) {
        struct lp_probe_record *copy = LP_APPEND(records->items, records->count);
        *copy = prober->pollers[i].record;
        copy->name = lp_strdup(prober->pollers[i].target.probe->name);
        copy->first_breach = lp_strdup(copy->first_breach);
    }
    pthread_mutex_unlock(&prober->lock);
}

void lp_prober_stop(struct lp_prober *prober, struct lp_probe_records *records)
{
    join_all(prober);
    lp_prober_read(prober, records);
    release(prober);
}
