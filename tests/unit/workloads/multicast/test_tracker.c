#include "workloads/multicast/tracker.h"

#include "base/clock.h"
#include "base/memory.h"
#include "unit.h"

#define TRACKER(name, streams)                                                                     \
    LP_AUTO(lp_packet_tracker_done) struct lp_packet_tracker name;                                 \
    lp_packet_tracker_init(&(name), streams, 64, LP_S)

static struct lp_packet_arrival receive(struct lp_packet_tracker *tracker, uint64_t sequence,
                                        uint64_t latency_ns)
{
    lp_packet_tracker_note_sent(tracker, sequence + 1, 0);
    return lp_packet_tracker_receive(tracker, sequence, latency_ns);
}

TEST(order_is_judged_within_a_stream_and_a_copy_is_not_reordered)
{
    TRACKER(tracker, 2);
    assert_int_equal(receive(&tracker, 1, 0).kind, LP_ARRIVAL_IN_ORDER);
    assert_int_equal(receive(&tracker, 0, 0).kind, LP_ARRIVAL_IN_ORDER);
    assert_int_equal(receive(&tracker, 6, 0).kind, LP_ARRIVAL_IN_ORDER);
    assert_int_equal(receive(&tracker, 2, 0).kind, LP_ARRIVAL_REORDERED);
    assert_int_equal(receive(&tracker, 4, 0).kind, LP_ARRIVAL_REORDERED);
    assert_int_equal(receive(&tracker, 2, 0).kind, LP_ARRIVAL_DUPLICATE);
    assert_int_equal(receive(&tracker, 3, 0).kind, LP_ARRIVAL_IN_ORDER);
}

TEST(jitter_is_the_change_of_latency_within_a_stream)
{
    TRACKER(tracker, 2);
    assert_false(receive(&tracker, 0, 500).has_jitter);
    assert_false(receive(&tracker, 1, 9000).has_jitter);
    assert_int_equal(receive(&tracker, 2, 200).jitter_ns, 300);
    assert_int_equal(receive(&tracker, 4, 900).jitter_ns, 700);
}

TEST(a_packet_is_missing_only_once_a_whole_timeout_has_been_read)
{
    TRACKER(tracker, 1);
    receive(&tracker, 2, 0);
    lp_packet_tracker_note_sent(&tracker, 5, 1);
    lp_packet_tracker_expire(&tracker, 10 * LP_S, 10 * LP_S);
    /* The receiver was stopped for a minute, and has not caught up with its sockets. */
    lp_packet_tracker_expire(&tracker, 11 * LP_S - 1, 70 * LP_S);
    assert_false(lp_packet_tracker_is_settled(&tracker));
    assert_int_equal(receive(&tracker, 3, LP_S - 1).kind, LP_ARRIVAL_IN_ORDER);
    assert_int_equal(receive(&tracker, 4, LP_S).kind, LP_ARRIVAL_LATE);
    lp_packet_tracker_expire(&tracker, 11 * LP_S, 70 * LP_S);
    assert_true(lp_packet_tracker_is_settled(&tracker));
    assert_int_equal(tracker.missing.warmup, 1);   /* 0 */
    assert_int_equal(tracker.missing.measured, 2); /* 1 and 4 */
    assert_int_equal(receive(&tracker, 1, 0).kind, LP_ARRIVAL_LATE);
}

TEST(the_counts_add_up_however_often_the_ring_comes_round)
{
    TRACKER(tracker, 1);
    uint64_t received = 0;
    for (uint64_t sequence = 0; sequence < 1000; sequence++)
        if (sequence % 10 != 3 && (sequence < 500 || sequence >= 700))
            received += receive(&tracker, sequence, 0).kind == LP_ARRIVAL_IN_ORDER;
    lp_packet_tracker_expire(&tracker, LP_S, LP_S);
    lp_packet_tracker_expire(&tracker, 2 * LP_S, 2 * LP_S);
    assert_int_equal(received, 720);
    assert_int_equal(tracker.missing.measured, 280);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(order_is_judged_within_a_stream_and_a_copy_is_not_reordered),
        cmocka_unit_test(jitter_is_the_change_of_latency_within_a_stream),
        cmocka_unit_test(a_packet_is_missing_only_once_a_whole_timeout_has_been_read),
        cmocka_unit_test(the_counts_add_up_however_often_the_ring_comes_round),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
