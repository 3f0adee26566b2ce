/* One agent's events of a step, in the orders in which outages can deliver it. */
#include "base/clock.h"
#include "fleet/coordinator/aggregator.h"
#include "load/load_json.h"
#include "text/yaml.h"
#include "unit.h"

#define INTERVAL_NS (50 * LP_MS)

struct fixture {
    struct lp_node *document;
    struct lp_plan plan;
    struct lp_timeline_recorder recorder;
    struct lp_aggregator *aggregator;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = lp_alloc(sizeof *fixture);
    struct lp_error err;
    char text[] = "{duration: 1m, jobs: [{name: web, type: http}]}";
    const struct lp_input input = {.name = "plan", .data = text, .size = strlen(text)};
    assert_int_equal(lp_yaml_parse(&input, &fixture->document, &err), 0);
    assert_int_equal(lp_plan_read(fixture->document, 1, &fixture->plan, &err), 0);
    lp_timeline_recorder_init(&fixture->recorder, &fixture->plan, INTERVAL_NS, NULL);
    fixture->aggregator = lp_aggregator_new(&fixture->plan, 1, &fixture->recorder.subscriber);
    lp_aggregator_open_stage(fixture->aggregator, LP_S);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    lp_aggregator_freep(&fixture->aggregator);
    lp_timeline_recorder_done(&fixture->recorder);
    lp_plan_done(&fixture->plan);
    lp_node_freep(&fixture->document);
    free(fixture);
    return 0;
}

/* Takes the message, and sends it with so many successes of the job. */
static void send_figures(const struct fixture *fixture, json_t *message, const char *job,
                         uint64_t ok)
{
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    struct lp_row *row = LP_APPEND(step.rows, step.row_count);
    *row = (struct lp_row){.name = lp_strdup(job), .op = lp_strdup("http"), .due = ok, .ok = ok};
    lp_histogram_add(&row->latency, 1000, ok);
    lp_histogram_add(&row->service, 1000, ok);
    lp_json_put(message, "figures", lp_load_json_write_step(&step));
    LP_AUTO(lp_freep) char *text = lp_message_text(message);
    LP_AUTO(lp_message_done) struct lp_message received = {0};
    assert_int_equal(lp_message_parse(&received, text, strlen(text)), 0);
    lp_aggregator_add(fixture->aggregator, 0, &received);
}

static void send_interval(const struct fixture *fixture, uint64_t number, const char *job)
{
    json_t *message = lp_message_new(LP_MESSAGE_INTERVAL);
    lp_message_put_integer(message, "lap", number);
    lp_message_put_integer(message, "at_ns", number * INTERVAL_NS);
    send_figures(fixture, message, job, 1);
}

/* Each holds one request. */
static void send_intervals(const struct fixture *fixture, uint64_t first, uint64_t last)
{
    for (uint64_t number = first; number <= last; number++)
        send_interval(fixture, number, "web");
}

/* Whether it counted. */
static bool send_report(const struct fixture *fixture, uint64_t intervals, const char *error)
{
    json_t *message = lp_message_new(LP_MESSAGE_REPORT);
    lp_message_put_integer(message, "laps", intervals);
    lp_json_put(message, "error", lp_json_string(error));
    send_figures(fixture, message, "web", intervals);
    return lp_aggregator_has_report(fixture->aggregator, 0);
}

static void check_close(struct fixture *fixture, uint64_t ok, uint64_t over_time,
                        const char *warning)
{
    struct lp_member *member = &(struct lp_member){.name = "far"};
    LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    lp_aggregator_warn_of_gaps(fixture->aggregator, &member, 1, &warnings);
    lp_aggregator_close(fixture->aggregator, &member, &step);
    lp_timeline_recorder_finish(&fixture->recorder, &step);
    uint64_t samples = 0;
    for (size_t i = 0; i < step.rows->timeline.count; i++)
        samples += step.rows->timeline.items[i].latency.count;
    assert_int_equal(step.rows->ok, ok);
    assert_int_equal(samples, over_time);
    assert_int_equal(warnings.count, warning != NULL);
    if (warning) {
        assert_string_equal(warnings.items->code, "lost_intervals");
        assert_contains(warnings.items->message, warning);
    }
}

static void a_report_waits_for_the_intervals_that_it_overtook(void **state)
{
    send_intervals(*state, 0, 2);
    send_intervals(*state, 7, 9);
    assert_false(send_report(*state, 10, NULL));
    send_intervals(*state, 0, 9);
    assert_true(send_report(*state, 10, NULL));
    check_close(*state, 10, 10, NULL);
}

static void all_that_the_agent_kept_can_be_sent_twice(void **state)
{
    send_intervals(*state, 0, 299);
    send_intervals(*state, 44, 299);
    send_intervals(*state, 40, 43); /* From a connection that was given up on. */
    assert_true(send_report(*state, 300, NULL));
    check_close(*state, 300, 300, NULL);
}

static void a_long_outage_costs_only_the_intervals_that_the_agent_dropped(void **state)
{
    send_intervals(*state, 0, 9);
    send_intervals(*state, 44, 299);
    assert_true(send_report(*state, 300, NULL));
    check_close(*state, 300, 266, "step 1: latency over time lacks 34 intervals of agent far;");
}

static void an_interval_far_ahead_does_not_shut_out_those_sent_again(void **state)
{
    send_intervals(*state, 0, 99);
    send_intervals(*state, 399, 399);
    assert_false(send_report(*state, 400, NULL));
    send_intervals(*state, 145, 399);
    assert_false(send_report(*state, 400, NULL));
    send_intervals(*state, 144, 399);
    assert_true(send_report(*state, 400, NULL));
    check_close(*state, 400, 356, "lacks 44 intervals");
}

static void an_invalid_interval_costs_only_itself(void **state)
{
    send_intervals(*state, 0, 2);
    send_interval(*state, 3, "other");
    send_intervals(*state, 4, 9);
    assert_true(send_report(*state, 10, NULL));
    check_close(*state, 10, 9, "lacks 1 interval of");
}

static void a_report_with_an_error_waits_for_nothing(void **state)
{
    send_intervals(*state, 0, 2);
    assert_true(send_report(*state, 10, "stopped by signal 15"));
    check_close(*state, 10, 3, "lacks 7 intervals");
}

static void a_lost_agent_counts_with_every_interval_that_came(void **state)
{
    send_intervals(*state, 0, 2);
    send_intervals(*state, 5, 6);
    check_close(*state, 5, 5, "lacks 2 intervals");
}

#define WITH_FIXTURE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_report_waits_for_the_intervals_that_it_overtook),
        WITH_FIXTURE(all_that_the_agent_kept_can_be_sent_twice),
        WITH_FIXTURE(a_long_outage_costs_only_the_intervals_that_the_agent_dropped),
        WITH_FIXTURE(an_interval_far_ahead_does_not_shut_out_those_sent_again),
        WITH_FIXTURE(an_invalid_interval_costs_only_itself),
        WITH_FIXTURE(a_report_with_an_error_waits_for_nothing),
        WITH_FIXTURE(a_lost_agent_counts_with_every_interval_that_came),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
