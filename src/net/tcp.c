#include "net/tcp.h"

#include <netinet/in.h>

#include <linux/tcp.h> /* The C library's struct tcp_info stops short of the byte counts. */

bool lp_tcp_peer_took_only(int fd, uint64_t bytes)
{
    struct tcp_info info = {0};
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) < 0)
        return false;
    /* The SYN counts as a byte. */
    return info.tcpi_bytes_acked > 0 && info.tcpi_bytes_acked - 1 <= bytes;
}
