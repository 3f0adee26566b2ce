/* The stream with its two subscribers. Latencies are small enough to be exact in a histogram. */
#include "engine/interval_stream.h"

#include <math.h>

#include "base/clock.h"
#include "engine/live.h"
#include "plan/plans.h"

#define TWO_JOBS "duration: 200s\njobs: [{name: a, type: cpu}, {name: b, type: cpu}]"

/* One second of job b on one agent, with one failure. */
static void publish(struct lp_interval_subscriber *first, uint32_t agent, uint64_t second,
                    uint64_t ok, uint64_t latency_ns)
{
    LP_AUTO(lp_row_done)
    struct lp_row row = {
        .due = ok + 1, .ok = ok, .failed = 1, .per_second = (double)ok, .active_s = 1};
    lp_histogram_add(&row.latency, latency_ns, ok);
    lp_interval_publish(first,
                        &(struct lp_interval_event){agent, second * LP_S, &row, &(size_t){1}, 1});
}

struct counter {
    struct lp_interval_subscriber subscriber;
    uint64_t count;
};

static void count_in_order(struct lp_interval_subscriber *subscriber,
                           const struct lp_interval_event *event)
{
    struct counter *counter = LP_CONTAINER(subscriber, struct counter, subscriber);
    assert_int_equal(event->at_ns, counter->count * LP_S);
    counter->count++;
}

TEST(every_subscriber_gets_every_interval_and_only_the_timeline_joins_them)
{
    PLAN(plan, TWO_JOBS);
    struct counter last = {.subscriber = {count_in_order, NULL}};
    LP_AUTO(lp_timeline_recorder_done) struct lp_timeline_recorder recorder = {0};
    lp_timeline_recorder_init(&recorder, &plan, LP_S, &last.subscriber);
    struct counter first = {.subscriber = {count_in_order, &recorder.subscriber}};
    for (uint64_t second = 0; second <= 200; second++) /* The last is past the job's end. */
        publish(&first.subscriber, 0, second, 2, 100);
    assert_int_equal(first.count, 201);
    assert_int_equal(last.count, 201);

    LP_AUTO(lp_step_done) struct lp_step step = {0};
    struct lp_row *row = LP_APPEND(step.rows, step.row_count);
    *row = (struct lp_row){.name = lp_strdup("b"), .op = lp_strdup("cpu")};
    lp_timeline_recorder_finish(&recorder, &step);
    assert_int_equal(row->timeline.length_ns, 4 * LP_S);
    assert_int_equal(row->timeline.count, 50);
    assert_int_equal(row->timeline.items[0].latency.count, 8);
    assert_int_equal(row->timeline.items[49].errors, 5);
}

struct display {
    struct lp_progress progress;
    struct lp_progress_job job;
};

static void keep_job_b(struct lp_progress *progress, const struct lp_progress_event *event)
{
    assert_int_equal(event->job_count, 2);
    assert_true(isnan(event->jobs[0].per_second) && isnan(event->jobs[0].p99_ns));
    LP_CONTAINER(progress, struct display, progress)->job = event->jobs[1];
}

static void assert_shown(struct lp_live *live, double per_second, double p99_ns, uint64_t errors)
{
    live->progress.show(&live->progress, &(struct lp_progress_event){.phase = LP_PHASE_MEASURE});
    const struct lp_progress_job *job = &LP_CONTAINER(live->display, struct display, progress)->job;
    assert_near(job->per_second, per_second, 1e-9);
    assert_near(job->p99_ns, p99_ns, 0);
    assert_int_equal(job->errors, errors);
}

TEST(the_display_adds_the_latest_second_of_each_agent)
{
    PLAN(plan, TWO_JOBS);
    struct display display = {.progress = {keep_job_b}};
    LP_AUTO(lp_live_done) struct lp_live live = {0};
    lp_live_init(&live, &plan, 2, LP_S, &display.progress, NULL);
    publish(&live.subscriber, 0, 0, 10, 100);
    publish(&live.subscriber, 1, 0, 30, 900);
    assert_shown(&live, 40, 900, 2);
    publish(&live.subscriber, 0, 2, 20, 200);
    assert_shown(&live, 50, 200, 3);
    publish(&live.subscriber, 1, 1, 30, 900); /* Too late for the p99. */
    assert_shown(&live, 50, 200, 4);
}

static double shown_with(struct lp_live *live, uint64_t left_s)
{
    live->progress.show(&live->progress, &(struct lp_progress_event){.phase = LP_PHASE_MEASURE,
                                                                     .left_ns = left_s * LP_S});
    return LP_CONTAINER(live->display, struct display, progress)->job.per_second;
}

TEST(the_display_drops_a_silent_agent_and_a_job_that_has_ended)
{
    PLAN(plan, TWO_JOBS);
    struct display display = {.progress = {keep_job_b}};
    LP_AUTO(lp_live_done) struct lp_live live = {0};
    lp_live_init(&live, &plan, 2, LP_S, &display.progress, NULL);
    shown_with(&live, 200);
    publish(&live.subscriber, 1, 0, 30, 900);
    for (uint64_t second = 0; second < 5; second++) {
        publish(&live.subscriber, 0, second, 10, 100);
        assert_near(shown_with(&live, 199 - second), second < 2 ? 40 : 10, 1e-9);
    }
    const struct lp_row ended = {.per_second = NAN};
    lp_interval_publish(&live.subscriber,
                        &(struct lp_interval_event){0, 5 * LP_S, &ended, &(size_t){1}, 1});
    assert_near(shown_with(&live, 194), 0, 0);
    assert_true(isnan(shown_with(&live, 190)) && isnan(display.job.p99_ns));
}

TEST(a_rate_falls_to_nothing_and_not_to_a_remainder)
{
    PLAN(plan, TWO_JOBS);
    struct display display = {.progress = {keep_job_b}};
    LP_AUTO(lp_live_done) struct lp_live live = {0};
    lp_live_init(&live, &plan, 1, LP_S, &display.progress, NULL);
    publish(&live.subscriber, 0, 0, 1000, 100);
    const struct lp_row stalled = {.active_s = 0.999};
    lp_interval_publish(&live.subscriber,
                        &(struct lp_interval_event){0, LP_S, &stalled, &(size_t){1}, 1});
    assert_near(shown_with(&live, 198), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_subscriber_gets_every_interval_and_only_the_timeline_joins_them),
        cmocka_unit_test(the_display_drops_a_silent_agent_and_a_job_that_has_ended),
        cmocka_unit_test(a_rate_falls_to_nothing_and_not_to_a_remainder),
        cmocka_unit_test(the_display_adds_the_latest_second_of_each_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
