#include "base/atomic_file.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "scratch_folder.h"

static void save(const char *path, const char *text)
{
    struct lp_error err;
    if (lp_atomic_file_write(path, text, strlen(text), &err) < 0)
        fail_msg("%s", err.text);
}

static void assert_reads(int fd, const char *want)
{
    char text[64] = {0};
    assert_int_equal(read(fd, text, sizeof text - 1), strlen(want));
    assert_string_equal(text, want);
}

static void assert_holds(const char *path, const char *want)
{
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY);
    assert_reads(fd, want);
}

static void assert_no_draft(void)
{
    glob_t found;
    assert_int_equal(glob(".longpole*", 0, NULL, &found), GLOB_NOMATCH);
}

TEST(a_reader_keeps_the_old_file_and_the_mode_carries_over)
{
    save("result", "old");
    assert_int_equal(chmod("result", 0600), 0);
    LP_AUTO(lp_closep) int reader = open("result", O_RDONLY);
    save("result", "newer");
    assert_reads(reader, "old");
    assert_holds("result", "newer");
    struct stat status;
    assert_int_equal(stat("result", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_no_draft();
}

TEST(a_failed_write_leaves_the_old_file)
{
    save("result", "old");
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, before.rlim_max}), 0);
    struct lp_error err;
    int rc = lp_atomic_file_write("result", "too long", 8, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(rc, -EFBIG);
    assert_holds("result", "old");
    assert_no_draft();
}

static void print_numbers(FILE *out, const void *count)
{
    for (int i = 0; i < *(const int *)count; i++)
        fprintf(out, "%07d\n", i);
}

TEST(a_printed_text_is_written_whole_or_not_at_all)
{
    struct lp_error err;
    const int count = 20000;
    assert_int_equal(lp_atomic_file_print("result", print_numbers, &count, &err), 0);
    LP_AUTO(lp_closep) int fd = open("result", O_RDONLY);
    assert_int_equal(lseek(fd, -16, SEEK_END), 8 * count - 16);
    assert_reads(fd, "0019998\n0019999\n");

    save("result", "old");
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){8 * count - 1, before.rlim_max}), 0);
    int rc = lp_atomic_file_print("result", print_numbers, &count, &err);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(rc, -EFBIG);
    assert_holds("result", "old");
    assert_no_draft();
}

TEST(a_link_is_followed)
{
    save("target", "old");
    assert_int_equal(symlink("target", "link"), 0);
    save("link", "new");
    assert_holds("target", "new");
}

TEST(a_link_to_a_file_that_is_not_there_yet_is_followed)
{
    assert_int_equal(mkdir("folder", 0700), 0);
    assert_int_equal(symlink("target", "folder/link"), 0);
    assert_true(lp_atomic_file_same("folder/link", "folder/target"));
    save("folder/link", "new");
    assert_holds("folder/target", "new");
}

TEST(a_pipe_is_written_in_place)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);
    LP_AUTO(lp_closep) int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    assert_true(lp_atomic_file_is_stream("pipe"));
    assert_true(lp_atomic_file_is_stream("-"));
    assert_false(lp_atomic_file_is_stream("absent"));
    save("pipe", "through");
    assert_reads(reader, "through");
}

TEST(checking_finds_the_obstacle_and_makes_nothing)
{
    static const char *const cases[][2] = {
        {"", "the file name is empty"},
        {".", "write .: it is a directory"},
        {"absent/result", "write absent/result: No such file or directory"},
        {"absent/", "write absent/: No such file or directory"},
        {"file/result", "write file/result: Not a directory"},
        {"loop", "write loop: Too many levels of symbolic links"},
    };
    scratch_write("file", "");
    assert_int_equal(symlink("loop", "loop"), 0);
    struct lp_error err;
    for (size_t i = 0; i < LP_COUNT(cases); i++) {
        assert_true(lp_atomic_file_check(cases[i][0], &err) < 0);
        assert_string_equal(err.text, cases[i][1]);
    }
    assert_int_equal(lp_atomic_file_check("result", &err), 0);
    assert_int_equal(access("result", F_OK), -1);
}

TEST(one_file_is_known_by_any_name)
{
    assert_true(lp_atomic_file_same("new", "./new"));
    assert_false(lp_atomic_file_same("new", "other"));
    assert_false(lp_atomic_file_same("-", "-"));
    scratch_write("file", "");
    assert_int_equal(link("file", "twin"), 0);
    assert_true(lp_atomic_file_same("file", "twin"));
    assert_int_equal(symlink("loop", "loop"), 0);
    assert_false(lp_atomic_file_same("loop", "file"));
    assert_false(lp_atomic_file_same("file", "new"));
    assert_false(lp_atomic_file_same("/dev/null", "/dev/null"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_reader_keeps_the_old_file_and_the_mode_carries_over),
        scratch_test(a_failed_write_leaves_the_old_file),
        scratch_test(a_printed_text_is_written_whole_or_not_at_all),
        scratch_test(a_link_is_followed),
        scratch_test(a_link_to_a_file_that_is_not_there_yet_is_followed),
        scratch_test(a_pipe_is_written_in_place),
        scratch_test(checking_finds_the_obstacle_and_makes_nothing),
        scratch_test(one_file_is_known_by_any_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
