#include <stdlib.h>

#include "base/clock.h"
#include "base/random.h"
#include "unit.h"
#include "workloads/http/replay/recording.h"

#define AT(second) "1.2.3.4 - - [05/Mar/2024:14:07:" second " +0000] "
#define GET(second, path) AT(second) "\"GET " path " HTTP/1.1\" 200 5\n"
#define HAR(entries) "{\"log\": {\"entries\": [\n" entries "]}}"
#define ENTRY(time, request)                                                                       \
    "{\"startedDateTime\": \"2024-03-05T" time "\", \"request\": {" request "}}"

static struct lp_error err;

static int read_text(const char *text, const char *methods, struct lp_recording *out)
{
    const struct lp_slice bytes = lp_slice_of(text);
    return lp_recording_read("in", &bytes, &(struct lp_recording_filter){.methods = methods}, out,
                             &err);
}

/* `wanted` has "MILLISECONDS METHOD TARGET STATUS;" for each request. */
static void assert_sends(const char *text, const char *wanted)
{
    LP_AUTO(lp_recording_done) struct lp_recording recording = {0};
    if (read_text(text, "GET,HEAD", &recording) < 0)
        fail_msg("%s", err.text);
    LP_AUTO(lp_spool_reader_freep)
    struct lp_spool_reader *reader = lp_spool_reader_new(recording.spool);
    LP_AUTO(lp_freep) char *got = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&got, &size);
    for (struct lp_spooled item; lp_spool_read(reader, &item, &err) > 0;)
        fprintf(out, "%g %.*s %.*s %d;", (double)item.record.at_ns / 1e6,
                LP_SLICE_ARGUMENTS(item.record.method), LP_SLICE_ARGUMENTS(item.record.target),
                item.record.status);
    fclose(out);
    assert_string_equal(got, wanted);
}

static void assert_refused(const char *text, const char *message)
{
    struct lp_recording recording;
    assert_int_equal(read_text(text, "GET", &recording), -EINVAL);
    assert_contains(err.text, message);
}

TEST(the_usual_formats_and_their_extras_are_read)
{
    static const char *const lines[] = {
        AT("09") "\"GET /a?b HTTP/1.0\" 404 -",
        AT("09") "\"GET /a?b HTTP/2.0\" 404 5 \"http://r/\" \"x \\\"y\\\" 200\" rt=0.003 \"-\"",
        "shop.test:443 [::1] - bob [05/Mar/2024:15:07:09 +0100] \"GET /a?b HTTP/1.1\" 404 5",
        "Mar  5 14:07:09 web nginx[12]: ::1 - - [2024-03-05T14:07:09+00:00] \"shop.test\" "
        "\"GET /a?b HTTP/1.1\" 404",
        AT("09") "\"GET http://me:pw@elsewhere.test:81/a?b HTTP/1.1\" 404 5",
        AT("09") "\"GET /a?b\" 404 5",
    };
    for (size_t i = 0; i < LP_COUNT(lines); i++)
        assert_sends(lines[i], "0 GET /a?b 404;");
}

TEST(escapes_are_undone_but_cannot_end_the_request_line)
{
    assert_sends(GET("09", "/\\x22q\\\"\\\\\\xC3\\xA9"), "0 GET /\"q\"\\\xc3\xa9 200;");
    assert_sends(GET("09", "/a b\\r\\x0AHost:\\u0000"), "0 GET /a%20b%0D%0AHost:%00 200;");
}

TEST(lines_are_sorted_and_spread_over_their_second)
{
    assert_sends(GET("10", "/e") GET("09", "/a") GET("09", "/b") GET("13", "/g") GET("09", "/c")
                     GET("10", "/f") GET("09", "/d"),
                 "0 GET /a 200;250 GET /b 200;500 GET /c 200;750 GET /d 200;1000 GET /e 200;"
                 "1500 GET /f 200;4000 GET /g 200;");
}

