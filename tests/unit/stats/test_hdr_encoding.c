#include "stats/hdr_encoding.h"

#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/base64.h"
#include "stats/samples.h"

#define HISTOGRAM LP_AUTO(lp_histogram_done) struct lp_histogram

/* From the Java reference: nothing; and 1 once, 3 twice, 1000 300 times and 1000000 once. */
#define JAVA_EMPTY "HISTFAAAAB94nJNpmSzMwMDAyAABzFAazL82eQmD/QeoCABVgwSI"
#define JAVA_SAMPLE "HISTFAAAACt4nJNpmSzMwMDAwwABzFCaEURcm7yEwf4DVISJgeU4/w2W9/MYmQCa4wfb"

/* The bytes before compression, in hexadecimal. */
#define HEADER(size, digits, lowest, highest)                                                      \
    "1c849313" size "00000000" digits lowest highest "3ff0000000000000"
#define ONE "0000000000000001"
#define OUR_HIGHEST "0000ffffffffffff"
#define LARGEST "7fffffffffffffff"
#define OURS(size) HEADER(size, "00000003", ONE, OUR_HIGHEST)
#define V1(width, size) "1c8493" width "1" size "0000000000000003" ONE OUR_HIGHEST ONE
#define V0(width, total) "1c8493" width "800000003" ONE OUR_HIGHEST "00000000" total

