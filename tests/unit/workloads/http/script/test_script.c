#include "workloads/http/script/script.h"

#include "base/clock.h"
#include "unit.h"

static void assert_caught(const char *code)
{
    LP_AUTO(lp_url_done) struct lp_url url = {0};
    struct lp_error err;
    assert_int_equal(lp_url_parse("http://127.0.0.1:9/", &url, &err), 0);
    struct lp_script_config config = {.name = "s.lua",
                                      .code = lp_slice_of(code),
                                      .url = &url,
                                      .method = "GET",
                                      .thread_count = 1,
                                      .call_limit_ns = 5 * LP_MS};
    assert_int_equal(lp_address_parse("127.0.0.1:9", &config.address, &err), 0);
    struct lp_script script = {0};
    int rc = lp_script_open(&script, &config, &err);
    if (rc == 0) {
        lp_script_release_threads(&script);
        rc = lp_script_report(&script, &(struct lp_row){0}, &(struct lp_histogram){0}, &err);
    }
    lp_script_close(&script);
    assert_int_equal(rc, -EINVAL);
    assert_contains(err.text, "s.lua:2: the script had not returned after");
}

TEST(an_endless_loop_outside_the_load_is_an_error_with_its_line)
{
    assert_caught("\nwhile true do end");
    assert_caught("\nfunction setup() while true do end end");
    assert_caught(
        "\nfunction init() repeat pcall(function() repeat until false end) until false end");
    assert_caught("\nfunction done() for i = 1, math.huge do end end");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_endless_loop_outside_the_load_is_an_error_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
