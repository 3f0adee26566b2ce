/* One agent's news of a step, in the orders in which outages can deliver it. */
#include "base/clock.h"
#include "fleet/coordinator/aggregator.h"
#include "load/load_json.h"
#include "text/yaml.h"
#include "unit.h"

#define LAP_NS (50 * LP_MS)

struct books {
    struct lp_node *document;
    struct lp_plan plan;
    struct lp_aggregator *ledger;
};

static int open_books(void **state)
{
    struct books *books = *state = lp_alloc(sizeof *books);
    struct lp_error err;
    char text[] = "{duration: 1m, jobs: [{name: web, type: http}]}";
    const struct lp_input input = {.name = "plan", .data = text, .size = strlen(text)};
    assert_int_equal(lp_yaml_parse(&input, &books->document, &err), 0);
    assert_int_equal(lp_plan_read(books->document, 1, &books->plan, &err), 0);
    books->ledger = lp_aggregator_new(&books->plan, 1, LAP_NS);
    lp_aggregator_open_stage(books->ledger, LP_S);
    return 0;
}

static int free_books(void **state)
{
    struct books *books = *state;
    lp_aggregator_freep(&books->ledger);
    lp_plan_done(&books->plan);
    lp_node_freep(&books->document);
    free(books);
    return 0;
}

/* Takes the message, and sends it with so many successes of the job. */
static void say(const struct books *books, json_t *message, const char *job, uint64_t ok)
{
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    struct lp_row *row = LP_APPEND(step.rows, step.row_count);
    *row = (struct lp_row){.name = lp_strdup(job), .op = lp_strdup("http"), .due = ok, .ok = ok};
    lp_histogram_add(&row->latency, 1000, ok);
    lp_histogram_add(&row->service, 1000, ok);
    lp_json_put(message, "figures", lp_load_json_write_step(&step));
    LP_AUTO(lp_freep) char *text = lp_say_text(message);
    LP_AUTO(lp_heard_done) struct lp_heard heard = {0};
    assert_int_equal(lp_heard_parse(&heard, text, strlen(text)), 0);
    lp_aggregator_enter(books->ledger, 0, &heard);
}

static void say_lap(const struct books *books, uint64_t number, const char *job)
{
    json_t *message = lp_say(LP_SAY_LAP);
    lp_say_whole(message, "lap", number);
    lp_say_whole(message, "at_ns", number * LAP_NS);
    say(books, message, job, 1);
}

/* Each holds one request. */
static void say_laps(const struct books *books, uint64_t first, uint64_t last)
{
    for (uint64_t number = first; number <= last; number++)
        say_lap(books, number, "web");
}

/* Whether it counted. */
static bool say_report(const struct books *books, uint64_t laps, const char *error)
{
    json_t *message = lp_say(LP_SAY_REPORT);
    lp_say_whole(message, "laps", laps);
    lp_json_put(message, "error", lp_json_string(error));
    say(books, message, "web", laps);
    return lp_aggregator_has_report(books->ledger, 0);
}

static void check_close(const struct books *books, uint64_t ok, uint64_t over_time,
                        const char *warning)
{
    struct lp_member *seat = &(struct lp_member){.name = "far"};
    LP_AUTO(lp_warnings_done) struct lp_warnings warnings = {0};
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    lp_aggregator_warn_of_gaps(books->ledger, &seat, 1, &warnings);
    lp_aggregator_close(books->ledger, &seat, &step);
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

static void a_report_waits_for_the_laps_that_it_overtook(void **state)
{
    say_laps(*state, 0, 2);
    say_laps(*state, 7, 9);
    assert_false(say_report(*state, 10, NULL));
    say_laps(*state, 0, 9);
    assert_true(say_report(*state, 10, NULL));
    check_close(*state, 10, 10, NULL);
}

static void all_that_the_agent_kept_can_be_sent_twice(void **state)
{
    say_laps(*state, 0, 299);
    say_laps(*state, 44, 299);
    say_laps(*state, 40, 43); /* From a connection that was given up on. */
    assert_true(say_report(*state, 300, NULL));
    check_close(*state, 300, 300, NULL);
}

static void a_long_outage_costs_only_the_laps_that_the_agent_dropped(void **state)
{
    say_laps(*state, 0, 9);
    say_laps(*state, 44, 299);
    assert_true(say_report(*state, 300, NULL));
    check_close(*state, 300, 266, "step 1: latency over time lacks 34 intervals of agent far;");
}

static void a_lap_far_ahead_does_not_shut_out_those_sent_again(void **state)
{
    say_laps(*state, 0, 99);
    say_laps(*state, 399, 399);
    assert_false(say_report(*state, 400, NULL));
    say_laps(*state, 145, 399);
    assert_false(say_report(*state, 400, NULL));
    say_laps(*state, 144, 399);
    assert_true(say_report(*state, 400, NULL));
    check_close(*state, 400, 356, "lacks 44 intervals");
}

static void a_lap_that_makes_no_sense_costs_only_itself(void **state)
{
    say_laps(*state, 0, 2);
    say_lap(*state, 3, "other");
    say_laps(*state, 4, 9);
    assert_true(say_report(*state, 10, NULL));
    check_close(*state, 10, 9, "lacks 1 interval of");
}

static void a_report_with_an_error_waits_for_nothing(void **state)
{
    say_laps(*state, 0, 2);
    assert_true(say_report(*state, 10, "stopped by signal 15"));
    check_close(*state, 10, 3, "lacks 7 intervals");
}

static void a_lost_agent_counts_with_every_lap_that_came(void **state)
{
    say_laps(*state, 0, 2);
    say_laps(*state, 5, 6);
    check_close(*state, 5, 5, "lacks 2 intervals");
}

#define WITH_BOOKS(test) cmocka_unit_test_setup_teardown(test, open_books, free_books)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_BOOKS(a_report_waits_for_the_laps_that_it_overtook),
        WITH_BOOKS(all_that_the_agent_kept_can_be_sent_twice),
        WITH_BOOKS(a_long_outage_costs_only_the_laps_that_the_agent_dropped),
        WITH_BOOKS(a_lap_far_ahead_does_not_shut_out_those_sent_again),
        WITH_BOOKS(a_lap_that_makes_no_sense_costs_only_itself),
        WITH_BOOKS(a_report_with_an_error_waits_for_nothing),
        WITH_BOOKS(a_lost_agent_counts_with_every_lap_that_came),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
