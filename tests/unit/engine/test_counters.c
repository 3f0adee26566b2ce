/* A tally that is read while its shard writes. The linker puts this file's snapshot in the place of
 * the recorder's (see CMakeLists.txt), so requests end at chosen moments, with no second thread. */
#include "base/memory.h"
#include "engine/counters.h"
#include "engine/interval_balance.h"
#include "unit.h"

#define SUCCESSES 10

static struct shard {
    struct lp_counters tally;
    bool has_service;
    void (*before_snapshot)(void), (*after_snapshot)(void);
} shard;

void real_snapshot(const struct lp_recorder *recorder,
                   struct lp_histogram *histogram) __asm__("__real_lp_recorder_snapshot");
void busy_snapshot(const struct lp_recorder *recorder,
                   struct lp_histogram *histogram) __asm__("__wrap_lp_recorder_snapshot");

void busy_snapshot(const struct lp_recorder *recorder, struct lp_histogram *histogram)
{
    shard.before_snapshot();
    real_snapshot(recorder, histogram);
    shard.after_snapshot();
}

static void rest(void)
{
}

static void answer(void)
{
    lp_recorder_add(&shard.tally.latency, 100);
    if (shard.has_service)
        lp_recorder_add(&shard.tally.service, 100);
}

static void time_out(void)
{
    shard.tally.timed_out++;
    answer();
}

static void leave_unsent(void)
{
    shard.tally.unsent++;
    lp_recorder_add_at_least(&shard.tally.latency, 2000);
}

static uint64_t successes_in_first_lap(void)
{
    lp_counters_init(&shard.tally, "http");
    for (int i = 0; i < SUCCESSES; i++)
        answer();
    LP_AUTO(lp_row_done) struct lp_row lap = {0};
    lp_counters_observe(&shard.tally, shard.has_service, &lap);
    lp_interval_balance(&lap);
    assert_true(shard.tally.timed_out + shard.tally.unsent > 0);
    lp_counters_done(&shard.tally);
    return lap.ok;
}

/* A lap may hold too few successes, which the next one makes up for, but never too many. */
TEST(a_request_given_up_on_during_every_reading_does_not_pass_for_a_success)
{
    static const struct {
        void (*before)(void), (*after)(void);
        bool has_service;
        uint64_t
            put_off; /* One for each that is counted, but is not in the latency that was read. */
    } cases[] = {
        {time_out, rest, false, 0},     {time_out, rest, true, 1},
        {rest, time_out, false, 1},     {rest, time_out, true, 2},
        {leave_unsent, rest, false, 0}, {leave_unsent, rest, true, 0},
        {rest, leave_unsent, false, 1}, {rest, leave_unsent, true, 0},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        shard = (struct shard){.has_service = cases[i].has_service,
                               .before_snapshot = cases[i].before,
                               .after_snapshot = cases[i].after};
        assert_int_equal(successes_in_first_lap(), SUCCESSES - cases[i].put_off);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_given_up_on_during_every_reading_does_not_pass_for_a_success),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
