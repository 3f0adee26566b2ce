#include "workloads/http/requests/setup.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "workloads/http/pool.h"
#include "workloads/http/target.h"

/* A server that refuses every token must not get a login for each request. */
#define REFUSED_GAP_NS LP_S

struct lp_http_setup {
    const struct lp_http_scenario *scenario;
    struct lp_http_target *target;
    enum lp_backend backend;
    pthread_t thread;
    bool has_thread;
    int wake_fd;
    atomic_bool stops;
    _Atomic uint64_t version, refused_version;

    pthread_mutex_t lock; /* For the rest. */
    struct lp_http_shared shared;
    char *fault;
};

/* One pass through the requests. Its flow never starts: it only gives the pool a slot. */
struct pass {
    struct lp_flow flow;
    struct lp_pool *pool;
    struct lp_http_users *users;
    bool has_ended;
    int failure;
};

static void on_ended(struct lp_flow *flow, const struct lp_http_exchange *exchange, int failure,
                     uint64_t now_ns)
{
    (void)exchange;
    (void)now_ns;
    struct pass *pass = LP_CONTAINER(flow, struct pass, flow);
    pass->has_ended = true;
    pass->failure = failure;
}

static int describe_failure(const struct pass *pass, struct lp_error *err)
{
    size_t count = 0;
    const struct lp_failure_sample *sample = lp_http_users_failures(pass->users, &count);
    LP_AUTO(lp_freep) char *cause = lp_failure_name(pass->failure);
    if (count == 0)
        return lp_error_invalid(err, "the request failed: %s", cause);
    return lp_error_invalid(err, "%s; the reply was %s",
                            sample->detail ? sample->detail : "the request failed", sample->reply);
}

static int run_call(const struct lp_http_setup *setup, struct pass *pass,
                    const struct lp_http_call *call, struct lp_error *err)
{
    struct lp_io *io = pass->flow.io;
    struct lp_request *request = pass->flow.requests;
    request->due_ns = request->sent_ns = lp_now_ns();
    request->measured = true;
    uint64_t deadline_ns = request->sent_ns + pass->flow.job->timeout_ns;
    pass->has_ended = false;
    lp_http_users_send(pass->users, request, call);
    while (!pass->has_ended) {
        uint64_t now_ns = lp_now_ns();
        if (now_ns >= deadline_ns || atomic_load(&setup->stops))
            return lp_error_invalid(err, "no reply came within the timeout");
        int rc = io->ops->wait(io, now_ns, deadline_ns);
        if (rc < 0)
            return lp_error_errno(err, -rc, "wait on %s", io->ops->name);
        io->ops->dispatch(io, lp_now_ns());
    }
    return pass->failure ? describe_failure(pass, err) : 0;
}

static void publish(struct lp_http_setup *setup, const struct lp_http_users *users)
{
    pthread_mutex_lock(&setup->lock);
    lp_http_users_take_saved(users, &setup->shared);
    atomic_fetch_add(&setup->version, 1);
    pthread_mutex_unlock(&setup->lock);
}

static int run_calls(struct lp_http_setup *setup, struct pass *pass, struct lp_error *err)
{
    const struct lp_http_call *calls = setup->scenario->calls;
    size_t count = setup->scenario->entries.setup_count;
    uint32_t uses = 0;
    uint32_t data_files = 0;
    for (size_t i = 0; i < count; i++) {
        uses |= calls[i].uses;
        data_files |= calls[i].data_files;
    }
    if (!lp_http_users_start(pass->users, 0, uses, data_files))
        return lp_node_invalid(calls->entry->node, err, "setup: no unique row of data is left");
    for (size_t i = 0; i < count; i++)
        if (run_call(setup, pass, &calls[i], err) < 0)
            return lp_error_wrap(err, -EIO, "%s: setup", calls[i].entry->node->location);
    publish(setup, pass->users);
    return 0;
}

static int run_pass(struct lp_http_setup *setup, struct lp_error *err)
{
    const struct lp_job *job = setup->scenario->job;
    struct pass pass = {0};
    lp_flow_init(&pass.flow, job, lp_workload_of(job), 0, lp_now_ns());
    pass.flow.slot_count = pass.flow.slots_in_use = 1;
    pass.flow.shared = setup->target;
    const struct lp_io_needs needs = {.wake_fd = setup->wake_fd,
                                      .sockets = setup->target->origin_count};
    int rc = lp_io_open(setup->backend, &needs, &pass.flow.io, err);
    if (rc == 0) {
        pass.pool = lp_pool_new(&pass.flow);
        pass.users = lp_http_users_new(setup->scenario, &pass.flow, pass.pool, on_ended);
        rc = run_calls(setup, &pass, err);
        lp_io_closep(&pass.flow.io);
        lp_pool_free(pass.pool);
        lp_http_users_free(pass.users);
    }
    lp_flow_done(&pass.flow);
    return rc;
}

