#include "feed.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "Transfer-Encoding: chunked\r\n\r\n"

/* The verdict must be the same whole and byte by byte. */
static struct parsed parse(enum lp_http_kind kind, const char *text)
{
    size_t size = strlen(text);
    struct parsed whole = feed(kind, text, size, size, size);
    struct parsed split = feed(kind, text, size, 1, 1);
    assert_int_equal(whole.progress, split.progress);
    assert_int_equal(whole.parser.body_bytes, split.parser.body_bytes);
    return whole;
}

TEST(broken_framing_is_malformed)
{
    static const char *const replies[] = {
        "SSH-2.0-",
        "HTTP/2 200\r\n",
        "HTTP/1.1 20 OK\r\n",
        "HTTP/1.1 2000\r\n",
        "HTTP/1.1 101 Switching Protocols\r\n\r\n",
        OK "no colon\r\n",
        OK ": no name\r\n",
        OK "Content-Length:\r\n",
        OK "Content-Length: -1\r\n",
        OK "Content-Length: 1 2\r\n",
        OK "Content-Length: 1, 2\r\n",
        OK "Content-Length: 18446744073709551616\r\n",
        OK "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        CHUNKED "\r\n",
        CHUNKED "1g\r\n",
        CHUNKED "10000000000000000\r\n",
        CHUNKED "1\r\nxy\r\n",
    };
    for (size_t i = 0; i < LP_COUNT(replies); i++)
        if (parse(LP_HTTP_REPLY, replies[i]).progress != LP_HTTP_MALFORMED)
            fail_msg("accepted %s", replies[i]);
}

TEST(what_rfc_9112_lets_a_client_tolerate_is_read)
{
    static const char *const replies[] = {
        "HTTP/1.1 200\nContent-Length: 2\n\nab",
        "\r\n" OK "Content-Length: 2, 2\r\nContent-Length: 2\r\n\r\nab",
        OK "Content-Length : 2\r\n\r\nab",
        OK "A: folded\r\n onto two lines\r\nContent-Length: 2\r\n\r\nab",
        CHUNKED "2 ;a\r\nab\r\n0\r\n\r\n",
    };
    for (size_t i = 0; i < LP_COUNT(replies); i++) {
        struct parsed parsed = parse(LP_HTTP_REPLY, replies[i]);
        assert_int_equal(parsed.progress, LP_HTTP_DONE);
        assert_int_equal(parsed.parser.body_bytes, 2);
        assert_int_equal(parsed.used, strlen(replies[i]));
    }
}

TEST(no_content_and_not_modified_have_no_body_whatever_they_say)
{
    static const char *const replies[] = {"HTTP/1.1 204 \r\nContent-Length: 5\r\n\r\n",
                                          "HTTP/1.1 304 \r\nTransfer-Encoding: chunked\r\n\r\n"};
    for (size_t i = 0; i < LP_COUNT(replies); i++)
        assert_int_equal(parse(LP_HTTP_REPLY, replies[i]).progress, LP_HTTP_DONE);
}

TEST(a_head_may_reach_its_limit_and_no_more)
{
    int padding = (int)(LP_HTTP_HEAD_MAX - strlen(OK "A: \r\n\r\n"));
    LP_AUTO(lp_freep) char *fits = lp_format(OK "A: %0*d\r\n\r\n", padding, 0);
    LP_AUTO(lp_freep) char *over = lp_format(OK "A: %0*d\r\n\r\n", padding + 1, 0);
    assert_int_equal(parse(LP_HTTP_REPLY_TO_HEAD, fits).progress, LP_HTTP_DONE);
    assert_int_equal(parse(LP_HTTP_REPLY_TO_HEAD, over).progress, LP_HTTP_OVERSIZED);
}

TEST(a_long_request_line_keeps_its_method_and_version)
{
    LP_AUTO(lp_freep) char *request = lp_format("HEAD /%05000d HTTP/1.0\r\n\r\n", 0);
    struct parsed parsed = parse(LP_HTTP_REQUEST, request);
    assert_int_equal(parsed.progress, LP_HTTP_DONE);
    assert_true(parsed.parser.is_head && parsed.parser.is_old && !parsed.parser.keep_alive);
}

struct recorder {
    struct lp_http_listener listener;
    char buffer[200], headers[512], body[16];
};

static void record_header(struct lp_http_listener *listener, const struct lp_http_header *header)
{
    char *headers = LP_CONTAINER(listener, struct recorder, listener)->headers;
    sprintf(headers + strlen(headers), "%.*s=%.*s%s", (int)header->name_size, header->name,
            (int)header->value_size, header->value, header->is_cut ? "..." : ";");
}

