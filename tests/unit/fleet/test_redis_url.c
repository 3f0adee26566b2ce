#include "fleet/redis_url.h"

#include "base/memory.h"
#include "unit.h"

static void assert_same(const char *got, const char *want)
{
    assert_string_equal(got ? got : "(none)", want ? want : "(none)");
}

TEST(a_url_gives_its_user_and_password_or_takes_the_environments)
{
    static const struct {
        const char *text, *environment, *user, *password;
    } cases[] = {
        {"redis://h", NULL, NULL, NULL},       {"redis://h", "env", NULL, "env"},
        {"redis://h", "", NULL, NULL},         {"redis://:p%40ss@h", "env", NULL, "p@ss"},
        {"redis://u:a:b@h", NULL, "u", "a:b"}, {"redis://u@h", "env", "u", "env"},
        {"redis://u:@h", "env", "u", "env"},   {"redis://alone@h", NULL, NULL, "alone"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_redis_url_done) struct lp_redis_url url = {0};
        assert_int_equal(
            lp_redis_url_parse(cases[i].text, cases[i].environment, &url, &(struct lp_error){0}),
            0);
        assert_same(url.user, cases[i].user);
        assert_same(url.password, cases[i].password);
        assert_same(url.authority, "h");
        assert_int_equal(url.port, 6379);
    }
    LP_AUTO(lp_redis_url_done) struct lp_redis_url url = {0};
    assert_int_equal(
        lp_redis_url_parse("rediss://[::1]:80/3?ca=a/b.pem", NULL, &url, &(struct lp_error){0}), 0);
    assert_true(url.tls && url.port == 80 && url.database == 3);
    assert_same(url.host, "::1");
    assert_same(url.ca_file, "a/b.pem");
}

TEST(a_bad_url_is_refused_without_being_repeated)
{
    static const char *const texts[] = {
        "",
        "secret",
        "redis://",
        "redis://:secret@",
        "redis://u:1/secret@h",
        "redis://h:secret",
        "redis://h:0",
        "redis://h/secret",
        "redis://h?ca=secret",
        "rediss://h?pin=secret",
        "rediss://h?password=secret",
        "rediss://h?ca=a&ca=secret",
    };
    for (size_t i = 0; i < LP_COUNT(texts); i++) {
        struct lp_error err;
        assert_int_equal(lp_redis_url_parse(texts[i], NULL, &(struct lp_redis_url){0}, &err),
                         -EINVAL);
        assert_null(strstr(err.text, "secret"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_gives_its_user_and_password_or_takes_the_environments),
        cmocka_unit_test(a_bad_url_is_refused_without_being_repeated),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
