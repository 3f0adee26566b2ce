#include "net/url.h"

#include "unit.h"

#define URL LP_AUTO(lp_url_done) struct lp_url

static struct lp_url parse(const char *text)
{
    struct lp_url url = {0};
    struct lp_error err;
    assert_int_equal(lp_url_parse(text, &url, &err), 0);
    return url;
}

TEST(every_part_is_found)
{
    URL url = parse("HTTPS://me:a%40b@[::1]:8443?q=1#top");
    assert_true(url.tls);
    assert_string_equal(url.userinfo, "me:a@b");
    assert_string_equal(url.authority, "[::1]:8443");
    assert_string_equal(url.host, "::1");
    assert_int_equal(url.port, 8443);
    assert_string_equal(url.target, "/?q=1");
}

TEST(what_people_write_unescaped_is_kept_as_written)
{
    URL url = parse("http://me:p@ss^+%@[fe80::1%eth0]//a|b/../{c}%zz?d[]=\"e\"?");
    assert_string_equal(url.userinfo, "me:p@ss^+%");
    assert_string_equal(url.host, "fe80::1%eth0");
    assert_string_equal(url.target, "//a|b/../{c}%zz?d[]=\"e\"?");
    URL empty_query = parse("http://my_host/a:b?");
    assert_string_equal(empty_query.target, "/a:b?");
}

TEST(an_origin_is_the_scheme_the_host_and_the_port)
{
    URL plain = parse("http://host/a");
    URL same = parse("http://HOST:80/b");
    URL secure = parse("https://host");
    URL other_scheme = parse("http://host:443");
    assert_int_equal(secure.port, 443);
    assert_true(lp_url_same_origin(&plain, &same));
    assert_false(lp_url_same_origin(&plain, &other_scheme));
    assert_false(lp_url_same_origin(&secure, &other_scheme));
}

TEST(a_bad_url_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"host/a", "https://"},
        {"https:host", "https://"},
        {"http://", "host is missing"},
        {"http://::1/", "brackets"},
        {"http://[::1/", "bracket"},
        {"http://a:65536", "65535"},
        {"http://a:0", "port 0"},
        {"http://a/b c", "%20"},
        {"http://a|b/", "neither a name"},
        {"http://[zz]/", "neither a name"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        struct lp_url url;
        struct lp_error err;
        assert_int_equal(lp_url_parse(cases[i][0], &url, &err), -EINVAL);
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_part_is_found),
        cmocka_unit_test(what_people_write_unescaped_is_kept_as_written),
        cmocka_unit_test(an_origin_is_the_scheme_the_host_and_the_port),
        cmocka_unit_test(a_bad_url_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
