#include "base/interrupt.h"
#include "base/clock.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

static atomic_int caught, own;
static atomic_bool pretended;
static atomic_uint resumptions;
static _Atomic uint64_t first_ns, latest_ns; /* Of the signals from outside. */

static void note_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    bool is_own = info->si_code == SI_USER && info->si_pid == getpid();
    int none = 0;
    atomic_compare_exchange_strong(is_own ? &own : &caught, &none, number);
    if (!is_own && none == 0)
        first_ns = lp_now_ns();
    if (!is_own)
        latest_ns = lp_now_ns();
}

bool lp_interrupt_is_repeated(void)
{
    return latest_ns > first_ns + 2 * LP_S;
}

static void note_resumption(int number)
{
    (void)number;
    atomic_fetch_add(&resumptions, 1);
}

unsigned lp_interrupt_resumptions(void)
{
    return atomic_load(&resumptions);
}

void lp_interrupt_catch(void)
{
    sigaction(SIGCONT, &(struct sigaction){.sa_handler = note_resumption, .sa_flags = SA_RESTART},
              NULL);
    const struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* nohup ignores SIGHUP so that the run outlives the terminal. */
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int lp_interrupt_signal(void)
{
    int number = atomic_load(&caught) ?: atomic_load(&own);
    return number == 0 && atomic_load(&pretended) ? SIGTERM : number;
}

void lp_interrupt_simulate(bool interrupted)
{
    atomic_store(&pretended, interrupted);
}

/* pthread_create() says EAGAIN both for too many threads and for this. */
static bool lacks_room_for_stack(void)
{
    pthread_attr_t defaults;
    size_t size = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(&defaults, &size);
    pthread_attr_destroy(&defaults);
    size *= 2;
    void *room = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return room == MAP_FAILED || munmap(room, size) < 0;
}

void lp_interrupt_withdraw_own(void)
{
    atomic_store(&own, 0);
}

int lp_interrupt_start_thread(pthread_t *thread, const char *name, void *(*run)(void *),
                              void *argument)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int rc = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (rc == 0)
        pthread_setname_np(*thread, name);
    return rc == EAGAIN && lacks_room_for_stack() ? -ENOMEM : -rc;
}
