#include "engine/io/io.h"

#include <string.h>
#include <sys/prctl.h>

/* A shorter pause costs more than it saves, and a longer one would hold up a halt. */
#define PAUSE_MIN_NS (15 * LP_US)
#define SLEEP_MAX_NS (2 * LP_MS)

static int open_tuned(const struct lp_io_needs *needs, struct lp_io **out, struct lp_error *err)
{
#ifdef LP_HAVE_IO_URING
    return lp_io_uring.open(needs, out, err);
#else
    (void)needs;
    (void)out;
    return lp_error_set(err, -ENOSYS, "this build has no io_uring");
#endif
}

int lp_io_open(enum lp_backend backend, const struct lp_io_needs *needs, struct lp_io **out,
               struct lp_error *err)
{
    /* By default the kernel may wake a thread 50 us late, which would count as latency. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    if (backend == LP_BACKEND_EPOLL)
        return lp_io_epoll.open(needs, out, err);

    int rc = open_tuned(needs, out, err);
    if (rc == 0 || backend == LP_BACKEND_IO_URING)
        return rc;
    const struct lp_error cause = *err;
    rc = lp_io_epoll.open(needs, out, err);
    if (rc == 0)
        lp_io_note_fallback(*out, "epoll ran in place of io_uring (%s)", cause.text);
    return rc;
}

void lp_io_closep(struct lp_io **io)
{
    if (*io)
        (*io)->ops->close(*io);
    *io = NULL;
}

uint64_t lp_io_sleep_end(const struct lp_io *io, uint64_t now_ns, uint64_t deadline_ns)
{
    if (!io->users || io->calls_files || !io->arrivals.is_exact)
        return 0;
    uint64_t end_ns = deadline_ns;
    for (const struct lp_io_user *user = io->users; user; user = user->next) {
        if (user->patient_until_ns < now_ns + PAUSE_MIN_NS)
            return 0;
        end_ns = LP_MIN(end_ns, user->patient_until_ns);
    }
    return end_ns > now_ns && end_ns - now_ns <= SLEEP_MAX_NS ? end_ns : 0;
}

void lp_io_note_fallback(struct lp_io *io, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    LP_AUTO(lp_freep) char *note = lp_vformat(format, arguments);
    va_end(arguments);
    size_t used = strlen(io->fallback);
    snprintf(io->fallback + used, sizeof io->fallback - used, "%s%s", used ? "; " : "", note);
}