static char *pack(const char *hex)
{
    uint8_t plain[128] = {0};
    size_t size = strlen(hex) / 2;
    for (size_t i = 0; i < size; i++)
        plain[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    uint8_t packed[200] = {0x1c, 0x84, 0x93, 0x14};
    if ((plain[3] & 0xf) == 1 || (plain[3] & 0xf) == 8) /* V1 and V0 */
        packed[3] = plain[3] + 1;
    uLong packed_size = sizeof packed - 8;
    assert_int_equal(compress(packed + 8, &packed_size, plain, size), Z_OK);
    packed[7] = (uint8_t)packed_size;
    return lp_base64_encode(packed, 8 + packed_size);
}

static struct lp_histogram decode(const char *text)
{
    struct lp_histogram histogram = {0};
    struct lp_error err;
    if (lp_hdr_decode(text, &histogram, &err) < 0)
        fail_msg("%s", err.text);
    return histogram;
}

static struct lp_histogram decode_hex(const char *hex)
{
    LP_AUTO(lp_freep) char *text = pack(hex);
    return decode(text);
}

static void assert_encodes_as(const struct lp_histogram *histogram, const char *hex)
{
    LP_AUTO(lp_freep) char *got = lp_hdr_encode(histogram);
    LP_AUTO(lp_freep) uint8_t *packed = NULL;
    size_t size = 0;
    struct lp_error err;
    assert_int_equal(lp_base64_decode(got, &packed, &size, &err), 0);
    assert_memory_equal(packed, ((uint8_t[]){0x1c, 0x84, 0x93, 0x14, 0, 0, 0, (uint8_t)(size - 8)}),
                        8);
    uint8_t plain[128];
    uLong plain_size = sizeof plain;
    assert_int_equal(uncompress(plain, &plain_size, packed + 8, size - 8), Z_OK);
    char spelled[2 * sizeof plain + 1] = "";
    for (size_t i = 0; i < plain_size; i++)
        snprintf(spelled + 2 * i, 3, "%02x", plain[i]);
    assert_string_equal(spelled, hex);
}

static void assert_refused(const char *text, const char *cause)
{
    struct lp_histogram histogram = {0};
    struct lp_error err;
    assert_int_equal(lp_hdr_decode(text, &histogram, &err), -EINVAL);
    assert_contains(err.text, cause);
    assert_null(histogram.bins);
}

TEST(our_counts_are_the_bytes_that_java_writes)
{
    HISTOGRAM histogram = {0};
    assert_encodes_as(&histogram, OURS("00000001") "00");
    lp_histogram_add(&histogram, 1, 1);
    lp_histogram_add(&histogram, 3, 2);
    lp_histogram_add(&histogram, 1000, 300);
    lp_histogram_add(&histogram, 1000000, 1);
    assert_encodes_as(&histogram, OURS("0000000c") "00020004c70fd804ef9e0102");
}

TEST(gaps_and_counts_take_a_second_byte_where_zigzag_needs_it)
{
    HISTOGRAM histogram = {0};
    lp_histogram_add(&histogram, 64, 63);
    lp_histogram_add(&histogram, 130, 1);
    lp_histogram_add(&histogram, 131, 64);
    lp_histogram_add(&histogram, 134, 1);
    assert_encodes_as(&histogram, OURS("00000009") "7f7e81010280010302");
    HISTOGRAM back = decode_hex(OURS("00000009") "7f7e81010280010302");
    assert_same_bins(&back, &histogram);
}

TEST(the_largest_count_takes_nine_bytes)
{
    HISTOGRAM histogram = {0};
    lp_histogram_add(&histogram, 0, INT64_MAX);
    assert_encodes_as(&histogram, OURS("00000009") "feffffffffffffffff");
    HISTOGRAM back = decode_hex(OURS("00000009") "feffffffffffffffff");
    assert_same_bins(&back, &histogram);
}

TEST(javas_encoding_gives_javas_figures)
{
    HISTOGRAM histogram = decode(JAVA_SAMPLE);
    assert_int_equal(histogram.count, 304);
    assert_int_equal(histogram.min_ns, 1);
    assert_int_equal(histogram.max_ns, 1000447);
    assert_int_equal(lp_histogram_percentile(&histogram, 50), 1000);
    assert_int_equal(lp_histogram_percentile(&histogram, 99.9), 1000447);
    assert_near(lp_histogram_mean(&histogram), 4276.970, 0.001);
}

TEST(an_empty_histogram_has_one_zero_or_no_counts)
{
    HISTOGRAM one_zero = decode(JAVA_EMPTY);
    HISTOGRAM no_counts = decode_hex(OURS("00000000"));
    assert_same_histogram(&one_zero, &(struct lp_histogram){0});
    assert_same_histogram(&no_counts, &(struct lp_histogram){0});
}

TEST(decoding_undoes_encoding)
{
    struct lp_random random = {6};
    for (uint64_t round = 0; round < 30; round++) {
        HISTOGRAM histogram = any_histogram(&random, round * round);
        lp_histogram_add(&histogram, any_latency(&random), lp_random_next(&random) >> (2 + round));
        lp_histogram_add(&histogram, LP_HISTOGRAM_HIGHEST_NS, round % 2);
        LP_AUTO(lp_freep) char *text = lp_hdr_encode(&histogram);
        HISTOGRAM back = decode(text);
        assert_same_bins(&back, &histogram);
    }
}

TEST(a_coarser_slot_counts_at_its_lowest_value)
{
    /* Two digits from 1024 up: slot 300 is in bucket 1, and starts at (300 - 128) << 11. */
    HISTOGRAM histogram =
        decode_hex(HEADER("00000003", "00000002", "0000000000000400", OUR_HIGHEST) "d7040e");
    assert_int_equal(histogram.count, 7);
    assert_int_equal(histogram.min_ns, 352256);
}

TEST(finer_slots_share_one_of_ours)
{
    /* Four digits: 4096 and 4097 are a slot each. */
    HISTOGRAM histogram = decode_hex(HEADER("00000004", "00000004", ONE, OUR_HIGHEST) "ff3f0204");
    assert_int_equal(histogram.bin_count, 1);
    assert_int_equal(histogram.count, 3);
    assert_int_equal(histogram.min_ns, 4096);
}

TEST(a_value_past_our_range_is_a_lower_bound)
{
    /* No digits: slot 63, the last, starts at 2^62. */
    HISTOGRAM histogram = decode_hex(HEADER("00000002", "00000000", ONE, LARGEST) "7d02");
    assert_int_equal(lp_histogram_percentile(&histogram, 50), LP_HISTOGRAM_HIGHEST_NS);
    assert_true(lp_histogram_is_at_least(&histogram, 50));
}

TEST(older_encodings_give_the_same_counts)
{
    static const char *const older[] = {
        V1("2", "00000006") "000000050102",
        V1("4", "0000000c") "000000000000000500000102",
        V0("2", "00000107") "0000000501020000",
        V0("8", "00000107") "000000000000000000000000000000050000000000000102",
    };
    HISTOGRAM want = {0};
    lp_histogram_add(&want, 1, 5);
    lp_histogram_add(&want, 2, 258);
    for (size_t i = 0; i < LP_COUNT(older); i++) {
        HISTOGRAM got = decode_hex(older[i]);
        assert_same_bins(&got, &want);
    }
}

TEST(a_bad_wrapper_is_refused)
{
    assert_refused("", "too short");
    assert_refused("HIST FAA", "character 5 is not base64");
    assert_refused("AAAAAAAAAAAA", "not HdrHistogram's");
    assert_refused("HISTggAAAAA=", "ends early");
    assert_refused("DHISTwAAAAA=", "a DoubleHistogram");
    assert_refused("HISTFAAAAB94nJNp", "declares 31 compressed bytes and has 4");
    assert_refused("HISTFAAAAB94nJNpmSzMwMDAyAABzFAazL82eQmD/QeoCABVgwSJ", "is damaged");
}

TEST(bad_content_is_refused)
{
    static const char *const cases[][2] = {
        {"1c849313", "ends early"},
        {"00000000" OURS("00000000"), "not a V2 histogram"},
        {HEADER("00000000", "00000006", ONE, OUR_HIGHEST), "6 significant digits"},
        {HEADER("00000000", "00000003", "0000000000000000", ONE), "the range 0 to 1"},
        {HEADER("00000000", "00000003", ONE, ONE), "the range 1 to 1"},
        {HEADER("00000000", "00000003", ONE, "8000000000000000"), "the range"},
        {HEADER("00000000", "00000003", "1000000000000000", LARGEST), "the range"},
        {OURS("7fffffff"), "too many for 39936 slots"},
        {OURS("00000002") "02", "ends early"},
        {OURS("00000001") "0202", "does not end with the counts"},
        {OURS("00000000") "02", "does not end with the counts"},
        {OURS("00000001") "82", "cut short"},
        {OURS("00000004") "ffef0402", "past the last of 39936 slots"},
        {OURS("00000009") "ffffffffffffffffff", "past the last"},
        {OURS("0000000a") "feffffffffffffffff02", "more than 2^63"},
        {V1("6", "00000000"), "cannot be 6 bytes wide"},
        {V1("2", "00000003") "000100", "cut short"},
        {V1("2", "00000002") "8000", "negative"},
        {V0("2", "00000002") "0001", "declares 2 samples and has 1"},
    };
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        LP_AUTO(lp_freep) char *text = pack(cases[i][0]);
        assert_refused(text, cases[i][1]);
    }
}

