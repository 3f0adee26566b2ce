#include "net/tcp.h"

#include <netinet/in.h>
#include <poll.h>

#include <linux/tcp.h> /* The C library's struct tcp_info stops short of the byte counts. */

#include "base/clock.h"
#include "base/interrupt.h"

int lp_tcp_wait(int fd, short events, uint64_t deadline_ns, bool interruptible)
{
    for (;;) {
        if (interruptible && lp_interrupt_signal())
            return -EINTR;
        uint64_t now_ns = lp_now_ns();
        uint64_t left_ns = deadline_ns - LP_MIN(now_ns, deadline_ns);
        /* The signal may go to another thread, so this one wakes to look. */
        uint64_t wait_ns = interruptible ? LP_MIN(left_ns, 100 * LP_MS) : left_ns;
        const struct timespec timeout = lp_timespec(wait_ns);
        int ready = ppoll(&(struct pollfd){.fd = fd, .events = events}, 1, &timeout, NULL);
        if (ready > 0)
            return 0;
        if (ready == 0 && wait_ns == left_ns)
            return -ETIME;
        if (ready < 0 && errno != EINTR)
            return -errno;
    }
}

int lp_tcp_connect(const struct lp_address *address, uint64_t deadline_ns, bool interruptible)
{
    LP_AUTO(lp_closep) int fd = lp_address_socket(address);
    if (fd < 0)
        return fd;
    int code = connect(fd, &address->any, address->size) < 0 ? errno : 0;
    if (code == EINPROGRESS) {
        int rc = lp_tcp_wait(fd, POLLOUT, deadline_ns, interruptible);
        if (rc < 0)
            return rc;
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
    }
    return code ? -code : lp_take_fd(&fd);
}

bool lp_tcp_peer_took_only(int fd, uint64_t bytes)
{
    struct tcp_info info = {0};
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) < 0)
        return false;
    /* The SYN counts as a byte. */
    return info.tcpi_bytes_acked > 0 && info.tcpi_bytes_acked - 1 <= bytes;
}