TEST(every_line_that_is_left_out_is_counted)
{
    LP_AUTO(lp_recording_done) struct lp_recording recording = {0};
    assert_int_equal(read_text(GET("09", "/") "\njunk\n" AT("09") "\"\\x16\\x03\\x01\" 400 0\n" AT(
                                   "09") "\"-\" 408 0\n" AT("09") "\"CONNECT a:443 HTTP/1.1\" 400 "
                                                                  "0\n" AT("09") "\"DELETE / "
                                                                                 "HTTP/1.1\" 200 "
                                                                                 "0\n" AT("09") "\""
                                                                                                "GE"
                                                                                                "T "
                                                                                                "/c"
                                                                                                "u"
                                                                                                "t",
                               "get", &recording),
                     0);
    LP_AUTO(lp_freep) char *text = lp_recording_omissions(&recording);
    assert_int_equal(recording.count, 1);
    assert_int_equal(recording.length_ns, LP_S);
    assert_string_equal(text, "2 not in the log's format (first at line 3), "
                              "2 with no valid request (first at line 4), "
                              "1 for a tunnel or another protocol (first at line 6), "
                              "1 with a method that is not in replay.methods (first at line 7)");
}

TEST(a_har_file_keeps_its_own_times)
{
    assert_sends(
        HAR(ENTRY("15:07:09.5+01:00",
                  "\"method\": \"GET\", \"url\": "
                  "\"https://a.test?q#top\"") "," ENTRY("14:07:09.125Z",
                                                        "\"url\": \"HTTP://b.test/x\", \"method\": "
                                                        "\"HEAD\"") "," ENTRY("14:07:09.2Z",
                                                                              "\"method\": "
                                                                              "\"GET\", "
                                                                              "\"url\": "
                                                                              "\"data:image/"
                                                                              "png,x\"")),
        "0 HEAD /x 0;375 GET /?q 0;");
}

TEST(bad_files_are_refused_with_the_place)
{
    assert_refused("", "in: has no request to send");
    assert_refused("a,b\n1,2\n" GET("09", "/"), "in:1: expected an access log's line");
    assert_refused(AT("09") "\"POST / HTTP/1.1\" 200 0", "1 with a method that is not in");
    assert_refused("{\"time\": 1}\n", "no HAR file");
    assert_refused("{\"log\": {\"entries\": [\n{\"request\": {", "in:2:");
    assert_refused(HAR(ENTRY("noon", "\"method\": \"GET\", \"url\": \"/\"")), "startedDateTime");
    assert_refused(HAR(ENTRY("14:07:09Z", "\"method\": \"GET\"")), "no request.url");
    assert_refused(HAR(ENTRY("14:07:09Z", "\"method\": \"GET /x\", \"url\": \"/\"")), "method");
    assert_refused(HAR(ENTRY("14:07:09Z", "\"headers\": [{\"name\": \"accept\", "
                                          "\"value\": \"a\\r\\nHost: b\"}]")),
                   "Accept holds a line break");
}

static uint32_t add_path(struct lp_replay_patterns *patterns, const char *path)
{
    return lp_replay_patterns_add(patterns, lp_slice_of("GET"), lp_slice_of(path));
}

TEST(ids_and_secrets_are_folded)
{
    static const char *const cases[][2] = {
        {"/", "GET /"},
        {"/api/v2/items/123/?key=secret", "GET /api/v2/items/{id}/"},
        {"/items/7", "GET /items/{id}"},
        {"/oauth2/getUserInfo;jsessionid=abc", "GET /oauth2/getUserInfo"},
        {"/o/3f2504e0-4f89-11d3-9a0c-0305e82c3301", "GET /o/{id}"},
        {"/img/10442.jpg", "GET /img/{id}.jpg"},
        {"/fonts/icons.woff2", "GET /fonts/icons.woff2"},
        {"/u/ann@example.com", "GET /u/{id}"},
        {"/d/xKqPzRwTbN", "GET /d/{id}"},
        {"/password-reset/opensesame", "GET /password-reset/{id}"},
        {"/a/b/c/d/e/f/g/h/i/j", "GET /a/b/c/d/e/f/g/h/..."},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        struct lp_replay_patterns *patterns = lp_replay_patterns_new();
        char *names[LP_REPLAY_GROUPS_MAX];
        add_path(patterns, cases[i][0]);
        assert_int_equal(lp_replay_patterns_name(patterns, names), 1);
        assert_string_equal(names[0], cases[i][1]);
        free(names[0]);
        lp_replay_patterns_free(patterns);
    }
}

