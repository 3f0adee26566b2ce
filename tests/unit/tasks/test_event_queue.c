#include "tasks/analysis/event_queue.h"

#include "base/memory.h"
#include "base/random.h"
#include "unit.h"

#define MOST 3000

static int64_t rank_of(struct lp_replay_event event)
{
    return (event.at_ns * 4 + event.kind) * 100 + event.subject;
}

/* Takes it from a plain list. */
static int64_t take_least(int64_t *ranks, size_t *count)
{
    size_t best = 0;
    for (size_t i = 1; i < *count; i++)
        best = ranks[i] < ranks[best] ? i : best;
    const int64_t least = ranks[best];
    ranks[best] = ranks[--*count];
    return least;
}

TEST(events_come_out_in_order_however_they_go_in)
{
    struct lp_random random = {1};
    for (uint64_t spread = 1; spread <= 100000; spread *= 10) {
        LP_AUTO(lp_replay_event_queue_done) struct lp_replay_event_queue queue = {0};
        int64_t ranks[MOST], now_ns = 0;
        size_t count = 0;
        for (int round = 0; round < 40; round++) {
            for (uint64_t i = lp_random_below(&random, 300); i > 0 && count < MOST; i--) {
                const struct lp_replay_event event = {
                    now_ns - 1 + (int64_t)lp_random_below(&random, spread),
                    (uint32_t)lp_random_below(&random, 4), (uint32_t)lp_random_below(&random, 100)};
                lp_replay_event_queue_add(&queue, event);
                ranks[count++] = rank_of(event);
            }
            struct lp_replay_event event;
            for (uint64_t i = lp_random_below(&random, 300); i > 0 && count > 0; i--) {
                assert_true(lp_replay_event_queue_take(&queue, &event));
                assert_int_equal(rank_of(event), take_least(ranks, &count));
                now_ns = event.at_ns;
            }
            if (count == 0)
                assert_false(lp_replay_event_queue_take(&queue, &event));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_come_out_in_order_however_they_go_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
