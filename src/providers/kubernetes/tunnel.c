#include "providers/kubernetes/tunnel.h"

#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/sanitize.h"

#define CHUNK_BYTES 32000 /* Its frame's length fits in 16 bits. */
#define HELD_BYTES_MAX (1U << 20)
#define FRAME_BYTES_MAX (64U << 20)
#define CHECK_EVERY_MS 100
#define UPGRADE_TIMEOUT_NS (30 * LP_S)
/* Load balancers drop a connection that is silent for a minute or so. */
#define PING_EVERY_NS (10 * LP_S)

enum opcode {
    CONTINUATION = 0,
    BINARY = 2,
    CLOSE = 8,
    PING = 9,
    PONG = 10,
};

enum channel {
    DATA,
    ERRORS,
    CHANNEL_COUNT,
};

struct lp_kube_tunnel {
    struct lp_kube *cluster;
    const struct lp_retry *policy;
    char *path;
    int listener;
    pthread_t thread;
    pthread_mutex_t lock;
    char *failure;
};

/* One connection. */
struct relay {
    struct lp_kube_tunnel *tunnel;
    int local;
    struct lp_kube_connection remote;
    struct lp_buffer received, to_remote, to_local;
    bool is_upgraded;
    uint8_t channel;               /* Of the message that is arriving. */
    size_t skipped[CHANNEL_COUNT]; /* Each channel begins with the port, in two bytes. */
    uint64_t sent_ns;
};

static void relay_done(struct relay *relay)
{
    lp_kube_connection_done(&relay->remote);
    lp_buffer_done(&relay->received);
    lp_buffer_done(&relay->to_remote);
    lp_buffer_done(&relay->to_local);
}

static void drop_start(struct lp_buffer *buffer, size_t size)
{
    if (size > 0)
        memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer->size -= size;
}

static void queue_frame(struct relay *relay, enum opcode opcode, const char *data, size_t size)
{
    uint8_t head[8] = {(uint8_t)(0x80 | opcode), (uint8_t)(0x80 | LP_MIN(size, 126)),
                       (uint8_t)(size >> 8), (uint8_t)size};
    uint8_t *mask = head + (size < 126 ? 2 : 4);
    if (getentropy(mask, 4) < 0)
        abort();
    lp_buffer_add(&relay->to_remote, (struct lp_slice){(char *)head, (size_t)(mask + 4 - head)});
    char *masked = lp_buffer_room(&relay->to_remote, size);
    for (size_t i = 0; i < size; i++)
        masked[i] = (char)(data[i] ^ mask[i % 4]);
    relay->to_remote.size += size;
    relay->sent_ns = lp_now_ns();
}

static void queue_upgrade(struct relay *relay)
{
    uint8_t nonce[16];
    if (getentropy(nonce, sizeof nonce) < 0)
        abort();
    LP_AUTO(lp_freep) char *key = lp_base64_encode(nonce, sizeof nonce);
    LP_AUTO(lp_freep)
    char *head = lp_format("GET %s%s HTTP/1.1\r\n%sConnection: Upgrade\r\nUpgrade: websocket\r\n"
                           "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n"
                           "Sec-WebSocket-Protocol: v4.channel.k8s.io\r\n\r\n",
                           relay->remote.prefix, relay->tunnel->path, relay->remote.headers, key);
    lp_buffer_add_text(&relay->to_remote, head);
    relay->sent_ns = lp_now_ns();
}

static int read_upgrade(struct relay *relay, struct lp_error *err)
{
    const char *text = lp_buffer_terminate(&relay->received).data;
    const char *end = strstr(text, "\r\n\r\n");
    if (!end)
        return relay->received.size < HELD_BYTES_MAX &&
                       lp_now_ns() - relay->sent_ns < UPGRADE_TIMEOUT_NS
                   ? 0
                   : lp_error_set(err, -ETIMEDOUT, "the API server did not answer");
    const int status = (int)strtol(text + strcspn(text, " "), NULL, 10);
    const char *body = end + 4;
    if (status != 101)
        return lp_kube_refusal(status, body, strlen(body), err);
    drop_start(&relay->received, (size_t)(body - text));
    relay->is_upgraded = true;
    return 0;
}

