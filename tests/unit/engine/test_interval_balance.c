#include "unit.h"

#include "base/memory.h"
#include "engine/interval_balance.h"

/* A quarter of the samples are 10 ns, and the rest 1000 ns. */
static struct lp_histogram histogram_of(uint64_t count)
{
    struct lp_histogram histogram = {0};
    lp_histogram_add(&histogram, 10, count / 4);
    lp_histogram_add(&histogram, 1000, count - count / 4);
    return histogram;
}

TEST(the_histogram_that_is_ahead_is_thinned_and_keeps_its_shape)
{
    const struct {
        uint64_t latency, service, timed_out, unsent;
        uint64_t ok, latency_left, service_left;
    } cases[] = {
        {100, 92, 2, 8, 90, 100, 92},
        {100, 120, 0, 0, 100, 100, 100},
        {100, 100, 4, 20, 76, 100, 80},
        {100, 80, 0, 12, 80, 92, 80}, /* Eight more were unsent, and must not pass for ok. */
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_row_done)
        struct lp_row interval = {.latency = histogram_of(cases[i].latency),
                                  .service = histogram_of(cases[i].service),
                                  .timed_out = cases[i].timed_out,
                                  .unsent = cases[i].unsent};
        lp_interval_balance(&interval);
        assert_int_equal(interval.ok, cases[i].ok);
        assert_int_equal(interval.latency.count, cases[i].latency_left);
        assert_int_equal(interval.service.count, cases[i].service_left);
        assert_int_equal(interval.latency.bins[0].count, cases[i].latency_left / 4);
        assert_int_equal(interval.service.bins[0].count, cases[i].service_left / 4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_histogram_that_is_ahead_is_thinned_and_keeps_its_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
