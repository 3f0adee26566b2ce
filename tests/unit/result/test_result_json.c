#include "result/result_json.h"

#include "load/load.h"
#include "scratch_folder.h"
#include "stats/samples.h"
#include "text/json/json.h"
#include "text/yaml.h"

#define RESULT LP_AUTO(lp_result_done) struct lp_result
#define ROW "steps.0.jobs.0"
#define LATENCY "steps.0.jobs.0.latency"

static void fill_row(struct lp_row *row)
{
    *row = (struct lp_row){
        .name = lp_strdup("reads"),
        .op = lp_strdup("read"),
        .due = 18,
        .ok = 10,
        .failed = 5,
        .timed_out = 2,
        .unsent = 1,
        .sent_in_window = 16,
        .warmup_sent = 4,
        .warmup_dropped = 3,
        .bytes = 40960,
        .per_second = 10.0 / 3,
        .rate = 6,
        .parallelism = 8,
    };
    lp_row_add_cause(row, "http_503", 5);
    lp_histogram_add(&row->latency, 100, 10);
    lp_histogram_add(&row->latency, 1000001, 3);
    row->latency.at_least_ns = 1000001;
    lp_histogram_add(&row->service, 90, 12);
    struct lp_source *source = LP_APPEND(row->sources, row->source_count);
    *source = (struct lp_source){.agent = lp_strdup("local"), .shard = 1, .ok = 10};
    lp_histogram_merge(&source->latency, &row->latency);
}

static void fill_load(struct lp_load *load)
{
    struct lp_error err;
    const char *plan = "{duration: 3s, jobs: [{name: '7', rate: 0.1, options: {direct: true}}]}";
    assert_int_equal(lp_yaml_parse_value(plan, "f", &load->plan, &err), 0);
    load->name = lp_strdup("sample");
    load->skipped = 2;
    load->varied[load->varied_count++] =
        (struct lp_varied){lp_strdup("reads.reqsize"), true, LP_UNIT_BYTES};

    struct lp_step *step = LP_APPEND(load->steps, load->step_count);
    *step = (struct lp_step){
        .values = {{lp_strdup("4KiB"), 4096}},
        .repeat = 1,
        .window_s = 3,
        .partial = true,
        .agents_expected = 2,
        .agents_reported = 1,
        .backend = lp_strdup("io_uring"),
        .registered_buffers = true,
        .cpu_s = 0.1,
        .busy = NAN,
    };
    *LP_APPEND(step->broken_limits, step->broken_count) = lp_strdup("errors 44% > 1%");
    fill_row(LP_APPEND(step->rows, step->row_count));
}

static struct lp_result sample(void)
{
    struct lp_result result = {
        .status = LP_STATUS_INTERRUPTED,
        .run_id = lp_strdup("run-1"),
        .error = lp_strdup("bad \xff byte"),
        .origin = {lp_strdup("host"), lp_strdup("6.1"), lp_strdup("cpu"), 4, lp_strdup("0.1"),
                   lp_strdup("longpole run"), UINT64_C(1) << 53, lp_strdup("2025-01-02T03:04:05Z")},
    };
    lp_warnings_add(&result.warnings, "rate_missed", "too slow");
    fill_load(lp_result_set_kind(&result, &lp_load_kind));
    return result;
}

static char *text_of(const struct lp_result *result)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    lp_result_json_write(out, result);
    fclose(out);
    return text;
}

static json_t *json_of(const struct lp_result *result)
{
    LP_AUTO(lp_freep) char *text = text_of(result);
    json_t *root = json_loads(text, 0, NULL);
    assert_non_null(root);
    return root;
}

static json_t *sample_json(void)
{
    RESULT result = sample();
    return json_of(&result);
}

/* Follows a path such as "steps.0.value". */
static json_t *find(json_t *value, const char *path)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(path);
    for (char *rest = copy; rest && *rest;) {
        const char *part = strsep(&rest, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(part, NULL, 10))
                                     : json_object_get(value, part);
    }
    assert_non_null(value);
    return value;
}

/* Sets a field of the object at `path` to some JSON, or removes it for NULL. */
static void edit(json_t *root, const char *path, const char *key, const char *json)
{
    json_t *object = find(root, path);
    assert_int_equal(json
                         ? json_object_set_new(object, key, json_loads(json, JSON_DECODE_ANY, NULL))
                         : json_object_del(object, key),
                     0);
}

