/* Small graphs whose figures were worked out by hand. Times are seconds from 0. */
#include "unit.h"

#include "tasks/analysis/analyse.h"
#include "tasks/analysis/sort.h"

#define assert_figure(got, want) assert_near(got, want, 1e-9)

struct task {
    const char *id;
    int64_t scheduled, start, finish;
    const char *needs; /* One letter for each id. */
    const char *pool, *version;
    uint32_t attempt;
    int32_t priority;
    int64_t ready; /* As the input states it; 0 for none. */
    const char *left_out, *generator;
    const char *group; /* One that runs on one host. */
};

/* Each test begins with the default query, and may change it before it calls analyse(). */
static struct lp_task_query query;
static struct lp_result result;
static struct lp_error err;

static int set_up(void **state __attribute__((unused)))
{
    query = lp_task_query_default();
    result = (struct lp_result){0};
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    lp_task_query_done(&query);
    lp_result_done(&result);
    return 0;
}

/* The list ends with a task that has no id. */
static int try_to_analyse(const struct task *tasks)
{
    LP_AUTO(lp_task_set_done) struct lp_task_set set = {0};
    for (const struct task *task = tasks; task->id; task++) {
        struct lp_task_record record = lp_task_record_blank();
        record.clock = LP_TASK_CLOCK_RELATIVE;
        record.id = lp_slice_of(task->id);
        record.pool = lp_slice_of(task->pool ? task->pool : "linux");
        record.version = lp_slice_of(task->version ? task->version : "v");
        record.scheduled_ns = task->scheduled * LP_SECOND_NS;
        record.start_ns = task->start * LP_SECOND_NS;
        record.finish_ns = task->finish * LP_SECOND_NS;
        record.ready_ns = task->ready ? task->ready * LP_SECOND_NS : LP_TASK_NO_TIME;
        record.attempt = task->attempt;
        record.priority = task->priority;
        record.left_out = task->left_out;
        if (task->group) {
            record.group = lp_slice_of(task->group);
            record.flags |= LP_TASK_ONE_HOST;
        }
        lp_task_set_add(&set, &record);
        if (task->generator)
            lp_task_set_link(&set, LP_TASK_GENERATED_BY, lp_slice_of(task->generator),
                             LP_TASK_NO_TIME);
        for (const char *need = task->needs; need && *need; need++)
            lp_task_set_link(&set, LP_TASK_NEEDS, (struct lp_slice){need, 1}, LP_TASK_NO_TIME);
    }
    return lp_tasks_analyse(&set, &query, &result, &err);
}

static const struct lp_tasks *analyse(const struct task *tasks)
{
    assert_int_equal(try_to_analyse(tasks), 0);
    return lp_tasks_of(&result);
}

#define TASKS(...) ((const struct task[]){__VA_ARGS__, {0}})
#define TASK(name, scheduled_s, start_s, finish_s, ...)                                            \
    {                                                                                              \
        .id = (name), .scheduled = (scheduled_s), .start = (start_s), .finish = (finish_s),        \
        __VA_ARGS__                                                                                \
    }

/* Of the last attempt. */
static const struct lp_task_row *row(const char *id)
{
    const struct lp_tasks *out = lp_tasks_of(&result);
    const struct lp_task_row *found = NULL;
    for (size_t i = 0; i < out->row_count; i++)
        if (strcmp(out->rows[i].id, id) == 0)
            found = &out->rows[i];
    assert_non_null(found);
    return found;
}

static bool warned(const char *code)
{
    for (size_t i = 0; i < result.warnings.count; i++)
        if (strcmp(result.warnings.items[i].code, code) == 0)
            return true;
    return false;
}

/* Runs of 60, 120, 40 and 30 s, after waits of 10, 30, 130 and 10 s. The longest runs lie through
 * b, but c finishes after it. */
static const struct task diamond[] = {
    TASK("a", 0, 10, 70),
    TASK("b", 0, 100, 220, .needs = "a", .pool = "mac"),
    TASK("c", 0, 200, 240, .needs = "a"),
    TASK("d", 0, 250, 280, .needs = "bc"),
    {0},
};