static void record_body(struct lp_http_listener *listener, const char *data, size_t size)
{
    strncat(LP_CONTAINER(listener, struct recorder, listener)->body, data, size);
}

TEST(a_listener_gets_the_same_headers_and_body_however_they_are_split)
{
    LP_AUTO(lp_freep)
    char *text = lp_format("HTTP/1.1 103 Early Hints\r\nServer: interim\r\n\r\n"
                           "HTTP/1.1 200 OK\r\nServer :  a:b \r\nDate: unwanted\r\n"
                           "set-cookie: %0150d\r\nTransfer-Encoding: chunked\r\nS: %0300d\r\n\r\n"
                           "2\r\nhe\r\n5\r\nalthy\r\n0\r\nSum: trailer\r\n\r\n",
                           7, 0);
    LP_AUTO(lp_freep) char *want = lp_format("Server=a:b;set-cookie=%0150d;S=%0197d...", 7, 0);
    size_t size = strlen(text);
    for (size_t step = 1; step <= size; step++) {
        struct recorder seen = {.listener = {record_header, LP_HTTP_INITIAL('s'), seen.buffer,
                                             sizeof seen.buffer, record_body}};
        struct lp_http_parser parser;
        lp_http_parser_start(&parser, LP_HTTP_REPLY, &seen.listener);
        enum lp_http_progress progress = LP_HTTP_MORE;
        for (size_t at = 0; at < size; at += step)
            progress = lp_http_parse(&parser, text + at, &(size_t){LP_MIN(step, size - at)});
        assert_int_equal(progress, LP_HTTP_DONE);
        assert_string_equal(seen.headers, want);
        assert_string_equal(seen.body, "healthy");
    }
}

TEST(the_body_begins_only_after_the_whole_head)
{
#define HEAD "PUT / HTTP/1.1\r\nContent-Length: 1\r\n"
    struct parsed early = parse(LP_HTTP_REQUEST, HEAD);
    struct parsed waiting = parse(LP_HTTP_REQUEST, HEAD "\r\n");
    assert_false(lp_http_parser_is_in_body(&early.parser));
    assert_true(lp_http_parser_is_in_body(&waiting.parser));
}

TEST(a_known_head_gives_what_parsing_it_would)
{
    static const char *const replies[] = {
        OK "Content-Length: 2\r\n\r\nab",
        OK "Content-Length: 2\r\n\r\na",
        OK "Content-Length: 2\r\n\r",
        OK "Content-Length: 1\r\n\r\nab",
        OK "Content-Length: 0\r\nConnection: close\r\n\r\n",
        OK "Content-Length: x\r\n\r\nab",
        "HTTP/1.1 500 OK\r\nContent-Length: 2\r\n\r\nab",
        "HTTP/1.1 100 Continue\r\n\r\n" CHUNKED "1\r\na\r\n0\r\n\r\n",
    };
    const size_t count = 2 * LP_COUNT(replies);
    struct lp_http_known_head known = {0};
    for (size_t i = 0; i < 2 * count * count; i++) { /* Each after each, as either kind. */
        size_t choice = i % 2 ? i / 2 % count : i / 2 / count;
        enum lp_http_kind kind = choice % 2 ? LP_HTTP_REPLY : LP_HTTP_REPLY_TO_HEAD;
        const char *text = replies[choice / 2];
        const struct parsed expected = parse(kind, text);
        struct lp_http_parser parser;
        size_t left = strlen(text);
        lp_http_parser_start(&parser, kind, NULL);
        assert_int_equal(lp_http_parse_known(&parser, &known, text, &left), expected.progress);
        assert_int_equal(strlen(text) - left, expected.used);
        assert_memory_equal(&parser, &expected.parser, offsetof(struct lp_http_parser, listener));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(broken_framing_is_malformed),
        cmocka_unit_test(what_rfc_9112_lets_a_client_tolerate_is_read),
        cmocka_unit_test(no_content_and_not_modified_have_no_body_whatever_they_say),
        cmocka_unit_test(a_head_may_reach_its_limit_and_no_more),
        cmocka_unit_test(a_long_request_line_keeps_its_method_and_version),
        cmocka_unit_test(a_listener_gets_the_same_headers_and_body_however_they_are_split),
        cmocka_unit_test(a_known_head_gives_what_parsing_it_would),
        cmocka_unit_test(the_body_begins_only_after_the_whole_head),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
