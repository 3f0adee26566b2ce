#include "engine/io/receive.h"

#include <sys/syscall.h>
#include <unistd.h>

enum {
    READS_A_TURN = 8, /* One endless stream cannot keep the loop from the others. */
    /* Less than this mostly comes in one burst anyway. */
    LOW_WATER_MIN = 64 * 1024,
    LOW_WATER_MAX = 1 << 20
};

static bool discards(const struct lp_socket *socket)
{
    return socket->unwanted >= LP_RECEIVE_FIRST_BYTES;
}

/* Asks not to be woken until the unwanted bytes have all come. */
static void set_low_water(struct lp_socket *socket)
{
    int wanted =
        socket->unwanted >= LOW_WATER_MIN ? (int)LP_MIN(socket->unwanted, LOW_WATER_MAX) : 0;
    if (wanted != socket->low_water)
        setsockopt(socket->fd, SOL_SOCKET, SO_RCVLOWAT, &wanted, sizeof wanted);
    socket->low_water = wanted;
}

int lp_receive_all(struct lp_io *io, struct lp_socket *socket, char *space)
{
    uint16_t generation = socket->generation;
    bool is_dated = false;
    size_t room = LP_RECEIVE_FIRST_BYTES;
    for (int i = 0; i < READS_A_TURN; i++, room = LP_RECEIVE_SPACE_BYTES) {
        bool discard = discards(socket);
        _Alignas(struct cmsghdr) char control[LP_ARRIVAL_CONTROL_BYTES];
        struct iovec into = {space, discard ? LP_MIN(socket->unwanted, INT32_MAX) : room};
        struct msghdr message = {.msg_iov = &into,
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        /* Not through libc, where a sanitizer would take the dropped bytes for written ones. */
        ssize_t size =
            syscall(SYS_recvmsg, socket->fd, &message, MSG_DONTWAIT | (discard ? MSG_TRUNC : 0));
        if (size == 0 || (size < 0 && errno != EAGAIN))
            return size == 0 ? 0 : errno;
        if (size < 0)
            break;
        is_dated = message.msg_controllen > 0;
        uint64_t now_ns = is_dated ? lp_arrival_clock_check(&io->arrivals) : lp_now_ns();
        lp_receive_deliver(socket, discard ? NULL : space, (size_t)size,
                           lp_arrival_time(&io->arrivals, control, message.msg_controllen, now_ns));
        if (socket->generation != generation)
            return LP_RECEIVE_GOES_ON;
        if ((size_t)size < into.iov_len || (discard && socket->unwanted == 0))
            break;
    }
    /* Only a client's: a server must see an upload's progress. */
    if (is_dated || socket->low_water)
        set_low_water(socket);
    return LP_RECEIVE_GOES_ON;
}

bool lp_receive_defer_error(struct lp_socket *socket, int error)
{
    if (error != EPIPE && error != ECONNRESET)
        return false;
    socket->send_error = error;
    return true;
}

size_t lp_socket_send_now(struct lp_socket *socket, const char *data, size_t size)
{
    /* libc's send() also prepares for the thread's cancellation, at 2% of a small request. */
    ssize_t sent =
        syscall(SYS_sendto, socket->fd, data, size, MSG_NOSIGNAL | MSG_DONTWAIT, NULL, 0);
    if (sent >= 0)
        return (size_t)sent;
    return lp_receive_defer_error(socket, errno) ? size : 0;
}

void lp_socket_fail(struct lp_socket *socket, int error)
{
    socket->send_error = error;
    shutdown(socket->fd, SHUT_RDWR);
}

void lp_receive_end(struct lp_socket *socket, int error, uint64_t now_ns)
{
    socket->events->ended(socket, error ? error : socket->send_error, now_ns);
}
