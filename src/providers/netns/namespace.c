#include "providers/netns/namespace.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sched.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A child enters the new namespaces, opens them and sends the descriptors back. It makes only
 * system calls, since the parent may have other threads. */
struct errand {
    const struct lp_namespace *sibling;
    char uid_map[32], gid_map[32];
};

enum {
    FDS_MAX = 3 /* net, netlink, and perhaps user */
};

struct envelope {
    int code; /* An errno, or 0. */
    struct iovec data;
    struct msghdr message;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(FDS_MAX * sizeof(int))];
};

static void envelope_init(struct envelope *envelope)
{
    *envelope = (struct envelope){.data = {&envelope->code, sizeof envelope->code}};
    envelope->message = (struct msghdr){.msg_iov = &envelope->data,
                                        .msg_iovlen = 1,
                                        .msg_control = envelope->control,
                                        .msg_controllen = sizeof envelope->control};
}

static bool write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC); /* Closed by the child's exit. */
    return fd >= 0 && write(fd, text, strlen(text)) >= 0;
}

static bool enter(const struct errand *errand, bool *out_has_user)
{
    if (errand->sibling) {
        *out_has_user = errand->sibling->user_fd >= 0;
        return (!*out_has_user || setns(errand->sibling->user_fd, CLONE_NEWUSER) == 0) &&
               unshare(CLONE_NEWNET) == 0;
    }
    if (unshare(CLONE_NEWNET) == 0)
        return true;
    *out_has_user = true;
    return errno == EPERM && unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0 &&
           write_file("/proc/self/setgroups", "deny") &&
           write_file("/proc/self/uid_map", errand->uid_map) &&
           write_file("/proc/self/gid_map", errand->gid_map);
}

static bool open_all(int fds[FDS_MAX], bool has_user)
{
    fds[0] = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    fds[1] = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    fds[2] = open("/proc/self/ns/user", O_RDONLY | O_CLOEXEC);
    return fds[0] >= 0 && fds[1] >= 0 && (fds[2] >= 0 || !has_user);
}

static _Noreturn void run_errand(const struct errand *errand, int channel)
{
    struct envelope envelope;
    envelope_init(&envelope);
    bool has_user = false;
    int fds[FDS_MAX];
    if (enter(errand, &has_user) && open_all(fds, has_user)) {
        size_t size = (has_user ? FDS_MAX : FDS_MAX - 1) * sizeof(int);
        struct cmsghdr *header = (struct cmsghdr *)(void *)envelope.control;
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), fds, size);
        envelope.message.msg_controllen = CMSG_SPACE(size);
    } else {
        envelope.code = errno;
        envelope.message.msg_controllen = 0;
    }
    sendmsg(channel, &envelope.message, MSG_NOSIGNAL);
    _exit(0);
}

/* Gives an errno, or 0. */
static int receive(int channel, struct lp_namespace *out)
{
    struct envelope envelope;
    envelope_init(&envelope);
    ssize_t got = 0;
    do
        got = recvmsg(channel, &envelope.message, MSG_CMSG_CLOEXEC);
    while (got < 0 && errno == EINTR);
    if (got <= 0 || envelope.code)
        return got < 0 ? errno : got == 0 ? ECHILD : envelope.code;
    int fds[FDS_MAX] = {-1, -1, -1};
    const struct cmsghdr *header = CMSG_FIRSTHDR(&envelope.message);
    if (header)
        memcpy(fds, CMSG_DATA(header), LP_MIN(header->cmsg_len - CMSG_LEN(0), sizeof fds));
    *out = (struct lp_namespace){.net_fd = fds[0], .netlink_fd = fds[1], .user_fd = fds[2]};
    if (!(envelope.message.msg_flags & MSG_CTRUNC))
        return 0;
    lp_namespace_close(out);
    return EMFILE;
}

int lp_namespace_open(const struct lp_namespace *sibling, struct lp_namespace *out,
                      struct lp_error *err)
{
    struct errand errand = {.sibling = sibling};
    snprintf(errand.uid_map, sizeof errand.uid_map, "%u %u 1", geteuid(), geteuid());
    snprintf(errand.gid_map, sizeof errand.gid_map, "%u %u 1", getegid(), getegid());
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return lp_error_errno(err, errno, "make a network namespace");
    pid_t pid = fork();
    if (pid == 0)
        run_errand(&errand, channel[1]);
    int code = pid < 0 ? errno : 0;
    close(channel[1]);
    if (pid > 0) {
        code = receive(channel[0], out);
        while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    close(channel[0]);
    if (code == ENOSPC)
        return lp_error_set(err, -code,
                            "make a network namespace: the sysctl user.max_net_namespaces or "
                            "user.max_user_namespaces allows no more");
    return code ? lp_error_errno(err, code, "make a network namespace") : 0;
}

void lp_namespace_close(struct lp_namespace *space)
{
    lp_closep(&space->user_fd);
    lp_closep(&space->net_fd);
    lp_closep(&space->netlink_fd);
    *space = LP_NAMESPACE_NONE;
}
