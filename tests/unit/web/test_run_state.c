#include "unit.h"

#include "base/clock.h"
#include "text/json/json.h"
#include "text/yaml.h"
#include "web/prometheus.h"
#include "web/run_json.h"
#include "web/run_state.h"

struct fixture {
    struct lp_plan plan;
    struct lp_run_state state;
    struct lp_live_point *points; /* Without their counts. */
    size_t point_count;
};

static void fixture_done(struct fixture *fixture)
{
    lp_run_state_done(&fixture->state);
    lp_plan_done(&fixture->plan);
    free(fixture->points);
}

#define FIXTURE(name, plan)                                                                        \
    LP_AUTO(fixture_done) struct fixture name = {0};                                               \
    begin(&(name), (plan))

#define FLEET(agents, keys)                                                                        \
    "{duration: 10h, fleet: {provider: local, agents: " #agents "},"                               \
    " jobs: [{name: web, type: http, " keys "}]}"

static void begin(struct fixture *fixture, const char *plan)
{
    struct lp_error err;
    LP_AUTO(lp_freep) char *text = lp_strdup(plan);
    const struct lp_input input = {.name = "plan", .data = text, .size = strlen(text)};
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    if (lp_yaml_parse(&input, &document, &err) < 0 ||
        lp_plan_read(document, 1, &fixture->plan, &err) < 0)
        fail_msg("%s", err.text);
    lp_run_state_begin_step(&fixture->state, &fixture->plan, LP_S, NULL, 0);
}

static void send_row(struct fixture *fixture, uint32_t agent, uint64_t second,
                     const struct lp_row *row)
{
    const struct lp_interval_event event = {agent, second * LP_S, row, &(size_t){0}, 1};
    lp_run_state_add_interval(&fixture->state, &event, (double)second + 1);
}

/* One whole second, in which `count` requests succeeded. */
static void send_second(struct fixture *fixture, uint32_t agent, uint64_t second, uint64_t count,
                        uint64_t latency_ns)
{
    LP_AUTO(lp_row_done)
    struct lp_row row = {.due = count, .ok = count, .per_second = (double)count, .active_s = 1};
    lp_histogram_add(&row.latency, latency_ns, count);
    send_row(fixture, agent, second, &row);
}

static void collect(const struct lp_live_point *point, void *context)
{
    struct fixture *fixture = context;
    *LP_APPEND(fixture->points, fixture->point_count) = *point;
}

static size_t read_points(struct fixture *fixture)
{
    fixture->point_count = 0;
    lp_live_series_each_point(&fixture->state.jobs[0]->series, 0, collect, fixture);
    return fixture->point_count;
}

static void assert_percentile(uint64_t got_ns, uint64_t want_ns)
{
    assert_in_range(got_ns, want_ns, want_ns + want_ns / 125);
}

TEST(a_second_is_not_shown_while_agents_are_still_adding_to_it)
{
    FIXTURE(fixture, FLEET(2, "rate: 100"));
    send_second(&fixture, 0, 0, 100, LP_MS);
    assert_int_equal(read_points(&fixture), 0);
    send_second(&fixture, 1, 0, 80, 5 * LP_MS);
    assert_int_equal(read_points(&fixture), 1);
    assert_near(fixture.points[0].asked, 200, 1e-9);
    assert_near(fixture.points[0].per_second, 180, 1e-9);
    assert_percentile(fixture.points[0].percentile_ns[0], LP_MS);
    assert_percentile(fixture.points[0].percentile_ns[1], 5 * LP_MS);
}

TEST(a_silent_agent_lowers_the_achieved_rate_and_heads_the_slowest)
{
    FIXTURE(fixture, FLEET(3, "rate: 100"));
    send_second(&fixture, 1, 0, 100, LP_MS);
    for (uint64_t second = 0; second < 6; second++) {
        send_second(&fixture, 0, second, 100, 2 * LP_MS);
        send_second(&fixture, 2, second, 100, 9 * LP_MS);
    }
    assert_int_equal(read_points(&fixture), 4);
    assert_near(fixture.points[0].per_second, 300, 1e-9);
    assert_near(fixture.points[3].per_second, 200, 1e-9);
    assert_near(fixture.points[3].asked, 300, 1e-9);

    struct lp_slow_agent slowest[2];
    uint32_t reporting = 0;
    assert_int_equal(lp_run_state_slowest(&fixture.state, slowest, 2, &reporting), 2);
    assert_int_equal(reporting, 2);
    assert_int_equal(slowest[0].index, 1);
    assert_near(slowest[0].silent_s, 5, 1e-9);
    assert_int_equal(slowest[1].index, 2);

    json_auto_t *run = lp_run_json(&fixture.state, 6);
    const json_t *listed = json_object_get(json_object_get(run, "fleet"), "slowest");
    assert_true(json_is_null(json_object_get(json_array_get(listed, 0), "per_second")));
}

