/* How the keys of each provider join those that every fleet has. */
#include "providers/provider.h"

#include "providers/openstack/keys.h"
#include "text/yaml.h"
#include "unit.h"

static struct lp_node *parse(const char *text)
{
    struct lp_node *map = NULL;
    struct lp_error err;
    assert_int_equal(lp_yaml_parse_value(text, "test", &map, &err), 0);
    return map;
}

TEST(a_key_in_the_wrong_place_is_named)
{
    static const char *const cases[][2] = {
        {"{image: debian}", "image does not apply to the local provider"},
        {"{provider: netns, redis: x}", "redis does not apply to the netns provider"},
        {"{provider: openstack, imge: debian}", "did you mean \"image\"?"},
        {"{provider: openstack, agnts: 2}", "did you mean \"agents\"?"},
        {"{provider: openstack, servers: {volume: 1GiB}}", "volume does not apply to servers"},
        {"{provider: static}", "a static fleet needs the key \"redis\""},
        {"{provider: moon}", "is not one of local, static, netns, openstack"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_node_freep) struct lp_node *map = parse(cases[i][0]);
        struct lp_fleet fleet;
        struct lp_error err;
        assert_int_equal(lp_fleet_read(map, &fleet, &err), -EINVAL);
        assert_contains(err.text, cases[i][1]);
    }
}

TEST(a_provider_gets_its_settings_and_the_resolved_plan_their_defaults)
{
    LP_AUTO(lp_node_freep)
    struct lp_node *map =
        parse("{provider: openstack, agents: 3, image: debian, servers: {routers: 2}}");
    struct lp_fleet fleet;
    struct lp_error err;
    assert_int_equal(lp_fleet_read(map, &fleet, &err), 0);
    assert_int_equal(fleet.agents, 3);

    LP_AUTO(lp_freep) struct lp_os_settings *settings = lp_fleet_settings(&fleet);
    assert_string_equal(settings->clients.image, "debian");
    assert_int_equal(settings->servers.routers, 2);

    LP_AUTO(lp_node_freep) struct lp_node *resolved = lp_fleet_write(&fleet);
    assert_string_equal(lp_node_text(resolved, "timeout"), "15s");
    assert_string_equal(lp_node_text(resolved, "concurrency"), "8");
    assert_string_equal(lp_node_get_path(resolved, "servers.networks")->text, "1");
    assert_null(lp_node_get(resolved, "name"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_in_the_wrong_place_is_named),
        cmocka_unit_test(a_provider_gets_its_settings_and_the_resolved_plan_their_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
