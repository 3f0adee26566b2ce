#include "base/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "unit.h"

TEST(the_first_signal_is_kept_and_nohup_is_honoured)
{
    signal(SIGHUP, SIG_IGN);
    lp_interrupt_catch();
    raise(SIGHUP);
    assert_int_equal(lp_interrupt_signal(), 0);
    raise(SIGTERM);
    raise(SIGINT);
    assert_int_equal(lp_interrupt_signal(), SIGTERM);
}

TEST(a_closed_pipe_is_a_write_error)
{
    lp_interrupt_catch();
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    assert_int_equal(write(ends[1], "x", 1), -1);
    assert_int_equal(errno, EPIPE);
    close(ends[1]);
}

static void *read_mask(void *mask)
{
    pthread_sigmask(SIG_SETMASK, NULL, mask);
    return NULL;
}

TEST(a_new_thread_leaves_signals_to_its_parent)
{
    sigset_t mask;
    pthread_t thread;
    assert_int_equal(lp_interrupt_start_thread(&thread, "test", read_mask, &mask), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    assert_true(sigismember(&mask, SIGINT));
    read_mask(&mask);
    assert_false(sigismember(&mask, SIGINT));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_first_signal_is_kept_and_nohup_is_honoured),
        cmocka_unit_test(a_closed_pipe_is_a_write_error),
        cmocka_unit_test(a_new_thread_leaves_signals_to_its_parent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
