/* Replays tests/fuzz/corpus/: the seeds, and every input that once broke a parser. */
#include <glob.h>

#include "targets.h"
#include "unit.h"

TEST(every_target_has_a_corpus_and_survives_it)
{
    for (size_t i = 0; fuzz_target_at(i); i++) {
        const struct fuzz_target *target = fuzz_target_at(i);
        LP_AUTO(lp_freep) char *pattern = lp_format("%s/%s/*", FUZZ_CORPUS, target->name);
        LP_AUTO(globfree) glob_t found = {0};
        if (glob(pattern, 0, NULL, &found) != 0)
            fail_msg("nothing matches %s", pattern);
        for (size_t j = 0; j < found.gl_pathc; j++) {
            struct lp_error err;
            LP_AUTO(lp_input_done) struct lp_input input = {0};
            assert_int_equal(lp_input_read_bytes(found.gl_pathv[j], 1 << 20, &input, &err), 0);
            target->run((struct lp_slice){input.data, input.size});
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_target_has_a_corpus_and_survives_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
