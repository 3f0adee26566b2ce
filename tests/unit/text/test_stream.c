#define ZLIB_CONST
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/random.h"
#include "text/limits.h"
#include "text/streams.h"

/* All the text, or the error. */
static char *text_of(struct lp_slice bytes)
{
    struct lp_error err;
    struct lp_input input;
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = NULL;
    if (lp_stream_open_memory("f", bytes, &stream, &err) < 0 ||
        lp_stream_read_rest(stream, 1 << 24, &input, &err) < 0)
        return lp_strdup(err.text);
    return input.data;
}

static size_t gzip(const char *text, char *out, size_t room)
{
    z_stream z = {
        .next_in = (const Bytef *)text, .avail_in = (uInt)strlen(text), .avail_out = (uInt)room};
    z.next_out = (Bytef *)out;
    assert_int_equal(deflateInit2(&z, 1, Z_DEFLATED, 31, 8, Z_DEFAULT_STRATEGY), Z_OK);
    assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
    deflateEnd(&z);
    return z.total_out;
}

static size_t zstd(const char *text, char *out, size_t room)
{
    return ZSTD_compress(out, room, text, strlen(text), 1);
}

static size_t (*const packers[])(const char *, char *, size_t) = {gzip, zstd};

TEST(every_way_of_saving_gives_utf8_with_plain_line_ends)
{
    const struct {
        struct lp_slice bytes;
        const char *text;
    } cases[] = {
        {BYTES(""), ""},
        {BYTES("a\r\nb\rc\n\r\n\r"), "a\nb\nc\n\n\n"},
        {BYTES("\xef\xbb\xbfx\n\xef\xbb\xbfy"), "x\ny"},
        {BYTES("é€😀"), "é€😀"},
        {BYTES("\xe9t\xe9 \x80 \xb5s \xc3"), "été € µs Ã"},
        {BYTES("\xc0\xaf\xed\xa0\xbd"), "À¯í\u00a0½"}, /* Overlong, and a surrogate. */
        {BYTES("\xff\xfex\0\r\0\n\0\xe9\0\x3d\xd8\x00\xde"), "x\né😀"},
        {BYTES("\xfe\xff\0x\0\xe9\xd8\x3d\0y\0"), "xé\ufffdy\ufffd"},
        {BYTES("i\0d\0"), "id"},
        {BYTES("\0i\0d"), "id"},
        {BYTES("\xfd\x37zXZ\0"), "f: this is an xz file; pipe it through `xz -dc`"},
        {BYTES("\xff\xfe\0\0x\0\0\0"), "f: this is UTF-32 text; save it as UTF-8"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_freep) char *text = text_of(cases[i].bytes);
        assert_string_equal(text, cases[i].text);
    }
}

TEST(a_character_or_line_end_may_straddle_two_reads)
{
    for (size_t count = LP_STREAM_PEEK_BYTES - 12; count <= LP_STREAM_PEEK_BYTES; count++) {
        LP_AUTO(lp_freep) char *bytes = padded("", 'x', count, "😀\r\n\xe9\r\ny");
        LP_AUTO(lp_freep) char *text = text_of(lp_slice_of(bytes));
        assert_string_equal(text + count, "😀\né\ny");
    }
}

TEST(lines_are_numbered_and_the_last_needs_no_end)
{
    LP_AUTO(lp_freep) char *text = padded("a\n\n", 'x', 1000000, "\nz");
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = stream_of(text);
    const size_t sizes[] = {1, 0, 1000000, 1};
    struct lp_error err;
    struct lp_slice line;
    for (size_t i = 0; i < LP_COUNT(sizes); i++) {
        assert_int_equal(lp_stream_line(stream, &line, &err), 1);
        assert_int_equal(line.size, sizes[i]);
        assert_int_equal(stream->line, i + 1);
    }
    assert_int_equal(lp_stream_line(stream, &line, &err), 0);
}

TEST(a_line_past_the_limit_is_refused)
{
    LP_AUTO(lp_freep) char *text = padded("a\n", 'x', LP_LIMIT_PIECE_BYTES + (1 << 20), "\n");
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = stream_of(text);
    struct lp_error err;
    struct lp_slice line;
    assert_int_equal(lp_stream_line(stream, &line, &err), 1);
    assert_int_equal(lp_stream_line(stream, &line, &err), -EINVAL);
    assert_string_equal(err.text, "f:2: this line is longer than the limit, 16MiB");
}

TEST(compressed_members_may_follow_one_another)
{
    LP_AUTO(lp_freep) char *large = padded("", 'x', 500000, "\r\n");
    for (size_t i = 0; i < LP_COUNT(packers); i++) {
        char bytes[8192];
        size_t size = packers[i](large, bytes, sizeof bytes);
        size += packers[i]("second\n", bytes + size, sizeof bytes - size);
        LP_AUTO(lp_freep) char *text = text_of((struct lp_slice){bytes, size});
        assert_int_equal(strspn(text, "x"), 500000);
        assert_string_equal(text + 500000, "\nsecond\n");
    }
}