TEST(the_critical_path_is_the_longest_chain_of_runs)
{
    const struct lp_task_version *version = analyse(diamond)->versions;
    assert_int_equal(version->critical_path_count, 3);
    assert_string_equal(version->critical_path[0], "a");
    assert_string_equal(version->critical_path[1], "b");
    assert_string_equal(version->critical_path[2], "d");
    assert_figure(version->ideal_s, 60 + 120 + 30);
    assert_figure(version->work_s, 250);
    assert_figure(version->slowdown, 280.0 / 210);
    assert_figure(version->chain_slowdown, (70.0 + 170 + 40) / 210);
}

TEST(slack_is_how_much_longer_a_task_could_run)
{
    analyse(diamond);
    assert_figure(row("b")->slack_s, 0);
    assert_true(row("b")->critical);
    assert_figure(row("c")->slack_s, 120 - 40);
    assert_false(row("c")->critical);
}

TEST(a_wait_begins_when_the_last_dependency_finishes)
{
    const struct lp_task_class *all = &analyse(diamond)->overall.all;
    assert_figure(row("d")->ready_s, 240);
    assert_figure(row("d")->wait_s, 10);
    assert_figure(row("d")->naive_wait_s, 250);
    assert_figure(all->wait.mean, (10 + 30 + 130 + 10) / 4.0);
    assert_figure(all->wait.p50, 10);
    assert_figure(all->wait.p90, 130);
    assert_figure(all->naive_wait.mean, (10 + 100 + 200 + 250) / 4.0);
}

TEST(the_chain_that_finished_last_divides_the_turnaround)
{
    const struct lp_tasks *out = analyse(diamond);
    assert_figure(out->versions->turnaround_s, 280);
    assert_figure(out->versions->running_s, 60 + 40 + 30);
    assert_figure(out->versions->waiting_s, 10 + 130 + 10);
    assert_figure(out->versions->other_s, 0);
    assert_string_equal(out->versions->chain[1].id, "c");
    assert_string_equal(out->pools[0].all.name, "linux");
    assert_figure(out->pools[0].held_up_s, 150);
    assert_figure(out->pools[1].held_up_s, 0);
}

TEST(idle_time_is_elapsed_but_not_turnaround)
{
    const struct lp_task_version *version =
        analyse(TASKS(TASK("a", 0, 0, 100), TASK("b", 1000, 1020, 1050, .needs = "a")))->versions;
    assert_figure(row("b")->wait_s, 20);
    assert_figure(version->elapsed_s, 1050);
    assert_figure(version->turnaround_s, 100 + 50);
    assert_figure(version->slowdown, 150.0 / 130);
}

TEST(an_earlier_attempt_costs_turnaround_but_not_ideal_time)
{
    const struct lp_tasks *out =
        analyse(TASKS(TASK("a", 0, 5, 50), TASK("a", 0, 60, 160, .attempt = 1)));
    assert_figure(row("a")->wait_s, 10);
    assert_figure(out->versions->ideal_s, 100);
    assert_figure(out->versions->rerun_s, 50);
    assert_figure(out->versions->other_s, 0);
    assert_int_equal(out->reruns.attempts, 1);
    assert_figure(out->reruns.run_s, 45);
    assert_figure(out->reruns.wait_s, 5);
}

TEST(edges_pass_through_a_record_that_was_left_out)
{
    const struct lp_tasks *out =
        analyse(TASKS(TASK("a", 0, 0, 100), TASK("b", 0, 0, 0, .needs = "a", .left_out = "skipped"),
                      TASK("c", 0, 110, 130, .needs = "b")));
    assert_int_equal(out->used, 2);
    assert_figure(row("c")->wait_s, 10);
    assert_figure(out->versions->ideal_s, 120);
}

TEST(a_stated_ready_time_stands_in_for_a_missing_dependency)
{
    const struct lp_tasks *out =
        analyse(TASKS(TASK("a", 0, 100, 110, .needs = "z", .ready = 70),
                      TASK("b", 0, 100, 110, .needs = "z"), TASK("c", 0, 100, 110, .ready = 70)));
    assert_figure(row("a")->wait_s, 30);
    assert_figure(row("b")->wait_s, 100);
    assert_figure(row("c")->wait_s, 100);
    assert_int_equal(out->edges.missing, 2);
    assert_int_equal(out->edges.uncertain_waits, 1);
}

