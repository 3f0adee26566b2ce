#include "net/allow_list.h"

#include "unit.h"

static const char *refusal(const char *allow, const char *text)
{
    struct lp_error err;
    LP_AUTO(lp_ranges_done) struct lp_ranges ranges = {0};
    LP_AUTO(lp_freep) char *list = lp_strdup(allow);
    for (char *rest = list; rest;)
        assert_int_equal(lp_ranges_add(&ranges, strsep(&rest, " "), &err), 0);
    struct lp_address address;
    assert_int_equal(lp_address_parse_numeric(text, &address, &err), 0);
    return lp_ranges_refusal(&ranges, &address);
}

TEST(load_goes_only_inside_the_ranges)
{
    static const struct {
        const char *allow, *address;
        bool allowed;
    } cases[] = {
        {NULL, "127.0.0.1", true},
        {NULL, "127.255.255.254", true},
        {NULL, "::1", true},
        {NULL, "::ffff:127.0.0.1", true},
        {NULL, "128.0.0.1", false},
        {NULL, "::2", false},
        {NULL, "::ffff:192.0.2.1", false},
        {"192.0.2.0/25", "192.0.2.127", true},
        {"192.0.2.0/25", "192.0.2.128", false},
        {"192.0.2.0/25", "::ffff:192.0.2.1", true},
        {"192.0.2.0/25", "::192.0.2.1", false},
        {"192.0.2.0/25", "127.0.0.1", false},
        {"192.0.2.7", "192.0.2.7", true},
        {"192.0.2.7", "192.0.2.6", false},
        {"192.0.2.0/24 2001:db8::/33", "2001:db8:7fff::1", true},
        {"192.0.2.0/24 2001:db8::/33", "2001:db8:8000::1", false},
        {"0.0.0.0/0", "198.51.100.1", true},
        {"0.0.0.0/0", "2001:db8::1", false},
        {"::/0", "198.51.100.1", false},
        {"::/0", "::ffff:198.51.100.1", false},
        {"0.0.0.0/0", "169.255.0.1", true},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++)
        if ((refusal(cases[i].allow, cases[i].address) == NULL) != cases[i].allowed)
            fail_msg("case %zu: %s", i, cases[i].address);
}

TEST(no_range_opens_link_local_metadata_or_group_addresses)
{
    static const char *const addresses[] = {
        "169.254.169.254",    "169.254.0.0",     "::ffff:169.254.169.254",
        "64:ff9b::a9fe:a9fe", "fe80::1",         "febf::1",
        "fd00:ec2::254",      "0.0.0.0",         "::",
        "224.0.0.1",          "255.255.255.255", "ff02::1",
    };
    for (size_t i = 0; i < LP_COUNT(addresses); i++) {
        assert_non_null(refusal("0.0.0.0/0 ::/0", addresses[i]));
        assert_non_null(refusal(addresses[i], addresses[i]));
    }
}

static bool allows_group(const char *allow, const char *text)
{
    struct lp_error err;
    LP_AUTO(lp_ranges_done) struct lp_ranges ranges = {0};
    assert_int_equal(allow ? lp_ranges_add(&ranges, allow, &err) : 0, 0);
    struct lp_address group;
    assert_int_equal(lp_address_parse_numeric(text, &group, &err), 0);
    return lp_ranges_group_refusal(&ranges, &group) == NULL;
}

TEST(only_a_range_of_groups_allows_a_group)
{
    assert_true(allows_group("239.1.0.0/16", "239.1.255.255"));
    assert_true(allows_group("224.0.0.0/4", "224.0.2.0"));
    assert_false(allows_group("239.1.0.0/16", "239.2.0.0"));
    assert_false(allows_group(NULL, "239.1.0.1"));
    assert_false(allows_group("0.0.0.0/0", "239.1.0.1"));
    assert_false(allows_group("224.0.0.0/3", "239.1.0.1"));
    assert_false(allows_group("224.0.0.0/4", "224.0.0.251"));
    assert_false(allows_group("224.0.1.129", "224.0.1.129"));
    assert_false(allows_group("192.0.2.1", "192.0.2.1"));
    assert_false(allows_group("255.255.255.255", "255.255.255.255"));
}

TEST(a_range_of_groups_leaves_loopback_allowed_and_opens_nothing_to_tcp)
{
    assert_null(refusal("239.0.0.0/8", "127.0.0.1"));
    assert_non_null(refusal("239.0.0.0/8 192.0.2.0/24", "127.0.0.1"));
    assert_non_null(refusal("239.0.0.0/8", "239.0.0.1"));
}

TEST(a_range_that_is_malformed_or_ambiguous_is_refused)
{
    static const char *const texts[] = {
        "",
        "/8",
        "10.0.0.0/",
        "10.0.0.0/33",
        "10.0.0.0/-1",
        "10.0.0.0/8/8",
        "10.0.0.1/8",
        "10/8",
        "fd00::/129",
        "fd00::1/64",
        "example.org",
        "10.0.0.0/99999999999999999999",
    };
    struct lp_ranges ranges = {0};
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        assert_int_equal(lp_ranges_add(&ranges, texts[i], &(struct lp_error){0}), -EINVAL);
    assert_int_equal(ranges.count, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(load_goes_only_inside_the_ranges),
        cmocka_unit_test(no_range_opens_link_local_metadata_or_group_addresses),
        cmocka_unit_test(only_a_range_of_groups_allows_a_group),
        cmocka_unit_test(a_range_of_groups_leaves_loopback_allowed_and_opens_nothing_to_tcp),
        cmocka_unit_test(a_range_that_is_malformed_or_ambiguous_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