static int read_frame(struct relay *relay, enum opcode opcode, struct lp_slice payload,
                      struct lp_error *err)
{
    if (opcode == CLOSE)
        return lp_error_set(err, -ECONNRESET, "the pod's end closed");
    if (opcode == PING && payload.size < 126)
        queue_frame(relay, PONG, payload.data, payload.size);
    if (opcode == BINARY && payload.size > 0) {
        relay->channel = (uint8_t)payload.data[0];
        payload = lp_slice_after(payload, 1);
    }
    if ((opcode != BINARY && opcode != CONTINUATION) || relay->channel >= CHANNEL_COUNT)
        return 0;
    const size_t skip = LP_MIN(2 - relay->skipped[relay->channel], payload.size);
    relay->skipped[relay->channel] += skip;
    payload = lp_slice_after(payload, skip);
    if (relay->channel == ERRORS && payload.size > 0)
        return lp_error_set(err, -ECONNRESET, "%.*s", (int)LP_MIN(payload.size, 400), payload.data);
    lp_buffer_add(&relay->to_local, payload);
    return 0;
}

static int read_frames(struct relay *relay, struct lp_error *err)
{
    struct lp_slice rest = lp_buffer_slice(&relay->received);
    int rc = 0;
    while (rc == 0 && rest.size >= 2) {
        const uint8_t *bytes = (const uint8_t *)rest.data;
        uint64_t size = bytes[1] & 0x7f;
        const size_t head = size == 127 ? 10 : size == 126 ? 4 : 2;
        if (rest.size < head)
            break;
        for (size_t i = 2; i < head; i++)
            size = (i == 2 ? 0 : size << 8) | bytes[i];
        if (size > FRAME_BYTES_MAX)
            return lp_error_set(err, -EPROTO, "a WebSocket frame is too large");
        if (rest.size - head < size)
            break;
        rc = read_frame(relay, (enum opcode)(bytes[0] & 15),
                        (struct lp_slice){rest.data + head, size}, err);
        rest = lp_slice_after(rest, head + size);
    }
    drop_start(&relay->received, relay->received.size - rest.size);
    return rc;
}

/* Each of these two gives 1 if it moved something. TLS may hold bytes that poll() cannot see, so a
 * wait is safe only after neither has. */
static int pass_down(struct relay *relay, struct lp_error *err)
{
    size_t got = 0;
    const CURLcode code =
        relay->to_local.size >= HELD_BYTES_MAX
            ? CURLE_AGAIN
            : curl_easy_recv(relay->remote.handle, lp_buffer_room(&relay->received, CHUNK_BYTES),
                             CHUNK_BYTES, &got);
    if (code != CURLE_AGAIN && (code != CURLE_OK || got == 0))
        return lp_error_set(err, -ECONNRESET, "the connection to the API server closed");
    relay->received.size += got;
    int rc = relay->is_upgraded ? 0 : read_upgrade(relay, err);
    if (rc == 0 && relay->is_upgraded)
        rc = read_frames(relay, err);
    const ssize_t sent = relay->to_local.size ? send(relay->local, relay->to_local.data,
                                                     relay->to_local.size, MSG_NOSIGNAL)
                                              : 0;
    drop_start(&relay->to_local, (size_t)LP_MAX(sent, 0));
    return rc < 0 ? rc : got > 0 || sent > 0;
}

/* -EPIPE once our own end has closed. */
static int pass_up(struct relay *relay, struct lp_error *err)
{
    /* TLS wants a write that blocked to be repeated as it was, so nothing is added meanwhile. */
    if (relay->is_upgraded && relay->to_remote.size == 0) {
        char message[1 + CHUNK_BYTES];
        message[0] = DATA;
        const ssize_t got = recv(relay->local, message + 1, CHUNK_BYTES, 0);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return -EPIPE;
        if (got > 0)
            queue_frame(relay, BINARY, message, 1 + (size_t)got);
        else if (lp_now_ns() - relay->sent_ns > PING_EVERY_NS)
            queue_frame(relay, PING, "", 0);
    }
    if (relay->to_remote.size == 0)
        return 0;
    size_t sent = 0;
    const CURLcode code =
        curl_easy_send(relay->remote.handle, relay->to_remote.data, relay->to_remote.size, &sent);
    if (code != CURLE_OK && code != CURLE_AGAIN)
        return lp_error_set(err, -ECONNRESET, "the connection to the API server closed");
    drop_start(&relay->to_remote, sent);
    return sent > 0;
}

