/* Generated replies, split at every byte, against Node.js's http-parser. */
#include "feed.h"

#include "base/random.h"

#ifdef HAVE_HTTP_PARSER
#include <http_parser.h>
#endif

enum {
    REPLIES = 1500
};

#define PICK(random, ...)                                                                          \
    ({                                                                                             \
        static const char *const choices_[] = {__VA_ARGS__};                                       \
        choices_[lp_random_below((random), LP_COUNT(choices_))];                                   \
    })

static int below(struct lp_random *random, uint32_t bound)
{
    return (int)lp_random_below(random, bound);
}

static void write_idle_headers(FILE *out, struct lp_random *random)
{
    for (int left = below(random, 3); left > 0; left--)
        fprintf(out, "%s: %0*d\r\n",
                PICK(random, "Server", "Content-Type", "Content-Lengths", "ETag", "Transfer"),
                below(random, 4) ? 1 : below(random, 200), 0);
}

/* Bodies are made of what a careless parser would take for framing. */
static void write_noise(FILE *out, struct lp_random *random, int size)
{
    while (size-- > 0)
        fputs(PICK(random, "\r", "\n", "0", "H", ":", ";"), out);
}

static void write_chunks(FILE *out, struct lp_random *random)
{
    for (int left = below(random, 4); left >= 0; left--) {
        int size = left ? 1 + below(random, 40) : 0;
        fprintf(out, below(random, 2) ? "%0*x" : "%0*X", below(random, 4), (unsigned)size);
        fprintf(out, "%s\r\n", PICK(random, "", "", ";a", ";a=b;c=\"d\""));
        write_noise(out, random, size);
        if (!left)
            write_idle_headers(out, random);
        fputs("\r\n", out);
    }
}

static void write_framed_body(FILE *out, struct lp_random *random, bool to_head)
{
    int framing = below(random, 5);
    int size = below(random, 60);
    if (framing < 2)
        fprintf(out, "%s%d\r\n", PICK(random, "Content-Length: ", "content-length:\t00"), size);
    else if (framing < 4)
        fputs(PICK(random, "Transfer-Encoding: chunked\r\n", "TRANSFER-ENCODING:gzip, Chunked\r\n"),
              out);
    write_idle_headers(out, random);
    fputs("\r\n", out);
    if (!to_head && (framing == 2 || framing == 3))
        write_chunks(out, random);
    else if (!to_head)
        write_noise(out, random, size);
}

/* A reply, and the start of another that must be left alone. */
static char *generate(struct lp_random *random, bool to_head)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    while (below(random, 4) == 0) {
        fprintf(out, "HTTP/1.1 %s\r\n", PICK(random, "100 Continue", "103 Early Hints"));
        write_idle_headers(out, random);
        fputs("\r\n", out);
    }
    bool has_body = below(random, 5) > 0;
    fprintf(out, "HTTP/1.%d ", below(random, 4) > 0);
    fprintf(out, "%s\r\n",
            has_body ? PICK(random, "200 OK", "200", "301 ", "404 Not Found", "503 a: b")
                     : PICK(random, "204 No Content", "304 Not Modified"));
    write_idle_headers(out, random);
    fputs(PICK(random, "", "", "Connection: close\r\n", "connection: Keep-Alive\r\n",
               "Connection: te, close\r\n", "Connection: closed\r\n"),
          out);
    if (has_body)
        write_framed_body(out, random, to_head);
    else
        fputs("\r\n", out);
    fputs("HTTP", out);
    fclose(out);
    return text;
}

#ifdef HAVE_HTTP_PARSER
struct opinion {
    bool to_head, done, keep_alive;
    unsigned status;
    size_t body_bytes, used;
};

static int on_head(http_parser *parser)
{
    return ((const struct opinion *)parser->data)->to_head; /* 1 says that no body follows. */
}

static int on_body(http_parser *parser, const char *data, size_t size)
{
    (void)data;
    ((struct opinion *)parser->data)->body_bytes += size;
    return 0;
}

static int on_end(http_parser *parser)
{
    struct opinion *opinion = parser->data;
    if (parser->status_code >= 200) {
        opinion->done = true;
        opinion->status = parser->status_code;
        opinion->keep_alive = http_should_keep_alive(parser);
        http_parser_pause(parser, 1);
    }
    return 0;
}

static struct opinion ask(const char *text, bool to_head)
{
    static const http_parser_settings settings = {
        .on_headers_complete = on_head, .on_body = on_body, .on_message_complete = on_end};
    struct opinion opinion = {.to_head = to_head};
    http_parser parser = {.data = &opinion};
    http_parser_init(&parser, HTTP_RESPONSE);
    opinion.used = http_parser_execute(&parser, &settings, text, strlen(text));
    if (!opinion.done)
        http_parser_execute(&parser, &settings, NULL, 0); /* The connection closes. */
    if (!opinion.done)
        fail_msg("http-parser says %s of %s", http_errno_name(HTTP_PARSER_ERRNO(&parser)), text);
    return opinion;
}

static bool agrees(const struct parsed *ours, const struct opinion *theirs)
{
    return (ours->progress == LP_HTTP_DONE || lp_http_parser_ends_at_close(&ours->parser)) &&
           ours->used == theirs->used && ours->parser.status == theirs->status &&
           ours->parser.body_bytes == theirs->body_bytes &&
           ours->parser.keep_alive == theirs->keep_alive;
}

TEST(http_parser_agrees_wherever_a_reply_is_split)
{
    struct lp_random random = {1};
    for (int i = 0; i < REPLIES; i++) {
        bool to_head = i % 8 == 0;
        LP_AUTO(lp_freep) char *text = generate(&random, to_head);
        const struct opinion theirs = ask(text, to_head);
        size_t size = strlen(text);
        for (size_t first = 0; first <= size; first++) {
            const struct parsed ours = feed(to_head ? LP_HTTP_REPLY_TO_HEAD : LP_HTTP_REPLY, text,
                                            size, LP_MAX(first, 1), first ? size : 1);
            if (!agrees(&ours, &theirs))
                fail_msg("split at %zu, they differ on %s", first, text);
        }
    }
}
#else
TEST(http_parser_agrees_wherever_a_reply_is_split)
{
    print_message("libhttp-parser-dev is not installed\n");
    skip();
}
#endif

TEST(a_damaged_reply_reads_the_same_however_it_is_split)
{
    struct lp_random random = {2};
    for (int i = 0; i < 20 * REPLIES; i++) {
        LP_AUTO(lp_freep) char *text = generate(&random, false);
        size_t size = strlen(text);
        for (int left = 1 + below(&random, 3); left > 0; left--)
            text[lp_random_below(&random, size)] = (char)below(&random, 256);
        size_t step = 1 + lp_random_below(&random, 50);
        const struct parsed whole = feed(LP_HTTP_REPLY, text, size, size, size);
        const struct parsed split = feed(LP_HTTP_REPLY, text, size, step, step);
        assert_int_equal(whole.progress, split.progress);
        assert_int_equal(whole.parser.body_bytes, split.parser.body_bytes);
        if (whole.progress == LP_HTTP_DONE)
            assert_int_equal(whole.used, split.used);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(http_parser_agrees_wherever_a_reply_is_split),
        cmocka_unit_test(a_damaged_reply_reads_the_same_however_it_is_split),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