TEST(a_dependency_that_finished_too_late_is_a_broken_edge)
{
    const struct lp_tasks *out =
        analyse(TASKS(TASK("a", 0, 0, 100), TASK("b", 0, 40, 120, .needs = "a")));
    assert_int_equal(out->edges.broken, 1);
    assert_figure(row("b")->wait_s, 40);
    assert_figure(out->versions->slowdown, 120.0 / 180);
    assert_true(warned("slowdown_below_one"));
}

TEST(an_edge_to_another_version_delays_but_is_not_critical)
{
    const struct lp_tasks *out =
        analyse(TASKS(TASK("a", 0, 0, 100), TASK("b", 0, 110, 130, .needs = "a", .version = "w")));
    assert_string_equal(out->versions->id, "w");
    assert_figure(out->versions->ideal_s, 20);
    assert_figure(out->versions->waiting_s, 10);
    assert_figure(out->versions->other_s, 100);
}

TEST(a_generators_dependant_waits_for_all_that_it_generated)
{
    const struct lp_tasks *out =
        analyse(TASKS(TASK("g", 0, 0, 10), TASK("a", 0, 15, 115, .generator = "g"),
                      TASK("z", 0, 120, 130, .needs = "g")));
    assert_int_equal(out->edges.implied, 2);
    assert_figure(row("a")->wait_s, 5);
    assert_figure(row("z")->wait_s, 5);
    assert_figure(out->versions->ideal_s, 10 + 100 + 10);
}

static const struct task group[] = {
    TASK("a", 0, 0, 100, .group = "tests"),
    TASK("b", 0, 105, 155, .group = "tests"),
    {0},
};

TEST(a_single_host_group_is_a_chain)
{
    assert_figure(analyse(group)->versions->ideal_s, 100 + 50);
    assert_figure(row("b")->wait_s, 5);
}

TEST(implied_edges_can_be_switched_off)
{
    query.no_implied_edges = true;
    assert_figure(analyse(group)->versions->ideal_s, 100);
    assert_figure(row("b")->wait_s, 105);
}

TEST(a_cycle_costs_only_its_own_version_the_ideal_time)
{
    const struct lp_tasks *out =
        analyse(TASKS(TASK("a", 0, 0, 10, .needs = "b"), TASK("b", 0, 15, 30, .needs = "a"),
                      TASK("c", 0, 10, 20, .version = "w")));
    assert_figure(out->versions[0].slowdown, 2);
    assert_int_equal(out->versions[1].cycle_count, 2);
    assert_true(isnan(out->versions[1].ideal_s));
    assert_figure(out->versions[1].turnaround_s, 30);
    assert_figure(row("b")->wait_s, 5);
    assert_true(warned("cycle"));
}

TEST(pools_are_ranked_by_waits_strictly_over_the_threshold)
{
    const struct lp_tasks *out =
        analyse(TASKS(TASK("a", 0, 600, 700), TASK("b", 0, 600, 700),
                      TASK("c", 0, 601, 700, .pool = "mac"), TASK("d", 0, 0, 601, .pool = "mac")));
    assert_string_equal(out->pools[0].all.name, "mac");
    assert_figure(out->pools[0].all.over[0].share, 0.5);
    assert_int_equal(out->pools[1].all.over[0].tasks, 0);
    /* One task ends at the instant that the next starts. */
    assert_figure(out->pools[0].peak_running, 1);
    assert_figure(out->pools[1].peak_running, 2);
    const struct lp_wait_bin *last = &out->pools[1].bins[out->pools[1].bin_count - 1];
    assert_figure(last->to_s, 600);
    assert_int_equal(last->tasks, 2);
}

TEST(the_timeline_gives_means_over_time)
{
    const struct lp_pool_moment *moments =
        analyse(TASKS(TASK("a", 0, 150, 450), TASK("b", 0, 30, 60)))->pools->moments;
    assert_figure(moments[0].waiting, (150 + 30) / 300.0);
    assert_figure(moments[0].running, (150 + 30) / 300.0);
    assert_figure(moments[0].mean_wait_s, 90);
    assert_figure(moments[1].running, 0.5);
    assert_true(isnan(moments[1].mean_wait_s));
}

TEST(a_filter_keeps_the_other_tasks_as_dependencies)
{
    *LP_APPEND(query.filter.pools.items, query.filter.pools.count) = "m*";
    const struct lp_tasks *out = analyse(diamond);
    assert_int_equal(out->used, 1);
    assert_figure(out->overall.all.wait.mean, 30);
    assert_figure(out->versions->ideal_s, 210);
}

