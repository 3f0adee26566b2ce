#include "fleet/agent/outbox.h"

#include "base/memory.h"
#include "unit.h"

TEST(an_outbox_drops_only_its_oldest_intervals)
{
    LP_AUTO(lp_outbox_clear) struct lp_outbox outbox = {0};
    lp_outbox_add(&outbox, lp_strdup("ready"), (struct lp_buffer){0}, false);
    for (int i = 0; i < LP_INTERVALS_KEPT + 2; i++)
        lp_outbox_add(&outbox, lp_format("%d", i), (struct lp_buffer){0}, true);
    assert_int_equal(outbox.count, LP_INTERVALS_KEPT + 1);
    assert_string_equal(outbox.items[0].text, "ready");
    assert_string_equal(outbox.items[1].text, "2");
    assert_int_equal(outbox.items[1].number, 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_outbox_drops_only_its_oldest_intervals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