TEST(ten_thousand_agents_make_one_point_a_second)
{
    FIXTURE(fixture, FLEET(10000, "rate: 10"));
    for (uint64_t second = 0; second < 2; second++)
        for (uint32_t agent = 0; agent < 10000; agent++)
            send_second(&fixture, agent, second, 10, (agent + 1) * LP_US);
    assert_int_equal(read_points(&fixture), 2);
    assert_near(fixture.points[1].per_second, 100000, 1e-6);
    assert_percentile(fixture.points[1].percentile_ns[3], 9900 * LP_US);

    struct lp_slow_agent slowest[3];
    uint32_t reporting = 0;
    assert_int_equal(lp_run_state_slowest(&fixture.state, slowest, 3, &reporting), 3);
    assert_int_equal(reporting, 10000);
    for (uint32_t i = 0; i < 3; i++)
        assert_int_equal(slowest[i].index, 9999 - i);
}

TEST(a_long_timeline_stays_short_and_keeps_its_counts_and_its_spike)
{
    FIXTURE(fixture, FLEET(1, "rate: 10"));
    for (uint64_t second = 0; second < 20000; second++)
        send_second(&fixture, 0, second, 10, second == 12345 ? LP_S : LP_MS);
    assert_in_range(read_points(&fixture), 300, 601);
    uint64_t ok = 0;
    for (size_t i = 0; i < fixture.point_count; i++) {
        const struct lp_live_point *point = &fixture.points[i];
        ok += point->ok;
        assert_near(point->per_second, 10, 1e-9);
        assert_percentile(point->percentile_ns[3],
                          point->start_s <= 12345 && 12345 < point->end_s ? LP_S : LP_MS);
    }
    assert_int_equal(ok, 200000);
}

TEST(the_asked_rate_follows_a_ramp)
{
    FIXTURE(fixture, "{jobs: [{name: web, type: http, phases: "
                     "[{duration: 2s, rate: {from: 0, to: 100}}, {duration: 1s, rate: 7}]}]}");
    for (uint64_t second = 0; second < 3; second++)
        send_second(&fixture, 0, second, 1, LP_MS);
    assert_int_equal(read_points(&fixture), 3);
    assert_near(fixture.points[0].asked, 25, 1e-9);
    assert_near(fixture.points[1].asked, 75, 1e-9);
    assert_near(fixture.points[2].asked, 7, 1e-9);
    assert_near(fixture.state.jobs[0]->phases[1].start_s, 2, 1e-9);
}

TEST(a_time_out_after_the_window_is_in_its_last_point)
{
    FIXTURE(fixture, "{duration: 2s, jobs: [{name: web, type: http}]}");
    send_second(&fixture, 0, 0, 5, LP_MS);
    send_second(&fixture, 0, 1, 5, LP_MS);
    LP_AUTO(lp_row_done) struct lp_row late = {.due = 1, .timed_out = 1, .per_second = NAN};
    lp_histogram_add(&late.latency, 5 * LP_S, 1);
    late.latency.at_least_ns = 5 * LP_S;
    send_row(&fixture, 0, 6, &late);
    assert_int_equal(read_points(&fixture), 2);
    assert_int_equal(fixture.points[1].errors, 1);
    assert_int_equal(fixture.points[1].at_least_ns, 5 * LP_S);
    assert_near(fixture.points[1].per_second, 5, 1e-9);
    assert_true(isnan(fixture.points[1].asked));
}

TEST(buckets_hold_what_is_at_most_their_bound_even_if_it_comes_late)
{
    FIXTURE(fixture, FLEET(2, "rate: 10"));
    send_second(&fixture, 0, 50, 3, LP_MS);
    send_second(&fixture, 1, 0, 4, 1010 * LP_US);
    send_second(&fixture, 1, 1, 1, 200 * LP_S);
    LP_AUTO(lp_buffer_done) struct lp_buffer out = {0};
    lp_prometheus_write(&out, &fixture.state, 0);
    const char *text = lp_buffer_terminate(&out).data;
    assert_contains(text, "le=\"0.0008\"} 0\n");
    assert_contains(text, "le=\"0.001\"} 3\n");
    assert_contains(text, "le=\"0.00125\"} 7\n");
    assert_contains(text, "le=\"100\"} 7\n");
    assert_contains(text, "le=\"+Inf\"} 8\n");
    assert_contains(text, "_sum{job_name=\"web\",op=\"http\"} 200.00704\n");
}

