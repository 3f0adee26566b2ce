#include "load/packets.h"

#include "base/clock.h"
#include "base/memory.h"
#include "unit.h"

#define SECONDS 5

static struct lp_row *add_row(struct lp_step *step, const char *op, const uint64_t samples[SECONDS],
                              const uint64_t errors[SECONDS])
{
    struct lp_row *row = LP_APPEND(step->rows, step->row_count);
    *row =
        (struct lp_row){.name = lp_strdup("feed"), .op = lp_strdup(op), .timeline.length_ns = LP_S};
    for (uint64_t i = 0; i < SECONDS; i++) {
        LP_AUTO(lp_histogram_done) struct lp_histogram latency = {0};
        lp_histogram_add(&latency, LP_MS, samples[i]);
        lp_timeline_add(&row->timeline, i * LP_S, errors[i], &latency);
    }
    return row;
}

/* Ten packets are lost at first. The receiver ends its third second twelve packets late, and in the
 * last the sender stalls, leaving 200 unsent that are presumed lost. */
TEST(real_loss_stays_put_when_agents_end_an_interval_apart)
{
    LP_AUTO(lp_step_done) struct lp_step step = {0};
    add_row(&step, "send", (uint64_t[]){400, 400, 400, 400, 400}, (uint64_t[]){0, 0, 0, 0, 200})
        ->ok = 1800;
    struct lp_row *received = add_row(&step, "receive", (uint64_t[]){390, 400, 412, 388, 200},
                                      (uint64_t[]){0, 10, 0, 0, 200});
    received->due = 1800;
    received->failed = 10;
    lp_packets_note_correction(&received->packets, 4900 * LP_MS);

    lp_step_correct_presumed_loss(&step, received);
    for (size_t i = 0; i < SECONDS; i++)
        assert_int_equal(received->timeline.items[i].errors, i == 1 ? 10 : 0);
}

TEST(the_earliest_correction_of_any_receiver_counts)
{
    struct lp_packets packets = {0};
    const uint64_t times_ns[] = {0, 7, 3, 0, 5};
    for (size_t i = 0; i < LP_COUNT(times_ns); i++)
        lp_packets_note_correction(&packets, times_ns[i]);
    assert_int_equal(packets.corrected_from_ns, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_loss_stays_put_when_agents_end_an_interval_apart),
        cmocka_unit_test(the_earliest_correction_of_any_receiver_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