static void assert_field(json_t *root, const char *path, const char *want)
{
    LP_AUTO(lp_freep)
    char *got = json_dumps(find(root, path), JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    assert_string_equal(got, want);
}

static int try_read(const json_t *root, struct lp_result *out, struct lp_error *err)
{
    assert_int_equal(json_dump_file(root, "r.json", 0), 0);
    return lp_result_json_read("r.json", out, err);
}

static struct lp_result read_json(const json_t *root)
{
    struct lp_result result = {0};
    struct lp_error err;
    if (try_read(root, &result, &err) < 0)
        fail_msg("%s", err.text);
    return result;
}

/* Gives the result as read back, having checked that it is written as the same bytes. */
static struct lp_result round_trip(const struct lp_result *result)
{
    json_auto_t *root = json_of(result);
    struct lp_result back = read_json(root);
    LP_AUTO(lp_freep) char *first = text_of(result);
    LP_AUTO(lp_freep) char *second = text_of(&back);
    assert_string_equal(second, first);
    return back;
}

TEST(fields_have_their_promised_names_and_types)
{
    static const char *const fields[][2] = {
        {"format", "\"longpole-result\""},
        {"version", "1"},
        {"kind", "\"load\""},
        {"status", "\"interrupted\""},
        {"error", "\"bad ? byte\""},
        {"origin.seed", "9007199254740992"},
        {"warnings", "[{\"code\": \"rate_missed\", \"message\": \"too slow\"}]"},
        {"plan.jobs.0", "{\"name\": \"7\", \"rate\": 0.1, \"options\": {\"direct\": true}}"},
        {"vary", "[{\"key\": \"reads.reqsize\", \"unit\": \"bytes\"}]"},
        {"steps.0.value", "4096"},
        {"steps.0.agents", "{\"expected\": 2, \"reported\": 1}"},
        {"steps.0.cpu_s", "0.1"},
        {"steps.0.busy", "null"},
        {ROW ".errors", "{\"http_503\": 5}"},
        {ROW ".warmup", "{\"sent\": 4, \"dropped\": 3, \"timed_out\": 0, \"held_ns\": 0}"},
        {ROW ".latency.count", "13"},
        {ROW ".latency.mean_ns", "230846"}, /* 3001003 / 13 */
        {ROW ".latency.sum_ns", "\"3001003\""},
        {ROW ".latency.p50_ns", "100"},
        {ROW ".latency.p99_99_ns", "1000001"},
        {ROW ".latency.max_ns", "1000001"},
        {ROW ".latency.at_least_ns", "1000001"},
        {ROW ".service.at_least_ns", "null"},
        {ROW ".sources.0.shard", "1"},
    };
    json_auto_t *root = sample_json();
    for (size_t i = 0; i < LP_COUNT(fields); i++)
        assert_field(root, fields[i][0], fields[i][1]);
}

TEST(an_empty_histogram_has_a_count_an_encoding_and_no_figures)
{
    json_auto_t *root = sample_json();
    assert_field(root, ROW ".lateness.count", "0");
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (find(root, ROW ".lateness"), key, value)
        assert_int_equal(json_is_null(value), strstr(key, "_ns") != NULL);
}

TEST(a_closed_loop_has_no_rate_and_no_lateness)
{
    RESULT result = sample();
    lp_load_of(&result)->steps[0].rows[0].rate = NAN;
    RESULT back = round_trip(&result);
    json_auto_t *root = json_of(&back);
    assert_field(root, ROW ".rate", "null");
    assert_field(root, ROW ".lateness", "null");
}

TEST(connections_read_back_and_are_null_where_there_are_none)
{
    RESULT result = sample();
    json_auto_t *without = json_of(&result);
    assert_field(without, ROW ".connections", "null");

    lp_load_of(&result)->steps[0].rows[0].connections =
        (struct lp_connections){.known = true, .held = 6.7, .opened = 3, .resent = 2};
    RESULT back = round_trip(&result);
    json_auto_t *root = json_of(&back);
    assert_field(root, ROW ".connections.asked", "null");
    assert_field(root, ROW ".connections.held", "7");
    assert_field(root, ROW ".connections.opened", "3");
    assert_field(root, ROW ".connections.resent", "2");
}

TEST(an_empty_result_reads_back)
{
    RESULT empty = {0};
    lp_result_set_kind(&empty, &lp_load_kind);
    RESULT back = round_trip(&empty);
    assert_int_equal(lp_load_of(&back)->step_count, 0);
    assert_null(lp_load_of(&back)->plan);
}

TEST(histograms_read_back_exactly)
{
    struct lp_random random = {9};
    for (uint64_t round = 0; round < 10; round++) {
        RESULT result = sample();
        struct lp_row *row = &lp_load_of(&result)->steps[0].rows[0];
        row->per_second = lp_random_fraction(&random) * 1e6;
        row->lateness = any_histogram(&random, round * 50);
        lp_histogram_add(&row->latency, any_latency(&random), UINT64_C(1) << 62);
        RESULT back = round_trip(&result);
        assert_same_histogram(&lp_load_of(&back)->steps[0].rows[0].lateness, &row->lateness);
        assert_same_histogram(&lp_load_of(&back)->steps[0].rows[0].latency, &row->latency);
    }
}

TEST(a_value_is_saved_in_bytes_or_seconds_and_read_as_a_plan_has_it)
{
    static const struct {
        enum lp_unit unit;
        double number;
        const char *json, *text;
    } cases[] = {
        {LP_UNIT_COUNT, 16, "16", "16"},
        {LP_UNIT_BYTES, 1048576, "1048576", "1MiB"},
        {LP_UNIT_DURATION, 2e9, "2", "2s"},
        {LP_UNIT_DURATION, 3e8, "0.3", "300ms"},
        {LP_UNIT_DURATION, 86400e9 + 1, "86400.000000001", "86400000000001ns"},
        {LP_UNIT_RATE, 0.5, "0.5", "0.5"},
        {LP_UNIT_FRACTION, 0.07, "0.07", "7%"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        RESULT result = sample();
        lp_load_of(&result)->varied[0].unit = cases[i].unit;
        lp_load_of(&result)->steps[0].values[0].number = cases[i].number;
        json_auto_t *root = json_of(&result);
        assert_field(root, "steps.0.value", cases[i].json);
        RESULT back = round_trip(&result);
        assert_string_equal(lp_load_of(&back)->steps[0].values[0].text, cases[i].text);
        assert_near(lp_load_of(&back)->steps[0].values[0].number, cases[i].number, 0);
    }
}

TEST(a_grid_has_a_list_of_two_values)
{
    RESULT result = sample();
    lp_load_of(&result)->varied[lp_load_of(&result)->varied_count++].key = lp_strdup("reads.type");
    lp_load_of(&result)->steps[0].values[1] = (struct lp_value){lp_strdup("seqread"), NAN};
    RESULT back = round_trip(&result);
    json_auto_t *root = json_of(&back);
    assert_field(root, "vary.1.unit", "\"text\"");
    assert_field(root, "steps.0.value", "[4096, \"seqread\"]");

    edit(root, "steps.0", "value", "[4096]");
    struct lp_error err;
    assert_int_equal(try_read(root, &back, &err), -EINVAL);
    assert_contains(err.text, "steps[0].value: expected one value for each of 2 varied keys");
}

TEST(what_a_file_leaves_out_is_unknown)
{
    static const char *const extras[][2] = {
        {"", "error"},          {"", "name"},           {"", "plan"},
        {"", "vary"},           {"", "skipped"},        {"", "origin"},
        {"steps.0", "partial"}, {"steps.0", "backend"}, {"steps.0", "registered_buffers"},
        {"steps.0", "cpu_s"},   {"steps.0", "busy"},    {ROW, "sent_in_window"},
        {ROW, "warmup"},        {ROW, "rate"},          {ROW, "parallelism"},
        {ROW, "lateness"},      {LATENCY, "sum_ns"},    {LATENCY, "at_least_ns"},
    };
    json_auto_t *root = sample_json();
    for (size_t i = 0; i < LP_COUNT(extras); i++)
        edit(root, extras[i][0], extras[i][1], NULL);
    RESULT result = read_json(root);
    json_auto_t *again = json_of(&result);
    assert_field(again, "origin.cpus", "null");
    assert_field(again, "vary", "[{\"key\": \"value\", \"unit\": \"count\"}]");
    assert_field(again, "steps.0.value", "4096");
    assert_field(again, "steps.0.cpu_s", "null");
    assert_field(again, "steps.0.registered_buffers", "null");
    assert_field(again, ROW ".rate", "null");
    assert_field(again, ROW ".parallelism", "null");
    assert_field(again, ROW ".sent_in_window", "17");
    assert_field(again, ROW ".latency.mean_ns", "230846");
}

TEST(unknown_fields_are_dropped)
{
    static const char *const objects[] = {"", "origin", "steps.0", ROW, LATENCY};
    json_auto_t *root = sample_json();
    for (size_t i = 0; i < LP_COUNT(objects); i++)
        edit(root, objects[i], "token", "\"secret\"");
    RESULT result = read_json(root);
    json_auto_t *got = json_of(&result);
    json_auto_t *want = sample_json();
    assert_true(json_equal(got, want));
}

TEST(a_refusal_gives_the_file_the_path_and_the_cause)
{
    static const char *const cases[][4] = {
        {"", "format", "\"fio\"", "r.json: not a longpole result"},
        {"", "format", NULL, "r.json: not a longpole result"},
        {"", "version", "2", "r.json: version: 2 is newer than this longpole"},
        {"", "version", "0", "r.json: version: versions start at 1"},
        {"", "kind", "\"other\"", "r.json: kind: \"other\" is not one of load"},
        {"", "steps", NULL, "r.json: steps: missing; expected a list"},
        {"", "steps", "[7]", "r.json: steps[0]: expected an object, not a number"},
        {"", "plan", "[]", "r.json: plan: expected an object, not a list"},
        {"", "vary", "[{}, {}, {}]", "r.json: vary: at most 2 keys"},
        {"", "vary", "[]", "r.json: steps[0].value: expected null"},
        {"steps.0", "value", "\"4KiB\"", "steps[0].value: expected a number, not a string"},
        {"steps.0", "value", "1e30", "steps[0].value: the value is too large"},
        {"steps.0", "window_s", "-1", "steps[0].window_s: -1 is negative"},
        {ROW, "ok", "-10", "r.json: steps[0].jobs[0].ok: -10 is negative"},
        {ROW, "ok", "11", "jobs[0]: the outcomes do not add up: due is 18"},
        {ROW, "sent_in_window", "19", "sent_in_window: 19 is above the maximum, 18"},
        {ROW, "errors", "{\"reset\": true}", "errors.reset: expected a number, not true"},
        {ROW, "service", "null", "service: expected an object, not null"},
        {LATENCY, "count", "14", "latency.hdr: holds 13 samples, but count is 14"},
        {LATENCY, "min_ns", "2000000", "latency: min_ns is above max_ns"},
        {LATENCY, "sum_ns", "\"1\"", "latency: the mean is not between"},
        {LATENCY, "sum_ns", "\"1e6\"", "latency.sum_ns: expected a string of 1 to 38"},
        {"steps.0.jobs.0.sources.0.latency", "hdr", "\"HISTFAAAAB94nJNp\"",
         "steps[0].jobs[0].sources[0].latency.hdr: damaged histogram: it declares 31"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        json_auto_t *root = sample_json();
        edit(root, cases[i][0], cases[i][1], cases[i][2]);
        struct lp_result result = {0};
        struct lp_error err;
        assert_int_equal(try_read(root, &result, &err), -EINVAL);
        assert_contains(err.text, cases[i][3]);
        assert_null(result.run_id);
    }
}

TEST(a_file_cut_anywhere_is_called_truncated)
{
    RESULT result = sample();
    LP_AUTO(lp_freep) char *text = text_of(&result);
    scratch_write("r.json", text);
    for (off_t size = (off_t)strlen(text) - 2; size > 0; size--) {
        assert_int_equal(truncate("r.json", size), 0);
        struct lp_error err;
        assert_int_equal(lp_result_json_read("r.json", &result, &err), -EINVAL);
        assert_contains(err.text, "may be truncated");
    }
}

/* Puts a wrong value in each field under `parent` in turn. */
static void damage_each_field(json_t *root, json_t *parent, json_t *wrong)
{
    for (size_t i = 0; i < json_array_size(parent); i++)
        damage_each_field(root, json_array_get(parent, i), wrong);
    for (void *at = json_object_iter(parent); at; at = json_object_iter_next(parent, at)) {
        json_auto_t *right = json_incref(json_object_iter_value(at));
        json_object_iter_set(parent, at, wrong);
        RESULT result = {0};
        struct lp_error err;
        if (try_read(root, &result, &err) < 0) {
            assert_contains(err.text, "r.json: ");
        } else {
            RESULT back = round_trip(&result);
            assert_int_equal(lp_load_of(&back)->step_count, lp_load_of(&result)->step_count);
        }
        json_object_iter_set(parent, at, right);
        damage_each_field(root, right, wrong);
    }
}

TEST(any_wrong_field_is_refused_or_read_to_a_sound_result)
{
    json_auto_t *root = sample_json();
    json_auto_t *wrong = json_loads("[null, 9223372036854775807, 1e300, \"\", [[]], {}]", 0, NULL);
    for (size_t i = 0; i < json_array_size(wrong); i++)
        damage_each_field(root, root, json_array_get(wrong, i));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(fields_have_their_promised_names_and_types),
        scratch_test(an_empty_histogram_has_a_count_an_encoding_and_no_figures),
        scratch_test(a_closed_loop_has_no_rate_and_no_lateness),
        scratch_test(connections_read_back_and_are_null_where_there_are_none),
        scratch_test(an_empty_result_reads_back),
        scratch_test(histograms_read_back_exactly),
        scratch_test(a_value_is_saved_in_bytes_or_seconds_and_read_as_a_plan_has_it),
        scratch_test(a_grid_has_a_list_of_two_values),
        scratch_test(what_a_file_leaves_out_is_unknown),
        scratch_test(unknown_fields_are_dropped),
        scratch_test(a_refusal_gives_the_file_the_path_and_the_cause),
        scratch_test(a_file_cut_anywhere_is_called_truncated),
        scratch_test(any_wrong_field_is_refused_or_read_to_a_sound_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