/* False if the step ends first. */
static bool wait_for_renewal(struct lp_http_setup *setup, uint64_t began_ns, bool has_failed)
{
    uint64_t period_ns = lp_http_keys(setup->scenario->job)->renew_ns;
    while (!atomic_load(&setup->stops)) {
        uint64_t due_ns = period_ns ? began_ns + period_ns : LP_NEVER;
        if (has_failed || atomic_load(&setup->refused_version) == atomic_load(&setup->version))
            due_ns = LP_MIN(due_ns, began_ns + REFUSED_GAP_NS);
        uint64_t now_ns = lp_now_ns();
        if (now_ns >= due_ns)
            return true;
        struct pollfd wake = {.fd = setup->wake_fd, .events = POLLIN};
        if (poll(&wake, 1, (int)(LP_MIN(due_ns - now_ns, 60 * LP_S) / LP_MS) + 1) > 0)
            eventfd_read(setup->wake_fd, &(eventfd_t){0});
    }
    return false;
}

/* After a renewal that fails, users keep the values that they have. */
static void *renew(void *argument)
{
    struct lp_http_setup *setup = argument;
    bool has_failed = false;
    for (uint64_t began_ns = lp_now_ns(); wait_for_renewal(setup, began_ns, has_failed);) {
        struct lp_error err;
        began_ns = lp_now_ns();
        has_failed = run_pass(setup, &err) < 0;
        pthread_mutex_lock(&setup->lock);
        if (has_failed && !setup->fault && !atomic_load(&setup->stops))
            setup->fault = lp_strdup(err.text);
        pthread_mutex_unlock(&setup->lock);
    }
    return NULL;
}

int lp_http_setup_start(const struct lp_http_scenario *scenario, struct lp_http_target *target,
                        enum lp_backend backend, struct lp_http_setup **out, struct lp_error *err)
{
    int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wake_fd < 0)
        return lp_error_errno(err, errno, "make an eventfd");
    struct lp_http_setup *setup = lp_alloc(sizeof *setup);
    setup->scenario = scenario;
    setup->target = target;
    setup->backend = backend;
    setup->wake_fd = wake_fd;
    setup->shared.values = lp_alloc_array(scenario->shared_count, sizeof *setup->shared.values);
    pthread_mutex_init(&setup->lock, NULL);
    int rc = run_pass(setup, err);
    int code = rc < 0 ? 0 : lp_interrupt_start_thread(&setup->thread, "setup", renew, setup);
    if (code != 0)
        rc = lp_error_errno(err, abs(code), "start a thread to renew the setup");
    setup->has_thread = rc == 0;
    if (rc < 0)
        lp_http_setup_stop(setup);
    else
        *out = setup;
    return rc;
}

void lp_http_setup_stop(struct lp_http_setup *setup)
{
    if (!setup)
        return;
    atomic_store(&setup->stops, true);
    eventfd_write(setup->wake_fd, 1);
    if (setup->has_thread)
        pthread_join(setup->thread, NULL);
    close(setup->wake_fd);
    pthread_mutex_destroy(&setup->lock);
    lp_http_shared_done(&setup->shared, setup->scenario);
    free(setup->fault);
    free(setup);
}

void lp_http_setup_share(struct lp_http_setup *setup, struct lp_http_users *users,
                         uint64_t *version)
{
    if (atomic_load_explicit(&setup->version, memory_order_relaxed) == *version)
        return;
    pthread_mutex_lock(&setup->lock);
    lp_http_users_share(users, &setup->shared);
    *version = atomic_load(&setup->version);
    pthread_mutex_unlock(&setup->lock);
}

void lp_http_setup_refused(struct lp_http_setup *setup, uint64_t version)
{
    if (version == atomic_load(&setup->version) &&
        atomic_exchange(&setup->refused_version, version) != version)
        eventfd_write(setup->wake_fd, 1);
}

char *lp_http_setup_fault(struct lp_http_setup *setup)
{
    pthread_mutex_lock(&setup->lock);
    char *fault = lp_strdup(setup->fault);
    pthread_mutex_unlock(&setup->lock);
    return fault;
}
