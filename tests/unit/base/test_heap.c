#include "unit.h"

#include <stdbool.h>

#include "base/heap.h"

static bool is_less(const int *a, const int *b)
{
    return *a < *b;
}

LP_HEAP(numbers, int, is_less)

TEST(items_come_out_in_order_and_equal_ones_are_all_kept)
{
    int items[200];
    size_t count = 0;
    for (int i = 0; i < 200; i++)
        numbers_push(items, &count, i * 37 % 100);
    for (int i = 0; i < 200; i++)
        assert_int_equal(numbers_pop(items, &count), i / 2);
    assert_int_equal(count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_come_out_in_order_and_equal_ones_are_all_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
