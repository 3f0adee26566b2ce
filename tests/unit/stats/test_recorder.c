#include "stats/recorder.h"

#include <pthread.h>

#include "base/memory.h"
#include "stats/samples.h"

#define HISTOGRAM LP_AUTO(lp_histogram_done) struct lp_histogram
#define RECORDER LP_AUTO(lp_recorder_done) struct lp_recorder

TEST(an_unused_recorder_adds_nothing)
{
    RECORDER recorder = {0};
    lp_recorder_init(&recorder);
    HISTOGRAM histogram = {0};
    lp_recorder_collect(&recorder, &histogram);
    lp_recorder_snapshot(&recorder, &histogram);
    assert_same_histogram(&histogram, &(struct lp_histogram){0});
}

TEST(collecting_is_exact)
{
    RECORDER recorder = {0};
    lp_recorder_init(&recorder);
    HISTOGRAM want = {0};
    struct lp_random random = {4};
    for (int i = 0; i < 1000; i++) {
        uint64_t value_ns = i == 500 ? LP_HISTOGRAM_HIGHEST_NS + 7 : any_latency(&random);
        lp_recorder_add(&recorder, value_ns);
        lp_histogram_add(&want, value_ns, 1);
    }
    HISTOGRAM got = {0};
    lp_recorder_collect(&recorder, &got);
    assert_same_histogram(&got, &want);
}

TEST(percentiles_among_abandoned_requests_are_lower_bounds)
{
    RECORDER recorder = {0};
    lp_recorder_init(&recorder);
    for (int i = 0; i < 98; i++)
        lp_recorder_add(&recorder, 100);
    lp_recorder_add_at_least(&recorder, 6000);
    lp_recorder_add_at_least(&recorder, 5000);
    HISTOGRAM histogram = {0};
    lp_recorder_collect(&recorder, &histogram);
    assert_int_equal(histogram.count, 100);
    assert_int_equal(histogram.at_least_ns, 5000);
    assert_false(lp_histogram_is_at_least(&histogram, 98));
    assert_true(lp_histogram_is_at_least(&histogram, 99));
}

enum {
    SNAPSHOTS = 50,
    SAMPLES_BETWEEN = 1000,
};

struct writer {
    struct lp_recorder recorder;
    uint64_t written;
    bool stop;
};

static void *write_until_stopped(void *argument)
{
    struct writer *writer = argument;
    struct lp_random random = {5};
    while (!LP_OBSERVE(writer->stop)) {
        lp_recorder_add(&writer->recorder, any_latency(&random) >> 28);
        LP_PUBLISH(writer->written, writer->written + 1);
    }
    return NULL;
}

static bool covers(const struct lp_histogram *later, const struct lp_histogram *earlier)
{
    size_t found = 0;
    for (size_t i = 0; i < later->bin_count && found < earlier->bin_count; i++)
        found += later->bins[i].slot == earlier->bins[found].slot &&
                 later->bins[i].count >= earlier->bins[found].count;
    return found == earlier->bin_count;
}

TEST(snapshots_of_a_busy_recorder_never_go_back)
{
    struct writer writer = {0};
    lp_recorder_init(&writer.recorder);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, write_until_stopped, &writer), 0);

    HISTOGRAM earlier = {0};
    int setbacks = 0; /* An assertion must wait until the thread has let go of `writer`. */
    for (int i = 0; i < SNAPSHOTS; i++) {
        while (LP_OBSERVE(writer.written) < earlier.count + SAMPLES_BETWEEN)
            sched_yield();
        struct lp_histogram now = {0};
        lp_recorder_snapshot(&writer.recorder, &now);
        setbacks += !covers(&now, &earlier);
        lp_histogram_done(&earlier);
        earlier = now;
    }
    LP_PUBLISH(writer.stop, true);
    assert_int_equal(pthread_join(thread, NULL), 0);

    HISTOGRAM all = {0};
    lp_recorder_collect(&writer.recorder, &all);
    lp_recorder_done(&writer.recorder);
    assert_int_equal(setbacks, 0);
    assert_true(earlier.count > 0 && covers(&all, &earlier));
    assert_int_equal(all.count, writer.written);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unused_recorder_adds_nothing),
        cmocka_unit_test(collecting_is_exact),
        cmocka_unit_test(percentiles_among_abandoned_requests_are_lower_bounds),
        cmocka_unit_test(snapshots_of_a_busy_recorder_never_go_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