TEST(a_job_that_has_ended_is_no_longer_asked_for_anything)
{
    FIXTURE(fixture, "{duration: 1m, jobs: [{name: first, type: http, rate: 5, duration: 1s},"
                     " {name: second, type: http, rate: 7}]}");
    send_second(&fixture, 0, 0, 5, LP_MS);
    const struct lp_row idle = {.active_s = 1};
    lp_run_state_add_interval(&fixture.state,
                              &(struct lp_interval_event){0, 9 * LP_S, &idle, &(size_t){1}, 1}, 10);
    LP_AUTO(lp_buffer_done) struct lp_buffer out = {0};
    lp_prometheus_write(&out, &fixture.state, 10);
    assert_contains(lp_buffer_terminate(&out).data,
                    "gauge\nlongpole_asked_per_second{job_name=\"second\",op=\"http\"} 7\n");
}

TEST(a_paused_agent_lowers_neither_what_was_asked_nor_the_rate_of_the_others)
{
    FIXTURE(fixture, "{fleet: {provider: local, agents: 3}, jobs: [{name: web, type: http, phases: "
                     "[{duration: 7s, rate: 50}, {duration: 9s, rate: 0}]}]}");
    for (uint64_t second = 0; second < 7; second++) {
        send_second(&fixture, 0, second, 50, LP_MS);
        send_second(&fixture, 1, second, 50, LP_MS);
    }
    send_row(&fixture, 2, 5,
             &(struct lp_row){.due = 13, .ok = 13, .per_second = 2, .active_s = 6.5});
    send_row(&fixture, 2, 6,
             &(struct lp_row){.due = 300, .ok = 300, .per_second = 600, .active_s = 0.5});
    assert_int_equal(read_points(&fixture), 7);
    for (size_t i = 0; i < 7; i++) {
        assert_near(fixture.points[i].asked, 150, 1e-6);
        assert_near(fixture.points[i].active_s, 1, 1e-9);
        assert_near(fixture.points[i].per_second, i < 5 ? 100 : i == 5 ? 102 : 401, 1e-6);
    }
}

TEST(nothing_is_asked_of_agents_on_which_a_job_has_reached_its_limit)
{
    FIXTURE(fixture, FLEET(2, "rate: 10"));
    const struct lp_row ended = {.per_second = NAN};
    send_second(&fixture, 0, 0, 10, LP_MS);
    send_row(&fixture, 1, 0, &ended);
    assert_near(lp_live_job_asked(fixture.state.jobs[0]), 10, 1e-9);
    send_row(&fixture, 0, 1, &ended);
    send_row(&fixture, 1, 1, &ended);
    assert_true(isnan(lp_live_job_asked(fixture.state.jobs[0])));
    assert_int_equal(read_points(&fixture), 1);
    assert_near(fixture.points[0].per_second, 10, 1e-9);
}

TEST(nothing_is_asked_after_a_jobs_last_interval)
{
    FIXTURE(fixture, "{duration: 2s, jobs: [{name: web, type: http, rate: 5}]}");
    send_second(&fixture, 0, 0, 5, LP_MS);
    assert_near(lp_live_job_asked(fixture.state.jobs[0]), 5, 1e-9);
    send_second(&fixture, 0, 1, 5, LP_MS);
    assert_true(isnan(lp_live_job_asked(fixture.state.jobs[0])));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_second_is_not_shown_while_agents_are_still_adding_to_it),
        cmocka_unit_test(a_silent_agent_lowers_the_achieved_rate_and_heads_the_slowest),
        cmocka_unit_test(ten_thousand_agents_make_one_point_a_second),
        cmocka_unit_test(a_long_timeline_stays_short_and_keeps_its_counts_and_its_spike),
        cmocka_unit_test(a_paused_agent_lowers_neither_what_was_asked_nor_the_rate_of_the_others),
        cmocka_unit_test(nothing_is_asked_of_agents_on_which_a_job_has_reached_its_limit),
        cmocka_unit_test(nothing_is_asked_after_a_jobs_last_interval),
        cmocka_unit_test(the_asked_rate_follows_a_ramp),
        cmocka_unit_test(a_time_out_after_the_window_is_in_its_last_point),
        cmocka_unit_test(buckets_hold_what_is_at_most_their_bound_even_if_it_comes_late),
        cmocka_unit_test(a_job_that_has_ended_is_no_longer_asked_for_anything),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
