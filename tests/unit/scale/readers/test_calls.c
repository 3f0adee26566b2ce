/* The names of calls, and their sums within each run. */
#include "unit.h"

#include "scale/readers/calls.h"

static void assert_takes(char *got, const char *want)
{
    assert_string_equal(got, want);
    free(got);
}

TEST(ids_and_queries_are_taken_out_of_a_name)
{
    assert_takes(lp_call_name_without_ids(lp_slice_of("GET /v2/ports/17?token=x")),
                 "GET /v2/ports/{id}");
    assert_takes(lp_call_name_without_ids(lp_slice_of("lock 0123456789abcdef")), "lock {id}");
    assert_takes(lp_call_name_without_ids(lp_slice_of("phase 2")), "phase 2");
}

TEST(a_statement_is_named_by_its_verb_and_first_table)
{
    assert_takes(lp_call_name_of_sql(lp_slice_of("SELECT 'from secret' FROM ports WHERE id = 3")),
                 "SELECT ports");
    assert_takes(lp_call_name_of_sql(lp_slice_of("UPDATE routers SET a = 1")), "UPDATE routers");
    assert_takes(lp_call_name_of_sql(lp_slice_of("COMMIT")), "COMMIT");
}

static uint32_t add(struct lp_timings_reading *reading, const char *name, uint32_t parent,
                    int64_t start_s, double seconds)
{
    struct lp_call *call = lp_calls_add(reading, lp_slice_of(name), 1);
    call->parent = parent;
    call->start_ns = start_s * 1000000000;
    call->seconds = seconds;
    call->placed = true;
    return lp_calls_last(reading->calls);
}

TEST(children_are_summed_and_their_overlap_counts_once_in_own_time)
{
    LP_AUTO(lp_timings_done) struct lp_timings timings = {0};
    LP_AUTO(lp_calls_done) struct lp_calls calls = {0};
    const struct lp_timings_options options = {.scale_from = LP_SCALE_FROM_FILE};
    struct lp_timings_reading reading = {.options = &options,
                                         .timings = &timings,
                                         .calls = &calls,
                                         .file_count = 1,
                                         .file_scale = 7};
    /* The queries run from 1 to 4 and from 2 to 6: 7 s in sum, which cover 5 s of the 10. */
    uint32_t first = add(&reading, "request", LP_NO_CALL, 0, 10);
    add(&reading, "query", first, 1, 3);
    add(&reading, "query", first, 2, 4);
    add(&reading, "request", LP_NO_CALL, 20, 2);

    struct lp_error err;
    assert_int_equal(lp_calls_to_samples(&reading, &err), 0);
    assert_int_equal(reading.used, 4);
    assert_int_equal(timings.count, 2);
    const struct lp_timed_operation *request = &timings.operations[0],
                                    *query = &timings.operations[1];
    assert_near(request->own_s[0], 5, 1e-12);
    assert_near(request->own_s[1], 2, 1e-12);
    assert_int_equal(query->count, 2);
    assert_near(query->scale[0], 7, 0);
    assert_near(query->seconds[0], 7, 1e-12);
    assert_int_equal(query->calls[0], 2);
    assert_near(query->seconds[1], 0, 0);
    assert_int_equal(query->calls[1], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_and_queries_are_taken_out_of_a_name),
        cmocka_unit_test(a_statement_is_named_by_its_verb_and_first_table),
        cmocka_unit_test(children_are_summed_and_their_overlap_counts_once_in_own_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
