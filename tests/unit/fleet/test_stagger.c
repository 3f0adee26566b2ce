#include "engine/pacer.h"

#include "base/clock.h"
#include "base/memory.h"
#include "unit.h"

TEST(staggered_agents_make_one_even_schedule)
{
    for (uint64_t index = 0; index < 4; index++) {
        struct lp_pacer pacer = {.schedule = {10},
                                 .batch = 1,
                                 .slots = 1,
                                 .shard_count = 1,
                                 .stagger = (double)index / 4};
        lp_pacer_start(&pacer, LP_S, 2 * LP_S);
        for (uint64_t k = 0; k < 10; k++)
            assert_int_equal(lp_pacer_take(&pacer), LP_S + (4 * k + index) * 25 * LP_MS);
        assert_int_equal(pacer.next_ns, LP_NEVER);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(staggered_agents_make_one_even_schedule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