TEST(many_rare_names_are_one_pattern_and_patterns_are_bounded)
{
    struct lp_replay_patterns *patterns = lp_replay_patterns_new();
    uint32_t common = add_path(patterns, "/users/me");
    uint32_t user = 0;
    uint32_t rare = 0;
    for (int i = 0; i < 26 * 26 * 26; i++) {
        char path[32];
        snprintf(path, sizeof path, "/users/%c%c%c", 'a' + i % 26, 'a' + i / 26 % 26,
                 'a' + i / 676);
        user = add_path(patterns, path);
        if (i % 2 == 0)
            add_path(patterns, "/users/me");
        snprintf(path, sizeof path, "/%c/%c", 'a' + i % 10, 'a' + i / 10 % 10);
        if (i < 100)
            rare = add_path(patterns, path);
    }
    char *names[LP_REPLAY_GROUPS_MAX];
    assert_int_equal(lp_replay_patterns_name(patterns, names), LP_REPLAY_GROUPS_MAX);
    assert_string_equal(names[lp_replay_patterns_group(patterns, user)], "GET /users/{id}");
    assert_string_equal(names[lp_replay_patterns_group(patterns, common)], "GET /users/me");
    assert_string_equal(names[lp_replay_patterns_group(patterns, rare)], "other");
    for (size_t i = 0; i < LP_REPLAY_GROUPS_MAX; i++)
        free(names[i]);
    lp_replay_patterns_free(patterns);
}

TEST(a_spool_of_many_runs_gives_each_record_once_and_in_order)
{
    enum {
        COUNT = 5000
    };
    static char text[100000];
    LP_AUTO(lp_spool_freep) struct lp_spool *spool = NULL;
    assert_int_equal(lp_spool_new(false, 50000, &spool, &err), 0);
    struct lp_random random = {1};
    for (uint32_t i = 0; i < COUNT; i++) {
        const struct lp_slice empty = lp_slice_of("");
        const struct lp_spooled item = {{(int64_t)(lp_random_next(&random) % 100),
                                         i,
                                         200,
                                         empty,
                                         empty,
                                         empty,
                                         {text, i % 1000 ? i % 100 : sizeof text}},
                                        i};
        assert_int_equal(lp_spool_add(spool, &item, &err), 0);
    }
    assert_int_equal(lp_spool_finish(spool, &err), 0);

    LP_AUTO(lp_spool_reader_freep) struct lp_spool_reader *reader = lp_spool_reader_new(spool);
    int64_t last = -1;
    size_t count = 0;
    for (struct lp_spooled item; lp_spool_read(reader, &item, &err) > 0; count++) {
        assert_true(item.record.at_ns * COUNT + item.label > last);
        assert_int_equal(item.record.body.size, item.label % 1000 ? item.label % 100 : sizeof text);
        last = item.record.at_ns * COUNT + item.label;
    }
    assert_int_equal(count, COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_formats_and_their_extras_are_read),
        cmocka_unit_test(escapes_are_undone_but_cannot_end_the_request_line),
        cmocka_unit_test(lines_are_sorted_and_spread_over_their_second),
        cmocka_unit_test(every_line_that_is_left_out_is_counted),
        cmocka_unit_test(a_har_file_keeps_its_own_times),
        cmocka_unit_test(bad_files_are_refused_with_the_place),
        cmocka_unit_test(ids_and_secrets_are_folded),
        cmocka_unit_test(many_rare_names_are_one_pattern_and_patterns_are_bounded),
        cmocka_unit_test(a_spool_of_many_runs_gives_each_record_once_and_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
