#include "engine/batcher.h"

#include "unit.h"

#include "base/clock.h"
#include "base/memory.h"

enum {
    SLOTS = 100,
    REQUESTS = 200000
};

/* A request takes `delay_ns` plus its turn at one worker. Replies come back in order. */
struct target {
    uint64_t delay_ns, work_ns;
    uint64_t free_ns;
};

struct loop {
    struct lp_batcher batcher;
    uint64_t cost_ns;  /* Of one send. */
    uint64_t stall_ns; /* Once in 5,000 requests. */
    uint64_t now_ns, turn_ns;
    uint64_t sent_ns[SLOTS], answered_ns[SLOTS];
    uint32_t next;
};

struct figures {
    double per_second, concurrency, replies_a_turn;
};

static struct figures run(struct loop *loop, struct target *target)
{
    uint64_t began_ns = loop->now_ns;
    uint64_t out_ns = 0;
    uint32_t turns = 0;
    for (int i = 0; i < REQUESTS; i++) {
        uint32_t slot = loop->next++ % SLOTS;
        if (loop->answered_ns[slot] > loop->turn_ns) {
            loop->now_ns = LP_MAX(loop->now_ns, loop->turn_ns + loop->batcher.period_ns);
            loop->now_ns = loop->turn_ns = LP_MAX(loop->now_ns, loop->answered_ns[slot]);
            turns++;
        }
        loop->now_ns += loop->cost_ns + (i % 5000 == 0 ? loop->stall_ns : 0);
        if (loop->sent_ns[slot])
            lp_batcher_note(&loop->batcher, loop->now_ns - loop->sent_ns[slot],
                            loop->now_ns - loop->answered_ns[slot]);
        target->free_ns = LP_MAX(target->free_ns, loop->now_ns) + target->work_ns;
        loop->sent_ns[slot] = loop->now_ns;
        loop->answered_ns[slot] = target->free_ns + target->delay_ns;
        out_ns += loop->answered_ns[slot] - loop->now_ns;
    }
    uint64_t took_ns = loop->now_ns - began_ns;
    return (struct figures){REQUESTS / lp_seconds(took_ns), (double)out_ns / (double)took_ns,
                            (double)REQUESTS / turns};
}

TEST(a_target_with_a_queue_is_batched_at_its_full_rate)
{
    struct loop loop = {.batcher = {.slots = SLOTS}, .cost_ns = 3 * LP_US};
    const struct figures figures = run(&loop, &(struct target){.work_ns = 20 * LP_US});
    assert_true(figures.per_second > 0.999 * 50000);
    assert_true(figures.concurrency >= 0.85 * SLOTS);
    assert_true(figures.replies_a_turn > 8);
}

/* The stalls alone empty about 5% of the slots. */
TEST(stalls_and_batches_together_leave_85_percent_out)
{
    struct loop loop = {.batcher = {.slots = SLOTS}, .cost_ns = 3 * LP_US, .stall_ns = 6 * LP_MS};
    assert_true(run(&loop, &(struct target){.work_ns = 20 * LP_US}).concurrency >= 0.85 * SLOTS);
}

/* Unbatched, a slot's cycle is the delay, its own work and its own send. */
TEST(a_target_that_only_delays_keeps_its_rate)
{
    for (uint64_t delay_ns = LP_MS; delay_ns <= 64 * LP_MS; delay_ns *= 2) {
        struct loop loop = {.batcher = {.slots = SLOTS}, .cost_ns = 3 * LP_US};
        const struct figures figures = run(&loop, &(struct target){delay_ns, .work_ns = 5 * LP_US});
        assert_true(figures.per_second > 0.99 * SLOTS / lp_seconds(delay_ns + 8 * LP_US));
    }
}

TEST(batching_ends_when_the_queue_does)
{
    struct loop loop = {.batcher = {.slots = SLOTS}, .cost_ns = 3 * LP_US};
    run(&loop, &(struct target){.work_ns = 20 * LP_US});
    struct target delays = {2 * LP_MS, .work_ns = 5 * LP_US};
    run(&loop, &delays);
    assert_true(run(&loop, &delays).per_second > 0.995 * SLOTS / lp_seconds(2008 * LP_US));
}

TEST(a_loop_that_is_the_bottleneck_never_pauses)
{
    struct loop loop = {.batcher = {.slots = SLOTS}, .cost_ns = 10 * LP_US};
    assert_true(run(&loop, &(struct target){.work_ns = LP_US}).per_second > 0.999 * 100000);
    assert_int_equal(loop.batcher.period_ns, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_target_with_a_queue_is_batched_at_its_full_rate),
        cmocka_unit_test(stalls_and_batches_together_leave_85_percent_out),
        cmocka_unit_test(a_target_that_only_delays_keeps_its_rate),
        cmocka_unit_test(batching_ends_when_the_queue_does),
        cmocka_unit_test(a_loop_that_is_the_bottleneck_never_pauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
