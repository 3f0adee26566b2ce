#include "scale/grow/isolate.h"

#include <fcntl.h>
#include <libgen.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <unistd.h>

static int write_setting(const char *path, const char *text, struct lp_error *err)
{
    LP_AUTO(lp_closep) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, text, strlen(text)) < 0)
        return lp_error_errno(err, errno, "write %s", path);
    return 0;
}

static int become_own_root(struct lp_error *err)
{
    LP_AUTO(lp_freep) char *user = lp_format("0 %u 1", geteuid());
    LP_AUTO(lp_freep) char *group = lp_format("0 %u 1", getegid());
    if (unshare(CLONE_NEWUSER) < 0)
        return lp_error_errno(err, errno, "make a user namespace");
    int rc = write_setting("/proc/self/setgroups", "deny", err);
    if (rc == 0)
        rc = write_setting("/proc/self/uid_map", user, err);
    return rc < 0 ? rc : write_setting("/proc/self/gid_map", group, err);
}

static int raise_loopback(struct lp_error *err)
{
    LP_AUTO(lp_closep) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &request) < 0)
        return lp_error_errno(err, errno, "bring up the new loopback link");
    return 0;
}

static int enter(struct lp_error *err)
{
    if (unshare(CLONE_NEWNET | CLONE_NEWNS) < 0) {
        int rc = become_own_root(err);
        if (rc < 0)
            return rc;
        if (unshare(CLONE_NEWNET | CLONE_NEWNS) < 0)
            return lp_error_errno(err, errno, "make network and mount namespaces");
    }
    /* Otherwise the next mount would reach the machine's own namespace too. */
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return lp_error_errno(err, errno, "make the mounts private");
    /* `ip netns` keeps its names there, and iptables its lock. */
    if (mount("tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        return lp_error_errno(err, errno, "mount an empty /run");
    return raise_loopback(err);
}

int lp_isolate(struct lp_error *err)
{
    int rc = enter(err);
    return rc < 0 ? lp_error_wrap(err, rc, "isolate needs root, or unprivileged user namespaces")
                  : 0;
}

bool lp_isolate_hides(const char *path)
{
    LP_AUTO(lp_freep) char *copy = lp_strdup(path);
    LP_AUTO(lp_freep) char *real = realpath(path, NULL);
    if (!real)
        real = realpath(dirname(copy), NULL);
    return real && (strcmp(real, "/run") == 0 || strncmp(real, "/run/", 5) == 0);
}
