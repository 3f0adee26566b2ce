#include <stdio.h>

#include "base/interner.h"
#include "base/memory.h"
#include "unit.h"

TEST(names_are_numbered_in_order_and_their_text_stays_put)
{
    LP_AUTO(lp_interner_done) struct lp_interner names = {0};
    assert_int_equal(lp_interner_find(&names, lp_slice_of("")), LP_NO_NAME);
    assert_int_equal(lp_interner_add(&names, lp_slice_of("")), 0);
    const char *first = lp_interner_text(&names, 0);
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 1; i < 100000; i++) {
            char text[64];
            snprintf(text, sizeof text, "%*u", (int)(i % 40), i);
            assert_int_equal(lp_interner_add(&names, lp_slice_of(text)), i);
            assert_int_equal(lp_interner_find(&names, lp_slice_of(text)), i);
            assert_string_equal(lp_interner_text(&names, i), text);
        }
    }
    assert_int_equal(lp_interner_find(&names, (struct lp_slice){"\0", 1}), LP_NO_NAME);
    assert_ptr_equal(lp_interner_text(&names, 0), first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_numbered_in_order_and_their_text_stays_put),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