TEST(a_filter_that_leaves_nothing_is_an_error)
{
    query.filter.from_ns = 1;
    assert_true(try_to_analyse(diamond) < 0);
    assert_contains(err.text, "no task is left");
}

static void what_if(enum lp_task_change_kind kind, const char *pattern, double factor,
                    double amount)
{
    struct lp_task_scenario *scenario = LP_APPEND(query.scenarios, query.scenario_count);
    scenario->text = pattern;
    *LP_APPEND(scenario->changes, scenario->change_count) =
        (struct lp_task_change){kind, lp_strdup(pattern), factor, amount};
}

static const struct task one_host[] = {
    TASK("a", 0, 0, 100),
    TASK("b", 0, 100, 200),
    TASK("c", 0, 200, 300),
    {0},
};

TEST(a_second_host_takes_the_second_task_at_once)
{
    what_if(LP_CHANGE_HOSTS, "linux", 1, 1);
    const struct lp_what_if *answer = analyse(one_host)->what_ifs;
    assert_figure(answer->recorded_hosts, 1);
    assert_figure(answer->hosts, 2);
    assert_figure(answer->error_s, 0);
    assert_figure(answer->unchanged.mean_wait_s, 100);
    assert_figure(answer->changed.mean_wait_s, (0 + 0 + 100) / 3.0);
    assert_figure(answer->changed.mean_turnaround_s, 200);
}

TEST(a_faster_task_shortens_the_waits_behind_it)
{
    what_if(LP_CHANGE_RUN_TIME, "a", 0.5, 0);
    const struct lp_what_if *answer = analyse(one_host)->what_ifs;
    assert_int_equal(answer->tasks, 1);
    assert_figure(answer->changed.mean_wait_s, (0 + 50 + 150) / 3.0);
    assert_figure(answer->changed.mean_turnaround_s, 250);
}

TEST(a_task_in_another_pool_moves_with_its_dependency_and_keeps_its_wait)
{
    what_if(LP_CHANGE_RUN_TIME, "a", 0, 40);
    const struct lp_what_if *answer =
        analyse(TASKS(TASK("a", 0, 0, 100), TASK("b", 0, 130, 150, .needs = "a", .pool = "mac")))
            ->what_ifs;
    assert_figure(answer->unchanged.mean_turnaround_s, 150);
    assert_figure(answer->changed.mean_turnaround_s, 40 + 30 + 20);
}

TEST(the_replay_keeps_the_recorded_order_whatever_the_priorities)
{
    what_if(LP_CHANGE_HOSTS, "linux", 1, 0);
    const struct lp_what_if *answer = analyse(TASKS(TASK("a", 0, 0, 100), TASK("b", 0, 100, 200),
                                                    TASK("c", 0, 200, 210, .priority = 5)))
                                          ->what_ifs;
    assert_figure(answer->unchanged.mean_wait_s, (0 + 100 + 200) / 3.0);
    assert_figure(answer->error_s, 0);
}

TEST(a_pool_cannot_lose_its_last_host)
{
    what_if(LP_CHANGE_HOSTS, "linux", 1, -1);
    assert_true(try_to_analyse(one_host) < 0);
    assert_contains(err.text, "none of its 1 hosts");
}

TEST(a_comparison_of_single_task_versions_has_welchs_interval)
{
    struct lp_task_sides *sides = LP_APPEND(query.comparisons, query.comparison_count);
    sides->first = sides->second = lp_task_filter_all();
    sides->first.text = "before";
    sides->second.text = "after";
    sides->first.to_ns = sides->second.from_ns = 100 * LP_SECOND_NS;
    const struct lp_task_difference *wait =
        &analyse(TASKS(TASK("a", 0, 10, 90, .version = "1"), TASK("b", 0, 20, 90, .version = "2"),
                       TASK("c", 0, 30, 90, .version = "3"),
                       TASK("d", 100, 140, 190, .version = "4"),
                       TASK("e", 100, 150, 190, .version = "5"),
                       TASK("f", 100, 160, 190, .version = "6")))
             ->comparisons->differences[1];
    /* Each side has a variance of 100, and Student's 97.5% point at 4 degrees is 2.776445. */
    assert_string_equal(wait->measure, "mean_wait_s");
    assert_figure(wait->difference, 30);
    assert_near(wait->low, 30 - 2.776445 * sqrt(200.0 / 3), 1e-4);
    assert_near(wait->high, 30 + 2.776445 * sqrt(200.0 / 3), 1e-4);
}