static int await_either_end(const struct relay *relay)
{
    const bool takes_local = relay->is_upgraded && relay->to_remote.size == 0;
    struct pollfd fds[] = {
        {relay->local, (short)((takes_local ? POLLIN : 0) | (relay->to_local.size ? POLLOUT : 0)),
         0},
        {relay->remote.fd,
         (short)((relay->to_local.size < HELD_BYTES_MAX ? POLLIN : 0) |
                 (relay->to_remote.size ? POLLOUT : 0)),
         0},
    };
    poll(fds, LP_COUNT(fds), CHECK_EVERY_MS);
    return fds[0].revents & (POLLHUP | POLLERR) ? -EPIPE : 0;
}

static void set_failure(struct lp_kube_tunnel *tunnel, const char *text)
{
    pthread_mutex_lock(&tunnel->lock);
    free(tunnel->failure);
    tunnel->failure = text ? lp_sanitize_line(text) : NULL;
    pthread_mutex_unlock(&tunnel->lock);
}

static int forward(struct lp_kube_tunnel *tunnel, int local, bool renews, struct lp_error *err)
{
    LP_AUTO(relay_done) struct relay relay = {tunnel, local, .remote.fd = -1};
    int rc = lp_kube_connect(tunnel->cluster, tunnel->policy, renews, &relay.remote, err);
    if (rc == 0)
        queue_upgrade(&relay);
    while (rc >= 0 && (rc = lp_retry_check(tunnel->policy, err)) == 0) {
        const bool was_upgraded = relay.is_upgraded;
        const int up = pass_up(&relay, err);
        rc = up < 0 ? up : pass_down(&relay, err);
        if (relay.is_upgraded && !was_upgraded)
            set_failure(tunnel, NULL);
        if (up == 0 && rc == 0)
            rc = await_either_end(&relay);
    }
    return rc;
}

static bool is_ours(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.pid == getpid();
}

static void *serve(void *argument)
{
    struct lp_kube_tunnel *tunnel = argument;
    struct lp_error err;
    while (lp_retry_check(tunnel->policy, &err) == 0) {
        poll(&(struct pollfd){tunnel->listener, POLLIN, 0}, 1, CHECK_EVERY_MS);
        LP_AUTO(lp_closep)
        int local = accept4(tunnel->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        struct pollfd abandoned = {local, 0, 0};
        if (local < 0 || !is_ours(local) || poll(&abandoned, 1, 0) > 0)
            continue;
        int rc = forward(tunnel, local, false, &err);
        if (rc == -EKEYEXPIRED)
            rc = forward(tunnel, local, true, &err);
        if (rc != -EPIPE)
            set_failure(tunnel, err.text);
        if (rc == -EAGAIN)
            lp_retry_pause(tunnel->policy, LP_S, &err);
    }
    return NULL;
}

int lp_kube_tunnel_open(struct lp_kube *cluster, const struct lp_retry *policy, const char *pod,
                        uint16_t port, const char *name, struct lp_kube_tunnel **out,
                        struct lp_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", name);
    LP_AUTO(lp_closep) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, 64) < 0)
        return lp_error_errno(err, errno, "listen for the port-forward");
    struct lp_kube_tunnel *tunnel = lp_alloc(sizeof *tunnel);
    *tunnel =
        (struct lp_kube_tunnel){cluster, policy, lp_format("%s/portforward?ports=%u", pod, port),
                                fd, .lock = PTHREAD_MUTEX_INITIALIZER};
    int rc = lp_interrupt_start_thread(&tunnel->thread, "port-forward", serve, tunnel);
    if (rc < 0) {
        free(tunnel->path);
        free(tunnel);
        return lp_error_errno(err, -rc, "start a thread");
    }
    lp_take_fd(&fd);
    *out = tunnel;
    return 0;
}

char *lp_kube_tunnel_failure(struct lp_kube_tunnel *tunnel)
{
    pthread_mutex_lock(&tunnel->lock);
    char *failure = lp_strdup(tunnel->failure);
    pthread_mutex_unlock(&tunnel->lock);
    return failure;
}

void lp_kube_tunnel_close(struct lp_kube_tunnel *tunnel)
{
    if (!tunnel)
        return;
    pthread_join(tunnel->thread, NULL);
    close(tunnel->listener);
    free(tunnel->failure);
    free(tunnel->path);
    free(tunnel);
}
