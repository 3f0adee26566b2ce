#include "base/base64.h"

#include "unit.h"

TEST(bytes_and_text_convert_both_ways)
{
    static const char *const pairs[][2] = {
        {"", ""},        {"f", "Zg=="},        {"fo", "Zm8="},
        {"foo", "Zm9v"}, {"foob", "Zm9vYg=="}, {"\xfb\xff\xbf", "+/+/"},
    };
    for (size_t i = 0; i < LP_COUNT(pairs); i++) {
        size_t want = strlen(pairs[i][0]);
        LP_AUTO(lp_freep) char *text = lp_base64_encode((const uint8_t *)pairs[i][0], want);
        assert_string_equal(text, pairs[i][1]);

        LP_AUTO(lp_freep) uint8_t *data = NULL;
        size_t size = 0;
        struct lp_error err;
        assert_int_equal(lp_base64_decode(text, &data, &size, &err), 0);
        assert_int_equal(size, want);
        assert_memory_equal(data, pairs[i][0], size);
    }
}

TEST(other_text_is_refused)
{
    static const char *const texts[] = {"Zg", "Zg=", "Z===", "Zg==Zg==", "Zm9v\n", "Zm-_"};
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        uint8_t *data = NULL;
        size_t size = 0;
        struct lp_error err;
        assert_int_equal(lp_base64_decode(texts[i], &data, &size, &err), -EINVAL);
        assert_null(data);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_and_text_convert_both_ways),
        cmocka_unit_test(other_text_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
