#include "providers/openstack/addresses.h"
#include "unit.h"

static struct lp_os_addresses plan(uint32_t hosts, uint32_t routers, uint32_t networks)
{
    struct lp_error err;
    struct lp_os_range range;
    struct lp_os_addresses addresses;
    assert_int_equal(lp_os_range_parse("10.224.0.0/12", &range, &err), 0);
    assert_int_equal(lp_os_addresses_plan(range, hosts, routers, networks, true, &addresses, &err),
                     0);
    return addresses;
}

TEST(a_routers_networks_share_one_route)
{
    struct lp_os_addresses addresses = plan(8, 2, 3); /* Three /24s take a /22. */
    assert_string_equal(lp_os_range_text(addresses.clients).text, "10.224.0.0/24");
    assert_string_equal(lp_os_range_text(addresses.first_block).text, "10.224.4.0/22");
    assert_string_equal(lp_os_range_text(lp_os_addresses_subnet(&addresses, 2)).text,
                        "10.224.6.0/24");
    assert_string_equal(lp_os_range_text(lp_os_addresses_subnet(&addresses, 3)).text,
                        "10.224.8.0/24");
    assert_string_equal(lp_os_range_text(addresses.used).text, "10.224.0.0/20");
    assert_string_equal(lp_os_address_text(lp_os_addresses_link(&addresses, 1)).text, "10.224.0.3");
}

TEST(subnets_grow_with_their_hosts_and_links)
{
    struct lp_os_addresses addresses = plan(1000, 1, 1);
    assert_string_equal(lp_os_range_text(addresses.clients).text, "10.224.0.0/22");
    assert_string_equal(lp_os_range_text(lp_os_addresses_subnet(&addresses, 0)).text,
                        "10.224.4.0/22");
    addresses = plan(1000, 1000, 1);
    assert_string_equal(lp_os_range_text(addresses.clients).text, "10.224.0.0/21");
    /* 8 + 999 = 3 * 256 + 239 */
    assert_string_equal(lp_os_range_text(lp_os_addresses_subnet(&addresses, 999)).text,
                        "10.227.239.0/24");
}

TEST(a_range_is_an_address_and_a_length)
{
    static const char *const cases[][2] = {
        {"192.0.2.7", "192.0.2.7/32"},
        {"192.0.2.7/24", "192.0.2.0/24"},
        {"0.0.0.0/0", "0.0.0.0/0"},
        {"192.0.2.0/33", NULL},
        {"192.0.2.0/", NULL},
        {"192.0.2/24", NULL},
        {"::1", NULL},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        struct lp_error err;
        struct lp_os_range range;
        assert_int_equal(lp_os_range_parse(cases[i][0], &range, &err), cases[i][1] ? 0 : -EINVAL);
        if (cases[i][1])
            assert_string_equal(lp_os_range_text(range).text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_routers_networks_share_one_route),
        cmocka_unit_test(subnets_grow_with_their_hosts_and_links),
        cmocka_unit_test(a_range_is_an_address_and_a_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
