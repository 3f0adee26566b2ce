#include "base/suggest.h"

#include "base/memory.h"
#include "unit.h"

static struct lp_suggestion suggest(const char *typed)
{
    static const char *const known[] = {"rate", "reqsize", "shards", "shares", "parallelism"};
    struct lp_suggestion suggestion = {.typed = typed};
    for (size_t i = 0; i < LP_COUNT(known); i++)
        lp_suggest_offer(&suggestion, known[i]);
    return suggestion;
}

TEST(the_nearest_word_wins)
{
    assert_string_equal(suggest("paralelism").nearest, "parallelism");
    assert_string_equal(suggest("sharez").nearest, "shares");
    assert_string_equal(suggest("size").nearest, "reqsize");
}

TEST(a_swap_is_one_edit_and_case_is_none)
{
    assert_int_equal(suggest("rtae").distance, 1);
    assert_int_equal(suggest("RATE").distance, 0);
}

TEST(a_very_long_word_is_judged_by_its_start)
{
    LP_AUTO(lp_freep) char *typed = lp_format("parallelism%500d", 0);
    assert_string_equal(suggest(typed).nearest, "parallelism");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_nearest_word_wins),
        cmocka_unit_test(a_swap_is_one_edit_and_case_is_none),
        cmocka_unit_test(a_very_long_word_is_judged_by_its_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
