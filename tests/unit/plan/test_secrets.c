#include "plan/secrets.h"

#include "plan/plans.h"
#include "text/yaml.h"

static void assert_hidden(char *(*hide)(const char *), const char *text, const char *want)
{
    LP_AUTO(lp_freep) char *got = hide(text);
    assert_string_equal(got, want ? want : text);
}

TEST(a_url_loses_its_password_query_values_and_tokens)
{
    static const char *const cases[][2] = {
        {"http://u:p/w@h:1/a?k=v&e=&flag#frag", "http://***@h:1/a?k=***&e=&***#***"},
        {"https://h/services/T0AB12CD3/x/AbCdEfGhIj", "https://h/services/***/x/***"},
        {"/hooks/lowercase/run;jsessionid=1", "/hooks/***/run;jsessionid=***"},
        {"http://h/hooks/Ab3dE5g", "http://h/hooks/***"},
        {"/token/a/b", "/token/***/b"},
        {"/token/{{t}}/hooks/", NULL},
        {"/o/550e8400-e29b-41d4-a716-446655440000/", "/o/***/"},
        {"me:pw@h/", "***@h/"},
        {"/api/v1/getUserProfile/12345/index.html", NULL},
        {"https://api.test/shop.Cart/Add", NULL},
        {"/items/{{user.id}}?r={{n}}", NULL},
        {"rediss://:pw@h?ca=ca.pem&password=x", "rediss://***@h?ca=ca.pem&password=***"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++)
        assert_hidden(lp_secrets_hide_url, cases[i][0], cases[i][1]);
}

TEST(a_name_keeps_a_plain_segment_and_no_secret)
{
    static const char *const plain[] = {"/token/refresh", "/hooks/42/run", "http://token/v2",
                                        "/hooks/GitHub", "/token/{{a1}}"};
    for (size_t i = 0; i < LP_COUNT(plain); i++) {
        assert_hidden(lp_secrets_name_url, plain[i], NULL);
        assert_false(lp_secrets_has_short_token(plain[i]));
    }
    assert_hidden(lp_secrets_name_url, "/hooks/lowercase", "/hooks/***");
    assert_false(lp_secrets_has_short_token("/hooks/lowercase"));
    assert_hidden(lp_secrets_name_urls, "GET http://h/token/SEKRET2", "GET http://h/token/***");
    assert_true(lp_secrets_has_short_token("http://h/token/SEKRET2?a=1"));
}

TEST(a_text_keeps_all_but_its_secrets)
{
    assert_hidden(lp_secrets_hide_urls, "get \"http://h/?a=1\": no; b=2, http://u:p@i.",
                  "get \"http://h/?a=***\": no; b=2, http://***@i.");
    lp_secrets_remember("hunter22");
    lp_secrets_remember("is");
    assert_hidden(lp_secrets_hide_known, "hunter22 is KEY=VALUE", "*** is KEY=VALUE");
    assert_hidden(lp_secrets_hide_text, "{\"api_key\": \"a\\\"b\", \"n\": \"c\"} token=t&x=1",
                  "{\"api_key\": \"***\", \"n\": \"c\"} token=***&x=1");
}

TEST(a_plan_is_hidden_at_any_depth_and_then_refused)
{
    static const char *const plans[] = {
        "{jobs: [{session: [{url: '/a?x=SECRET'}]}]}",
        "{jobs: [{urls: [{headers: {Accept: SECRET}}]}]}",
        "{jobs: [{headers: ['Host: SECRET']}]}",
        "{jobs: [{setup: [{body: SECRET}]}]}",
        "{jobs: [{message: {a: [{b: SECRET}]}}]}",
        "{jobs: [{script_args: [SECRET]}]}",
        "{jobs: [{expect: {json: {a: SECRET}}}]}",
        "{steps: {vary: web.body, values: [SECRET]}}",
        "{probes: [{run: [login, SECRET]}]}",
        "{probes: [{headers: {X-Key: SECRET}}]}",
        "{add: [{run: [login, --password, SECRET]}]}",
        "{add: [{steps: [{run: [login, --api-key=SECRET]}]}]}",
        "{control: [curl, -H, 'Authorization: Bearer SECRET']}",
        "{setup: [{run: [sh, -c, 'A_TOKEN=SECRET login --password SECRET']}]}",
    };
    for (size_t i = 0; i < LP_COUNT(plans); i++) {
        struct lp_error err;
        LP_AUTO(lp_node_freep) struct lp_node *plan = NULL;
        assert_done(lp_yaml_parse_value(plans[i], "plan", &plan, &err), err);
        assert_done(lp_secrets_refuse_masks(plan, &err), err);
        lp_secrets_hide_all(plan);
        LP_AUTO(lp_freep) char *text = NULL;
        size_t size = 0;
        FILE *out = lp_memory_stream(&text, &size);
        lp_yaml_write(out, plan);
        fclose(out);
        assert_null(strstr(text, "SECRET"));
        assert_int_equal(lp_secrets_refuse_masks(plan, &err), -EINVAL);
    }
}

TEST(a_command_keeps_its_own_stars_and_placeholders)
{
    struct lp_error err;
    LP_AUTO(lp_node_freep) struct lp_node *plan = NULL;
    assert_done(lp_yaml_parse_value("{run: [echo, '*** a ***', --token, '{id}', 'token=$T', "
                                    "'openstack token issue', --key-name, mine]}",
                                    "plan", &plan, &err),
                err);
    assert_done(lp_secrets_refuse_masks(plan, &err), err);
    LP_AUTO(lp_node_freep) struct lp_node *hidden = lp_node_copy(plan);
    lp_secrets_hide_all(hidden);
    for (size_t i = 0; i < plan->items[0]->count; i++)
        assert_string_equal(hidden->items[0]->items[i]->text, plan->items[0]->items[i]->text);
}

TEST(a_key_that_is_given_as_a_user_is_hidden_in_a_reply)
{
    struct lp_error err;
    LP_AUTO(lp_node_freep) struct lp_node *plan = NULL;
    assert_done(lp_yaml_parse_value("{url: 'http://livekey:x@h/'}", "plan", &plan, &err), err);
    lp_secrets_remember_all(plan);
    assert_hidden(lp_secrets_hide_text, "no such livekey", "no such ***");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_loses_its_password_query_values_and_tokens),
        cmocka_unit_test(a_name_keeps_a_plain_segment_and_no_secret),
        cmocka_unit_test(a_text_keeps_all_but_its_secrets),
        cmocka_unit_test(a_plan_is_hidden_at_any_depth_and_then_refused),
        cmocka_unit_test(a_command_keeps_its_own_stars_and_placeholders),
        cmocka_unit_test(a_key_that_is_given_as_a_user_is_hidden_in_a_reply),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
