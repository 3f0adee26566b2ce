#include "engine/io/receive.h"

#include "base/clock.h"

/* One endless stream cannot keep the loop from the others. */
enum {
    READS_A_TURN = 8
};

static bool discards(const struct lp_socket *socket)
{
    return socket->unwanted >= LP_RECEIVE_FIRST_BYTES;
}

static int receive(struct lp_socket *socket, char *space, size_t room)
{
    uint16_t generation = socket->generation;
    for (int i = 0; i < READS_A_TURN; i++, room = LP_RECEIVE_SPACE_BYTES) {
        bool discard = discards(socket);
        ssize_t size = recv(socket->fd, space, discard ? LP_MIN(socket->unwanted, room) : room,
                            MSG_DONTWAIT | (discard ? MSG_TRUNC : 0));
        if (size == 0)
            return 0;
        if (size < 0)
            return errno == EAGAIN ? LP_RECEIVE_GOES_ON : errno;
        /* The bytes may be newer than the wait that announced the first of them. */
        lp_receive_deliver(socket, discard ? NULL : space, (size_t)size, lp_now_ns());
        if ((size_t)size < room || socket->generation != generation)
            break;
    }
    return LP_RECEIVE_GOES_ON;
}

int lp_receive_all(struct lp_socket *socket, char *space)
{
    return receive(socket, space,
                   discards(socket) ? LP_RECEIVE_SPACE_BYTES : LP_RECEIVE_FIRST_BYTES);
}

int lp_receive_rest(struct lp_socket *socket, char *space)
{
    return receive(socket, space, LP_RECEIVE_SPACE_BYTES);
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
    ssize_t sent = send(socket->fd, data, size, MSG_NOSIGNAL | MSG_DONTWAIT);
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
