#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/random.h"
#include "scratch_folder.h"
#include "text/decompress.h"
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

static const char *const compressions[] = {"gzip", "zstd", "xz", "bzip2"};

static size_t compress(const char *format, const char *text, char *out, size_t room)
{
    size_t size = 0;
    struct archive *archive = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_filetype(entry, AE_IFREG);
    assert_int_equal(archive_write_add_filter_by_name(archive, format), ARCHIVE_OK);
    archive_write_set_options(archive, "compression-level=1");
    archive_write_set_format_raw(archive);
    assert_int_equal(archive_write_open_memory(archive, out, room, &size), ARCHIVE_OK);
    assert_int_equal(archive_write_header(archive, entry), ARCHIVE_OK);
    assert_int_equal(archive_write_data(archive, text, strlen(text)), strlen(text));
    archive_entry_free(entry);
    assert_int_equal(archive_write_free(archive), ARCHIVE_OK);
    return size;
}

/* The same as text_of(), from a file under --encoding. */
static char *text_in(const char *encoding, struct lp_slice bytes)
{
    FILE *file = fopen("f", "w");
    fwrite(bytes.data, 1, bytes.size, file);
    fclose(file);
    struct lp_error err;
    struct lp_input input = {0};
    int rc = lp_stream_set_encoding(encoding, &err);
    if (rc == 0)
        rc = lp_input_read("f", 1 << 24, &input, &err);
    assert_int_equal(lp_stream_set_encoding(NULL, &err), 0);
    return rc < 0 ? lp_strdup(err.text) : input.data;
}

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
        {BYTES("a\ufeffb"), "a\ufeffb"},
        {BYTES("\xff\xfex\0\r\0\n\0\xe9\0\x3d\xd8\x00\xde"), "x\né😀"},
        {BYTES("\xfe\xff\0x\0\xe9"), "xé"},
        {BYTES("\xff\xfe\0\0x\0\0\0"), "x"},
        {BYTES("PK\3\4"), "f: this is a zip archive or a spreadsheet; unzip it, or save it as CSV"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_freep) char *text = text_of(cases[i].bytes);
        assert_string_equal(text, cases[i].text);
    }
}

TEST(invalid_text_is_an_error_with_its_line)
{
    const struct {
        const char *encoding;
        struct lp_slice bytes;
        const char *error;
    } cases[] = {
        {NULL, BYTES("\xe9t\xe9 ok"), "f:1: this is not UTF-8 text (at byte 0xe9)"},
        {NULL, BYTES("a\r\nb\r\xc3"), "f:3: this is not UTF-8"},
        {NULL, BYTES("\xc0\xaf"), "f:1: this is not UTF-8"},     /* Overlong. */
        {NULL, BYTES("\xed\xa0\xbd"), "f:1: this is not UTF-8"}, /* A surrogate. */
        {NULL, BYTES("i\0d\0"), "f:1: this is not UTF-8"},
        {NULL, BYTES("\0i\0d"), "f:1: this is not UTF-8"},
        {NULL, BYTES("\xfe\xff\0\n\xd8\x3d\0y"), "f:2: this is not UTF-16BE"},
        {NULL, BYTES("\xff\xfex\0y"), "f:1: this is not UTF-16LE"},
        {"cp1252", BYTES("\n\x81"), "f:2: this is not cp1252 text (at byte 0x81)"},
        {"cp932", BYTES("a\x83"), "f:1: this is not cp932"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_freep) char *text = text_in(cases[i].encoding, cases[i].bytes);
        assert_contains(text, cases[i].error);
        assert_contains(text, "--encoding");
    }
}

TEST(a_named_encoding_applies_unless_the_file_declares_its_own)
{
    const struct {
        const char *encoding;
        struct lp_slice bytes;
        const char *text;
    } cases[] = {
        {"cp1252", BYTES("\xe9\r\n\x80"), "é\n€"},
        {"CP1252//", BYTES(""), ""},
        {"utf-16le", BYTES("i\0d\0"), "id"},
        {"cp1255", BYTES("\xe0"), "\u05d0"}, /* iconv holds it back until the end. */
        {"cp1252", BYTES("\ufeffé"), "é"},
        {"cp1252", BYTES("\xff\xfe\xe9\0"), "é"},
        {"cp1252", BYTES("{\"é\": 1, \"format\": \"longpole-result\"}"),
         "{\"é\": 1, \"format\": \"longpole-result\"}"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_freep) char *text = text_in(cases[i].encoding, cases[i].bytes);
        assert_string_equal(text, cases[i].text);
    }
}

TEST(converted_text_may_grow_and_straddle_two_reads)
{
    LP_AUTO(lp_freep) char *euros = padded("", '\x80', 300000, "");
    LP_AUTO(lp_freep) char *grown = text_in("cp1252", lp_slice_of(euros));
    assert_int_equal(strlen(grown), 900000);
    for (size_t i = 0; i < 900000; i += 3)
        assert_true(memcmp(grown + i, "€", 3) == 0);
    for (size_t count = LP_STREAM_PEEK_BYTES - 6; count <= LP_STREAM_PEEK_BYTES; count++) {
        LP_AUTO(lp_freep) char *bytes = padded("", 'x', count, "\x83\x5c\r\ny");
        LP_AUTO(lp_freep) char *text = text_in("cp932", lp_slice_of(bytes));
        assert_string_equal(text + count, "ソ\ny");
    }
}

TEST(a_character_or_line_end_may_straddle_two_reads)
{
    for (size_t count = LP_STREAM_PEEK_BYTES - 14; count <= LP_STREAM_PEEK_BYTES; count++) {
        LP_AUTO(lp_freep) char *bytes = padded("", 'x', count, "😀\r\n\ufeffé\r\ny");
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
    for (size_t i = 0; i < LP_COUNT(compressions); i++) {
        char bytes[8192];
        size_t size = compress(compressions[i], large, bytes, sizeof bytes);
        size += compress(compressions[i], "second\n", bytes + size, sizeof bytes - size);
        LP_AUTO(lp_freep) char *text = text_of((struct lp_slice){bytes, size});
        assert_int_equal(strspn(text, "x"), 500000);
        assert_string_equal(text + 500000, "\nsecond\n");
    }
}

TEST(compressed_data_cut_anywhere_is_an_error)
{
    for (size_t i = 0; i < LP_COUNT(compressions); i++) {
        char bytes[256];
        size_t first = compress(compressions[i], "one\ntwo\n", bytes, sizeof bytes);
        size_t size =
            first + compress(compressions[i], "three", bytes + first, sizeof bytes - first);
        for (size_t cut = 5; cut < size; cut++) {
            LP_AUTO(lp_freep) char *text = text_of((struct lp_slice){bytes, cut});
            if (cut != first)
                assert_true(strstr(text, "cut short") || strstr(text, "is damaged"));
        }
    }
}

TEST(a_wrong_checksum_is_an_error)
{
    char bytes[256];
    size_t size = compress("gzip", "one\n", bytes, sizeof bytes);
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
    LP_AUTO(lp_freep) char *saved = many_lines("é😀\r\n");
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
    const size_t size = compress("gzip", text, bytes, strlen(text));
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
        scratch_test(invalid_text_is_an_error_with_its_line),
        scratch_test(a_named_encoding_applies_unless_the_file_declares_its_own),
        scratch_test(converted_text_may_grow_and_straddle_two_reads),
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
    lp_decompress_enable_libarchive();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
