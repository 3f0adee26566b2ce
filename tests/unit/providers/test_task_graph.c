#include "providers/task_graph.h"

#include "base/clock.h"
#include "unit.h"

struct fixture {
    struct lp_staging_timer timer;
    struct lp_tracker tracker;
    struct lp_staging_graph graph;
    struct lp_error err;
    atomic_uint running, most_running;
};

static int set_up(void **state)
{
    struct fixture *it = *state = lp_alloc(sizeof *it);
    it->timer.origin_ns = lp_now_ns();
    lp_tracker_init(&it->tracker, "run");
    it->tracker.timer = &it->timer;
    it->graph = (struct lp_staging_graph){.tracker = &it->tracker, .concurrency = 1};
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *it = *state;
    lp_staging_graph_done(&it->graph);
    lp_tracker_done(&it->tracker);
    lp_staging_done(&it->timer.staging);
    free(it);
    return 0;
}

static int succeed(struct lp_work *work, void *data, struct lp_error *err)
{
    (void)data, (void)err;
    lp_work_begin(work, "make");
    return lp_work_end_call(work, 0);
}

static int refuse(struct lp_work *work, void *data, struct lp_error *err)
{
    (void)data;
    lp_work_begin(work, "make");
    return lp_work_end_call(work, lp_error_set(err, -EDQUOT, "no room"));
}

/* Ends only once three tasks have run at the same time. */
static int await_three(struct lp_work *work, void *data, struct lp_error *err)
{
    struct fixture *it = data;
    unsigned running = ++it->running;
    unsigned most = it->most_running;
    while (running > most && !atomic_compare_exchange_weak(&it->most_running, &most, running))
        continue;
    int rc = 0;
    for (int tries = 0; rc == 0 && it->most_running < 3 && tries < 60000; tries++)
        rc = lp_retry_pause(&work->tracker->retry, LP_MS, err);
    it->running--;
    return rc;
}

static size_t add(struct fixture *it, lp_staging_task_run *run, const char *name, size_t before)
{
    size_t task = lp_staging_graph_add(&it->graph, run, it, lp_strdup(name));
    lp_staging_graph_after(&it->graph, task, before);
    return task;
}

static void assert_record(const struct fixture *it, size_t index, const char *id, const char *after)
{
    assert_true(index < it->timer.staging.count);
    const struct lp_staging_record *record = &it->timer.staging.records[index];
    assert_string_equal(record->id, id);
    assert_int_equal(record->depends_on_count, after != NULL);
    if (after)
        assert_string_equal(record->depends_on[0], after);
}

static void a_task_waits_for_what_it_needs_and_its_record_says_so(void **state)
{
    struct fixture *it = *state;
    it->graph.concurrency = 8;
    add(it, succeed, "port", add(it, succeed, "network", LP_NO_STAGING_TASK));
    assert_int_equal(lp_staging_graph_run(&it->graph, NULL, &it->err), 0);
    add(it, succeed, "port", LP_NO_STAGING_TASK);
    assert_int_equal(lp_staging_graph_run(&it->graph, NULL, &it->err), 0);

    assert_record(it, 0, "network.make", NULL);
    assert_record(it, 1, "port.make", "network.make");
    assert_record(it, 2, "port.make.2", "port.make"); /* A later batch follows the one before. */
    assert_true(it->timer.staging.records[1].start_s >= it->timer.staging.records[0].finish_s);
}

static void a_failure_cancels_the_rest(void **state)
{
    struct fixture *it = *state;
    add(it, refuse, "router", LP_NO_STAGING_TASK);
    size_t other = add(it, succeed, "volume", LP_NO_STAGING_TASK);

    assert_int_equal(lp_staging_graph_run(&it->graph, NULL, &it->err), -EDQUOT);
    assert_string_equal(it->err.text, "router: no room");
    assert_false(lp_staging_graph_succeeded(&it->graph, other));
    assert_int_equal(it->timer.staging.count, 1);
    assert_true(it->timer.staging.records[0].failed);
}

static void with_keep_going_a_failure_stops_only_what_needs_it(void **state)
{
    struct fixture *it = *state;
    it->graph.keep_going = true;
    size_t link = add(it, succeed, "link", add(it, refuse, "router", LP_NO_STAGING_TASK));
    size_t other = add(it, succeed, "volume", LP_NO_STAGING_TASK);

    assert_int_equal(lp_staging_graph_run(&it->graph, NULL, &it->err), -EDQUOT);
    assert_false(lp_staging_graph_succeeded(&it->graph, link));
    assert_true(lp_staging_graph_succeeded(&it->graph, other));
    assert_record(it, 1, "volume.make", NULL);
}

static void as_many_tasks_run_at_once_as_the_concurrency_says(void **state)
{
    struct fixture *it = *state;
    it->graph.concurrency = 3;
    for (int i = 0; i < 12; i++)
        add(it, await_three, "server", LP_NO_STAGING_TASK);
    assert_int_equal(lp_staging_graph_run(&it->graph, NULL, &it->err), 0);
    assert_int_equal(it->most_running, 3);
}

static void tasks_that_only_poll_share_one_place(void **state)
{
    struct fixture *it = *state;
    for (int i = 0; i < 3; i++)
        lp_staging_graph_mark_polling(&it->graph,
                                      add(it, await_three, "guest", LP_NO_STAGING_TASK));
    assert_int_equal(lp_staging_graph_run(&it->graph, NULL, &it->err), 0);
    assert_int_equal(it->most_running, 3);
}

#define graph_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        graph_test(a_task_waits_for_what_it_needs_and_its_record_says_so),
        graph_test(a_failure_cancels_the_rest),
        graph_test(with_keep_going_a_failure_stops_only_what_needs_it),
        graph_test(as_many_tasks_run_at_once_as_the_concurrency_says),
        graph_test(tasks_that_only_poll_share_one_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
