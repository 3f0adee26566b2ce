#include "base/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/interrupt.h"

static bool is_replaced(const char *variable, const char *const *added)
{
    size_t size = strcspn(variable, "=") + 1;
    for (; added && *added; added++)
        if (strncmp(*added, variable, size) == 0)
            return true;
    return false;
}

/* A new list of borrowed strings. */
static const char **make_environment(const char *const *added)
{
    const char **list = NULL;
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        if (!is_replaced(*variable, added))
            *LP_APPEND(list, count) = *variable;
    for (; added && *added; added++)
        *LP_APPEND(list, count) = *added;
    *LP_APPEND(list, count) = NULL;
    return list;
}

/* Gives a positive errno, as posix_spawn() does. */
static int spawn(const char *const *argv, const char *const *environment, int out_fd, int err_fd,
                 bool shares_stdin, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (!shares_stdin)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err_fd, STDERR_FILENO);

    /* What we block or ignore would be inherited. */
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, (short)((shares_stdin ? 0 : POSIX_SPAWN_SETPGROUP) |
                                                  POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));
    int code = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv,
                            (char *const *)environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* The kernel counts the memory that a process had before its exec in its peak, so any child of ours
 * would seem as large as we are. A shell is small: it forks the command's process and is killed,
 * which leaves that process to us, stopped just short of its exec. */
static int spawn_stopped(const char *const *argv, const char *const *environment, const int fds[2],
                         pid_t *group, pid_t *pid)
{
    static const char *const shell[] = {
        "/bin/sh", "-c", "(kill -KILL $$; kill -STOP 0; exec \"$@\" >/dev/null); exit", "sh"};
    LP_AUTO(lp_freep) const char **words = NULL;
    size_t count = 0;
    for (size_t i = 0; i < LP_COUNT(shell); i++)
        *LP_APPEND(words, count) = shell[i];
    for (; *argv; argv++)
        *LP_APPEND(words, count) = *argv;
    *LP_APPEND(words, count) = NULL;

    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return errno;
    int code = spawn(words, environment, fds[0], fds[1], false, group);
    if (code == 0 && (TEMP_FAILURE_RETRY(waitpid(*group, NULL, 0)) < 0 ||
                      (*pid = (pid_t)TEMP_FAILURE_RETRY(waitpid(-*group, NULL, WUNTRACED))) < 0))
        code = errno;
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    return code;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * LP_S + (uint64_t)time.tv_usec * LP_US;
}

static size_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
}

static void mark_output(const int fds[2], uint64_t start_ns, struct lp_process_outcome *out)
{
    struct lp_process_mark mark = {.out_size = size_of(fds[0]), .err_size = size_of(fds[1])};
    mark.ns = lp_now_ns() - start_ns;
    const struct lp_process_mark *last = out->marks ? &out->marks[out->mark_count - 1] : NULL;
    if (!last || mark.out_size > last->out_size || mark.err_size > last->err_size)
        *LP_APPEND(out->marks, out->mark_count) = mark;
}

static void await(const struct lp_process_config *order, pid_t group, pid_t pid, const int fds[2],
                  uint64_t start_ns, struct lp_process_outcome *out)
{
    /* Without a pidfd, before Linux 5.3, the end is noticed by polling. */
    LP_AUTO(lp_closep) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    uint64_t nap_ns = pidfd >= 0 && !order->marks_output ? 100 * LP_MS : 200 * LP_US;
    uint64_t deadline_ns = order->timeout_ns ? start_ns + order->timeout_ns : LP_NEVER;
    uint64_t grace_end_ns = LP_NEVER;
    int status = 0;
    struct rusage usage = {0};
    while (wait4(pid, &status, WNOHANG, &usage) == 0) {
        if (order->marks_output)
            mark_output(fds, start_ns, out);
        uint64_t now_ns = lp_now_ns();
        if (order->interruptible && lp_interrupt_signal())
            grace_end_ns = LP_MIN(grace_end_ns, now_ns + order->grace_ns);
        out->interrupted = now_ns >= grace_end_ns;
        out->timed_out = !out->interrupted && now_ns >= deadline_ns;
        uint64_t wait_ns = LP_MIN(nap_ns, deadline_ns - now_ns);
        if (out->interrupted || out->timed_out) {
            kill(order->shares_stdin ? pid : -group, SIGKILL);
            wait_ns = LP_S;
        }
        const struct timespec wait = lp_timespec(wait_ns);
        ppoll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, &wait, NULL);
        if (out->interrupted || out->timed_out) {
            /* A process stuck in the kernel, as on a frozen disk, cannot be waited for. */
            wait4(pid, &status, WNOHANG, &usage);
            status = SIGKILL;
            break;
        }
    }
    out->wall_ns = lp_now_ns() - start_ns;
    out->cpu_ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
    out->peak_bytes = (uint64_t)usage.ru_maxrss * 1024;
    out->status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
    out->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

static char *read_back(int fd, size_t *out_size)
{
    off_t written = lseek(fd, 0, SEEK_END);
    size_t size = written > 0 ? LP_MIN((size_t)written, LP_PROCESS_OUTPUT_MAX) : 0;
    char *text = lp_alloc(size + 1);
    ssize_t got = pread(fd, text, size, 0);
    *out_size = got > 0 ? (size_t)got : 0;
    return text;
}

int lp_process_run(const struct lp_process_config *order, struct lp_process_outcome *out,
                   struct lp_error *err)
{
    /* Files, not pipes: nothing has to be read while it is timed, and a daemon that it leaves
     * behind can neither hold us up nor die of a closed pipe. */
    LP_AUTO(lp_closep) int out_fd = memfd_create("stdout", MFD_CLOEXEC);
    LP_AUTO(lp_closep) int err_fd = memfd_create("stderr", MFD_CLOEXEC);
    if (out_fd < 0 || err_fd < 0)
        return lp_error_errno(err, errno, "make a file for the output of %s", order->argv[0]);

    LP_AUTO(lp_freep) const char **environment = make_environment(order->environment);
    const int fds[] = {out_fd, err_fd};
    pid_t group = 0;
    pid_t pid = 0;
    uint64_t start_ns = lp_now_ns();
    int code = order->is_measured ? spawn_stopped(order->argv, environment, fds, &group, &pid)
                                  : spawn(order->argv, environment, out_fd,
                                          order->shares_stderr ? STDERR_FILENO : err_fd,
                                          order->shares_stdin, &group);
    if (code != 0)
        return lp_error_errno(err, code, "start %s", order->argv[0]);
    *out = (struct lp_process_outcome){0};
    if (order->is_measured) {
        start_ns = lp_now_ns();
        kill(pid, SIGCONT);
    }
    await(order, group, order->is_measured ? pid : group, fds, start_ns, out);
    out->out = read_back(out_fd, &out->out_size);
    out->err = read_back(err_fd, &out->err_size);
    return 0;
}

void lp_process_outcome_done(struct lp_process_outcome *outcome)
{
    free(outcome->out);
    free(outcome->err);
    free(outcome->marks);
    *outcome = (struct lp_process_outcome){0};
}

char *lp_process_failure(const struct lp_process_outcome *outcome)
{
    if (outcome->interrupted)
        return lp_strdup("was interrupted");
    if (outcome->timed_out)
        return lp_strdup("did not end in time");
    if (outcome->signal && sigabbrev_np(outcome->signal))
        return lp_format("was killed by SIG%s", sigabbrev_np(outcome->signal));
    if (outcome->signal)
        return lp_format("was killed by signal %d", outcome->signal);
    return outcome->status ? lp_format("exited with status %d", outcome->status) : NULL;
}
