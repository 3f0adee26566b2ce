#include "result/fields.h"

#include <stdlib.h>

#include "unit.h"

struct status {
    char *code;
    uint64_t count;
};

struct part {
    char *name;
    uint32_t ok;
    double longest_s;
    struct status *statuses;
    size_t status_count;
};

struct whole {
    uint64_t places;
    struct part *parts;
    size_t part_count;
};

#define LP_JSON_STRUCT struct status
static const struct lp_json_field status_fields[] = {
    LP_JSON_FIELD(TEXT, code),
    LP_JSON_FIELD(COUNT, count, .merge = LP_MERGE_SUM),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct part
static const struct lp_json_field part_fields[] = {
    LP_JSON_FIELD(TEXT, name),
    LP_JSON_FIELD(COUNT, ok, .required = true, .merge = LP_MERGE_SUM),
    LP_JSON_FIELD(QUANTITY, longest_s, .merge = LP_MERGE_MAX),
    LP_JSON_FIELD_ARRAY("statuses", MAP, statuses, status_count, .fields = status_fields,
                        .omit_if_empty = true, .merge = LP_MERGE_SUM),
    {0},
};
#undef LP_JSON_STRUCT

#define LP_JSON_STRUCT struct whole
static const struct lp_json_field whole_fields[] = {
    LP_JSON_FIELD(COUNT, places, .default_count = 1, .null_if_empty = true),
    LP_JSON_FIELD_ARRAY("parts", LIST, parts, part_count, .fields = part_fields,
                        .merge = LP_MERGE_SUM),
    {0},
};
#undef LP_JSON_STRUCT

static void whole_done(struct whole *whole)
{
    lp_json_fields_free(whole_fields, whole);
}

/* In the tests' JSON, ' stands for ". */
static json_t *parse(const char *text)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(text);
    for (char *quote = strchr(copy, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    json_t *value = json_loads(copy, 0, NULL);
    assert_non_null(value);
    return value;
}

static int read_whole(const char *text, struct whole *whole, struct lp_error *err)
{
    json_auto_t *root = parse(text);
    struct lp_json_reading reading = {.err = err};
    lp_json_fields_read((struct lp_cursor){.value = root, .reading = &reading}, whole_fields,
                        whole);
    return reading.rc;
}

TEST(lists_and_maps_merge_by_name)
{
    struct lp_error err;
    LP_AUTO(whole_done) struct whole a = {0};
    LP_AUTO(whole_done) struct whole b = {0};
    LP_AUTO(whole_done) struct whole sum = {0};
    assert_int_equal(
        read_whole("{'parts': [{'name': 'x', 'ok': 2, 'longest_s': 3, 'statuses': {'200': 2}}]}",
                   &a, &err),
        0);
    assert_int_equal(read_whole("{'parts': [{'name': 'y', 'ok': 1, 'longest_s': 1}, {'name': 'x',"
                                "'ok': 5, 'statuses': {'404': 3, '200': 5}}]}",
                                &b, &err),
                     0);
    assert_int_equal(a.places, 1);
    assert_true(lp_json_fields_largest_count(whole_fields, &b) == 1 + 3 + 5);
    lp_json_fields_merge(whole_fields, &sum, &a);
    lp_json_fields_merge(whole_fields, &sum, &b);

    json_auto_t *got = json_object();
    lp_json_fields_write(got, whole_fields, &sum);
    json_auto_t *want =
        parse("{'places': null, 'parts': ["
              "{'name': 'x', 'ok': 7, 'longest_s': 3.0, 'statuses': {'200': 7, '404': 3}},"
              "{'name': 'y', 'ok': 1, 'longest_s': 1.0}]}");
    assert_true(json_equal(got, want));
}

TEST(a_refusal_names_the_field)
{
    static const char *const cases[][2] = {
        {"{'name': 'x'}", "parts[0].ok: missing; expected a number"},
        {"{'name': 'x', 'ok': 4294967296}", "parts[0].ok: 4294967296 is above the maximum"},
        {"{'name': 'x', 'ok': 1, 'longest_s': -1}", "parts[0].longest_s: -1 is negative"},
        {"{'name': 'x', 'ok': 1, 'statuses': []}", "parts[0].statuses: expected an object"},
        {"null", "parts[0]: expected an object, not null"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        struct lp_error err;
        LP_AUTO(whole_done) struct whole whole = {0};
        LP_AUTO(lp_freep) char *text = lp_format("{'parts': [%s]}", cases[i][0]);
        assert_int_equal(read_whole(text, &whole, &err), -EINVAL);
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_and_maps_merge_by_name),
        cmocka_unit_test(a_refusal_names_the_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
