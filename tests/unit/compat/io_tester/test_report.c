#include "base/clock.h"
#include "compat/io_tester/report.h"
#include "text/yaml.h"
#include "unit.h"

typedef void write_report(FILE *out, const struct lp_plan *plan, const struct lp_step *step);

/* A row of shard 0: in two seconds, 999 requests of 8 KiB that took 100 us, and one of 5100 us. */
static void add_row(struct lp_step *step, const char *name, const char *op)
{
    struct lp_row *row = LP_APPEND(step->rows, step->row_count);
    *row = (struct lp_row){.name = lp_strdup(name), .op = lp_strdup(op)};
    struct lp_source *source = LP_APPEND(row->sources, row->source_count);
    source->ok = 1000;
    source->detail = (struct lp_source_detail){.bytes = 8192000,
                                               .ended = 1000,
                                               .active_s = 2,
                                               .service_s = 0.08,
                                               .queued_s = 0.025,
                                               .starved_s = 0.01,
                                               .cost_s = 0.5,
                                               .activations = 7,
                                               .wraps = 3,
                                               .depth_p50 = 1,
                                               .depth_p90 = 2,
                                               .depth_max = 4};
    lp_histogram_add(&source->latency, 100 * LP_US, 999);
    lp_histogram_add(&source->latency, 5100 * LP_US, 1);
}

static char *report(write_report *write, const char *jobs, const struct lp_step *step)
{
    struct lp_error err;
    LP_AUTO(lp_freep) char *yaml = lp_format("{jobs: [%s]}", jobs);
    LP_AUTO(lp_node_freep) struct lp_node *document = NULL;
    LP_AUTO(lp_plan_done) struct lp_plan plan = {0};
    assert_int_equal(lp_yaml_parse_value(yaml, "plan", &document, &err), 0);
    assert_int_equal(lp_plan_read(document, 1, &plan, &err), 0);
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    write(out, &plan, step);
    fclose(out);
    return text;
}

static const char reads[] = "{name: a, type: seqread, reqsize: 8k, parallelism: 4, shares: 50}";

TEST(the_yaml_has_every_path_in_io_testers_units)
{
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    add_row(&step, "a", "read");
    LP_AUTO(lp_freep) char *text = report(lp_io_tester_write_yaml, reads, &step);
    assert_contains(text, "\n---\n"
                          "- shard: 0\n"
                          "  a:\n"
                          "    throughput: 4000.000  # kB/s\n"
                          "    IOPS: 500.000\n"
                          "    latencies:  # usec\n"
                          "      average: 105\n"
                          "      p0.5: 100\n"
                          "      p0.95: 100\n"
                          "      p0.99: 100\n"
                          "      p0.999: 100\n"
                          "      max: 5100\n"
                          "    stats:\n"
                          "      total_requests: 1000\n"
                          "      io_queue_total_exec_sec: 0.080000000\n"
                          "      io_queue_total_delay_sec: 0.025000000\n"
                          "      io_queue_total_operations: 1000\n"
                          "      io_queue_starvation_time_sec: 0.010000000\n"
                          "      io_queue_consumption: 0.500000000\n"
                          "      io_queue_adjusted_consumption: 0.010000000000\n"
                          "      io_queue_activations: 7\n"
                          "      reactor_aio_outsizes: null\n"
                          "      disk_queue_length:\n"
                          "        p0.5: 1\n"
                          "        p0.9: 2\n"
                          "        max: 4\n"
                          "      file_size_overflows: 3\n"
                          "  statistics:\n"
                          "    aio_retries: null\n"
                          "...\n");
}

TEST(the_text_is_the_manuals)
{
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    add_row(&step, "a", "read");
    LP_AUTO(lp_freep) char *text = report(lp_io_tester_write_text, reads, &step);
    assert_string_equal(
        text, "Shard  0\n"
              " Class 0(a: 50 shares, 8192-byte SEQ READ, 4 concurrent requests, NO think time)\n"
              "  Throughput         :     4000 KB/s\n"
              "  IOPS               :      500\n"
              "  Lat average        :      105 usec\n"
              "  Lat quantile=  0.5 :      100 usec\n"
              "  Lat quantile= 0.95 :      100 usec\n"
              "  Lat quantile= 0.99 :      100 usec\n"
              "  Lat quantile=0.999 :      100 usec\n"
              "  Lat max            :     5100 usec\n");
}

TEST(a_latency_among_requests_given_up_on_is_marked)
{
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    add_row(&step, "a", "read");
    step.rows[0].sources[0].latency.at_least_ns = 5100 * LP_US;
    LP_AUTO(lp_freep) char *text = report(lp_io_tester_write_yaml, reads, &step);
    assert_contains(text, "p0.99: 100\n");
    assert_contains(text, "max: 5100  # at least\n");
}

TEST(a_job_that_never_ran_is_unknown_and_an_idle_one_is_zero)
{
    LP_AUTO(lp_freep)
    char *text = report(lp_io_tester_write_yaml,
                        "{name: late, type: cpu}, {name: idle, type: cpu, parallelism: 0}",
                        &(struct lp_step){0});
    assert_contains(text, "  late:\n    throughput: null\n  idle:\n    throughput: 0.000\n");
}

TEST(the_rows_of_one_job_get_keys_that_no_job_has)
{
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    add_row(&step, "w", "write");
    add_row(&step, "w", "sync");
    add_row(&step, "w_sync", "read");
    LP_AUTO(lp_freep)
    char *text = report(lp_io_tester_write_yaml,
                        "{name: w, type: append, sync_every: 2}, {name: w_sync, type: rw}", &step);
    assert_contains(text, "  w:\n    throughput:");
    assert_contains(text, "  w_sync_:\n    IOPS:");
    assert_contains(text, "  w_sync_read:\n    throughput:");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_yaml_has_every_path_in_io_testers_units),
        cmocka_unit_test(the_text_is_the_manuals),
        cmocka_unit_test(a_latency_among_requests_given_up_on_is_marked),
        cmocka_unit_test(a_job_that_never_ran_is_unknown_and_an_idle_one_is_zero),
        cmocka_unit_test(the_rows_of_one_job_get_keys_that_no_job_has),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
