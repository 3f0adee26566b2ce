#include "providers/task_graph.h"

#include <assert.h>

#include "base/clock.h"
#include "base/interrupt.h"

/* So many light tasks count as one against the concurrency. */
#define LIGHT_SHARE 8

enum state {
    WAITING,
    RUNNING,
    ENDED,
    SUCCEEDED,
    FAILED
};

struct lp_os_task {
    lp_os_task_run *run;
    void *data;
    char *subject;
    uint32_t weight;
    size_t *before;
    size_t before_count;
    size_t met_count; /* Of `before`, from its start: known to have succeeded. */

    enum state state;
    struct turn *turn;
    pthread_t thread;
    struct lp_os_work work;
    int rc;
    struct lp_error err;
};

/* One lp_os_graph_run(). The lock guards the tasks' states. */
struct turn {
    struct lp_os_graph *graph;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    struct lp_os_work earlier;
    uint32_t load; /* The weight of what runs. */
    size_t over_count;
    struct lp_os_task *failure;
};

size_t lp_os_graph_add(struct lp_os_graph *graph, lp_os_task_run *run, void *data, char *subject)
{
    struct lp_os_task *task = lp_alloc(sizeof(*task));
    task->run = run;
    task->data = data;
    task->weight = LIGHT_SHARE;
    task->subject = subject;
    task->work = (struct lp_os_work){.ledger = graph->ledger, .subject = subject};
    *LP_APPEND(graph->tasks, graph->count) = task;
    return graph->count - 1;
}

void lp_os_graph_after(struct lp_os_graph *graph, size_t task, size_t before)
{
    if (before == LP_OS_NO_TASK)
        return;
    assert(before < task);
    struct lp_os_task *later = graph->tasks[task];
    *LP_APPEND(later->before, later->before_count) = before;
}

void lp_os_graph_lighten(struct lp_os_graph *graph, size_t task)
{
    graph->tasks[task]->weight = 1;
}

bool lp_os_graph_succeeded(const struct lp_os_graph *graph, size_t task)
{
    return graph->tasks[task]->state == SUCCEEDED;
}

static void inherit(struct lp_os_work *work, const struct lp_os_work *earlier)
{
    for (size_t i = 0; i < earlier->after_count; i++) {
        size_t k = 0;
        while (k < work->after_count && work->after[k] != earlier->after[i])
            k++;
        if (k == work->after_count)
            *LP_APPEND(work->after, work->after_count) = earlier->after[i];
    }
}

struct lp_os_work lp_os_graph_follow(const struct lp_os_graph *graph, const char *subject)
{
    struct lp_os_work work = {.ledger = graph->ledger, .subject = subject};
    const struct lp_staging_timer *timer = graph->ledger->timer;
    /* To follow the last to finish is to follow them all. Teardown follows the measuring. */
    const struct lp_staging_record *last = NULL;
    for (size_t i = 0; timer && i < timer->staging.count; i++) {
        const struct lp_staging_record *record = &timer->staging.records[i];
        if (record->teardown == timer->teardown && record->finish_s >= (last ? last->finish_s : 0))
            last = record;
    }
    if (last)
        *LP_APPEND(work.after, work.after_count) = (size_t)(last - timer->staging.records);
    return work;
}

static void *work_on(void *argument)
{
    struct lp_os_task *task = argument;
    struct turn *turn = task->turn;
    task->rc = task->run(&task->work, task->data, &task->err);
    pthread_mutex_lock(&turn->lock);
    task->state = ENDED;
    pthread_cond_signal(&turn->ended);
    pthread_mutex_unlock(&turn->lock);
    return NULL;
}

static void settle(struct turn *turn, struct lp_os_task *task, bool succeeded)
{
    task->state = succeeded ? SUCCEEDED : FAILED;
    turn->over_count++;
    if (task->rc < 0 && !turn->failure)
        turn->failure = task;
    if (task->rc < 0 && !turn->graph->keep_going)
        turn->graph->ledger->patience.abandoned = true;
}

