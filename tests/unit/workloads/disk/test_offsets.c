#include "plan/plans.h"

#include <stdlib.h>

#include "workloads/disk/keys.h"
#include "workloads/disk/offsets.h"

#define JOB(keys) "{jobs: [{name: a, " keys "}]}"

/* How often each 4 KiB block is the start of a request. */
static void count_hits(const char *text, uint64_t blocks, uint64_t draws, uint64_t *hits)
{
    LP_AUTO(lp_plan_done) struct lp_plan plan = plan_of(text);
    uint32_t size = (uint32_t)lp_disk_keys(&plan.jobs[0])->request_bytes.highest;
    struct lp_random random = {7};
    struct lp_offsets_state offsets;
    lp_offsets_init(&offsets, &plan.jobs[0], blocks * 4096, &random);
    for (uint64_t i = 0; i < draws; i++) {
        uint64_t offset = lp_offsets_next(&offsets, 0, &size, &random);
        assert_true(offset % 4096 == 0 && offset + size <= blocks * 4096);
        hits[offset / 4096]++;
    }
    lp_offsets_done(&offsets);
}

static int falling(const void *a, const void *b)
{
    return (*(const uint64_t *)a < *(const uint64_t *)b) -
           (*(const uint64_t *)a > *(const uint64_t *)b);
}

TEST(uniform_offsets_reach_the_last_block_and_no_further)
{
    uint64_t hits[10] = {0};
    count_hits(JOB("type: randread"), 10, 100000, hits);
    for (size_t i = 0; i < 10; i++)
        assert_near(hits[i], 10000, 400);
}

TEST(sequential_offsets_wrap_before_the_end)
{
    uint64_t hits[7] = {0};
    count_hits(JOB("type: seqread, reqsize: 12k"), 7, 5, hits);
    assert_memory_equal(hits, ((uint64_t[]){3, 0, 0, 2, 0, 0, 0}), sizeof hits);
}

TEST(shuffled_offsets_visit_each_block_once_a_pass)
{
    for (uint64_t blocks = 1; blocks <= 300; blocks++) {
        uint64_t hits[300] = {0};
        count_hits(JOB("type: randread, offsets: shuffled"), blocks, 2 * blocks, hits);
        for (uint64_t i = 0; i < blocks; i++)
            assert_int_equal(hits[i], 2);
    }
}

TEST(in_fios_style_drawn_sizes_cover_each_block_once_a_pass)
{
    const char *const plans[] = {
        JOB("type: randread, offsets: shuffled, offset_style: fio, reqsize: {uniform: [4k, 32k]}"),
        JOB("type: seqread, offset_style: fio, reqsize: {uniform: [4k, 32k]}"),
    };
    const uint64_t counts[] = {8, 63, 64, 65, 4095, 4096, 4097, 8192, 9001};
    for (size_t i = 0; i < LP_COUNT(plans) * LP_COUNT(counts); i++) {
        LP_AUTO(lp_plan_done) struct lp_plan plan = plan_of(plans[i % 2]);
        uint64_t blocks = counts[i / 2];
        LP_AUTO(lp_freep) uint8_t *hits = lp_alloc(blocks);
        struct lp_random random = {i};
        struct lp_offsets_state offsets;
        lp_offsets_init(&offsets, &plan.jobs[0], blocks * 4096, &random);
        for (uint64_t done = 0; done < 3 * blocks;) {
            uint32_t size = 4096 * (1 + (uint32_t)lp_random_below(&random, 8));
            uint64_t offset = lp_offsets_next(&offsets, 0, &size, &random);
            assert_true(size > 0 && offset + size <= blocks * 4096);
            for (uint64_t at = offset; at < offset + size; at += 4096, done++)
                assert_int_equal(hits[at / 4096]++, done / blocks);
        }
        lp_offsets_done(&offsets);
    }
}

TEST(zipf_offsets_follow_the_power_law)
{
    const char *const plans[] = {
        JOB("type: randread, offsets: zipf, zipf_exponent: 0.5"),
        JOB("type: randread, offsets: zipf, zipf_exponent: 1"),
        JOB("type: randread, offsets: zipf, zipf_exponent: 2"),
    };
    const double exponents[] = {0.5, 1, 2};
    for (size_t i = 0; i < 3; i++) {
        uint64_t hits[100] = {0};
        count_hits(plans[i], 100, 200000, hits);
        qsort(hits, 100, sizeof *hits, falling);
        double total = 0;
        for (int rank = 1; rank <= 100; rank++)
            total += pow(rank, -exponents[i]);
        for (int rank = 1; rank <= 5; rank++) {
            double want = 200000 * pow(rank, -exponents[i]) / total;
            assert_near(hits[rank - 1], want, 4 * sqrt(want));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(uniform_offsets_reach_the_last_block_and_no_further),
        cmocka_unit_test(sequential_offsets_wrap_before_the_end),
        cmocka_unit_test(shuffled_offsets_visit_each_block_once_a_pass),
        cmocka_unit_test(in_fios_style_drawn_sizes_cover_each_block_once_a_pass),
        cmocka_unit_test(zipf_offsets_follow_the_power_law),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
