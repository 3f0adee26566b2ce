#include "workloads/http/requests/message.h"

#include "unit.h"

/* By hand, from the rules of RFC 3986, section 5.2. */
TEST(a_reference_is_resolved_against_the_request)
{
    static const struct {
        const char *location, *authority, *path;
    } cases[] = {
        {"pay", "", "/shop/cart/pay"},
        {"./pay/", "", "/shop/cart/pay/"},
        {"", "", "/shop/cart/list?page=2"},
        {"#top", "", "/shop/cart/list?page=2"},
        {"?page=3", "", "/shop/cart/list?page=3"},
        {"..", "", "/shop/"},
        {"../../../x", "", "/x"},
        {"/a/./b/../c?d=../e", "", "/a/c?d=../e"},
        {"/a//b", "", "/a//b"},
        {"..x/é", "", "/shop/cart/..x/%C3%A9"},
        {"//cdn.test", "cdn.test", "/"},
        {"https://ann:pw@cdn.test:8443?a=@", "cdn.test:8443", "/?a=@"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        struct lp_http_reference reference =
            lp_http_reference_split(lp_slice_of(cases[i].location));
        LP_AUTO(lp_buffer_done) struct lp_buffer path = {0};
        lp_http_reference_resolve(&reference, lp_slice_of("/shop/cart/list?page=2"), &path);
        assert_string_equal(lp_buffer_terminate(&path).data, cases[i].path);
        assert_true(lp_slice_is(reference.authority, cases[i].authority));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reference_is_resolved_against_the_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
