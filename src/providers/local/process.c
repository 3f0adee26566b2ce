#include "providers/local/process.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Fields of /proc/PID/stat, counted from the state, which follows the command's name. */
enum {
    THREADS_FIELD = 17,
    START_FIELD = 19,
};

static bool read_line(const char *path, char *text, size_t size)
{
    LP_AUTO(lp_closep) int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);
    text[got > 0 ? got - 1 : 0] = '\0';
    return got > 0;
}

static unsigned long long field(const char *fields, int index)
{
    for (; fields && index > 0; index--)
        fields = strchr(fields + 1, ' ');
    return fields ? strtoull(fields, NULL, 10) : 0;
}

/* "BOOT/TICKS", new; NULL if there is no such process. */
static char *identify(pid_t pid, bool *out_ended)
{
    char boot[64];
    char status[1024];
    LP_AUTO(lp_freep) char *path = lp_format("/proc/%d/stat", pid);
    read_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    const char *fields = read_line(path, status, sizeof status) ? strrchr(status, ')') : NULL;
    if (!fields)
        return NULL;
    fields += strlen(") ");
    /* The first thread shows as a zombie while others may still be at work. */
    *out_ended = strchr("ZX", *fields) && field(fields, THREADS_FIELD) <= 1;
    return lp_format("%s/%llu", boot, field(fields, START_FIELD));
}

/* 0 unless the entry's process is there, running or ended. */
static pid_t find(const struct lp_journal_entry *entry, bool *out_ended)
{
    const char *number = lp_node_text(entry->fields, "pid");
    const char *recorded = lp_node_text(entry->fields, "started");
    long pid = number ? strtol(number, NULL, 10) : 0;
    if (pid <= 1 || pid > INT32_MAX || !recorded)
        return 0;
    LP_AUTO(lp_freep) char *identity = identify((pid_t)pid, out_ended);
    return identity && strcmp(identity, recorded) == 0 ? (pid_t)pid : 0;
}

bool lp_process_is_entry(const struct lp_journal_entry *entry)
{
    return lp_node_text(entry->fields, "pid") != NULL;
}

bool lp_process_runs(const struct lp_journal_entry *entry)
{
    bool ended = false;
    return find(entry, &ended) && !ended;
}

void lp_process_signal(const struct lp_journal_entry *entry, int number)
{
    bool ended = false;
    pid_t pid = find(entry, &ended);
    if (!pid || ended)
        return;
    /* Checked again with the descriptor open, the id cannot change hands before the signal. */
    LP_AUTO(lp_closep) int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (!lp_process_runs(entry))
        return;
    if (fd < 0 || (syscall(SYS_pidfd_send_signal, fd, number, NULL, 0) < 0 && errno != ESRCH))
        kill(pid, number);
}

char *lp_process_ending(const struct lp_journal_entry *entry)
{
    bool ended = false;
    pid_t pid = find(entry, &ended);
    siginfo_t info = {0};
    if (pid && !ended)
        return NULL;
    if (!pid || waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || !info.si_pid)
        return lp_strdup("has ended");
    return info.si_code == CLD_EXITED ? lp_format("exited with status %d", info.si_status)
                                      : lp_format("was killed by signal %d", info.si_status);
}

void lp_process_reap(const struct lp_journal_entry *entry)
{
    bool ended = false;
    pid_t pid = find(entry, &ended);
    if (pid)
        waitpid(pid, NULL, WNOHANG);
}

/* This and run_child() run in the child, and make only system calls, since the parent may have
 * other threads. */
static bool prepare(const struct lp_process_start *start)
{
    for (size_t i = 0; i < start->namespace_count; i++)
        if (setns(start->namespace_fds[i], 0) < 0)
            return false;
    int log = open(start->log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    /* The death signal comes last, because joining a user namespace may clear it. */
    return log >= 0 && nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 &&
           dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
           (!start->folder || chdir(start->folder) == 0) && prctl(PR_SET_PDEATHSIG, SIGTERM) == 0;
}

static _Noreturn void run_child(const struct lp_process_start *start, int channel, pid_t parent)
{
    /* A group of its own keeps Ctrl-C from it, so that the run can end in order. */
    if (start->own_session)
        setsid();
    else
        setpgid(0, 0);
    signal(SIGTERM, SIG_DFL);
    char word = 0;
    ssize_t got = 0;
    do
        got = read(channel, &word, 1);
    while (got < 0 && errno == EINTR);
    if (got == 1 && prepare(start) && getppid() == parent)
        execve(start->program, (char *const *)start->arguments, (char *const *)start->environment);
    int code = errno;
    send(channel, &code, sizeof code, MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

static int add_to_journal(struct lp_journal *journal, const struct lp_process_start *start,
                          pid_t pid, size_t *out_entry, struct lp_error *err)
{
    bool ended = false;
    LP_AUTO(lp_freep) char *number = lp_format("%d", pid);
    LP_AUTO(lp_freep) char *identity = identify(pid, &ended);
    if (!identity)
        return lp_error_errno(err, errno, "read /proc/%d/stat", pid);
    return lp_journal_add(journal, start->kind,
                          LP_FIELDS("name", start->name, "pid", number, "started", identity),
                          out_entry, err);
}

/* The channel closes when the program is loaded; otherwise the child says why it was not. */
static int let_child_start(int channel, const char *program, struct lp_error *err)
{
    int code = 0;
    ssize_t got = send(channel, "", 1, MSG_NOSIGNAL);
    if (got == 1) {
        do
            got = read(channel, &code, sizeof code);
        while (got < 0 && errno == EINTR);
    }
    return got == 0 ? 0 : lp_error_errno(err, got < 0 ? errno : code, "run %s", program);
}

int lp_process_start(struct lp_journal *journal, const struct lp_process_start *start,
                     size_t *out_entry, struct lp_error *err)
{
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return lp_error_errno(err, errno, "start %s", start->name);
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        close(channel[0]);
        run_child(start, channel[1], parent);
    }
    int rc = pid < 0 ? lp_error_errno(err, errno, "fork") : 0;
    close(channel[1]);
    if (rc == 0)
        rc = add_to_journal(journal, start, pid, out_entry, err);
    if (rc == 0)
        rc = let_child_start(channel[0], start->program, err);
    close(channel[0]);
    if (rc < 0 && pid > 0)
        waitpid(pid, NULL, 0);
    return rc < 0 ? lp_error_wrap(err, rc, "start %s", start->name) : 0;
}
