#include "base/cpus.h"

#include <sched.h>

#include "base/clock.h"
#include "unit.h"

static cpu_set_t allowed;

static int restore_affinity(void **state)
{
    (void)state;
    return sched_setaffinity(0, sizeof allowed, &allowed);
}

/* The first allowed CPU that starts `run` of them in a row; skips if none does. */
static uint32_t find_run(uint32_t run)
{
    for (uint32_t cpu = 0, found = 0; cpu < CPU_SETSIZE; cpu++) {
        found = CPU_ISSET(cpu, &allowed) ? found + 1 : 0;
        if (found == run)
            return cpu + 1 - run;
    }
    print_message("this process has no %u neighbouring CPUs\n", run);
    skip();
    return 0;
}

static void assert_refused(const char *text, const char *part)
{
    uint32_t *cpus = NULL;
    uint32_t count = 0;
    struct lp_error err;
    assert_int_equal(lp_cpus_parse(text, &cpus, &count, &err), -EINVAL);
    assert_contains(err.text, part);
}

static void assert_pair(const char *text, uint32_t first, uint32_t second)
{
    LP_AUTO(lp_freep) uint32_t *cpus = NULL;
    uint32_t count = 0;
    struct lp_error err;
    assert_int_equal(lp_cpus_parse(text, &cpus, &count, &err), 0);
    assert_int_equal(count, 2);
    assert_memory_equal(cpus, ((uint32_t[]){first, second}), 2 * sizeof *cpus);
}

TEST(a_list_has_ranges_and_keeps_its_order)
{
    uint32_t cpu = find_run(2);
    LP_AUTO(lp_freep) char *range = lp_format("%u-%u", cpu, cpu + 1);
    LP_AUTO(lp_freep) char *list = lp_format("%u,%u", cpu + 1, cpu);
    assert_pair(range, cpu, cpu + 1);
    assert_pair(list, cpu + 1, cpu);
}

TEST(a_broken_list_is_refused)
{
    const char *const texts[] = {"", "a", "-1", "1-", "3-1", "0 1", ",0"};
    for (size_t i = 0; i < LP_COUNT(texts); i++)
        assert_refused(texts[i], "is not a list of CPUs");
    LP_AUTO(lp_freep) char *twice = lp_format("%u,%u", find_run(1), find_run(1));
    assert_refused(twice, "listed twice");
    assert_refused("99999", "CPU 99999");
}

TEST(a_pinned_thread_has_one_cpu)
{
    assert_in_range(lp_cpus_usable(), 1, CPU_COUNT(&allowed));
    uint32_t cpu = find_run(1);
    struct lp_error err;
    assert_int_equal(lp_cpus_pin(cpu, &err), 0);
    assert_int_equal(sched_getcpu(), cpu);
    assert_int_equal(lp_cpus_usable(), 1);
    LP_AUTO(lp_freep) char *other = lp_format("%u", cpu + 1);
    assert_refused(other, "may not use it");
}

TEST(spinning_counts_as_running_and_sleeping_does_not)
{
    const struct lp_cpu_use start = lp_cpus_thread_use();
    while (lp_clock_ns(CLOCK_THREAD_CPUTIME_ID) < start.running_ns + 5 * LP_MS)
        continue;
    const struct timespec pause = lp_timespec(50 * LP_MS);
    assert_int_equal(nanosleep(&pause, NULL), 0);
    const struct lp_cpu_use end = lp_cpus_thread_use();
    assert_in_range(end.running_ns - start.running_ns, 5 * LP_MS,
                    end.at_ns - start.at_ns - 25 * LP_MS);
}

TEST(a_thread_is_charged_its_part_of_the_stolen_time)
{
    const struct lp_machine_use before = {50 * LP_S, 7 * LP_S};
    /* Two CPUs were wanted for a second, and a fifth of that was stolen. */
    const struct lp_machine_use after = {50 * LP_S + 1600 * LP_MS, 7 * LP_S + 400 * LP_MS};
    assert_int_equal(lp_cpus_stolen_ns(800 * LP_MS, before, after), 200 * LP_MS);
    assert_int_equal(lp_cpus_stolen_ns(80 * LP_MS, before, after), 20 * LP_MS);
    assert_int_equal(lp_cpus_stolen_ns(0, before, before), 0);

    const struct lp_machine_use no_work_seen = {50 * LP_S, 7 * LP_S + 10 * LP_MS};
    assert_int_equal(lp_cpus_stolen_ns(3 * LP_MS, before, no_work_seen), 10 * LP_MS);

    const struct lp_machine_use unread = {0};
    assert_int_equal(lp_cpus_stolen_ns(LP_S, unread, after), 0);
    assert_int_equal(lp_cpus_stolen_ns(LP_S, before, unread), 0);
}

int main(void)
{
    if (sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_has_ranges_and_keeps_its_order),
        cmocka_unit_test(a_broken_list_is_refused),
        cmocka_unit_test_teardown(a_pinned_thread_has_one_cpu, restore_affinity),
        cmocka_unit_test(spinning_counts_as_running_and_sleeping_does_not),
        cmocka_unit_test(a_thread_is_charged_its_part_of_the_stolen_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
