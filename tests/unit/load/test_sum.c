#include "load/sum.h"

#include "base/clock.h"
#include "unit.h"

/* One second of one agent, in which 10 requests were answered. */
static void add_interval(struct lp_row_sum *sum, const char *agent, uint64_t second)
{
    LP_AUTO(lp_row_done)
    struct lp_row row = {.name = lp_strdup("web"),
                         .op = lp_strdup("http"),
                         .due = 10,
                         .ok = 10,
                         .per_second = 10,
                         .rate = 12};
    lp_histogram_add(&row.latency, second, 10);
    lp_spans_add(&row.ran, (struct lp_span){second * LP_S, (second + 1) * LP_S});
    struct lp_source *source = LP_APPEND(row.sources, row.source_count);
    *source = (struct lp_source){.agent = lp_strdup(agent), .ok = 10};
    lp_histogram_merge(&source->latency, &row.latency);
    lp_row_sum_add(sum, &row, 1);
}

TEST(intervals_in_any_order_leave_one_source_an_agent)
{
    static const uint64_t seconds[] = {5, 1, 3, 9, 2, 4};
    LP_AUTO(lp_row_sum_done) struct lp_row_sum sum = {0};
    for (size_t i = 0; i < LP_COUNT(seconds); i++) {
        add_interval(&sum, "a", seconds[i]);
        add_interval(&sum, "b", seconds[i]);
    }
    assert_near(lp_row_sum_overlap(&sum, false), 2, 0);

    LP_AUTO(lp_row_done) struct lp_row row = lp_row_sum_take(&sum, false);
    assert_int_equal(row.source_count, 2);
    assert_int_equal(row.sources[1].latency.count, 60);
    assert_int_equal(row.ran.count, 2); /* 1 to 6, and 9 to 10. */
    assert_near(row.active_s, 6, 0);
    assert_near(row.per_second, 20, 0);
    assert_near(row.rate, 24, 0);
}

TEST(spans_that_alternate_are_merged_in_order)
{
    LP_AUTO(lp_spans_done) struct lp_spans sum = {0};
    struct lp_span ours[] = {{0, 1}, {10, 20}, {30, 40}, {50, 60}, {90, 95}};
    struct lp_span theirs[] = {{5, 6}, {15, 30}, {52, 53}, {70, 80}};
    const struct lp_span want[] = {{0, 1}, {5, 6}, {10, 40}, {50, 60}, {70, 80}, {90, 95}};
    lp_spans_merge(&sum, &(struct lp_spans){ours, LP_COUNT(ours)});
    lp_spans_merge(&sum, &(struct lp_spans){theirs, LP_COUNT(theirs)});
    assert_int_equal(sum.count, LP_COUNT(want));
    assert_memory_equal(sum.items, want, sizeof want);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spans_that_alternate_are_merged_in_order),
        cmocka_unit_test(intervals_in_any_order_leave_one_source_an_agent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