static void start(struct turn *turn, struct lp_os_task *task)
{
    const struct lp_os_graph *graph = turn->graph;
    bool has_peer = false;
    for (size_t i = 0; i < task->before_count; i++) {
        inherit(&task->work, &graph->tasks[task->before[i]]->work);
        has_peer |= task->before[i] >= graph->run_count;
    }
    if (!has_peer)
        inherit(&task->work, &turn->earlier);
    task->turn = turn;
    task->state = RUNNING;
    int rc = lp_interrupt_start_thread(&task->thread, "openstack", work_on, task);
    if (rc == 0) {
        turn->load += task->weight;
        return;
    }
    task->rc = lp_error_errno(&task->err, -rc, "start a thread");
    settle(turn, task, false);
}

/* The state of the first task that this one still needs; SUCCEEDED if there is none. */
static enum state needs(const struct lp_os_graph *graph, struct lp_os_task *task)
{
    for (; task->met_count < task->before_count; task->met_count++)
        if (graph->tasks[task->before[task->met_count]]->state != SUCCEEDED)
            return graph->tasks[task->before[task->met_count]]->state;
    return SUCCEEDED;
}

static void reap(struct turn *turn)
{
    for (size_t i = turn->graph->run_count; i < turn->graph->count; i++) {
        struct lp_os_task *task = turn->graph->tasks[i];
        if (task->state != ENDED)
            continue;
        pthread_join(task->thread, NULL);
        turn->load -= task->weight;
        settle(turn, task, task->rc >= 0);
    }
}

static void dispatch(struct turn *turn)
{
    const struct lp_os_graph *graph = turn->graph;
    struct lp_error ignored;
    bool stopping = lp_retry_check(&graph->ledger->patience, &ignored) < 0;
    for (size_t i = graph->run_count; i < graph->count; i++) {
        struct lp_os_task *task = graph->tasks[i];
        if (task->state != WAITING)
            continue;
        enum state needed = needs(graph, task);
        if (stopping || needed == FAILED)
            settle(turn, task, false);
        else if (needed != SUCCEEDED)
            continue;
        else if (turn->load + task->weight > graph->concurrency * LIGHT_SHARE)
            return;
        else
            start(turn, task);
    }
}

static void show(const struct lp_os_graph *graph, const char *title, size_t over_count)
{
    struct lp_progress_event event = {
        .phase = LP_PHASE_PREPARE,
        .subject = title,
        .fraction = (double)over_count / (double)(graph->count - graph->run_count),
    };
    if (title && graph->progress)
        graph->progress->show(graph->progress, &event);
}

int lp_os_graph_run(struct lp_os_graph *graph, const char *title, struct lp_error *err)
{
    if (graph->run_count == graph->count)
        return 0;
    struct turn turn = {.graph = graph,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .ended = PTHREAD_COND_INITIALIZER,
                        .earlier = lp_os_graph_follow(graph, NULL)};
    show(graph, title, 0);
    pthread_mutex_lock(&turn.lock);
    for (dispatch(&turn); turn.over_count < graph->count - graph->run_count; dispatch(&turn)) {
        struct timespec until = lp_timespec(lp_now_ns() + 500 * LP_MS);
        pthread_cond_clockwait(&turn.ended, &turn.lock, CLOCK_MONOTONIC, &until);
        reap(&turn);
        if (turn.over_count > 0 && !turn.failure)
            show(graph, title, turn.over_count);
    }
    pthread_mutex_unlock(&turn.lock);
    lp_os_work_done(&turn.earlier);
    graph->run_count = graph->count;
    if (!turn.failure || turn.failure->rc == -EINTR)
        return lp_retry_check(&graph->ledger->patience, err);
    *err = turn.failure->err;
    return lp_error_wrap(err, turn.failure->rc, "%s", turn.failure->subject);
}

void lp_os_graph_done(struct lp_os_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        lp_os_work_done(&graph->tasks[i]->work);
        free(graph->tasks[i]->before);
        free(graph->tasks[i]->subject);
        free(graph->tasks[i]);
    }
    free(graph->tasks);
}
