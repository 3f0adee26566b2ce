#include "load/tail.h"

#include "base/memory.h"
#include "base/random.h"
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
        {{0, 9}, "a1", 1, LP_TAIL_BY_AGENT, true},
        {{0, 2}, "a1", 1, LP_TAIL_BY_AGENT, false},  /* Too few samples. */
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
    } cases[] = {{5, 505, 2000, "a1"}, {49, 549, 2000, "a1"}, {50, 550, 2000, "a1"}};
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

static struct lp_tail by_agent(const struct lp_row *row)
{
    return lp_tail_find(&row, 1, LP_TAIL_BY_AGENT);
}

TEST(many_ties_do_not_hide_the_owner_of_a_few_far_slower_samples)
{
    for (uint64_t ties = 0; ties <= 500; ties += 500) {
        LP_AUTO(lp_row_done)
        struct lp_row row = row_with_slow((uint64_t[10]){ties, 20, 20, 20, 20, 20, 20, 20, 20, 20});
        lp_histogram_add(&row.sources[7].latency, 900000, 6);
        lp_histogram_add(&row.latency, 900000, 6);
        LP_AUTO(lp_tail_done) struct lp_tail tail = by_agent(&row);
        const struct lp_tail_owner *far = &tail.owners[ties > 0];
        assert_string_equal(far->name, "a7");
        assert_true(tail.owners[0].stands_out && far->stands_out && !far[1].stands_out);
    }
}

TEST(a_short_wait_for_a_cpu_names_nobody_but_a_long_one_does)
{
    for (uint64_t stall_ns = 10000000; stall_ns <= 100000000; stall_ns *= 10) {
        LP_AUTO(lp_row_done) struct lp_row row = row_with_slow((uint64_t[10]){0});
        lp_histogram_add(&row.sources[4].latency, stall_ns, 30);
        lp_histogram_add(&row.latency, stall_ns, 30);
        lp_histogram_add(&row.lateness, 10, 10000);
        lp_histogram_add(&row.lateness, stall_ns, 30);
        LP_AUTO(lp_tail_done) struct lp_tail tail = by_agent(&row);
        assert_int_equal(tail.owners->stands_out, stall_ns == 100000000);
    }
}

TEST(an_agent_whose_requests_fail_is_named)
{
    static const struct {
        uint64_t ok, failed, others_failed;
        bool fails;
    } cases[] = {{0, 1000, 0, true}, {0, 1, 0, true},      {500, 500, 10, true},
                 {999, 1, 0, false}, {980, 20, 10, false}, {0, 1000, 1000, false}};
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_row_done) struct lp_row row = {0};
        for (int j = 0; j < 3; j++) {
            const uint64_t failed = j ? cases[i].others_failed : cases[i].failed;
            *LP_APPEND(row.sources, row.source_count) =
                (struct lp_source){.agent = lp_format("a%d", j),
                                   .ok = j ? 1000 - failed : cases[i].ok,
                                   .failed = failed};
        }
        LP_AUTO(lp_tail_done) struct lp_tail tail = by_agent(&row);
        assert_int_equal(tail.owners[0].fails, cases[i].fails);
        assert_false(tail.owners[1].fails || tail.owners[2].fails);
    }
}

struct fleet {
    int agents, samples; /* Of each. */
    int slow_agents, slow_samples, factor;
    uint32_t grain_ns; /* A coarse one makes ties. */
    int trials;
};

/* Latency has a Pareto tail, with a median of 1.4 us. */
static struct lp_row draw_fleet(const struct fleet *fleet, uint64_t seed)
{
    struct lp_random random = {seed};
    struct lp_row row = {0};
    for (int i = 0; i < fleet->agents; i++) {
        struct lp_source *source = LP_APPEND(row.sources, row.source_count);
        source->agent = lp_format("%s%d", i < fleet->slow_agents ? "slow" : "fast", i);
        for (int n = 0; n < fleet->samples; n++) {
            uint64_t ns = (uint64_t)(1000 / sqrt(1 - lp_random_fraction(&random)));
            if (i < fleet->slow_agents && n < fleet->slow_samples)
                ns *= (uint64_t)fleet->factor;
            lp_histogram_add(&source->latency, ns / fleet->grain_ns * fleet->grain_ns, 1);
        }
        lp_histogram_merge(&row.latency, &source->latency);
    }
    return row;
}

TEST(seeded_fleets_name_their_slow_agents_and_seldom_another)
{
    static const struct fleet fleets[] = {
        {2, 15, 1, 15, 300, 1, 100},     {2, 300, 1, 300, 3, 1, 50},
        {2, 1500, 1, 15, 1000, 1, 20},   {4, 100, 2, 100, 10, 1, 50},
        {10, 100, 1, 8, 300, 1000, 50},  {1000, 20, 1, 20, 30, 1000, 3},
        {1000, 20, 1, 5, 1000, 1000, 3},
    };
    int named = 0, planted = 0, blamed = 0, trials = 0;
    for (size_t i = 0; i < 2 * LP_COUNT(fleets); i++) {
        struct fleet fleet = fleets[i / 2];
        fleet.slow_agents *= (int)(i % 2);
        for (int trial = 0; trial < fleet.trials; trial++, trials++) {
            LP_AUTO(lp_row_done)
            struct lp_row row = draw_fleet(&fleet, lp_random_derive(i, (uint64_t)trial));
            LP_AUTO(lp_tail_done) struct lp_tail tail = by_agent(&row);
            int slow = 0, fast = 0;
            for (size_t j = 0; j < tail.count; j++)
                *(tail.owners[j].name[0] == 's' ? &slow : &fast) += tail.owners[j].stands_out;
            planted += fleet.slow_agents > 0;
            named += slow > 0;
            blamed += fast > 0;
        }
    }
    print_message("named %d of %d; blamed another in %d of %d\n", named, planted, blamed, trials);
    assert_true(named >= 0.95 * planted);
    assert_true(blamed <= 0.01 * trials);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_owner_of_the_tail_stands_out_only_far_above_its_share),
        cmocka_unit_test(a_few_stragglers_do_not_hide_the_owner_of_a_tied_tail),
        cmocka_unit_test(many_ties_do_not_hide_the_owner_of_a_few_far_slower_samples),
        cmocka_unit_test(a_short_wait_for_a_cpu_names_nobody_but_a_long_one_does),
        cmocka_unit_test(an_agent_whose_requests_fail_is_named),
        cmocka_unit_test(seeded_fleets_name_their_slow_agents_and_seldom_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