TEST(no_changed_character_passes_for_other_counts)
{
    HISTOGRAM want = decode(JAVA_SAMPLE);
    for (size_t at = 0; at < strlen(JAVA_SAMPLE); at++) {
        for (const char *other = "AQgw9+/="; *other; other++) {
            char text[] = JAVA_SAMPLE;
            text[at] = *other;
            HISTOGRAM got = {0};
            struct lp_error err;
            if (lp_hdr_decode(text, &got, &err) == 0)
                assert_same_bins(&got, &want);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_counts_are_the_bytes_that_java_writes),
        cmocka_unit_test(gaps_and_counts_take_a_second_byte_where_zigzag_needs_it),
        cmocka_unit_test(the_largest_count_takes_nine_bytes),
        cmocka_unit_test(javas_encoding_gives_javas_figures),
        cmocka_unit_test(an_empty_histogram_has_one_zero_or_no_counts),
        cmocka_unit_test(decoding_undoes_encoding),
        cmocka_unit_test(a_coarser_slot_counts_at_its_lowest_value),
        cmocka_unit_test(finer_slots_share_one_of_ours),
        cmocka_unit_test(a_value_past_our_range_is_a_lower_bound),
        cmocka_unit_test(older_encodings_give_the_same_counts),
        cmocka_unit_test(a_bad_wrapper_is_refused),
        cmocka_unit_test(bad_content_is_refused),
        cmocka_unit_test(no_changed_character_passes_for_other_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
