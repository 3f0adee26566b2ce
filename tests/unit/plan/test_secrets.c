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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_loses_its_password_query_values_and_tokens),
        cmocka_unit_test(a_text_keeps_all_but_its_secrets),
        cmocka_unit_test(a_plan_is_hidden_at_any_depth_and_then_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
