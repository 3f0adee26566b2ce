#include "providers/task_graph.h"

#include <assert.h>

#include "base/clock.h"
#include "base/interrupt.h"

/* That of an ordinary task. A task that only polls weighs 1. */
#define TASK_WEIGHT 8

enum state {
    WAITING,
    RUNNING,
    ENDED,
    SUCCEEDED,
    FAILED
};

struct lp_staging_task {
    lp_staging_task_run *run;
    void *data;
    char *subject;
    uint32_t weight;
    size_t *before;
    size_t before_count;
    size_t met_count; /* Of `before`, from its start: known to have succeeded. */

    enum state state;
    struct batch *batch;
    pthread_t thread;
    struct lp_work work;
    int rc;
    struct lp_error err;
};

/* One lp_staging_graph_run(). The lock guards the tasks' states. */
struct batch {
    struct lp_staging_graph *graph;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    struct lp_work earlier;
    uint32_t load; /* The weight of what runs. */
    size_t finished_count;
    struct lp_staging_task *failure;
};

size_t lp_staging_graph_add(struct lp_staging_graph *graph, lp_staging_task_run *run, void *data,
                            char *subject)
{
    struct lp_staging_task *task = lp_alloc(sizeof(*task));
    task->run = run;
    task->data = data;
    task->weight = TASK_WEIGHT;
    task->subject = subject;
    task->work = (struct lp_work){.tracker = graph->tracker, .subject = subject};
    *LP_APPEND(graph->tasks, graph->count) = task;
    return graph->count - 1;
}

void lp_staging_graph_after(struct lp_staging_graph *graph, size_t task, size_t before)
{
    if (before == LP_NO_STAGING_TASK)
        return;
    assert(before < task);
    struct lp_staging_task *later = graph->tasks[task];
    *LP_APPEND(later->before, later->before_count) = before;
}

void lp_staging_graph_mark_polling(struct lp_staging_graph *graph, size_t task)
{
    graph->tasks[task]->weight = 1;
}

bool lp_staging_graph_succeeded(const struct lp_staging_graph *graph, size_t task)
{
    return graph->tasks[task]->state == SUCCEEDED;
}

static void inherit(struct lp_work *work, const struct lp_work *earlier)
{
    for (size_t i = 0; i < earlier->after_count; i++) {
        size_t k = 0;
        while (k < work->after_count && work->after[k] != earlier->after[i])
            k++;
        if (k == work->after_count)
            *LP_APPEND(work->after, work->after_count) = earlier->after[i];
    }
}

