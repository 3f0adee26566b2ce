#include "base/memory.h"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "unit.h"

TEST(appending_gives_a_zero_and_keeps_the_rest)
{
    LP_AUTO(lp_freep) size_t *squares = NULL;
    size_t count = 0;
    for (size_t i = 0; i < 100; i++) {
        size_t *added = LP_APPEND(squares, count);
        assert_int_equal(*added, 0);
        *added = i * i;
    }
    assert_int_equal(count, 100);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(squares[i], i * i);
}

TEST(appending_grows_an_array_that_was_allocated_exactly_or_shrunk)
{
    for (size_t count = 0; count < 40; count++) {
        LP_AUTO(lp_freep) size_t *array = lp_resize(lp_alloc(4096), count, sizeof *array);
        size_t growths = 0;
        for (size_t used = count; used < 4096;) {
            size_t before = malloc_usable_size(array);
            *LP_APPEND(array, used) = 1;
            assert_true(malloc_usable_size(array) >= used * sizeof *array);
            growths += malloc_usable_size(array) != before;
        }
        assert_in_range(growths, 1, 13); /* Each doubles it, and 4096 is 2^12. */
    }
}

TEST(strings_are_copied_and_formatted)
{
    LP_AUTO(lp_freep) char *part = lp_strndup("longpole", 4);
    LP_AUTO(lp_freep) char *text = lp_format("%s-%d", part, 7);
    assert_string_equal(text, "long-7");
    assert_null(lp_strdup(NULL));
}

TEST(a_descriptor_closes_with_its_scope_unless_taken)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    {
        LP_AUTO(lp_closep) int left = ends[0];
        LP_AUTO(lp_closep) int taken = ends[1];
        assert_int_not_equal(lp_take_fd(&taken), left);
    }
    assert_int_equal(fcntl(ends[0], F_GETFD), -1);
    assert_int_equal(close(ends[1]), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(appending_gives_a_zero_and_keeps_the_rest),
        cmocka_unit_test(appending_grows_an_array_that_was_allocated_exactly_or_shrunk),
        cmocka_unit_test(strings_are_copied_and_formatted),
        cmocka_unit_test(a_descriptor_closes_with_its_scope_unless_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
