#include "load/tail.h"

#include "base/memory.h"
#include "unit.h"

/* Ten agents on two hosts, with 1000 samples each, of which so many are slow. */
static struct lp_row row_with_slow(const uint64_t slow[10])
{
    struct lp_row row = {0};
    for (int i = 0; i < 10; i++) {
        struct lp_source *source = LP_APPEND(row.sources, row.source_count);
        *source = (struct lp_source){.agent = lp_format("a%d", i), .host = lp_format("h%d", i / 5)};
        lp_histogram_add(&source->latency, 100, 1000 - slow[i]);
        lp_histogram_add(&source->latency, 2000, slow[i]);
        lp_histogram_merge(&row.latency, &source->latency);
    }
    return row;
}

TEST(an_owner_of_the_tail_stands_out_only_far_above_its_share)
{
    static const struct {
        uint64_t slow[10];
        const char *first;
        double share;
        enum lp_tail_by by;
        bool stands_out;
    } cases[] = {
        {{5, 5, 5, 55, 5, 5, 5, 5, 5, 5}, "a3", 0.55, LP_TAIL_BY_AGENT, true},
        {{5, 5, 5, 55, 5, 5, 5, 5, 5, 5}, "h0", 0.75, LP_TAIL_BY_HOST, false},
        {{1, 1, 1, 1, 1, 19, 19, 19, 19, 19}, "a5", 0.19, LP_TAIL_BY_AGENT, false},
        {{1, 1, 1, 1, 1, 19, 19, 19, 19, 19}, "h1", 0.95, LP_TAIL_BY_HOST, true},
        {{0, 9}, "a1", 1, LP_TAIL_BY_AGENT, false},  /* Too few samples. */
        {{0, 500}, "a1", 1, LP_TAIL_BY_AGENT, true}, /* Nothing lies beyond the p99. */
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_row_done) struct lp_row row = row_with_slow(cases[i].slow);
        LP_AUTO(lp_tail_done)
        struct lp_tail tail = lp_tail_find(&(const struct lp_row *){&row}, 1, cases[i].by);
        assert_string_equal(tail.owners->name, cases[i].first);
        assert_near(tail.owners->share, cases[i].share, 1e-12);
        assert_int_equal(tail.owners->stands_out, cases[i].stands_out);
    }
}

TEST(a_few_stragglers_do_not_hide_the_owner_of_a_tied_tail)
{
    /* a1 has 500 samples at 2000 ns, and a2 a few at 2040 ns. The slowest hundredth is 100. */
    static const struct {
        uint64_t stragglers, samples, from_ns;
        const char *first;
    } cases[] = {{5, 505, 2000, "a1"}, {49, 549, 2000, "a1"}, {50, 50, 2001, "a2"}};
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_row_done) struct lp_row row = row_with_slow((uint64_t[10]){0, 500});
        lp_histogram_add(&row.sources[2].latency, 2040, cases[i].stragglers);
        lp_histogram_add(&row.latency, 2040, cases[i].stragglers);
        LP_AUTO(lp_tail_done)
        struct lp_tail tail = lp_tail_find(&(const struct lp_row *){&row}, 1, LP_TAIL_BY_AGENT);
        assert_int_equal(tail.samples, cases[i].samples);
        assert_int_equal(tail.from_ns, cases[i].from_ns);
        assert_string_equal(tail.owners->name, cases[i].first);
        assert_true(tail.owners->stands_out);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_owner_of_the_tail_stands_out_only_far_above_its_share),
        cmocka_unit_test(a_few_stragglers_do_not_hide_the_owner_of_a_tied_tail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
