#include "base/keys.h"

#include "text/yaml.h"
#include "unit.h"

#define NODE LP_AUTO(lp_node_freep) struct lp_node

struct job {
    const char *name;
    uint32_t type, depth;
    uint64_t request_bytes;
    double rate;
    bool direct;
    const struct lp_node *headers;
};

enum {
    DISK = 1,
    HTTP = 2,
};

static const char *const types[] = {"read", "write", NULL};
static const struct lp_key keys[] = {
    {"name", LP_FIELD(struct job, name), .required = true},
    {"type", LP_FIELD(struct job, type), .choices = types, .default_value = "read"},
    {"depth", LP_FIELD(struct job, depth)},
    {"reqsize", LP_FIELD(struct job, request_bytes), .unit = LP_UNIT_BYTES, .default_value = "4KiB",
     .min = "512", .max = "1MiB", .scope = DISK},
    {"rate", LP_FIELD(struct job, rate), .unit = LP_UNIT_RATE},
    {"options.direct", LP_FIELD(struct job, direct), .default_value = "true", .scope = DISK},
    {"headers", LP_FIELD(struct job, headers), .scope = HTTP},
    {0},
};

static struct lp_node *yaml(const char *text)
{
    LP_AUTO(lp_input_done) struct lp_input input = {"f", lp_strdup(text), strlen(text)};
    struct lp_node *node = NULL;
    struct lp_error err;
    assert_int_equal(lp_yaml_parse(&input, &node, &err), 0);
    return node;
}

static struct job read_job(const struct lp_node *map, uint32_t scope)
{
    struct job job = {0};
    struct lp_error err;
    if (lp_keys_read(keys, scope, "a job", map, &job, &err) < 0)
        fail_msg("%s", err.text);
    return job;
}

TEST(defaults_apply_only_in_scope)
{
    NODE *map = yaml("name: db");
    assert_int_equal(read_job(map, DISK).request_bytes, 4096);
    assert_true(read_job(map, DISK).direct);
    assert_int_equal(read_job(map, HTTP).request_bytes, 0);
}

TEST(every_kind_of_field_is_read_and_written_back)
{
    NODE *map = yaml("{name: db, type: write, depth: 2k, reqsize: 1M, rate: 0.5,"
                     " options: {direct: no}}");
    struct job first = read_job(map, DISK);
    NODE *written = lp_keys_write(keys, DISK, &first);
    struct job job = read_job(written, DISK);
    assert_string_equal(job.name, "db");
    assert_int_equal(job.type, 1);
    assert_int_equal(job.depth, 2000);
    assert_int_equal(job.request_bytes, 1048576);
    assert_near(job.rate, 0.5, 0);
    assert_false(job.direct);
}

TEST(keys_without_a_value_or_out_of_scope_are_not_written)
{
    NODE *map = yaml("{name: web, headers: [a, b]}");
    struct job job = read_job(map, HTTP);
    NODE *written = lp_keys_write(keys, HTTP, &job);
    assert_int_equal(written->count, 3);
    assert_string_equal(lp_node_text(written, "type"), "read");
    assert_int_equal(lp_node_get(written, "headers")->count, 2);
}

TEST(a_key_is_found_by_its_name_or_its_leaf)
{
    assert_string_equal(lp_keys_find(keys, "direct")->name, "options.direct");
    assert_string_equal(lp_key_leaf(lp_keys_find(keys, "options.direct")), "direct");
    assert_null(lp_keys_find(keys, "options"));
}

TEST(a_refusal_gives_the_place_the_key_and_the_cause)
{
    static const char *const cases[][2] = {
        {"reqsize: 100", "f:1:10: reqsize: 100 is below the minimum, 512"},
        {"reqsize: 2M", "f:1:10: reqsize: 2M is above the maximum, 1MiB"},
        {"depth: 5G", "f:1:8: depth: 5G is above the maximum, 4294967295"},
        {"depth: 1.5", "f:1:8: depth: \"1.5\" is not a whole number"},
        {"depth: [1]", "f:1:8: depth: expected a single value, not a list"},
        {"depth: ~", "f:1:8: depth: the value is missing"},
        {"name: ''", "f:1:7: name: the value is empty"},
        {"type: trim", "f:1:7: type: \"trim\" is not one of read, write"},
        {"options: {direct: 2}", "f:1:19: options.direct: \"2\" is neither true nor false"},
        {"options: 1", "f:1:10: options: expected a map of keys, not a single value"},
        {"options.direct: 1", "f:1:1: write options.direct as a map: options: {direct: ...}"},
        {"rtae: 1", "f:1:1: unknown key \"rtae\"; did you mean \"rate\"?"},
        {"direct: 1", "f:1:1: unknown key \"direct\"; did you mean \"options.direct\"?"},
        {"headers: []", "f:1:1: headers does not apply to a disk job"},
        {"depth: 1", "f:1:1: a disk job needs the key \"name\""},
        {"[]", "f:1:1: a disk job: expected a map of keys, not a list"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        NODE *map = yaml(cases[i][0]);
        struct job job = {0};
        struct lp_error err;
        assert_int_equal(lp_keys_read(keys, DISK, "a disk job", map, &job, &err), -EINVAL);
        assert_string_equal(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_apply_only_in_scope),
        cmocka_unit_test(every_kind_of_field_is_read_and_written_back),
        cmocka_unit_test(keys_without_a_value_or_out_of_scope_are_not_written),
        cmocka_unit_test(a_key_is_found_by_its_name_or_its_leaf),
        cmocka_unit_test(a_refusal_gives_the_place_the_key_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
