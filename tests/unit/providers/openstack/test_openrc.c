#include <stdlib.h>
#include <string.h>

#include "providers/openstack/openrc.h"
#include "unit.h"

static int parse(const char *text, struct lp_node **out, struct lp_error *err)
{
    LP_AUTO(lp_input_done) struct lp_input input = {"rc", lp_strdup(text), strlen(text)};
    return lp_openrc_parse(&input, out, err);
}

/* Each value is what bash gives, or NULL where only bash could tell. */
TEST(a_password_is_what_a_shell_would_make_of_it)
{
    static const char *const cases[][2] = {
        {"export OS_PASSWORD=a#b # a comment", "a#b"},
        {"OS_PASSWORD='a $b \"c\" \\'", "a $b \"c\" \\"},
        {"OS_PASSWORD=\"a\\$b \\\"c\\\" \\d 'e';\"", "a$b \"c\" \\d 'e';"},
        {"OS_PASSWORD=a\\ b'c'\"d\"$", "a bcd$"},
        {"export A=1 \\\n  OS_PASSWORD=a\\\nb", "ab"},
        {"A=x; OS_PASSWORD=$A-${A}y-${UNSET_HERE:-z}-$UNSET_HERE", "x-xy-z-"},
        {"OS_PASSWORD=$FROM_OUTSIDE", "outside"},
        {"declare -x OS_PASSWORD=\"a\"\r\n", "a"},
        {"OS_PASSWORD=a\nOS_PASSWORD=b\n", "b"},
        {"OS_PASSWORD=a; unset OS_PASSWORD", ""},
        {"for k in $(set | awk '{FS=\"=\"} {print $1}'); do unset $k; done\nOS_PASSWORD=a", "a"},
        {"OS_PASSWORD=a\nif [ -z \"$OS_PASSWORD\" ]; then unset OS_PASSWORD; fi", "a"},
        {"echo OS_PASSWORD=a", NULL},
        {"read -sr TYPED\nOS_PASSWORD=$TYPED", NULL},
        {"OS_PASSWORD=$(pass show cloud)", NULL},
        {"OS_PASSWORD=`cat file`", NULL},
        {"OS_PASSWORD=$'a\\tb'", NULL},
        {"test -f x && export OS_PASSWORD=a", NULL},
        {"f() {\n OS_PASSWORD=a\n}", NULL},
    };
    setenv("FROM_OUTSIDE", "outside", 1);
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_node_freep) struct lp_node *variables = NULL;
        struct lp_error err;
        assert_int_equal(parse(cases[i][0], &variables, &err), 0);
        assert_string_equal(lp_node_text(variables, "OS_PASSWORD") ?: "(left out)",
                            cases[i][1] ?: "(left out)");
    }
}

TEST(what_cannot_be_read_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        {"\nOS_PASSWORD='secret\n", "rc:2: this ' is never closed"},
        {"OS_PASSWORD=\"secret", "rc:1: this \" is never closed"},
        {"A=$(b", "rc:1: this ( is never closed"},
        {"\n\nOS_AUTH_URL=$(find-it)\n", "rc:3: only running this file would give OS_AUTH_URL"},
        {"if x; then\n OS_USERNAME=a\nfi", "rc:2: only running this file would give OS_USERNAME"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        struct lp_node *variables = NULL;
        struct lp_error err;
        assert_int_equal(parse(cases[i][0], &variables, &err), -EINVAL);
        assert_null(strstr(err.text, "secret"));
        err.text[strlen(cases[i][1])] = '\0';
        assert_string_equal(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_password_is_what_a_shell_would_make_of_it),
        cmocka_unit_test(what_cannot_be_read_is_refused_with_its_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
