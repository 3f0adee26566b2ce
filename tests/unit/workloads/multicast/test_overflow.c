#include "workloads/multicast/overflow.h"

#include "base/memory.h"
#include "unit.h"

#define OVERFLOWS(name, streams, used)                                                             \
    LP_AUTO(lp_overflows_done) struct lp_overflows name;                                           \
    lp_overflows_init(&(name), streams, used)

TEST(drops_of_other_peoples_packets_explain_no_later_gap)
{
    uint32_t used[1] = {0};
    OVERFLOWS(overflows, 1, used);
    lp_overflows_note_arrival(&overflows, 0, 0);
    lp_overflows_note_arrival(&overflows, 3, 5000); /* 1 and 2, among a flood. */
    assert_int_equal(overflows.uncounted, 2);
    lp_overflows_note_arrival(&overflows, 10, 5000);
    lp_overflows_note_silence(&overflows, 0, 20, 5000);
    assert_int_equal(overflows.uncounted, 2);
}

TEST(a_drop_explains_a_gap_of_its_own_stream_and_of_one_sender)
{
    uint32_t used[2] = {0};
    OVERFLOWS(first, 2, used);
    OVERFLOWS(second, 2, used);
    lp_overflows_note_arrival(&first, 6, 0);  /* 0, 2 and 4 were lost. */
    lp_overflows_note_arrival(&first, 5, 3);  /* 1 and 3 were dropped, */
    lp_overflows_note_arrival(&second, 5, 3); /* and one of these two. */
    assert_int_equal(first.uncounted, 2);
    assert_int_equal(first.streams[1].overflowed, 2);
    assert_int_equal(second.uncounted, 1);
}

TEST(drops_after_the_last_arrival_count_once)
{
    uint32_t used[1] = {0};
    OVERFLOWS(overflows, 1, used);
    lp_overflows_note_arrival(&overflows, 0, 0);
    assert_int_equal(lp_overflows_unexplained(&overflows, 0, 7), 7);
    lp_overflows_note_silence(&overflows, 0, 5, 7);
    assert_int_equal(overflows.uncounted, 4);
    lp_overflows_note_arrival(&overflows, 2, 0); /* Late. */
    lp_overflows_note_arrival(&overflows, 20, 7);
    assert_int_equal(overflows.uncounted, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(drops_of_other_peoples_packets_explain_no_later_gap),
        cmocka_unit_test(a_drop_explains_a_gap_of_its_own_stream_and_of_one_sender),
        cmocka_unit_test(drops_after_the_last_arrival_count_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
