/* The parts of a fleet that need no Redis. */
#include "base/clock.h"
#include "engine/pacer.h"
#include "fleet/agent/outbox.h"
#include "fleet/clock_offset.h"
#include "fleet/redis_url.h"
#include "load/tail.h"
#include "unit.h"

static void assert_same(const char *got, const char *want)
{
    assert_string_equal(got ? got : "(none)", want ? want : "(none)");
}

TEST(a_url_gives_its_user_and_password_or_takes_the_environments)
{
    static const struct {
        const char *text, *environment, *user, *password;
    } cases[] = {
        {"redis://h", NULL, NULL, NULL},       {"redis://h", "env", NULL, "env"},
        {"redis://h", "", NULL, NULL},         {"redis://:p%40ss@h", "env", NULL, "p@ss"},
        {"redis://u:a:b@h", NULL, "u", "a:b"}, {"redis://u@h", "env", "u", "env"},
        {"redis://u:@h", "env", "u", "env"},   {"redis://alone@h", NULL, NULL, "alone"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_redis_url_done) struct lp_redis_url url = {0};
        assert_int_equal(
            lp_redis_url_parse(cases[i].text, cases[i].environment, &url, &(struct lp_error){0}),
            0);
        assert_same(url.user, cases[i].user);
        assert_same(url.password, cases[i].password);
        assert_same(url.authority, "h");
        assert_int_equal(url.port, 6379);
    }
    LP_AUTO(lp_redis_url_done) struct lp_redis_url url = {0};
    assert_int_equal(
        lp_redis_url_parse("rediss://[::1]:80/3?ca=a/b.pem", NULL, &url, &(struct lp_error){0}), 0);
    assert_true(url.tls && url.port == 80 && url.database == 3);
    assert_same(url.host, "::1");
    assert_same(url.ca_file, "a/b.pem");
}

TEST(a_bad_url_is_refused_without_being_repeated)
{
    static const char *const texts[] = {
        "",
        "secret",
        "redis://",
        "redis://:secret@",
        "redis://u:1/secret@h",
        "redis://h:secret",
        "redis://h:0",
        "redis://h/secret",
        "redis://h?ca=secret",
        "rediss://h?pin=secret",
        "rediss://h?password=secret",
        "rediss://h?ca=a&ca=secret",
    };
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        struct lp_error err;
        assert_int_equal(lp_redis_url_parse(texts[i], NULL, &(struct lp_redis_url){0}, &err),
                         -EINVAL);
        assert_null(strstr(err.text, "secret"));
    }
}

TEST(the_shortest_round_trip_sets_the_offset_until_a_clock_is_reset)
{
    struct lp_offset offset = {0};
    /* Redis is 500 s behind. The first answer was held up on its way back. */
    lp_offset_learn(&offset, 1000 * LP_S, 500 * LP_S + LP_MS, 1000 * LP_S + 40 * LP_MS);
    assert_int_equal(offset.ahead_ns + 500 * LP_S + 19 * LP_MS, 0);
    lp_offset_learn(&offset, 1001 * LP_S, 501 * LP_S + LP_MS, 1001 * LP_S + 2 * LP_MS);
    lp_offset_learn(&offset, 1002 * LP_S, 502 * LP_S + LP_MS, 1002 * LP_S + 30 * LP_MS);
    assert_int_equal(offset.ahead_ns + 500 * LP_S, 0);
    /* Half the trip, a microsecond for Redis's grain, and 100 ppm of ten seconds. */
    assert_int_equal(lp_offset_error_ns(&offset, 1011 * LP_S + 2 * LP_MS), 2 * LP_MS + LP_US);

    lp_offset_learn(&offset, 1003 * LP_S, 1010 * LP_S + 15 * LP_MS, 1003 * LP_S + 30 * LP_MS);
    assert_int_equal(offset.ahead_ns, 7 * LP_S);
}

TEST(an_outbox_drops_only_its_oldest_laps)
{
    LP_AUTO(lp_outbox_clear) struct lp_outbox outbox = {0};
    lp_outbox_add(&outbox, lp_strdup("ready"), false);
    for (int i = 0; i < LP_LAPS_KEPT + 2; i++)
        lp_outbox_add(&outbox, lp_format("%d", i), true);
    assert_int_equal(outbox.count, LP_LAPS_KEPT + 1);
    assert_string_equal(outbox.letters[0].text, "ready");
    assert_string_equal(outbox.letters[1].text, "2");
    assert_int_equal(outbox.letters[1].number, 4);
}

TEST(staggered_agents_make_one_even_schedule)
{
    for (uint64_t seat = 0; seat < 4; seat++) {
        struct lp_pacer pacer = {
            .rate = 10, .batch = 1, .slots = 1, .shard_count = 1, .stagger = (double)seat / 4};
        lp_pacer_start(&pacer, LP_S, 2 * LP_S);
        for (uint64_t k = 0; k < 10; k++)
            assert_int_equal(lp_pacer_take(&pacer), LP_S + (4 * k + seat) * 25 * LP_MS);
        assert_int_equal(pacer.next_ns, LP_NEVER);
    }
}

TEST(a_long_timeline_joins_neighbours_and_keeps_every_sample)
{
    LP_AUTO(lp_timeline_done) struct lp_timeline timeline = {.length_ns = LP_S};
    for (uint64_t second = 0; second < 201; second++) {
        LP_AUTO(lp_histogram_done) struct lp_histogram latency = {0};
        lp_histogram_add(&latency, second, 2);
        lp_timeline_add(&timeline, second * LP_S, 1, &latency);
    }
    assert_int_equal(timeline.length_ns, 4 * LP_S);
    assert_int_equal(timeline.count, 51);
    for (uint64_t i = 0; i < 50; i++) {
        assert_true(timeline.items[i].errors == 4 && timeline.items[i].latency.count == 8);
        assert_int_equal(timeline.items[i].latency.min_ns, 4 * i);
        assert_int_equal(timeline.items[i].latency.max_ns, 4 * i + 3);
    }
    assert_int_equal(timeline.items[50].latency.count, 2);
}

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
        cmocka_unit_test(a_url_gives_its_user_and_password_or_takes_the_environments),
        cmocka_unit_test(a_bad_url_is_refused_without_being_repeated),
        cmocka_unit_test(the_shortest_round_trip_sets_the_offset_until_a_clock_is_reset),
        cmocka_unit_test(an_outbox_drops_only_its_oldest_laps),
        cmocka_unit_test(staggered_agents_make_one_even_schedule),
        cmocka_unit_test(a_long_timeline_joins_neighbours_and_keeps_every_sample),
        cmocka_unit_test(an_owner_of_the_tail_stands_out_only_far_above_its_share),
        cmocka_unit_test(a_few_stragglers_do_not_hide_the_owner_of_a_tied_tail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
