#include "load/view/sample_results.h"

#include "load/load.h"

/* How it begins. */
#define HEADER                                                                                     \
    "run_id,status,key,value,key_2,value_2,repeat,partial,window_s,backend,job,op,due,ok,failed,"  \
    "timed_out,unsent,errors,rate,per_second,bytes,min_ns,mean_ns,p50_ns,p90_ns,p95_ns,p99_ns,"    \
    "p99_9_ns,p99_99_ns,max_ns,at_least_ns,service_min_ns,service_mean_ns,service_p50_ns,"         \
    "service_p90_ns,service_p95_ns,service_p99_ns,service_p99_9_ns,service_p99_99_ns,"             \
    "service_max_ns,service_at_least_ns,broken_limits,active_s,lateness_min_ns,"                   \
    "lateness_mean_ns,lateness_p50_ns,lateness_p90_ns,lateness_p95_ns,lateness_p99_ns,"            \
    "lateness_p99_9_ns,lateness_p99_99_ns,lateness_max_ns,lateness_at_least_ns,"                   \
    "connections_asked,connections_held,connections_opened,resent,"

TEST(a_record_holds_raw_numbers_and_leaves_unknowns_empty)
{
    RESULT(result);
    result.run_id = lp_strdup("r1");
    vary(&result, "reads.parallelism", true);
    struct lp_step *step = add_reads(&result, "16", 2, 98, 1000);
    time_out(step->rows, 2, 2000);
    lp_histogram_done(&step->rows->service);
    step->rows->per_second = 0.1;
    break_limit(step, "reads: a");
    break_limit(step, "reads: b");
    REPORT(csv, &result, "csv");
    assert_memory_equal(csv, HEADER, strlen(HEADER));
    assert_contains(csv, "\r\nr1,complete,reads.parallelism,16,,,2,false,1,io_uring,reads,"
                         "read,100,98,0,2,0,,,0.1,401408,1000,1020,1000,1000,1000,2000,"
                         "2000,2000,2000,2000,,,,,,,,,,,reads: a | reads: b,1,,,,,,,,,,,,,,,");
}

TEST(a_varied_time_is_in_seconds_as_in_the_result_file)
{
    RESULT(result);
    vary(&result, "duration", true);
    lp_load_of(&result)->varied[0].unit = LP_UNIT_DURATION;
    add_reads(&result, "250000000", 1, 1, 1);
    REPORT(csv, &result, "csv");
    assert_contains(csv, ",duration,0.25,");
}

TEST(results_share_one_header_even_with_no_steps)
{
    RESULT(empty);
    const struct lp_result results[2] = {empty, empty};
    LP_AUTO(lp_freep) char *csv = report_of(results, 2, "csv");
    assert_memory_equal(csv, HEADER, strlen(HEADER));
    assert_string_equal(strchr(csv, '\r'), "\r\n");
}

TEST(users_text_is_quoted_and_never_a_formula)
{
    RESULT(result);
    vary(&result, "type", false);
    add_row(add_step(&result, " +1x", 1), "=SUM(1,\"2\")", "@op\n", 1, 1);
    REPORT(csv, &result, "csv");
    assert_contains(csv, ",type,' +1x,");
    assert_contains(csv, ",\"'=SUM(1,\"\"2\"\")\",'@op?,");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_holds_raw_numbers_and_leaves_unknowns_empty),
        cmocka_unit_test(a_varied_time_is_in_seconds_as_in_the_result_file),
        cmocka_unit_test(results_share_one_header_even_with_no_steps),
        cmocka_unit_test(users_text_is_quoted_and_never_a_formula),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