struct lp_work lp_staging_graph_follow(const struct lp_staging_graph *graph, const char *subject)
{
    struct lp_work work = {.tracker = graph->tracker, .subject = subject};
    const struct lp_staging_timer *timer = graph->tracker->timer;
    /* Depending on the last to finish covers all the others. Teardown does not depend on staging,
     * since the measuring comes between them. */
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

static void *run_task(void *argument)
{
    struct lp_staging_task *task = argument;
    struct batch *batch = task->batch;
    task->rc = task->run(&task->work, task->data, &task->err);
    pthread_mutex_lock(&batch->lock);
    task->state = ENDED;
    pthread_cond_signal(&batch->ended);
    pthread_mutex_unlock(&batch->lock);
    return NULL;
}

static void finish(struct batch *batch, struct lp_staging_task *task, bool succeeded)
{
    task->state = succeeded ? SUCCEEDED : FAILED;
    batch->finished_count++;
    if (task->rc < 0 && !batch->failure)
        batch->failure = task;
    if (task->rc < 0 && !batch->graph->keep_going)
        batch->graph->tracker->retry.cancelled = true;
}

static void start(struct batch *batch, struct lp_staging_task *task)
{
    const struct lp_staging_graph *graph = batch->graph;
    bool has_peer = false;
    for (size_t i = 0; i < task->before_count; i++) {
        inherit(&task->work, &graph->tasks[task->before[i]]->work);
        has_peer |= task->before[i] >= graph->run_count;
    }
    if (!has_peer)
        inherit(&task->work, &batch->earlier);
    task->batch = batch;
    task->state = RUNNING;
    int rc = lp_interrupt_start_thread(&task->thread, "staging", run_task, task);
    if (rc == 0) {
        batch->load += task->weight;
        return;
    }
    task->rc = lp_error_errno(&task->err, -rc, "start a thread");
    finish(batch, task, false);
}

/* The state of the first task that this one still needs; SUCCEEDED if there is none. */
static enum state first_unmet(const struct lp_staging_graph *graph, struct lp_staging_task *task)
{
    for (; task->met_count < task->before_count; task->met_count++)
        if (graph->tasks[task->before[task->met_count]]->state != SUCCEEDED)
            return graph->tasks[task->before[task->met_count]]->state;
    return SUCCEEDED;
}

static void reap(struct batch *batch)
{
    for (size_t i = batch->graph->run_count; i < batch->graph->count; i++) {
        struct lp_staging_task *task = batch->graph->tasks[i];
        if (task->state != ENDED)
            continue;
        pthread_join(task->thread, NULL);
        batch->load -= task->weight;
        finish(batch, task, task->rc >= 0);
    }
}

static void dispatch(struct batch *batch)
{
    const struct lp_staging_graph *graph = batch->graph;
    struct lp_error ignored;
    bool stopping = lp_retry_check(&graph->tracker->retry, &ignored) < 0;
    for (size_t i = graph->run_count; i < graph->count; i++) {
        struct lp_staging_task *task = graph->tasks[i];
        if (task->state != WAITING)
            continue;
        enum state needed = first_unmet(graph, task);
        if (stopping || needed == FAILED)
            finish(batch, task, false);
        else if (needed != SUCCEEDED)
            continue;
        else if (batch->load + task->weight > graph->concurrency * TASK_WEIGHT)
            return;
        else
            start(batch, task);
    }
}

static void show(const struct lp_staging_graph *graph, const char *title, size_t finished_count)
{
    struct lp_progress_event event = {
        .phase = LP_PHASE_PREPARE,
        .subject = title,
        .fraction = (double)finished_count / (double)(graph->count - graph->run_count),
    };
    if (title && graph->progress)
        graph->progress->show(graph->progress, &event);
}

int lp_staging_graph_run(struct lp_staging_graph *graph, const char *title, struct lp_error *err)
{
    if (graph->run_count == graph->count)
        return 0;
    struct batch batch = {.graph = graph,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .ended = PTHREAD_COND_INITIALIZER,
                          .earlier = lp_staging_graph_follow(graph, NULL)};
    show(graph, title, 0);
    pthread_mutex_lock(&batch.lock);
    for (dispatch(&batch); batch.finished_count < graph->count - graph->run_count;
         dispatch(&batch)) {
        struct timespec until = lp_timespec(lp_now_ns() + 500 * LP_MS);
        pthread_cond_clockwait(&batch.ended, &batch.lock, CLOCK_MONOTONIC, &until);
        reap(&batch);
        if (batch.finished_count > 0 && !batch.failure)
            show(graph, title, batch.finished_count);
    }
    pthread_mutex_unlock(&batch.lock);
    lp_work_done(&batch.earlier);
    graph->run_count = graph->count;
    if (!batch.failure || batch.failure->rc == -EINTR)
        return lp_retry_check(&graph->tracker->retry, err);
    *err = batch.failure->err;
    return lp_error_wrap(err, batch.failure->rc, "%s", batch.failure->subject);
}

void lp_staging_graph_done(struct lp_staging_graph *graph)
{
    for (size_t i = 0; i < graph->count; i++) {
        lp_work_done(&graph->tasks[i]->work);
        free(graph->tasks[i]->before);
        free(graph->tasks[i]->subject);
        free(graph->tasks[i]);
    }
    free(graph->tasks);
}