/* A task of one minute, scheduled at 0. */
static struct task *add_minute_task(struct task *tasks, size_t *count, int64_t start)
{
    static char ids[256][8];
    snprintf(ids[*count], sizeof ids[0], "t%u", (uint8_t)*count);
    tasks[*count] = (struct task)TASK(ids[*count], 0, start, start + 60);
    return &tasks[(*count)++];
}

TEST(a_level_count_under_a_growing_queue_is_a_host_cap)
{
    struct task tasks[161] = {0};
    size_t count = 0;
    for (int64_t i = 0; i < 160; i++) /* Six come each minute, and four hosts serve four. */
        add_minute_task(tasks, &count, i / 4 * 60 + i % 4 * 10)->scheduled = i * 10;
    const struct lp_tasks *out = analyse(tasks);
    assert_int_equal(out->event_count, 1);
    assert_int_equal(out->events->kind, LP_EVENT_HOST_CAP);
    assert_figure(out->events->running, 4);
}

TEST(a_fall_under_a_standing_queue_is_a_loss_of_capacity)
{
    struct task tasks[241] = {0};
    size_t count = 0;
    for (int64_t minute = 0; minute < 20; minute++)
        for (int host = 0; host < (minute < 10 ? 20 : 4); host++)
            add_minute_task(tasks, &count, minute * 60);
    const struct lp_tasks *out = analyse(tasks);
    assert_int_equal(out->event_count, 1);
    assert_int_equal(out->events->kind, LP_EVENT_CAPACITY_LOSS);
    assert_figure(out->events->from_s, 600);
    assert_figure(out->events->running, 20);
    assert_figure(out->events->running_after, 4);
    assert_figure(out->events->queue_from, 40);
}

TEST(intervals_that_touch_or_overlap_are_merged)
{
    int64_t from[] = {50, 0, 10, 55};
    int64_t to[] = {70, 10, 20, 60};
    assert_int_equal(lp_activity_merge(from, to, 4), 2);
    assert_int_equal(lp_activity_within(from, to, 2, INT64_MIN, INT64_MAX), 20 + 20);
    assert_int_equal(lp_activity_within(from, to, 2, 15, 52), 5 + 2);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_critical_path_is_the_longest_chain_of_runs),
        CASE(slack_is_how_much_longer_a_task_could_run),
        CASE(a_wait_begins_when_the_last_dependency_finishes),
        CASE(the_chain_that_finished_last_divides_the_turnaround),
        CASE(idle_time_is_elapsed_but_not_turnaround),
        CASE(an_earlier_attempt_costs_turnaround_but_not_ideal_time),
        CASE(edges_pass_through_a_record_that_was_left_out),
        CASE(a_stated_ready_time_stands_in_for_a_missing_dependency),
        CASE(a_dependency_that_finished_too_late_is_a_broken_edge),
        CASE(an_edge_to_another_version_delays_but_is_not_critical),
        CASE(a_generators_dependant_waits_for_all_that_it_generated),
        CASE(a_single_host_group_is_a_chain),
        CASE(implied_edges_can_be_switched_off),
        CASE(a_cycle_costs_only_its_own_version_the_ideal_time),
        CASE(pools_are_ranked_by_waits_strictly_over_the_threshold),
        CASE(the_timeline_gives_means_over_time),
        CASE(a_filter_keeps_the_other_tasks_as_dependencies),
        CASE(a_filter_that_leaves_nothing_is_an_error),
        CASE(a_second_host_takes_the_second_task_at_once),
        CASE(a_faster_task_shortens_the_waits_behind_it),
        CASE(a_task_in_another_pool_moves_with_its_dependency_and_keeps_its_wait),
        CASE(the_replay_keeps_the_recorded_order_whatever_the_priorities),
        CASE(a_pool_cannot_lose_its_last_host),
        CASE(a_comparison_of_single_task_versions_has_welchs_interval),
        CASE(a_level_count_under_a_growing_queue_is_a_host_cap),
        CASE(a_fall_under_a_standing_queue_is_a_loss_of_capacity),
        CASE(intervals_that_touch_or_overlap_are_merged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