TEST(compressed_data_cut_anywhere_is_an_error)
{
    for (size_t i = 0; i < LP_COUNT(packers); i++) {
        char bytes[256];
        size_t first = packers[i]("one\ntwo\n", bytes, sizeof bytes);
        size_t size = first + packers[i]("three", bytes + first, sizeof bytes - first);
        for (size_t cut = 4; cut < size; cut++) {
            LP_AUTO(lp_freep) char *text = text_of((struct lp_slice){bytes, cut});
            if (cut != first)
                assert_contains(text, cut > first ? "f:3: the file is cut short" : "cut short");
        }
    }
}

TEST(a_wrong_checksum_is_an_error)
{
    char bytes[256];
    size_t size = gzip("one\n", bytes, sizeof bytes);
    bytes[size - 6] ^= 1;
    LP_AUTO(lp_freep) char *text = text_of((struct lp_slice){bytes, size});
    assert_contains(text, "f:2: the gzip data is damaged");
}

static struct lp_stream *read_ahead(struct lp_slice bytes)
{
    LP_AUTO(lp_closep) int fd = memfd_create("stream", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes.data, bytes.size), bytes.size);
    static char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct lp_error err;
    struct lp_stream *stream = NULL;
    assert_int_equal(lp_stream_open(path, &stream, &err), 0);
    lp_stream_read_ahead(stream);
    return stream;
}

/* 8 MiB, which is twice round the ring, in lines from empty to longer than a chunk. */
static char *many_lines(const char *ending)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = lp_memory_stream(&text, &size);
    struct lp_random random = {1};
    for (uint64_t letters = 0; letters < 8 << 20; fputs(ending, out))
        for (uint64_t left = lp_random_below(&random, 1U << lp_random_below(&random, 19)); left > 0;
             left--, letters++)
            fputc('a' + (int)lp_random_below(&random, 26), out);
    fclose(out);
    return text;
}

TEST(reading_ahead_gives_the_same_lines)
{
    LP_AUTO(lp_freep) char *saved = many_lines("\xe9😀\r\n");
    LP_AUTO(lp_freep) char *expected = many_lines("é😀\n");
    LP_AUTO(lp_stream_closep) struct lp_stream *stream = read_ahead(lp_slice_of(saved));
    struct lp_error err;
    const char *at = expected;
    for (struct lp_slice line; lp_stream_line(stream, &line, &err) > 0; at += line.size + 1) {
        assert_int_equal(line.size, strchr(at, '\n') - at);
        assert_true(memcmp(line.data, at, line.size) == 0);
    }
    assert_string_equal(at, "");
}

TEST(what_was_read_ahead_may_be_taken_whole_or_left)
{
    LP_AUTO(lp_freep) char *text = many_lines("\n");
    lp_stream_close(read_ahead(lp_slice_of(text)));

    LP_AUTO(lp_stream_closep) struct lp_stream *stream = read_ahead(lp_slice_of(text));
    struct lp_error err;
    struct lp_input input;
    assert_int_equal(lp_stream_read_rest(stream, 1 << 24, &input, &err), 0);
    assert_true(strcmp(input.data, text) == 0);
    free(input.data);
}

TEST(an_error_met_ahead_comes_after_the_text_before_it)
{
    LP_AUTO(lp_freep) char *text = many_lines("\n");
    LP_AUTO(lp_freep) char *bytes = lp_alloc(strlen(text));
    const size_t size = gzip(text, bytes, strlen(text));
    bytes[size - 6] ^= 1;
    size_t lines = 0;
    for (const char *at = text; *at; at++)
        lines += *at == '\n';

    LP_AUTO(lp_stream_closep) struct lp_stream *stream = read_ahead((struct lp_slice){bytes, size});
    struct lp_error err;
    int rc = 1;
    for (struct lp_slice line; rc > 0;)
        rc = lp_stream_line(stream, &line, &err);
    assert_int_equal(rc, -EINVAL);
    LP_AUTO(lp_freep) char *expected = lp_format(":%zu: the gzip data is damaged", lines + 1);
    assert_contains(err.text, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_of_saving_gives_utf8_with_plain_line_ends),
        cmocka_unit_test(a_character_or_line_end_may_straddle_two_reads),
        cmocka_unit_test(lines_are_numbered_and_the_last_needs_no_end),
        cmocka_unit_test(a_line_past_the_limit_is_refused),
        cmocka_unit_test(compressed_members_may_follow_one_another),
        cmocka_unit_test(compressed_data_cut_anywhere_is_an_error),
        cmocka_unit_test(a_wrong_checksum_is_an_error),
        cmocka_unit_test(reading_ahead_gives_the_same_lines),
        cmocka_unit_test(what_was_read_ahead_may_be_taken_whole_or_left),
        cmocka_unit_test(an_error_met_ahead_comes_after_the_text_before_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
