#include "workloads/http/requests/cookies.h"

#include "unit.h"

#define JAR LP_AUTO(lp_buffer_done) struct lp_buffer
/* 2023-11-14 22:13:20 UTC */
#define NOW_MS INT64_C(1700000000000)

static void set(struct lp_buffer *jar, const char *host, const char *path, const char *header)
{
    const struct lp_cookie_request request = {lp_slice_of(host), lp_slice_of(path), true, NOW_MS};
    lp_cookies_set(jar, &request, lp_slice_of(header));
}

static void assert_sent_when(const struct lp_buffer *jar, const char *host, const char *path,
                             bool is_secure, int64_t later_ms, const char *expected)
{
    const struct lp_cookie_request request = {lp_slice_of(host), lp_slice_of(path), is_secure,
                                              NOW_MS + later_ms};
    LP_AUTO(lp_buffer_done) struct lp_buffer header = {0};
    lp_cookies_get(jar, &request, &header);
    assert_string_equal(lp_buffer_terminate(&header).data, expected);
}

static void assert_sent(const struct lp_buffer *jar, const char *host, const char *path,
                        const char *expected)
{
    assert_sent_when(jar, host, path, true, 0, expected);
}

TEST(a_cookie_goes_to_its_host_or_its_domain)
{
    JAR jar = {0};
    set(&jar, "www.shop.test:8080", "/", "host=1");
    set(&jar, "www.shop.test", "/", "domain=2; Domain=.SHOP.test");
    set(&jar, "www.shop.test", "/", "foreign=3; Domain=hop.test");
    set(&jar, "www.shop.test", "/", "suffix=4; Domain=test");
    set(&jar, "10.0.0.1", "/", "address=5; Domain=0.0.1");
    assert_sent(&jar, "WWW.shop.test", "/", "host=1; domain=2");
    assert_sent(&jar, "a.www.shop.test", "/", "domain=2");
    assert_sent(&jar, "shop.test", "/", "domain=2");
    assert_sent(&jar, "myshop.test", "/", "");
    assert_sent(&jar, "10.0.0.1", "/", "");
}

TEST(longer_paths_come_first_and_a_new_value_keeps_its_place)
{
    JAR jar = {0};
    set(&jar, "h", "/login", "a=1");
    set(&jar, "h", "/login", "b=2; Path=relative");
    set(&jar, "h", "/cart/add?next=/x/y", "c=3");
    set(&jar, "h", "/", "a = new ; path=/");
    assert_sent(&jar, "h", "/cart?x", "c=3; a=new; b=2");
    assert_sent(&jar, "h", "/cart/list", "c=3; a=new; b=2");
    assert_sent(&jar, "h", "/carts", "a=new; b=2");
}

TEST(cookies_expire_and_max_age_wins)
{
    JAR jar = {0};
    set(&jar, "h", "/", "a=1; Max-Age=10; Expires=Thu, 01 Jan 1970 00:00:00 GMT");
    set(&jar, "h", "/", "b=2; Expires=Tuesday, 14-Nov-23 22:13:40 GMT");
    set(&jar, "h", "/", "c=3; expires=Tue Nov 14 22:13:50 2023");
    set(&jar, "h", "/", "d=4; Expires=31 Feb 2001 00:00:00; Max-Age=soon");
    assert_sent_when(&jar, "h", "/", true, 9999, "a=1; b=2; c=3; d=4");
    assert_sent_when(&jar, "h", "/", true, 10000, "b=2; c=3; d=4");
    assert_sent_when(&jar, "h", "/", true, 20000, "c=3; d=4");
    assert_sent_when(&jar, "h", "/", true, 30000, "d=4");
    set(&jar, "h", "/", "a=; Max-Age=0");
    set(&jar, "h", "/", "d=; Expires=Thu, 01 Jan 1970 00:00:00 GMT");
    assert_sent(&jar, "h", "/", "b=2; c=3");
}

TEST(a_secure_cookie_needs_tls_and_a_nameless_one_is_ignored)
{
    JAR jar = {0};
    set(&jar, "h", "/", "a=\"x=y\"; secure");
    set(&jar, "h", "/", "=1");
    set(&jar, "h", "/", "b; c=1");
    assert_sent(&jar, "h", "/", "a=\"x=y\"");
    assert_sent_when(&jar, "h", "/", false, 0, "");
}

TEST(a_full_jar_drops_its_oldest)
{
    JAR jar = {0};
    for (int i = 0; i <= 180; i++) {
        LP_AUTO(lp_freep) char *header = lp_format("c=%d; Path=/%d", i, i);
        set(&jar, "h", "/", header);
    }
    assert_sent(&jar, "h", "/0", "");
    assert_sent(&jar, "h", "/1", "c=1");
    assert_sent(&jar, "h", "/180", "c=180");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cookie_goes_to_its_host_or_its_domain),
        cmocka_unit_test(longer_paths_come_first_and_a_new_value_keeps_its_place),
        cmocka_unit_test(cookies_expire_and_max_age_wins),
        cmocka_unit_test(a_secure_cookie_needs_tls_and_a_nameless_one_is_ignored),
        cmocka_unit_test(a_full_jar_drops_its_oldest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
