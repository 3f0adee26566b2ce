#include "load/overlap.h"

#include "base/clock.h"
#include "unit.h"

/* A log's histograms are marked one at a time, and must match those of the result it came from. */
TEST(a_timeline_has_the_marks_of_its_intervals)
{
    static const uint64_t bins[] = {300, 90, 0, 500, 3, 81, 200};
    LP_AUTO(lp_timeline_done) struct lp_timeline timeline = {.length_ns = LP_S};
    LP_AUTO(lp_inputs_done) struct lp_inputs inputs = {0};
    (void)LP_APPEND(inputs.items, inputs.count);
    struct lp_input_summary *at_once = LP_APPEND(inputs.items, inputs.count);
    struct lp_input_summary *singly = inputs.items;
    for (uint64_t i = 0; i < LP_COUNT(bins); i++) {
        LP_AUTO(lp_histogram_done) struct lp_histogram latency = {0};
        for (uint64_t value_ns = 0; value_ns < bins[i]; value_ns++)
            lp_histogram_add(&latency, value_ns, 1 + (value_ns + i) % 3);
        lp_timeline_add(&timeline, i * LP_S, 0, &latency);
        lp_mark_samples(singly, &latency, false);
    }
    lp_mark_timeline(at_once, &timeline);

    assert_int_equal(singly->mark_count, 5); /* Not those of 0 and 3 bins. */
    assert_int_equal(at_once->mark_count, 5);
    for (size_t i = 0; i < at_once->mark_count; i++)
        assert_string_equal(at_once->marks[i], singly->marks[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timeline_has_the_marks_of_its_intervals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
